"""A reviewer's decision on one case of a batch, as stored in the case's review.json."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..core.errors import InputError
from ..io.atomic import write_text_atomically
from ..io.case_record import CaseRecord
from ..io.read_errors import check_format_version, get_field, translate_read_errors

FORMAT_VERSION = 1
REVIEW_FILENAME = "review.json"
DECISION_COLUMN, REASON_COLUMN = REVIEW_COLUMNS = "review", "review_reason"
ACCEPT, EXCLUDE, CORRECT = DECISIONS = "accept", "exclude", "correct"
# The tables in which a decision can be typed.
RESULTS_TABLE, CASES_TABLE = "results", "cases"


class Decision(NamedTuple):
    """One of `DECISIONS` with its reason. An empty `action` means that there is no decision."""

    action: str = ""
    reason: str = ""

    @classmethod
    def from_text(cls, case_name: str, text: str, reason: str = "") -> Self:
        """Parse a cell such as "Accept" or "exclude: motion". Raises InputError if invalid."""
        if not text.strip():
            return cls()
        match = re.fullmatch(
            r"(accept|exclud|correct)(?:e|ed)?\b[\s:,;-]*(.*)", text.strip(), re.I | re.DOTALL
        )
        if not match:
            raise InputError(
                f"The review of {case_name} is {text!r}. Write {', '.join(DECISIONS)} or nothing "
                f"in the column {DECISION_COLUMN}, or rename that column if it holds other data.",
                code="invalid_review_decision",
            )
        action = next(action for action in DECISIONS if action.startswith(match[1].lower()))
        # The CSV writer prefixes an apostrophe to text that a spreadsheet would evaluate.
        reason = match[2] or reason.strip().removeprefix("'")
        if action == EXCLUDE and not reason:
            raise InputError(
                f"The exclusion of {case_name} has no reason. Give one; in a table, it goes in the "
                f"column {REASON_COLUMN}.",
                code="missing_exclusion_reason",
            )
        return cls(action, reason)

    @classmethod
    def from_row(cls, case_name: str, row: Mapping[str, str]) -> Self | None:
        """Parse a table's row; None if it has no review column. Raises as `from_text`."""
        cells = {normalize_heading(heading): cell for heading, cell in row.items()}
        if DECISION_COLUMN not in cells:
            return None
        return cls.from_text(case_name, cells[DECISION_COLUMN], cells.get(REASON_COLUMN, ""))

    def format_exclusion(self) -> str:
        """Return why the decision keeps the case out of analyses, or "" if it does not."""
        prefix = {EXCLUDE: "Excluded in review", CORRECT: "Awaiting correction"}.get(self.action)
        return ": ".join(filter(None, (prefix, self.reason))) if prefix else ""


@dataclass(frozen=True)
class Review:
    """A `decision` with the input and the findings for which it was made.

    `table_cells` has the decision last seen in each table. Only a changed cell is a new decision,
    so an unchanged cell never renews one that has lapsed.
    """

    decision: Decision = field(default_factory=Decision)
    input_hash: str = ""
    finding_codes: tuple[str, ...] = ()
    table_cells: Mapping[str, Decision] = field(default_factory=dict)

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read review.json, or return an empty review. Raises InputError if it is damaged."""
        if not (path := directory / REVIEW_FILENAME).is_file():
            return cls()
        with translate_read_errors(path, "a review", "Delete it, and review the case again."):
            return cls.from_dict(json.loads(path.read_bytes()))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the contents of review.json. Call it inside `translate_read_errors`."""
        check_format_version(get_field(document, "format_version", int), FORMAT_VERSION)
        return cls(
            Decision.from_text("this case", document["decision"], document["reason"]),
            get_field(document, "input_hash", str),
            tuple(get_field(document, "findings", list)),
            {table: Decision(*cells) for table, cells in document["table_cells"].items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of review.json. The keys belong to its format version."""
        return {
            "format_version": FORMAT_VERSION,
            "decision": self.decision.action,
            "reason": self.decision.reason,
            "input_hash": self.input_hash,
            "findings": self.finding_codes,
            "table_cells": self.table_cells,
        }

    def write_file(self, directory: Path) -> None:
        """Store the review in a case's `directory`, if it differs. Raises InputError on failure."""
        if self != Review.from_directory(directory):
            write_text_atomically(directory / REVIEW_FILENAME, json.dumps(self.to_dict(), indent=2))

    def get_decision(self, record: CaseRecord) -> Decision:
        """Return the decision, or an empty one if it has lapsed for the case in `record`.

        It lapses if the input has changed. An acceptance also lapses if a finding is new.
        """
        is_valid = self.input_hash == record.input_hash and (
            self.decision.action != ACCEPT or set(record.finding_codes) <= set(self.finding_codes)
        )
        return self.decision if is_valid else Decision()

    def with_decision(self, decision: Decision, record: CaseRecord) -> Self:
        """Return a copy with `decision`, made for the case as `record` describes it."""
        return replace(
            self,
            decision=decision,
            input_hash=record.input_hash,
            finding_codes=record.finding_codes,
        )

    def with_table_cell(self, table: str, cell: Decision | None, record: CaseRecord) -> Self:
        """Return a copy that adopts `cell` as the decision, if it has changed in `table`."""
        if cell is None or cell == self.table_cells.get(table, Decision()):
            return self
        updated = replace(self, table_cells={**self.table_cells, table: cell})
        # Emptying a cell withdraws only the decision that the cell held.
        if not cell.action and self.decision != self.table_cells[table]:
            return updated
        return updated.with_decision(cell, record)


def normalize_heading(heading: str) -> str:
    """Return `heading` in the spelling of `REVIEW_COLUMNS`."""
    return heading.casefold().replace(" ", "_")
