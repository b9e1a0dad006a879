"""Calibrated 90% intervals of a fit's measurements and landmarks.

The network gives the spread of each case. The factors in data/damage_calibration.json scale it so
that the intervals held nine values in ten on patients that the network did not learn from.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core.landmarks import Landmarks
from .assessment import Assessment

CALIBRATION_PATH = Path(__file__).parents[1] / "data" / "damage_calibration.json"
# The fitted surface encloses a volume within this relative error of the segmentation's.
_MIN_LOG_HALF_WIDTH = 0.025
# The network may overlook a cut that the shape model completes. Each side of the interval then
# spans at least this fraction of the completion, which more often adds too little.
_MIN_COMPLETION_SPREADS = (0.3, 0.6)

type Interval = tuple[float, float]


@dataclass(frozen=True)
class FitUncertainty:
    """The probability that the segmentation is damaged, and 90% bounds on what was measured.

    `intervals` has the volume, and for a repaired stomach every numeric measurement.
    `landmark_radii_mm` has the proposed landmarks. A shape that was not assessed has none of these.
    """

    damage_probability: float | None = None
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    landmark_radii_mm: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            document["damage_probability"],
            {name: (low, high) for name, (low, high) in document["intervals"].items()},
            document["landmark_radii_mm"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, as in fit.json and scenes."""
        return {
            "damage_probability": self.damage_probability,
            "intervals": {name: list(interval) for name, interval in self.intervals.items()},
            "landmark_radii_mm": dict(self.landmark_radii_mm),
        }


@cache
def load_calibration() -> dict[str, Any]:
    """Return the bundled factors."""
    return json.loads(CALIBRATION_PATH.read_text(encoding="utf-8"))


def compute_volume_interval(assessment: Assessment, volume_ml: float) -> Interval:
    """Return the interval of the whole stomach's volume, which contains the fitted `volume_ml`."""
    assert assessment.prediction
    low, *_, high = assessment.prediction.quantiles[0]
    fitted, scales = np.log(volume_ml / assessment.assessed_ml), load_calibration()["volume"]
    spreads = np.hypot(np.clip([fitted - low, high - fitted], 0, None), _MIN_LOG_HALF_WIDTH)
    if assessment.scan.is_truncated:
        spreads = np.maximum(spreads, fitted * np.array(_MIN_COMPLETION_SPREADS))
    below, above = spreads * [scales["low"], scales["high"]]
    return float(volume_ml * np.exp(-below)), float(volume_ml * np.exp(above))


def compute_measurement_intervals(
    values: Mapping[str, Any], volume_interval_ml: Interval, is_distal: bool
) -> dict[str, Interval]:
    """Return intervals for the `values` of a repaired stomach, in proportion to the volume's.

    `is_distal` tells whether the repair lies nearer to the pylorus than to the fundus.
    """
    half_width = np.log(volume_interval_ml[1] / volume_interval_ml[0]) / 2
    scales = load_calibration()["distal" if is_distal else "proximal"]
    factors = {name: float(np.exp(scale * half_width)) for name, scale in scales.items()}
    return {
        name: (values[name] / factor, values[name] * factor) for name, factor in factors.items()
    }


def compute_landmark_radii(assessment: Assessment, proposals: Landmarks) -> dict[str, float]:
    """Return the radius in mm around each of `proposals` that holds the true landmark.

    The network locates only the two openings. The radii of the others follow from theirs.
    """
    assert assessment.prediction
    estimates, scales = assessment.prediction.landmarks, load_calibration()["landmarks"]
    spread_mm = np.mean([e.compute_radius_mm(e.position) for e in estimates.values()])
    return {
        label: scales[label]
        * float(estimates[label].compute_radius_mm(position) if label in estimates else spread_mm)
        for label, position in proposals.items()
    }
