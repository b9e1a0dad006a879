"""The result of a batch run, and its text summary."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..annotation.consensus import Consensus
from ..annotation.review import DECISION_COLUMN
from ..io.case_discovery import CaseFiles, find_unpaired_markups
from ..io.filenames import BATCH_TABLE_FILENAME, COHORT_REPORT_FILENAME

VERDICTS = ("good", "check", "failed")


@dataclass(frozen=True)
class BatchResult:
    """The `rows` of results.csv, of which `reused_count` come from a previous run.

    `table_backup_path` is the copy of the previous results.csv, if the user had edited it.
    `annotations` has one entry per case. `lapsed_case_names` lost their review decision.
    """

    source: Path
    output_directory: Path
    cases: list[CaseFiles]
    rows: list[dict[str, Any]]
    reused_count: int
    table_backup_path: Path | None
    added_columns: list[str]
    annotations: list[Consensus]
    lapsed_case_names: list[str]

    @property
    def verdict_counts(self) -> Counter[str]:
        """The number of cases with each verdict."""
        return Counter(row["verdict"] for row in self.rows)

    def format_summary(self) -> list[str]:
        """Return the lines that report failed cases, unused files, counts and output paths."""
        lines = [
            f"Failed {row['case']}: {row['messages']}"
            for row in self.rows
            if row["verdict"] == "failed"
        ]
        if self.source.is_dir():
            lines += [
                f"Not used: {path.name}, since its name matches no single scan."
                for path in find_unpaired_markups(self.source.absolute(), self.cases)
            ]
        if self.table_backup_path:
            lines.append(
                f"The earlier {BATCH_TABLE_FILENAME} is saved as {self.table_backup_path.name}."
            )
        if self.added_columns:
            lines.append(f"Added columns, kept by case: {', '.join(self.added_columns)}.")
        counts = ", ".join(f"{self.verdict_counts[verdict]} {verdict}" for verdict in VERDICTS)
        verb = "was" if self.reused_count == 1 else "were"
        return [
            *lines,
            *self._format_review_lines(),
            f"{_format_case_count(len(self.rows))}: {counts}. "
            f"{self.reused_count} {verb} kept from an earlier run.",
            f"Table: {self.output_directory / BATCH_TABLE_FILENAME}",
            f"Report: {self.output_directory / COHORT_REPORT_FILENAME}",
        ]

    def _format_review_lines(self) -> list[str]:
        lines = []
        if raters := sorted({name for entry in self.annotations for name in entry.rater_names}):
            case_count = sum(bool(entry.rater_names) for entry in self.annotations)
            method = ", averaged" if len(raters) > 1 else ""
            lines.append(
                f"Annotations of {_format_case_count(case_count)}, by {', '.join(raters)}{method}."
            )
        if self.lapsed_case_names:
            lines.append(
                "Review decisions that lapsed, since the input or the findings changed: "
                f"{', '.join(self.lapsed_case_names)}."
            )
        if pending_count := sum(
            row["verdict"] == "check" and not row[DECISION_COLUMN] for row in self.rows
        ):
            lines.append(
                f"Cases to review: {pending_count}. Write accept, exclude or correct in the column "
                f"{DECISION_COLUMN} of {BATCH_TABLE_FILENAME}."
            )
        return lines


def _format_case_count(count: int) -> str:
    return f"{count} case" if count == 1 else f"{count} cases"
