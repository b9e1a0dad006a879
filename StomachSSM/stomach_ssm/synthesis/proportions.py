"""Feasibility of combinations of curvature lengths and volume."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray

# Statistics of the two log ratios over the 190 training stomachs; the most extreme is at 3.8 SD.
_LOG_RATIO_MEANS = np.array([-0.935, -2.014])
_LOG_RATIO_SDS = np.array([0.131, 0.087])
_CORRELATION = -0.735
MAX_MAHALANOBIS_DISTANCE = 5.0


def compute_log_ratios(dimensions: ArrayLike) -> FloatArray:
    """Return (..., 2) values: log(lesser / greater) and log(cbrt(volume) / (greater + lesser)).

    `dimensions` has shape (..., 3): greater_curvature_cm, lesser_curvature_cm, volume_ml.
    """
    greater, lesser, volume = np.moveaxis(np.asarray(dimensions, float), -1, 0)
    return np.log(np.stack([lesser / greater, np.cbrt(volume) / (greater + lesser)], axis=-1))


def compute_mahalanobis_distance(dimensions: ArrayLike) -> FloatArray:
    """Return the distance in SD of the log ratios of `dimensions` from their training mean.

    `dimensions` has shape (..., 3): greater_curvature_cm, lesser_curvature_cm, volume_ml.
    """
    length_z, volume_z = np.moveaxis(
        (compute_log_ratios(dimensions) - _LOG_RATIO_MEANS) / _LOG_RATIO_SDS, -1, 0
    )
    return np.hypot(length_z, (volume_z - _CORRELATION * length_z) / np.sqrt(1 - _CORRELATION**2))


def compute_feasible_volume_range_ml(
    greater_cm: float, lesser_cm: float
) -> tuple[float, float] | None:
    """Return the minimum and maximum feasible volume for these curvatures, or None if none is."""
    volumes = np.geomspace(1, 20_000, 2000)
    rows = np.column_stack(np.broadcast_arrays(greater_cm, lesser_cm, volumes))
    feasible_volumes = volumes[compute_mahalanobis_distance(rows) <= MAX_MAHALANOBIS_DISTANCE]
    return (feasible_volumes[0], feasible_volumes[-1]) if len(feasible_volumes) else None
