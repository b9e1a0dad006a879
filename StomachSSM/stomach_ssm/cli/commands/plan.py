"""The `plan` subcommands, and `sleeve`, which is short for `plan sleeve`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from ...planning.settings import (
    BYPASS_TYPES,
    GASTRECTOMY_EXTENTS,
    BypassSettings,
    GastrectomySettings,
    SleeveSettings,
)
from ..options import (
    Subparsers,
    add_command_parser,
    add_confirmation_options,
    add_landmarks_option,
    add_model_option,
    add_segment_selection_options,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `plan` with its three operations, and `sleeve`."""
    summary = "plan an operation on a fitted stomach; it is geometry, and predicts no outcome"
    parser = subparsers.add_parser("plan", help=summary, description=summary)
    operations = parser.add_subparsers(required=True, metavar="OPERATION")
    _add_sleeve_parser(operations, "a sleeve gastrectomy around a bougie")
    _add_bypass_parser(operations)
    _add_gastrectomy_parser(operations)
    _add_sleeve_parser(subparsers, "the same as `plan sleeve`")


def run_sleeve_command(options: Namespace) -> int:
    """Plan a sleeve."""
    from ...planning.sleeve import SleevePlanner
    from ..planning import run_planner

    settings = SleeveSettings(
        bougie_fr=options.bougie,
        pylorus_mm=options.from_pylorus,
        gej_mm=options.gej_clearance,
        wall_mm=options.wall,
        slack_mm=options.slack,
        widening_mm=options.widening,
    )
    return run_planner(options, "sleeve", lambda subject: SleevePlanner(subject).plan(settings))


def run_bypass_command(options: Namespace) -> int:
    """Plan a bypass."""
    from ...planning.bypass import BypassPlanner
    from ..planning import run_planner

    settings = BypassSettings(
        options.type, options.length, options.width, options.volume, options.gej_clearance
    )
    return run_planner(options, "bypass", lambda subject: BypassPlanner(subject).plan(settings))


def run_gastrectomy_command(options: Namespace) -> int:
    """Plan a gastrectomy. The exit status is 1 if its resection line misses the margin."""
    from ...planning.gastrectomy import GastrectomyPlanner
    from ..planning import load_tumor, run_planner

    settings = GastrectomySettings(options.extent, options.margin, options.line)
    tumor = load_tumor(options)
    return run_planner(
        options, "gastrectomy", lambda subject: GastrectomyPlanner(subject, tumor).plan(settings)
    )


def _add_operation_parser(
    subparsers: Subparsers, name: str, summary: str, handler: Callable[[Namespace], int]
) -> ArgumentParser:
    parser = add_command_parser(subparsers, name, summary, handler)
    parser.add_argument(
        "input", type=Path, help="the output directory of fit, or a label map or mesh"
    )
    add_confirmation_options(parser)
    add_landmarks_option(parser)
    add_segment_selection_options(parser)
    add_model_option(parser)
    return parser


def _add_number_option(
    parser: ArgumentParser, flag: str, unit: str, help_text: str, default: float | None = None
) -> None:
    suffix = "" if default is None else f" ({default:g})"
    parser.add_argument(flag, type=float, default=default, metavar=unit, help=help_text + suffix)


def _add_clearance_option(parser: ArgumentParser, default_mm: float) -> None:
    help_text = "the staple line's distance from the GEJ's rim"
    _add_number_option(parser, "--gej-clearance", "MM", help_text, default_mm)


def _add_sleeve_parser(subparsers: Subparsers, summary: str) -> None:
    parser = _add_operation_parser(subparsers, "sleeve", summary, run_sleeve_command)
    defaults = SleeveSettings()
    for flag, unit, help_text, default in (
        ("--bougie", "FR", "the bougie's size", defaults.bougie_fr),
        ("--wall", "MM", "the wall's thickness", defaults.wall_mm),
        ("--slack", "MM", "the lumen's diameter less the bougie's", defaults.slack_mm),
        ("--from-pylorus", "MM", "where the staple line starts", defaults.pylorus_mm),
    ):
        _add_number_option(parser, flag, unit, help_text, default)
    _add_clearance_option(parser, defaults.gej_mm)
    parser.add_argument(
        "--widening",
        type=float,
        nargs=3,
        default=defaults.widening_mm,
        metavar=("UPPER", "MIDDLE", "LOWER"),
        help="mm added to the tube's diameter at three levels",
    )


def _add_bypass_parser(subparsers: Subparsers) -> None:
    summary = "the pouch and the excluded stomach of a gastric bypass"
    parser = _add_operation_parser(subparsers, "bypass", summary, run_bypass_command)
    parser.add_argument(
        "--type", choices=BYPASS_TYPES, default=BYPASS_TYPES[0], help="the bypass (%(default)s)"
    )
    _add_number_option(parser, "--length", "MM", "the pouch's length below the GEJ")
    _add_number_option(parser, "--width", "MM", "the pouch's outer width")
    _add_number_option(parser, "--volume", "ML", "its target volume, instead of either or both")
    _add_clearance_option(parser, BypassSettings().gej_mm)


def _add_gastrectomy_parser(subparsers: Subparsers) -> None:
    summary = "a distal, proximal or total gastrectomy for a tumour"
    parser = _add_operation_parser(subparsers, "gastrectomy", summary, run_gastrectomy_command)
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument(
        "--tumour",
        type=Path,
        metavar="FILE",
        help="a markups file of one point, a label map or a mesh",
    )
    for space in ("lps", "ras"):
        group.add_argument(
            f"--tumour-{space}",
            type=float,
            nargs=3,
            metavar=("X", "Y", "Z"),
            help=f"the tumour's centre in {space.upper()} mm",
        )
    _add_number_option(parser, "--tumour-radius", "MM", "the radius of a tumour given as a point")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--tumour-label", type=int, metavar="N", help="its label, among several")
    group.add_argument("--tumour-segment", metavar="NAME", help="its segment, among several")
    defaults = GastrectomySettings()
    parser.add_argument(
        "--extent", choices=GASTRECTOMY_EXTENTS, default=defaults.extent, help="(%(default)s)"
    )
    _add_number_option(parser, "--margin", "MM", "from the tumour's edge", defaults.margin_mm)
    parser.add_argument(
        "--line",
        type=float,
        nargs=2,
        metavar=("LESSER", "GREATER"),
        help="a fixed resection line, as fractions of the curvatures from the GEJ",
    )
