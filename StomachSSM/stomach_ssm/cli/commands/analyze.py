"""The `analyze` subcommand."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...statistics.settings import ANALYSIS_FILENAMES, DEFAULT_PERMUTATION_COUNT
from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_command_parser,
    add_model_option,
    parse_non_negative_int,
    parse_positive_int,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `analyze` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "analyze",
        "test how a batch's shapes and measurements depend on covariates",
        run_analyze_command,
    )
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the output of batch")
    parser.add_argument(
        "--formula",
        required=True,
        help='columns of results.csv, such as "group + age + sex" or "group * visit + C(site)"',
    )
    parser.add_argument(
        "--subject", metavar="COLUMN", help="the column that identifies the patient of each visit"
    )
    parser.add_argument(
        "--remove-size", action="store_true", help="scale all surfaces to one centroid size"
    )
    add_include_check_option(parser)
    parser.add_argument(
        "--permutations",
        type=parse_positive_int,
        default=DEFAULT_PERMUTATION_COUNT,
        metavar="N",
        help="number of permutations (%(default)s)",
    )
    parser.add_argument(
        "--seed", type=parse_non_negative_int, default=0, metavar="S", help="random seed (0)"
    )
    parser.add_argument(
        "--no-figures", action="store_true", help="skip the figures, which take most of the time"
    )
    add_model_option(parser)


def add_include_check_option(parser: ArgumentParser) -> None:
    """Add --include-check."""
    parser.add_argument(
        "--include-check",
        action="store_true",
        help="also use the fits with the verdict check that have not been reviewed",
    )


def run_analyze_command(options: Namespace) -> int:
    """Analyze a batch, write the results and print a summary."""
    from ...core.progress import ProgressBars
    from ...io.atomic import check_output_paths
    from ...io.locks import lock_output_directory
    from ...io.model_file import load_model_or_default
    from ...reporting.analysis import write_analysis
    from ...reporting.statistics_text import format_analysis_lines
    from ...statistics.analysis import analyze

    check_output_paths(options.output, ANALYSIS_FILENAMES, options.overwrite)
    with lock_output_directory(options.output):
        analysis = analyze(
            options.results,
            options.formula,
            subject=options.subject,
            remove_size=options.remove_size,
            include_flagged=options.include_check,
            permutations=options.permutations,
            seed=options.seed,
            model=load_model_or_default(options.model),
            progress=ProgressBars(),
        )
        write_analysis(analysis, options.output, options.overwrite, not options.no_figures)
    print(*format_analysis_lines(analysis), sep="\n")
    print(f"Table: {options.output / 'tests.csv'}\nReport: {options.output / 'analysis.html'}")
    return EXIT_SUCCESS
