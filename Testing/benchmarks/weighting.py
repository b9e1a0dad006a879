"""Compare weightings of real and synthetic shapes on one fold of a directory of label maps.

    python Testing/benchmarks/weighting.py DIRECTORY [--fold 1]

A quarter of the cases is held out without screening. The rest are registered once for all weights.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "StomachSSM"))
import stomach_ssm
from network_training.fold_models import prepare_training_shapes
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.io.case_discovery import list_segmented_cases
from stomach_ssm.measurement.distances import SurfaceDistances

REAL_WEIGHTS = (0.0, 0.5, 0.75, 0.9, 1.0)


def compute_fit_errors_mm(models, files):
    scan, errors_mm = stomach_ssm.read_scan(files.scan_path, label=11), []
    for model in models:
        for component_count in (30, 100):
            parameters = stomach_ssm.fit_shape(scan, model, components=component_count)
            surface = model.instance(parameters.beta, parameters.pose)
            errors_mm.append(
                SurfaceDistances.from_surface_and_scan(surface, scan).symmetric_mean_mm
            )
    return errors_mm


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--fold", type=int, default=1, choices=range(4))
    options = parser.parse_args()
    held_out = list_segmented_cases(options.directory)[options.fold :: 4]
    with open_local_executor(2) as executor:
        training_shapes = prepare_training_shapes(options.directory, executor, held_out)
        models = [training_shapes.compute_pca_model(real_weight=weight) for weight in REAL_WEIGHTS]
        errors_mm = np.mean(
            executor.map_tasks(partial(compute_fit_errors_mm, models), held_out, "Fitting"), axis=0
        )
    print(f"{len(training_shapes.registered_shapes)} cases learned from, {len(held_out)} held out")
    for weight, (error_30_mm, error_100_mm) in zip(
        REAL_WEIGHTS, errors_mm.reshape(-1, 2), strict=True
    ):
        print(
            f"Real weight {weight:4}: {error_30_mm:.3f} mm at 30 modes, "
            f"{error_100_mm:.3f} mm at 100"
        )


if __name__ == "__main__":
    main()
