"""Measurements of an operated stomach, taken on its own surface with no shape model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray, compute_row_norms, dot_rows, normalize_rows
from ..core.landmarks import Landmarks
from ..geometry.medial_path import PATH_SPACING_MM, cast_sections, center_path, find_medial_path
from ..geometry.polylines import compute_arc_lengths, interpolate_rows
from ..geometry.surface import Surface
from .calibre import CalibreProfile
from .surface_measurements import MeasurementValues

# From the pylorus to the GEJ in a patient: to the left, backward and upward.
_PROXIMAL_DIRECTION = np.array([-0.6, -0.5, 0.6])
# A shorter or wider remnant is not a sleeve, and has no tube and no antrum.
_MIN_SLEEVE_LENGTH_MM, _MAX_SLEEVE_DIAMETER_MM = 100.0, 42.0
# The antrum starts where the diameter passes the tube's by this factor.
_FLARE_RATIO = 1.15
_DEFAULT_ANTRUM_MM = 50.0


@dataclass(frozen=True, eq=False)
class RemnantMeasurements:
    """`centerline` (N, 3) runs from the proximal end of `surface` to the distal end.

    `calibre` covers it without the two closed ends. Its distances count from the GEJ if that was
    given, and from the proximal end if not. `start_mm` is the first one's arc length.
    """

    surface: Surface
    centerline: FloatArray
    calibre: CalibreProfile
    start_mm: float

    @classmethod
    def from_surface(cls, surface: Surface, landmarks: Landmarks | None = None) -> Self:
        """Measure a closed `surface`.

        A given GEJ or pylorus decides which end is proximal; otherwise the patient's axes do.
        """
        landmarks, path = landmarks or {}, center_path(surface, find_medial_path(surface))
        if not _starts_proximally(path, landmarks):
            path = path[::-1]
        diameters_mm = 2 * np.sqrt(np.square(cast_sections(surface, path)).sum(axis=2).mean(axis=1))
        centerline = np.vstack([_find_tip(surface, path), path, _find_tip(surface, path[::-1])])
        arc_lengths_mm = compute_arc_lengths(centerline)
        origin_mm = _project(centerline, landmarks["GEJ"]) if "GEJ" in landmarks else 0.0
        calibre = CalibreProfile(arc_lengths_mm[1:-1] - origin_mm, diameters_mm)
        return cls(surface, centerline, calibre, float(arc_lengths_mm[1]))

    @cached_property
    def values(self) -> MeasurementValues:
        """By the keys of `MEASUREMENT_DEFINITIONS`. A pouch has no tube, antrum or angle."""
        diameters_mm, index = self.calibre.diameters_mm, self.narrowest_index
        length_mm = float(compute_arc_lengths(self.centerline)[-1])
        values = {
            "volume_ml": self.surface.volume_ml,
            "area_cm2": self.surface.area_mm2 / 100,
            "centre_line_cm": length_mm / 10,
            "narrowest_diameter_mm": float(diameters_mm[index]),
            "narrowest_from_gej_mm": float(self.calibre.distances_mm[index]),
        }
        upper_diameter_mm = np.median(diameters_mm[: len(diameters_mm) // 2])
        if length_mm < _MIN_SLEEVE_LENGTH_MM or upper_diameter_mm > _MAX_SLEEVE_DIAMETER_MM:
            return values
        tube_diameters_mm = diameters_mm[: self._find_antrum_index(length_mm) + 1]
        areas_mm2 = np.pi / 4 * tube_diameters_mm**2
        steps_mm = np.diff(self.calibre.distances_mm[: len(areas_mm2)])
        # The closed end is a cylinder with a hemisphere on it.
        end_mm3 = areas_mm2[0] * (self.start_mm - min(diameters_mm[0] / 2, self.start_mm) / 3)
        tube_ml = min(float(steps_mm @ areas_mm2[1:] + end_mm3) / 1000, self.surface.volume_ml)
        return {
            **values,
            "tube_diameter_mm": float(np.median(tube_diameters_mm)),
            "tube_ml": tube_ml,
            "remnant_antrum_ml": self.surface.volume_ml - tube_ml,
            "tube_incisura_angle_deg": _measure_bend_angle_deg(self.centerline),
        }

    @cached_property
    def narrowest_index(self) -> int:
        """The index in `calibre` of the narrowest section, apart from the tapers at both ends."""
        diameters_mm = self.calibre.diameters_mm
        start = _find_taper_end(diameters_mm)
        stop = max(len(diameters_mm) - _find_taper_end(diameters_mm[::-1]), start + 1)
        index = start + int(diameters_mm[start:stop].argmin())
        # A long stenosis is located by the middle of its floor, and not by the noise on it.
        floor_mm = diameters_mm[index] + 0.15 * (np.median(diameters_mm) - diameters_mm[index])
        labels = ndimage.label(diameters_mm[start:stop] <= max(floor_mm, diameters_mm[index]))[0]
        return start + int(np.median(np.flatnonzero(labels == labels[index - start])))

    def _find_antrum_index(self, length_mm: float) -> int:
        """Return where the distal widening starts, or else a fixed distance from the distal end."""
        diameters_mm = self.calibre.diameters_mm
        half_count = len(diameters_mm) // 2
        widest_index = half_count + int(diameters_mm[half_count:].argmax())
        is_tube = diameters_mm <= _FLARE_RATIO * np.median(diameters_mm[:half_count])
        if not is_tube[widest_index]:
            return int(np.flatnonzero(is_tube[:widest_index])[-1])
        index = round((length_mm - self.start_mm - _DEFAULT_ANTRUM_MM) / PATH_SPACING_MM)
        return max(index, half_count)


def _measure_bend_angle_deg(line: FloatArray) -> float:
    """Return the smallest angle between the limbs 15 to 40 mm on either side of a point."""
    arc_lengths_mm = compute_arc_lengths(line)
    apexes_mm = np.linspace(arc_lengths_mm[-1] / 3, arc_lengths_mm[-1] - 35, 60)
    proximal_far, proximal_near, distal_near, distal_far = (
        interpolate_rows(apexes_mm + offset_mm, arc_lengths_mm, line)
        for offset_mm in (-40, -15, 15, 40)
    )
    cosines = dot_rows(
        normalize_rows(proximal_far - proximal_near), normalize_rows(distal_far - distal_near)
    )
    return float(np.degrees(np.arccos(cosines.max().clip(-1, 1))))


def _starts_proximally(path: FloatArray, landmarks: Landmarks) -> bool:
    for label, end_index in (("GEJ", 0), ("Pylorus", 1)):
        if label in landmarks:
            return bool(compute_row_norms(path[[0, -1]] - landmarks[label]).argmin() == end_index)
    return bool((path[0] - path[-1]) @ _PROXIMAL_DIRECTION > 0)


def _find_tip(surface: Surface, path: FloatArray) -> FloatArray:
    """Return where `path`, continued straight beyond its first point, leaves `surface`."""
    direction = normalize_rows(path[[0]] - path[[min(8, len(path) - 1)]])
    points = path[0] + np.arange(0, 120, 0.5)[:, None] * direction
    return points[np.argmax(surface.compute_signed_distances(points) > 0)]


def _project(line: FloatArray, point: FloatArray) -> float:
    """Return the arc length in mm of the closest point of `line` to `point`."""
    steps = np.diff(line, axis=0)
    lengths_mm = compute_row_norms(steps).clip(1e-9)
    fractions = (((point - line[:-1]) * steps).sum(axis=1) / lengths_mm**2).clip(0, 1)
    index = compute_row_norms(line[:-1] + fractions[:, None] * steps - point).argmin()
    return float(lengths_mm[:index].sum() + fractions[index] * lengths_mm[index])


def _find_taper_end(diameters_mm: FloatArray) -> int:
    """Return the first index whose diameter the next 10 mm exceed by less than 3%."""
    size = round(10 / PATH_SPACING_MM)
    ahead_mm = ndimage.maximum_filter1d(diameters_mm, size, origin=-(size // 2), mode="nearest")
    return int(np.argmax(1.03 * diameters_mm >= ahead_mm))
