"""Train the classifier of stomachs, sleeves and other organs, and cross-validate it.

    python Testing/benchmarks/kinds.py DIRECTORY NETWORK.npz [--fine-tune] [--cases N]

The label maps have FLARE's label numbers. The features of each patient come from a shape model
that excludes that patient, and are classified by a network that also excludes that patient. With
--fine-tune, training starts from the bundled network, which may have seen every patient.
"""

import argparse
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import get_args

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "StomachSSM")])
from network_training.fold_models import prepare_training_shapes
from network_training.organ_classifier import (
    FOLD_COUNT,
    compute_training_rows,
    fine_tune_classifier,
    train_classifier,
)
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.inference.mlp import load_bundled_network
from stomach_ssm.io.case_discovery import list_segmented_cases
from stomach_ssm.quality.organ_classifier import OrganClass, select_organ_class


def print_cross_validation(rows, train):
    networks = [train([row for row in rows if row.fold != fold]) for fold in range(FOLD_COUNT)]
    counts_by_name = defaultdict(Counter)
    for row in rows:
        probabilities = networks[row.fold].predict_probabilities(row.features)
        counts_by_name[row.name][select_organ_class(probabilities, *row.truncation_flags)] += 1
    for name, counts in sorted(counts_by_name.items()):
        cells = (f"{organ_class} {counts[organ_class]:<4d}" for organ_class in get_args(OrganClass))
        print(f"{name:22}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("network", type=Path)
    parser.add_argument("--fine-tune", action="store_true")
    parser.add_argument("--cases", type=int, help="take examples from only the first N cases")
    options = parser.parse_args()
    train = train_classifier
    if options.fine_tune:
        train = partial(fine_tune_classifier, initial=load_bundled_network("kind"))
    cases = list_segmented_cases(options.directory)
    with open_local_executor(2) as executor:
        training_shapes = prepare_training_shapes(options.directory, executor)
        fold_models = [
            training_shapes.compute_pca_model(excluded_cases=cases[fold::FOLD_COUNT])
            for fold in range(FOLD_COUNT)
        ]
        indexed_paths = list(enumerate(case.scan_path for case in cases[: options.cases]))
        rows_by_case = executor.map_tasks(
            partial(compute_training_rows, fold_models), indexed_paths, "Fitting", 4
        )
    rows = [row for case_rows in rows_by_case for row in case_rows]
    print_cross_validation(rows, train)
    train(rows).write_weights(options.network)


if __name__ == "__main__":
    main()
