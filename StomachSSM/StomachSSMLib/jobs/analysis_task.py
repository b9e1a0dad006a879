"""Analyzing a cohort in the worker process."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import stomach_ssm
from stomach_ssm.io.locks import lock_output_directory
from stomach_ssm.io.model_file import load_model_or_default

from .job_files import RESULT_FILENAME, Arrays
from .progress_file import ProgressFileWriter


def run_analysis_task(
    job_directory: Path,
    arrays: Arrays,
    results: str,
    formula: str,
    subject: str,
    remove_size: bool,
    output: str,
    overwrite: bool,
    model_path: str,
) -> None:
    """Analyze the batch in `results`, and write its files to `output`.

    The result holds the mean's `vertices` and `faces`; `effects` (T, V) in mm, which are NaN where
    not significant; `prediction_<i>` (L, V, 3) for each covariate; and JSON `metadata`.
    """
    progress = ProgressFileWriter(job_directory)
    with lock_output_directory(Path(output)):
        analysis = stomach_ssm.analyze(
            results,
            formula,
            subject=subject or None,
            remove_size=remove_size,
            model=load_model_or_default(model_path),
            progress=progress,
        )
        progress("Drawing figures", 0, 1)
        stomach_ssm.write_analysis(analysis, output, overwrite)
    metadata = {
        "rows": analysis.rows,
        "messages": [finding.message for finding in analysis.findings],
        "contrasts": {
            name: list(entry.term.contrasts) for name, entry in analysis.effect_maps.items()
        },
        "covariates": {
            name: [prediction.labels, prediction.is_categorical]
            for name, prediction in analysis.predictions.items()
        },
    }
    result: dict[str, Any] = {
        f"prediction_{index}": prediction.vertices
        for index, prediction in enumerate(analysis.predictions.values())
    }
    np.savez(
        job_directory / RESULT_FILENAME,
        metadata=json.dumps(metadata),
        vertices=analysis.mean_surface.vertices,
        faces=analysis.mean_surface.faces,
        effects=[
            np.where(effect.is_significant, effect.estimate_mm, np.nan)
            for effect in analysis.effect_maps.values()
        ],
        **result,
    )
