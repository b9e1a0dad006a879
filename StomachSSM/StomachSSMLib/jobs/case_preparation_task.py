"""Preparing a case for annotation in the worker process."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import stomach_ssm
from stomach_ssm.core.findings import get_warning_messages
from stomach_ssm.fitting.pipeline import fit as fit_scan
from stomach_ssm.io.images import read_ct
from stomach_ssm.io.model_file import load_model_or_default

from .job_files import RESULT_FILENAME, Arrays


def run_case_preparation_task(
    job_directory: Path,
    arrays: Arrays,
    scan_path: str,
    ct_path: str,
    label: int | None,
    propose: bool,
    model_path: str,
) -> None:
    """Convert a case for annotation to uncompressed arrays, which load quickly.

    The result holds `vertices`, `faces`, JSON `metadata` ([proposals, warning messages]) and, if
    the CT can be read, `ct` and `ct_affine`.
    """
    scan = stomach_ssm.read_scan(scan_path, label=label)
    result: dict[str, Any] = {"vertices": scan.surface.vertices, "faces": scan.surface.faces}
    proposals, findings = {}, scan.findings
    if propose:
        fit = fit_scan(scan, load_model_or_default(model_path), refine=False)
        findings = fit.findings
        if fit.verdict != "failed":
            proposals = {name: position.tolist() for name, position in fit.landmarks.items()}
    messages = get_warning_messages(findings)
    if ct_path:
        try:
            result["ct"], result["ct_affine"] = read_ct(Path(ct_path))
        except stomach_ssm.InputError as error:
            messages.append(str(error))
    np.savez(job_directory / RESULT_FILENAME, metadata=json.dumps([proposals, messages]), **result)
