"""The files that describe a whole batch: batch.json, results.csv and cohort.html."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..annotation.review import REVIEW_COLUMNS, Decision
from ..core.errors import InputError
from ..io.atomic import (
    back_up_if_modified,
    check_output_paths,
    compute_checksum,
    remove_staging_directories,
    translate_write_errors,
    write_bytes_atomically,
    write_text_atomically,
)
from ..io.case_record import CaseRecord, read_versioned_json
from ..io.filenames import (
    BATCH_FORMAT_VERSION,
    BATCH_MARKER_FILENAME,
    BATCH_TABLE_FILENAME,
    COHORT_REPORT_FILENAME,
    SEGMENTATION_FILENAME,
)
from ..io.tables import serialize_csv
from .added_columns import Row, find_absent_rows, merge_added_columns, read_added_columns
from .case_directories import get_directory_stem
from .case_sources import hash_source
from .cohort_report import render_cohort_report
from .renamed_cases import rename_case_directories
from .settings import BatchSettings

# results.csv has this name while a run is unfinished, so that a kill loses no edit.
_PREVIOUS_TABLE_FILENAME = f".previous-{BATCH_TABLE_FILENAME}"
# In batch.json: the user's cells of the cases that are no longer listed, in case they return.
_ABSENT_ROWS_KEY = "absent_rows"
_FIXED_COLUMNS = ("case", "verdict", "findings", "messages", "folder", "input")


@dataclass(frozen=True)
class BatchSummary:
    """The batch-level state of a run.

    `marker` is the content of batch.json. `added_columns` are the columns of `previous_rows` that
    the user added.
    """

    directory: Path
    marker: dict[str, Any]
    added_columns: list[str]
    previous_rows: list[Row]
    table_backup_path: Path | None

    @classmethod
    def from_run_start(
        cls,
        directory: Path,
        source: Path,
        existing_records: Mapping[str, CaseRecord],
        directory_names: Sequence[str],
        new_names: Mapping[str, str],
        overwrite: bool,
    ) -> Self:
        """Start a run, and give the directories of renamed cases their `new_names`.

        `existing_records` are by new name. Raises InputError if they are another batch's results.
        """
        marker = read_versioned_json(directory / BATCH_MARKER_FILENAME)
        source_hash = hash_source(source)
        has_marker = (directory / BATCH_MARKER_FILENAME).exists()
        check_output_paths(
            directory,
            [] if has_marker else [BATCH_TABLE_FILENAME, COHORT_REPORT_FILENAME],
            overwrite,
        )
        unmatched_names = existing_records.keys() - set(directory_names)
        is_other_batch = marker.get("source") != source_hash and _has_other_cases(
            unmatched_names, existing_records.keys(), directory_names
        )
        if is_other_batch and not overwrite:
            raise InputError(
                f"The directory contains another batch's results, such as {min(unmatched_names)}. "
                "Choose another directory, or set `overwrite`.",
                code="output_has_other_batch",
                path=directory,
                parameters=("overwrite",),
            )
        for path in (directory, *directory.glob("*/")):
            remove_staging_directories(path)
        table_path = directory / BATCH_TABLE_FILENAME
        previous_path = directory / _PREVIOUS_TABLE_FILENAME
        # Version 1 of batch.json lists neither the columns nor the masks.
        written_columns = [
            *_FIXED_COLUMNS,
            *(name for record in existing_records.values() for name in record.result_row),
        ]
        marker = {
            "table_checksum": None,
            "columns": list(dict.fromkeys(written_columns)),
            "masks": _list_mask_checksums(directory) if table_path.exists() else [],
            **marker,
            "source": source_hash,
        }
        added_columns: list[str] = []
        previous_rows: list[Row] = []
        latest_path = table_path if table_path.exists() else previous_path
        if has_marker and not is_other_batch and latest_path.exists():
            added_columns, previous_rows = read_added_columns(
                latest_path, [*marker["columns"], *REVIEW_COLUMNS]
            )
            previous_rows += marker.get(_ABSENT_ROWS_KEY, [])
        # An invalid decision is refused while the table is still in place.
        for row in previous_rows:
            Decision.from_row(row.get("case", "a case"), row)
            row["folder"] = new_names.get(name := row.get("folder", ""), name)
        # Other patients may have the same case names, so another batch's table is only backed up.
        expected_checksum = None if is_other_batch else marker["table_checksum"]
        backup_path = back_up_if_modified(table_path, expected_checksum)
        _write_marker(directory, marker)
        # The table and the report exist only while they describe the complete, current batch.
        with translate_write_errors(directory):
            if table_path.exists():
                table_path.replace(previous_path)
            if not previous_rows:
                previous_path.unlink(missing_ok=True)
            (directory / COHORT_REPORT_FILENAME).unlink(missing_ok=True)
        rename_case_directories(new_names, directory)
        return cls(directory, marker, added_columns, previous_rows, backup_path)

    @property
    def reported_mask_checksums(self) -> set[int]:
        """The checksums of the saved masks when a run last finished."""
        return set(self.marker["masks"])

    def write_table_and_report(self, rows: list[Row], settings: BatchSettings) -> list[Row]:
        """Finish the run, and return `rows` with the user's added columns."""
        merged_rows = merge_added_columns(rows, self.added_columns, self.previous_rows)
        content = serialize_csv(merged_rows)
        write_bytes_atomically(
            self.directory / COHORT_REPORT_FILENAME,
            render_cohort_report(rows, settings).encode(errors="replace"),
        )
        write_bytes_atomically(self.directory / BATCH_TABLE_FILENAME, content)
        marker_updates = {
            "table_checksum": compute_checksum(content),
            "columns": list(dict.fromkeys(name for row in rows for name in row)),
            "masks": _list_mask_checksums(self.directory),
        }
        user_columns = [*self.added_columns, *REVIEW_COLUMNS]
        marker = {key: value for key, value in self.marker.items() if key != _ABSENT_ROWS_KEY}
        if absent_rows := find_absent_rows(rows, user_columns, self.previous_rows):
            marker[_ABSENT_ROWS_KEY] = absent_rows
        _write_marker(self.directory, marker | marker_updates)
        (self.directory / _PREVIOUS_TABLE_FILENAME).unlink(missing_ok=True)
        return merged_rows


def _has_other_cases(
    unmatched_names: Set[str], existing_names: Set[str], directory_names: Sequence[str]
) -> bool:
    """Return whether the stored cases are of another batch, rather than removed from this one."""
    new_stems = {get_directory_stem(name) for name in set(directory_names) - existing_names}
    return bool(unmatched_names) and (
        unmatched_names == existing_names
        or not new_stems.isdisjoint(map(get_directory_stem, unmatched_names))
    )


def _list_mask_checksums(directory: Path) -> list[int]:
    return sorted(
        compute_checksum(path.read_bytes()) for path in directory.glob(f"*/{SEGMENTATION_FILENAME}")
    )


def _write_marker(directory: Path, marker: dict[str, Any]) -> None:
    write_text_atomically(
        directory / BATCH_MARKER_FILENAME,
        json.dumps({"format_version": BATCH_FORMAT_VERSION, **marker}),
    )
