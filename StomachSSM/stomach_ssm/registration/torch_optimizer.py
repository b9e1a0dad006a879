"""The paper's optimizer, which sends batches of cases to the PyTorch3D worker process."""

from collections.abc import Sequence
from dataclasses import asdict
from threading import Lock
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.landmarks import Landmarks
from ..geometry.point_cloud import CUT_MARGIN_MM, OrientedPointCloud
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from .energy import (
    COUPLING_WEIGHT,
    LANDMARK_WEIGHTS,
    REFINEMENT_ADAM_SETTINGS,
    SHAPE_ADAM_SETTINGS,
    AdamSettings,
    AnnealingStage,
)
from .gauss_newton import ShapeParameters
from .optimizer_interface import RefinementTask, ShapeTask
from .refinement import downsample_for_stage
from .settings import Solver
from .torch_process import TorchProcess


class TorchOptimizer:
    """An `Optimizer` that runs Adam in a child process, which starts on first use.

    `final_energies` holds each task's energy at the end of the last call. Both methods raise
    the errors of `TorchProcess`.
    """

    def __init__(
        self,
        solver: Solver,
        *,
        shape_adam_settings: AdamSettings = SHAPE_ADAM_SETTINGS,
        refinement_adam_settings: AdamSettings = REFINEMENT_ADAM_SETTINGS,
    ) -> None:
        self._solver = solver
        self._shape_adam_settings = shape_adam_settings
        self._refinement_adam_settings = refinement_adam_settings
        self._lock = Lock()
        self._process: TorchProcess | None = None
        self.final_energies: FloatArray = np.empty(0)

    def optimize_shapes(
        self, model: ShapeModel, tasks: Sequence[ShapeTask], schedule: Sequence[AnnealingStage]
    ) -> list[ShapeParameters]:
        """Optimize β and the pose of all `tasks` as one batch."""
        initial_parameters = [
            task.initial_parameters.with_mode_count(model.component_count) for task in tasks
        ]
        # In the frame of its initial pose, a scan loses no accuracy in float32.
        frames = [parameters.pose for parameters in initial_parameters]
        tangent_operator = model.anatomy.topology.tangent_operator.tocoo()
        response = self._send_request(
            {"job": "shape", "adam": asdict(self._shape_adam_settings)},
            schedule,
            [
                [task.point_cloud.downsample_on_grid(stage.point_count) for task in tasks]
                for stage in schedule
            ],
            frames,
            **_pack_landmarks(model.anatomy, [task.landmarks for task in tasks], frames),
            mean=model.mean,
            basis=model.basis,
            tangent_indices=np.array([tangent_operator.row, tangent_operator.col]),
            tangent_values=tangent_operator.data,
            beta=np.array([parameters.beta for parameters in initial_parameters]),
        )
        increments = map(Pose.from_parameters, response["theta"].astype(float), response["gamma"])
        return [
            ShapeParameters(beta.astype(float), frame.compose_with(increment))
            for beta, frame, increment in zip(response["beta"], frames, increments, strict=True)
        ]

    def refine_surfaces(
        self, anatomy: Anatomy, tasks: Sequence[RefinementTask], schedule: Sequence[AnnealingStage]
    ) -> list[Surface]:
        """Optimize every vertex of all `tasks` as one batch."""
        surfaces = [task.model_surface for task in tasks]
        frames = [Pose(translation=surface.center) for surface in surfaces]
        response = self._send_request(
            {
                "job": "refinement",
                "adam": asdict(self._refinement_adam_settings),
                "coupling_weight": COUPLING_WEIGHT,
            },
            schedule,
            [
                [downsample_for_stage(task.point_cloud, stage) for task in tasks]
                for stage in schedule
            ],
            frames,
            **_pack_landmarks(anatomy, [task.landmarks for task in tasks], frames),
            model_vertices=np.array([surface.vertices - surface.center for surface in surfaces]),
            faces=anatomy.faces,
        )
        return [
            surface.with_vertices(surface.vertices + displacement)
            for surface, displacement in zip(surfaces, response["displacement"], strict=True)
        ]

    def _send_request(
        self,
        request: dict[str, Any],
        schedule: Sequence[AnnealingStage],
        clouds_by_stage: list[list[OrientedPointCloud]],
        frames: list[Pose],
        **arrays: Any,
    ) -> dict[str, np.ndarray]:
        for stage_index, clouds in enumerate(clouds_by_stage):
            arrays[f"scan_{stage_index}"] = _pack_point_clouds(clouds, frames)
        arrays["cut_planes"] = _pack_cut_planes(clouds_by_stage[0], frames)
        # torch_worker.py reads the stages and the Adam settings by their field names.
        request = {**request, "schedule": [asdict(stage) for stage in schedule]}
        # A Dask worker can run several tasks at once.
        with self._lock:
            if not (self._process and self._process.is_running):
                self._process = TorchProcess(self._solver)
            response = self._process.send_request(request, **arrays)
        self.final_energies = response["energy"]
        return response


def _pack_point_clouds(clouds: list[OrientedPointCloud], frames: list[Pose]) -> FloatArray:
    """Return (B, N, 7) rows of position, normal and area weight. Padding rows have zero weight."""
    batch = np.zeros((len(clouds), max(len(cloud.points) for cloud in clouds), 7), np.float32)
    for rows, cloud, frame in zip(batch, clouds, frames, strict=True):
        rows[: len(cloud.points)] = np.column_stack(
            [frame.apply_inverse(cloud.points), cloud.normals @ frame.rotation, cloud.weights]
        )
    return batch


def _pack_cut_planes(clouds: list[OrientedPointCloud], frames: list[Pose]) -> FloatArray:
    """Return (B, M, 4) planes, moved inward by `CUT_MARGIN_MM`. Padding rows exclude no point."""
    plane_count = max(len(cloud.cut_planes) for cloud in clouds)
    batch = np.tile([0.0, 0, 0, -1], (len(clouds), plane_count, 1))
    for rows, cloud, frame in zip(batch, clouds, frames, strict=True):
        normals, offsets = cloud.cut_planes[:, :3], cloud.cut_planes[:, 3] + CUT_MARGIN_MM
        rows[: len(normals)] = np.column_stack(
            [normals @ frame.rotation, offsets + normals @ frame.translation]
        )
    return batch


def _pack_landmarks(
    anatomy: Anatomy, landmark_sets: list[Landmarks], frames: list[Pose]
) -> dict[str, np.ndarray]:
    """Return (L,) vertex indices, (B, L, 3) targets and (B, L) weights, zero where missing."""
    labels = list(anatomy.landmark_vertices)
    targets = [
        [frame.apply_inverse(landmarks.get(label, frame.translation)) for label in labels]
        for landmarks, frame in zip(landmark_sets, frames, strict=True)
    ]
    weights = [
        [LANDMARK_WEIGHTS[label] if label in landmarks else 0.0 for label in labels]
        for landmarks in landmark_sets
    ]
    return {
        "landmark_vertices": np.array(list(anatomy.landmark_vertices.values())),
        "targets": np.array(targets),
        "landmark_weights": np.array(weights),
    }
