"""Detection of outliers among a cohort's result rows, by robust z-scores."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray

# Iglewicz and Hoaglin's threshold for the modified z-score.
_OUTLIER_Z_SCORE = 3.5
_MIN_CASE_COUNT = 8
# The median absolute deviation of the standard normal distribution.
_NORMAL_MAD = 0.6745
_MIN_LOG_SD = 0.02

type ResultRows = list[dict[str, Any]]


def find_cohort_outliers(rows: ResultRows) -> list[tuple[dict[str, Any], list[str]]]:
    """Return each outlier row with its reasons. A cohort of fewer than 8 rows has no outliers."""
    if len(rows) < _MIN_CASE_COUNT:
        return []
    betas = np.array(
        [[value for name, value in row.items() if re.fullmatch(r"beta_\d+", name)] for row in rows]
    )
    volume_z_scores, distance_z_scores = (
        _compute_robust_z_scores([row[name] for row in rows])
        for name in ("volume_ml", "symmetric_mean_mm")
    )
    z_scores_by_reason = {
        "unusual shape": _compute_robust_z_scores(
            np.linalg.norm(betas - np.median(betas, axis=0), axis=1)
        ),
        "large": volume_z_scores,
        "small": -volume_z_scores,
        "poorly fitted": distance_z_scores,
    }
    outliers = []
    for index, row in enumerate(rows):
        row_reasons = [
            reason
            for reason, z_scores in z_scores_by_reason.items()
            if z_scores[index] > _OUTLIER_Z_SCORE
        ]
        if row_reasons:
            outliers.append((row, row_reasons))
    return outliers


def _compute_robust_z_scores(values: ArrayLike) -> FloatArray:
    logarithms = np.log(np.maximum(values, 1e-6))
    offsets = logarithms - np.median(logarithms)
    return offsets / max(np.median(np.abs(offsets)) / _NORMAL_MAD, _MIN_LOG_SD)
