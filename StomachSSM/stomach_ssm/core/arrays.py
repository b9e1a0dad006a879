"""Array type aliases and row-wise vector operations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]


def normalize_rows(vectors: FloatArray) -> FloatArray:
    """Scale the rows of (N, D) `vectors` to unit length. Zero rows stay zero."""
    return vectors / np.maximum(compute_row_norms(vectors), 1e-20)[:, None]


def compute_row_norms(vectors: FloatArray) -> FloatArray:
    """Return the (N,) Euclidean norms of the rows of (N, D) `vectors`."""
    return np.sqrt(dot_rows(vectors, vectors))


def dot_rows(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N,) dot products of the corresponding rows of two (N, D) arrays."""
    return np.einsum("ij,ij->i", first, second)


def cross_rows(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N, 3) cross products of the corresponding rows of two (N, 3) arrays."""
    # On small arrays, the overhead of np.cross exceeds its arithmetic.
    (a, b, c), (x, y, z) = first.T, second.T
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x]).T
