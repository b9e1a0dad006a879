"""Moving a case's results, corrections and review along when the case gets a new name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..io.atomic import translate_write_errors
from ..io.case_record import CaseRecord


def find_renamed_cases(
    directory_names: Sequence[str],
    expected_records: Sequence[CaseRecord],
    existing_records: Mapping[str, CaseRecord],
    output_directory: Path,
) -> dict[str, str]:
    """Return the new directory name by old name, for each input that is listed under a new name."""
    assigned_names = set(directory_names)
    unassigned = {
        name: record.content_hash
        for name, record in existing_records.items()
        if name not in assigned_names
    }
    new_names = {
        record.content_hash: name
        for name, record in zip(directory_names, expected_records, strict=True)
        if not (output_directory / name).exists()
    }
    counts = Counter([*unassigned.values(), *(record.content_hash for record in expected_records)])
    return {
        old_name: new_names[content_hash]
        for old_name, content_hash in unassigned.items()
        if content_hash in new_names and counts[content_hash] == 2
    }


def rename_case_directories(new_names: Mapping[str, str], output_directory: Path) -> None:
    """Apply the result of `find_renamed_cases`. Raises InputError if a rename fails."""
    with translate_write_errors(output_directory):
        for old_name, new_name in new_names.items():
            (output_directory / old_name).rename(output_directory / new_name)
