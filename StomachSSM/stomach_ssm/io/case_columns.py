"""Assigning roles to the columns of a case table."""

import re
from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from .markups import MARKUPS_SUFFIXES
from .suffixes import DICOM_SUFFIX, SCAN_SUFFIXES

_FILE_PATTERN = "(file(name|path)?|path)"
_MASK_PATTERN = "(input|mask|seg(mentation)?|labelmap|mesh|rtstruct)"
_HEADING_PATTERNS = {
    "input": rf"(stomach|(stomach)?{_MASK_PATTERN}){_FILE_PATTERN}?",
    "ct": rf"(ct|image){_FILE_PATTERN}?",
    # Such a column is the CT if another column lists the masks, and otherwise the mask.
    "file": rf"(stomach)?scan{_FILE_PATTERN}?|{_FILE_PATTERN}",
    "landmarks": rf"(landmarks?|markups|fiducials|points){_FILE_PATTERN}?",
    "label": r"(stomach)?label",
    "segment": r"segment(name)?",
    "acquisition": r"acquisitionnumber",
}
# In order of precedence, for the column of case names.
_IDENTIFIER_PATTERNS = ("case", "caseid", "(patient|subject)id", "id")
_IDENTIFIER_OR_NAME_PATTERN = "casename|patient|subject"
# At most one short run of letters, and digits.
_CODE_PATTERN = r"([A-Za-z]{0,7}[-_]?\d[-_\d]*)?"
type Rows = Sequence[Mapping[str, str]]


def is_header(cells: Sequence[str]) -> bool:
    """Return whether the row `cells` has a heading for masks or CTs."""
    return any(_find_headings(cells, _HEADING_PATTERNS[role]) for role in ("input", "ct", "file"))


def assign_roles(headings: Sequence[str], rows: Rows) -> dict[str, str]:
    """Return the heading of each role that the table has: case, input, ct, landmarks and so on.

    Raises InputError, naming the columns, if the header is ambiguous.
    """
    candidates = {
        role: _find_headings(headings, pattern) for role, pattern in _HEADING_PATTERNS.items()
    }
    # In training datasets, a `label` column often lists the mask files.
    for heading in _find_file_columns(candidates["label"], rows, (*SCAN_SUFFIXES, DICOM_SUFFIX)):
        candidates["label"].remove(heading)
        candidates["input"].append(heading)
    for role in ("input", "ct", "file", "landmarks"):
        candidates[role] = _select_path_columns(candidates[role], rows)
    has_mask_heading = bool(candidates["input"])
    if not has_mask_heading:
        candidates["input"] = candidates["file"]
    elif not candidates["ct"]:
        candidates["ct"] = _select_path_columns(candidates["file"], rows, is_optional=True)
    del candidates["file"]
    candidates["case"] = _find_identifier_column(headings, rows)
    for role, names in candidates.items():
        if len(names) > 1:
            raise InputError(
                f"The columns {names[0]!r} and {names[1]!r} could both be the {role}. Use the "
                "headings input for masks and ct for CTs, and rename any other such column.",
                code="ambiguous_columns",
            )
    roles = {role: names[0] for role, names in candidates.items() if names}
    unassigned = [heading for heading in headings if heading not in roles.values()]
    for role, suffixes, is_assigned in (
        ("input", SCAN_SUFFIXES, has_mask_heading),
        ("landmarks", MARKUPS_SUFFIXES, "landmarks" in roles),
    ):
        if not is_assigned and (ignored := _find_file_columns(unassigned, rows, suffixes)):
            raise InputError(
                f"The column {ignored[0]!r} lists files, but none is headed {role}. Rename it.",
                code="unassigned_file_column",
            )
    return roles


def _find_headings(headings: Sequence[str], pattern: str) -> list[str]:
    return [
        heading
        for heading in headings
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", heading.casefold()))
    ]


def _find_file_columns(headings: Sequence[str], rows: Rows, suffixes: tuple[str, ...]) -> list[str]:
    return [
        heading
        for heading in headings
        if any(row[heading].strip('"').lower().endswith(suffixes) for row in rows)
    ]


def _select_path_columns(headings: list[str], rows: Rows, is_optional: bool = False) -> list[str]:
    """Prefer the columns whose cells look like paths: `scan` may also be a visit number."""
    path_columns = [
        heading
        for heading in headings
        if any(re.search(r"[/\\]|\.[A-Za-z]", row[heading]) for row in rows)
    ]
    return path_columns if path_columns or is_optional else headings


def _find_identifier_column(headings: Sequence[str], rows: Rows) -> list[str]:
    """Skip columns that may contain personal names, since a case name becomes a directory name."""
    identifiers = [
        heading for pattern in _IDENTIFIER_PATTERNS for heading in _find_headings(headings, pattern)
    ]
    identifiers += [
        heading
        for heading in _find_headings(headings, _IDENTIFIER_OR_NAME_PATTERN)
        if all(re.fullmatch(_CODE_PATTERN, row[heading]) for row in rows)
    ]
    return identifiers[:1]
