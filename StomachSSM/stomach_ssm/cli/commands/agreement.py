"""The `agreement` subcommand."""

from argparse import Namespace
from pathlib import Path

from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_executor_options,
    add_model_option,
    add_segment_selection_options,
    open_executor,
)

_TABLE_FILENAME = "agreement.csv"
_ROW_FORMAT = "{:<18}{:<20}{:>6}{:>8}{:>8}{:>8}{:>8}"


def register_command(subparsers: Subparsers) -> None:
    """Add `agreement` and its arguments."""
    summary = "compare the raters' landmarks with each other and with the proposals"
    parser = subparsers.add_parser("agreement", help=summary, description=summary)
    parser.set_defaults(handler=run_agreement_command)
    parser.add_argument(
        "scans_directory", type=Path, metavar="SCANS", help="the directory of annotated scans"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help=f"also write {_TABLE_FILENAME} there"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing output")
    parser.add_argument(
        "--annotations", type=Path, metavar="DIR", help="instead of SCANS/annotations"
    )
    parser.add_argument(
        "--no-proposals", action="store_true", help="compare only the raters, and fit no scan"
    )
    add_segment_selection_options(parser)
    add_model_option(parser)
    add_executor_options(parser)


def run_agreement_command(options: Namespace) -> int:
    """Print the agreement by landmark, and write it if --output is set."""
    from ...annotation.agreement import STATISTIC_NAME
    from ...evaluation.rater_agreement import measure_agreement
    from ...io.atomic import check_output_paths, write_bytes_atomically
    from ...io.model_file import load_model_or_default
    from ...io.tables import serialize_csv

    if options.output:
        check_output_paths(options.output, [_TABLE_FILENAME], options.overwrite)
    with open_executor(options) as executor:
        rows = measure_agreement(
            options.scans_directory,
            annotations=options.annotations,
            proposals=not options.no_proposals,
            label=options.label,
            segment=options.segment,
            model=load_model_or_default(options.model),
            executor=executor,
        )
    print(f"{STATISTIC_NAME} between two raters' points, or a rater's point and the proposal:")
    print(_ROW_FORMAT.format("landmark", "basis", "pairs", "mean", "SD", "median", "max"))
    for row in rows:
        statistics_mm = (row.mean_mm, row.sd_mm, row.median_mm, row.max_mm)
        cells = ("-" if value is None else f"{value:.1f}" for value in statistics_mm)
        print(_ROW_FORMAT.format(row.landmark, row.basis, row.pair_count, *cells))
    if options.output:
        path = options.output / _TABLE_FILENAME
        write_bytes_atomically(path, serialize_csv([row.to_dict() for row in rows]))
        print(f"Table: {path}")
    return EXIT_SUCCESS
