"""What the damage network predicts for one segmentation, in RAS millimetres."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, softmax

from ..core.arrays import FloatArray
from ..core.landmarks import OPENING_LABELS, Landmarks
from ..geometry.occupancy import compute_occupancy, compute_volume_moments, splat_points
from ..geometry.point_cloud import OrientedPointCloud
from ..inference.point_network import Layers
from . import network_features as features
from . import network_format as grid
from .damage_network import NetworkOutput, judge_points, label_cells, label_points

_MIXTURE_COMPONENT_COUNT, _MODE_RADIUS = 64, 0.5
_MIN_SURFACE_VOXEL_COUNT = 100
_MIN_CELL_DENSITY, _EXCLUDED_LOGIT = 0.001, -12.0


class DamageNetwork(NamedTuple):
    """The layers of both stages; see `damage_network`."""

    first: Layers
    second: Layers

    @classmethod
    def from_file(cls, path: Path) -> DamageNetwork:
        """Read the weights that `network_training.damage.train` wrote."""
        stages: dict[str, dict[str, FloatArray]] = {"first": {}, "second": {}}
        with np.load(path) as arrays:
            for key in arrays:
                stage, name = key.split(".")
                stages[stage][name] = arrays[key]
        return cls(**stages)


@cache
def load_bundled_network() -> DamageNetwork:
    """Return the damage network that ships in `data`."""
    return DamageNetwork.from_file(Path(__file__).parents[1] / "data" / "damage_network.npz")


@dataclass(frozen=True, eq=False)
class NetworkFrame:
    """The network's cube. The columns of `axes` are its axes in RAS; `unit_mm` is its unit."""

    center: FloatArray
    axes: FloatArray
    unit_mm: float

    @classmethod
    def from_cloud(cls, cloud: OrientedPointCloud, axes: FloatArray) -> NetworkFrame:
        """Return the frame of the closed surface `cloud`; `axes` is orthogonal."""
        centroid, radius_mm = compute_volume_moments(cloud.points, cloud.area_vectors)
        return cls(centroid + radius_mm * axes @ grid.GRID_CENTER_OFFSET, axes, radius_mm)

    def compute_spacing_mm(self, size: int) -> float:
        """Return the voxel spacing when the cube has `size` voxels along each axis."""
        return 2 * grid.GRID_HALF_WIDTH * self.unit_mm / size

    def compute_affine(self, size: int) -> FloatArray:
        """Return the 4 x 4 index-to-RAS matrix at that `size`."""
        affine = np.eye(4)
        affine[:3, :3] = self.axes * self.compute_spacing_mm(size)
        affine[:3, 3] = self.center - affine[:3, :3].sum(axis=1) * (size - 1) / 2
        return affine

    def compute_indices(self, points: FloatArray, size: int) -> FloatArray:
        """Return the fractional voxel indices of (N, 3) RAS `points` at that `size`."""
        return (points - self.center) @ self.axes / self.compute_spacing_mm(size) + (size - 1) / 2

    def rasterize(self, cloud: OrientedPointCloud, size: int) -> FloatArray:
        """Return the (size, size, size) occupancy of the closed surface `cloud`."""
        area_vectors = cloud.area_vectors @ self.axes / self.compute_spacing_mm(size) ** 2
        return compute_occupancy(self.compute_indices(cloud.points, size), area_vectors, size)


class LandmarkEstimate(NamedTuple):
    """`position` is the most probable; the (N, 3) `samples` are equally probable."""

    position: FloatArray
    samples: FloatArray

    def compute_radius_mm(self, center: FloatArray, probability: float = 0.9) -> float:
        """Return the radius around `center` that holds the landmark with `probability`."""
        return float(np.quantile(np.linalg.norm(self.samples - center, axis=1), probability))


