"""The `batch` subcommand."""

from argparse import Namespace
from pathlib import Path

from ..console import EXIT_FAILURE, EXIT_SUCCESS
from ..flags import format_error_with_flags
from ..options import (
    Subparsers,
    add_acquisition_option,
    add_command_parser,
    add_executor_options,
    add_fit_options,
    add_segment_selection_options,
    add_solver_options,
    get_evidence_options,
    make_solver,
    open_executor,
)
from .segment import add_method_option


def register_command(subparsers: Subparsers) -> None:
    """Add `batch` and its arguments."""
    parser = add_command_parser(
        subparsers, "batch", "fit every case in a directory or a CSV table", run_batch_command
    )
    parser.add_argument(
        "cases",
        type=Path,
        metavar="DIR_OR_CSV",
        help="a directory of scans or of patient directories, or a CSV table of cases",
    )
    add_segment_selection_options(parser)
    parser.add_argument(
        "--rater", metavar="NAME", help="whose annotations to use (the mean of all raters)"
    )
    parser.add_argument(
        "--annotations", type=Path, metavar="DIR", help="instead of `annotations` beside the scans"
    )
    add_acquisition_option(parser)
    add_method_option(parser)
    add_fit_options(parser)
    add_solver_options(parser)
    add_executor_options(parser)


def run_batch_command(options: Namespace) -> int:
    """Fit all cases and print a summary. Returns EXIT_FAILURE if any case failed."""
    from ...batch.runner import run_batch
    from ...batch.settings import BatchSettings
    from ..summaries import print_finding_hints

    settings = BatchSettings.from_options(
        model_path=options.model,
        components=options.components,
        refine=not options.no_refine,
        solver=make_solver(options),
        confirmed=options.confirmed,
        operated=options.operated,
        accept_proposals=options.accept_proposals,
        method=options.method,
        acquisition=options.acquisition,
        **get_evidence_options(options),
    )
    with open_executor(options, use_subprocess=True) as executor:
        result = run_batch(
            options.cases,
            options.output,
            settings,
            executor,
            label=options.label,
            segment=options.segment,
            overwrite=options.overwrite,
            format_error=format_error_with_flags,
            rater=options.rater,
            annotations=options.annotations,
        )
    print(*result.format_summary(), sep="\n")
    print_finding_hints(code for row in result.rows for code in row["findings"].split())
    return EXIT_FAILURE if result.verdict_counts["failed"] else EXIT_SUCCESS
