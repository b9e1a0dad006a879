"""Linear models of the measurements, fitted by statsmodels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space
from statsmodels.regression.linear_model import OLS

from ..core.arrays import FloatArray
from .design import Term
from .permutation import compute_p_values
from .settings import SIGNIFICANCE_LEVEL
from .strata import Stratum

_ROTATION_CHUNK_SIZE = 500


class Contrast(NamedTuple):
    """An estimate with its 95% interval. `p_holm` is adjusted over one test's contrasts."""

    label: str
    estimate: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float

    def to_dict(self) -> dict[str, Any]:
        """Return its columns of contrasts.csv."""
        return {
            "contrast": self.label,
            "estimate": self.estimate,
            "ci_low": self.ci_low,
            "ci_high": self.ci_high,
            "p": self.p,
            "p_holm": self.p_holm,
        }


@dataclass(frozen=True)
class TermTest:
    """The test of one term for one outcome. `effect_size` is partial eta squared."""

    outcome: str
    term: Term
    stratum: Stratum
    effect_size: float
    p: float
    p_adjusted: float
    contrasts: tuple[Contrast, ...] = ()
    shape_displacement_mm: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the row of tests.csv. A term with several contrasts has no single estimate."""
        contrast = self.contrasts[0] if len(self.contrasts) == 1 else None
        term_df, error_df = len(self.term.columns), self.stratum.error_df
        return {
            "outcome": self.outcome,
            "term": self.term.name,
            "n": int(self.stratum.visit_counts.sum()),
            "estimate": contrast.estimate if contrast else self.shape_displacement_mm,
            "ci_low": contrast.ci_low if contrast else None,
            "ci_high": contrast.ci_high if contrast else None,
            "effect_size": self.effect_size,
            "p": self.p,
            "p_adjusted": self.p_adjusted,
            "contrast": next(iter(self.term.contrasts)) if term_df == 1 else "",
            "f": float(compute_f_statistics(self.effect_size, term_df, error_df)),
            "term_df": term_df,
            "error_df": error_df,
            "subject_count": len(self.stratum.visit_counts),
            "stratum": self.stratum.kind,
        }


def compute_f_statistics(effect_sizes: Any, term_df: int, error_df: int) -> FloatArray:
    """Convert partial eta squared to F."""
    return effect_sizes / np.maximum(1 - effect_sizes, 1e-15) * error_df / term_df


def run_measurement_tests(
    stratum: Stratum,
    term: Term,
    measurements: Mapping[str, FloatArray],
    rotation_count: int,
    rng: np.random.Generator,
) -> list[TermTest]:
    """Test `term` for each of the (N,) `measurements`, which are corrected as one family."""
    columns, basis = stratum.adjusted_columns[term.name], stratum.basis
    nuisance = basis @ null_space(np.linalg.qr(columns)[0].T @ basis)
    values = stratum.project_values(np.column_stack(list(measurements.values())))
    tests = [
        _fit_measurement(name, outcome, np.hstack([columns, nuisance]), term, stratum)
        for name, outcome in zip(measurements, values.T, strict=True)
    ]
    p_values = np.array([test.p for test in tests])
    simulated = _compute_step_down_p_values(
        values - nuisance @ (nuisance.T @ values),
        np.array([test.effect_size for test in tests]),
        (stratum.error_df + len(term.columns), len(term.columns)),
        rotation_count,
        rng,
    )
    # The exact value lies within these bounds, which resolve p-values below 1 / rotation_count.
    adjusted = np.clip(simulated, p_values, _adjust_by_holm(p_values))
    return [replace(test, p_adjusted=float(p)) for test, p in zip(tests, adjusted, strict=True)]


def _fit_measurement(
    name: str, outcome: FloatArray, matrix: FloatArray, term: Term, stratum: Stratum
) -> TermTest:
    if np.abs(outcome).max() < 1e-9:
        contrasts = (Contrast(label, 0.0, 0.0, 0.0, 1.0, 1.0) for label in term.contrasts)
        return TermTest(name, term, stratum, 0.0, 1.0, 1.0, tuple(contrasts))
    model = OLS(outcome, matrix, hasconst=False)
    # The intercept, or one for each subject, was removed by centering.
    model.df_resid = stratum.error_df
    result, term_df = model.fit(), len(term.columns)
    selection = np.eye(term_df, matrix.shape[1])
    t_test = result.t_test(np.array(list(term.contrasts.values())) @ selection)
    p_values = np.atleast_1d(t_test.pvalue)
    table = np.column_stack(
        [t_test.effect, t_test.conf_int(SIGNIFICANCE_LEVEL), p_values, _adjust_by_holm(p_values)]
    )
    contrasts = (
        Contrast(label, *row) for label, row in zip(term.contrasts, table.tolist(), strict=True)
    )
    if term_df == 1:
        f_value, p = float(t_test.tvalue.item() ** 2), float(p_values[0])
    else:
        f_test = result.f_test(selection)
        f_value, p = float(f_test.fvalue), float(f_test.pvalue)
    effect_size = f_value * term_df / (f_value * term_df + stratum.error_df)
    return TermTest(name, term, stratum, effect_size, p, p, tuple(contrasts))


def _adjust_by_holm(p_values: FloatArray) -> FloatArray:
    # statsmodels' multipletests runs the garbage collector, which takes 80 ms for each call.
    order = np.argsort(p_values)
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]


def _compute_step_down_p_values(
    residuals: FloatArray,
    effect_sizes: FloatArray,
    frame_shape: tuple[int, int],
    rotation_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Return (M,) step-down maximum-F p-values for the reduced model's (R, M) `residuals`.

    The null distribution comes from random rotations: a random frame of `frame_shape` (residual
    dimension, term dimension) replaces the term. Unlike Holm's method this uses the correlation of
    the measurements, and unlike permutations it is not discrete for a few pairs.
    """
    order = np.argsort(effect_sizes)
    unit_residuals = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    _, singular_values, axes = np.linalg.svd(unit_residuals[:, order], full_matrices=False)
    coordinates = (singular_values[:, None] * axes)[: frame_shape[0]]
    null_statistics = []
    for start in range(0, rotation_count, _ROTATION_CHUNK_SIZE):
        count = min(_ROTATION_CHUNK_SIZE, rotation_count - start)
        frames = np.linalg.qr(rng.standard_normal((count, *frame_shape)))[0][:, : len(coordinates)]
        null_statistics.append(np.square(coordinates.T @ frames).sum(axis=2))
    maxima = np.maximum.accumulate(np.vstack(null_statistics), axis=1)
    p_values = np.array(list(map(compute_p_values, maxima.T, effect_sizes[order])))
    return np.maximum.accumulate(p_values[::-1])[::-1][np.argsort(order)]
