"""An active shape model: it deforms an initial shape to the boundary in a CT."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from ..core.arrays import FloatArray, compute_row_norms, dot_rows
from ..core.landmarks import Landmarks
from ..geometry.self_intersections import smooth_defective_faces
from ..geometry.surface import Surface
from ..inference.mlp import MultilayerPerceptron
from ..model.shape_model import ShapeModel
from ..registration.gauss_newton import ShapeParameters
from ..registration.posterior import DisplacementObservations, update_posterior
from .preprocessing import PreprocessedCT
from .profiles import PROFILE_DEPTHS_MM, compute_profile_points, predict_boundary_depths
from .volume import Volume

CorrectionType = Literal["wall", "inside", "outside"]
# The effective number of independent image observations over the surface, in each iteration.
_SEARCH_SCHEDULE = (15, 20, 30, 40, 60, 80, 120, 160, 200, 200)
_CORRECTION_SCHEDULE = (30, 60, 120, 200)
_FREE_FORM_ITERATION_COUNT = 4
_FREE_FORM_STIFFNESS = 0.3
# One correction point must outweigh the many vertices around it.
_FREE_FORM_CORRECTION_WEIGHT = 40
# Neither the profiles nor the stomach probabilities alone can rule a depth out.
_MIN_PROFILE_PROBABILITY, _MIN_EDGE_LIKELIHOOD = 0.003, 0.05
_MIN_DEPTH_SD_MM = 1.5
_CORRECTION_SD_MM = 2.5
_CORRECTION_RADIUS_MM = 14.0
_CORRECTION_CLEARANCE_MM = 3.0
# A point on the wall is imprecise, so a nearby boundary in the image may outweigh it.
_CORRECTION_PROBABILITIES = {"wall": 0.04, "inside": 0.3, "outside": 0.3}
# The side of the point on which the surface must lie, along the outward normal.
_CORRECTION_SIGNS = {"wall": 0, "inside": 1, "outside": -1}


class CorrectionPoint(NamedTuple):
    """A (3,) position in RAS mm that the user marked as on, inside or outside the stomach wall."""

    correction_type: CorrectionType
    position: FloatArray


@dataclass(frozen=True, eq=False)
class ActiveShapeModel:
    """The search for the stomach in one image.

    `network` predicts boundary depths from profiles. The edges of `stomach_probabilities`, if
    given, make a depth more likely.
    """

    model: ShapeModel
    network: MultilayerPerceptron
    image: PreprocessedCT
    landmarks: Landmarks
    stomach_probabilities: Volume | None = None

    def estimate_shape_parameters(self, initial_parameters: ShapeParameters) -> ShapeParameters:
        """Return β and the pose that best explain the landmarks and the image."""
        return self._optimize_parameters(initial_parameters, _SEARCH_SCHEDULE, ())

    def fit_surface(
        self, parameters: ShapeParameters, correction_points: Sequence[CorrectionPoint] = ()
    ) -> Surface:
        """Update `parameters` for the corrections, then move each vertex along its normal."""
        if correction_points:
            parameters = self._optimize_parameters(
                parameters, _CORRECTION_SCHEDULE, correction_points
            )
        surface = self.model.instance(parameters.beta, parameters.pose)
        topology = self.model.anatomy.topology
        for _ in range(_FREE_FORM_ITERATION_COUNT):
            observations = DisplacementObservations.from_parts(
                self._observe_image(surface, correction_points),
                _scale_weights(
                    _observe_corrections(surface, correction_points), _FREE_FORM_CORRECTION_WEIGHT
                ),
            )
            indices, weights = observations.vertex_indices, observations.weights
            vertex_weights = np.bincount(indices, weights) + 1e-3
            weighted_residuals = np.bincount(indices, weights * observations.residuals_mm)
            system = sparse.diags_array(vertex_weights) + _FREE_FORM_STIFFNESS * topology.laplacian
            offsets_mm = spsolve(sparse.csc_matrix(system), weighted_residuals)
            displacements = topology.smooth_vertex_values(
                offsets_mm[:, None] * surface.normals, 0.5
            )
            surface = surface.with_vertices(surface.vertices + displacements)
        return smooth_defective_faces(surface, topology)

    def _optimize_parameters(
        self,
        parameters: ShapeParameters,
        schedule: Sequence[int],
        correction_points: Sequence[CorrectionPoint],
    ) -> ShapeParameters:
        for observation_count in schedule:
            surface = self.model.instance(parameters.beta, parameters.pose)
            vertices = surface.vertices
            vertex_weight = observation_count / len(vertices)
            observations = DisplacementObservations.from_parts(
                _scale_weights(self._observe_image(surface, correction_points), vertex_weight),
                DisplacementObservations.from_landmarks(self.model, vertices, self.landmarks),
                _observe_corrections(surface, correction_points),
            )
            parameters = update_posterior(self.model, parameters, observations)[0]
        return parameters

    def _observe_image(
        self, surface: Surface, correction_points: Sequence[CorrectionPoint]
    ) -> DisplacementObservations:
        """Return the expected boundary depth at each vertex."""
        topology = self.model.anatomy.topology
        probabilities, is_observed = predict_boundary_depths(
            self.network, self.image, surface, topology
        )
        if self.stomach_probabilities:
            likelihoods = _compute_edge_likelihoods(self.stomach_probabilities, surface)
            probabilities = (probabilities + _MIN_PROFILE_PROBABILITY) * likelihoods
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        neighbor_probabilities = topology.neighbor_mean_operator @ probabilities
        probabilities = (probabilities + 2 * neighbor_probabilities) / 3 + 1e-4
        for point in correction_points:
            _apply_correction(point, surface, probabilities)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        depths_mm = probabilities @ PROFILE_DEPTHS_MM
        variances = probabilities @ PROFILE_DEPTHS_MM**2 - depths_mm**2 + _MIN_DEPTH_SD_MM**2
        return DisplacementObservations(
            np.arange(len(probabilities)), surface.normals, depths_mm, is_observed / variances
        )


def _compute_edge_likelihoods(stomach_probabilities: Volume, surface: Surface) -> FloatArray:
    """Return the (V, D) probability of stomach 4 mm below each depth and none 4 mm above it."""
    profiles = stomach_probabilities.interpolate(compute_profile_points(surface))
    profiles = np.pad(ndimage.uniform_filter1d(profiles, 3, axis=1), ((0, 0), (2, 2)), "edge")
    return profiles[:, :-4] * (1 - profiles[:, 4:]) + _MIN_EDGE_LIKELIHOOD


def _scale_weights(
    observations: DisplacementObservations, factor: float
) -> DisplacementObservations:
    return observations._replace(weights=factor * observations.weights)


def _apply_correction(point: CorrectionPoint, surface: Surface, probabilities: FloatArray) -> None:
    """Suppress in place the (V, D) `probabilities` of the depths that contradict a nearby point."""
    vertices, normals = surface.vertices, surface.normals
    vertex_index = compute_row_norms(vertices - point.position).argmin()
    depth_mm = (point.position - vertices[vertex_index]) @ normals[vertex_index]
    scaled_distances = compute_row_norms(vertices - vertices[vertex_index]) / _CORRECTION_RADIUS_MM
    is_near = (scaled_distances < 3) & (normals @ normals[vertex_index] > 0)
    proximity = np.exp(-(scaled_distances[is_near, None] ** 2) / 2)
    sign = _CORRECTION_SIGNS[point.correction_type]
    residuals_mm = PROFILE_DEPTHS_MM - np.clip(
        depth_mm + sign * _CORRECTION_CLEARANCE_MM, PROFILE_DEPTHS_MM[0], PROFILE_DEPTHS_MM[-1]
    )
    violations_mm = np.where(sign * residuals_mm <= 0, residuals_mm, 0.0)
    likelihoods = np.exp(-0.5 * (violations_mm * proximity / _CORRECTION_SD_MM) ** 2)
    peak = np.exp(-0.5 * (residuals_mm / _CORRECTION_SD_MM) ** 2)
    probabilities[is_near] = (
        probabilities[is_near] * likelihoods
        + _CORRECTION_PROBABILITIES[point.correction_type] * proximity**2 * peak
    )


def _observe_corrections(
    surface: Surface, correction_points: Sequence[CorrectionPoint]
) -> DisplacementObservations:
    """Return one observation per point, except inside or outside points that are satisfied."""
    positions = np.reshape([point.position for point in correction_points], (-1, 3))
    vertex_indices = np.array(
        [compute_row_norms(surface.vertices - position).argmin() for position in positions], int
    )
    signs = np.array([_CORRECTION_SIGNS[point.correction_type] for point in correction_points])
    normals = surface.normals[vertex_indices]
    depths_mm = dot_rows(positions - surface.vertices[vertex_indices], normals)
    residuals_mm = depths_mm + signs * _CORRECTION_CLEARANCE_MM
    is_active = (signs == 0) | (signs * residuals_mm > -1)
    weights = np.full(is_active.sum(), _CORRECTION_SD_MM**-2)
    return DisplacementObservations(
        vertex_indices[is_active], normals[is_active], residuals_mm[is_active], weights
    )
