"""The design matrix of a formula, built by formulaic."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic import model_matrix
from formulaic.errors import FormulaicError

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .covariates import Covariate
from .formula import Factor, Formula, raise_invalid_formula


@dataclass(frozen=True, eq=False)
class Term:
    """A term and its `columns` of the design matrix.

    `contrasts` has the weights of those columns for each reported estimate, by label: every pair
    of levels for a categorical main effect, and otherwise each column.
    """

    name: str
    factors: tuple[Factor, ...]
    columns: list[int]
    contrasts: dict[str, FloatArray]

    def is_contained_in(self, other: "Term") -> bool:
        """Return whether `other` is an interaction of all these factors and more."""
        return set(self.factors) < set(other.factors)


@dataclass(frozen=True, eq=False)
class Design:
    """A treatment-coded (N, K) `matrix` whose first column is the intercept."""

    formula: Formula
    covariates: dict[str, Covariate]
    matrix: FloatArray
    terms: list[Term]
    _model_spec: Any

    @classmethod
    def from_rows(cls, formula: Formula, rows: Sequence[Mapping[str, str]]) -> Self:
        """Build the design of `rows` without missing cells. Raises InputError if it is invalid."""
        categorical = {
            factor.column: factor.reference for factor in formula.factors if factor.transform == "C"
        }
        covariates = {
            name: Covariate.from_cells(
                name, [row[name] for row in rows], name in categorical, categorical.get(name, "")
            )
            for name in formula.columns
        }
        values = {name: covariate.values for name, covariate in covariates.items()}
        frame = _build_frame(formula, covariates, values)
        try:
            matrix = model_matrix(formula.expression, frame, context={}, output="numpy")
        except FormulaicError:
            raise_invalid_formula(formula.text, "an operator or parenthesis is misplaced")
        spec = matrix.model_spec
        terms = [
            _build_term(formula, covariates, columns, [spec.column_names[i] for i in columns])
            for columns in list(spec.term_indices.values())[1:]
            if columns
        ]
        if not terms:
            raise_invalid_formula(formula.text, "no term remains")
        return cls(formula, covariates, np.asarray(matrix, float), terms, spec)

    def compute_mean_rows(self, column: str, fixed_values: FloatArray) -> FloatArray:
        """Return the (L, K) mean rows of the matrix, with `column` at each of L `fixed_values`."""
        count = len(fixed_values)
        values = {name: np.tile(entry.values, count) for name, entry in self.covariates.items()}
        values[column] = np.repeat(fixed_values, len(self.matrix))
        frame = _build_frame(self.formula, self.covariates, values)
        matrix = np.asarray(self._model_spec.get_model_matrix(frame), float)
        return matrix.reshape(count, *self.matrix.shape).mean(axis=1)


def _build_frame(
    formula: Formula, covariates: Mapping[str, Covariate], values: Mapping[str, FloatArray]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            f"f{index}": _transform_values(factor, covariates[factor.column], values[factor.column])
            for index, factor in enumerate(formula.factors)
        }
    )


def _transform_values(factor: Factor, covariate: Covariate, values: FloatArray) -> Any:
    if factor.transform in ("", "C"):
        if covariate.levels:
            return pd.Categorical(values.astype(int), range(len(covariate.levels)))
        return values
    if covariate.levels or (factor.transform == "log" and values.min() <= 0):
        value = covariate.levels[0] if covariate.levels else float(values.min())
        raise InputError(
            f"{factor.label} is undefined for the value {value!r}. Remove the transform.",
            code="invalid_transform",
        )
    return np.log(values) if factor.transform == "log" else values**2


def _build_term(
    formula: Formula, covariates: Mapping[str, Covariate], columns: list[int], names: list[str]
) -> Term:
    """Translate formulaic's column `names`, such as f0[T.1]:f2, back to the user's names."""
    factors = tuple(formula.factors[int(index)] for index in re.findall(r"f(\d+)", names[0]))

    def format_factor(match: re.Match[str]) -> str:
        factor = formula.factors[int(match[1])]
        levels = covariates[factor.column].levels
        return f"{factor.label}[{levels[int(match[2])]}]" if levels else factor.label

    levels = covariates[factors[0].column].levels
    contrasts: dict[str, FloatArray]
    if len(factors) == 1 and levels:
        coding = np.eye(len(levels))[:, 1:]
        contrasts = {
            f"{levels[second]} minus {levels[first]}": coding[second] - coding[first]
            for first, second in combinations(range(len(levels)), 2)
        }
    else:
        labels = [re.sub(r"f(\d+)(?:\[(?:T\.)?(\d+)\])?", format_factor, name) for name in names]
        if not any(covariates[factor.column].levels for factor in factors):
            labels = [f"per unit of {label}" for label in labels]
        contrasts = dict(zip(labels, np.eye(len(columns)), strict=True))
    return Term(":".join(factor.label for factor in factors), factors, list(columns), contrasts)
