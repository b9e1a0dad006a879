"""Compactness, generalisation and specificity against the number of modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding, Verdict, get_warning_messages
from ..core.parallel import TaskExecutor
from ..fitting.pipeline import fit
from ..fitting.scan_loader import read_scan
from ..fitting.stages import fit_shape_parameters, initialize_scan_pose, make_shape_task
from ..io.case_discovery import CaseFiles
from ..io.tables import Row
from ..measurement.distances import SurfaceDistances
from ..model.shape_model import ShapeModel
from ..model.training_statistics import compute_size_signature
from ..registration.optimizers import GaussNewtonOptimizer
from ..scan.scan import Scan
from ..training.cohort import OrganLabels
from ..training.specificity import list_mode_counts

_INCOMPLETE_SCAN_CODES = (
    "cut_off",
    "operated",
    "missing_part",
    "attached",
    "unconfirmed_segmentation",
)


@dataclass(frozen=True)
class CaseEvaluation:
    """One test case. `distances` has an entry per mode count, or none if `error_message` is set."""

    files: CaseFiles
    verdict: Verdict
    distances: list[SurfaceDistances] = field(default_factory=list)
    is_training_case: bool = False
    error_message: str = ""
    # The parameters that `error_message` names in backticks, as in InputError.
    error_parameters: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def format_problem(self, format_error: Callable[[InputError], str] = str) -> str:
        """Return why the case was left out or its verdict is not good, or "" if neither."""
        if self.error_message:
            return format_error(InputError(self.error_message, parameters=self.error_parameters))
        return " ".join(get_warning_messages(self.findings))


@dataclass(frozen=True, eq=False)
class ModelEvaluation:
    """A model with the results of its test cases."""

    model: ShapeModel
    labels: OrganLabels
    cases: list[CaseEvaluation]

    @property
    def held_out_cases(self) -> list[CaseEvaluation]:
        """The evaluated cases that the model was not trained on."""
        return [case for case in self.cases if case.distances and not case.is_training_case]

    @property
    def training_cases(self) -> list[CaseEvaluation]:
        """The evaluated cases that the model was trained on."""
        return [case for case in self.cases if case.distances and case.is_training_case]

    def format_warnings(self, format_error: Callable[[InputError], str] = str) -> list[str]:
        """Return messages on excluded and flagged cases, and on missing training statistics."""
        messages = [
            f"Left out {case.files.name}: {problem}"
            if case.error_message
            else f"Kept {case.files.name}, whose verdict is {case.verdict}: {problem}"
            for case in self.cases
            if (problem := case.format_problem(format_error))
        ]
        messages += [
            f"The model was trained on {case.files.name}, so it does not count as a test case."
            for case in self.training_cases
        ]
        if self.cases and self.model.provenance.get("cases_used", 0) > len(
            self.model.training_statistics.fingerprints
        ):
            messages.append(
                "This model does not record all the scans that it was trained on. Check yours."
            )
        if not self.model.training_statistics.specificity_mm:
            messages.append("This model has no specificity curve; only a whole build measures one.")
        return messages

    def compute_curve_rows(self) -> list[Row]:
        """Return the rows of curves.csv, one per mode count. Unmeasured values are None."""
        statistics, cumulative_variance = (
            self.model.training_statistics,
            np.cumsum(self.model.variance_shares),
        )
        specificity = dict(
            zip(statistics.specificity_modes, statistics.specificity_mm, strict=True)
        )
        rows: list[Row] = []
        for index, count in enumerate(list_mode_counts(self.model)):
            held_out_mm = [case.distances[index].symmetric_mean_mm for case in self.held_out_cases]
            sd_mm = float(np.std(held_out_mm, ddof=1)) if len(held_out_mm) > 1 else None
            rows.append(
                {
                    "components": count,
                    "compactness": float(cumulative_variance[count - 1]),
                    "generalisation_mm": _compute_mean_or_none(held_out_mm),
                    "generalisation_sd_mm": sd_mm,
                    "model_to_scan_mm": _compute_mean_or_none(
                        [case.distances[index].model_to_scan_mm for case in self.held_out_cases]
                    ),
                    "trained_on_mm": _compute_mean_or_none(
                        [case.distances[index].symmetric_mean_mm for case in self.training_cases]
                    ),
                    "specificity_mm": specificity.get(count),
                }
            )
        return rows

    def make_case_rows(self, format_error: Callable[[InputError], str] = str) -> list[Row]:
        """Return the rows of cases.csv, one per case."""
        counts = list_mode_counts(self.model)
        return [
            {
                "case": case.files.name,
                "verdict": case.verdict,
                "trained_on": "yes" if case.is_training_case else "no",
                "problem": case.format_problem(format_error),
                "findings": " ".join(finding.code for finding in case.findings),
                **{
                    f"mm_at_{count}": distances.symmetric_mean_mm
                    for count, distances in zip(counts, case.distances, strict=False)
                },
            }
            for case in self.cases
        ]


def evaluate_model(
    model: ShapeModel, cases: Sequence[CaseFiles], labels: OrganLabels, executor: TaskExecutor
) -> ModelEvaluation:
    """Fit each case at every mode count. Raises InputError if all `cases` are unusable."""
    task = partial(_evaluate_case, model, labels)
    results = list(
        executor.stream_results(
            task, cases, "Fitting test cases", 2, on_worker_crash=_make_crashed_result
        )
    )
    if results and all(case.error_message for case in results):
        raise InputError(
            f"No test case can be used. {results[0].files.name}: {results[0].error_message}",
            code="no_usable_test_case",
            parameters=results[0].error_parameters,
        )
    return ModelEvaluation(model, labels, results)


def read_case_scan(files: CaseFiles, labels: OrganLabels) -> Scan:
    """Read the scan and landmarks of a case. Raises InputError if a file is unusable."""
    return read_scan(
        files.scan_path, label=labels.stomach, segment=labels.segment, landmarks=files.markups_path
    )


def _evaluate_case(model: ShapeModel, labels: OrganLabels, files: CaseFiles) -> CaseEvaluation:
    try:
        scan = read_case_scan(files, labels)
    except InputError as error:
        message = error.message if error.path == files.scan_path else str(error)
        return CaseEvaluation(
            files, "failed", error_message=message, error_parameters=error.parameters
        )
    result = fit(scan, model, refine=False)
    # A poor fit is an error of the model, not of the case, so it is not excluded.
    if exclusion_findings := [
        finding
        for finding in result.findings
        if (finding.severity == "failed" and finding.code != "poor_fit")
        or finding.code in _INCOMPLETE_SCAN_CODES
    ]:
        return CaseEvaluation(
            files,
            result.verdict,
            error_message=exclusion_findings[0].message,
            findings=result.findings,
        )
    task, distances = make_shape_task(scan, initialize_scan_pose(scan, model)), []
    for truncated_model in map(model.truncate, list_mode_counts(model)):
        (parameters,) = fit_shape_parameters(truncated_model, [task], GaussNewtonOptimizer())
        distances.append(
            SurfaceDistances.from_surface_and_scan(
                truncated_model.instance(parameters.beta, parameters.pose), scan
            )
        )
    return CaseEvaluation(
        files,
        result.verdict,
        distances,
        model.training_statistics.has_size_signature(compute_size_signature(scan.surface)),
        findings=result.findings,
    )


def _make_crashed_result(files: CaseFiles) -> CaseEvaluation:
    return CaseEvaluation(files, "failed", error_message="It crashed the process. Save it again.")


def _compute_mean_or_none(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
