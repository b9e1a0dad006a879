"""Freedman-Lane permutation tests of all terms of a stratum.

Permuting the residuals of a reduced model is equivalent to permuting the rows of the model's basis,
so a chunk of permutations is one matrix product. A term's reduced residuals are the full model's
plus a low-rank part, so all terms share that product. The statistic is partial eta squared, which
increases with F.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.progress import ProgressCallback, ignore_progress
from .strata import Stratum

# The number of permuted basis vectors in one product. It bounds the memory.
_CHUNK_ROW_COUNT = 384
# Single precision must not break the tie between equivalent permutations.
_TIE_TOLERANCE = 1e-4
# A sum of squares below this, in mm², is rounding error.
_MIN_SUM_OF_SQUARES = 1e-6


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """One term's results: (M,) arrays for the separate columns, and scalars for the joint test.

    `p_adjusted` controls the family-wise error rate by the maximum statistic. `min_p` is the
    smallest p-value that the design allows.
    """

    effect_sizes: FloatArray
    p_adjusted: FloatArray
    joint_effect_size: float
    joint_p: float
    min_p: float


def run_permutation_tests(
    stratum: Stratum,
    values: FloatArray,
    joint_values: FloatArray,
    permutation_count: int,
    rng: np.random.Generator,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, PermutationTest]:
    """Test each column of (N, M) `values`, and (N, J) `joint_values` as a whole, by term name."""
    column_count, basis = values.shape[1], stratum.basis
    residuals = stratum.project_values(np.hstack([values, joint_values], dtype=float))
    scores = basis.T @ residuals
    residuals -= basis @ scores
    error_ss = np.einsum("ij,ij->j", residuals, residuals)
    # Each term's orthonormal (K, Q) directions within the model space.
    directions = [
        np.linalg.qr(basis.T @ stratum.adjusted_columns[term.name])[0].astype(np.float32)
        for term in stratum.terms
    ]
    term_scores = [direction.T @ scores for direction in directions]
    term_ss = [np.square(term_score).sum(axis=0) for term_score in term_scores]
    residuals, basis = residuals.astype(np.float32), basis.astype(np.float32)

    maxima, joint_statistics, overlaps = np.empty((3, len(directions), permutation_count))
    chunk_size = max(_CHUNK_ROW_COUNT // basis.shape[1], 1)
    for start in range(0, permutation_count, chunk_size):
        progress("Permuting", start, permutation_count)
        chunk = slice(start, min(start + chunk_size, permutation_count))
        permutations = draw_permutations(stratum.blocks, chunk.stop - start, rng)
        permuted_basis = basis.T[:, permutations].reshape(-1, len(basis))
        shared_product, shape = permuted_basis @ residuals, (basis.shape[1], len(permutations), -1)
        for index, direction in enumerate(directions):
            mixing = permuted_basis @ (basis @ direction)
            projections = np.dot(mixing, term_scores[index].astype(np.float32))
            projections += shared_product
            projections = projections.reshape(shape)
            permuted_ss = _sum_squares(np.tensordot(direction.T, projections, 1))
            total_ss = permuted_ss - _sum_squares(projections)
            total_ss += (error_ss + term_ss[index]).astype(np.float32)
            statistics, joint_statistics[index, chunk] = _compute_effect_sizes(
                permuted_ss, total_ss, column_count
            )
            maxima[index, chunk] = statistics.max(axis=1)
            overlap = _sum_squares(np.tensordot(direction.T, mixing.reshape(shape), 1))
            overlaps[index, chunk] = overlap.mean(axis=1)
    progress("Permuting", permutation_count, permutation_count)

    tests = {}
    for index, term in enumerate(stratum.terms):
        observed, joint = _compute_effect_sizes(
            term_ss[index], term_ss[index] + error_ss, column_count
        )
        tests[term.name] = PermutationTest(
            observed,
            compute_p_values(maxima[index], observed),
            float(joint),
            float(compute_p_values(joint_statistics[index], joint)),
            # A permutation that maps the term's columns onto themselves ties with the data.
            float(compute_p_values(overlaps[index], np.array(1.0))),
        )
    return tests


def draw_permutations(blocks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """Return (`count`, R) random permutations that keep each row in its block."""
    permutations = np.empty((count, len(blocks)), int)
    keys = blocks + rng.random(permutations.shape)
    permutations[:, np.argsort(blocks, kind="stable")] = np.argsort(keys, axis=1)
    return permutations


def compute_p_values(null_statistics: FloatArray, observed: FloatArray) -> FloatArray:
    """Return the share of (P,) `null_statistics` at or above each `observed`, which counts too."""
    lower_counts = np.searchsorted(np.sort(null_statistics), observed * (1 - _TIE_TOLERANCE) - 1e-9)
    return (1 + len(null_statistics) - lower_counts) / (1 + len(null_statistics))


def _sum_squares(vectors: FloatArray) -> FloatArray:
    return np.einsum("kpm,kpm->pm", vectors, vectors)


def _compute_effect_sizes(
    term_ss: FloatArray, total_ss: FloatArray, column_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return partial eta squared of the first `column_count` columns, and of the others' sum."""
    separate, joint = np.s_[..., :column_count], np.s_[..., column_count:]
    return (
        term_ss[separate] / np.maximum(total_ss[separate], _MIN_SUM_OF_SQUARES),
        term_ss[joint].sum(axis=-1) / np.maximum(total_ss[joint].sum(axis=-1), _MIN_SUM_OF_SQUARES),
    )
