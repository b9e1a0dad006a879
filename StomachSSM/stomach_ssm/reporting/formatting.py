"""Text formatting of results, shared by the command, the reports and the Slicer module."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.findings import Finding, compute_verdict
from ..measurement.definitions import MEASUREMENT_DEFINITIONS
from ..model.training_statistics import PERCENTILE_LEVELS


def format_volume(measurements: Mapping[str, Any]) -> str:
    """Format the volume of `Fit.measurements`, with its interval if the scan was completed."""
    if "seen_volume_ml" not in measurements:
        return "{volume_ml:.0f} ml".format(**measurements)
    return (
        "about {volume_ml:.0f} ml (90% interval {volume_low_ml:.0f} to {volume_high_ml:.0f}), "
        "of which {seen_volume_ml:.0f} ml were seen"
    ).format(**measurements)


def format_percentile(percentile: float | None) -> str:
    """Format a percentile, as an inequality at or beyond the limits of `PERCENTILE_LEVELS`."""
    if percentile is None:
        return ""
    if percentile <= PERCENTILE_LEVELS[0]:
        return f"≤{PERCENTILE_LEVELS[0]:g}"
    if percentile >= PERCENTILE_LEVELS[-1]:
        return f"≥{PERCENTILE_LEVELS[-1]:g}"
    return f"{percentile:.0f}"


def format_verdict_lines(findings: Sequence[Finding]) -> list[str]:
    """Return one line for the verdict, and an indented line for each finding."""
    return [
        f"Verdict: {compute_verdict(findings)}",
        *(f"  {finding.severity}: {finding.message}" for finding in findings),
    ]


def format_change_row(row: Mapping[str, Any]) -> str:
    """Format one of `Comparison.rows`, with its corrected p-value if it has one."""
    definition = MEASUREMENT_DEFINITIONS[row["measurement"]]
    first, second = definition.format_value(row["first"]), definition.format_value(row["second"])
    text = f"{definition.label}: {first} to {second}"
    return f"{text}, corrected p {row['p_corrected']:.3f}" if "p_corrected" in row else text
