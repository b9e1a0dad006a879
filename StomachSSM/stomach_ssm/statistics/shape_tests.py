"""Linear models of the aligned surfaces: as a whole, at each vertex, and as predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.progress import ProgressCallback
from ..geometry.procrustes import align_procrustes
from ..geometry.surface import Surface
from ..io.model_file import bundled_model
from .design import Design, Term
from .measurement_tests import TermTest, compute_f_statistics
from .permutation import run_permutation_tests
from .settings import SHAPE_OUTCOME, SIGNIFICANCE_LEVEL
from .strata import Stratum

_GRAM_CHUNK_SIZE = 1024
_PREDICTION_COUNT = 9
_PREDICTION_PERCENTILES = (5, 95)


@dataclass(frozen=True, eq=False)
class AlignedShapes:
    """The `mean` surface, and each case's (N, V, 3) `offsets_mm` from it."""

    mean: Surface
    offsets_mm: FloatArray

    @classmethod
    def from_surfaces(cls, surfaces: Sequence[Surface], remove_size: bool = False) -> Self:
        """Align rigidly, in the supine pose. `remove_size` scales to the mean centroid size."""
        shapes: FloatArray = np.array([surface.vertices for surface in surfaces], np.float32)
        shapes -= shapes.mean(axis=1, keepdims=True, dtype=float)
        if remove_size:
            sizes = np.sqrt(np.einsum("nvi,nvi->n", shapes, shapes, dtype=float))
            shapes *= (sizes.mean() / sizes)[:, None, None]
        model, faces = bundled_model(), surfaces[0].faces
        # For another template, the cohort's mean pose in the scanner stands in for supine.
        has_bundled_template = np.array_equal(faces, model.anatomy.faces)
        shapes = align_procrustes(shapes, model.mean if has_bundled_template else shapes.mean(0))
        mean = Surface(shapes.mean(axis=0, dtype=float), faces)
        shapes -= mean.vertices
        return cls(mean, shapes)

    def compute_normal_offsets(self) -> FloatArray:
        """Return each case's (N, V) offset along the mean's outward normals, in mm."""
        return np.einsum("nvi,vi->nv", self.offsets_mm, self.mean.normals.astype(np.float32))

    def compute_scores(self) -> FloatArray:
        """Return (N, N) coordinates with the same inner products as the 3V offsets."""
        offsets = self.offsets_mm.reshape(len(self.offsets_mm), -1)
        gram = np.zeros((len(offsets), len(offsets)))
        for start in range(0, offsets.shape[1], _GRAM_CHUNK_SIZE):
            chunk = offsets[:, start : start + _GRAM_CHUNK_SIZE].astype(float)
            gram += chunk @ chunk.T
        # The ridge makes the singular matrix positive definite.
        gram[np.diag_indices_from(gram)] += 1e-12 * (gram.trace() + 1)
        return np.linalg.cholesky(gram)


@dataclass(frozen=True, eq=False)
class EffectMap:
    """A term's (V,) results on the mean surface.

    `estimate_mm` is the outward displacement per unit or between two levels. For a term with
    several columns, it is the unsigned root mean square over its contrasts. `min_p` is the
    smallest p-value that the permutations allow.
    """

    term: Term
    estimate_mm: FloatArray
    f: FloatArray
    p_adjusted: FloatArray
    min_p: float

    @property
    def is_significant(self) -> BoolArray:
        """The (V,) mask of the vertices whose `p_adjusted` is at most SIGNIFICANCE_LEVEL."""
        return self.p_adjusted <= SIGNIFICANCE_LEVEL


@dataclass(frozen=True, eq=False)
class ShapePrediction:
    """The (L, V, 3) predicted `vertices` at L levels or evenly spaced values of a covariate."""

    labels: list[str]
    vertices: FloatArray
    is_categorical: bool


def run_shape_tests(
    strata: Sequence[Stratum],
    shapes: AlignedShapes,
    permutation_count: int,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> dict[str, tuple[TermTest, EffectMap]]:
    """Return the Procrustes ANOVA and the vertex tests of each term, by its name."""
    normal_offsets, scores = shapes.compute_normal_offsets(), shapes.compute_scores()
    results = {}
    for stratum in strata:
        tests = run_permutation_tests(
            stratum, normal_offsets, scores, permutation_count, rng, progress
        )
        projected = [stratum.project_values(values) for values in (normal_offsets, scores)]
        for term in stratum.terms:
            test, contrasts = tests[term.name], np.array(list(term.contrasts.values()))
            estimator = contrasts @ np.linalg.pinv(stratum.adjusted_columns[term.name])
            estimates_mm, score_estimates = (estimator @ values for values in projected)
            displacement_mm = np.linalg.norm(score_estimates) / np.sqrt(estimates_mm.size)
            results[term.name] = (
                TermTest(
                    SHAPE_OUTCOME,
                    term,
                    stratum,
                    test.joint_effect_size,
                    test.joint_p,
                    test.joint_p,
                    shape_displacement_mm=float(displacement_mm),
                ),
                EffectMap(
                    term,
                    estimates_mm[0]
                    if len(contrasts) == 1
                    else np.sqrt(np.mean(estimates_mm**2, 0)),
                    compute_f_statistics(test.effect_sizes, len(term.columns), stratum.error_df),
                    test.p_adjusted,
                    test.min_p,
                ),
            )
    return results


def predict_shapes(
    design: Design, strata: Sequence[Stratum], shapes: AlignedShapes
) -> dict[str, ShapePrediction]:
    """Return the shapes along each covariate, averaged over the cohort's other covariates."""
    offsets = shapes.offsets_mm.reshape(len(design.matrix), -1)
    # Maps the (N,) values of one coordinate to the (K,) coefficients. A later stratum is fitted to
    # what the earlier one leaves.
    estimator = np.zeros(design.matrix.T.shape)
    for stratum in strata:
        columns = [index for term in stratum.terms for index in term.columns]
        remainder = stratum.project_values(np.eye(len(offsets)) - design.matrix @ estimator)
        model_columns = stratum.project_values(design.matrix[:, columns])
        estimator[columns] = np.linalg.pinv(model_columns) @ remainder
    predictions = {}
    for name, covariate in design.covariates.items():
        if covariate.levels:
            values, labels = np.arange(len(covariate.levels), dtype=float), list(covariate.levels)
        else:
            low, high = np.percentile(covariate.values, _PREDICTION_PERCENTILES)
            values = np.linspace(low, high, _PREDICTION_COUNT)
            labels = [f"{value:.4g}" for value in values]
        rows = design.compute_mean_rows(name, values)
        weights = ((rows - design.matrix.mean(axis=0)) @ estimator).astype(np.float32)
        vertices = shapes.mean.vertices + (weights @ offsets).reshape(len(values), -1, 3)
        predictions[name] = ShapePrediction(labels, vertices, bool(covariate.levels))
    return predictions
