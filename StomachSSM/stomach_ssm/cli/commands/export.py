"""The `export` subcommand."""

from argparse import Namespace
from pathlib import Path

from ...core.errors import InputError
from ...export.formats import DEFAULT_THICKNESS_MM, EXPORT_SUFFIXES, select_export_format
from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_acquisition_option,
    add_command_parser,
    add_components_option,
    add_model_option,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `export` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "export",
        "write a fit, a plan or the model as a mesh, a label map, DICOM or Statismo",
        run_export_command,
        output_metavar="FILE",
    )
    parser.epilog = f"The suffix of FILE selects the format: {', '.join(EXPORT_SUFFIXES)}"
    parser.add_argument(
        "result",
        type=Path,
        nargs="?",
        metavar="RESULT",
        help="the output directory of a fit or a plan; without it, the model",
    )
    parser.add_argument(
        "--reference", type=Path, metavar="CT", help="the grid of a label map, or the DICOM series"
    )
    add_acquisition_option(parser)
    parser.add_argument(
        "--regions", action="store_true", help="one label per region, or per part of a plan"
    )
    parser.add_argument("--rtstruct", action="store_true", help="write an RTSTRUCT, not a SEG")
    parser.add_argument(
        "--thickness",
        type=float,
        metavar="MM",
        help=f"of the wall in a simulation mesh ({DEFAULT_THICKNESS_MM:g})",
    )
    add_model_option(parser)
    add_components_option(parser, help_text="modes to write to .h5 (all)")


def run_export_command(options: Namespace) -> int:
    """Write one file, and print the findings that its user should know."""
    from ...export.exporter import export_result
    from ...io.atomic import protect_inputs
    from ...io.model_file import load_model_or_default

    kind = select_export_format(options.output)[0]
    if options.components and kind != "model":
        raise InputError("--components applies only to .h5.", code="unsupported_export_option")
    protect_inputs([options.model], options.output.parent, [options.output.name])
    model = load_model_or_default(options.model)
    if options.components:
        model = model.truncate(options.components)
    findings = export_result(
        options.result,
        options.output,
        reference=options.reference,
        acquisition=options.acquisition,
        regions=options.regions,
        rtstruct=options.rtstruct,
        thickness_mm=options.thickness,
        model=model,
        overwrite=options.overwrite,
    )
    details = {
        "model": f", with {model.component_count} modes",
        "dicom": ", with the patient's identifiers",
        "simulation": f", with a wall of {options.thickness or DEFAULT_THICKNESS_MM:g} mm",
    }
    print(f"Wrote {options.output}{details.get(kind, '')}.")
    for finding in findings:
        print(f"  {finding.severity}: {finding.message}")
    return EXIT_SUCCESS
