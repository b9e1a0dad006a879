"""Preserving the columns that the user added to results.csv across runs."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..io.read_errors import guard_file_read
from ..io.tables import read_table

# A case that failed has no directory, and a spreadsheet may have reformatted its name.
_KEY_COLUMNS = (("folder",), ("case", "input"), ("case",))
type Row = dict[str, Any]


def read_added_columns(path: Path, written_columns: Collection[str]) -> tuple[list[str], list[Row]]:
    """Return the headings of the table at `path` that are not `written_columns`, and all rows.

    Raises InputError if the table is unreadable.
    """
    with guard_file_read(path, "a batch's table", "Save it again as CSV UTF-8, or rename it."):
        headings, rows = read_table(path, lambda cells: not {"case", "folder"}.isdisjoint(cells))
    return [heading for heading in headings if heading and heading not in written_columns], rows


def merge_added_columns(rows: list[Row], columns: list[str], edited_rows: list[Row]) -> list[Row]:
    """Return `rows` with `columns` from the matching `edited_rows`; empty for a new case."""
    return [
        row | {column: (match or {}).get(column, "") for column in columns if column not in row}
        for row, match in zip(rows, match_edited_rows(rows, edited_rows), strict=True)
    ]


def match_edited_rows(rows: list[Row], edited_rows: list[Row]) -> list[Row | None]:
    """Return the one of `edited_rows` that describes the same case as each row, or None."""
    matches: dict[int, int] = {}
    for key_columns in _KEY_COLUMNS:
        new_indices = _index_by_unique_key(rows, key_columns)
        edited_indices = _index_by_unique_key(edited_rows, key_columns)
        used_indices = set(matches.values())
        for key in new_indices.keys() & edited_indices.keys():
            index, edited_index = new_indices[key], edited_indices[key]
            # Two directories are two patients, even if their names and file names are equal.
            directories = {
                _normalize_cell(row.get("folder", ""))
                for row in (rows[index], edited_rows[edited_index])
            }
            if len(directories - {""}) < 2 and edited_index not in used_indices:
                matches.setdefault(index, edited_index)
    return [edited_rows[matches[index]] if index in matches else None for index in range(len(rows))]


def find_absent_rows(rows: list[Row], columns: list[str], edited_rows: list[Row]) -> list[Row]:
    """Return the `edited_rows` of cases that are not in `rows`, if one of `columns` is set."""
    matched_ids = set(map(id, match_edited_rows(rows, edited_rows)))
    return [
        {name: row[name] for name in ("folder", "case", "input", *columns) if name in row}
        for row in edited_rows
        if id(row) not in matched_ids and any(map(row.get, columns))
    ]


def _index_by_unique_key(
    rows: Sequence[Mapping[str, Any]], key_columns: tuple[str, ...]
) -> dict[tuple[str, ...], int]:
    keys = [tuple(_normalize_cell(row.get(name, "")) for name in key_columns) for row in rows]
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if all(key) and counts[key] == 1}


def _normalize_cell(cell: str) -> str:
    # `serialize_csv` escapes a formula with an apostrophe, and a spreadsheet drops leading zeros.
    return re.sub(r"^'|^0+(?=\d+$)", "", cell)
