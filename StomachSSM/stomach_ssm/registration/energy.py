"""The energy's weights and annealing schedules. docs/method.md gives the formulae."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, dot_rows
from ..geometry.point_cloud import OrientedPointCloud


@dataclass(frozen=True, kw_only=True)
class AnnealingStage:
    """Iterations at fixed weights. The point-to-plane term has weight one."""

    point_count: int
    iteration_count: int
    # Scales unit normals in the correspondence search: a right angle costs 1.4 times this distance.
    normal_scale_mm: float
    # The weight of the point-to-point term.
    point_weight: float
    # The point-to-plane term is sqrt(r² + ε²): quadratic below this distance, linear above it.
    epsilon_mm: float
    # The weight of |β|² in a shape-space fit, and of the displacement's roughness in refinement.
    prior_weight: float
    landmark_weight: float
    # Correspondences lag behind a sliding surface, so over-relaxed steps converge sooner.
    step_scale: float = 1.0
    # The fraction of each step that is added to the next, for the same reason.
    momentum: float = 0.0


# The mode count and the stage of each round of the pose search.
POSE_SEARCH_SCHEDULE = (
    (
        6,
        AnnealingStage(
            point_count=80,
            iteration_count=3,
            normal_scale_mm=30.0,
            point_weight=0.03,
            epsilon_mm=4.0,
            prior_weight=0.4,
            landmark_weight=0.005,
        ),
    ),
    (
        12,
        AnnealingStage(
            point_count=150,
            iteration_count=5,
            normal_scale_mm=20.0,
            point_weight=0.02,
            epsilon_mm=3.0,
            prior_weight=0.1,
            landmark_weight=0.005,
            step_scale=1.2,
        ),
    ),
    (
        25,
        AnnealingStage(
            point_count=300,
            iteration_count=6,
            normal_scale_mm=10.0,
            point_weight=0.005,
            epsilon_mm=2.0,
            prior_weight=0.02,
            landmark_weight=0.005,
            step_scale=1.4,
        ),
    ),
)
SHAPE_SCHEDULE = (
    AnnealingStage(
        point_count=400,
        iteration_count=7,
        normal_scale_mm=8.0,
        point_weight=0.001,
        epsilon_mm=1.0,
        prior_weight=0.003,
        landmark_weight=0.005,
        step_scale=1.3,
        momentum=0.5,
    ),
    AnnealingStage(
        point_count=900,
        iteration_count=5,
        normal_scale_mm=2.0,
        point_weight=0.0002,
        epsilon_mm=0.3,
        prior_weight=0.0008,
        landmark_weight=0.005,
        step_scale=1.6,
        momentum=0.5,
    ),
    AnnealingStage(
        point_count=1800,
        iteration_count=3,
        normal_scale_mm=0.5,
        point_weight=0.0001,
        epsilon_mm=0.15,
        prior_weight=0.0005,
        landmark_weight=0.005,
        step_scale=1.5,
    ),
)
# Additional stages for the reported fit, which reduce its error by 0.6%.
FINE_TUNING_SCHEDULE = (
    AnnealingStage(
        point_count=900,
        iteration_count=12,
        normal_scale_mm=2.0,
        point_weight=0.00005,
        epsilon_mm=0.3,
        prior_weight=0.0003,
        landmark_weight=0.005,
        step_scale=1.6,
        momentum=0.7,
    ),
    AnnealingStage(
        point_count=1800,
        iteration_count=3,
        normal_scale_mm=0.5,
        point_weight=0.0001,
        epsilon_mm=0.15,
        prior_weight=0.0002,
        landmark_weight=0.005,
        step_scale=1.5,
    ),
)
TRUNCATED_PRIOR_WEIGHT = 0.01
# Penalties per mm² of change in the edges of folded faces, relative to the prior.
FOLD_STIFFNESSES = (3.0, 10.0, 30.0, 100.0, 300.0)
REFINEMENT_SCHEDULE = (
    AnnealingStage(
        point_count=3000,
        iteration_count=2,
        normal_scale_mm=3.0,
        point_weight=0.02,
        epsilon_mm=1.0,
        prior_weight=0.2,
        landmark_weight=0.0001,
    ),
    AnnealingStage(
        point_count=12000,
        iteration_count=1,
        normal_scale_mm=0.5,
        point_weight=0.0,
        epsilon_mm=0.3,
        prior_weight=0.05,
        landmark_weight=0.00002,
    ),
)
COUPLING_WEIGHT = 0.005
# Anatomy defines the two openings; the other three landmarks depend on the rater's judgement.
LANDMARK_WEIGHTS = {
    "GEJ": 1.0,
    "Pylorus": 1.0,
    "Incisura": 0.4,
    "Fundus": 0.2,
    "GreaterCurvature": 0.1,
}


@dataclass(frozen=True, kw_only=True)
class AdamSettings:
    """The PyTorch3D optimizer's settings for each iteration of a stage."""

    correspondence_update_count: int
    steps_per_update: int
    # The initial learning rate of a stage, as a multiple of its `epsilon_mm`.
    learning_rate_factor: float


SHAPE_ADAM_SETTINGS = AdamSettings(
    correspondence_update_count=2, steps_per_update=5, learning_rate_factor=0.6
)
REFINEMENT_ADAM_SETTINGS = AdamSettings(
    correspondence_update_count=1, steps_per_update=20, learning_rate_factor=0.6
)


def get_shape_schedule(point_cloud: OrientedPointCloud) -> tuple[AnnealingStage, ...]:
    """Return the stages of a shape-space fit.

    A truncated scan gets a stronger prior, since nothing else constrains the unobserved part.
    """
    if not len(point_cloud.cut_planes):
        return SHAPE_SCHEDULE
    return tuple(
        replace(stage, prior_weight=max(stage.prior_weight, TRUNCATED_PRIOR_WEIGHT))
        for stage in SHAPE_SCHEDULE
    )


def compute_charbonnier(residuals_mm: FloatArray, epsilon_mm: float) -> FloatArray:
    """Return sqrt(r² + ε²) elementwise, a differentiable approximation of the absolute value."""
    return np.sqrt(residuals_mm * residuals_mm + epsilon_mm * epsilon_mm)


def compute_data_term(
    offsets: FloatArray, normals: FloatArray, weights: FloatArray, stage: AnnealingStage
) -> float:
    """Return the weighted sum of the point-to-plane and point-to-point terms.

    `offsets` in mm and unit `normals` are (N, 3), and `weights` are (N,).
    """
    residuals_mm = dot_rows(offsets, normals)
    plane_terms = compute_charbonnier(residuals_mm, stage.epsilon_mm) - stage.epsilon_mm
    return float(weights @ (plane_terms + stage.point_weight * dot_rows(offsets, offsets)))
