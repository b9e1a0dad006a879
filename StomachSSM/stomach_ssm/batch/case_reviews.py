"""Keeping each case's review.json consistent with the review columns of both tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..annotation.review import CASES_TABLE, EXCLUDE, RESULTS_TABLE, Decision, Review
from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord, get_input_name
from .added_columns import Row, match_edited_rows


@dataclass(frozen=True)
class CaseReview:
    """The `review` of the case in `directory`, and the case table's `cell` for it."""

    directory: Path
    review: Review
    cell: Decision | None

    @classmethod
    def from_run_start(
        cls,
        case: CaseFiles,
        directory: Path,
        edited_row: Row | None,
        previous_record: CaseRecord | None,
        expected_record: CaseRecord,
    ) -> Self:
        """Store the edits of both tables. They refer to the results that the reviewer has seen."""
        review, cell = Review.from_directory(directory), parse_case_decision(case)
        if edited_row:
            seen_record = (edited_row.get("folder") and previous_record) or expected_record
            edit = Decision.from_row(case.name, edited_row)
            review = review.with_table_cell(RESULTS_TABLE, edit, seen_record)
        if previous_record and previous_record.result_row:
            # An exclusion that arrives together with a new input is meant for that input.
            is_new_input = previous_record.content_hash != expected_record.content_hash
            if not (is_new_input and cell and cell.action == EXCLUDE):
                review = review.with_table_cell(CASES_TABLE, cell, previous_record)
        review.write_file(directory)
        return cls(directory, review, cell)

    def finish_case(self, record: CaseRecord) -> Self:
        """Store a decision of the case table that preceded the result in `record`."""
        review = self.review.with_table_cell(CASES_TABLE, self.cell, record)
        review.write_file(self.directory)
        return replace(self, review=review)

    def store_written_cell(self, decision: Decision) -> None:
        """Record that results.csv now shows `decision`, so that a later edit is detected."""
        if self.review != Review():
            cells = {**self.review.table_cells, RESULTS_TABLE: decision}
            replace(self.review, table_cells=cells).write_file(self.directory)


def parse_case_decision(case: CaseFiles) -> Decision | None:
    """Return the decision in the case table, if it has that column. Raises InputError."""
    return Decision.from_row(case.name, case.extra_columns)


def find_edited_rows(
    cases: Sequence[CaseFiles], directory_names: Sequence[str], previous_rows: list[Row]
) -> list[Row | None]:
    """Return each case's row of the previous results.csv, or None for a new case."""
    keys = [
        {"case": case.name, "folder": name, "input": get_input_name(case.scan_path)}
        for case, name in zip(cases, directory_names, strict=True)
    ]
    return match_edited_rows(keys, previous_rows)
