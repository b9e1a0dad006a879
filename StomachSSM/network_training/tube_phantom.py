"""Sleeve phantoms: tubes of known calibre, with a bend, a stenosis and an antrum."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from stomach_ssm import Scan
from stomach_ssm.core.arrays import FloatArray


@dataclass(frozen=True)
class TubePhantom:
    """Distances run along the axis from the proximal tip. The tube descends, then turns right."""

    diameter_mm: float = 22.0
    length_mm: float = 220.0
    stenosis_diameter_mm: float = 10.0
    stenosis_distance_mm: float = 90.0
    stenosis_sd_mm: float = 6.0
    bend_angle_deg: float = 110.0
    antrum_diameter_mm: float = 36.0

    def make_scan(self, spacing_mm: tuple[float, ...] = (1.0, 1.0, 1.0)) -> Scan:
        """Return the scan of the phantom's mask, on a grid that is oblique to it."""
        distances_mm = np.arange(0, self.length_mm, 0.25)
        turn_fractions = ((distances_mm - 0.55 * self.length_mm) / 30).clip(0, 1)
        angles = np.radians(180 - self.bend_angle_deg) * turn_fractions + 0.15
        directions = np.c_[np.sin(angles), np.full_like(angles, 0.1), -np.cos(angles)]
        axis = np.cumsum(0.25 * directions / np.hypot(1, 0.1), axis=0)
        radii_mm = self._compute_radii_mm(distances_mm)
        origin = axis.min(axis=0) - radii_mm.max() - 6
        shape = ((np.ptp(axis, axis=0) + 2 * radii_mm.max() + 12) / spacing_mm).astype(int)
        points = np.indices(shape).reshape(3, -1).T * spacing_mm + origin
        gaps_mm, indices = KDTree(axis).query(points, distance_upper_bound=radii_mm.max())
        mask = gaps_mm < np.append(radii_mm, 0)[indices]
        affine = np.diag([*spacing_mm, 1.0])
        affine[:3, 3] = origin
        return Scan.from_mask(mask.reshape(shape), affine)

    def _compute_radii_mm(self, distances_mm: FloatArray) -> FloatArray:
        diameters_mm = np.interp(
            self.length_mm - distances_mm, [40, 60], [self.antrum_diameter_mm, self.diameter_mm]
        )
        offsets = (distances_mm - self.stenosis_distance_mm) / self.stenosis_sd_mm
        diameters_mm -= (self.diameter_mm - self.stenosis_diameter_mm) * np.exp(-(offsets**2) / 2)
        radii_mm = diameters_mm / 2
        tip_distances_mm = np.minimum(distances_mm, self.length_mm - distances_mm)
        return np.sqrt(radii_mm**2 - (radii_mm - tip_distances_mm).clip(0) ** 2)
