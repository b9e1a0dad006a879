"""The `compare` subcommand."""

from argparse import Namespace
from pathlib import Path

from ...statistics.settings import DEFAULT_PERMUTATION_COUNT
from ..console import EXIT_SUCCESS
from ..options import Subparsers, add_command_parser, add_model_option
from .analyze import add_include_check_option, run_analyze_command


def register_command(subparsers: Subparsers) -> None:
    """Add `compare` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "compare",
        "compare two fits of one patient, or two groups of patients",
        run_compare_command,
    )
    parser.add_argument(
        "first", type=Path, help="the directory of the earlier fit, of a plan, or of a batch"
    )
    parser.add_argument(
        "second", type=Path, nargs="?", help="the directory of the later fit, or of another batch"
    )
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        help="the column that splits one batch; with more than two values, this runs analyze",
    )
    parser.add_argument("--groups", nargs=2, default=(), metavar="NAME", help="two of its values")
    parser.add_argument(
        "--no-align", action="store_true", help="keep two fits in their scans' coordinates"
    )
    parser.add_argument(
        "--unpaired", action="store_true", help="treat cases of one name as different patients"
    )
    add_include_check_option(parser)
    add_model_option(parser)


def run_compare_command(options: Namespace) -> int:
    """Compare two fits or two groups, and write the comparison."""
    from ...io.atomic import check_output_paths
    from ...io.filenames import COMPARISON_FILENAMES
    from ...io.model_file import load_model_or_default
    from ...reporting.comparison import write_comparison
    from ...reporting.formatting import format_change_row
    from ...statistics.cohort_loader import compare_directories, read_column_values
    from ..summaries import print_findings

    if options.by and not (options.second or options.groups):
        column, values = read_column_values(options.first, options.by)
        if len(values) > 2:
            print(f"The column {column!r} has {len(values)} values, so it is analyzed as a term.")
            return _analyze_column(options, column)
    check_output_paths(options.output, COMPARISON_FILENAMES, options.overwrite)
    comparison = compare_directories(
        options.first,
        options.second,
        load_model_or_default(options.model).anatomy,
        options.by,
        options.groups,
        not options.no_align,
        options.include_check,
        not options.unpaired,
    )
    write_comparison(comparison, options.output, options.overwrite)
    if comparison.group_sizes:
        design = "Paired" if comparison.is_paired else "Independent"
        print("{} groups of {} and {} cases.".format(design, *comparison.group_sizes))
        for finding in comparison.findings:
            print(f"  {finding.severity}: {finding.message}")
        print(f"Shape as a whole: p {comparison.test_rows[0]['p']:.3f}")
    else:
        print_findings(comparison.findings)
    for row in comparison.rows:
        print(format_change_row(row))
    print(f"Report: {options.output / 'comparison.html'}")
    return EXIT_SUCCESS


def _analyze_column(options: Namespace, column: str) -> int:
    from ...annotation.reviewed_cases import read_reviewed_cases
    from ...statistics.covariates import find_repeated_subject_column

    rows = [case.row for case in read_reviewed_cases(options.first)]
    return run_analyze_command(
        Namespace(
            **vars(options),
            results=options.first,
            formula=column if column.isidentifier() else f"`{column}`",
            subject=None if options.unpaired else find_repeated_subject_column(rows),
            remove_size=False,
            permutations=DEFAULT_PERMUTATION_COUNT,
            seed=0,
            no_figures=False,
        )
    )
