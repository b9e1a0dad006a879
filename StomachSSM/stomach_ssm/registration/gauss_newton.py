"""Joint Gauss-Newton minimization of the energy over shape and pose."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from ..core.arrays import (
    FloatArray,
    IntArray,
    compute_row_norms,
    cross_rows,
    dot_rows,
    normalize_rows,
)
from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..model.jacobian import (
    POSE_PARAMETER_COUNT,
    ROTATION_COLUMNS,
    SHAPE_COLUMNS,
    TRANSLATION_COLUMNS,
    compute_jacobian,
    compute_rotation_jacobian,
)
from ..model.shape_model import ShapeModel
from .energy import LANDMARK_WEIGHTS, AnnealingStage, compute_charbonnier, compute_data_term

# Levenberg damping of the vertex displacements. Without it, they can oscillate tangentially.
_DAMPING = 0.002
# Nearest-neighbor scores are computed in blocks of this size, which fit in the CPU cache.
_SCORE_BLOCK_SIZE = 60_000


@dataclass(frozen=True, eq=False)
class ShapeParameters:
    """The (K,) mode coefficients `beta` in SD, and the `pose` from the model's frame to RAS."""

    beta: FloatArray
    pose: Pose

    def with_mode_count(self, count: int) -> ShapeParameters:
        """Return a copy with `beta` truncated or zero-padded to `count` modes."""
        beta = np.zeros(count)
        beta[: len(self.beta)] = self.beta[:count]
        return ShapeParameters(beta, self.pose)

    def apply_step(self, step: FloatArray) -> ShapeParameters:
        """Return the parameters after a (6 + K,) `step`, ordered like the Jacobian's columns."""
        increment = Pose.from_parameters(step[ROTATION_COLUMNS], step[TRANSLATION_COLUMNS])
        return ShapeParameters(self.beta + step[SHAPE_COLUMNS], self.pose.compose_with(increment))


@dataclass(frozen=True, eq=False)
class Correspondences:
    """Each model point with its nearest scan point, then each scan point with its nearest vertex.

    All vectors are in the model's frame. `vertices` are (V, 3), and `landmark_offsets` (L, 3); the
    other arrays have one row per pair. Offsets run from the model to the scan. `weights` are area
    fractions in each direction, and zero for model points beyond a cut plane.
    """

    vertices: FloatArray
    vertex_indices: IntArray
    offsets: FloatArray
    normals: FloatArray
    weights: FloatArray
    landmark_offsets: FloatArray


def optimize_shape(
    model: ShapeModel,
    point_cloud: OrientedPointCloud,
    landmarks: Landmarks,
    initial_parameters: ShapeParameters,
    schedule: Iterable[AnnealingStage],
) -> ShapeParameters:
    """Minimize the energy over β and the pose, through each stage of `schedule`."""
    parameters = initial_parameters
    for stage in schedule:
        problem = ShapeFitProblem(model, point_cloud, landmarks, stage)
        parameters = problem.minimize_energy(parameters)
    return parameters


