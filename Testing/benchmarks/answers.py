"""Completion, measurements and percentiles on a directory of whole stomachs (label 11).

python Testing/benchmarks/answers.py DIRECTORY
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "StomachSSM")])
import stomach_ssm
from network_training.augmentation import reslice_surface, truncate_mask
from stomach_ssm import Scan
from stomach_ssm.core.parallel import open_local_executor
from support.files import read_stomach_mask


def measure_case(index_and_path):
    index, path = index_and_path
    mask, affine = read_stomach_mask(path)
    true_ml = mask.sum() * abs(np.linalg.det(affine)) / 1000
    whole_fit = stomach_ssm.fit(Scan.from_mask(mask, affine))
    truncated = stomach_ssm.fit(
        Scan.from_mask(truncate_mask(mask, affine, 0.2), affine)
    ).measurements
    thin, thick = (stomach_ssm.fit(reslice_surface(whole_fit.scan.surface, mm)) for mm in (1.5, 5))
    metrics = {
        "volume error": abs(whole_fit.measurements["volume_ml"] / true_ml - 1),
        "whole taken for cut": whole_fit.scan.is_truncated or thick.scan.is_truncated,
        "whole taken for operated": whole_fit.scan.is_operated,
        "cut found": "seen_volume_ml" in truncated,
        "completed volume error": abs(truncated.get("volume_ml", 0) / true_ml - 1),
        "interval covers": truncated.get("volume_low_ml", 0)
        <= true_ml
        <= truncated.get("volume_high_ml", 0),
        "interval width": (truncated.get("volume_high_ml", 0) - truncated.get("volume_low_ml", 0))
        / true_ml,
        "outlier percentile over 90": whole_fit.percentiles.get("shape_outlier_score", 100) > 90,
    }
    if index % 2:
        for name, truncation in (("top 40%", (0.4, (0, 0, 1))), ("bottom 20%", (0.2, (0, 0, -1)))):
            truncated = stomach_ssm.fit(
                Scan.from_mask(truncate_mask(mask, affine, *truncation), affine)
            ).measurements
            metrics[f"{name}: error"] = abs(truncated.get("volume_ml", 0) / true_ml - 1)
            metrics[f"{name}: covers"] = (
                truncated.get("volume_low_ml", 0) <= true_ml <= truncated.get("volume_high_ml", 0)
            )
    for name in thin.measurements:
        if name in thick.measurements:
            thin_value, thick_value = thin.measurements[name], thick.measurements[name]
            metrics[f"slices: {name}"] = (
                thin_value != thick_value
                if name == "shape_type"
                else abs(thick_value / thin_value - 1)
            )
    return metrics, whole_fit.measurements.get("shape_type")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    paths = sorted(parser.parse_args().directory.glob("*.nii.gz"))
    with open_local_executor(2) as executor:
        rows, types = zip(
            *executor.map_tasks(measure_case, list(enumerate(paths)), "", 2), strict=True
        )
    print(f"{'In percent':42}{'cases':>6}{'mean':>7}{'median':>7}{'95th':>7}{'most':>7}")
    for name in dict.fromkeys(name for row in rows for name in row):
        values = 100 * np.array([row[name] for row in rows if name in row], float)
        statistics = np.mean(values), *np.percentile(values, [50, 95, 100])
        print(f"{name:42}{len(values):6}", *(f"{statistic:6.1f}" for statistic in statistics))
    print(dict(Counter(types)))


if __name__ == "__main__":
    main()
