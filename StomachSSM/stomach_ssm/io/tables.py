"""Reading CSV tables and workbooks, and writing CSV tables for spreadsheets."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import dropwhile, zip_longest
from pathlib import Path

from ..core.errors import InputError
from .read_errors import DamagedFileError, match_suffix, read_text_file
from .workbooks import WORKBOOK_SUFFIXES, read_workbook_sheets

type Row = Mapping[str, str | float | None]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
DELIMITERS = ",;\t|"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")


def serialize_csv(rows: Sequence[Row]) -> bytes:
    """Return a CSV file with the columns of all `rows`, in order of first appearance."""
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writerow({name: _format_cell(name) for name in writer.fieldnames})
    writer.writerows({name: _format_cell(value) for name, value in row.items()} for row in rows)
    text = stream.getvalue()
    # Excel decodes a file as UTF-8 only if it has a byte order mark.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace")


def parse_csv_rows(
    lines: Iterable[str], delimiter: str = ",", skip_initial_space: bool = False
) -> list[list[str]]:
    """Return the cells of each non-blank row. Raises DamagedFileError for malformed CSV."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_initial_space)
    try:
        return [row for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise DamagedFileError(str(error)) from error


def read_table(
    path: Path, is_header: Callable[[list[str]], bool]
) -> tuple[list[str], list[dict[str, str]]]:
    """Return the first row that satisfies `is_header`, and the non-blank rows below it.

    A workbook gives its first sheet with a header, and text uses the delimiter that gives the most
    headings. Both lists are empty if there is no header. Call it inside `guard_file_read`.
    Raises InputError if the encoding is uncertain, or a row has too many cells.
    """

    def skip_to_header(rows: Iterable[list[str]]) -> list[list[str]]:
        stripped_rows = ([cell.strip() for cell in row] for row in rows)
        return list(dropwhile(lambda row: not is_header(row), stripped_rows))

    if match_suffix(path, WORKBOOK_SUFFIXES):
        headings, *rows = next(filter(None, map(skip_to_header, read_workbook_sheets(path))), [[]])
        rows = [row[: len(headings)] for row in rows]
    else:
        text = read_text_file(path)
        candidates = (
            skip_to_header(parse_csv_rows(io.StringIO(text, newline=""), delimiter, True)) or [[]]
            for delimiter in DELIMITERS
        )
        headings, *rows = max(candidates, key=lambda table: len(table[0]))
    for row in rows:
        if any(row[len(headings) :]):
            raise InputError(
                f"The row of {row[0]!r} has {len(row)} cells, and the header has {len(headings)}. "
                "Put quotation marks around any cell that contains the delimiter.",
                code="too_many_cells",
                path=path,
            )
    return headings, [
        dict(zip_longest(headings, row[: len(headings)], fillvalue="")) for row in rows
    ]


def _format_cell(value: str | float | None) -> object:
    """Round a float, and escape text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_PREFIXES):
        is_signed_number = re.fullmatch(r"[+-]\d+([.,]\d+)?", value)
        return value if is_signed_number else f"'{value}"
    return f"{value:.7g}" if isinstance(value, float) else value
