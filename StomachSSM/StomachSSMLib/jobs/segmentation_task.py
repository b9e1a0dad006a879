"""Segmenting a CT in the worker process."""

import json
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

import numpy as np

from stomach_ssm.core.findings import get_warning_messages
from stomach_ssm.geometry.voxels import extract_isosurface
from stomach_ssm.io.model_file import load_model_or_default
from stomach_ssm.segmentation.active_shape_model import CorrectionPoint, CorrectionType
from stomach_ssm.segmentation.methods import select_method
from stomach_ssm.segmentation.pipeline import segment
from stomach_ssm.segmentation.segmenter import Segmenter
from stomach_ssm.segmentation.volume import Volume

from .job_files import RESULT_FILENAME, Arrays

# The segmenter of the latest session, whose cached results make a correction quicker.
_SEGMENTERS: dict[str, Segmenter] = {}


def run_segmentation_task(
    job_directory: Path,
    arrays: Arrays,
    session_id: str,
    method: str,
    landmarks: dict[str, Any],
    correction_points: list[tuple[CorrectionType, list[float]]],
    model_path: str,
) -> None:
    """Segment `voxels` and `affine`. The result holds `vertices`, `faces` and JSON `messages`.

    The arrays are the original CT for TotalSegmentator, and otherwise a result of `prepare_ct`.
    """
    # The user may have installed a method's packages since this process started.
    invalidate_caches()
    ct = Volume(arrays["voxels"], arrays["affine"])
    method = select_method(method, bool(landmarks), bool(correction_points))
    if method == "totalsegmentator":
        segmentation = segment(ct.values, ct.affine, method=method)
        surface, findings = extract_isosurface(segmentation.mask, ct.affine), segmentation.findings
    else:
        if session_id not in _SEGMENTERS:
            _SEGMENTERS.clear()
            _SEGMENTERS[session_id] = Segmenter(
                load_model_or_default(model_path),
                ct,
                {label: np.array(position) for label, position in landmarks.items()},
                use_network=method == "network",
            )
        surface, findings = _SEGMENTERS[session_id].segment_surface(
            [CorrectionPoint(name, np.array(position)) for name, position in correction_points]
        )
    np.savez(
        job_directory / RESULT_FILENAME,
        messages=json.dumps(get_warning_messages(findings)),
        vertices=surface.vertices,
        faces=surface.faces,
    )
