"""Landmark detection from local surface shape, near the position that the model predicts.

The model's modes are too smooth to follow the small stump that the oesophagus or the duodenum
leaves on a segmentation. Kernel regression on local shape descriptors locates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from ..core.arrays import FloatArray, compute_row_norms, dot_rows
from ..geometry.point_cloud import OrientedPointCloud

_SURFEL_COUNT = 4000
_DESCRIPTOR_SCALES_MM = (3.0, 6.0, 11.0, 18.0)
FEATURE_COUNT = 8 * len(_DESCRIPTOR_SCALES_MM)
_SEARCH_RADIUS_MM = 25.0
_CONTEXT_RADIUS_MM = 70.0
_FOURIER_FEATURE_COUNT = 400
_KERNEL_WIDTH_SD = 7.0
_RIDGE_PENALTY = 300.0
# The SD of the Gaussian regression target around a true landmark.
_TARGET_SD_MM = 5.0
# The SD of the Gaussian prior around the model's prediction.
_PRIOR_SD_MM = 11.0
_MIN_RESPONSE = 1e-3
_RESPONSE_EXPONENT = 4


@dataclass(frozen=True, eq=False)
class LocalDescriptors:
    """The surfels near a query point.

    `offsets` from the point are (N, 3), in mm; `areas` are (N,), in mm²; `features` are
    (N, FEATURE_COUNT).
    """

    offsets: FloatArray
    areas: FloatArray
    features: FloatArray

    @classmethod
    def from_point_cloud(
        cls, point_cloud: OrientedPointCloud, point: FloatArray, rotation: FloatArray
    ) -> Self:
        """Describe the surfels near `point`.

        `rotation` is that of the fitted pose. It makes the features independent of the scan's
        orientation.
        """
        surfels = point_cloud.downsample_on_grid(_SURFEL_COUNT)
        distances_mm = compute_row_norms(surfels.points - point)
        is_candidate = distances_mm < distances_mm.min() + _SEARCH_RADIUS_MM
        is_context = distances_mm < distances_mm.min() + _CONTEXT_RADIUS_MM
        candidate_points, context_points = surfels.points[is_candidate], surfels.points[is_context]
        squared_distances = cdist(candidate_points, context_points, "sqeuclidean")
        columns = []
        for scale_mm in _DESCRIPTOR_SCALES_MM:
            weights = np.exp(-squared_distances / (2 * scale_mm**2)) * surfels.areas[is_context]
            weights /= weights.sum(axis=1, keepdims=True)
            mean_offsets = (weights @ context_points - candidate_points) @ rotation / scale_mm
            mean_normals = weights @ surfels.normals[is_context] @ rotation
            columns += [
                mean_offsets,
                mean_normals,
                dot_rows(mean_offsets, mean_normals),
                compute_row_norms(mean_normals),
            ]
        return cls(candidate_points - point, surfels.areas[is_candidate], np.column_stack(columns))


@dataclass(frozen=True, eq=False)
class LandmarkDetector:
    """Ridge regression on random Fourier features, which stores no training example.

    `fourier_parameters` is (FEATURE_COUNT + 2, W). Each column holds the frequencies, the phase
    and the amplitude of one Fourier feature.
    """

    fourier_parameters: FloatArray

    @classmethod
    def from_training_examples(
        cls, examples: Sequence[LocalDescriptors], rng: np.random.Generator
    ) -> Self:
        """Train a detector on `examples` whose query points are true landmarks."""
        feature_sds = np.vstack([example.features for example in examples]).std(axis=0)
        frequencies = rng.standard_normal((FEATURE_COUNT, _FOURIER_FEATURE_COUNT))
        frequencies /= _KERNEL_WIDTH_SD * feature_sds[:, None]
        phases = rng.uniform(0, 2 * np.pi, _FOURIER_FEATURE_COUNT)
        gram = _RIDGE_PENALTY * np.eye(_FOURIER_FEATURE_COUNT)
        moments = np.zeros(_FOURIER_FEATURE_COUNT)
        for example in examples:
            design_matrix = np.cos(example.features @ frequencies + phases)
            gram += design_matrix.T @ design_matrix
            moments += _evaluate_gaussian(example.offsets, _TARGET_SD_MM) @ design_matrix
        return cls(np.vstack([frequencies, phases, np.linalg.solve(gram, moments)]))

    def detect_landmark(
        self, point_cloud: OrientedPointCloud, expected_position: FloatArray, rotation: FloatArray
    ) -> FloatArray:
        """Return the (3,) landmark position near `expected_position`, for the fitted `rotation`."""
        descriptors = LocalDescriptors.from_point_cloud(point_cloud, expected_position, rotation)
        frequencies, (phases, amplitudes) = np.split(self.fourier_parameters, [-2])
        responses = np.cos(descriptors.features @ frequencies + phases) @ amplitudes
        weights = descriptors.areas * responses.clip(_MIN_RESPONSE) ** _RESPONSE_EXPONENT
        weights *= _evaluate_gaussian(descriptors.offsets, _PRIOR_SD_MM) + 1e-12
        return expected_position + weights @ descriptors.offsets / weights.sum()


def _evaluate_gaussian(offsets: FloatArray, sd_mm: float) -> FloatArray:
    return np.exp(-dot_rows(offsets, offsets) / (2 * sd_mm**2))
