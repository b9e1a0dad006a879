"""The `template` subcommand."""

from argparse import Namespace
from pathlib import Path

from ..console import EXIT_SUCCESS
from ..options import Subparsers, add_cohort_options, add_command_parser, add_executor_options


def register_command(subparsers: Subparsers) -> None:
    """Add `template` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "template",
        "derive a template from the mean of a directory of scans",
        run_template_command,
        output_metavar="TEMPLATE.npz",
    )
    parser.add_argument(
        "scans_directory",
        type=Path,
        metavar="SCANS",
        help="a directory of scans, and landmark files with the same names",
    )
    add_cohort_options(parser)
    add_executor_options(parser)


def run_template_command(options: Namespace) -> int:
    """Derive a template from a cohort and write it."""
    from ...core.parallel import TaskExecutor
    from ...training.cohort import read_cohort
    from ...training.result import BuildResult
    from ...training.template import derive_template
    from ..model_training import make_organ_labels, resolve_rater, train_and_write_model

    def train_template(executor: TaskExecutor) -> BuildResult:
        labels, rater = make_organ_labels(options), resolve_rater(options)
        cohort = read_cohort(options.scans_directory, labels, executor, rater)
        return derive_template(cohort, executor)

    train_and_write_model(options, train_template)
    return EXIT_SUCCESS
