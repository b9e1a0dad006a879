"""Specificity: the distance from a model's random samples to its training shapes."""

from functools import partial

import numpy as np

from ..core.arrays import FloatArray, IntArray, dot_rows
from ..core.parallel import TaskExecutor
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel

SPECIFICITY_SAMPLE_COUNT = 1000
_MODE_COUNTS = (1, 2, 3, 5, 10, 20, 30, 50, 75, 100)
# The leading vertices sample the surface uniformly.
_VERTEX_COUNT = 100
_CANDIDATE_COUNT = 4


def list_mode_counts(model: ShapeModel) -> list[int]:
    """Return the mode counts at which the evaluation curves of `model` are measured."""
    return [
        *(count for count in _MODE_COUNTS if count < model.component_count),
        model.component_count,
    ]


def compute_specificity_mm(
    model: ShapeModel, shapes: FloatArray, executor: TaskExecutor
) -> list[float]:
    """Return the mean distance from a sample to the nearest shape, for each of `list_mode_counts`.

    Surface distances are computed only to the `_CANDIDATE_COUNT` of the (N, V, 3) `shapes` that
    are nearest by vertex distance.
    """
    betas = np.random.default_rng(0).standard_normal(
        (SPECIFICITY_SAMPLE_COUNT, model.component_count), dtype=np.float32
    )
    mean, basis = model.mean[:_VERTEX_COUNT].ravel(), model.basis_matrix[: 3 * _VERTEX_COUNT]
    samples = np.vstack(
        [betas[:, :count] @ basis[:, :count].T for count in list_mode_counts(model)]
    )
    deviations = shapes[:, :_VERTEX_COUNT].reshape(len(shapes), -1) - mean
    candidates = np.vstack(
        [
            np.argsort(dot_rows(deviations, deviations) - 2 * chunk @ deviations.T, axis=1)[
                :, :_CANDIDATE_COUNT
            ].copy()
            for chunk in np.array_split(samples, len(samples) // 200 + 1)
        ]
    )
    samples_by_shape = {
        index: np.flatnonzero((candidates == index).any(axis=1)) for index in np.unique(candidates)
    }
    items = [
        (shapes[index], samples[sample_indices] + mean)
        for index, sample_indices in samples_by_shape.items()
    ]
    results = executor.stream_results(
        partial(_compute_mean_distances_mm, model.anatomy.faces), items, "Specificity"
    )
    min_distances_mm = np.full(len(samples), np.inf)
    for distances_mm, sample_indices in zip(results, samples_by_shape.values(), strict=True):
        min_distances_mm[sample_indices] = np.minimum(
            min_distances_mm[sample_indices], distances_mm
        )
    return min_distances_mm.reshape(-1, SPECIFICITY_SAMPLE_COUNT).mean(axis=1).tolist()


def _compute_mean_distances_mm(
    faces: IntArray, shape_and_samples: tuple[FloatArray, FloatArray]
) -> FloatArray:
    shape, samples = shape_and_samples
    distances_mm = Surface(shape, faces).find_closest_points(samples.reshape(-1, 3))[0]
    return distances_mm.reshape(len(samples), -1).mean(axis=1)
