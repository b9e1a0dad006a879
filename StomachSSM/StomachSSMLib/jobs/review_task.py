"""Preparing a batch's case for review in the worker process."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from stomach_ssm.annotation.corrections import apply_corrections
from stomach_ssm.batch.case_sources import find_case_files
from stomach_ssm.core.errors import InputError
from stomach_ssm.fitting.scan_loader import read_scan
from stomach_ssm.io.case_discovery import CaseFiles
from stomach_ssm.io.filenames import SEGMENTATION_FILENAME
from stomach_ssm.io.images import IMAGE_SUFFIXES, read_ct, read_label_map
from stomach_ssm.io.markups import read_markups
from stomach_ssm.io.meshes import read_mesh
from stomach_ssm.io.read_errors import match_suffix

from .job_files import RESULT_FILENAME, Arrays


def run_review_case_task(
    job_directory: Path, arrays: Arrays, case_directory: str, cases_path: str, label: int
) -> None:
    """Convert a case's fit, stomach and CT to arrays. What cannot be read becomes a message.

    The result holds `fit_vertices`, `fit_faces` and JSON `metadata` ([landmarks, given labels,
    messages]); and where available `mask` and `affine` or `vertices` and `faces`, and `ct` and
    `ct_affine`.
    """
    directory = Path(case_directory)
    surface = read_mesh(directory / "model.vtp")
    result: dict[str, Any] = {"fit_vertices": surface.vertices, "fit_faces": surface.faces}
    markups_path, messages = directory / "landmarks.mrk.json", []
    try:
        original = find_case_files(directory, Path(cases_path) if cases_path else None)
        case = original
        if (mask_path := directory / SEGMENTATION_FILENAME).exists():
            case = CaseFiles(original.name, mask_path, original.markups_path)
        case = apply_corrections(case, directory)
        if case.markups_path and case.markups_path != original.markups_path:
            markups_path = case.markups_path
        if original.ct_path or mask_path.exists():
            result["ct"], result["ct_affine"] = read_ct(original.ct_path or original.scan_path)
        is_original = case.scan_path == original.scan_path
        result |= _read_stomach(case, case.label or (is_original and label) or None)
    except InputError as error:
        messages.append(str(error))
    landmarks = {name: point.tolist() for name, point in read_markups(markups_path)[0].items()}
    given_labels = list(read_markups(markups_path, include_proposals=False)[0])
    metadata = json.dumps([landmarks, given_labels, messages])
    np.savez(job_directory / RESULT_FILENAME, metadata=metadata, **result)


def _read_stomach(case: CaseFiles, label: int | None) -> dict[str, np.ndarray]:
    if not match_suffix(case.scan_path, IMAGE_SUFFIXES):
        surface = read_scan(case.scan_path, segment=case.segment).surface
        return {"vertices": surface.vertices, "faces": surface.faces}
    label_map = read_label_map(case.scan_path)
    mask, affine = label_map.extract_mask(label_map.select_stomach_segment(label, case.segment))
    return {"mask": mask, "affine": affine}
