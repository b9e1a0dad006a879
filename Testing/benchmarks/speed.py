"""Time our solvers against other libraries, and each feature in each interface. Linux only.

    python Testing/benchmarks/speed.py DIRECTORY [--parts solvers features scene long] [--every N]

DIRECTORY contains label maps with FLARE's label values. PYTORCH3D_PYTHON is the path of a Python
with PyTorch3D.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "StomachSSM")])
import features
import solvers

PARTS = ["solvers", "features", "scene", "long", "tuning"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:3])
    parser.add_argument("--every", type=int, default=10, help="use every N-th case")
    parser.add_argument(
        "--shared", type=Path, help="contains data/whole, data/train, tools/score.py"
    )
    options = parser.parse_args()
    all_paths = sorted(options.directory.glob("*.nii.gz"))
    paths = all_paths[:: options.every]
    with tempfile.TemporaryDirectory() as temporary_directory:
        if "tuning" in options.parts:
            solvers.tune_solvers(paths)
        if "solvers" in options.parts:
            solvers.compare_solvers(paths, solvers.SOLVERS)
        if "features" in options.parts:
            features.benchmark_library(paths)
            features.benchmark_commands(paths, options.shared, Path(temporary_directory))
        if "scene" in options.parts:
            import scene

            scene.benchmark_modules(paths, options.shared)
        if "long" in options.parts:
            features.benchmark_long_jobs(all_paths, options.shared, Path(temporary_directory))


if __name__ == "__main__":
    main()
