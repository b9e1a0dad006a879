"""Error strata: the rows, the model space and the exchangeability blocks of each term's test.

Independent cases form one stratum. Repeated visits form two, as in a split-plot ANOVA: deviations
from each subject's mean, and the subjects' means.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from .design import Design, Term

MIN_ERROR_DF = 3
# Below this share of a term's variance, the change between visits is incidental, as for age.
MIN_WITHIN_VARIANCE_SHARE = 0.1
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Stratum:
    """The part of the data in which `terms` are tested. Its R rows are cases, or subjects.

    `subject_indices` is (N,). `basis` is an orthonormal (R, K) basis of the centered model.
    `adjusted_columns` has, by term name, the term's (R, Q) columns without their projection on the
    terms that do not contain it, so that a test of them is a type II test.
    """

    kind: Literal["independent", "within", "between"]
    subject_indices: IntArray
    terms: list[Term]
    basis: FloatArray
    adjusted_columns: dict[str, FloatArray]

    @property
    def blocks(self) -> IntArray:
        """The (R,) exchangeability block of each row. Rows are permuted within their block."""
        if self.kind == "within":
            return self.subject_indices
        return np.zeros(self.subject_indices.max() + 1, int)

    @property
    def error_df(self) -> int:
        """The residual degrees of freedom."""
        return len(self.blocks) - int(self.blocks.max() + 1) - self.basis.shape[1]

    @property
    def visit_counts(self) -> IntArray:
        """The number of cases of each subject that contributes to the stratum."""
        counts = np.bincount(self.subject_indices)
        return counts[counts > 1] if self.kind == "within" else counts

    def project_values(self, values: FloatArray) -> FloatArray:
        """Return the centered (R, M) part of (N, M) `values` that lies in the stratum."""
        # The shift makes a constant column exactly zero.
        shifted = values - values[0]
        indices = self.subject_indices
        weights = (1 / np.bincount(indices)[indices]).astype(shifted.dtype)
        means = csr_array((weights, (indices, np.arange(len(indices))))) @ shifted
        return shifted - means[indices] if self.kind == "within" else means - means.mean(axis=0)


def build_strata(design: Design, subject_indices: IntArray) -> list[Stratum]:
    """Assign each term to a stratum. `subject_indices` is (N,), with all values from 0 up.

    Raises InputError if a term is collinear with others, or if too few degrees of freedom remain.
    """
    empty = Stratum("independent", subject_indices, [], np.empty((0, 0)), {})
    if subject_indices.max() + 1 == len(subject_indices):
        return [_build_stratum(empty, design, design.terms, design.terms)]
    within, between = replace(empty, kind="within"), replace(empty, kind="between")
    within_terms = [term for term in design.terms if _varies_within(within, design, term)]
    between_terms = [term for term in design.terms if term not in within_terms]
    # Incidental changes of a number, such as age, would be nearly collinear with the visit.
    within_model = within_terms + [
        term
        for term in between_terms
        if all(design.covariates[factor.column].levels for factor in term.factors)
    ]
    return [
        _build_stratum(stratum, design, terms, model_terms)
        for stratum, terms, model_terms in (
            (within, within_terms, within_model),
            (between, between_terms, design.terms),
        )
        if terms
    ]


def _varies_within(within: Stratum, design: Design, term: Term) -> bool:
    columns = _standardize_columns(within, design, [term])
    is_estimable = _compute_basis(columns).shape[1] == len(term.columns)
    return is_estimable and float(np.mean(columns**2)) >= MIN_WITHIN_VARIANCE_SHARE


def _build_stratum(
    stratum: Stratum, design: Design, terms: list[Term], model_terms: list[Term]
) -> Stratum:
    basis = _compute_basis(_standardize_columns(stratum, design, model_terms))
    stratum = replace(stratum, terms=terms, basis=basis)
    if stratum.error_df < MIN_ERROR_DF:
        counts = stratum.visit_counts
        sample = {
            "independent": f"{len(counts)} usable cases",
            "within": f"{len(counts)} subjects with repeated visits",
            "between": f"{len(counts)} subjects",
        }[stratum.kind]
        largest = max(terms, key=lambda term: len(term.columns))
        raise InputError(
            f"The {sample} leave {stratum.error_df} residual degrees of freedom, but the minimum "
            f"is {MIN_ERROR_DF}. Add cases, or remove a term; {largest.name} takes "
            f"{len(largest.columns)}.",
            code="too_few_cases",
        )
    adjusted_columns = {}
    for term in terms:
        others = [
            other for other in model_terms if other is not term and not term.is_contained_in(other)
        ]
        _check_estimable(stratum, design, term, others)
        nuisance = _compute_basis(_standardize_columns(stratum, design, others))
        columns = stratum.project_values(design.matrix[:, term.columns])
        adjusted_columns[term.name] = columns - nuisance @ (nuisance.T @ columns)
    return replace(stratum, adjusted_columns=adjusted_columns)


def _check_estimable(stratum: Stratum, design: Design, term: Term, others: list[Term]) -> None:
    def compute_added_rank(nuisance_terms: list[Term]) -> int:
        without_term, with_term = (
            _compute_basis(_standardize_columns(stratum, design, terms)).shape[1]
            for terms in (nuisance_terms, [term, *nuisance_terms])
        )
        return with_term - without_term

    if (rank := compute_added_rank(others)) == len(term.columns):
        return
    names = [
        other.name
        for other in others
        if compute_added_rank([kept for kept in others if kept is not other]) > rank
    ]
    scope = "" if stratum.kind == "independent" else f" {stratum.kind} subjects"
    raise InputError(
        f"The term {term.name} is collinear with {', '.join(names) or 'the other terms'}{scope}, "
        "so their effects cannot be separated. Remove one of them, or merge levels whose "
        "combination has no case.",
        code="collinear_terms",
    )


def _standardize_columns(stratum: Stratum, design: Design, terms: Sequence[Term]) -> FloatArray:
    """Return the terms' columns in the stratum, in units of their SD over all cases."""
    columns = design.matrix[:, [index for term in terms for index in term.columns]]
    sds = columns.std(axis=0)
    return stratum.project_values(columns) / np.where(sds > 0, sds, 1)


def _compute_basis(columns: FloatArray) -> FloatArray:
    # An absolute tolerance, since a column with no variance in the stratum is rounding error.
    vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, singular_values > _RANK_TOLERANCE]
