"""Generalized Procrustes alignment, without scaling."""

import numpy as np

from ..core.arrays import FloatArray
from .pose import Pose

_ITERATION_COUNT = 2


def align_procrustes(shapes: FloatArray, reference: FloatArray) -> FloatArray:
    """Align (N, V, 3) `shapes` rigidly to their mean, which keeps the pose of `reference`."""
    aligned_shapes = np.empty(shapes.shape, np.float32)
    for _ in range(_ITERATION_COUNT):
        for shape, aligned_shape in zip(shapes, aligned_shapes, strict=True):
            aligned_shape[:] = Pose.from_point_pairs(shape, reference).apply(shape)
        reference = aligned_shapes.mean(axis=0, dtype=float)
    return aligned_shapes
