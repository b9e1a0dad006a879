"""A scalar image with its geometry, and resampling between grids."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray
from ..geometry.voxels import compute_box_affine, compute_enclosing_box


@dataclass(frozen=True, eq=False)
class Volume:
    """`values` (I, J, K) on the grid whose index-to-RAS matrix in mm is `affine`."""

    values: np.ndarray
    affine: FloatArray

    @property
    def grid(self) -> tuple[tuple[int, ...], FloatArray]:
        """The shape and the affine."""
        return self.values.shape, self.affine

    @property
    def spacing_mm(self) -> FloatArray:
        """The voxel size along each index axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def bounds_mm(self) -> FloatArray:
        """The lowest and highest RAS coordinates (2, 3) of the voxels' outer corners."""
        corners = self.to_positions(list(product(*((-0.5, n - 0.5) for n in self.values.shape))))
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def to_positions(self, indices: ArrayLike) -> FloatArray:
        """Convert voxel indices (N, 3) to RAS mm."""
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_indices(self, positions: FloatArray) -> FloatArray:
        """Convert RAS mm (..., 3) to fractional voxel indices."""
        inverse = np.linalg.inv(self.affine)
        return positions @ inverse[:3, :3].T + inverse[:3, 3]

    def compute_outside_distances(self, positions: FloatArray) -> FloatArray:
        """Return how many mm each of `positions` (N, 3) lies outside the image, or zero."""
        indices = self.to_indices(positions)
        nearest = self.to_positions(indices.clip(-0.5, np.array(self.values.shape) - 0.5))
        return np.linalg.norm(positions - nearest, axis=1).round(6)

    def compute_edge_depths(self, positions: FloatArray) -> FloatArray:
        """Return the depth in voxels of `positions` (..., 3) in the image; negative outside."""
        half_sizes = np.array(self.values.shape) / 2
        return (half_sizes - np.abs(self.to_indices(positions) + 0.5 - half_sizes)).min(axis=-1)

    def interpolate(self, positions: FloatArray) -> FloatArray:
        """Return the values at `positions` (..., 3), with the edge values outside the image."""
        indices = np.moveaxis(self.to_indices(positions), -1, 0)
        return ndimage.map_coordinates(self.values, indices, np.float32, order=1, mode="nearest")

    def crop(self, positions: FloatArray, margin_mm: float) -> Volume:
        """Return the part around `positions` (N, 3), which has at least one voxel."""
        indices = self.to_indices(positions).clip(0, np.array(self.values.shape) - 1)
        box = compute_enclosing_box(
            self.to_positions(indices), self.affine, self.values.shape, margin_mm
        )
        return Volume(self.values[box], compute_box_affine(self.affine, box))

    def make_empty(self) -> Volume:
        """Return one voxel of zero, at the first voxel of this grid."""
        return Volume(np.zeros((1, 1, 1), np.float32), self.affine)

    def downsample(self, spacing_mm: float) -> Volume:
        """Average blocks of whole voxels of about `spacing_mm`, as float32."""
        block = np.rint(spacing_mm / self.spacing_mm).clip(1, self.values.shape).astype(int)
        values = self.values
        # The axis with the largest stride first, which reads memory in order.
        for axis in np.argsort(np.abs(values.strides))[::-1]:
            view, size = np.moveaxis(values, axis, 0), block[axis]
            end = len(view) // size * size
            total = view[:end:size].astype(np.float32)
            for start in range(1, size):
                total += view[start:end:size]
            values = np.moveaxis(total, 0, axis)
        scaling = np.diag([*block, 1.0])
        scaling[:3, 3] = (block - 1) / 2
        return Volume(values / np.float32(block.prod()), self.affine @ scaling)

    def resample(self, shape: tuple[int, ...], affine: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return the linear interpolation on another grid, and which voxels the image covers."""
        matrix = np.linalg.inv(self.affine) @ affine
        values = ndimage.affine_transform(
            self.values, matrix, output_shape=shape, output=np.float32, order=1, mode="nearest"
        )
        is_observed = np.ones(shape, bool)
        axes = np.ix_(*(np.arange(size, dtype=np.float32) for size in shape))
        for row, size in zip(matrix, self.values.shape, strict=False):
            indices = row[3] + sum(
                step * axis for step, axis in zip(row, axes, strict=False) if step
            )
            is_observed &= (indices >= -0.5) & (indices <= size - 0.5)
        return values, is_observed
