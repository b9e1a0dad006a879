"""The review decisions and corrections of earlier batches, applied to training scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..annotation.corrections import apply_corrections
from ..annotation.review import ACCEPT, REVIEW_FILENAME
from ..annotation.reviewed_cases import ReviewedCase, read_reviewed_cases
from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord, read_case_records
from ..io.filenames import BATCH_MARKER_FILENAME, BATCH_TABLE_FILENAME


@dataclass(frozen=True)
class ReviewedScan:
    """A scan's `original` files, and the `files` to read once corrections are applied.

    `accepted_codes` are the findings that a reviewer accepted; None if the scan was not accepted.
    """

    original: CaseFiles
    files: CaseFiles
    exclusion_reason: str = ""
    accepted_codes: tuple[str, ...] | None = None


def apply_reviews(
    cases: Sequence[CaseFiles], scans_directory: Path, review_directory: Path | None = None
) -> list[ReviewedScan]:
    """Match `cases` by content with the batch in `review_directory`, and apply its decisions.

    By default, every batch inside `scans_directory` or next to it is used. Raises InputError if a
    batch of these scans is unfinished or has an invalid decision.
    """
    directories = [review_directory] if review_directory else _find_batches(scans_directory)
    if not directories:
        return [ReviewedScan(case, case) for case in cases]
    records = [CaseRecord.from_case(case) for case in cases]
    reviewed_cases = [
        reviewed
        for directory in directories
        if review_directory or _has_any_scan(directory, records)
        for reviewed in read_reviewed_cases(directory)
    ]
    return [
        _apply_decisions(
            case, [item for item in reviewed_cases if item.record.has_same_scan(record)]
        )
        for case, record in zip(cases, records, strict=True)
    ]


def _find_batches(scans_directory: Path) -> list[Path]:
    directory = scans_directory.resolve()
    return [
        batch
        for parent in (directory, directory.parent)
        for batch in sorted(path.parent for path in parent.glob(f"[!.]*/{BATCH_MARKER_FILENAME}"))
        if (batch / BATCH_TABLE_FILENAME).exists() or any(batch.glob(f"*/{REVIEW_FILENAME}"))
    ]


def _has_any_scan(batch_directory: Path, records: Sequence[CaseRecord]) -> bool:
    stored_records = read_case_records(batch_directory).values()
    return any(stored.has_same_scan(record) for stored in stored_records for record in records)


def _apply_decisions(case: CaseFiles, matches: list[ReviewedCase]) -> ReviewedScan:
    # Among copies of one scan, the reviewer may have excluded only the duplicate.
    same_name = [match for match in matches if match.row.get("input") == case.scan_path.name]
    files, accepted_codes = case, None
    for match in same_name or matches:
        assert match.directory
        if reason := match.decision.format_exclusion():
            return ReviewedScan(case, case, f"{reason} (in {match.directory.parent.name}).")
        files = apply_corrections(files, match.directory)
        if match.decision.action == ACCEPT:
            accepted_codes = match.review.finding_codes
    return ReviewedScan(case, files, files.error_message, accepted_codes)
