"""Conversion of a table's text cells to numeric and categorical covariates."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError

_MISSING_CELLS = {"", "-", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing"}
_NUMBER_PATTERN = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
# A batch's own columns, of which these families are too long to list in a message.
_UNLISTED_COLUMN_PATTERN = r"beta_\d+|.*_(percentile|mm|ml|cm|cm2|deg)"
# Fewer distinct names, such as a file name that all patients share, identify nobody.
_MIN_SUBJECT_COUNT = 4
_SUBJECT_COLUMN_PATTERN = r"(subject|patient|participant)[ _-]?(id)?"


@dataclass(frozen=True, eq=False)
class Covariate:
    """A column's (N,) `values`. With `levels`, they are level indices, and 0 is the reference."""

    name: str
    values: FloatArray
    levels: tuple[str, ...] = ()

    @classmethod
    def from_cells(
        cls, name: str, cells: Sequence[str], is_categorical: bool = False, reference: str = ""
    ) -> Self:
        """Parse non-missing `cells`, as numbers if all are numeric and not `is_categorical`.

        Raises InputError if they are constant, mix numbers and text, or lack `reference`.
        """
        numbers = {cell: parse_number(cell) for cell in cells}
        texts = [cell for cell, number in numbers.items() if number is None]
        if len(set(numbers if texts or is_categorical else numbers.values())) < 2:
            raise InputError(
                f"The column {name!r} has the value {cells[0]!r} in all {len(cells)} usable cases. "
                "Remove it from the model.",
                code="constant_covariate",
            )
        if not texts and not is_categorical:
            return cls(name, np.array([numbers[cell] for cell in cells], float))
        if not is_categorical and 2 * len(texts) < len(numbers):
            raise InputError(
                f"The column {name!r} has numbers, and also the text {texts[0]!r}. Correct or "
                f"empty that cell, or write C({name}) to treat the values as categories.",
                code="mixed_covariate",
            )
        levels = sorted(numbers, key=lambda cell: (0 if texts else numbers[cell], cell))
        if reference and reference not in levels:
            raise InputError(
                f"The column {name!r} has no usable case with the value {reference!r}. Choose the "
                f"reference level among {', '.join(levels[:10])}.",
                code="unknown_reference_level",
            )
        levels.sort(key=lambda level: level != reference)
        indices = {level: index for index, level in enumerate(levels)}
        return cls(name, np.array([indices[cell] for cell in cells], float), tuple(levels))


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a usual marker of a missing value."""
    return cell.casefold() in _MISSING_CELLS


def parse_number(cell: str) -> float | None:
    """Return the finite number in `cell`, which may have a decimal comma, or None."""
    if not re.fullmatch(_NUMBER_PATTERN, cell):
        return None
    return number if math.isfinite(number := float(cell.replace(",", "."))) else None


def is_subject_column(name: str) -> bool:
    """Return whether the heading `name` usually identifies a patient."""
    return bool(re.fullmatch(_SUBJECT_COLUMN_PATTERN, name, re.IGNORECASE))


def find_repeated_subject_column(rows: Sequence[Mapping[str, str]]) -> str | None:
    """Return a column, such as patient or case, that lists one patient in several `rows`."""
    for name in [*filter(is_subject_column, rows[0] if rows else ()), "case"]:
        cells = [cell for row in rows if not is_missing(cell := row.get(name, ""))]
        if _MIN_SUBJECT_COUNT <= len(set(cells)) < len(cells):
            return name
    return None


def find_column(name: str, columns: Iterable[str]) -> str:
    """Return the heading that equals `name`, if necessary ignoring case. Raises InputError."""
    columns = list(columns)
    if name in columns:
        return name
    if matches := [column for column in columns if column.casefold() == name.casefold()]:
        return matches[0]
    listed = [column for column in columns if not re.fullmatch(_UNLISTED_COLUMN_PATTERN, column)]
    raise InputError(
        f"The table has no column {name!r}. Add it to the batch's results.csv, or to its table of "
        f"cases and run the batch again. The columns include {', '.join(listed)}.",
        code="missing_column",
    )
