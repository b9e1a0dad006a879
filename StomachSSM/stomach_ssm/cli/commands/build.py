"""The `build` subcommand."""

from argparse import Namespace
from pathlib import Path

from ...training.settings import (
    DEFAULT_BUILD_COMPONENT_COUNT,
    DEFAULT_REAL_WEIGHT,
    DEFAULT_SYNTHETIC_SHAPE_COUNT,
)
from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_cohort_options,
    add_command_parser,
    add_executor_options,
    add_solver_options,
    add_template_option,
    make_solver,
    parse_fraction,
    parse_positive_int,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `build` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "build",
        "train a model on synthetic stomachs, real scans, or both",
        run_build_command,
        output_metavar="MODEL.npz",
    )
    parser.add_argument(
        "scans_directory",
        type=Path,
        nargs="?",
        metavar="SCANS",
        help="a directory of real scans, and landmark files with the same names",
    )
    parser.add_argument(
        "--synthetic",
        metavar="DIR_OR_N",
        help="the output directory of generate, or the number of shapes to generate "
        f"({DEFAULT_SYNTHETIC_SHAPE_COUNT})",
    )
    parser.add_argument(
        "--real-weight",
        type=parse_fraction,
        metavar="W",
        help=f"the scans' PCA weight, from 0 to 1 ({DEFAULT_REAL_WEIGHT}; the paper's is 0.5)",
    )
    parser.add_argument(
        "--extend",
        nargs="?",
        const="",
        metavar="MODEL",
        help="add the scans to the bundled model, or to this one",
    )
    parser.add_argument(
        "--components",
        type=parse_positive_int,
        default=DEFAULT_BUILD_COMPONENT_COUNT,
        metavar="K",
        help="number of modes (%(default)s)",
    )
    parser.add_argument(
        "--review",
        type=Path,
        metavar="RESULTS",
        help="the batch whose review decisions apply (any batch in or next to SCANS)",
    )
    add_template_option(parser)
    add_cohort_options(parser)
    add_executor_options(parser)
    add_solver_options(parser)


def run_build_command(options: Namespace) -> int:
    """Train a model and write it."""
    from ...io.filenames import DATASET_ARRAY_FILENAME
    from ...training.build import BuildConfig, build_model
    from ..model_training import make_organ_labels, resolve_rater, train_and_write_model

    input_paths = [options.extend, options.template]
    synthetic_source: int | Path | None = None
    if options.synthetic is not None:
        if options.synthetic.isdecimal() and not Path(options.synthetic).is_dir():
            synthetic_source = int(options.synthetic)
        else:
            synthetic_source = Path(options.synthetic)
            input_paths.append(synthetic_source / DATASET_ARRAY_FILENAME)
    config = BuildConfig(
        scans_directory=options.scans_directory,
        synthetic_source=synthetic_source,
        real_weight=options.real_weight,
        base_model_path=options.extend,
        component_count=options.components,
        template_path=options.template,
        labels=make_organ_labels(options),
        rater=resolve_rater(options),
        solver=make_solver(options),
        review_directory=options.review,
    )
    train_and_write_model(options, lambda executor: build_model(config, executor), input_paths)
    return EXIT_SUCCESS
