"""The optimization stages that the pipeline, the training and the evaluation share."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.landmarks import Landmarks
from ..model.shape_model import ShapeModel
from ..quality.features import ShapeFeatures
from ..quality.prediction import DamagePrediction
from ..registration.energy import FINE_TUNING_SCHEDULE, get_shape_schedule
from ..registration.fold_removal import remove_folds
from ..registration.gauss_newton import ShapeParameters
from ..registration.initialization import Initialization, initialize_pose, project_landmarks
from ..registration.optimizer_interface import Optimizer, RefinementTask, ShapeTask
from ..registration.optimizers import get_optimizer
from ..registration.settings import DEFAULT_SOLVER
from ..scan.scan import Scan


def initialize_scan_pose(scan: Scan, model: ShapeModel) -> Initialization:
    """Project the scan's landmarks onto its surface, and search for the initial pose."""
    landmarks, projection_findings = project_landmarks(scan.landmarks, scan)
    initialization = initialize_pose(
        model, scan.point_cloud, landmarks, enforce_landmarks=scan.has_enforced_landmarks
    )
    return replace(initialization, findings=projection_findings + initialization.findings)


def make_shape_task(scan: Scan, initialization: Initialization) -> ShapeTask:
    """Return the optimizer's input for a scan, starting from the selected pose candidate."""
    initial_parameters = initialization.selected_candidate.shape_parameters
    return ShapeTask(scan.point_cloud, initialization.landmarks, initial_parameters)


def fit_shape_parameters(
    model: ShapeModel, tasks: list[ShapeTask], optimizer: Optimizer
) -> list[ShapeParameters]:
    """Optimize β and the pose, and remove folds. Either all `tasks` are truncated, or none."""
    cloud = tasks[0].point_cloud
    schedule = get_shape_schedule(cloud)
    if not len(cloud.cut_planes):
        schedule = schedule + FINE_TUNING_SCHEDULE
    solutions = optimizer.optimize_shapes(model, tasks, schedule)
    return [
        remove_folds(model, task._replace(initial_parameters=solution), optimizer)
        for task, solution in zip(tasks, solutions, strict=True)
    ]


def fit_full_model(
    model: ShapeModel,
    tasks: list[ShapeTask],
    optimizer: Optimizer,
    predictions: Sequence[DamagePrediction | None] = (),
) -> list[RefinementTask]:
    """Fit all modes of `model`. Either all `tasks` are truncated, or none.

    Missing landmarks are detected before the last annealing stage; a task's entry in
    `predictions` overrules a detection that it excludes. Each result holds the fitted surface, and
    the given and detected landmarks.
    """
    schedule = get_shape_schedule(tasks[0].point_cloud)
    coarse_solutions = optimizer.optimize_shapes(model, tasks, schedule[:-1])
    final_tasks = []
    for task, solution, prediction in zip(
        tasks, coarse_solutions, predictions or [None] * len(tasks), strict=True
    ):
        detected = _detect_missing_landmarks(model, task, solution)
        if prediction:
            detected = prediction.correct_landmarks(detected)
        final_tasks.append(ShapeTask(task.point_cloud, {**task.landmarks, **detected}, solution))
    solutions = optimizer.optimize_shapes(model, final_tasks, schedule[-1:])
    return [
        RefinementTask(
            task.point_cloud, task.landmarks, model.instance(solution.beta, solution.pose)
        )
        for task, solution in zip(final_tasks, solutions, strict=True)
    ]


def _detect_missing_landmarks(
    model: ShapeModel, task: ShapeTask, parameters: ShapeParameters
) -> Landmarks:
    surface = model.instance(parameters.beta, parameters.pose)
    expected_positions = model.anatomy.get_landmark_positions(surface.vertices)
    return {
        label: model.landmark_detectors[label].detect_landmark(
            task.point_cloud, expected_positions[label], parameters.pose.rotation
        )
        for label in sorted(model.landmark_detectors.keys() - task.landmarks.keys())
        if task.point_cloud.compute_observed_mask(expected_positions[label][None])[0]
    }


def propose_landmarks(model: ShapeModel, scan: Scan, full_model_fit: RefinementTask) -> Landmarks:
    """Return all landmarks in RAS mm, on the scan's surface unless they are beyond a cut plane."""
    model_landmarks = model.anatomy.get_landmark_positions(full_model_fit.model_surface.vertices)
    landmarks = {**model_landmarks, **full_model_fit.landmarks}
    for label, position in landmarks.items():
        if scan.point_cloud.compute_observed_mask(position[None])[0]:
            landmarks[label] = scan.surface.find_closest_points(position[None])[2][0]
    return landmarks


def compute_shape_features(model: ShapeModel, scan: Scan) -> ShapeFeatures:
    """Fit all modes of `model` with the default solver, and return the classifier's input."""
    initialization = initialize_scan_pose(scan, model)
    task = make_shape_task(scan, initialization)
    (full_model_fit,) = fit_full_model(model, [task], get_optimizer(DEFAULT_SOLVER))
    return ShapeFeatures(model, scan, initialization, full_model_fit.model_surface)
