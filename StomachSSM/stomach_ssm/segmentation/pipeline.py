"""The entry points of segmentation, for arrays and for files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.voxels import (
    compute_bounding_box,
    compute_box_affine,
    extract_isosurface,
    voxelize_in_box,
)
from ..io.images import read_ct_image
from ..io.markups import read_control_points, read_markups
from ..io.model_file import bundled_model
from ..io.read_errors import attach_error_path, guard_file_read
from ..model.shape_model import ShapeModel
from .active_shape_model import CorrectionPoint, CorrectionType
from .checks import check_mask_surface
from .intensities import STORED_VALUE_OFFSET
from .methods import METHOD_DESCRIPTIONS, select_method
from .preprocessing import prepare_ct
from .result import Segmentation
from .segmenter import Segmenter
from .total_segmentator import run_total_segmentator
from .volume import Volume


def segment(
    voxels: np.ndarray,
    affine: FloatArray,
    landmarks: Landmarks | None = None,
    corrections: Sequence[tuple[CorrectionType, FloatArray]] = (),
    model: ShapeModel | None = None,
    method: str = "auto",
) -> Segmentation:
    """Segment the stomach in a CT, guided by any `landmarks` and `corrections`, in RAS mm.

    `voxels` is a 3D CT in HU, and `affine` (4, 4) maps its indices to RAS mm. `method` is one of
    `METHOD_NAMES`. Raises InputError if the image is not a CT or shows no stomach, if a point is
    missing or outside it, or if the method cannot run.
    """
    landmarks = {label: np.asarray(point, float) for label, point in (landmarks or {}).items()}
    points = [CorrectionPoint(name, np.asarray(point, float)) for name, point in corrections]
    method = select_method(method, bool(landmarks), bool(points))
    ct, intensity_findings = prepare_ct(voxels, affine)
    if method == "totalsegmentator":
        voxels_hu = voxels - np.float32(STORED_VALUE_OFFSET) if intensity_findings else voxels
        mask = run_total_segmentator(Volume(voxels_hu, affine))
        findings = check_mask_surface(ct, _extract_surface(mask, affine))
    else:
        segmenter = Segmenter(model or bundled_model(), ct, landmarks, method == "network")
        surface, findings = segmenter.segment_surface(points)
        mask = np.zeros_like(voxels, bool)
        box, box_mask = voxelize_in_box(surface, affine, voxels.shape)
        mask[box] = box_mask
    message = f"Segmented from the CT with {METHOD_DESCRIPTIONS[method]}."
    findings = (*intensity_findings, *findings, Finding(f"segmented_by_{method}", "note", message))
    return Segmentation(mask, affine, landmarks, findings, method, ct)


def segment_file(
    ct_path: Path | str,
    landmarks_path: Path | str | None = None,
    corrections_path: Path | str | None = None,
    model: ShapeModel | None = None,
    method: str = "auto",
    acquisition: int | None = None,
) -> Segmentation:
    """Apply `segment` to a CT file or a DICOM directory, and to markups files.

    `acquisition` selects one of several in a DICOM directory. Raises as `segment`, and InputError
    if a file cannot be read or slices are missing near the stomach.
    """
    landmarks = read_markups(Path(landmarks_path))[0] if landmarks_path else None
    corrections = _read_corrections(Path(corrections_path)) if corrections_path else []
    # Fails before a large CT is read.
    select_method(method, bool(landmarks), bool(corrections))
    image = read_ct_image(ct_path, acquisition)
    with attach_error_path(Path(ct_path)):
        segmentation = segment(image.voxels, image.affine, landmarks, corrections, model, method)
        if image.gaps:
            image.gaps.check_clearance(_extract_surface(segmentation.mask, image.affine).vertices)
    return segmentation


def _extract_surface(mask: BoolArray, affine: FloatArray) -> Surface:
    box = compute_bounding_box(mask)
    return extract_isosurface(mask[box], compute_box_affine(affine, box))


def _read_corrections(path: Path) -> list[CorrectionPoint]:
    with guard_file_read(path, "a Slicer markups file"):
        correction_points = []
        for point in read_control_points(path):
            if not (match := re.match("wall|inside|outside", point.name.strip().casefold())):
                raise InputError(
                    f"The name {point.name!r} of a correction must begin with wall, inside or "
                    "outside. Rename the point.",
                    code="invalid_correction_name",
                )
            correction_type = cast(CorrectionType, match[0])
            correction_points.append(CorrectionPoint(correction_type, point.position))
        return correction_points