@dataclass(frozen=True, eq=False)
class DamagePrediction:
    """The network's uncalibrated `output` for the (N, 3) RAS surface `points`.

    `compute_cell_logits` returns the (32, 32, 32, 2) logits of missing and of extraneous tissue
    in `frame`. Only a repair needs them.
    """

    frame: NetworkFrame
    points: FloatArray
    output: NetworkOutput
    compute_cell_logits: Callable[[], FloatArray]

    @property
    def class_probabilities(self) -> dict[str, float]:
        """The probability of each of `SHAPE_CLASSES`."""
        probabilities = softmax(self.output.summary[grid.CLASS_LOGITS])
        return dict(zip(grid.SHAPE_CLASSES, probabilities.tolist(), strict=True))

    @property
    def damage_probabilities(self) -> FloatArray:
        """The probabilities that tissue is missing, and that some is extraneous."""
        return expit(self.output.summary[grid.DAMAGE_LOGITS])

    @property
    def quantiles(self) -> FloatArray:
        """(3, 5): log(whole / segmented volume), missing fraction, extraneous fraction."""
        return np.sort(self.output.summary[grid.QUANTILES].reshape(3, -1), axis=1)

    @property
    def medians(self) -> FloatArray:
        """The (3,) medians of the values in `quantiles`."""
        return self.quantiles[:, grid.QUANTILE_LEVELS.index(0.5)]

    @cached_property
    def landmarks(self) -> dict[str, LandmarkEstimate]:
        """The distributions of the GEJ and the pylorus."""
        return {label: self._decode_landmark(index) for index, label in enumerate(OPENING_LABELS)}

    def correct_landmarks(self, detected: Landmarks) -> Landmarks:
        """Replace each `detected` opening that lies outside the network's own 90% radius."""
        corrected = dict(detected)
        for label in detected.keys() & self.landmarks.keys():
            estimate = self.landmarks[label]
            distance_mm = np.linalg.norm(detected[label] - estimate.position)
            if distance_mm > estimate.compute_radius_mm(estimate.position):
                corrected[label] = estimate.position
        return corrected

    def locate_damage(self, kind: int) -> FloatArray:
        """Return the points most likely to border on missing (0) or extraneous (1) tissue."""
        logits = self.output.labels[:, kind]
        return self.points[logits >= np.quantile(logits, 0.97)]

    def _decode_landmark(self, index: int) -> LandmarkEstimate:
        outputs, unit_mm = self.output.landmarks.reshape(-1, 2, 5)[:, index], self.frame.unit_mm
        # Systematic resampling represents a mixture of any spread by few components.
        levels = (np.arange(_MIXTURE_COMPONENT_COUNT) + 0.5) / _MIXTURE_COMPONENT_COUNT
        components = np.searchsorted(np.cumsum(softmax(outputs[:, 0])), levels)
        outputs = outputs[components]
        offsets = unit_mm * grid.LANDMARK_OFFSET_SCALE * outputs[:, 1:4] @ self.frame.axes.T
        means = self.points[components] + offsets
        sds = grid.LANDMARK_MIN_SD + grid.LANDMARK_SD_SCALE * np.exp(outputs[:, 4].clip(max=3))
        # The mean of the heaviest cluster, since the overall mean may lie between two modes.
        is_near = np.linalg.norm(means[:, None] - means, axis=2) < _MODE_RADIUS * unit_mm
        position = means[is_near[is_near.sum(axis=1).argmax()]].mean(axis=0)
        nodes = ndtri((np.indices((4, 4, 4)).reshape(3, -1).T + 0.5) / 4)
        nodes /= nodes.std()
        samples = means[:, None] + unit_mm * sds[:, None, None] * nodes @ self.frame.axes.T
        return LandmarkEstimate(position, samples.reshape(-1, 3))


def predict_damage(
    network: DamageNetwork,
    cloud: OrientedPointCloud,
    axes: FloatArray,
    neighbors: Mapping[str, tuple[FloatArray, float]],
    landmarks: Landmarks,
) -> DamagePrediction | None:
    """Evaluate `network` on the closed surface `cloud`, whose supine RAS axes are `axes`.

    `neighbors` maps "GEJ" and "Pylorus" to the adjoining organ: (N, 3) points that fill it evenly,
    and the volume of each in mm³. `landmarks` are given positions that are trusted.
    Return None for a shape that is too thin to rasterize.
    """
    frame = NetworkFrame.from_cloud(cloud, axes)
    mask = frame.rasterize(cloud, grid.GRID_SIZE)
    context = _rasterize_context(frame, neighbors, landmarks)
    voxels = features.find_surface_voxels(mask)
    if len(voxels) < _MIN_SURFACE_VOXEL_COUNT:
        return None
    surface_features = features.compute_surface_features(mask, context, voxels)
    logits = label_points(np, network.first, surface_features)
    maps = features.compute_density_maps(features.pool_cells(mask), voxels, expit(logits))
    output = judge_points(
        np, network.second, features.extend_surface_features(surface_features, logits, maps, voxels)
    )

    def compute_cell_logits() -> FloatArray:
        # Training saw no cell far from the mask.
        cells = np.argwhere(maps[0, -1] > _MIN_CELL_DENSITY)
        cell_features = features.compute_cell_features(maps, context, cells)
        cell_logits = np.full((*maps.shape[2:], 2), _EXCLUDED_LOGIT, np.float32)
        cell_logits[*cells.T] = label_cells(network.second, cell_features, output.shared)
        return cell_logits

    positions = features.compute_grid_positions(voxels, grid.GRID_SIZE)
    points = frame.center + frame.unit_mm * positions @ axes.T
    return DamagePrediction(frame, points, output, compute_cell_logits)


def _rasterize_context(
    frame: NetworkFrame, neighbors: Mapping[str, tuple[FloatArray, float]], landmarks: Landmarks
) -> FloatArray:
    size = grid.CONTEXT_SIZE
    context = np.zeros((grid.CONTEXT_CHANNEL_COUNT, size, size, size), np.float32)
    for channel, label in enumerate(OPENING_LABELS):
        if label in neighbors:
            points, point_volume_mm3 = neighbors[label]
            indices = frame.compute_indices(points, size)
            is_in_grid = ((indices >= 0) & (indices <= size - 1)).all(axis=1)
            weights = is_in_grid * point_volume_mm3 / frame.compute_spacing_mm(size) ** 3
            context[channel] = splat_points(indices, weights, size).clip(0, 1)
        if label in landmarks:
            offsets = np.arange(size) - frame.compute_indices(landmarks[label], size)[:, None]
            sd = grid.LANDMARK_CHANNEL_SD * size / (2 * grid.GRID_HALF_WIDTH)
            context[2 + channel] = np.einsum("i,j,k", *np.exp(-((offsets / sd) ** 2) / 2))
    return context
