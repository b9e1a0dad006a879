"""The `segment` subcommand."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...segmentation.methods import METHOD_NAMES
from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_acquisition_option,
    add_command_parser,
    add_landmarks_option,
    add_model_option,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `segment` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "segment",
        "segment the stomach in a CT",
        run_segment_command,
        output_metavar="MASK",
    )
    parser.add_argument("ct", type=Path, metavar="CT", help="NIfTI, NRRD or a DICOM series")
    add_acquisition_option(parser)
    add_method_option(parser)
    add_landmarks_option(parser)
    parser.add_argument(
        "--corrections",
        type=Path,
        metavar="FILE",
        help="points whose names begin with wall, inside or outside",
    )
    add_model_option(parser)


def add_method_option(parser: ArgumentParser) -> None:
    """Add --method, for a subcommand that can segment a CT."""
    parser.add_argument(
        "--method",
        choices=METHOD_NAMES,
        default=METHOD_NAMES[0],
        help="how to segment a CT; auto is TotalSegmentator if it is installed and no points are "
        "given, otherwise the built-in network",
    )


def run_segment_command(options: Namespace) -> int:
    """Segment the stomach in a CT and write its mask and its outline picture."""
    from ...geometry.voxels import is_sheared
    from ...io.atomic import check_output_paths, protect_inputs
    from ...io.locks import lock_output_file
    from ...io.masks import check_mask_suffix
    from ...io.model_file import load_model_or_default
    from ...segmentation.pipeline import segment_file
    from ...segmentation.result import get_outline_filename
    from ..summaries import print_findings

    output_path = options.output
    suffix = check_mask_suffix(output_path.name)
    outline_path = output_path.with_name(get_outline_filename(output_path.name))
    filenames = [outline_path.name, output_path.name]
    protect_inputs([options.ct], output_path.parent, filenames)
    check_output_paths(output_path.parent, filenames, options.overwrite)
    model = load_model_or_default(options.model)
    with lock_output_file(output_path):
        segmentation = segment_file(
            options.ct,
            options.landmarks,
            options.corrections,
            model,
            options.method,
            options.acquisition,
        )
        segmentation.write_mask(output_path, options.overwrite)
    print_findings(segmentation.findings)
    if is_sheared(segmentation.affine) and suffix != ".nrrd":
        print("The CT's grid is sheared, so the mask was resampled. A .seg.nrrd keeps that grid.")
    print(f"Volume: {segmentation.volume_ml:.0f} ml")
    print(f"Wrote {output_path}")
    print(f"Outline: {outline_path}")
    return EXIT_SUCCESS
