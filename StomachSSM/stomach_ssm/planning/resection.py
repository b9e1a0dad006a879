"""The stomach as a solid that every operation cuts."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.optimize import brentq

from ..core.arrays import FloatArray
from ..geometry.level_sets import (
    LatticeBox,
    extract_zero_surface,
    intersect_rounded,
    regularize_surface,
)
from ..geometry.surface import Surface
from ..geometry.voxels import voxelize_surface

_MARGIN_MM = 12.0
_VOXELS_ACROSS = 32
_MAX_BULGE = 3.0


class StomachSolid:
    """`depths_mm` is the stomach's depth field on `box`, whose step defaults to its size / 32."""

    def __init__(self, surface: Surface, step_mm: float | None = None) -> None:
        self.surface = surface
        step_mm = step_mm or 10 * float(np.cbrt(surface.volume_ml)) / _VOXELS_ACROSS
        self.box = LatticeBox.from_points(surface.vertices, step_mm, _MARGIN_MM)
        is_inside = voxelize_surface(surface, self.box.shape, self.box.affine)
        is_boundary = ndimage.binary_dilation(is_inside) ^ ndimage.binary_erosion(is_inside)
        boundary_points = (np.argwhere(is_boundary) + self.box.start) * step_mm
        _, self._face_indices, self._closest_points = surface.find_closest_points(boundary_points)
        # Every other voxel takes the closest point of its nearest boundary voxel.
        nearest = ndimage.distance_transform_edt(
            ~is_boundary, return_distances=False, return_indices=True
        )
        self._boundary_indices = (np.cumsum(is_boundary, dtype=np.int32) - 1).reshape(
            self.box.shape
        )[tuple(nearest)]
        relative_points = (self._closest_points - surface.center).astype(np.float32)
        squares = sum(
            np.square(offsets - coordinates.take(self._boundary_indices))
            for offsets, coordinates in zip(
                self.box.compute_offsets(surface.center), relative_points.T, strict=True
            )
        )
        self.depths_mm: FloatArray = np.sqrt(squares) * np.where(is_inside, 1, -1).astype(np.int8)

    @cached_property
    def _corner_weights(self) -> FloatArray:
        return self.surface.compute_barycentric_weights(self._face_indices, self._closest_points)

    def sample_closest_values(self, vertex_values: FloatArray) -> FloatArray:
        """Return the field of (V,) `vertex_values` at each voxel's closest surface point."""
        corner_values = vertex_values[self.surface.faces[self._face_indices]]
        values = (corner_values * self._corner_weights).sum(axis=1).astype(np.float32)
        return values.take(self._boundary_indices)

    def extend_values(self, vertex_values: FloatArray) -> FloatArray:
        """Return a field that equals (V,) `vertex_values` on the wall and is smooth inside."""
        field = self.sample_closest_values(vertex_values)
        is_inside = (self.depths_mm > -self.box.step_mm).astype(np.float32)
        # Closest points jump at the medial axis, so deep voxels take a mean over the inside.
        sums, counts = (
            ndimage.gaussian_filter(values, 5 / self.box.step_mm, truncate=2.5)
            for values in (field * is_inside, is_inside)
        )
        weights = (self.depths_mm / 5).clip(0, 1)
        return field + weights * (sums / np.maximum(counts, 1e-6) - field)

    def extract_part(self, cut_depths_mm: FloatArray, rounding_mm: float = 0.0) -> Surface:
        """Return the closed part of the stomach in which the field `cut_depths_mm` is positive."""
        depths_mm = (
            intersect_rounded(self.depths_mm, cut_depths_mm, rounding_mm)
            if rounding_mm
            else np.minimum(self.depths_mm, cut_depths_mm)
        )
        return regularize_surface(extract_zero_surface(depths_mm, self.box))

    def extract_stapled_part(
        self, vertex_values: FloatArray, volume_ml: float, obstacle_mm: FloatArray | None = None
    ) -> Surface:
        """Return the wall with positive (V,) `vertex_values`, closed across its staple line.

        The closing face bulges until the part holds `volume_ml`, as far as it can outside the
        depth field `obstacle_mm`.
        """
        step_mm, cut_mm = self.box.step_mm, self.extend_values(vertex_values)
        free_mm = (
            self.depths_mm if obstacle_mm is None else np.minimum(self.depths_mm, -obstacle_mm)
        )
        is_near = free_mm > -step_mm
        near_cut_mm, near_depths_mm = cut_mm[is_near], self.depths_mm[is_near]

        def compute_excess_ml(bulge: float) -> float:
            depths_mm = np.minimum(free_mm[is_near], near_cut_mm + bulge * near_depths_mm)
            return (
                float((depths_mm / step_mm + 0.5).clip(0, 1).sum()) * step_mm**3 / 1000 - volume_ml
            )

        limit = _MAX_BULGE if compute_excess_ml(0) < 0 else -_MAX_BULGE
        has_root = compute_excess_ml(0) * compute_excess_ml(limit) < 0
        bulge = brentq(compute_excess_ml, 0, limit, xtol=0.01) if has_root else limit
        cut_mm = (cut_mm + bulge * self.depths_mm) / np.hypot(1, bulge)
        if obstacle_mm is not None:
            cut_mm = np.minimum(cut_mm, -obstacle_mm)
        return self.extract_part(cut_mm, step_mm)
