"""Fitting a scan in the worker process."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from stomach_ssm.fitting.pipeline import fit as fit_scan
from stomach_ssm.fitting.serialization import serialize_fit
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.io.model_file import load_model_or_default
from stomach_ssm.registration.settings import Solver, select_solver_python
from stomach_ssm.scan.confirmation import UNCONFIRMED_FINDING
from stomach_ssm.scan.scan import Scan
from stomach_ssm.segmentation.ct_cases import check_scan_against_volume
from stomach_ssm.segmentation.volume import Volume

from .evidence import add_scene_evidence
from .job_files import RESULT_FILENAME, Arrays
from .progress_file import write_step


def run_fit_task(
    job_directory: Path,
    arrays: Arrays,
    landmarks: dict[str, Any],
    component_count: int,
    refine: bool,
    model_path: str,
    solver: str,
    python: str,
    is_operated: bool,
    is_unconfirmed: bool,
    enforce_landmarks: bool = False,
) -> None:
    """Fit `mask` and `affine`, or `vertices` and `faces`. The result is the serialized fit."""
    report_step = partial(write_step, job_directory)
    report_step("surface")
    if "mask" in arrays:
        scan = Scan.from_mask(arrays["mask"], arrays["affine"])
    else:
        scan = Scan.from_surface(Surface(arrays["vertices"], arrays["faces"]))
    if is_unconfirmed:
        scan = replace(scan, findings=(UNCONFIRMED_FINDING, *scan.findings))
    if "ct_voxels" in arrays:
        scan = check_scan_against_volume(scan, Volume(arrays["ct_voxels"], arrays["ct_affine"]))
    if is_operated:
        scan = scan.as_operated()
    fit = fit_scan(
        add_scene_evidence(scan, arrays).with_landmarks(landmarks, enforce_landmarks),
        load_model_or_default(model_path),
        components=component_count,
        refine=refine,
        solver=Solver(solver, select_solver_python(solver, python)),
        progress=report_step,
    )
    (job_directory / RESULT_FILENAME).write_bytes(serialize_fit(fit))
