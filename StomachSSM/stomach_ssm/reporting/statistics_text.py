"""Text that describes statistical results, for the command, the pages and the Slicer module."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.version import __version__
from ..measurement.definitions import MEASUREMENT_DEFINITIONS
from ..statistics.settings import SHAPE_OUTCOME, SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from ..statistics.result import Analysis


def format_p_value(p: float) -> str:
    """Format `p` with three decimals, or as an inequality below 0.001."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def format_number(value: float | None) -> str:
    """Format `value` with three significant digits and no exponent; None gives ""."""
    if value is None:
        return ""
    return np.format_float_positional(round(value, 9), 3, fractional=False, trim="-")


def format_outcome(outcome: str) -> str:
    """Return the label and unit of an `outcome` of tests.csv."""
    if outcome == SHAPE_OUTCOME:
        return "Shape as a whole, mm RMS"
    return f"{MEASUREMENT_DEFINITIONS[outcome].label}, {MEASUREMENT_DEFINITIONS[outcome].unit}"


def format_estimate(row: Mapping[str, Any]) -> str:
    """Format the `estimate` of a row of tests.csv or contrasts.csv, with its interval."""
    estimate, low, high = (format_number(row[key]) for key in ("estimate", "ci_low", "ci_high"))
    return f"{estimate} ({low} to {high})" if low else estimate


def format_analysis_lines(analysis: Analysis) -> list[str]:
    """Return the findings, and for each term the shape tests and the significant measurements."""
    lines = [f"{len(analysis.case_names)} cases used, {len(analysis.exclusions)} left out."]
    lines += [f"  {finding.severity}: {finding.message}" for finding in analysis.findings]
    for row in analysis.rows:
        p_text = format_p_value(row["p_adjusted"])
        if row["outcome"] == SHAPE_OUTCOME:
            share = analysis.effect_maps[row["term"]].is_significant.mean()
            lines.append(f"{row['term']}: shape p {p_text}; {share:.1%} of the wall significant")
        elif row["p_adjusted"] <= SIGNIFICANCE_LEVEL:
            parts = (format_estimate(row), row["contrast"], f"adjusted p {p_text}")
            lines.append(f"  {format_outcome(row['outcome'])}: {', '.join(filter(None, parts))}")
    return lines


def format_methods(analysis: Analysis) -> str:
    """Return a methods paragraph with the settings of `analysis`."""
    settings, design = analysis.settings, analysis.design
    terms_by_kind: dict[str, list[str]] = {"within": [], "between": [], "independent": []}
    for test in analysis.tests:
        if test.outcome == SHAPE_OUTCOME:
            terms_by_kind[test.stratum.kind].append(test.term.name)
    within, between = (", ".join(terms_by_kind[kind]) for kind in ("within", "between"))
    references = [
        f"{entry.levels[0]} for {entry.name}"
        for entry in design.covariates.values()
        if entry.levels
    ]
    scaling = (
        "after scaling to a common centroid size" if settings.remove_size else "without scaling"
    )
    sentences = [
        f"A statistical shape model (stomach-ssm {__version__}) was fitted to each segmentation, "
        f"giving {len(analysis.mean_surface.vertices):,} corresponding vertices.",
        f"Of {len(analysis.case_rows)} cases, {len(analysis.case_names)} were analysed, from "
        f"{analysis.subject_indices.max() + 1} patients.",
        "Fits that the quality checks flagged were included unless excluded in review."
        if settings.include_flagged
        else "Fits that the quality checks flagged were used only if accepted in review.",
        f"Each outcome was modelled by least squares as {design.formula.text}, with type II F "
        f"tests (statsmodels {version('statsmodels')}).",
        references and f"The reference levels were {', '.join(references)}.",
        within
        and f"Terms that vary within patients ({within}) were tested with an intercept for each "
        "patient, and permuted within patients.",
        between
        and f"Terms that vary between patients ({between}) were tested on each patient's mean, "
        "and whole patients were permuted.",
        "Estimates have 95% confidence intervals, and effect sizes are partial eta squared.",
        f"For each term, the p-values of the {len(analysis.measurements)} measurements were "
        f"adjusted by the step-down maximum-F method, with {settings.permutation_count:,} random "
        "rotations of the residuals, bounded by Holm's correction.",
        f"The surfaces were aligned by generalised Procrustes analysis, {scaling}.",
        "Shape as a whole was tested by Procrustes ANOVA, and displacement along the mean "
        "surface's normals at each vertex with correction by the maximum F, both with "
        f"{settings.permutation_count:,} Freedman-Lane permutations (seed {settings.seed}).",
        "For each term, the measurements, the shape and the vertices were separate families, each "
        f"with a family-wise error rate of {SIGNIFICANCE_LEVEL}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)
