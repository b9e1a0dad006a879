"""Rejection sampling of valid stomachs that leaves the volume distribution uniform."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..core.errors import InputError
from .generator import Generator, SyntheticStomach, get_target_dimensions
from .parameters import DIMENSION_PARAMETERS, PARAMETERS
from .presets import Preset
from .proportions import MAX_MAHALANOBIS_DISTANCE, compute_mahalanobis_distance
from .validation import REJECTION_DESCRIPTIONS, RejectionCause

# Beyond this deformation, a shape no longer has its shape type.
_MAX_TYPE_PRESERVING_SD = 2.5
_MAX_SHAPE_ATTEMPTS = 200
_MAX_CURVATURE_ATTEMPTS = 60
_CURVATURE_PARAMETER_NAMES = [name for name in DIMENSION_PARAMETERS if name != "volume_ml"]


def sample_valid_stomach(
    generator: Generator, preset: Preset, seed: int, index: int
) -> tuple[SyntheticStomach, Counter[RejectionCause]]:
    """Return shape `index` of `seed`, and the count of rejected samples by cause.

    The volume is sampled once. The curvatures are resampled until they suit the unscaled shape;
    if that fails, all parameters but the volume are. Raises InputError if no sample is valid.
    """
    rng = np.random.default_rng([seed, index])

    def sample_parameters(names: Iterable[str]) -> dict[str, float]:
        return {name: rng.uniform(*preset.ranges[name]) for name in names}

    volume = sample_parameters(["volume_ml"])
    rejection_counts: Counter[RejectionCause] = Counter()
    for _ in range(_MAX_SHAPE_ATTEMPTS):
        values = {**sample_parameters(PARAMETERS), **volume}
        unscaled_shape = generator.make_unscaled_shape(values)
        for _ in range(_MAX_CURVATURE_ATTEMPTS):
            values.update(sample_parameters(_CURVATURE_PARAMETER_NAMES))
            target = get_target_dimensions(values)
            if compute_mahalanobis_distance(target) > MAX_MAHALANOBIS_DISTANCE:
                rejection_counts["impossible"] += 1
            elif unscaled_shape.estimate_deformation_sd(target) > _MAX_TYPE_PRESERVING_SD:
                rejection_counts["out_of_reach"] += 1
            elif (stomach := generator.scale_to_dimensions(unscaled_shape, values)).fault:
                rejection_counts[stomach.fault] += 1
                break
            else:
                return stomach, rejection_counts
    cause = max(
        rejection_counts, key=lambda cause: (cause != "impossible", rejection_counts[cause])
    )
    raise InputError(
        f"None of {rejection_counts.total():,} samples with volume_ml "
        f"{volume['volume_ml']:.0f} was valid: {REJECTION_DESCRIPTIONS[cause]}. "
        f"Narrow volume_ml, or widen the ranges of {' and '.join(_CURVATURE_PARAMETER_NAMES)}.",
        code="no_valid_sample",
    )
