"""The `fit` subcommand."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import EXIT_FAILURE, EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_acquisition_option,
    add_command_parser,
    add_fit_options,
    add_landmarks_option,
    add_segment_selection_options,
    add_solver_options,
    get_evidence_options,
    make_solver,
)
from .segment import add_method_option

if TYPE_CHECKING:
    from ...model.shape_model import ShapeModel
    from ...scan.scan import Scan


def register_command(subparsers: Subparsers) -> None:
    """Add `fit` and its arguments."""
    parser = add_command_parser(subparsers, "fit", "fit the model to one stomach", run_fit_command)
    parser.add_argument(
        "input",
        type=Path,
        help="a CT (NIfTI, NRRD, DICOM), a label map, or a mesh (STL, OBJ, PLY, VTK, VTP)",
    )
    parser.add_argument(
        "--ct",
        type=Path,
        metavar="CT",
        help="the CT of a segmentation, which is checked against it",
    )
    add_acquisition_option(parser)
    add_method_option(parser)
    add_landmarks_option(parser)
    add_segment_selection_options(parser)
    add_fit_options(parser)
    add_solver_options(parser)


def run_fit_command(options: Namespace) -> int:
    """Fit one scan or CT and write the results. Returns EXIT_FAILURE for the verdict `failed`."""
    from ...core.errors import IntensityImageError
    from ...fitting.pipeline import fit
    from ...fitting.scan_loader import read_scan
    from ...io.atomic import check_output_paths, protect_inputs, stage_output_files, write_files
    from ...io.filenames import RESULT_FILENAMES
    from ...io.model_file import load_model_or_default
    from ...reporting.results import serialize_result_files
    from ..summaries import print_fit_summary

    input_paths = [options.input, options.ct, options.landmarks, options.model]
    protect_inputs(input_paths, options.output, RESULT_FILENAMES)
    check_output_paths(options.output, RESULT_FILENAMES, options.overwrite)
    model = load_model_or_default(options.model)
    mask_files: dict[str, bytes] = {}
    try:
        scan = read_scan(
            options.input,
            label=options.label,
            segment=options.segment,
            ct=options.ct,
            acquisition=options.acquisition,
            landmarks=options.landmarks,
            confirmed=options.confirmed,
            operated=options.operated,
            accept_proposals=options.accept_proposals,
            **get_evidence_options(options),
        )
    except IntensityImageError:
        scan, mask_files = _segment_input(options, model)
    if options.ct and not (options.confirmed or mask_files):
        from ...segmentation.ct_cases import check_scan_against_ct

        scan = check_scan_against_ct(scan, options.ct, options.acquisition, options.input)
    result = fit(
        scan,
        model,
        components=options.components,
        refine=not options.no_refine,
        solver=make_solver(options),
    )
    filenames = [*mask_files, *RESULT_FILENAMES]
    with stage_output_files(options.output, filenames, options.overwrite) as staging_directory:
        write_files({**mask_files, **serialize_result_files(result)}, staging_directory)
    print_fit_summary(result, options.output)
    return EXIT_FAILURE if result.verdict == "failed" else EXIT_SUCCESS


def _segment_input(options: Namespace, model: ShapeModel) -> tuple[Scan, dict[str, bytes]]:
    """Segment the input as a CT. Return its scan, and the mask and the picture by file name."""
    from ...io.atomic import check_output_paths, protect_inputs
    from ...io.filenames import SEGMENTATION_FILENAME
    from ...segmentation.ct_cases import segment_ct_case
    from ...segmentation.result import get_outline_filename

    filenames = [SEGMENTATION_FILENAME, get_outline_filename(SEGMENTATION_FILENAME)]
    protect_inputs([options.input], options.output, filenames)
    check_output_paths(options.output, filenames, options.overwrite)
    scan, segmentation = segment_ct_case(
        options.input,
        model,
        landmarks=options.landmarks,
        method=options.method,
        acquisition=options.acquisition,
        operated=options.operated,
        accept_proposals=options.accept_proposals,
        enforce_landmarks=options.enforce_landmarks,
    )
    return scan, segmentation.to_files(SEGMENTATION_FILENAME)
