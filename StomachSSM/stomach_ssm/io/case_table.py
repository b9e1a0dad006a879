"""Reading a table of cases, as saved by a spreadsheet in any locale."""

import os
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from ..core.errors import InputError
from .case_columns import assign_roles, is_header
from .case_discovery import CaseFiles
from .read_errors import guard_file_read, match_suffix
from .suffixes import DICOM_SUFFIX, SCAN_SUFFIXES
from .tables import read_table


def read_case_table(path: Path) -> list[CaseFiles]:
    """Return one case per row. Paths in the table are relative to its directory.

    Raises InputError if the table is unreadable, has no rows, or has no unambiguous header.
    """
    with guard_file_read(path, "a table", "Save it again as CSV UTF-8 or .xlsx."):
        headings, rows = read_table(path, is_header)
        if not headings:
            raise InputError(
                "The table has no column headed input. Add a header row: case,input,landmarks.",
                code="missing_table_header",
            )
        if not rows:
            raise InputError("The table lists no case. Add one row per case.", code="empty_table")
        roles = assign_roles(headings, rows)
        return [_parse_case_row(row, roles, path.parent) for row in rows]


def _parse_case_row(row: dict[str, str], roles: dict[str, str], directory: Path) -> CaseFiles:
    cells = defaultdict(str, {role: row[heading] for role, heading in roles.items()})
    mask_path, markups_path, ct_path = (
        _resolve_cell_path(cells[role], directory) for role in ("input", "landmarks", "ct")
    )
    scan_path = mask_path or ct_path or directory
    suffix_length = len(match_suffix(scan_path, (*SCAN_SUFFIXES, DICOM_SUFFIX)) or "")
    label_match, acquisition_match = (
        re.fullmatch(r"(\d+)([.,]0*)?", cells[role]) for role in ("label", "acquisition")
    )
    error_message = ""
    if cells["label"] and not label_match:
        error_message = (
            f"The label {cells['label']!r} is not an integer. Give the stomach's label value, or "
            "leave the cell empty."
        )
    elif cells["acquisition"] and not acquisition_match:
        error_message = f"The acquisition {cells['acquisition']!r} is not an integer. Correct it."
    elif not mask_path and not ct_path:
        error_message = "The row of this case names no input file. Add its path."
    return CaseFiles(
        name=cells["case"] or scan_path.name[: len(scan_path.name) - suffix_length],
        scan_path=scan_path,
        markups_path=markups_path,
        ct_path=ct_path,
        label=int(label_match[1]) if label_match else None,
        segment=cells["segment"] or None,
        acquisition=int(acquisition_match[1]) if acquisition_match else None,
        error_message=error_message,
        extra_columns={
            heading: cell
            for heading, cell in row.items()
            if heading and heading not in roles.values()
        },
    )


def _resolve_cell_path(cell: str, directory: Path) -> Path | None:
    """Resolve a path. A missing Windows path is rebased at its last part named like `directory`."""
    if not cell:
        return None
    cell_path = PureWindowsPath(cell.strip('"'))
    path, directory_name = directory / cell_path.as_posix(), directory.absolute().name
    if not cell_path.drive or os.access(path, os.F_OK) or directory_name not in cell_path.parts:
        return path
    start_index = len(cell_path.parts) - cell_path.parts[::-1].index(directory_name)
    return directory.joinpath(*cell_path.parts[start_index:])
