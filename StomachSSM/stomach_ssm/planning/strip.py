"""A strip of wall along the lesser curvature, and the round tube that it closes into."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray
from ..core.findings import Finding
from .tube import Tube
from .wall_coordinates import GEJ_RADIUS_MM, WallCoordinates

# At least this much wall is resected on each side of the greater curvature.
_MIN_RESECTED_MM = 4.0
# Over this length the strip's end widens from its clearance to the full width.
_END_LENGTH_MM = 25.0


@dataclass(frozen=True, eq=False)
class WallStrip:
    """The wall that closes into a tube with `target_diameters_mm`, one per point of `wall.lesser`.

    The staple line crosses the greater curvature `gej_mm` from the GEJ's rim and `pylorus_mm` from
    the pylorus. Only the levels up to `last_level_mm` form the tube. From
    `first_limited_level_mm` on, a level with too little wall narrows it.
    """

    wall: WallCoordinates
    target_diameters_mm: FloatArray
    gej_mm: float
    pylorus_mm: float
    last_level_mm: float
    first_limited_level_mm: float = _END_LENGTH_MM / 2

    @property
    def _gej_radius_mm(self) -> float:
        return GEJ_RADIUS_MM + self.gej_mm

    @cached_property
    def half_widths_mm(self) -> FloatArray:
        """The kept width on each side of the lesser curvature, at each of its points."""
        wall, levels_mm = self.wall, self.wall.lesser_levels_mm
        clearances_mm = np.sqrt((self._gej_radius_mm**2 - levels_mm**2).clip(0))
        half_widths_mm = np.maximum(np.pi / 2 * self.target_diameters_mm, clearances_mm)
        is_limiting = (
            (wall.greater_distances_mm < _MIN_RESECTED_MM)
            & (wall.pylorus_distances_mm > self.pylorus_mm)
            & (wall.levels_mm > self.first_limited_level_mm)
            & (wall.levels_mm < min(self.last_level_mm, levels_mm[-1] - _END_LENGTH_MM))
        )
        half_girths_mm = (wall.lesser_distances_mm + wall.greater_distances_mm)[is_limiting]
        # A narrow level limits its neighbors too, less with their distance.
        gaps_mm = np.abs(levels_mm[:, None] - wall.levels_mm[is_limiting])
        limits_mm = (half_girths_mm - _MIN_RESECTED_MM + gaps_mm / 2).min(axis=1, initial=np.inf)
        return ndimage.gaussian_filter1d(np.minimum(half_widths_mm, limits_mm), 2, mode="nearest")

    @property
    def diameters_mm(self) -> FloatArray:
        """The outer diameter of the tube at each point of the lesser curvature."""
        return 2 / np.pi * self.half_widths_mm

    @cached_property
    def kept_depths_mm(self) -> FloatArray:
        """(V,) distances of the vertices from the strip's edge, positive in the strip."""
        wall, length_mm = self.wall, self.wall.lesser_length_mm
        widths_mm = np.interp(wall.levels_mm, wall.lesser_levels_mm, self.half_widths_mm)
        # Beyond the GEJ and the pylorus the edge is half an ellipse.
        end_widths_mm = np.minimum(
            widths_mm + (self._gej_radius_mm - widths_mm) * _taper(wall.levels_mm),
            widths_mm + (self.pylorus_mm - widths_mm) * _taper(length_mm - wall.levels_mm),
        )
        sines = (wall.greater_distances_mm / np.maximum(wall.lesser_distances_mm, 1e-6)).clip(0, 1)
        depths_mm = end_widths_mm + (widths_mm - end_widths_mm) * sines**2
        return np.maximum(
            depths_mm - wall.lesser_distances_mm, self._gej_radius_mm - wall.gej_distances_mm
        )

    def connect_resected_wall(self, kept_depths_mm: FloatArray) -> FloatArray:
        """Return (V,) `kept_depths_mm` without the greater curvature between the line's ends."""
        wall = self.wall
        limits_mm = np.maximum.reduce(
            [
                wall.greater_distances_mm - _MIN_RESECTED_MM,
                self._gej_radius_mm - wall.gej_distances_mm,
                self.pylorus_mm - wall.pylorus_distances_mm,
            ]
        )
        return np.minimum(kept_depths_mm, limits_mm)

    @cached_property
    def tube(self) -> Tube:
        """The closed strip, from the GEJ to the pylorus. It touches the lesser curvature."""
        radii_mm = self.diameters_mm / 2
        # The half ellipse above the GEJ closes into a hemisphere on a cylinder, of equal area.
        cap_area_mm2 = np.pi / 2 * self._gej_radius_mm * self.half_widths_mm[0]
        extension_mm = cap_area_mm2 / (2 * np.pi * radii_mm[0]) - radii_mm[0]
        return Tube.from_curve(self.wall.lesser, self.wall.lesser_normals, radii_mm, extension_mm)

    def check_width(self) -> tuple[Finding, ...]:
        """Return a finding if the stomach has too little wall for the target diameter."""
        ratios = self.diameters_mm / self.target_diameters_mm
        index = int(np.where(self.wall.lesser_levels_mm <= self.last_level_mm, ratios, 1).argmin())
        if ratios[index] > 0.95:
            return ()
        message = (
            f"At {self.wall.lesser_levels_mm[index]:.0f} mm below the GEJ the stomach has wall for "
            f"a diameter of only {self.diameters_mm[index]:.0f} mm, not "
            f"{self.target_diameters_mm[index]:.0f} mm. Plan a narrower tube, or scan it distended."
        )
        return (Finding("stomach_too_narrow", "check", message),)


def _taper(distances_mm: FloatArray) -> FloatArray:
    return (1 - distances_mm / _END_LENGTH_MM).clip(0, 1)
