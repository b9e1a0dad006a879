"""Smooth Gaussian random fields over a set of vertices."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import cdist

from ..core.arrays import FloatArray

_ANCHOR_COUNT = 500


def compute_random_field_basis(
    vertices: FloatArray, sd_by_width_mm: Mapping[float, float], count: int
) -> FloatArray:
    """Return a (V, count) orthogonal basis of a Gaussian process on (V, 3) `vertices`.

    Standard normal coefficients give a sample. The kernel is a sum of Gaussians, one per entry of
    `sd_by_width_mm`, approximated by Nyström's method on the leading vertices.
    """
    squared_distances = cdist(vertices, vertices[:_ANCHOR_COUNT], "sqeuclidean")
    kernel = np.sum(
        [
            sd**2 * np.exp(-squared_distances / (2 * width_mm**2))
            for width_mm, sd in sd_by_width_mm.items()
        ],
        0,
    )
    eigenvalues, eigenvectors = np.linalg.eigh(kernel[:_ANCHOR_COUNT])
    left_vectors, singular_values, _ = np.linalg.svd(
        kernel @ eigenvectors[:, -count:] / np.sqrt(eigenvalues[-count:]), full_matrices=False
    )
    return (left_vectors * singular_values).astype(np.float32)
