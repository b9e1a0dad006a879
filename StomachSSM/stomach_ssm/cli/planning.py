"""Running the planning subcommands. Import it inside a handler: it loads NumPy."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..fitting.pipeline import fit
from ..fitting.scan_loader import read_scan
from ..fitting.subject import Subject
from ..io.atomic import check_output_paths, protect_inputs
from ..io.coordinates import convert_to_lps
from ..io.model_file import load_model_or_default
from ..io.plan_files import list_plan_filenames
from ..planning.plan import PLAN_DISCLAIMER, Plan
from ..planning.tumor import Tumor
from ..planning.tumor_file import read_tumor
from ..reporting.plan import write_plan
from ..reporting.plan_text import format_plan_lines
from .console import EXIT_FAILURE, EXIT_SUCCESS
from .summaries import print_findings


def run_planner(options: Namespace, operation: str, make_plan: Callable[[Subject], Plan]) -> int:
    """Plan on a stored fit or a new one, write the plan, and return the exit status."""
    filenames = list_plan_filenames(operation, options.output)
    input_paths = [options.input, options.landmarks, options.model, vars(options).get("tumour")]
    protect_inputs(input_paths, options.output, filenames)
    check_output_paths(options.output, filenames, options.overwrite)
    plan = make_plan(_load_subject(options))
    write_plan(plan, options.output, options.overwrite)
    print_findings(plan.findings)
    print(*format_plan_lines(plan), PLAN_DISCLAIMER, sep="\n")
    print(f"Report: {options.output / f'{operation}.html'}")
    return EXIT_FAILURE if plan.verdict == "failed" else EXIT_SUCCESS


def load_tumor(options: Namespace) -> Tumor:
    """Return the tumour of the gastrectomy options. Raises InputError if they are incomplete."""
    if options.tumour:
        return read_tumor(
            options.tumour, options.tumour_radius, options.tumour_label, options.tumour_segment
        )
    has_selection = options.tumour_label is not None or options.tumour_segment is not None
    if options.tumour_radius is None or has_selection:
        raise InputError(
            "A tumour given as a point needs --tumour-radius, and has no label or segment.",
            code="invalid_tumour",
        )
    # The conversion is its own inverse.
    point = options.tumour_ras or convert_to_lps(np.array(options.tumour_lps))
    return Tumor.from_point(point, options.tumour_radius)


def _load_subject(options: Namespace) -> Subject:
    path: Path = options.input
    model = load_model_or_default(options.model)
    if path.is_dir() or path.name == "fit.json":
        flags = options.landmarks, options.confirmed, options.accept_proposals
        if any(flags) or options.label is not None or options.segment is not None:
            raise InputError(
                "The options --landmarks, --confirmed, --accept-proposals, --label and --segment "
                "do not apply to a stored fit. Run fit again with them.",
                code="option_requires_refit",
            )
        return Subject.from_directory(path, model.anatomy)
    scan = read_scan(
        path,
        label=options.label,
        segment=options.segment,
        landmarks=options.landmarks,
        confirmed=options.confirmed,
        accept_proposals=options.accept_proposals,
    )
    return Subject.of(fit(scan, model))
