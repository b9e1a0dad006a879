"""The Gaussian posterior of shape and pose, given noisy observations of vertex displacements."""

from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.landmarks import Landmarks
from ..geometry.pose import Pose
from ..model.jacobian import compute_projected_jacobian
from ..model.shape_model import ShapeModel
from .gauss_newton import ShapeParameters

# The prior of a supine stomach: uninformative on translation, and this SD about each axis.
_TRANSLATION_PRECISION = 1e-6
_ROTATION_SD_RAD = 0.2
# The SD, on each axis, of a placed landmark about its vertex.
_LANDMARK_SD_MM = {"GEJ": 4, "Pylorus": 4.5, "Incisura": 4.5, "Fundus": 5, "GreaterCurvature": 6}
_LANDMARK_ITERATION_COUNT = 4


class DisplacementObservations(NamedTuple):
    """N observed vertex displacements, each along one of the (N, 3) RAS unit `directions`.

    The other arrays are (N,). `weights` are inverse variances, in 1/mm².
    """

    vertex_indices: IntArray
    directions: FloatArray
    residuals_mm: FloatArray
    weights: FloatArray

    @classmethod
    def from_parts(cls, *parts: Self) -> Self:
        """Concatenate sets of observations."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def from_landmarks(cls, model: ShapeModel, vertices: FloatArray, landmarks: Landmarks) -> Self:
        """Observe each landmark along the three axes, relative to the current (V, 3) `vertices`."""
        indices = np.array([model.anatomy.landmark_vertices[label] for label in landmarks], int)
        residuals_mm = np.reshape(list(landmarks.values()), (-1, 3)) - vertices[indices]
        weights = np.array([_LANDMARK_SD_MM[label] ** -2.0 for label in landmarks])
        directions = np.tile(np.eye(3), (len(indices), 1))
        return cls(indices.repeat(3), directions, residuals_mm.ravel(), weights.repeat(3))


def compute_directional_jacobian(
    model: ShapeModel, parameters: ShapeParameters, vertex_indices: IntArray, directions: FloatArray
) -> FloatArray:
    """Return the (N, 6 + K) Jacobian of the given vertices along (N, 3) RAS `directions`."""
    model_directions = (directions @ parameters.pose.rotation).astype(np.float32)
    points = model.instance(parameters.beta).vertices[vertex_indices]
    return compute_projected_jacobian(points, model.basis[vertex_indices], model_directions)


def update_posterior(
    model: ShapeModel, parameters: ShapeParameters, observations: DisplacementObservations
) -> tuple[ShapeParameters, FloatArray]:
    """Return the posterior mean and the (6 + K, 6 + K) precision, linearized at `parameters`.

    The prior is that of a supine stomach.
    """
    jacobian = compute_directional_jacobian(
        model, parameters, observations.vertex_indices, observations.directions
    )
    prior_precisions = np.array(
        [_TRANSLATION_PRECISION] * 3 + [_ROTATION_SD_RAD**-2] * 3 + [1.0] * model.component_count
    )
    state = np.concatenate([np.zeros(3), parameters.pose.theta, parameters.beta])
    weighted_transpose = jacobian.T * observations.weights.astype(np.float32)
    precision = weighted_transpose @ jacobian + np.diag(prior_precisions)
    right_hand_side = weighted_transpose @ observations.residuals_mm - prior_precisions * state
    return parameters.apply_step(np.linalg.solve(precision, right_hand_side)), precision


def estimate_from_landmarks(model: ShapeModel, landmarks: Landmarks) -> ShapeParameters:
    """Return the posterior mean of shape and pose, given only `landmarks`."""
    parameters = ShapeParameters(np.zeros(model.component_count), Pose())
    for _ in range(_LANDMARK_ITERATION_COUNT):
        vertices = model.instance(parameters.beta, parameters.pose).vertices
        observations = DisplacementObservations.from_landmarks(model, vertices, landmarks)
        parameters = update_posterior(model, parameters, observations)[0]
    return parameters
