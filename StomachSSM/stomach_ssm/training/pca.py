"""Weighted principal components of shapes in correspondence."""

import numpy as np
from scipy.linalg import eigh, qr

from ..core.arrays import FloatArray
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel

_OVERSAMPLING_COUNT = 60
_POWER_ITERATION_COUNT = 4
# A mode with less than this fraction of the first mode's variance is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-9


def compute_pca_model(
    shapes: FloatArray, anatomy: Anatomy, component_count: int, weights: FloatArray | None = None
) -> ShapeModel:
    """Return at most `component_count` modes of aligned (N, V, 3) `shapes` with (N,) `weights`."""
    normalized_weights = (
        np.full(len(shapes), 1 / len(shapes)) if weights is None else weights / weights.sum()
    )
    mean = np.einsum("n,nvi->vi", normalized_weights, shapes).astype(np.float32)
    deviations = (shapes - mean).astype(np.float32, copy=False).reshape(len(shapes), -1)
    # With equal weights, this is the usual division by N - 1.
    deviations *= np.sqrt(
        normalized_weights / (1 - normalized_weights @ normalized_weights), dtype=np.float32
    )[:, None]
    total_mm2 = float(np.einsum("ni,ni->n", deviations, deviations).sum(dtype=float))
    rows = _compute_leading_subspace(deviations, component_count + _OVERSAMPLING_COUNT).astype(
        float
    )
    variances, eigenvectors = eigh(rows @ rows.T)
    mode_indices = np.flatnonzero(variances > _MIN_RELATIVE_VARIANCE * variances[-1])[::-1]
    mode_indices = mode_indices[: min(component_count, len(shapes) - 1)]
    basis = rows.T @ eigenvectors[:, mode_indices]
    # A mode's sign is arbitrary; fix it, so that positive means outward.
    basis *= np.where((mean - mean.mean(axis=0)).ravel() @ basis < 0, -1, 1)
    residual_variance_mm2 = max(total_mm2 - float(variances[mode_indices].sum()), 0.0)
    return ShapeModel(mean, basis.reshape(len(mean), 3, -1), anatomy, residual_variance_mm2)


def combine_weighted_shapes(
    first: FloatArray, second: FloatArray, first_weight: float
) -> tuple[FloatArray, FloatArray]:
    """Return two (N, V, 3) sets concatenated, and the weight of each shape.

    The weights of `first` sum to `first_weight`, and all weights to 1. Weight 0 omits a set.
    """
    sets = [
        (shapes, weight)
        for shapes, weight in ((first, first_weight), (second, 1 - first_weight))
        if weight
    ]
    weights = np.concatenate(
        [np.full(len(shapes), weight / len(shapes)) for shapes, weight in sets]
    )
    if len(sets) == 1:
        # Avoid copying a large array.
        return sets[0][0], weights
    return np.concatenate([shapes for shapes, _ in sets]), weights


def compute_sigma_points(model: ShapeModel) -> FloatArray:
    """Return (2K, V, 3) shapes with the mean and covariance of the model's training set."""
    offsets = np.moveaxis(model.basis, 2, 0) * np.float32(np.sqrt(model.component_count))
    return np.concatenate([model.mean + offsets, model.mean - offsets])


def _compute_leading_subspace(rows: FloatArray, count: int) -> FloatArray:
    """Return `count` combinations of `rows` that span their leading modes, by subspace iteration.

    Time and memory are linear in the number of rows; with the Gram matrix they would be quadratic.
    """
    if len(rows) <= 2 * count:
        return rows
    span = np.random.default_rng(0).standard_normal((count, rows.shape[1]), dtype=np.float32)
    for _ in range(_POWER_ITERATION_COUNT + 1):
        directions = qr(span.T, mode="economic")[0]
        span = qr(rows @ directions, mode="economic")[0].T @ rows
    return span
