"""Rescale the bundled intervals, so that each holds nine values in ten on held-out patients.

    python Testing/benchmarks/damage.py TRAINING_DIRECTORY ROWS.jsonl --held-out
    python -m network_training.damage.calibrate ROWS.jsonl

The rows must have been measured with the factors that are bundled now, which this replaces.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from stomach_ssm.quality.calibration import CALIBRATION_PATH, load_calibration

Row = dict[str, Any]
_COVERAGE = 0.9
_MIN_ROW_COUNT = 10


def compute_volume_corrections(rows: list[Row]) -> dict[str, float]:
    """Return the factor for each side of the interval that leaves 5% of damaged masks beyond it."""
    damaged = [row for row in rows if row["fraction"]]
    errors = np.log(
        [row["expected_values"]["volume_ml"] / row["values"]["volume_ml"] for row in damaged]
    )
    low, high = np.log(
        [np.divide(row["intervals"]["volume_ml"], row["values"]["volume_ml"]) for row in damaged]
    ).T
    level = (1 + _COVERAGE) / 2
    return {"low": np.quantile(errors / low, level), "high": np.quantile(errors / high, level)}


def compute_measurement_scales(rows: list[Row], corrections: dict[str, float]) -> dict[str, float]:
    """Return each measurement's 90% log error, in half-widths of the corrected volume interval."""
    scores: dict[str, list[float]] = {}
    for row in rows:
        low, high = np.log(np.divide(row["intervals"]["volume_ml"], row["values"]["volume_ml"]))
        half_width = (high * corrections["high"] - low * corrections["low"]) / 2
        for name, value in row["values"].items():
            expected = row["expected_values"].get(name)
            if isinstance(expected, float) and "volume" not in name and min(value, expected) > 0:
                scores.setdefault(name, []).append(abs(np.log(expected / value)) / half_width)
    return {
        name: np.quantile(values, _COVERAGE)
        for name, values in scores.items()
        if len(values) >= _MIN_ROW_COUNT
    }


def compute_landmark_correction(rows: list[Row], label: str) -> float:
    """Return the factor for one landmark's radius. A mask that is its own reference is left out."""
    ratios = [
        row["landmark_errors_mm"][label] / row["landmark_radii_mm"][label]
        for row in rows
        if label in row["contacts"] or row["kind"] not in ("as scanned", "no empty slices")
    ]
    return float(np.quantile(ratios, _COVERAGE))


def main() -> None:
    """Update the bundled calibration."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=Path, nargs="+")
    paths = parser.parse_args().rows
    rows = [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]
    rows = [row for row in rows if row["intervals"] and row["landmark_errors_mm"]]
    repaired = [row for row in rows if row["is_repaired"] and row["fraction"] is not None]
    previous, corrections = load_calibration(), compute_volume_corrections(rows)
    calibration = {
        "volume": {side: scale * corrections[side] for side, scale in previous["volume"].items()},
        "landmarks": {
            label: scale * compute_landmark_correction(rows, label)
            for label, scale in previous["landmarks"].items()
        },
    }
    for name, is_distal in (("distal", True), ("proximal", False)):
        selected = [row for row in repaired if row["is_distal"] == is_distal]
        calibration[name] = compute_measurement_scales(selected, corrections)
    rounded = {
        group: {name: round(float(scale), 3) for name, scale in scales.items()}
        for group, scales in calibration.items()
    }
    CALIBRATION_PATH.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
