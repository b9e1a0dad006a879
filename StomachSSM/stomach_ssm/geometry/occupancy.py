"""Fractional voxel occupancy from oriented surface points."""

from itertools import product

import numpy as np
from scipy import fft

from ..core.arrays import FloatArray


def splat_points(indices: FloatArray, weights: FloatArray, grid_size: int) -> FloatArray:
    """Distribute (N,) `weights` trilinearly at (N, 3) voxel `indices` of a cubic grid.

    Points outside the grid are moved to its border.
    """
    coordinates = np.ascontiguousarray(indices.T).clip(0, grid_size - 1.001)
    lower = coordinates.astype(np.intp)
    x, y, z = ((1 - fraction, fraction) for fraction in coordinates - lower)
    strides = np.array([grid_size**2, grid_size, 1])
    corners = np.array(list(product((0, 1), repeat=3)))
    cells = (corners @ strides)[:, None] + strides @ lower
    values = np.concatenate([weights * x[i] * y[j] * z[k] for i, j, k in corners])
    return np.bincount(cells.ravel(), values, grid_size**3).reshape((grid_size,) * 3)


def compute_occupancy(indices: FloatArray, area_vectors: FloatArray, grid_size: int) -> FloatArray:
    """Return the fraction of each voxel inside a closed surface, blurred over about one voxel.

    The surface is given as (N, 3) `indices` with outward `area_vectors`, in voxel units and less
    than a voxel apart. Solving Poisson's equation makes the cost independent of the mesh size.
    """
    areas = np.linalg.norm(area_vectors, axis=1)
    offsets = 0.5 * area_vectors / np.maximum(areas, 1e-12)[:, None]
    dipoles = splat_points(
        np.vstack([indices - offsets, indices + offsets]), np.r_[areas, -areas], grid_size
    )
    second_difference = (2 * np.sin(np.pi * fft.fftfreq(grid_size)).astype(np.float32)) ** 2
    laplacian = (
        second_difference[:, None, None]
        + second_difference[:, None]
        + second_difference[: grid_size // 2 + 1]
    )
    laplacian[0, 0, 0] = np.inf
    occupancy = fft.irfftn(fft.rfftn(dipoles.astype(np.float32)) / laplacian, dipoles.shape)
    # Most voxels are background, which fixes the constant of integration.
    occupancy -= np.median(occupancy[::4, ::4, ::4])
    # The margins remove the ripple that discrete points leave on both sides of the surface.
    return ((occupancy - 0.05) / 0.9).clip(0, 1)


def compute_volume_moments(
    points: FloatArray, area_vectors: FloatArray
) -> tuple[FloatArray, float]:
    """Return the centroid and the radius of gyration of the solid inside a closed surface."""
    origin = points.mean(axis=0)
    offsets = points - origin
    cone_volumes = np.einsum("ni,ni->n", offsets, area_vectors)
    weights = cone_volumes / cone_volumes.sum()
    centroid = 0.75 * weights @ offsets
    variance = 0.6 * weights @ np.einsum("ni,ni->n", offsets, offsets) - centroid @ centroid
    return origin + centroid, float(np.sqrt(variance))
