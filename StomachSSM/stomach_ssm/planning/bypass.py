"""Gastric bypass: a pouch below the GEJ, and the excluded stomach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import brentq

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..geometry.level_sets import intersect_rounded
from ..geometry.polylines import compute_arc_lengths, interpolate_rows, smooth_polyline
from ..geometry.surface import Surface
from .handles import find_anterior_points, find_greater_curvature_point
from .plan import Plan, Planner, measure_staple_line
from .resection import StomachSolid
from .settings import (
    DEFAULT_POUCH_LENGTH_MM,
    DEFAULT_POUCH_WIDTHS_MM,
    SETTING_LIMITS,
    BypassSettings,
    clip_to_limits,
)
from .strip import WallStrip
from .tube import Tube
from .wall_coordinates import GEJ_RADIUS_MM

# The pouch ends at least this far above the pylorus, along the lesser curvature.
_MIN_ANTRUM_MM = 25.0
_CORNER_RADIUS_MM = 5.0
_AXIS_SPACING_MM = 1.5


class BypassPlanner(Planner):
    """Plans Roux-en-Y and one-anastomosis pouches. Raises InputError as `Planner` does."""

    @cached_property
    def _solid(self) -> StomachSolid:
        return StomachSolid(self.wall.surface)

    @property
    def _max_length_mm(self) -> float:
        return min(int(self.wall.lesser_length_mm - _MIN_ANTRUM_MM), SETTING_LIMITS["length_mm"][1])

    def plan(self, settings: BypassSettings | None = None) -> Plan:
        """Return the pouch. Raises InputError if its length or volume does not fit the stomach."""
        settings, wall = settings or BypassSettings(), self.wall
        length_mm, width_mm = self._resolve_dimensions(settings)
        strip, tube = self._make_pouch(length_mm, width_mm, settings.gej_mm)
        kept_depths_mm = strip.connect_resected_wall(
            intersect_rounded(strip.kept_depths_mm, length_mm - wall.levels_mm, _CORNER_RADIUS_MM)
        )
        staple_line = wall.extract_line(kept_depths_mm)
        pouch = tube.build_surface()
        excluded_ml = wall.surface.volume_ml - pouch.volume_ml
        measurements = {
            "pouch_ml": pouch.volume_ml,
            "pouch_length_mm": length_mm,
            "pouch_width_mm": 2 * float(np.median(tube.radii_mm)),
            "excluded_ml": excluded_ml,
            **measure_staple_line(staple_line),
        }
        handles = {
            "gej": find_greater_curvature_point(
                wall, wall.gej_distances_mm, GEJ_RADIUS_MM + settings.gej_mm
            ),
            "width": find_anterior_points(wall, staple_line, [length_mm / 2])[0],
            "length": wall.lesser[np.searchsorted(wall.lesser_levels_mm, length_mm)],
        }
        return Plan(
            operation="bypass",
            settings=settings,
            wall=wall,
            kept_depths_mm=kept_depths_mm,
            staple_lines={"staple_line": staple_line},
            preview=pouch,
            build_resected=partial(self._extract_excluded, kept_depths_mm, excluded_ml, tube),
            measurements=measurements,
            findings=self._collect_findings(*self._check_distension(), *strip.check_width()),
            handles=handles,
        )

    def move_handle(self, plan: Plan, name: str, point: FloatArray) -> BypassSettings:
        """Return the settings that bring the handle `name` of `plan` closest to `point`."""
        wall, settings = self.wall, plan.settings
        assert isinstance(settings, BypassSettings)
        if name == "gej":
            gej_mm = wall.interpolate_at(wall.gej_distances_mm, point) - GEJ_RADIUS_MM
            return replace(settings, gej_mm=clip_to_limits("gej_mm", gej_mm))
        length_mm, width_mm = (plan.measurements[f"pouch_{key}_mm"] for key in ("length", "width"))
        if name == "length":
            length_mm = min(wall.interpolate_at(wall.levels_mm, point), self._max_length_mm)
        else:
            width_mm = 2 / np.pi * wall.interpolate_at(wall.lesser_distances_mm, point)
        return replace(
            settings,
            length_mm=clip_to_limits("length_mm", length_mm),
            width_mm=clip_to_limits("width_mm", width_mm),
            volume_ml=None,
        )

    def _make_pouch(
        self, length_mm: float, width_mm: float, gej_mm: float
    ) -> tuple[WallStrip, Tube]:
        diameters_mm = np.full(len(self.wall.lesser), width_mm)
        strip = WallStrip(self.wall, diameters_mm, gej_mm, 0.0, length_mm)
        # Under a convex cardia the tube's axis is shorter than the wall, so the levels are
        # measured anew on a smoother axis. The pouch then has the strip's length.
        tube = strip.tube
        arc_lengths_mm = compute_arc_lengths(tube.centers)
        samples_mm = np.arange(0, arc_lengths_mm[-1], _AXIS_SPACING_MM)
        rows = interpolate_rows(samples_mm, arc_lengths_mm, np.c_[tube.centers, tube.radii_mm])
        centers = smooth_polyline(rows[:, :3], width_mm / 3 / _AXIS_SPACING_MM)
        tube = Tube(centers, rows[:, 3], compute_arc_lengths(centers) + tube.levels_mm[0])
        # The last half diameter of the strip closes into a hemisphere of the same area.
        radius_mm = np.interp(length_mm, tube.levels_mm, tube.radii_mm)
        return strip, tube.truncate_at(max(length_mm - radius_mm, 0.0))

    def _resolve_dimensions(self, settings: BypassSettings) -> tuple[float, float]:
        """Return the pouch's length and width in mm."""
        if (settings.length_mm or 0) > self._max_length_mm:
            raise InputError(
                f"`length_mm` of {settings.length_mm:g} is too long for a lesser curvature of "
                f"{self.wall.lesser_length_mm:.0f} mm. Give at most {self._max_length_mm:g}.",
                code="pouch_too_long",
                parameters=("length_mm",),
            )
        is_long = settings.bypass_type == "one-anastomosis"
        default_mm = DEFAULT_POUCH_LENGTH_MM
        if is_long:
            default_mm = max(default_mm, round(self.wall.incisura_level_mm))
        length_mm = float(settings.length_mm or min(default_mm, self._max_length_mm))
        width_mm = float(settings.width_mm or DEFAULT_POUCH_WIDTHS_MM[settings.bypass_type])
        if settings.volume_ml is None:
            return length_mm, width_mm

        def scale_dimensions(factor: float) -> tuple[float, float]:
            is_length_free = settings.width_mm or not (settings.length_mm or is_long)
            length = clip_to_limits("length_mm", length_mm * (factor if is_length_free else 1))
            width = clip_to_limits("width_mm", width_mm * (1 if settings.width_mm else factor))
            return min(length, self._max_length_mm), width

        return self._solve_volume(scale_dimensions, settings.volume_ml, settings.gej_mm)

    def _solve_volume(
        self,
        scale_dimensions: Callable[[float], tuple[float, float]],
        volume_ml: float,
        gej_mm: float,
    ) -> tuple[float, float]:
        def compute_excess_ml(factor: float) -> float:
            return self._make_pouch(*scale_dimensions(factor), gej_mm)[1].volume_ml - volume_ml

        low_ml, high_ml = (compute_excess_ml(factor) + volume_ml for factor in (0.1, 5))
        if not low_ml <= volume_ml <= high_ml:
            raise InputError(
                f"`volume_ml` cannot be {volume_ml:g} with these settings on this stomach. "
                f"Give {np.ceil(low_ml):.0f} to {np.floor(high_ml):.0f}.",
                code="pouch_volume_unreachable",
                parameters=("volume_ml",),
            )
        return scale_dimensions(brentq(compute_excess_ml, 0.1, 5, xtol=0.003))

    def _extract_excluded(
        self, kept_depths_mm: FloatArray, volume_ml: float, pouch: Tube
    ) -> Surface:
        # Both parts stay in the patient, so they must not overlap.
        obstacle_mm = pouch.compute_depths(self._solid.box, 4 * self._solid.box.step_mm) + 0.5
        excluded = self._solid.extract_stapled_part(-kept_depths_mm, volume_ml, obstacle_mm)
        has_holes = 2 * len(excluded.vertices) - len(excluded.faces) != 4
        if excluded.volume_ml > 0.95 * volume_ml and not has_holes:
            return excluded
        # In an empty stomach the round pouch can fill the whole width, and would perforate it.
        return self._solid.extract_stapled_part(-kept_depths_mm, volume_ml)
