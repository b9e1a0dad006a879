"""Registration of training cases to a shape model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..core.arrays import FloatArray
from ..geometry.self_intersections import find_defective_faces, smooth_defective_faces
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel
from ..quality.checks import has_non_stomach_energy
from ..registration.energy import SHAPE_SCHEDULE, AnnealingStage
from ..registration.initialization import Initialization, initialize_pose
from ..registration.optimizer_interface import RefinementTask, ShapeTask
from ..registration.optimizers import get_optimizer
from ..registration.pose_search import compute_mirrored_energy
from ..registration.settings import Solver
from .cohort import TrainingCase

_COARSE_STAGE = AnnealingStage(
    point_count=300,
    iteration_count=5,
    normal_scale_mm=15.0,
    point_weight=0.01,
    epsilon_mm=2.0,
    prior_weight=0.015,
    landmark_weight=0.0,
    step_scale=1.3,
)
# More regularized than a fit: PCA needs consistent correspondence more than the last 0.1 mm.
_SHAPE_SCHEDULE = tuple(
    replace(stage, prior_weight=6 * stage.prior_weight, landmark_weight=0.0075, momentum=0.0)
    for stage in (_COARSE_STAGE, *SHAPE_SCHEDULE)
)
_REFINEMENT_SCHEDULE = (
    AnnealingStage(
        point_count=1500,
        iteration_count=2,
        normal_scale_mm=8.0,
        point_weight=0.05,
        epsilon_mm=2.0,
        prior_weight=1.0,
        landmark_weight=0.0,
    ),
    AnnealingStage(
        point_count=3000,
        iteration_count=2,
        normal_scale_mm=3.0,
        point_weight=0.02,
        epsilon_mm=1.0,
        prior_weight=0.4,
        landmark_weight=0.0,
    ),
)
_SMOOTHING_STRENGTH = 1.0


@dataclass(frozen=True, eq=False)
class CaseRegistration:
    """The (V, 3) registered `vertices` of one case, and the values that screening uses.

    The distances are mean distances from the scan, normalized to a stomach of mean size.
    """

    vertices: FloatArray
    model_distance_mm: float
    refined_distance_mm: float
    defective_face_count: int
    warning_messages: tuple[str, ...]
    is_mirrored: bool
    is_non_stomach: bool


def register_cases(
    model: ShapeModel, solver: Solver, cases: Sequence[TrainingCase]
) -> list[CaseRegistration]:
    """Fit and refine `model` to each case. The PyTorch3D solver processes `cases` as one batch."""
    optimizer, anatomy = get_optimizer(solver), model.anatomy
    # During template derivation, the model has only the GEJ and Pylorus landmarks.
    model_landmarks = anatomy.landmark_vertices
    initializations = [
        initialize_pose(
            model,
            case.point_cloud,
            {
                name: position
                for name, position in case.landmarks.items()
                if name in model_landmarks
            },
        )
        for case in cases
    ]
    shape_tasks = [
        ShapeTask(
            case.point_cloud,
            initialization.landmarks,
            initialization.selected_candidate.shape_parameters,
        )
        for case, initialization in zip(cases, initializations, strict=True)
    ]
    shape_parameters = optimizer.optimize_shapes(model, shape_tasks, _SHAPE_SCHEDULE)
    refinement_tasks = [
        RefinementTask(case.point_cloud, {}, model.instance(parameters.beta, parameters.pose))
        for case, parameters in zip(cases, shape_parameters, strict=True)
    ]
    refined = optimizer.refine_surfaces(anatomy, refinement_tasks, _REFINEMENT_SCHEDULE)
    return list(
        map(partial(_evaluate_registration, model), initializations, refinement_tasks, refined)
    )


def _evaluate_registration(
    model: ShapeModel, initialization: Initialization, task: RefinementTask, refined: Surface
) -> CaseRegistration:
    topology = model.anatomy.topology
    # Repair small folds: they occur in sharply bent stomachs, which the model underrepresents.
    refined = smooth_defective_faces(
        refined.with_vertices(topology.smooth_vertex_values(refined.vertices, _SMOOTHING_STRENGTH)),
        topology,
    )
    point_cloud, scale_factor = (
        task.point_cloud.downsample_on_grid(1200),
        initialization.selected_candidate.scale_factor,
    )
    model_distance_mm, refined_distance_mm = (
        surface.find_closest_points(point_cloud.points)[0] @ point_cloud.weights / scale_factor
        for surface in (task.model_surface, refined)
    )
    return CaseRegistration(
        refined.vertices,
        float(model_distance_mm),
        float(refined_distance_mm),
        len(find_defective_faces(refined, topology)),
        tuple(finding.message for finding in initialization.findings),
        not initialization.selected_candidate.is_supine
        and compute_mirrored_energy(model, task.point_cloud)
        < initialization.shape_only_candidate.energy,
        has_non_stomach_energy(initialization),
    )
