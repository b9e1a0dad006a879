"""Intensity profiles along the vertex normals: the input of the boundary network."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ..core.arrays import BoolArray, FloatArray
from ..geometry.surface import Surface
from ..geometry.topology import MeshTopology
from ..inference.mlp import MultilayerPerceptron
from .preprocessing import WINDOW_HU, PreprocessedCT

PROFILE_DEPTHS_MM = np.arange(-32.0, 33.0, 2.0)
_IS_CENTRAL_DEPTH = np.abs(PROFILE_DEPTHS_MM) <= 3
_HISTOGRAM_BIN_COUNT = 32
# Separated from the tissue bins, so that smoothing does not mix gas with dense tissue.
_GAS_BIN_INDEX = _HISTOGRAM_BIN_COUNT + 4
_SMOOTHING_ITERATION_COUNT = 4


def compute_profile_points(surface: Surface) -> FloatArray:
    """Return the (V, D, 3) points at `PROFILE_DEPTHS_MM` along the outward normals, in mm."""
    return surface.vertices[:, None] + PROFILE_DEPTHS_MM[:, None] * surface.normals[:, None]


def compute_profile_features(
    image: PreprocessedCT, surface: Surface, topology: MeshTopology
) -> tuple[FloatArray, BoolArray]:
    """Return the (V, F) features, and a (V, D) mask of the profile points inside the image."""
    hu, gas_fraction, is_in_image = image.sample_points(compute_profile_points(surface))
    intensity, interior_score = (hu - 50) / 60, _compute_interior_score(hu, gas_fraction)
    fat_fraction = expit((-35 - hu) / 12) * (1 - gas_fraction)
    neighborhood = np.hstack([intensity, interior_score])
    for _ in range(_SMOOTHING_ITERATION_COUNT):
        neighborhood = topology.neighbor_mean_operator @ neighborhood
    # The normal and the position indicate where gas collects, and which organ is adjacent.
    positions = (surface.vertices - surface.center) / 40
    columns = [
        intensity,
        2 * gas_fraction,
        2 * fat_fraction,
        interior_score,
        neighborhood,
        2 * surface.normals,
        positions,
    ]
    return np.hstack(columns, dtype=np.float32), is_in_image


def predict_boundary_depths(
    network: MultilayerPerceptron, image: PreprocessedCT, surface: Surface, topology: MeshTopology
) -> tuple[FloatArray, BoolArray]:
    """Return the (V, D) probabilities of the boundary depths, and which vertices are imaged."""
    features, is_in_image = compute_profile_features(image, surface, topology)
    return network.predict_probabilities(features), is_in_image[:, _IS_CENTRAL_DEPTH].all(axis=1)


def compute_boundary_confidence(
    network: MultilayerPerceptron, image: PreprocessedCT, surface: Surface, topology: MeshTopology
) -> float:
    """Return the mean probability that the boundary lies within 3 mm of a vertex in the image."""
    probabilities, is_observed = predict_boundary_depths(network, image, surface, topology)
    total = probabilities[is_observed][:, _IS_CENTRAL_DEPTH].sum()
    return float(total / max(int(is_observed.sum()), 1))


def _compute_interior_score(hu: FloatArray, gas_fraction: FloatArray) -> FloatArray:
    """Return (V, D) scores from -2, for an intensity found only outside, to 2, only inside."""
    min_hu, max_hu = WINDOW_HU
    bin_indices = ((hu - min_hu) / (max_hu - min_hu + 1) * _HISTOGRAM_BIN_COUNT).astype(int).clip(0)
    bin_indices[gas_fraction > 0.5] = _GAS_BIN_INDEX
    inside_counts, outside_counts = (
        ndimage.gaussian_filter1d(
            np.bincount(bin_indices[:, is_in_band].ravel(), minlength=_GAS_BIN_INDEX + 1) + 20.0,
            0.8,
        )
        for is_in_band in (abs(PROFILE_DEPTHS_MM + 10) <= 6, abs(PROFILE_DEPTHS_MM - 10) <= 6)
    )
    return (2 * (inside_counts - outside_counts) / (inside_counts + outside_counts))[bin_indices]
