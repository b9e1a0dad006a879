"""The entry points of fitting: they run the `stages`, then `quality.verdict`, and build a `Fit`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from ..core.blas_threads import limit_blas_threads
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..geometry.self_intersections import smooth_defective_faces
from ..geometry.surface import Surface
from ..io.model_file import bundled_model
from ..measurement.distances import SurfaceDistances
from ..model.shape_model import ShapeModel
from ..quality.assessment import Assessment, assess_scan
from ..quality.features import ShapeFeatures
from ..quality.organ_classifier import OrganClass, OrganClassifier, classify_organ
from ..quality.verdict import collect_verdict_findings
from ..registration.energy import REFINEMENT_SCHEDULE, get_shape_schedule
from ..registration.gauss_newton import ShapeParameters
from ..registration.initialization import initialize_pose, project_landmarks
from ..registration.optimizer_interface import RefinementTask, ShapeTask
from ..registration.optimizers import get_optimizer
from ..registration.settings import DEFAULT_SOLVER, Solver
from ..scan.scan import Scan
from .classification import classify_scan, reconcile_organ_class
from .result import Fit, has_valid_anatomy
from .stages import (
    compute_shape_features,
    fit_full_model,
    fit_shape_parameters,
    initialize_scan_pose,
    make_shape_task,
    propose_landmarks,
)
from .uncertainty import add_uncertainty

DEFAULT_COMPONENT_COUNT = 30
PipelineStep = Literal["pose", "shape", "refinement", "verdict"]


def fit_shape(
    scan: Scan,
    model: ShapeModel | None = None,
    *,
    components: int | None = None,
    near: Pose | None = None,
    solver: Solver = DEFAULT_SOLVER,
) -> ShapeParameters:
    """Return only β and the pose, without quality checks. Raises as `fit`.

    `near` is an approximate rotation, which replaces the pose search.
    """
    model = model or bundled_model()
    truncated_model = select_model_modes(model, components)
    with limit_blas_threads():
        if scan.is_truncated:
            cloud = scan.point_cloud
        else:
            cloud = OrientedPointCloud.from_face_subset(scan.surface)
        landmarks = project_landmarks(scan.landmarks, scan)[0]
        initialization = initialize_pose(model, cloud, landmarks, near, scan.has_enforced_landmarks)
        initial_parameters = initialization.selected_candidate.shape_parameters
        task = ShapeTask(cloud, initialization.landmarks, initial_parameters)
        optimizer = get_optimizer(solver)
        return optimizer.optimize_shapes(truncated_model, [task], get_shape_schedule(cloud))[0]


def fit(
    scan: Scan,
    model: ShapeModel | None = None,
    *,
    components: int | None = None,
    refine: bool = True,
    solver: Solver = DEFAULT_SOLVER,
    progress: Callable[[PipelineStep], None] = lambda step: None,
) -> Fit:
    """Fit `components` modes of `model` (by default, 30 of the bundled one) and check the result.

    `refine` adds a free-form surface, and `progress` is called at the start of each step.
    Raises InputError if `components` is out of range, or if `solver` is unavailable.
    """
    return fit_many(
        [scan], model, components=components, refine=refine, solver=solver, progress=progress
    )[0]


def fit_many(
    scans: Sequence[Scan],
    model: ShapeModel | None = None,
    *,
    components: int | None = None,
    refine: bool = True,
    solver: Solver = DEFAULT_SOLVER,
    progress: Callable[[PipelineStep], None] = lambda step: None,
) -> list[Fit]:
    """Apply `fit` to each scan. The PyTorch3D solver optimizes them as one batch."""
    return run_fit_pipeline(
        scans,
        model or bundled_model(),
        component_count=components,
        refine=refine,
        solver=solver,
        progress=progress,
    )


def run_fit_pipeline(
    scans: Sequence[Scan],
    model: ShapeModel,
    *,
    component_count: int | None = None,
    refine: bool = True,
    solver: Solver = DEFAULT_SOLVER,
    progress: Callable[[PipelineStep], None] = lambda step: None,
    classifier: OrganClassifier = classify_organ,
) -> list[Fit]:
    """Implement `fit_many`, with a `classifier` that its own training can replace."""
    truncated_model = select_model_modes(model, component_count)

    def is_stomach(scan: Scan) -> bool:
        return classifier(compute_shape_features(bundled_model(), scan)) not in ("sleeve", "other")

    with limit_blas_threads():
        assessments = [assess_scan(scan, model, is_stomach) for scan in scans]
    return _fit_assessed_scans(
        assessments,
        model=model,
        truncated_model=truncated_model,
        refine=refine,
        solver=solver,
        progress=progress,
        classifier=classifier,
    )


def _fit_assessed_scans(
    assessments: Sequence[Assessment],
    *,
    model: ShapeModel,
    truncated_model: ShapeModel,
    refine: bool,
    solver: Solver,
    progress: Callable[[PipelineStep], None],
    classifier: OrganClassifier,
) -> list[Fit]:
    optimizer = get_optimizer(solver)
    if not assessments:
        return []
    scans = [assessment.make_target_scan() for assessment in assessments]
    fit_scans = partial(
        _fit_assessed_scans,
        model=model,
        truncated_model=truncated_model,
        refine=refine,
        solver=solver,
        progress=progress,
        classifier=classifier,
    )
    if len({scan.is_truncated for scan in scans}) > 1:
        # A batch has one schedule, and truncated scans need a different one.
        return [fit_scans([assessment])[0] for assessment in assessments]

    with limit_blas_threads():
        progress("pose")
        initializations = [initialize_scan_pose(scan, model) for scan in scans]
        tasks = list(map(make_shape_task, scans, initializations))
        progress("shape")
        solutions = fit_shape_parameters(truncated_model, tasks, optimizer)
        # Landmark proposals and refinement use all modes, regardless of `component_count`.
        full_model_fits = fit_full_model(
            model,
            tasks,
            optimizer,
            [assessment.get_landmark_prediction() for assessment in assessments],
        )
        refined_surfaces: list[Surface | None] = [None] * len(scans)
        if refine:
            progress("refinement")
            anatomy = model.anatomy
            surfaces = optimizer.refine_surfaces(anatomy, full_model_fits, REFINEMENT_SCHEDULE)
            refined_surfaces = [
                smooth_defective_faces(surface, anatomy.topology) for surface in surfaces
            ]
        progress("verdict")
        fits = []
        for index, (assessment, full_model_fit) in enumerate(
            zip(assessments, full_model_fits, strict=True)
        ):
            features = ShapeFeatures(
                model, scans[index], initializations[index], full_model_fit.model_surface
            )
            result = _build_fit_result(
                truncated_model=truncated_model,
                solver=solver,
                features=features,
                assessment=assessment,
                organ_class=reconcile_organ_class(classify_scan(features, classifier), assessment),
                parameters=solutions[index],
                full_model_fit=full_model_fit,
                refined_surface=refined_surfaces[index],
            )
            fits.append(add_uncertainty(result, assessment, features))

    # The flat cap of a scan classified as a sleeve is a staple line: refit it without completion.
    return [
        fit_scans([Assessment(result.scan)])[0]
        if scan.is_truncated and not result.scan.is_truncated
        else result
        for scan, result in zip(scans, fits, strict=True)
    ]


def select_model_modes(model: ShapeModel, components: int | None) -> ShapeModel:
    """Truncate `model` to `components` modes, or by default to at most `DEFAULT_COMPONENT_COUNT`.

    Raises InputError if `components` is out of range.
    """
    if components is None:
        return model.limit_components(DEFAULT_COMPONENT_COUNT)
    return model.truncate(components)


def _build_fit_result(
    *,
    truncated_model: ShapeModel,
    solver: Solver,
    features: ShapeFeatures,
    assessment: Assessment,
    organ_class: OrganClass,
    parameters: ShapeParameters,
    full_model_fit: RefinementTask,
    refined_surface: Surface | None,
) -> Fit:
    model, scan = features.model, features.scan
    surface = truncated_model.instance(parameters.beta, parameters.pose)
    proposed_landmarks = propose_landmarks(model, scan, full_model_fit)
    distances = SurfaceDistances.from_surface_and_scan(surface, scan)
    if organ_class == "sleeve":
        scan = scan.as_operated()
    findings = collect_verdict_findings(
        scan=scan,
        features=features,
        is_supine=assessment.is_confidently_supine(),
        organ_class=organ_class,
        truncated_model=truncated_model,
        beta=parameters.beta,
        surface=surface,
        distances=distances,
        refined_surface=refined_surface,
    )
    refined_distances = None
    if refined_surface:
        refined_distances = SurfaceDistances.from_surface_and_scan(refined_surface, scan)
    return Fit(
        scan=assessment.scan if assessment.repair else scan,
        model=truncated_model,
        source_model_digest=model.digest,
        source_component_count=model.component_count,
        beta=parameters.beta,
        pose=parameters.pose,
        surface=surface,
        distances=distances,
        refined=refined_surface,
        refined_distances=refined_distances,
        landmarks={**proposed_landmarks, **scan.landmarks},
        findings=findings,
        solver=solver.name,
        repair=assessment.repair,
        shape_outlier=features.shape_outlier if has_valid_anatomy(findings) else None,
    )
