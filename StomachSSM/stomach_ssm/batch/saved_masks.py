"""Selecting what a case is fitted to: its listed files, a saved mask, or corrections."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..annotation.consensus import Consensus
from ..annotation.corrections import apply_corrections, list_corrections
from ..io.atomic import compute_checksum
from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord, compute_json_hash, hash_input
from ..io.filenames import SEGMENTATION_FILENAME
from ..scan.confirmation import UNCONFIRMED_FINDING

_STALE_CORRECTION_MESSAGE = (
    f"The case's {SEGMENTATION_FILENAME} was corrected, and its input has changed since. Rename "
    "that file to segment the CT again, or list it as the case's input."
)


@dataclass(frozen=True)
class CaseJob:
    """The `files` to read, the `record` that case.json must match, and the raters' annotation."""

    files: CaseFiles
    record: CaseRecord
    annotation: Consensus = field(default_factory=Consensus)


def plan_case(
    case: CaseFiles,
    annotation: Consensus,
    expected_record: CaseRecord,
    previous_record: CaseRecord | None,
    directory: Path,
    reported_mask_checksums: Collection[int],
) -> CaseJob:
    """Select the case's input. Corrections in its `directory` precede all other files."""
    job = _select_mask(case, expected_record, previous_record, directory, reported_mask_checksums)
    if not (corrections := list_corrections(directory)):
        return replace(job, annotation=annotation)
    files = apply_corrections(job.files, directory)
    if previous_record and not previous_record.has_same_scan(expected_record):
        message = (
            f"The case has {corrections[0].name}, and its input has changed since. Rename that "
            "file to fit the new input."
        )
        files = replace(files, error_message=message)
    record = replace(job.record, correction_hash=compute_json_hash([*map(hash_input, corrections)]))
    if files.scan_path != job.files.scan_path:
        # The reviewer has inspected the mask that they corrected.
        record = replace(record, is_confirmed=True)
    if files.markups_path != case.markups_path:
        annotation = replace(annotation, landmarks={})
    return CaseJob(files, record, annotation)


def _select_mask(
    case: CaseFiles,
    expected_record: CaseRecord,
    previous_record: CaseRecord | None,
    directory: Path,
    reported_mask_checksums: Collection[int],
) -> CaseJob:
    """Select the case's listed file, or the mask that is saved in its `directory`.

    `expected_record.is_confirmed` is the user's request. It confirms a saved mask only if the user
    corrected the mask, or a finished run reported it, as listed in `reported_mask_checksums`.
    """
    if not previous_record:
        return CaseJob(case, expected_record)
    if SEGMENTATION_FILENAME not in previous_record.file_checksums:
        is_confirmed = expected_record.is_confirmed
        if previous_record.has_same_scan(expected_record) and not previous_record.correction_hash:
            # A confirmation lasts with the mask, and does not refit a case that needs none.
            is_flagged = UNCONFIRMED_FINDING.code in previous_record.finding_codes
            is_confirmed = previous_record.is_confirmed or (is_confirmed and is_flagged)
        return CaseJob(case, replace(expected_record, is_confirmed=is_confirmed))
    mask_path = directory / SEGMENTATION_FILENAME
    segmentation_job = CaseJob(case, replace(expected_record, is_confirmed=False))
    if not mask_path.is_file():
        return segmentation_job
    mask_checksum = compute_checksum(mask_path.read_bytes())
    is_corrected = mask_checksum != previous_record.file_checksums[SEGMENTATION_FILENAME]
    has_same_input = previous_record.content_hash == expected_record.content_hash
    if (
        is_corrected
        and not has_same_input
        and previous_record.scan_hash != expected_record.scan_hash
    ):
        return replace(
            segmentation_job, files=replace(case, error_message=_STALE_CORRECTION_MESSAGE)
        )
    was_confirmed = previous_record.is_confirmed and previous_record.mask_checksum == mask_checksum
    is_flagged = previous_record.result_row.get("verdict") != "good"
    is_reviewable = is_corrected or (is_flagged and mask_checksum in reported_mask_checksums)
    is_confirmed = was_confirmed or (expected_record.is_confirmed and is_reviewable)
    if not is_corrected and not (is_confirmed and has_same_input):
        return segmentation_job
    return CaseJob(
        replace(case, scan_path=mask_path.absolute(), label=None, segment=None),
        replace(
            expected_record,
            # Keep the original mask's checksum, so that later runs also detect the correction.
            file_checksums={
                SEGMENTATION_FILENAME: previous_record.file_checksums[SEGMENTATION_FILENAME]
            },
            mask_checksum=mask_checksum,
            is_confirmed=is_confirmed,
        ),
    )
