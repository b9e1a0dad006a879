"""Sleeve gastrectomy: a strip along the lesser curvature, closed into a tube on the antrum."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import Finding
from ..fitting.subject import Subject
from ..geometry.level_sets import (
    LatticeBox,
    extract_zero_surface,
    intersect_rounded,
    regularize_surface,
    unite_rounded,
)
from ..geometry.surface import Surface
from ..measurement.calibre import CalibreProfile
from .handles import find_anterior_points, find_greater_curvature_point
from .plan import Plan, Planner, measure_staple_line
from .resection import StomachSolid
from .settings import SleeveSettings, clip_to_limits
from .strip import WallStrip
from .tube import TUBE_STEP_MM, Tube
from .wall_coordinates import GEJ_RADIUS_MM

# The levels at which `widening_mm` applies, as fractions of the tube's length.
_WIDENING_FRACTIONS = {"upper": 0.2, "middle": 0.5, "lower": 0.8}
_MIN_TUBE_LENGTH_MM = 20.0
_MAX_LINE_FILLET_MM, _BLEND_MM = 25.0, 8.0
# The bougie has passed the cardia, so however narrow that is on the scan, it takes the tube.
_CARDIA_LENGTH_MM = 35.0
_MAX_ANTRUM_SHIFT_MM = 22.0
_AREA_TOLERANCE = 0.05


class SleevePlanner(Planner):
    """Plans sleeves on one stomach. Raises InputError as `Planner` does."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._solid = StomachSolid(subject.surface, TUBE_STEP_MM)
        self._pylorus_field_mm = self._solid.extend_values(self.wall.pylorus_distances_mm)

    def plan(self, settings: SleeveSettings | None = None) -> Plan:
        """Return the sleeve. Raises InputError if `settings` leave no tube or remove nothing."""
        settings, wall = settings or SleeveSettings(), self.wall
        strip = self._make_strip(settings)
        antrum_depths_mm = settings.pylorus_mm - wall.pylorus_distances_mm
        start = find_greater_curvature_point(wall, wall.pylorus_distances_mm, settings.pylorus_mm)
        # A larger fillet would move the staple line's start.
        fillet_mm = np.clip(
            -wall.interpolate_at(strip.kept_depths_mm, start), 1, _MAX_LINE_FILLET_MM
        )
        kept_depths_mm = strip.connect_resected_wall(
            unite_rounded(strip.kept_depths_mm, antrum_depths_mm, fillet_mm)
        )
        kept_area_mm2 = wall.compute_area_mm2(kept_depths_mm)
        if kept_area_mm2 > 0.9 * wall.surface.area_mm2:
            raise InputError(
                f"The sleeve keeps {kept_area_mm2 / wall.surface.area_mm2:.0%} of the wall, which "
                "leaves nothing to remove. Give a smaller `bougie_fr` or `pylorus_mm`.",
                code="nothing_to_resect",
                parameters=("bougie_fr", "pylorus_mm"),
            )
        staple_line = wall.extract_line(kept_depths_mm)
        remnant = self._close_remnant(strip.tube, settings.pylorus_mm, kept_area_mm2)

        is_tube = wall.lesser_levels_mm <= strip.last_level_mm
        calibre = CalibreProfile(wall.lesser_levels_mm[is_tube], strip.diameters_mm[is_tube])
        narrowest_index = int(calibre.diameters_mm.round(1).argmin())
        tube = strip.tube.truncate_at(strip.last_level_mm)
        tube_ml = tube.volume_ml - 2 / 3 * np.pi * tube.radii_mm[-1] ** 3 / 1000
        resected_ml = wall.surface.volume_ml - remnant.volume_ml
        measurements = {
            "remnant_ml": remnant.volume_ml,
            "tube_ml": float(tube_ml),
            "antrum_ml": float(remnant.volume_ml - tube_ml),
            "resected_ml": resected_ml,
            "resected_share": resected_ml / wall.surface.volume_ml,
            "tube_diameter_mm": float(np.median(calibre.diameters_mm)),
            "narrowest_width_mm": float(calibre.diameters_mm[narrowest_index]),
            "narrowest_from_gej_mm": float(calibre.distances_mm[narrowest_index]),
            **measure_staple_line(staple_line),
            "kept_wall_cm2": kept_area_mm2 / 100,
            "remnant_wall_cm2": remnant.area_mm2 / 100,
        }
        widening_points = find_anterior_points(
            wall, staple_line, strip.last_level_mm * np.array(list(_WIDENING_FRACTIONS.values()))
        )
        handles = {
            "gej": find_greater_curvature_point(
                wall, wall.gej_distances_mm, GEJ_RADIUS_MM + settings.gej_mm
            ),
            **dict(zip(_WIDENING_FRACTIONS, widening_points, strict=True)),
            "pylorus": start,
        }
        # The bougie runs down the tube's axis, as far as the pyloric canal.
        bougie = strip.tube.truncate_at(wall.lesser_length_mm - settings.tube_diameter_mm / 2)
        return Plan(
            operation="sleeve",
            settings=settings,
            wall=wall,
            kept_depths_mm=kept_depths_mm,
            staple_lines={"staple_line": staple_line},
            preview=remnant,
            build_resected=partial(self._solid.extract_stapled_part, -kept_depths_mm, resected_ml),
            measurements=measurements,
            findings=self._collect_findings(
                *self._check_distension(),
                *strip.check_width(),
                *_check_area(remnant.area_mm2 / kept_area_mm2),
            ),
            handles=handles,
            calibre=calibre,
            bougie=replace(bougie, radii_mm=np.full_like(bougie.radii_mm, settings.bougie_fr / 6)),
        )

    def move_handle(self, plan: Plan, name: str, point: FloatArray) -> SleeveSettings:
        """Return the settings that bring the handle `name` of `plan` closest to `point`."""
        wall, settings = self.wall, plan.settings
        assert isinstance(settings, SleeveSettings)
        if name == "gej":
            gej_mm = wall.interpolate_at(wall.gej_distances_mm, point) - GEJ_RADIUS_MM
            return replace(settings, gej_mm=clip_to_limits("gej_mm", gej_mm))
        if name == "pylorus":
            pylorus_mm = wall.interpolate_at(wall.pylorus_distances_mm, point)
            pylorus_mm = min(pylorus_mm, wall.lesser_length_mm - _MIN_TUBE_LENGTH_MM - 1)
            return replace(settings, pylorus_mm=clip_to_limits("pylorus_mm", pylorus_mm))
        before_mm, after_mm = (
            wall.interpolate_at(wall.lesser_distances_mm, p) for p in (plan.handles[name], point)
        )
        widening_mm = dict(zip(_WIDENING_FRACTIONS, settings.widening_mm, strict=True))
        target_mm = max(widening_mm[name] + 2 / np.pi * (after_mm - before_mm), -settings.slack_mm)
        widening_mm[name] = clip_to_limits("widening_mm", target_mm)
        return replace(settings, widening_mm=tuple(widening_mm.values()))

    def _make_strip(self, settings: SleeveSettings) -> WallStrip:
        wall = self.wall
        length_mm = wall.lesser_length_mm - settings.pylorus_mm
        if length_mm < _MIN_TUBE_LENGTH_MM:
            raise InputError(
                f"`pylorus_mm` of {settings.pylorus_mm:g} leaves no tube on a lesser curvature of "
                f"{wall.lesser_length_mm:.0f} mm. Give at most "
                f"{int(wall.lesser_length_mm - _MIN_TUBE_LENGTH_MM)}.",
                code="no_tube",
                parameters=("pylorus_mm",),
            )
        levels_mm = length_mm * np.array(list(_WIDENING_FRACTIONS.values()))
        # The stapler cannot cross the bougie.
        widening = PchipInterpolator(
            levels_mm, np.maximum(settings.widening_mm, -settings.slack_mm)
        )
        diameters_mm = settings.tube_diameter_mm + widening(
            wall.lesser_levels_mm.clip(levels_mm[0], levels_mm[-1])
        )
        return WallStrip(
            wall, diameters_mm, settings.gej_mm, settings.pylorus_mm, length_mm, _CARDIA_LENGTH_MM
        )

    def _close_remnant(self, tube: Tube, pylorus_mm: float, kept_area_mm2: float) -> Surface:
        """Blend `tube` into the antrum, whose closed end shifts until the area is conserved."""
        solid, wall = self._solid, self.wall
        is_antrum = wall.pylorus_distances_mm < pylorus_mm + _MAX_ANTRUM_SHIFT_MM
        radii_mm = tube.radii_mm[:, None]
        extremes = [
            wall.surface.vertices[is_antrum],
            tube.centers - radii_mm,
            tube.centers + radii_mm,
        ]
        box = LatticeBox.from_points(np.vstack(extremes), solid.box.step_mm, 2 * solid.box.step_mm)
        stomach_mm = box.crop_field(solid.depths_mm, solid.box)
        cut_mm = pylorus_mm - box.crop_field(self._pylorus_field_mm, solid.box)
        tube_mm = tube.compute_depths(box, _BLEND_MM)
        # The antrum is not stapled, so there the tube stays within the wall.
        tube_mm = np.minimum(tube_mm, stomach_mm + (10 - cut_mm).clip(0) / 2)
        # The blend changes only these voxels.
        is_near = (stomach_mm > -_BLEND_MM) & (cut_mm > -_MAX_ANTRUM_SHIFT_MM - _BLEND_MM)
        near_stomach_mm, near_cut_mm, near_tube_mm = (
            field[is_near] for field in (stomach_mm, cut_mm, tube_mm)
        )
        envelope_mm = np.maximum(near_stomach_mm, near_tube_mm)
        # A cylinder that closes into a hemisphere of its own radius keeps its area.
        rounding_mm = float(np.minimum(near_stomach_mm, near_cut_mm).max())

        def extract_remnant(shift_mm: float) -> Surface:
            antrum_mm = intersect_rounded(near_stomach_mm, near_cut_mm + shift_mm, rounding_mm)
            blend_mm = unite_rounded(near_tube_mm, antrum_mm, _BLEND_MM)
            tube_mm[is_near] = np.minimum(blend_mm, envelope_mm)
            return extract_zero_surface(tube_mm, box)

        # The secant method, starting from the girth of a round antrum as the slope.
        shift_mm, slope_mm = 0.0, 2 * np.pi * rounding_mm
        remnant = extract_remnant(shift_mm)
        for _ in range(3):
            excess_mm2 = remnant.area_mm2 - kept_area_mm2
            next_mm = float(
                np.clip(
                    shift_mm - excess_mm2 / slope_mm, -_MAX_ANTRUM_SHIFT_MM, _MAX_ANTRUM_SHIFT_MM
                )
            )
            if abs(excess_mm2) < 0.01 * kept_area_mm2 or next_mm == shift_mm:
                break
            remnant = extract_remnant(next_mm)
            slope_mm = max(
                (remnant.area_mm2 - kept_area_mm2 - excess_mm2) / (next_mm - shift_mm), 10
            )
            shift_mm = next_mm
        return regularize_surface(remnant)


def _check_area(area_ratio: float) -> Iterator[Finding]:
    if abs(area_ratio - 1) > _AREA_TOLERANCE:
        message = (
            f"The remnant's area is {area_ratio:.0%} of the kept wall's, so its volume is "
            "uncertain. The strip does not close into a round tube on this lesser curvature."
        )
        yield Finding("area_not_conserved", "check", message)