class ShapeFitProblem:
    """The energy at one stage. float32 halves the run time, and is accurate to a micron here."""

    def __init__(
        self,
        model: ShapeModel,
        point_cloud: OrientedPointCloud,
        landmarks: Landmarks,
        stage: AnnealingStage,
    ) -> None:
        self._model, self._stage = model, stage
        self._scan = point_cloud.downsample_on_grid(stage.point_count)
        self._point_count = min(stage.point_count, len(model.mean))
        self._tangent_operator = model.anatomy.topology.tangent_operator[: 2 * self._point_count]
        self._landmark_targets = np.array(list(landmarks.values())).reshape(-1, 3)
        self._landmark_indices = [model.anatomy.landmark_vertices[label] for label in landmarks]
        self._landmark_weights = stage.landmark_weight * np.array(
            [LANDMARK_WEIGHTS[label] for label in landmarks]
        )
        # The Jacobian covers the model points, then the landmarks. Each step reuses the array.
        self._active_indices = np.array([*range(self._point_count), *self._landmark_indices])
        self._jacobian = compute_jacobian(
            model.mean[self._active_indices], model.basis[self._active_indices]
        )

    def minimize_energy(self, initial_parameters: ShapeParameters) -> ShapeParameters:
        """Run the stage's iterations. `initial_parameters` may have any number of modes."""
        stage = self._stage
        parameters = initial_parameters.with_mode_count(self._model.component_count)
        step: FloatArray = np.zeros(POSE_PARAMETER_COUNT + len(parameters.beta))
        for _ in range(stage.iteration_count):
            step = stage.step_scale * self._compute_step(parameters) + stage.momentum * step
            parameters = parameters.apply_step(step)
        return parameters

    def compute_energy(self, parameters: ShapeParameters) -> float:
        """Return the sum of the data, landmark and prior terms, with new correspondences."""
        stage, pairs = self._stage, self._find_correspondences(parameters)
        return float(
            compute_data_term(pairs.offsets, pairs.normals, pairs.weights, stage)
            + self._landmark_weights @ dot_rows(pairs.landmark_offsets, pairs.landmark_offsets)
            + stage.prior_weight * parameters.beta @ parameters.beta
        )

    def _find_correspondences(self, parameters: ShapeParameters) -> Correspondences:
        model, scan, pose = self._model, self._scan, parameters.pose
        displacements = model.basis_matrix @ parameters.beta.astype(np.float32)
        vertices = model.mean + displacements.reshape(-1, 3)
        tangents = self._tangent_operator @ vertices
        area_vectors = cross_rows(tangents[::2], tangents[1::2])
        areas = compute_row_norms(area_vectors) + np.float32(1e-12)
        model_points, model_normals = vertices[: self._point_count], area_vectors / areas[:, None]
        scan_points = pose.apply_inverse(scan.points).astype(np.float32)
        scan_normals = (scan.normals @ pose.rotation).astype(np.float32)

        model_features = _build_features(model_points, model_normals, self._stage.normal_scale_mm)
        scan_features = _build_features(scan_points, scan_normals, self._stage.normal_scale_mm)
        vertex_indices = np.concatenate(
            [np.arange(len(model_points)), _find_nearest_neighbors(scan_features, model_features)]
        )
        surfel_indices = np.concatenate(
            [_find_nearest_neighbors(model_features, scan_features), np.arange(len(scan_points))]
        )
        model_weights = areas / areas.sum()
        if len(scan.cut_planes):
            model_weights[~scan.compute_observed_mask(pose.apply(model_points))] = 0
        return Correspondences(
            vertices,
            vertex_indices,
            scan_points.take(surfel_indices, axis=0) - model_points.take(vertex_indices, axis=0),
            # The mean of both normals cancels the surface's curvature between sparse points.
            normalize_rows(
                scan_normals.take(surfel_indices, axis=0)
                + model_normals.take(vertex_indices, axis=0)
            ),
            np.concatenate([model_weights, scan.weights], dtype=np.float32),
            pose.apply_inverse(self._landmark_targets) - vertices[self._landmark_indices],
        )

    def _compute_step(self, parameters: ShapeParameters) -> FloatArray:
        """Solve the reweighted normal equations for a (6 + K,) step."""
        stage, jacobian, point_count = self._stage, self._jacobian, self._point_count
        pairs = self._find_correspondences(parameters)
        active_vertices = pairs.vertices[self._active_indices]
        jacobian[:, :, ROTATION_COLUMNS] = compute_rotation_jacobian(active_vertices)

        # The point-to-plane term.
        residuals = dot_rows(pairs.offsets, pairs.normals)
        row_scales = np.sqrt(pairs.weights / (2 * compute_charbonnier(residuals, stage.epsilon_mm)))
        scaled_normals = pairs.normals * row_scales[:, None]
        rows = np.einsum("ni,nik->nk", scaled_normals, jacobian.take(pairs.vertex_indices, 0))
        hessian, right_hand_side = rows.T @ rows, (residuals * row_scales) @ rows

        # The point-to-point term, summed per vertex first. A landmark is a pair of higher weight.
        pair_weights = stage.point_weight * pairs.weights
        weights = np.bincount(pairs.vertex_indices, pair_weights, len(jacobian))
        weights = weights + _DAMPING / point_count
        weighted_offsets = np.column_stack(
            [
                np.bincount(pairs.vertex_indices, pair_weights * axis, len(jacobian))
                for axis in pairs.offsets.T
            ]
        )
        weights[point_count:] = self._landmark_weights
        weighted_offsets[point_count:] = self._landmark_weights[:, None] * pairs.landmark_offsets
        flat_offsets = weighted_offsets.ravel().astype(np.float32)
        row_scales = np.sqrt(weights, dtype=np.float32)
        rows = (jacobian * row_scales[:, None, None]).reshape(len(flat_offsets), -1)
        hessian = (hessian + rows.T @ rows).astype(float)
        right_hand_side = right_hand_side + flat_offsets @ jacobian.reshape(len(flat_offsets), -1)

        # The prior on β.
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal[SHAPE_COLUMNS] += stage.prior_weight
        right_hand_side[SHAPE_COLUMNS] -= stage.prior_weight * parameters.beta
        return dposv(hessian, right_hand_side)[1]


def _build_features(points: FloatArray, normals: FloatArray, normal_scale_mm: float) -> FloatArray:
    """Return (N, 7) rows: position, scaled normal, and a column for `_find_nearest_neighbors`."""
    features = np.empty((len(points), 7), np.float32)
    features[:, :3], features[:, 3:6] = points, normal_scale_mm * normals
    return features


def _find_nearest_neighbors(queries: FloatArray, candidates: FloatArray) -> IntArray:
    """Return the index of each query's nearest candidate. Overwrites the last column of both."""
    # At these sizes, a matrix product is faster than building and searching a k-d tree.
    queries[:, 6] = 1
    candidates[:, 6] = -0.5 * dot_rows(candidates[:, :3], candidates[:, :3])
    columns = np.ascontiguousarray(candidates.T)
    row_count = _SCORE_BLOCK_SIZE // len(candidates) + 1
    blocks = (queries[start : start + row_count] for start in range(0, len(queries), row_count))
    return np.concatenate([(block @ columns).argmax(axis=1) for block in blocks])
