"""The assignment of a directory to each case of a batch."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count
from operator import attrgetter

from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord
from ..io.filenames import (
    BATCH_MARKER_FILENAME,
    BATCH_TABLE_FILENAME,
    COHORT_REPORT_FILENAME,
)

_MAX_NAME_LENGTH = 50
_RESERVED_NAMES = (BATCH_MARKER_FILENAME, BATCH_TABLE_FILENAME, COHORT_REPORT_FILENAME)
_WINDOWS_DEVICE_PATTERN = r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


def assign_directory_names(
    cases: Sequence[CaseFiles],
    expected_records: Sequence[CaseRecord],
    existing_records: Mapping[str, CaseRecord],
) -> list[str]:
    """Return a directory name for each case, unique even on a case-insensitive file system.

    A case keeps its name in `existing_records`, also after its input was moved.
    """
    stems = [sanitize_name(case.name) for case in cases]
    names = [""] * len(cases)
    unassigned_records = dict(existing_records)
    for get_hash in (attrgetter("source_hash"), attrgetter("content_hash")):
        names_by_key = {
            (get_directory_stem(name), get_hash(record)): name
            for name, record in unassigned_records.items()
        }
        for index, (stem, record) in enumerate(zip(stems, expected_records, strict=True)):
            if not names[index] and (name := names_by_key.pop((stem, get_hash(record)), "")):
                names[index] = name
                del unassigned_records[name]
    used_names = set(map(_normalize_name, [*existing_records, *_RESERVED_NAMES]))
    for index, stem in enumerate(stems):
        if not names[index]:
            candidates = (stem if ordinal == 1 else f"{stem}~{ordinal}" for ordinal in count(1))
            names[index] = next(
                name for name in candidates if _normalize_name(name) not in used_names
            )
            used_names.add(_normalize_name(names[index]))
    return names


def get_directory_stem(directory_name: str) -> str:
    """Return `directory_name` without the ordinal that separates cases of one name."""
    return directory_name.partition("~")[0]


def sanitize_name(name: str) -> str:
    """Return a directory name that is valid on all platforms and contains no `~`."""
    name = re.sub(r'[<>:"/\\|?*~\x00-\x1f]', "_", name)[:_MAX_NAME_LENGTH].strip(" .") or "case"
    return f"_{name}" if re.fullmatch(_WINDOWS_DEVICE_PATTERN, name, re.IGNORECASE) else name


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
