"""Removal of folds from a shape-space fit, by a locally stiffer prior."""

from dataclasses import replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..geometry.self_intersections import find_defective_faces
from ..model.shape_model import ShapeModel
from .energy import FOLD_STIFFNESSES, get_shape_schedule
from .gauss_newton import ShapeFitProblem, ShapeParameters
from .optimizer_interface import Optimizer, ShapeTask

# A reported fold is preferable to a surface that departs from the scan.
_MAX_ENERGY_RATIO = 1.3


def remove_folds(model: ShapeModel, task: ShapeTask, optimizer: Optimizer) -> ShapeParameters:
    """Repeat a converged fit with increasing stiffness at its defective faces, until it has none.

    `task.initial_parameters` is the converged fit. It is returned if it has no defect, or if no
    stiffness removes the defects at an acceptable energy.
    """

    def find_defects(parameters: ShapeParameters) -> IntArray:
        return find_defective_faces(model.instance(parameters.beta), model.anatomy.topology)

    point_cloud, landmarks, original = task
    face_indices = find_defects(original)
    if not len(face_indices):
        return original
    schedule = get_shape_schedule(point_cloud)
    problem = ShapeFitProblem(model, point_cloud, landmarks, schedule[-1])
    max_energy = _MAX_ENERGY_RATIO * problem.compute_energy(original)
    for stiffness in FOLD_STIFFNESSES:
        transform = _compute_stiffening_transform(model, face_indices, stiffness)
        stiff_model = replace(model, basis=model.basis @ transform.astype(np.float32))
        stiff_start = ShapeParameters(np.linalg.solve(transform, original.beta), original.pose)
        (solution,) = optimizer.optimize_shapes(
            stiff_model, [task._replace(initial_parameters=stiff_start)], schedule
        )
        candidate = ShapeParameters(transform @ solution.beta, solution.pose)
        if problem.compute_energy(candidate) > max_energy:
            break
        remaining_indices = find_defects(candidate)
        if not len(remaining_indices):
            return candidate
        face_indices = np.union1d(face_indices, remaining_indices)
    return original


def _compute_stiffening_transform(
    model: ShapeModel, face_indices: IntArray, stiffness: float
) -> FloatArray:
    """Return the (K, K) change of basis that adds the faces' mean squared edge change to |β|²."""
    corners = model.basis[model.anatomy.faces[face_indices]]
    edges = (corners - np.roll(corners, 1, axis=1)).reshape(-1, model.component_count).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(edges.T @ edges / (3 * len(face_indices)))
    return eigenvectors / np.sqrt(1 + stiffness * eigenvalues.clip(0)) @ eigenvectors.T
