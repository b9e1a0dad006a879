"""All measurements of one surface, for fits and generated shapes alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, compute_row_norms, dot_rows, normalize_rows
from ..geometry.polylines import compute_arc_lengths, interpolate_rows, resample_polyline
from ..geometry.surface import Surface
from ..model.anatomy import REGION_NAMES, Anatomy
from .centerline import Centerline
from .dimensions import CURVATURE_NAMES, Dimensions
from .type_profiles import classify_shape_type

type MeasurementValues = dict[str, Any]
"""Values by the keys of `MEASUREMENT_DEFINITIONS`. All are numbers, except `shape_type`."""

_INCISURA_ARM_MM = 30.0
_ANGLE_SAMPLE_COUNT = 40
# A trisection plane applies only within this fraction of the centerline's length, so that it does
# not cut the other limb of a J.
_PLANE_RANGE_FRACTION = 0.2
# Vertices in a band of this width around the plane are divided between its two sides.
_PLANE_TRANSITION_MM = 4


@dataclass(frozen=True, eq=False)
class SurfaceMeasurements:
    """The lazily computed measurements of a `surface` whose vertices correspond to `anatomy`."""

    surface: Surface
    anatomy: Anatomy

    @cached_property
    def centerline(self) -> Centerline:
        """The centerline of the surface."""
        return Centerline.from_surface(self.surface, self.anatomy)

    @cached_property
    def curves(self) -> dict[str, FloatArray]:
        """Both curvatures and the centerline, as (N, 3) polylines in mm."""
        curvatures = {
            name: self.anatomy.curves[name].on(self.surface.vertices) for name in CURVATURE_NAMES
        }
        return {**curvatures, "centre_line": self.centerline.points}

    @cached_property
    def values(self) -> MeasurementValues:
        """The scalar measurements and the shape type."""
        centerline = self.centerline
        dimensions = Dimensions.from_surface(self.surface, self.anatomy)
        regions_ml = np.bincount(
            self.anatomy.regions, centerline.vertex_volumes_ml, len(REGION_NAMES)
        )
        upper_ml, middle_ml, lower_ml = np.diff(
            [0, *map(self._compute_proximal_volume_ml, (1, 2)), self.surface.volume_ml]
        )
        scalars = {
            "volume_ml": dimensions.volume_ml,
            **{f"{name}_ml": ml for name, ml in zip(REGION_NAMES, regions_ml, strict=True)},
            "upper_third_ml": upper_ml,
            "middle_third_ml": middle_ml,
            "lower_third_ml": lower_ml,
            "area_cm2": self.surface.area_mm2 / 100,
            "greater_curvature_cm": dimensions.greater_curvature_cm,
            "lesser_curvature_cm": dimensions.lesser_curvature_cm,
            "centre_line_cm": centerline.arc_lengths_mm[-1] / 10,
            "widest_section_cm2": centerline.cross_section_areas_cm2.max(),
            "incisura_angle_deg": compute_sharpest_angle_deg(self.curves["lesser_curvature"]),
        }
        return {
            **{name: float(value) for name, value in scalars.items()},
            "shape_type": classify_shape_type(centerline.points),
        }

    def _compute_proximal_volume_ml(self, trisection_index: int) -> float:
        """Return the volume up to the cross-section through both curvatures' trisection points."""
        centerline = self.centerline
        greater_point, lesser_point = (
            resample_polyline(self.curves[name], 4)[trisection_index] for name in CURVATURE_NAMES
        )
        midpoint = (greater_point + lesser_point) / 2
        index = int(compute_row_norms(centerline.points - midpoint).argmin())
        tangent = np.gradient(centerline.points, axis=0)[index]
        chord = normalize_rows((greater_point - lesser_point)[None])[0]
        normal = normalize_rows((tangent - (tangent @ chord) * chord)[None])[0]
        arc_offsets_mm = centerline.vertex_arc_lengths_mm - centerline.arc_lengths_mm[index]
        arc_fractions = arc_offsets_mm / centerline.arc_lengths_mm[-1]
        plane_distances_mm = (self.surface.vertices - lesser_point) @ normal
        plane_weights = (0.5 - plane_distances_mm / _PLANE_TRANSITION_MM).clip(0, 1)
        is_in_range = abs(arc_fractions) < _PLANE_RANGE_FRACTION
        weights = np.where(is_in_range, plane_weights, arc_fractions < 0)
        return float(weights @ centerline.vertex_volumes_ml)


def compute_sharpest_angle_deg(curve: FloatArray) -> float:
    """Return the smallest angle between the two arms at an interior point of (N, 3) `curve`.

    A straight curve gives 180. The first quarter of the curve is not searched.
    """
    arc_lengths_mm = compute_arc_lengths(curve)
    length_mm = arc_lengths_mm[-1]
    arm_mm = min(_INCISURA_ARM_MM, length_mm / 4)
    samples_mm = np.linspace(length_mm / 4, length_mm - arm_mm, _ANGLE_SAMPLE_COUNT)
    starts, apexes, ends = (
        interpolate_rows(samples_mm + offset_mm, arc_lengths_mm, curve)
        for offset_mm in (-arm_mm, 0, arm_mm)
    )
    cosines = dot_rows(normalize_rows(starts - apexes), normalize_rows(ends - apexes))
    return float(np.degrees(np.arccos(cosines.max().clip(-1, 1))))
