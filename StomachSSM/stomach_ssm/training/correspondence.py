"""Tangential optimization of vertex correspondence, so that few modes explain the surfaces.

A fit is scored by surface distance, so modes spent on tangential variation are wasted.
Alternating least squares finds the low-rank model that is nearest along the normals. Each vertex
then slides toward its position in that model, and the surfaces themselves do not change.
"""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ..core.arrays import FloatArray, IntArray, dot_rows
from ..core.landmarks import OPENING_LABELS
from ..core.parallel import TaskExecutor
from ..geometry.pose import Pose
from ..geometry.procrustes import align_procrustes
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from ..model.jacobian import (
    POSE_PARAMETER_COUNT,
    ROTATION_COLUMNS,
    SHAPE_COLUMNS,
    TRANSLATION_COLUMNS,
    compute_jacobian,
)
from .pca import compute_pca_model

_MODE_COUNT = 30
_ROUND_COUNT = 2
_ALTERNATION_COUNT = 3
# The weight of a tangential residual, relative to that of a normal residual.
_TANGENTIAL_WEIGHT = 0.02
_PRIOR_WEIGHT = 3.0
_SMOOTHING_STRENGTH = 30.0
_OPENING_RADIUS_MM = 20.0
_PROJECTION_VERTEX_COUNT = 900


def optimize_correspondence(
    shapes: FloatArray, anatomy: Anatomy, executor: TaskExecutor
) -> FloatArray:
    """Return the aligned (N, V, 3) `shapes`, with each vertex moved along its own surface."""
    original_shapes, reference = shapes, shapes.mean(axis=0)
    opening_indices = [anatomy.landmark_vertices[label] for label in OPENING_LABELS]
    opening_distances_mm = cdist(reference, reference[opening_indices])
    opening_weights = np.exp(-0.5 * (opening_distances_mm / _OPENING_RADIUS_MM) ** 2)
    for round_index in range(_ROUND_COUNT):
        all_normals = np.array(
            [Surface(shape, anatomy.faces).normals.astype(np.float32) for shape in shapes]
        )
        approximations = _compute_low_rank_approximations(shapes, all_normals, anatomy)
        targets = shapes.copy()
        for target, normals, approximation in zip(
            targets, all_normals, approximations, strict=True
        ):
            displacements = anatomy.topology.smooth_vertex_values(
                _remove_normal_components(approximation - target, normals), _SMOOTHING_STRENGTH
            )
            # The positions of the openings are known, so they must not move.
            displacements = displacements - opening_weights @ displacements[opening_indices]
            target += _remove_normal_components(displacements, normals)
        title = f"Sliding {round_index + 1}/{_ROUND_COUNT}"
        pairs = list(zip(original_shapes, targets, strict=True))
        shapes = np.array(executor.map_tasks(partial(_project_points, anatomy.faces), pairs, title))
    return align_procrustes(shapes, reference)


def _remove_normal_components(vectors: FloatArray, normals: FloatArray) -> FloatArray:
    return vectors - dot_rows(vectors, normals)[:, None] * normals


def _project_points(faces: IntArray, shape_and_points: tuple[FloatArray, FloatArray]) -> FloatArray:
    shape, points = shape_and_points
    return Surface(shape, faces).find_closest_points(points)[2].astype(np.float32)


def _compute_low_rank_approximations(
    shapes: FloatArray, normals: FloatArray, anatomy: Anatomy
) -> FloatArray:
    """Approximate (N, V, 3) `shapes` by posed instances of one model, by alternation."""
    model = compute_pca_model(shapes, anatomy, _MODE_COUNT)
    # Column 0 is the mean, whose score is always one.
    basis = np.dstack([model.mean, model.basis])
    for _ in range(_ALTERNATION_COUNT):
        solutions = map(partial(_solve_scores_and_pose, basis), shapes, normals)
        score_rows, poses = zip(*solutions, strict=True)
        scores = np.array(score_rows, np.float32)
        rotations = np.array([pose.rotation for pose in poses], np.float32)
        translations = np.array([pose.translation for pose in poses], np.float32)[:, None]
        basis = _solve_basis((shapes - translations) @ rotations, normals @ rotations, scores)
    return np.tensordot(scores, basis, (1, 2)) @ rotations.swapaxes(1, 2) + translations


def _solve_scores_and_pose(
    basis: FloatArray, shape: FloatArray, normals: FloatArray
) -> tuple[FloatArray, Pose]:
    """Fit a fixed (V, 3, 1 + K) `basis` to one `shape`, by one Gauss-Newton step."""
    basis, shape, normals = (array[:_PROJECTION_VERTEX_COUNT] for array in (basis, shape, normals))
    jacobian, residuals = compute_jacobian(shape, basis[:, :, 1:]), shape - basis[:, :, 0]
    normal_rows = np.einsum("vi,vik->vk", normals, jacobian)
    point_rows = jacobian.reshape(shape.size, -1)
    hessian = normal_rows.T @ normal_rows + _TANGENTIAL_WEIGHT * (point_rows.T @ point_rows)
    mode_count = len(hessian) - POSE_PARAMETER_COUNT
    hessian[SHAPE_COLUMNS, SHAPE_COLUMNS] += _PRIOR_WEIGHT * np.eye(mode_count)
    right_hand_side = (
        dot_rows(residuals, normals) @ normal_rows
        + _TANGENTIAL_WEIGHT * residuals.ravel() @ point_rows
    )
    step = np.linalg.solve(hessian, right_hand_side)
    pose = Pose.from_parameters(step[ROTATION_COLUMNS], step[TRANSLATION_COLUMNS])
    return np.append(np.float32(1), step[SHAPE_COLUMNS]), pose


def _solve_basis(shapes: FloatArray, normals: FloatArray, scores: FloatArray) -> FloatArray:
    """Solve for the (V, 3, 1 + K) basis at fixed `scores`, with one linear system per vertex."""
    (shape_count, vertex_count), column_count = shapes.shape[:2], scores.shape[1]
    score_products = (scores[:, :, None] * scores[:, None]).reshape(shape_count, -1)
    hessians = np.empty((vertex_count, 3, column_count, 3, column_count), np.float32)
    for row, column in zip(*np.triu_indices(3), strict=True):
        metric = normals[:, :, row] * normals[:, :, column]
        if row == column:
            metric += np.float32(_TANGENTIAL_WEIGHT)
        block = (metric.T @ score_products).reshape(vertex_count, column_count, column_count)
        hessians[:, row, :, column] = hessians[:, column, :, row] = block
    normal_components = normals * np.einsum("nvi,nvi->nv", shapes, normals)[:, :, None]
    weighted_shapes = (normal_components + _TANGENTIAL_WEIGHT * shapes).reshape(shape_count, -1)
    right_hand_sides = (weighted_shapes.T @ scores).reshape(vertex_count, -1, 1)
    systems = hessians.reshape(vertex_count, 3 * column_count, -1)
    return np.linalg.solve(systems, right_hand_sides).reshape(vertex_count, 3, -1)
