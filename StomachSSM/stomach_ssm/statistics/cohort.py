"""The cases of a study, and the rules that admit a case to a statistical test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ..annotation.consensus import REJECTED_CODE
from ..annotation.review import ACCEPT, Decision
from ..annotation.reviewed_cases import read_reviewed_cases
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.progress import ProgressCallback, ignore_progress
from ..fitting.subject import Subject
from ..model.anatomy import Anatomy
from .covariates import find_repeated_subject_column, is_missing

_MAX_LISTED_CASE_COUNT = 3


@dataclass(frozen=True, eq=False)
class StudyCase:
    """A case with its table `row` and review `decision`. `subject` is None without a fit."""

    name: str
    subject: Subject | None
    row: Mapping[str, str] = field(default_factory=dict)
    decision: Decision = field(default_factory=Decision)

    def get_exclusion_reason(self, columns: Sequence[str], include_flagged: bool) -> str:
        """Return why a model of `columns` cannot use the case, or "" if it can."""
        if reason := self.decision.format_exclusion():
            return reason
        if not self.subject or self.subject.verdict == "failed":
            return "No usable fit"
        if not self.subject.has_valid_anatomy:
            return "Operated, so its surface does not correspond to the others"
        if self.decision.action != ACCEPT:
            codes = [entry.code for entry in self.subject.findings if entry.severity != "note"]
            if REJECTED_CODE in codes:
                return "Rejected by a rater"
            if codes and not include_flagged:
                return f"Flagged ({', '.join(codes)}) and not accepted in review"
        missing_columns = [name for name in columns if is_missing(self.row.get(name, ""))]
        return f"No value for {', '.join(missing_columns)}" if missing_columns else ""


def read_study_cases(
    batch_directory: Path, anatomy: Anatomy, progress: ProgressCallback = ignore_progress
) -> list[StudyCase]:
    """Read the fits of a finished batch. Raises InputError if its table or a fit is unusable."""
    reviewed_cases, cases = read_reviewed_cases(batch_directory), []
    for index, case in enumerate(reviewed_cases):
        progress("Reading fits", index, len(reviewed_cases))
        subject = None
        if case.directory and not case.decision.format_exclusion():
            subject = Subject.from_directory(case.directory, anatomy)
        # The CSV writer prefixes an apostrophe to text that a spreadsheet would evaluate.
        row = {name.removeprefix("'"): cell.removeprefix("'") for name, cell in case.row.items()}
        cases.append(StudyCase(case.name, subject, row, case.decision))
    progress("Reading fits", len(reviewed_cases), len(reviewed_cases))
    return cases


def check_study_cases(cases: Sequence[StudyCase], subject_column: str | None) -> list[Finding]:
    """Return the doubts about these usable `cases`. Raises InputError if their settings differ."""
    subjects = [case.subject for case in cases if case.subject]
    if len({subject.method_key for subject in subjects}) > 1:
        raise InputError(
            "The fits were made with different models or settings. "
            "Fit all cases with the same model and settings.",
            code="inconsistent_fit_settings",
        )
    findings = []
    if flagged_names := [
        case.name
        for case, subject in zip(cases, subjects, strict=True)
        if subject.verdict != "good" and case.decision.action != ACCEPT
    ]:
        message = f"Flagged fits are included without review: {', '.join(flagged_names)}."
        findings.append(Finding("flagged_cases", "check", message))
    if len({subject.surface.vertices[:50].tobytes() for subject in subjects}) < len(subjects):
        message = "Some cases have identical fits, so the tests do not hold. List each scan once."
        findings.append(Finding("shared_cases", "check", message))
    if not subject_column and (
        column := find_repeated_subject_column([case.row for case in cases])
    ):
        message = (
            f"The column {column!r} repeats values, but all cases were tested as independent. If "
            "they are visits of the same patients, name it as the subject column."
        )
        findings.append(Finding("repeated_subjects", "check", message))
    return findings


def summarize_exclusions(reasons: Mapping[str, str], max_count: int | None = None) -> list[str]:
    """Return one sentence per reason, with up to `max_count` of the case names in `reasons`."""
    sentences = []
    for reason, names in groupby(sorted(reasons, key=reasons.__getitem__), reasons.__getitem__):
        all_names = list(names)
        ending = ", ..." if len(all_names[:max_count]) < len(all_names) else ""
        sentences.append(f"Left out {', '.join(all_names[:max_count])}{ending}. {reason}.")
    return sentences


def add_exclusions_to_error(error: InputError, reasons: Mapping[str, str]) -> InputError:
    """Return a copy of `error` that also lists the excluded cases, which may be its cause."""
    message = " ".join([error.message, *summarize_exclusions(reasons, _MAX_LISTED_CASE_COUNT)])
    return InputError(message, code=error.code, path=error.path, parameters=error.parameters)
