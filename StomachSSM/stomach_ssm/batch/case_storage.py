"""Writing one case's results and its record, preserving the files that the user edited."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..io.atomic import (
    back_up_if_modified,
    check_output_paths,
    compute_checksum,
    stage_output_files,
    write_bytes_atomically,
    write_files,
)
from ..io.case_record import CaseRecord
from ..io.filenames import (
    CASE_RECORD_FILENAME,
    RESULT_FILENAMES,
    SEGMENTATION_FILENAME,
    THUMBNAIL_FILENAME,
)
from .case_task import CaseFailure, CaseOutcome, CaseResult


def store_case_result(
    result: CaseResult,
    directory: Path,
    expected_record: CaseRecord,
    previous_record: CaseRecord | None,
    input_paths: Set[Path],
    overwrite: bool,
) -> CaseOutcome:
    """Write `result` and its case.json to `directory`, and return `result`.

    Returns a CaseFailure instead if that would replace one of the resolved `input_paths`, or a file
    that no batch wrote. Raises InputError if a write fails.
    """
    filenames = [THUMBNAIL_FILENAME, *RESULT_FILENAMES]
    # A saved mask that the case was fitted to is an input, not an output.
    if expected_record.mask_checksum is None:
        filenames.insert(0, SEGMENTATION_FILENAME)
    has_record = (directory / CASE_RECORD_FILENAME).exists()
    try:
        check_output_paths(directory, filenames, overwrite or has_record)
    except InputError as error:
        return CaseFailure("refused", error)
    if not input_paths.isdisjoint((directory / filename).resolve() for filename in filenames):
        return CaseFailure(
            "refused",
            f"The results would replace an input in {directory.name}. Copy that file elsewhere.",
        )
    # An earlier release left an unfinished record without checksums; its files are not user edits.
    if previous_record and previous_record.file_checksums:
        for filename in filenames:
            back_up_if_modified(directory / filename, previous_record.file_checksums.get(filename))
    checksums = {filename: compute_checksum(content) for filename, content in result.files.items()}
    record = replace(
        expected_record,
        file_checksums=expected_record.file_checksums | checksums,
        result_row=result.row,
        is_confirmed=expected_record.is_confirmed and SEGMENTATION_FILENAME not in result.files,
    )
    # The unfinished record reserves the directory for this case until all files are written.
    # A file that matches neither its old nor its pending checksum was then edited by the user.
    base_record = previous_record or expected_record
    unfinished_record = replace(
        base_record,
        source_hash=expected_record.source_hash,
        settings_hash="",
        file_checksums=checksums | base_record.file_checksums,
        pending_checksums=checksums,
    )
    write_case_record(unfinished_record, directory)
    with stage_output_files(directory, filenames, overwrite=True) as staging_directory:
        write_files(result.files, staging_directory)
    write_case_record(record, directory)
    return result


def write_case_record(record: CaseRecord, directory: Path) -> None:
    """Create or replace case.json in `directory`. Raises InputError if the write fails."""
    write_bytes_atomically(directory / CASE_RECORD_FILENAME, record.to_bytes())
