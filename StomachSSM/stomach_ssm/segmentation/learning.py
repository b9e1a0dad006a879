"""Training of the boundary network on phantoms, from label maps with FLARE's label numbers.

It requires scikit-learn. Usage: python -m stomach_ssm.segmentation.learning DIRECTORY NETWORK.npz
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray, IntArray
from ..core.cpu_count import get_default_job_count
from ..core.parallel import open_local_executor
from ..core.progress import ProgressBars
from ..fitting.pipeline import fit
from ..fitting.result import Fit
from ..fitting.scan_loader import read_scan
from ..geometry.random_fields import compute_random_field_basis
from ..geometry.surface import Surface
from ..geometry.voxels import make_enclosing_grid
from ..inference.mlp import MultilayerPerceptron
from ..io.case_discovery import list_segmented_cases
from ..io.images import read_ct
from ..io.model_file import bundled_model
from ..registration.posterior import estimate_from_landmarks
from .phantoms import PHANTOM_SPACING_MM, STOMACH_LABEL, generate_phantom
from .preprocessing import PreprocessedCT
from .profiles import PROFILE_DEPTHS_MM, compute_profile_features, compute_profile_points
from .volume import Volume

_PHANTOMS_PER_CASE = 3
_SURFACES_PER_PHANTOM = 4
_PROFILES_PER_SURFACE = 800
_LANDMARK_NOISE_SD_MM = 4
_HIDDEN_LAYER_SIZES = (384, 192)
_LEARNING_RATES = (2e-3, 1e-3, 5e-4, 2e-4, 5e-5)
_MARGIN_MM = 34


def resample_label_map(path: Path, stomach: Surface) -> tuple[IntArray, FloatArray]:
    """Return the 3D labels around `stomach` on a phantom's grid, and that grid's (4, 4) affine."""
    corners = stomach.vertices.min(axis=0) - _MARGIN_MM, stomach.vertices.max(axis=0) + _MARGIN_MM
    shape, affine = make_enclosing_grid(
        Surface(np.array(corners), stomach.faces[:0]), np.full(3, PHANTOM_SPACING_MM)
    )
    labels, source_affine = read_ct(path)
    to_source = np.linalg.inv(source_affine) @ affine
    return ndimage.affine_transform(labels, to_source, 0, shape, np.uint8, 0, "nearest"), affine


def generate_training_examples(
    index_and_path: tuple[int, Path],
) -> tuple[FloatArray, IntArray] | None:
    """Return (N, F) profile features of one case, and the (N,) depth indices of its boundary.

    The index seeds the random generator. The result is None unless the case's verdict is "good".
    """
    index, path = index_and_path
    model, rng = bundled_model(), np.random.default_rng(index)
    reference = fit(
        read_scan(path, label=STOMACH_LABEL), components=model.component_count, refine=False
    )
    if reference.verdict != "good":
        return None
    labels, affine = resample_label_map(path, reference.scan.surface)
    smoothed_mask = ndimage.gaussian_filter(np.float32(labels == STOMACH_LABEL), 0.7)
    occupancy_image = Volume(smoothed_mask, affine)
    features, depth_indices = [], []
    for _ in range(_PHANTOMS_PER_CASE):
        image = PreprocessedCT.from_volume(Volume(generate_phantom(labels, rng), affine))
        for _ in range(_SURFACES_PER_PHANTOM):
            surface = _sample_perturbed_surface(reference, rng)
            vertex_indices = rng.choice(len(surface.vertices), _PROFILES_PER_SURFACE, replace=False)
            profile_features = compute_profile_features(image, surface, model.anatomy.topology)[0]
            features.append(profile_features[vertex_indices])
            points = compute_profile_points(surface)[vertex_indices]
            depth_indices.append(_find_boundary_indices(occupancy_image.interpolate(points)))
    return np.vstack(features, dtype=np.float16), np.concatenate(depth_indices)


def _sample_perturbed_surface(reference: Fit, rng: np.random.Generator) -> Surface:
    """Return a random surface between `reference` and an estimate from its noisy landmarks."""
    model, surface, basis = bundled_model(), reference.surface, _compute_perturbation_basis()
    landmarks = {
        label: position + rng.normal(0, _LANDMARK_NOISE_SD_MM, 3)
        for label, position in reference.landmarks.items()
    }
    parameters = estimate_from_landmarks(model, landmarks)
    displacements = model.instance(parameters.beta, parameters.pose).vertices - surface.vertices
    displacements += (basis @ rng.standard_normal(len(basis.T)))[:, None] * surface.normals
    return surface.with_vertices(surface.vertices + rng.uniform(0.1, 1.4) * displacements)


@cache
def _compute_perturbation_basis() -> FloatArray:
    return compute_random_field_basis(bundled_model().mean, {40.0: 4.0, 15.0: 1.5}, 100)


def _find_boundary_indices(occupancy: FloatArray) -> IntArray:
    """Return the most central depth index at which each (N, D) profile exits the stomach.

    A profile with no exit gets the last index if its center is inside, and otherwise the first.
    """
    is_exit = (occupancy[:, :-1] >= 0.5) & (occupancy[:, 1:] < 0.5)
    inner_indices = np.where(is_exit, np.abs(PROFILE_DEPTHS_MM[:-1] + 1), np.inf).argmin(axis=1)
    rows, last_index = np.arange(len(occupancy)), len(PROFILE_DEPTHS_MM) - 1
    is_outer_nearer = occupancy[rows, inner_indices] + occupancy[rows, inner_indices + 1] > 1
    exit_indices = np.where(is_outer_nearer, inner_indices + 1, inner_indices)
    end_indices = np.where(occupancy[:, last_index // 2] >= 0.5, last_index, 0)
    return np.where(is_exit.any(axis=1), exit_indices, end_indices)


def train_boundary_network(features: FloatArray, depth_indices: IntArray) -> MultilayerPerceptron:
    """Train a classifier from (N, F) `features` to (N,) indices into `PROFILE_DEPTHS_MM`."""
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier(
        _HIDDEN_LAYER_SIZES, batch_size=512, alpha=0.01, random_state=0, shuffle=False
    )
    rng = np.random.default_rng(0)
    for learning_rate in _LEARNING_RATES:
        for rows in np.array_split(rng.permutation(len(depth_indices)), 20):
            network.partial_fit(
                features[rows].astype(np.float32),
                depth_indices[rows],
                classes=np.arange(len(PROFILE_DEPTHS_MM)),
            )
            # scikit-learn has no learning-rate schedule for Adam.
            network._optimizer.learning_rate_init = learning_rate
    return MultilayerPerceptron.from_weights(network.coefs_, network.intercepts_)


def main(input_directory: Path, output_path: Path) -> None:
    """Train on the label maps in `input_directory`, and write the weights to `output_path`."""
    paths = [case.scan_path for case in list_segmented_cases(input_directory)]
    with open_local_executor(get_default_job_count(), ProgressBars()) as executor:
        examples = executor.map_tasks(
            generate_training_examples, list(enumerate(paths)), "Generating phantoms"
        )
    features, depth_indices = map(np.concatenate, zip(*filter(None, examples), strict=True))
    train_boundary_network(features, depth_indices).write_weights(output_path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
