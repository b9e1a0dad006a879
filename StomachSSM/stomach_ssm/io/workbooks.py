"""Reading the cells of an Excel workbook."""

import warnings
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from ..core.errors import InputError
from .read_errors import catch_parser_errors

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_MAX_UNPACKED_BYTES = 200_000_000


def read_workbook_sheets(path: Path) -> list[list[list[str]]]:
    """Return the non-blank rows of each visible sheet as text; a formula gives its stored value.

    Raises DamagedFileError, and InputError if the workbook is too large.
    """
    import openpyxl  # Slow to import.

    with catch_parser_errors(), zipfile.ZipFile(path) as archive:
        byte_count = sum(entry.file_size for entry in archive.infolist())
    if byte_count > _MAX_UNPACKED_BYTES:
        raise InputError(
            f"The workbook has {byte_count:,} bytes unpacked, more than the limit of "
            f"{_MAX_UNPACKED_BYTES:,}. Save its table alone.",
            code="file_too_large",
        )
    sheets = []
    with (
        catch_parser_errors(),
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                # Some programs state a wrong range of cells.
                sheet.reset_dimensions()
                rows = (list(map(_format_value, row)) for row in sheet.values)
                sheets.append([row for row in rows if any(row)])
    return sheets


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()
