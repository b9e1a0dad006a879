"""Population quantiles, from cross-validated fits of the training cases."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..core.parallel import TaskExecutor
from ..fitting.stages import fit_full_model
from ..geometry.pose import Pose
from ..measurement.outlier_score import OUTLIER_SCORE_KEY, ShapeOutlierScore
from ..measurement.surface_measurements import SurfaceMeasurements
from ..model.shape_model import ShapeModel
from ..model.training_statistics import PERCENTILE_LEVELS
from ..registration.energy import REFINEMENT_SCHEDULE
from ..registration.initialization import initialize_pose
from ..registration.optimizer_interface import ShapeTask
from ..registration.optimizers import GaussNewtonOptimizer
from .cohort import TrainingCase

FOLD_COUNT = 5


def measure_held_out_cases(
    model: ShapeModel, cases: list[TrainingCase], executor: TaskExecutor, title: str
) -> list[dict[str, float]]:
    """Return the numeric measurements of each case. `title` labels the progress bar."""
    return executor.map_tasks(partial(_measure_case, model), cases, title)


def compute_quantiles(rows: list[dict[str, float]]) -> dict[str, list[float]]:
    """Return the values at `PERCENTILE_LEVELS` for each measurement in `rows`."""
    return {
        name: np.percentile([row[name] for row in rows], PERCENTILE_LEVELS).round(3).tolist()
        for name in rows[0]
    }


def _measure_case(model: ShapeModel, case: TrainingCase) -> dict[str, float]:
    """Measure `case` as `fit` measures a scan without landmarks."""
    task = ShapeTask(
        case.point_cloud,
        {},
        initialize_pose(model, case.point_cloud, {}).selected_candidate.shape_parameters,
    )
    full_model_fits = fit_full_model(model, [task], GaussNewtonOptimizer())
    (surface,) = GaussNewtonOptimizer().refine_surfaces(
        model.anatomy, full_model_fits, REFINEMENT_SCHEDULE
    )
    measurements = {
        name: value
        for name, value in SurfaceMeasurements(surface, model.anatomy).values.items()
        if name != "shape_type"
    }
    rotation_deg = Pose.from_point_pairs(model.mean, surface.vertices).angle_deg
    return {
        **measurements,
        OUTLIER_SCORE_KEY: ShapeOutlierScore.from_surface(
            full_model_fits[0].model_surface, model
        ).score,
        "turn_deg": rotation_deg,
    }
