"""The inputs of the damage network: multi-scale descriptors of an occupancy grid.

Training and inference both call these functions. Each feature is of the order of 1.
"""

from functools import cache

import numpy as np

from ..core.arrays import FloatArray, IntArray
from . import network_format as grid

# Gaussian SDs in voxels: on the full grid, and on the grid of half its resolution.
_SURFACE_SDS, _CELL_SDS, _CONTEXT_SDS = (0.6, 1.2, 2.4, 4.5), (1.0, 2.2, 4.5), (1.2, 3.5)
_SURFACE_OCCUPANCY_RANGE = (0.2, 0.8)
_DENSITY_FLOOR = 0.003


def find_surface_voxels(mask: FloatArray) -> IntArray:
    """Return the (N, 3) indices of the voxels through which the surface of `mask` passes."""
    low, high = _SURFACE_OCCUPANCY_RANGE
    return np.argwhere((mask > low) & (mask < high))


def compute_grid_positions(voxels: IntArray, size: int) -> FloatArray:
    """Return the (N, 3) centers of `voxels`, in the grid's unit, when it has `size` a side."""
    return ((voxels + 0.5) * (2 / size) - 1).astype(np.float32) * grid.GRID_HALF_WIDTH


def pool_cells(volume: FloatArray) -> FloatArray:
    """Average each 2 x 2 x 2 block of the last three axes."""
    volume = volume[..., ::2, :, :] + volume[..., 1::2, :, :]
    volume = volume[..., ::2, :] + volume[..., 1::2, :]
    return (volume[..., ::2] + volume[..., 1::2]) / 8


def compute_surface_features(mask: FloatArray, context: FloatArray, voxels: IntArray) -> FloatArray:
    """Return (N, F) descriptors of the (64, 64, 64) `mask` and (4, 32, 32, 32) `context`.

    At each scale, the smoothed occupancy measures mean curvature, its slope the sharpness of an
    edge, and the change of its gradient's direction between scales the roughness.
    """
    columns, normals = [2 * mask[tuple(voxels.T)] - 1], []
    for sd in _SURFACE_SDS:
        values, differences, curvatures = _sample_derivatives(smooth_volume(mask, sd), voxels)
        gradients = 1.25 * np.hypot(sd, 0.7) * differences
        slopes = np.linalg.norm(gradients, axis=1) + 1e-4
        columns += [
            gradients,
            4 * (slopes - 0.8),
            5 * (values - 0.45),
            (4 * sd**2 + 2) * curvatures,
        ]
        normals.append(gradients / slopes[:, None])
    for index in range(1, len(normals)):
        columns.append(1.5 * np.linalg.norm(normals[index] - normals[index - 1], axis=1))
    columns.append(compute_grid_positions(voxels, grid.GRID_SIZE) + grid.GRID_CENTER_OFFSET)
    columns += _sample_context(context, voxels // 2)
    return np.column_stack(columns).astype(np.float32)


def compute_density_maps(
    occupancy: FloatArray, voxels: IntArray, probabilities: FloatArray
) -> FloatArray:
    """Return (3, 3, 32, 32, 32) maps: three scales of `occupancy` and of both kinds of damage.

    `probabilities` are (N, 2), for the surface `voxels` of the full grid.
    """
    cells = np.ravel_multi_index(tuple(voxels.T // 2), occupancy.shape)
    # The total is fixed, so that the maps do not depend on how many voxels were sampled.
    weights = probabilities.T * (1500 / len(voxels))
    densities = [
        np.bincount(cells, row, occupancy.size).reshape(occupancy.shape) for row in weights
    ]
    volumes = np.array([occupancy, *densities], np.float32)
    return np.array([[smooth_volume(volume, sd) for sd in _CELL_SDS] for volume in volumes])


def compute_map_features(maps: FloatArray, cells: IntArray) -> FloatArray:
    """Return (N, F): the logarithm of each density map at `cells`, and its gradient."""
    columns = []
    for scales in maps:
        for volume, sd in zip(scales, _CELL_SDS, strict=True):
            values, differences, _ = _sample_derivatives(volume, cells)
            values = values + _DENSITY_FLOOR
            columns += [0.5 * np.log(values) + 1.5, 0.3 * sd * differences / values[:, None]]
    return np.column_stack(columns).clip(-4, 4).astype(np.float32)


def extend_surface_features(
    features: FloatArray, logits: FloatArray, maps: FloatArray, voxels: IntArray
) -> FloatArray:
    """Return the second stage's input, given the first stage's `features` and (N, 2) `logits`."""
    columns = [features, 0.3 * logits.clip(-8, 8) + 1, compute_map_features(maps, voxels // 2)]
    return np.column_stack(columns).astype(np.float32)


def compute_cell_features(maps: FloatArray, context: FloatArray, cells: IntArray) -> FloatArray:
    """Return (N, F) descriptors of `cells` of the half-resolution grid, on or off the surface."""
    positions = compute_grid_positions(cells, grid.CONTEXT_SIZE) + grid.GRID_CENTER_OFFSET
    columns = [compute_map_features(maps, cells), positions, *_sample_context(context, cells)]
    return np.column_stack(columns).astype(np.float32)


def smooth_volume(volume: FloatArray, sd: float) -> FloatArray:
    """Convolve a cube with a Gaussian. Matrix products are faster than `ndimage` at this size."""
    kernel = _make_gaussian_matrix(len(volume), sd)
    return (kernel @ (kernel @ (volume @ kernel)).reshape(len(volume), -1)).reshape(volume.shape)


@cache
def _make_gaussian_matrix(size: int, sd: float) -> FloatArray:
    offsets = (np.arange(size)[:, None] - np.arange(size)) / sd
    # Truncation avoids subnormal numbers, which are slow.
    kernel = np.exp(-(offsets**2) / 2) * (np.abs(offsets) < 4)
    return (kernel / kernel[size // 2].sum()).astype(np.float32)


def _sample_derivatives(
    volume: FloatArray, voxels: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the (N,) values, and the (N, 3) central first and second differences."""
    strides = np.array([len(volume) ** 2, len(volume), 1])
    indices = (voxels.clip(1, len(volume) - 2) @ strides)[:, None]
    values, after, before = (volume.take(indices + step * strides) for step in (0, 1, -1))
    return values[:, 0], after - before, after + before - 2 * values


def _sample_context(context: FloatArray, cells: IntArray) -> list[FloatArray]:
    columns: list[FloatArray] = []
    for channel in context:
        for sd in _CONTEXT_SDS:
            if channel.max() < 0.1:
                columns.append(np.zeros(len(cells), np.float32))
                continue
            smoothed = smooth_volume(channel, sd)
            columns.append(3 * np.sqrt(smoothed[tuple(cells.T)] / smoothed.max()))
    return columns
