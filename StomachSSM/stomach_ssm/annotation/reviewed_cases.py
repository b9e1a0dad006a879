"""The cases of a finished batch with their review decisions, for every consumer of decisions."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..core.errors import InputError
from ..io.case_record import CaseRecord
from ..io.filenames import BATCH_TABLE_FILENAME
from ..io.locks import lock_output_directory
from ..io.read_errors import guard_file_read
from ..io.tables import read_table
from .review import ACCEPT, RESULTS_TABLE, Decision, Review

_EMPTY_RECORD = CaseRecord("", "", "")


@dataclass(frozen=True, eq=False)
class ReviewedCase:
    """A `row` of results.csv. A case without a fit has no `directory` and no stored review.

    `review` includes an edit of the row that no batch run has stored yet.
    """

    row: dict[str, str]
    directory: Path | None
    record: CaseRecord
    review: Review

    @classmethod
    def from_row(cls, batch_directory: Path, row: dict[str, str]) -> Self:
        """Read the files of the row's case. Raises InputError if a decision is invalid."""
        directory = _find_case_directory(batch_directory, row["folder"])
        record = (directory and CaseRecord.from_directory(directory)) or _EMPTY_RECORD
        review = Review.from_directory(directory) if directory else Review()
        cell = Decision.from_row(row.get("case") or row["folder"], row)
        return cls(row, directory, record, review.with_table_cell(RESULTS_TABLE, cell, record))

    @property
    def name(self) -> str:
        """The name of the case's directory, which is unique, or else that of the case."""
        return self.directory.name if self.directory else self.row.get("case", "").removeprefix("'")

    @property
    def decision(self) -> Decision:
        """The decision in force, which is empty if there is none or it has lapsed."""
        return self.review.get_decision(self.record)

    @property
    def has_lapsed_decision(self) -> bool:
        """Whether a decision was made for another input or other findings."""
        return self.decision != self.review.decision

    @property
    def is_listed_for_review(self) -> bool:
        """Whether the case is flagged, or has or had a decision."""
        return self.row["verdict"] != "good" or bool(self.review.decision.action)

    def check_decision(self, decision: Decision) -> None:
        """Raise InputError if `decision` cannot be stored for this case."""
        if not self.directory or (decision.action == ACCEPT and self.row["verdict"] == "failed"):
            raise InputError(
                f"The case {self.name} has failed, so no analysis can use it. Correct its input, "
                "and run the batch again.",
                code="failed_case_not_reviewable",
            )

    def store_decision(self, decision: Decision) -> Self:
        """Write `decision` to review.json, and return the updated case.

        Raises InputError as `check_decision`, or if a batch is running or has refitted the case.
        """
        self.check_decision(decision)
        assert self.directory
        with lock_output_directory(self.directory.parent):
            if (CaseRecord.from_directory(self.directory) or _EMPTY_RECORD) != self.record:
                raise InputError(
                    f"The case {self.name} was fitted again meanwhile. Review the new fit.",
                    code="case_refitted",
                )
            review = self.review.with_decision(decision, self.record)
            review.write_file(self.directory)
        return replace(self, review=review)


def read_reviewed_cases(batch_directory: Path) -> list[ReviewedCase]:
    """Return one case per row of results.csv. Raises InputError unless the batch is finished."""
    path = batch_directory / BATCH_TABLE_FILENAME
    if not path.is_file():
        raise InputError(
            f"The directory has no {BATCH_TABLE_FILENAME}. Give the output directory of a batch, "
            "and run the batch again if it was interrupted.",
            code="batch_not_finished",
            path=batch_directory,
        )
    with guard_file_read(path, "a batch's table"):
        rows = read_table(path, lambda cells: {"folder", "verdict"} <= set(cells))[1]
    if not rows:
        raise InputError(
            "The table has no cases, or lacks the column folder or verdict. Run the batch again.",
            code="invalid_batch_table",
            path=path,
        )
    return [ReviewedCase.from_row(batch_directory, row) for row in rows]


def _find_case_directory(batch_directory: Path, cell: str) -> Path | None:
    if not (name := Path(cell).name):
        return None
    # The CSV writer escapes a formula with an apostrophe, and a spreadsheet drops leading zeros.
    candidates = [name, name.removeprefix("'")]
    if name.isdecimal():
        candidates += ["0" * count + name for count in range(1, 12)]
    paths = (batch_directory / candidate for candidate in candidates)
    return next((path for path in paths if path.is_dir()), batch_directory / name)
