"""Option groups that several subcommands share, and the objects that are built from them."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.cpu_count import get_default_job_count
from ..core.progress import ProgressBars
from ..registration.settings import DEVICE_NAMES, SOLVER_NAMES, Solver
from ..synthesis.settings import DATASET_FORMATS

if TYPE_CHECKING:
    from ..core.parallel import TaskExecutor

NEIGHBOR_ORGANS = ("oesophagus", "duodenum", "liver")
type Subparsers = _SubParsersAction[ArgumentParser]


def add_command_parser(
    subparsers: Subparsers,
    name: str,
    summary: str,
    handler: Callable[[Namespace], int],
    output_metavar: str = "DIR",
) -> ArgumentParser:
    """Add a subcommand with --output and --overwrite, and return its parser."""
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar=output_metavar, help="output path"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing output")
    return parser


def add_landmarks_option(parser: ArgumentParser) -> None:
    """Add --landmarks, for a subset of the five landmarks."""
    parser.add_argument(
        "--landmarks", type=Path, metavar="FILE", help="any of the five, as .mrk.json or .fcsv"
    )


def add_segment_selection_options(parser: ArgumentParser) -> None:
    """Add the mutually exclusive --label and --segment."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--label", type=int, metavar="N", help="the stomach's label, among several")
    group.add_argument("--segment", metavar="NAME", help="the stomach's segment, among several")


def add_acquisition_option(parser: ArgumentParser) -> None:
    """Add --acquisition, for a DICOM directory with several series or acquisitions."""
    parser.add_argument(
        "--acquisition",
        type=parse_non_negative_int,
        metavar="N",
        help="which of a DICOM CT's acquisitions, among several",
    )


def add_fit_options(parser: ArgumentParser) -> None:
    """Add the options that `fit` and `batch` share, other than the solver's."""
    for organ in NEIGHBOR_ORGANS:
        parser.add_argument(
            f"--{organ}-label",
            type=int,
            metavar="N",
            help=f"the {organ}'s label, as evidence; a segment of that name needs no option",
        )
    parser.add_argument(
        "--enforce-landmarks",
        action="store_true",
        help="use the given landmarks even where they contradict the shape",
    )
    add_components_option(parser)
    parser.add_argument("--no-refine", action="store_true", help="skip the model-free refinement")
    add_confirmation_options(parser)
    parser.add_argument("--operated", action="store_true", help="part of the stomach was resected")
    add_model_option(parser)


def add_confirmation_options(parser: ArgumentParser) -> None:
    """Add --accept-proposals and --confirmed."""
    parser.add_argument(
        "--accept-proposals",
        action="store_true",
        help="treat an earlier fit's proposed landmarks as given, although they were not moved",
    )
    parser.add_argument(
        "--confirmed",
        action="store_true",
        help="you have reviewed a segmentation that `segment` flagged, and it is correct",
    )


def add_components_option(parser: ArgumentParser, help_text: str = "modes to use (30)") -> None:
    """Add --components, which is None if omitted."""
    parser.add_argument("--components", type=parse_positive_int, metavar="K", help=help_text)


def add_model_option(parser: ArgumentParser) -> None:
    """Add --model."""
    parser.add_argument("--model", type=Path, metavar="FILE", help="instead of the bundled model")


def add_template_option(parser: ArgumentParser) -> None:
    """Add --template."""
    parser.add_argument(
        "--template", type=Path, metavar="FILE", help="instead of the bundled template"
    )


def add_solver_options(parser: ArgumentParser) -> None:
    """Add --solver, --python and --device, for `make_solver`."""
    parser.add_argument(
        "--solver", choices=SOLVER_NAMES, default=SOLVER_NAMES[0], help="optimizer (%(default)s)"
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="a Python executable or environment directory that has PyTorch3D",
    )
    parser.add_argument(
        "--device",
        choices=DEVICE_NAMES,
        default=DEVICE_NAMES[0],
        help="PyTorch3D's device (%(default)s)",
    )


def add_dataset_options(parser: ArgumentParser) -> None:
    """Add --count, --seed and --format."""
    parser.add_argument(
        "-n",
        "--count",
        type=parse_positive_int,
        default=6000,
        metavar="N",
        help="number of shapes (%(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=parse_non_negative_int,
        default=0,
        metavar="S",
        help="random seed (%(default)s)",
    )
    parser.add_argument(
        "--format",
        choices=DATASET_FORMATS,
        default=DATASET_FORMATS[0],
        help="npz is one array file (%(default)s)",
    )


def add_cohort_options(parser: ArgumentParser) -> None:
    """Add the options that describe a training cohort: labels, provenance and annotations."""
    add_segment_selection_options(parser)
    for organ, landmark in (("oesophagus", "GEJ"), ("duodenum", "Pylorus")):
        parser.add_argument(
            f"--{organ}-label",
            type=int,
            metavar="N",
            help=f"the {landmark} is where this label touches the stomach",
        )
    parser.add_argument(
        "--notice", type=Path, metavar="FILE", help="terms and credits, stored in the output"
    )
    parser.add_argument(
        "--population",
        metavar="TEXT",
        help="a description of the patients, for the reports' percentiles",
    )
    parser.add_argument("--rater", metavar="NAME", help="whose annotations to use, among several")
    parser.add_argument(
        "--annotations", type=Path, metavar="DIR", help="instead of SCANS/annotations"
    )


def add_executor_options(parser: ArgumentParser) -> None:
    """Add --jobs and --scheduler, for `open_executor`."""
    parser.add_argument(
        "--jobs",
        type=parse_positive_int,
        default=get_default_job_count(),
        metavar="N",
        help="number of processes (%(default)s)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


def parse_non_negative_int(text: str) -> int:
    """Parse an integer of 0 or more. Raises ArgumentTypeError otherwise."""
    return _parse_int(text, minimum=0)


def parse_positive_int(text: str) -> int:
    """Parse an integer of 1 or more. Raises ArgumentTypeError otherwise."""
    return _parse_int(text, minimum=1)


def parse_fraction(text: str) -> float:
    """Parse a decimal number from 0 to 1. Raises ArgumentTypeError otherwise."""
    if not text.replace(".", "", 1).isdecimal() or float(text) > 1:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def get_evidence_options(options: Namespace) -> dict[str, Any]:
    """Return the neighbors' labels and `enforce_landmarks` as keyword arguments."""
    names = [f"{organ}_label" for organ in NEIGHBOR_ORGANS] + ["enforce_landmarks"]
    return {name: getattr(options, name) for name in names}


def make_solver(options: Namespace) -> Solver:
    """Return the solver of `add_solver_options`. Raises InputError if the options conflict."""
    return Solver(options.solver, options.python, options.device)


def open_executor(
    options: Namespace, use_subprocess: bool = False
) -> AbstractContextManager[TaskExecutor]:
    """Open the executor of `add_executor_options`, with progress bars."""
    from ..core.parallel import open_cluster_executor, open_local_executor

    if options.scheduler:
        return open_cluster_executor(options.scheduler, ProgressBars())
    return open_local_executor(options.jobs, ProgressBars(), use_subprocess)


def _parse_int(text: str, minimum: int) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise ArgumentTypeError(f"{text!r} is not an integer of {minimum} or more")
    return int(text)
