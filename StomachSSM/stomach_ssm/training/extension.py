"""Extension of a model with new scans, without its original training data."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..geometry.pose import Pose
from ..measurement.outlier_score import OUTLIER_SCORE_KEY
from ..model.shape_model import ShapeModel
from ..model.training_statistics import TrainingStatistics
from ..registration.settings import DEFAULT_SOLVER, Solver
from .cohort import MIN_CASE_COUNT, Cohort
from .coregistration import INITIAL_MODE_COUNT, coregister_cohort
from .pca import combine_weighted_shapes, compute_pca_model, compute_sigma_points
from .result import BuildResult
from .settings import DEFAULT_BUILD_COMPONENT_COUNT
from .summaries import build_cohort_provenance, compute_cohort_fingerprints


def extend_model(
    base_model: ShapeModel,
    cohort: Cohort,
    executor: TaskExecutor,
    component_count: int = DEFAULT_BUILD_COMPONENT_COUNT,
    real_weight: float | None = None,
    solver: Solver = DEFAULT_SOLVER,
) -> BuildResult:
    """Return `base_model` updated with the cases of `cohort` that it was not trained on.

    `real_weight` is the total weight of the new scans; by default, each has the weight of one
    original case. Raises InputError if it is 0 or 1, or if no new case is usable.
    """
    if real_weight in (0, 1):
        raise InputError(
            f"To extend a model, `real_weight` must be between 0 and 1 exclusive, "
            f"not {real_weight:g}. Change or omit it.",
            code="invalid_real_weight",
            parameters=("real_weight",),
        )
    duplicate_names = (
        case.name
        for case in cohort.cases
        if base_model.training_statistics.has_size_signature(case.size_signature)
    )
    cohort = cohort.exclude_cases(
        dict.fromkeys(duplicate_names, "The model was already trained on it.")
    )
    initial_model, rng = base_model.limit_components(INITIAL_MODE_COUNT), np.random.default_rng(0)
    cohort, (registered,) = coregister_cohort(
        cohort, initial_model, executor, rng, solver, round_count=1
    )
    added_shapes = np.array(
        [
            Pose.from_point_pairs(shape, base_model.mean).apply(shape)
            for shape in registered.values()
        ],
        np.float32,
    )
    base_case_count = base_model.provenance.get("cases_used", 0)
    real_weight = real_weight or len(added_shapes) / (
        len(added_shapes) + max(base_case_count, MIN_CASE_COUNT)
    )
    shapes, weights = combine_weighted_shapes(
        added_shapes, compute_sigma_points(base_model), real_weight
    )
    model = compute_pca_model(shapes, base_model.anatomy, component_count, weights)
    residual_variance_mm2 = (
        model.residual_variance_mm2 + (1 - real_weight) * base_model.residual_variance_mm2
    )
    provenance = {
        **base_model.provenance,
        **build_cohort_provenance(cohort),
        "cases_used": base_case_count + len(added_shapes),
        "extends": {
            "sha256": base_model.digest,
            "cases_added": len(added_shapes),
            "weight": real_weight,
        },
    }
    # Specificity requires all training shapes, so the extended model has none.
    fingerprints = sorted(
        [*base_model.training_statistics.fingerprints, *compute_cohort_fingerprints(cohort)]
    )
    # The quantiles of the outlier score are valid only for the modes of the base model.
    quantiles = {
        name: values
        for name, values in base_model.training_statistics.quantiles.items()
        if name != OUTLIER_SCORE_KEY
    }
    model = replace(
        model,
        residual_variance_mm2=residual_variance_mm2,
        provenance=provenance,
        landmark_detectors=base_model.landmark_detectors,
        training_statistics=TrainingStatistics(quantiles, fingerprints=fingerprints),
    )
    return BuildResult(model, cohort)
