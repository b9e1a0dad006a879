"""The results of checks, and the verdict that follows from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

Severity = Literal["note", "check", "failed"]
Verdict = Literal["good", "check", "failed"]


@dataclass(frozen=True)
class Finding:
    """The result of one check. `code` is stable, for programs; `message` is for a clinician."""

    code: str
    severity: Severity
    message: str

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(document["code"], document["severity"], document["message"])

    def to_dict(self) -> dict[str, str]:
        """Return the stored form, as in fit.json, sleeve.json, comparison.json and scenes."""
        return {"code": self.code, "severity": self.severity, "message": self.message}


def sort_by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return `findings` in descending order of severity. The sort is stable."""
    return tuple(sorted(findings, key=lambda finding: -get_args(Severity).index(finding.severity)))


def compute_verdict(findings: Iterable[Finding]) -> Verdict:
    """Return the highest severity among `findings`, or "good" if all are notes."""
    severities = {finding.severity for finding in findings}
    if "failed" in severities:
        return "failed"
    return "check" if "check" in severities else "good"


def get_warning_messages(findings: Iterable[Finding]) -> list[str]:
    """Return the messages of the findings whose severity is above "note"."""
    return [finding.message for finding in findings if finding.severity != "note"]
