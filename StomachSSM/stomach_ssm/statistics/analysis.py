"""The analysis of a cohort: linear models of its measurements, its shape and each vertex."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.blas_threads import limit_blas_threads
from ..core.errors import InputError
from ..core.findings import Finding, sort_by_severity
from ..core.progress import ProgressCallback, ignore_progress
from ..fitting.subject import Subject
from ..io.model_file import bundled_model
from ..model.shape_model import ShapeModel
from .cohort import (
    StudyCase,
    add_exclusions_to_error,
    check_study_cases,
    read_study_cases,
    summarize_exclusions,
)
from .covariates import find_column, is_subject_column
from .design import Design
from .formula import Formula
from .measurement_tests import run_measurement_tests
from .result import Analysis
from .settings import DEFAULT_PERMUTATION_COUNT, SIGNIFICANCE_LEVEL, AnalysisSettings
from .shape_tests import AlignedShapes, EffectMap, run_shape_tests
from .strata import MIN_ERROR_DF, build_strata

_MIN_CASE_COUNT = MIN_ERROR_DF + 2
# An integer column with so few values may be a set of codes, such as sites.
_CODE_LEVEL_COUNTS = range(3, 7)


def analyze(
    results: Path | str | Mapping[str, Subject],
    formula: str,
    *,
    covariates: Mapping[str, Mapping[str, Any]] | None = None,
    subject: str | None = None,
    remove_size: bool = False,
    include_flagged: bool = False,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    seed: int = 0,
    model: ShapeModel | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Analysis:
    """Test each term of `formula` on a batch's output directory, or on subjects by case name.

    `covariates` has values by case name and column, and adds to the batch's table. `subject` is
    the column that identifies the patient of repeated visits. `remove_size` scales the surfaces,
    not the measurements. `model` is that of the batch. Raises InputError if the formula is
    invalid, its terms are collinear, or too few cases are usable.
    """
    settings = AnalysisSettings(subject, remove_size, include_flagged, permutations, seed)
    if isinstance(results, Mapping):
        cases = [StudyCase(name, fit, {"case": name}) for name, fit in results.items()]
    else:
        cases = read_study_cases(Path(results), (model or bundled_model()).anatomy, progress)
    for index, case in enumerate(cases):
        values = (covariates or {}).get(case.name, {})
        cells = {name: "" if value is None else str(value) for name, value in values.items()}
        cases[index] = StudyCase(case.name, case.subject, {**case.row, **cells}, case.decision)
    return analyze_cases(cases, Formula.from_text(formula, list_columns(cases)), settings, progress)


def list_columns(cases: Sequence[StudyCase]) -> list[str]:
    """Return the headings of all `cases`, in order of first appearance."""
    return list(dict.fromkeys(name for case in cases for name in case.row))


@limit_blas_threads()
def analyze_cases(
    cases: Sequence[StudyCase],
    formula: Formula,
    settings: AnalysisSettings,
    progress: ProgressCallback = ignore_progress,
) -> Analysis:
    """Run all tests on the usable `cases`. Raises InputError as `analyze`."""
    subject_column = _find_subject_column(cases, settings.subject_column)
    columns = [*formula.columns, *filter(None, [subject_column])]
    reasons = [case.get_exclusion_reason(columns, settings.include_flagged) for case in cases]
    exclusions = {case.name: reason for case, reason in zip(cases, reasons, strict=True) if reason}
    cases = [case for case, reason in zip(cases, reasons, strict=True) if not reason]
    subject_indices = np.arange(len(cases))
    if subject_column:
        identifiers = [case.row[subject_column] for case in cases]
        subject_indices = np.unique(identifiers, return_inverse=True)[1]
    try:
        if len(cases) < _MIN_CASE_COUNT:
            raise InputError(
                f"Only {len(cases)} cases are usable, but the minimum is {_MIN_CASE_COUNT}. Add "
                "cases, or review the flagged ones.",
                code="too_few_cases",
            )
        design = Design.from_rows(formula, [case.row for case in cases])
        strata = build_strata(design, subject_indices)
    except InputError as error:
        raise add_exclusions_to_error(error, exclusions) from error
    findings = check_study_cases(cases, subject_column)

    subjects = [case.subject for case in cases if case.subject]
    measurements = _collect_measurements(subjects, formula.columns)
    shapes = AlignedShapes.from_surfaces([fit.surface for fit in subjects], settings.remove_size)
    rng, count = np.random.default_rng(settings.seed), settings.permutation_count
    shape_results = run_shape_tests(strata, shapes, count, rng, progress)
    tests, effect_maps = [], {}
    for term in design.terms:
        shape_test, effect_maps[term.name] = shape_results[term.name]
        stratum = shape_test.stratum
        tests += [shape_test, *run_measurement_tests(stratum, term, measurements, count, rng)]
    findings += _check_design(design, effect_maps)
    findings += [
        Finding("cases_left_out", "note", text) for text in summarize_exclusions(exclusions)
    ]
    return Analysis(
        settings=settings,
        design=design,
        case_names=[case.name for case in cases],
        subject_indices=subject_indices,
        exclusions=exclusions,
        measurements=measurements,
        shapes=shapes,
        strata=strata,
        tests=tests,
        effect_maps=effect_maps,
        findings=sort_by_severity(findings),
        model_digest=(subjects[0].method_key or [""])[0],
    )


def _find_subject_column(cases: Sequence[StudyCase], name: str | None) -> str | None:
    if not name:
        return None
    columns = list_columns(cases)
    # A batch renames the table's patient column to case, if the table has no other identifier.
    if is_subject_column(name) and name.casefold() not in map(str.casefold, columns):
        case_names = [case.row.get("case") for case in cases]
        if len(set(case_names)) < len(case_names):
            return "case"
    return find_column(name, columns)


def _collect_measurements(
    subjects: Sequence[Subject], covariate_names: Sequence[str]
) -> dict[str, FloatArray]:
    names = [
        name
        for name, value in subjects[0].surface_measurements.values.items()
        if not isinstance(value, str) and name not in covariate_names
    ]
    return {name: np.array([fit.get_measurement(name) for fit in subjects]) for name in names}


def _check_design(design: Design, effect_maps: Mapping[str, EffectMap]) -> list[Finding]:
    findings = [
        Finding(
            "too_few_permutations",
            "check",
            f"With so few cases, no permutation p-value of {name} can be below about "
            f"{effect.min_p:.2f}, so the shape and vertex tests cannot detect an effect. The tests "
            "of the measurements can.",
        )
        for name, effect in effect_maps.items()
        if effect.min_p > SIGNIFICANCE_LEVEL
    ]
    for name, covariate in design.covariates.items():
        values = np.unique(covariate.values)
        if not covariate.levels and len(values) in _CODE_LEVEL_COUNTS and not (values % 1).any():
            message = f"{name} is used as a number. If its values are codes, write C({name})."
            findings.append(Finding("numeric_codes", "note", message))
    return findings
