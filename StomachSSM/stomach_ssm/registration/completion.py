"""The uncertainty of the parts of a fitted surface that the scan does not show."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..core.arrays import BoolArray, FloatArray, compute_row_norms
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel
from .gauss_newton import ShapeParameters
from .posterior import DisplacementObservations, compute_directional_jacobian, update_posterior

# Set on held-out training stomachs; see docs/method.md.
_SURFACE_PRECISION = 60.0


@dataclass(frozen=True, eq=False)
class CompletionUncertainty:
    """The (V,) SD of each vertex along its normal, and a 90% interval of the total volume."""

    uncertainty_mm: FloatArray
    volume_interval_ml: tuple[float, float]


def compute_vertex_uncertainty_mm(
    model: ShapeModel, full_model_fit: Surface, is_observed: BoolArray
) -> FloatArray:
    """Return the (V,) posterior SD along the normals, given the vertices that are observed."""
    pose = Pose.from_point_pairs(model.mean, full_model_fit.vertices)
    parameters = ShapeParameters(model.project(full_model_fit.vertices, pose), pose)
    vertex_count, normals = len(model.mean), full_model_fit.normals
    vertex_indices = np.arange(vertex_count)
    weights = np.where(is_observed, _SURFACE_PRECISION / vertex_count, 0.0)
    observations = DisplacementObservations(
        vertex_indices, normals, np.zeros(vertex_count), weights
    )
    precision_root = cholesky(update_posterior(model, parameters, observations)[1], lower=True)
    jacobian = compute_directional_jacobian(model, parameters, vertex_indices, normals)
    return compute_row_norms(solve_triangular(precision_root, jacobian.T, lower=True).T)
