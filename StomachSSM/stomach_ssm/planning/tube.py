"""A round tube of varying radius: a closed strip of wall, a pouch or a bougie."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ..core.arrays import FloatArray, compute_row_norms, dot_rows, normalize_rows
from ..geometry.level_sets import (
    LatticeBox,
    compute_tube_depths,
    extract_zero_surface,
    regularize_surface,
)
from ..geometry.polylines import compute_arc_lengths, interpolate_rows, smooth_polyline
from ..geometry.surface import Surface

TUBE_STEP_MM = 2.25
# Limbs of the tube that come closer than this would merge on the grid.
_MIN_GAP_MM = 3.0
_CUSP_RANGE_MM = 25.0


@dataclass(frozen=True, eq=False)
class Tube:
    """The union of the balls at (N, 3) `centers`. `levels_mm` are negative above the GEJ."""

    centers: FloatArray
    radii_mm: FloatArray
    levels_mm: FloatArray

    @classmethod
    def from_curve(
        cls, curve: FloatArray, normals: FloatArray, radii_mm: FloatArray, extension_mm: float
    ) -> Tube:
        """Return the tube that touches (N, 3) `curve` from the side opposite to its `normals`.

        Its axis starts up to `extension_mm` before the curve does, and never bends so tightly
        that the tube folds.
        """
        centers = _collapse_cusps(smooth_polyline(curve - radii_mm[:, None] * normals, 3.0), curve)
        lower_center = interpolate_rows(1.5 * radii_mm[:1], compute_arc_lengths(centers), centers)
        direction = normalize_rows(lower_center - centers[0])[0]
        # A curve that starts on the round end has used some of the extension.
        extension_mm = max(extension_mm - max((centers[0] - curve[0]) @ direction, 0), 0)
        upper_levels_mm = np.linspace(-extension_mm, 0, int(extension_mm), endpoint=False)
        centers = np.vstack([centers[0] + upper_levels_mm[:, None] * direction, centers])
        radii_mm = np.pad(radii_mm, (len(upper_levels_mm), 0), "edge")
        # Smoothing over the axis's own length removes the kinks where its points bunch.
        weights = _compute_axial_weights(centers, 3.0)
        centers[1:-1] = (weights @ centers / weights.sum(axis=1, keepdims=True))[1:-1]
        for _ in range(4):
            centers = _limit_bending(_move_to_curve(centers, radii_mm, curve), radii_mm)
        return cls(centers, radii_mm, np.r_[upper_levels_mm, compute_arc_lengths(curve)])

    @property
    def volume_ml(self) -> float:
        """The volume with both round ends, if the tube does not overlap itself."""
        areas_mm2 = np.pi * self.radii_mm**2
        body_mm3 = np.diff(compute_arc_lengths(self.centers)) @ (areas_mm2[1:] + areas_mm2[:-1]) / 2
        return float(body_mm3 + 2 / 3 * np.pi * (self.radii_mm[[0, -1]] ** 3).sum()) / 1000

    def truncate_at(self, level_mm: float) -> Tube:
        """Return the tube that ends with a ball at `level_mm`."""
        levels_mm = np.append(self.levels_mm[self.levels_mm < level_mm], level_mm)
        rows = interpolate_rows(levels_mm, self.levels_mm, np.c_[self.centers, self.radii_mm])
        return Tube(rows[:, :3], rows[:, 3], levels_mm)

    def compute_depths(self, box: LatticeBox, band_mm: float) -> FloatArray:
        """Return the depth field on `box`, exact to `band_mm` outside the tube."""
        return compute_tube_depths(box, self.centers, self.radii_mm, band_mm)

    def build_surface(self) -> Surface:
        """Return the closed surface."""
        step_mm = min(TUBE_STEP_MM, float(self.radii_mm.max()) / 5)
        box = LatticeBox.from_points(self.centers, step_mm, float(self.radii_mm.max()) + step_mm)
        return regularize_surface(extract_zero_surface(self.compute_depths(box, 2 * step_mm), box))


def _compute_axial_weights(centers: FloatArray, sd_mm: float) -> FloatArray:
    arc_lengths_mm = compute_arc_lengths(centers)
    return np.exp(-0.5 * ((arc_lengths_mm[:, None] - arc_lengths_mm) / sd_mm) ** 2)


def _move_to_curve(centers: FloatArray, radii_mm: FloatArray, curve: FloatArray) -> FloatArray:
    """Move `centers` smoothly, so that the tube's surface comes closer to `curve`."""
    nearest_indices = (cdist(curve, centers) - radii_mm).argmin(axis=1)
    offsets = curve - centers[nearest_indices]
    errors = offsets - radii_mm[nearest_indices, None] * normalize_rows(offsets)
    # Larger errors weigh more, since the largest is what shows.
    weights = _compute_axial_weights(centers, 6.0)[:, nearest_indices]
    weights *= compute_row_norms(errors) + 0.3
    return centers + weights @ errors / (weights.sum(axis=1, keepdims=True) + 1e-6)


def _collapse_cusps(centers: FloatArray, curve: FloatArray) -> FloatArray:
    """Hold the ends of the axis still where `curve` curls more tightly than the tube is wide."""
    steps = np.diff(curve, axis=0)
    is_stalled = dot_rows(np.diff(centers, axis=0), steps) < 0.3 * dot_rows(steps, steps)
    end_count = min(
        int(np.searchsorted(compute_arc_lengths(curve), _CUSP_RANGE_MM)), len(steps) // 3
    )
    first, last = (
        np.flatnonzero(flags[:end_count]).max(initial=-1) + 1
        for flags in (is_stalled, is_stalled[::-1])
    )
    return centers[np.arange(len(centers)).clip(first, len(steps) - last)]


def _limit_bending(centers: FloatArray, radii_mm: FloatArray) -> FloatArray:
    """Push apart the `centers` whose balls overlap more than along an arc of their own radius."""
    diameters_mm = (radii_mm[:, None] + radii_mm + _MIN_GAP_MM).astype(np.float32)
    for _ in range(4):
        arc_lengths_mm = compute_arc_lengths(centers).astype(np.float32)
        angles = np.abs(arc_lengths_mm[:, None] - arc_lengths_mm) / diameters_mm
        distances_mm = cdist(centers, centers).astype(np.float32) + 1e-6
        deficits_mm = (diameters_mm * np.sin(angles.clip(0, np.pi / 2)) - distances_mm).clip(0)
        if deficits_mm.max() < 0.3:
            break
        # Each center moves by half of its deficits' mean, weighted by themselves.
        weights = deficits_mm**2 / distances_mm / (deficits_mm.sum(axis=1, keepdims=True) + 0.1)
        moves = (weights.sum(axis=1, keepdims=True) * centers - weights @ centers) / 2
        centers = centers + 1.5 * ndimage.gaussian_filter1d(moves, 2.0, axis=0, mode="nearest")
    return centers
