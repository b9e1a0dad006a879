"""Printing the results of subcommands. Import it inside a handler: it loads NumPy."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.findings import Finding
from ..fitting.result import Fit
from ..reporting.formatting import format_verdict_lines, format_volume
from ..scan.confirmation import UNCONFIRMED_FINDING

_REJECTED_LANDMARK_CODES = ("landmark_misplaced", "landmarks_swapped", "landmark_off_surface")


def print_findings(findings: Sequence[Finding]) -> None:
    """Print the verdict, the findings, and the flags that resolve them."""
    print(*format_verdict_lines(findings), sep="\n")
    print_finding_hints(finding.code for finding in findings)


def print_finding_hints(finding_codes: Iterable[str]) -> None:
    """Print the flags that resolve these findings, whose own messages name no flag."""
    codes = set(finding_codes)
    if not codes.isdisjoint(_REJECTED_LANDMARK_CODES):
        print("If the landmarks are correct, fit again with --enforce-landmarks.")
    if UNCONFIRMED_FINDING.code in codes:
        print("To confirm a flagged segmentation after review, fit it again with --confirmed.")


def print_fit_summary(fit: Fit, output_directory: Path) -> None:
    """Print the findings, mean distances, volume and report path of `fit`."""
    print_findings(fit.findings)
    print(f"Mean distance, {len(fit.beta)} modes: {fit.distances.symmetric_mean_mm:.2f} mm")
    if fit.refined_distances:
        print(f"Mean distance, refined: {fit.refined_distances.symmetric_mean_mm:.2f} mm")
    if fit.measurements:
        print(f"Volume: {format_volume(fit.measurements)}")
    print(f"Report: {output_directory / 'report.html'}")
