"""The generator module's tasks. Each runs in the worker and writes a JSON result."""

import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from stomach_ssm.annotation.raters import ANNOTATIONS_DIRECTORY_NAME, select_rater
from stomach_ssm.core.cpu_count import get_default_job_count
from stomach_ssm.core.errors import InputError
from stomach_ssm.core.parallel import TaskExecutor, open_local_executor
from stomach_ssm.evaluation.curves import evaluate_model
from stomach_ssm.io.case_discovery import list_segmented_cases
from stomach_ssm.io.locks import lock_output_file
from stomach_ssm.io.model_file import bundled_model, write_model
from stomach_ssm.registration.settings import Solver, select_solver_python
from stomach_ssm.synthesis.dataset import write_dataset
from stomach_ssm.synthesis.generator import Generator
from stomach_ssm.synthesis.presets import Preset
from stomach_ssm.synthesis.sources import GeneratorSource
from stomach_ssm.training.build import BuildConfig, build_model
from stomach_ssm.training.cohort import OrganLabels
from StomachSSMLib.jobs.progress_file import ProgressFileWriter

from .job_files import JSON_RESULT_FILENAME


def run_generate_task(
    job_directory: Path,
    _arrays: object,
    output_directory: str,
    shape_count: int,
    seed: int,
    ranges: dict[str, Any],
    file_format: str,
    tract: bool,
    overwrite: bool,
) -> None:
    """Write or resume a data set. The result holds `summary_lines`."""
    source = GeneratorSource(Generator(), Preset(ranges), seed, tract)
    with _open_executor(job_directory) as executor:
        dataset = write_dataset(
            source, shape_count, Path(output_directory), executor, file_format, overwrite
        )
    _write_result(job_directory, summary_lines=dataset.format_summary())


def run_rebuild_task(
    job_directory: Path,
    _arrays: object,
    output_path: str,
    overwrite: bool,
    scans_directory: str,
    synthetic_source: str | int | None,
    real_weight: float | None,
    extend: bool,
    labels: dict[str, Any],
    rater_name: str,
    test_scans_directory: str,
    solver: str,
    python: str,
) -> None:
    """Build, save and evaluate a model. The result holds `summary_lines`, `curves`, `model_path`.

    `synthetic_source` is a data set's directory or a number of shapes to generate. With `extend`,
    the scans are added to the bundled model.
    """
    config = BuildConfig(
        scans_directory=Path(scans_directory) if scans_directory else None,
        synthetic_source=Path(synthetic_source)
        if isinstance(synthetic_source, str)
        else synthetic_source,
        real_weight=real_weight,
        base_model_path="" if extend else None,
        labels=OrganLabels(**labels),
        rater=select_rater(Path(scans_directory) / ANNOTATIONS_DIRECTORY_NAME, rater_name or None)
        if scans_directory
        else None,
        solver=Solver(solver, select_solver_python(solver, python)),
    )
    test_cases = list_segmented_cases(Path(test_scans_directory)) if test_scans_directory else []
    with lock_output_file(Path(output_path)), _open_executor(job_directory) as executor:
        build_result = build_model(config, executor)
        write_model(build_result.make_annotated_model(), output_path, overwrite)
        try:
            new_evaluation, bundled_evaluation = (
                evaluate_model(model, test_cases, config.labels, executor)
                for model in (build_result.model, bundled_model())
            )
        except InputError as error:
            raise InputError(
                f"The model is saved as {output_path}, but its evaluation failed. {error}",
                code="evaluation_failed",
                parameters=error.parameters,
            ) from error
    warnings = [
        *new_evaluation.format_warnings(),
        *(
            f"Bundled model: {warning}"
            for warning in bundled_evaluation.format_warnings()
            if warning not in new_evaluation.format_warnings()
        ),
    ]
    curves = {
        "new": new_evaluation.compute_curve_rows(),
        "bundled": bundled_evaluation.compute_curve_rows(),
    }
    _write_result(
        job_directory,
        summary_lines=build_result.format_summary() + warnings,
        curves=curves,
        model_path=output_path,
    )


def _open_executor(job_directory: Path) -> AbstractContextManager[TaskExecutor]:
    return open_local_executor(get_default_job_count(), ProgressFileWriter(job_directory))


def _write_result(job_directory: Path, **result: Any) -> None:
    (job_directory / JSON_RESULT_FILENAME).write_text(json.dumps(result), encoding="utf-8")
