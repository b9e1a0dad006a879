"""Count the verdicts on augmented real stomachs, and on other organs.

    python Testing/benchmarks/verdicts.py DIRECTORY

In the label maps the stomach is 11, the liver 1, the spleen 3, the pancreas 4 and a kidney 13.
"""

import argparse
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from stomach_ssm import InputError, Scan, fit, read_scan
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.fitting.scan_loader import suggest_stomach_segment
from stomach_ssm.io.images import read_label_map

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "StomachSSM")])
from network_training.augmentation import (
    apply_pose,
    inflate_surface,
    mirror_surface,
    sample_random_pose,
    scale_to_volume,
)
from network_training.organ_classifier import OTHER_ORGAN_LABELS

SWAPPED_LABEL_PAIRS = [("GEJ", "Pylorus"), ("GEJ", "Fundus"), ("Incisura", "GreaterCurvature")]


def generate_trials(seed, path):
    rng = np.random.default_rng(seed)
    scan = read_scan(path, label=11)
    surface, volume_ml = scan.surface, rng.uniform(1000, 2000)
    yield "scaled to 1,000-2,000 ml", Scan(scale_to_volume(surface, volume_ml))
    yield "inflated to 1,000-2,000 ml", inflate_surface(surface, volume_ml)
    yield "rotated at random", Scan(apply_pose(surface, sample_random_pose(seed)))
    yield "mirrored", Scan(mirror_surface(surface, seed % 3))
    landmarks = {
        label: position + rng.normal(0, 5, 3)
        for label, position in fit(scan, refine=False).landmarks.items()
    }
    yield "landmarks with 5 mm of noise", scan.with_landmarks(landmarks)
    first, second = SWAPPED_LABEL_PAIRS[seed % 3]
    swapped_landmarks = {**landmarks, first: landmarks[second], second: landmarks[first]}
    yield "two landmarks swapped", scan.with_landmarks(swapped_landmarks)
    for organ, label in OTHER_ORGAN_LABELS.items():
        with suppress(InputError):
            # The findings are dropped, because the cropped image truncates most adjacent organs.
            yield organ, Scan(read_scan(path, label=label).surface)


def evaluate_case(seed_and_path):
    rows = []
    for name, scan in generate_trials(*seed_and_path):
        result = fit(scan, refine=False)
        rows.append((name, result.verdict, {finding.code for finding in result.findings}))
    return rows


def format_suggested_segment(path):
    return str(suggest_stomach_segment(read_label_map(path)) or "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use every Nth case")
    options = parser.parse_args()
    paths = sorted(options.directory.glob("*.nii.gz"))[:: options.every]
    verdict_counts, code_counts = defaultdict(Counter), defaultdict(Counter)
    with open_local_executor(2) as executor:
        for rows in executor.map_tasks(evaluate_case, list(enumerate(paths)), "Fitting"):
            for name, verdict, codes in rows:
                verdict_counts[name][verdict] += 1
                code_counts[name].update(codes)
        suggestions = executor.map_tasks(format_suggested_segment, paths, "Suggesting")
    print("Suggested:", dict(Counter(suggestions)))
    for name, counts in verdict_counts.items():
        print(f"{name}: {dict(counts)}\n    {dict(code_counts[name].most_common())}")


if __name__ == "__main__":
    main()
