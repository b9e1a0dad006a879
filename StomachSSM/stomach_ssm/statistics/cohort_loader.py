"""Comparison of results on disk: two fits, two batches, or two groups of one batch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..annotation.reviewed_cases import read_reviewed_cases
from ..core.errors import InputError
from ..fitting.subject import Subject
from ..io.filenames import BATCH_MARKER_FILENAME, BATCH_TABLE_FILENAME
from ..io.read_errors import attach_error_path
from ..model.anatomy import Anatomy
from .cohort import read_study_cases
from .covariates import find_column, is_missing
from .paired_comparison import Comparison, compare_fits


def compare_directories(
    first: Path,
    second: Path | None,
    anatomy: Anatomy,
    by: str | None = None,
    groups: Sequence[str] = (),
    align: bool = True,
    include_flagged: bool = False,
    allow_pairing: bool = True,
) -> Comparison:
    """Compare the fits or batches in `first` and `second`, or two groups of the batch `first`.

    `by` names a column of the batch's results.csv, and `groups` two of its values. Raises
    InputError unless exactly one of `second` and `by` is given, or if the results are unusable.
    """
    if bool(second) == bool(by):
        raise InputError(
            "Give two fit directories, two batch directories, or one batch directory and a "
            "column name in `by`.",
            code="invalid_comparison_inputs",
            parameters=("by",),
        )
    if second and not is_batch_directory(first):
        before, after = (_read_reviewed_subject(path, anatomy) for path in (first, second))
        return compare_fits(before, after, align)
    # Only groups need statsmodels, which is slow to import and optional in Slicer.
    from .group_tests import compare_case_groups

    if second:
        names = [directory.absolute().name for directory in (first, second)]
        if names[0] == names[1]:
            names = ["first", "second"]
        selected_groups = {
            name: read_study_cases(directory, anatomy)
            for name, directory in zip(names, (first, second), strict=True)
        }
    else:
        column, values = read_column_values(first, by or "")
        names = list(groups) or values
        if len(set(names)) != 2 or not set(names) <= set(values):
            raise InputError(
                f"The column {column!r} has the values {', '.join(values[:10])}. Name two of them "
                "in `groups`, or analyze the cohort with this column as the formula.",
                code="invalid_group_selection",
                parameters=("groups",),
            )
        cases = read_study_cases(first, anatomy)
        selected_groups = {
            name: [case for case in cases if case.row[column] == name] for name in names
        }
    return compare_case_groups(selected_groups, include_flagged, allow_pairing)


def is_batch_directory(directory: Path) -> bool:
    """Return whether `directory` is the output of a batch, finished or not."""
    return any(
        (directory / name).exists() for name in (BATCH_TABLE_FILENAME, BATCH_MARKER_FILENAME)
    )


def read_column_values(batch_directory: Path, name: str) -> tuple[str, list[str]]:
    """Return the heading that matches `name`, and its sorted values. Raises InputError."""
    rows = [case.row for case in read_reviewed_cases(batch_directory)]
    with attach_error_path(batch_directory / BATCH_TABLE_FILENAME):
        column = find_column(name, rows[0])
    cells = {row[column].removeprefix("'") for row in rows}
    return column, sorted(cell for cell in cells if not is_missing(cell))


def _read_reviewed_subject(directory: Path, anatomy: Anatomy) -> Subject:
    """Read a fit. Raises InputError if it is a batch's case that a reviewer has excluded."""
    subject = Subject.from_directory(directory, anatomy)
    case_directory = (directory if directory.is_dir() else directory.parent).absolute()
    if (case_directory.parent / BATCH_TABLE_FILENAME).exists():
        for case in read_reviewed_cases(case_directory.parent):
            if case.directory == case_directory and (reason := case.decision.format_exclusion()):
                raise InputError(
                    f"{reason}. Change that decision to compare the case.",
                    code="case_excluded",
                    path=directory,
                )
    return subject
