"""The StomachSSMBatch CLI module: an adapter from Slicer's execution model to `run_batch`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from stomach_ssm.cli.console import (
    EXIT_FAILURE,
    EXIT_INVALID_INPUT,
    EXIT_SUCCESS,
    configure_console,
)
from stomach_ssm.cli.options import parse_non_negative_int
from stomach_ssm.core.cpu_count import get_default_job_count
from stomach_ssm.core.errors import InputError, SetupError
from stomach_ssm.registration.settings import DEFAULT_SOLVER, Solver, select_solver_python

from ..dependencies import find_missing_packages

if TYPE_CHECKING:
    from stomach_ssm.batch.result import BatchResult

_MODULE_NAME = "StomachSSMBatch"
# Slicer passes "." for a directory field that was never set.
_UNSET_DIRECTORY_VALUES = (None, "", ".")
# The library parameters that this module can set, and their flags in StomachSSMBatch.xml.
_PARAMETER_FLAGS = {
    "accept_proposals": "--acceptProposals",
    "acquisition": "--acquisition",
    "annotations": "--annotations",
    "components": "--components",
    "duodenum_label": "--duodenumLabel",
    "enforce_landmarks": "--enforceLandmarks",
    "jobs": "--jobs",
    "label": "--label",
    "liver_label": "--liverLabel",
    "method": "--method",
    "model": "--model",
    "oesophagus_label": "--oesophagusLabel",
    "overwrite": "--overwrite",
    "python": "--python",
    "rater": "--rater",
    "scheduler": "--scheduler",
    "segment": "--segment",
    "solver": "--solver",
}


def main(xml_path: Path, arguments: list[str]) -> int:
    """Run the module that `xml_path` describes, and return the exit status."""
    configure_console()
    if arguments == ["--xml"]:
        print(xml_path.read_text(encoding="utf-8"))
        return EXIT_SUCCESS
    options = _build_parser(xml_path).parse_args(arguments)
    try:
        _check_options(options)
        if find_missing_packages():
            raise SetupError(
                "Python packages are missing. Open the Stomach SSM module once, and press "
                "Install packages.",
                code="missing_dependency",
            )
        print(f"<filter-start><filter-name>{_MODULE_NAME}</filter-name></filter-start>", flush=True)
        result = _run_batch(options)
        print(*result.format_summary(), sep="\n")
    except (InputError, OSError) as error:
        print(_format_error(error) if isinstance(error, InputError) else error, file=sys.stderr)
        return EXIT_INVALID_INPUT
    print(f"<filter-end><filter-name>{_MODULE_NAME}</filter-name></filter-end>", flush=True)
    if options.returnparameterfile:
        _write_return_parameters(result, Path(options.returnparameterfile))
        # Slicer reads the return parameters only if the exit status is zero.
        return EXIT_SUCCESS
    return EXIT_FAILURE if result.verdict_counts["failed"] else EXIT_SUCCESS


def _build_parser(xml_path: Path) -> ArgumentParser:
    """Build the parser from the XML description, which is the only list of the options."""
    root = ElementTree.parse(xml_path).getroot()
    parser = ArgumentParser(
        _MODULE_NAME, description=root.findtext("description"), allow_abbrev=False
    )
    parser.add_argument("--returnparameterfile", help="The file that receives the case counts.")
    keywords_by_tag: dict[str, dict[str, Any]] = {
        "boolean": {"action": "store_true"},
        "integer": {"type": parse_non_negative_int},
    }
    for parameter in root.iterfind("parameters/*[longflag]"):
        parser.add_argument(
            f"--{parameter.findtext('longflag')}",
            help=parameter.findtext("description"),
            **keywords_by_tag.get(parameter.tag, {}),
        )
    return parser


def _check_options(options: Namespace) -> None:
    if options.outputFolder in _UNSET_DIRECTORY_VALUES:
        raise InputError(
            '--outputFolder is not set ("." counts as unset). Choose an output directory.',
            code="missing_output_directory",
        )
    if not options.casesTable and options.casesFolder in _UNSET_DIRECTORY_VALUES:
        raise InputError(
            'Neither --casesFolder nor --casesTable is set ("." counts as unset). '
            "Choose a directory or a table of cases.",
            code="missing_batch_source",
        )
    if options.label and options.segment:
        raise InputError(
            f"Both --label {options.label} and --segment {options.segment!r} are set. Clear one.",
            code="conflicting_segment_selection",
        )


def _run_batch(options: Namespace) -> BatchResult:
    # These need the packages whose installation `main` has just checked.
    from stomach_ssm.batch.runner import run_batch
    from stomach_ssm.batch.settings import BatchSettings
    from stomach_ssm.core.parallel import open_cluster_executor, open_local_executor

    # Slicer passes 0 for an unset number, and "" for an unset string.
    solver_name = options.solver or DEFAULT_SOLVER.name
    settings = BatchSettings.from_options(
        model_path=Path(options.model) if options.model else None,
        components=options.components or None,
        method=options.method or "auto",
        acquisition=options.acquisition or None,
        enforce_landmarks=options.enforceLandmarks,
        oesophagus_label=options.oesophagusLabel or None,
        duodenum_label=options.duodenumLabel or None,
        liver_label=options.liverLabel or None,
        accept_proposals=options.acceptProposals,
        confirmed=options.confirmed,
        operated=options.operated,
        refine=not options.noRefine,
        solver=Solver(solver_name, select_solver_python(solver_name, options.python)),
    )
    if options.scheduler:
        executor_context = open_cluster_executor(options.scheduler, _print_progress)
    else:
        job_count = options.jobs or get_default_job_count()
        executor_context = open_local_executor(job_count, _print_progress, use_subprocess=True)
    with executor_context as executor:
        return run_batch(
            Path(options.casesTable or options.casesFolder),
            Path(options.outputFolder),
            settings,
            executor,
            label=options.label or None,
            segment=options.segment or None,
            overwrite=options.overwrite,
            format_error=_format_error,
            rater=options.rater or None,
            annotations=Path(options.annotations) if options.annotations else None,
        )


def _format_error(error: InputError) -> str:
    return error.format_message(_PARAMETER_FLAGS)


def _write_return_parameters(result: BatchResult, path: Path) -> None:
    lines = [f"cases = {len(result.rows)}\n"]
    lines += [f"{name} = {result.verdict_counts[name]}\n" for name in ("good", "check", "failed")]
    path.write_text("".join(lines), encoding="ascii")


def _print_progress(title: str, completed_count: int, total_count: int) -> None:
    fraction = completed_count / total_count if total_count else 1
    print(f"<filter-comment>{title}: {completed_count} of {total_count}</filter-comment>")
    print(f"<filter-progress>{fraction:.4f}</filter-progress>", flush=True)
