"""Finding a stored case's input. A batch stores only hashes, since a path can name a patient."""

from itertools import chain
from pathlib import Path

from ..core.errors import InputError
from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord, compute_json_hash, read_versioned_json
from ..io.filenames import BATCH_MARKER_FILENAME
from .case_directories import get_directory_stem, sanitize_name
from .cases import discover_cases


def hash_source(source: Path) -> str:
    """Return the hash by which batch.json identifies its directory or table of cases."""
    return compute_json_hash(str(source.resolve()))


def find_case_files(case_directory: Path, source: Path | None = None) -> CaseFiles:
    """Return the case in `source` whose content was fitted in `case_directory`.

    Without `source`, it is searched for near the batch. Raises InputError if nothing matches.
    """
    record, stem = (
        CaseRecord.from_directory(case_directory),
        get_directory_stem(case_directory.name),
    )
    for case in discover_cases(source or _find_source(case_directory.resolve().parent)):
        if (
            record
            and sanitize_name(case.name) == stem
            and record.has_same_scan(CaseRecord.from_case(case))
        ):
            return case
    raise InputError(
        f"None of the cases has the input that {case_directory.name} was fitted to. Choose the "
        "batch's own cases, or run the batch again.",
        code="case_input_not_found",
    )


def _find_source(batch_directory: Path) -> Path:
    expected_hash = read_versioned_json(batch_directory / BATCH_MARKER_FILENAME).get("source")
    parent = batch_directory.parent
    for path in chain([parent], parent.glob("*"), parent.glob("*/*.csv")):
        if hash_source(path) == expected_hash:
            return path
    raise InputError(
        "The batch's cases are not next to its results. Choose their directory or table.",
        code="batch_source_not_found",
    )
