"""Comparison of two groups, as an analysis whose only term is the group."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding, sort_by_severity
from ..fitting.subject import Subject
from .analysis import analyze_cases
from .cohort import StudyCase, add_exclusions_to_error
from .covariates import find_repeated_subject_column, is_missing
from .formula import Factor, Formula
from .paired_comparison import Comparison, make_change_row
from .result import Analysis
from .settings import SHAPE_OUTCOME, AnalysisSettings

_MIN_GROUP_SIZE = 4
_GROUP_COLUMN, _PATIENT_COLUMN = "group", "patient"
# Groups are paired if this share of the smaller one's patients is also in the other.
_MIN_PAIRED_SHARE = 0.5


def compare_groups(
    groups: Mapping[str, Mapping[str, Subject | None]],
    include_flagged: bool = False,
    paired: bool = False,
) -> Comparison:
    """Compare two groups, each keyed by case name. Size is not normalized.

    With `paired`, cases of one name are one patient. Fits with the verdict "check" are used only
    with `include_flagged`. Raises InputError if a group has fewer than 4 usable fits, or if the
    fits differ in model or settings.
    """
    cases = {
        group: [StudyCase(name, subject, {"case": name}) for name, subject in subjects.items()]
        for group, subjects in groups.items()
    }
    return compare_case_groups(cases, include_flagged, allow_pairing=paired)


def compare_case_groups(
    groups: Mapping[str, Sequence[StudyCase]], include_flagged: bool, allow_pairing: bool
) -> Comparison:
    """Compare two groups, in pairs if their patients match. Raises as `compare_groups`."""
    if len(groups) != 2:
        raise InputError(
            f"A comparison takes 2 groups, not {len(groups)}. Use analyze for any other number.",
            code="invalid_group_count",
        )
    all_cases = [case for cases in groups.values() for case in cases]
    column = (
        find_repeated_subject_column([case.row for case in all_cases]) if allow_pairing else None
    )
    patients = [
        {cell for case in cases if not is_missing(cell := case.row.get(column or "", ""))}
        for cases in groups.values()
    ]
    shared_count = len(patients[0] & patients[1])
    is_paired = shared_count >= max(_MIN_PAIRED_SHARE * min(map(len, patients)), 1)
    # A patient with several cases in one group counts once, even if the groups are independent.
    subject_column = _PATIENT_COLUMN if column and (is_paired or not shared_count) else None
    has_ambiguous_names = len({case.name for case in all_cases}) < len(all_cases)
    cases = [
        replace(
            case,
            name=f"{group}/{case.name}" if has_ambiguous_names else case.name,
            row={_GROUP_COLUMN: str(index), _PATIENT_COLUMN: case.row.get(column or "", "")},
        )
        for index, (group, members) in enumerate(groups.items())
        for case in members
    ]
    usable_cases, findings = _select_cases(cases, list(groups), is_paired, include_flagged)
    if is_paired:
        message = f"The groups are paired, since {shared_count} values of {column!r} are in both."
        findings.append(Finding("paired_groups", "note", message))
    elif shared_count:
        message = (
            f"The groups were tested as independent, but {shared_count} values of {column!r} are "
            "in both. If those are the same patients, keep each in one group."
        )
        findings.append(Finding("shared_patients", "check", message))
    if not subject_column:
        usable_cases = [
            replace(case, row={**case.row, _PATIENT_COLUMN: ""}) for case in usable_cases
        ]
    analysis = analyze_cases(
        usable_cases,
        Formula.from_factor(Factor(_GROUP_COLUMN, "C")),
        AnalysisSettings(subject_column, include_flagged=include_flagged),
    )
    return _make_comparison(analysis, list(groups), findings)


def _select_cases(
    cases: list[StudyCase], names: list[str], is_paired: bool, include_flagged: bool
) -> tuple[list[StudyCase], list[Finding]]:
    reasons = {case: case.get_exclusion_reason([], include_flagged) for case in cases}
    groups = [[case for case in cases if case.row[_GROUP_COLUMN] == index] for index in "01"]
    if is_paired:
        first, second = (
            {case.row[_PATIENT_COLUMN] for case in group if not reasons[case]} for group in groups
        )
        for case in cases:
            if not reasons[case] and case.row[_PATIENT_COLUMN] not in (first & second) - {""}:
                reasons[case] = "No usable case to pair with"
    findings = []
    for name, group in zip(names, groups, strict=True):
        exclusions = {case.name: reasons[case] for case in group if reasons[case]}
        if (usable_count := sum(not reasons[case] for case in group)) < _MIN_GROUP_SIZE:
            error = InputError(
                f"The group {name} has {usable_count} usable fits, but the minimum is "
                f"{_MIN_GROUP_SIZE}. Add cases, or review the flagged ones.",
                code="group_too_small",
            )
            raise add_exclusions_to_error(error, exclusions)
        if exclusions:
            listed = "; ".join(f"{case} ({reason})" for case, reason in exclusions.items())
            findings.append(Finding("cases_left_out", "note", f"Left out of {name}: {listed}."))
    return [case for case in cases if not reasons[case]], findings


def _make_comparison(analysis: Analysis, names: list[str], findings: list[Finding]) -> Comparison:
    is_second = analysis.design.covariates[_GROUP_COLUMN].values == 1
    tests, rows = {row["outcome"]: row for row in analysis.rows}, []
    for name, values in analysis.measurements.items():
        first, second, test = values[~is_second], values[is_second], tests[name]
        # With uneven visits, the model's estimate differs from the difference of the raw means.
        first_mean = float(first.mean())
        rows.append(
            {
                **make_change_row(name, first_mean, first_mean + test["estimate"]),
                "p_corrected": test["p_adjusted"],
                **{key: test[key] for key in ("p", "n", "ci_low", "ci_high", "effect_size")},
                "first_sd": float(np.std(first, ddof=1)),
                "second_sd": float(np.std(second, ddof=1)),
            }
        )
    effect = analysis.effect_maps[_GROUP_COLUMN]
    surfaces = map(
        analysis.mean_surface.with_vertices, analysis.predictions[_GROUP_COLUMN].vertices
    )
    return Comparison(
        (names[0], names[1]),
        (next(surfaces), next(surfaces)),
        {"displacement": effect.estimate_mm, "p_corrected": effect.p_adjusted},
        rows,
        sort_by_severity([*findings, *analysis.findings]),
        (int((~is_second).sum()), int(is_second.sum())),
        is_paired=tests[SHAPE_OUTCOME]["stratum"] == "within",
        test_rows=analysis.rows,
    )
