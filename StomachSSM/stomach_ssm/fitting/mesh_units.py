"""Scaling a mesh to millimetres, since mesh formats store no unit."""

from dataclasses import replace

import numpy as np

from ..core.findings import Finding
from ..core.landmarks import Landmarks
from ..geometry.surface import Surface
from ..scan.scan import Scan

_MM_PER_UNIT = {"centimetres": 10.0, "metres": 1000.0, "micrometres": 0.001}
# The limits differ by less than the factor of 1000 between two units, so at most one unit fits.
_MIN_VOLUME_ML, _MIN_OPERATED_VOLUME_ML, _MAX_VOLUME_ML = 50.0, 15.0, 3500.0


def build_scan_in_millimeters(
    mesh: Surface, landmarks: Landmarks, is_operated: bool
) -> tuple[Scan, Landmarks]:
    """Return the scan and its landmarks, scaled if only another unit gives a stomach's volume.

    Landmarks are scaled only if that brings them closer. Raises as `Scan.from_surface`.
    """
    scan = Scan.from_surface(mesh)
    min_volume_ml = _MIN_OPERATED_VOLUME_ML if is_operated else _MIN_VOLUME_ML
    for unit, length_mm in _MM_PER_UNIT.items():
        if not min_volume_ml < scan.surface.volume_ml * length_mm**3 < _MAX_VOLUME_ML:
            continue
        scan = Scan.from_surface(mesh.with_vertices(length_mm * mesh.vertices))
        if landmarks:
            points = np.array(list(landmarks.values()))
            scaled_mm, unscaled_mm = (
                scan.surface.find_closest_points(scale * points)[0].sum()
                for scale in (length_mm, 1)
            )
            if scaled_mm < unscaled_mm:
                landmarks = dict(zip(landmarks, length_mm * points, strict=True))
        message = (
            f"The mesh has a stomach's size only in {unit}, and was scaled by {length_mm:g}. "
            "The results are in millimetres."
        )
        findings = Finding("rescaled", "note", message), *scan.findings
        return replace(scan, findings=findings), landmarks
    return scan, landmarks
