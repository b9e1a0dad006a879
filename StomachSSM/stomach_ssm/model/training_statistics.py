"""Summary statistics of the training shapes. A model stores none of the shapes themselves."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface

PERCENTILE_LEVELS = np.linspace(2.5, 97.5, 39)
# Sizes are quantized on a logarithmic scale, in steps of this fraction.
_LOG_SIZE_STEP = 0.002


@dataclass(frozen=True)
class TrainingStatistics:
    """Statistics that a model file stores.

    `quantiles` are those of the real stomachs' measurements, at `PERCENTILE_LEVELS`.
    `specificity_mm` has one value for each of `specificity_modes`. `fingerprints` are sorted.
    """

    quantiles: dict[str, list[float]] = field(default_factory=dict)
    specificity_modes: list[int] = field(default_factory=list)
    specificity_mm: list[float] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    mode_descriptions: list[str] = field(default_factory=list)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> TrainingStatistics:
        """Read the `training` entry of a model file's header. A missing key is empty."""
        return cls(
            quantiles=document.get("quantiles", {}),
            specificity_modes=document.get("specificity_modes", []),
            specificity_mm=document.get("specificity_mm", []),
            fingerprints=document.get("fingerprints", []),
            mode_descriptions=document.get("mode_words", []),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the `training` entry of a model file's header, with the keys of version 1."""
        return {
            "quantiles": self.quantiles,
            "specificity_modes": self.specificity_modes,
            "specificity_mm": self.specificity_mm,
            "fingerprints": self.fingerprints,
            "mode_words": self.mode_descriptions,
        }

    def get_quantile(self, measurement_name: str, percent: float) -> float:
        """Interpolate a quantile. Raises KeyError if `measurement_name` has no quantiles."""
        return float(np.interp(percent, PERCENTILE_LEVELS, self.quantiles[measurement_name]))

    def compute_percentiles(self, values: Mapping[str, Any]) -> dict[str, float]:
        """Return percentiles, clamped to `PERCENTILE_LEVELS`, of the `values` with quantiles."""
        return {
            name: float(np.interp(value, self.quantiles[name], PERCENTILE_LEVELS))
            for name, value in values.items()
            if name in self.quantiles
        }

    def has_size_signature(self, signature: FloatArray) -> bool:
        """Return whether a training shape had this result of `compute_size_signature`.

        Both roundings of each value are tried, since saving a scan again can change its rounding.
        """
        roundings = product(*zip(np.floor(signature), np.ceil(signature), strict=True))
        return not set(self.fingerprints).isdisjoint(
            compute_fingerprint(np.array(rounding)) for rounding in roundings
        )


def compute_size_signature(surface: Surface) -> FloatArray:
    """Return the (5,) log volume, area and principal SDs, in units of `_LOG_SIZE_STEP`.

    They are invariant to renaming, cropping, rigid motion and file format.
    """
    principal_sds_mm = OrientedPointCloud.sample_faces(surface, 1).principal_sds_mm
    return np.log([surface.volume_ml, surface.area_mm2, *principal_sds_mm]) / _LOG_SIZE_STEP


def compute_fingerprint(signature: FloatArray) -> str:
    """Return a hash of the rounded `signature`, as 16 hexadecimal digits."""
    return hashlib.sha256(np.rint(signature).astype("<i8").tobytes()).hexdigest()[:16]
