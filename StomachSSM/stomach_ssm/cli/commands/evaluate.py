"""The `evaluate` subcommand."""

import sys
from argparse import Namespace
from pathlib import Path

from ..console import EXIT_SUCCESS
from ..flags import format_error_with_flags
from ..options import (
    Subparsers,
    add_command_parser,
    add_executor_options,
    add_model_option,
    add_segment_selection_options,
    open_executor,
)

_COLUMN_FORMATS = {"compactness": ".1%", "generalisation_mm": ".2f", "specificity_mm": ".2f"}
_COLUMN_WIDTH = 18


def register_command(subparsers: Subparsers) -> None:
    """Add `evaluate` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "evaluate",
        "compute the compactness, generalisation and specificity of a model",
        run_evaluate_command,
    )
    parser.add_argument(
        "scans_directory",
        type=Path,
        nargs="?",
        metavar="SCANS",
        help="a directory of test scans, for generalisation",
    )
    add_segment_selection_options(parser)
    add_model_option(parser)
    add_executor_options(parser)


def run_evaluate_command(options: Namespace) -> int:
    """Evaluate a model, write its curves and figures, and print the curves as a table."""
    from ...evaluation.curves import evaluate_model
    from ...evaluation.figures import write_evaluation
    from ...io.atomic import check_output_paths
    from ...io.case_discovery import list_segmented_cases
    from ...io.filenames import EVALUATION_FILENAMES
    from ...io.locks import lock_output_directory
    from ...io.model_file import load_model_or_default
    from ...training.cohort import OrganLabels

    check_output_paths(options.output, EVALUATION_FILENAMES, options.overwrite)
    model = load_model_or_default(options.model)
    cases = list_segmented_cases(options.scans_directory) if options.scans_directory else []
    labels = OrganLabels(options.label, options.segment)
    with lock_output_directory(options.output), open_executor(options) as executor:
        evaluation = evaluate_model(model, cases, labels, executor)
        write_evaluation(evaluation, options.output, options.overwrite, format_error_with_flags)
    print("modes", *(name.rjust(_COLUMN_WIDTH) for name in _COLUMN_FORMATS))
    for row in evaluation.compute_curve_rows():
        cells = (
            "-" if row[name] is None else format(row[name], format_spec)
            for name, format_spec in _COLUMN_FORMATS.items()
        )
        print(f"{row['components']:5}", *(cell.rjust(_COLUMN_WIDTH) for cell in cells))
    for warning in evaluation.format_warnings(format_error_with_flags):
        print(f"Warning: {warning}", file=sys.stderr)
    if not cases:
        print("Generalisation needs a directory of test scans.")
    print(f"Wrote {options.output}")
    return EXIT_SUCCESS
