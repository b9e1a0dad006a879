"""The paper's pipeline: PCA of synthetic shapes, co-registration of scans, weighted PCA of both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..geometry.pose import Pose
from ..geometry.procrustes import align_procrustes
from ..measurement.mode_descriptions import describe_modes
from ..model.shape_model import ShapeModel
from ..model.training_statistics import TrainingStatistics
from ..registration.settings import DEFAULT_SOLVER, Solver
from .augmentation import augment_shapes
from .cohort import MIN_CASE_COUNT, Cohort, TrainingCase
from .coregistration import INITIAL_MODE_COUNT, coregister_cohort, stack_shapes
from .correspondence import optimize_correspondence
from .deformation_prior import build_deformation_prior
from .pca import combine_weighted_shapes, compute_pca_model
from .population import FOLD_COUNT, compute_quantiles, measure_held_out_cases
from .result import BuildResult
from .settings import (
    DEFAULT_BUILD_COMPONENT_COUNT,
    DEFAULT_REAL_WEIGHT,
)
from .specificity import compute_specificity_mm, list_mode_counts
from .summaries import (
    MIN_SUMMARY_CASE_COUNT,
    build_cohort_provenance,
    compute_cohort_fingerprints,
    train_landmark_detectors,
)

_AUGMENTED_SHAPE_COUNT = 2400


@dataclass(frozen=True, eq=False)
class TrainingShapes:
    """Sets of shapes in correspondence, each (N, V, 3) and possibly empty.

    `registered_shapes` are in the coordinates of their scans; `augmented_shapes` and
    `synthetic_shapes` are aligned. `augmented_case_names` has the case of each augmented shape.
    """

    template: ShapeModel
    cohort: Cohort | None
    solver: Solver
    registered_shapes: FloatArray
    augmented_shapes: FloatArray
    augmented_case_names: np.ndarray
    synthetic_shapes: FloatArray

    @classmethod
    def from_cohort(
        cls,
        cohort: Cohort | None,
        synthetic_shapes: FloatArray,
        template: ShapeModel,
        executor: TaskExecutor,
        solver: Solver = DEFAULT_SOLVER,
    ) -> TrainingShapes:
        """Register and augment `cohort`, and align the (N, V, 3) `synthetic_shapes`.

        Raises InputError if there are too few synthetic shapes, or if too few cases pass screening.
        """
        if len(synthetic_shapes) < MIN_CASE_COUNT and (len(synthetic_shapes) or not cohort):
            raise InputError(
                f"Give at least {MIN_CASE_COUNT} synthetic shapes, not {len(synthetic_shapes)}.",
                code="too_few_synthetic_shapes",
            )
        anatomy, rng, no_shapes = (
            template.anatomy,
            np.random.default_rng(0),
            synthetic_shapes[:0].copy(),
        )
        if len(synthetic_shapes):
            synthetic_shapes = align_procrustes(synthetic_shapes, template.mean)
        if not cohort:
            return cls(
                template, None, solver, no_shapes, no_shapes, np.empty(0, str), synthetic_shapes
            )
        initial_model = (
            compute_pca_model(synthetic_shapes, anatomy, INITIAL_MODE_COUNT)
            if len(synthetic_shapes)
            else build_deformation_prior(template)
        )
        cohort, shapes_by_round = coregister_cohort(cohort, initial_model, executor, rng, solver)
        # Use the last two registrations of each scan, to average out registration noise.
        aligned_shapes = align_procrustes(
            np.concatenate(list(map(stack_shapes, shapes_by_round[-2:]))), template.mean
        )
        augmented_shapes = optimize_correspondence(
            augment_shapes(aligned_shapes, anatomy, _AUGMENTED_SHAPE_COUNT, rng), anatomy, executor
        )
        case_names = np.repeat(
            [case.name for shapes in shapes_by_round[-2:] for case in shapes],
            len(augmented_shapes) // len(aligned_shapes),
        )
        return cls(
            template,
            cohort,
            solver,
            stack_shapes(shapes_by_round[-1]),
            augmented_shapes,
            case_names,
            synthetic_shapes,
        )

    def compute_pca_model(
        self,
        component_count: int = DEFAULT_BUILD_COMPONENT_COUNT,
        real_weight: float = DEFAULT_REAL_WEIGHT,
        excluded_cases: Sequence[TrainingCase] = (),
    ) -> ShapeModel:
        """Return the weighted PCA of augmented and synthetic shapes, without `excluded_cases`."""
        augmented_shapes = self.augmented_shapes
        if excluded_cases:
            excluded_names = [case.name for case in excluded_cases]
            augmented_shapes = augmented_shapes[~np.isin(self.augmented_case_names, excluded_names)]
        shapes, weights = combine_weighted_shapes(
            augmented_shapes, self.synthetic_shapes, real_weight
        )
        return compute_pca_model(shapes, self.template.anatomy, component_count, weights)

    def _compute_held_out_quantiles(
        self, component_count: int, real_weight: float, executor: TaskExecutor
    ) -> dict[str, list[float]]:
        if not self.cohort or len(self.cohort.cases) < MIN_SUMMARY_CASE_COUNT:
            return {}
        rows = []
        for fold in range(FOLD_COUNT):
            held_out = self.cohort.cases[fold::FOLD_COUNT]
            model = self.compute_pca_model(component_count, real_weight, held_out)
            rows += measure_held_out_cases(
                model, held_out, executor, f"Measuring {fold + 1}/{FOLD_COUNT}"
            )
        return compute_quantiles(rows)

    def train_model(
        self,
        executor: TaskExecutor,
        component_count: int = DEFAULT_BUILD_COMPONENT_COUNT,
        real_weight: float = DEFAULT_REAL_WEIGHT,
    ) -> BuildResult:
        """Return the model with its statistics, landmark detectors and provenance.

        `real_weight` is the total PCA weight of the scans if there are also synthetic shapes.
        Raises InputError if the shapes have no variance.
        """
        cohort = self.cohort
        if not cohort:
            real_weight = 0.0
        elif not len(self.synthetic_shapes):
            real_weight = 1.0
        executor.report_progress("Weighted PCA", 0, 1)
        model = self.compute_pca_model(component_count, real_weight)
        executor.report_progress("Weighted PCA", 1, 1)
        if not model.component_count:
            raise InputError(
                "All training shapes are identical, so the model has no modes. "
                "Give distinct shapes.",
                code="no_shape_variance",
            )

        poses = [Pose.from_point_pairs(model.mean, shape) for shape in self.registered_shapes]
        real_shapes = np.array(
            [
                pose.apply_inverse(shape)
                for pose, shape in zip(poses, self.registered_shapes, strict=True)
            ],
            np.float32,
        )
        shapes = combine_weighted_shapes(real_shapes, self.synthetic_shapes, real_weight)[0]
        statistics = TrainingStatistics(
            self._compute_held_out_quantiles(component_count, real_weight, executor),
            list_mode_counts(model),
            compute_specificity_mm(model, shapes, executor),
            compute_cohort_fingerprints(cohort),
            describe_modes(model),
        )
        provenance = {
            **build_cohort_provenance(cohort),
            "synthetic_shapes": len(self.synthetic_shapes),
            "real_weight": real_weight,
            "solver": self.solver.name,
            "template": {"sha256": self.template.digest, **self.template.provenance},
        }
        detectors = train_landmark_detectors(cohort, poses) if cohort else {}
        model = replace(
            model,
            provenance=provenance,
            landmark_detectors=detectors,
            training_statistics=statistics,
        )
        return BuildResult(model, cohort)
