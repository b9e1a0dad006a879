"""Training examples and training of the organ classifier."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.neural_network import MLPClassifier

from stomach_ssm import InputError, Pose, Scan, SleevePlanner, SleeveSettings, Subject, read_scan
from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.fitting.stages import compute_shape_features
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.inference.mlp import MultilayerPerceptron
from stomach_ssm.io.images import read_ct
from stomach_ssm.model.shape_model import ShapeModel
from stomach_ssm.quality.organ_classifier import NETWORK_CLASSES, OrganClass

from .augmentation import (
    apply_pose,
    inflate_surface,
    mirror_surface,
    reslice_surface,
    sample_random_pose,
    scale_to_volume,
    smooth_surface,
    truncate_mask,
)
from .tube_phantom import TubePhantom

# FLARE's label numbers.
OESOPHAGUS_LABEL, STOMACH_LABEL, DUODENUM_LABEL = 10, 11, 12
OTHER_ORGAN_LABELS = {"liver": 1, "spleen": 3, "pancreas": 4, "kidney": 13}
FOLD_COUNT = 4
TRUNCATION_DIRECTIONS = [(0, 0, 1), (0, 0, -1), (0, 0, 1), (0, 1, 0)]
MIN_OTHER_ORGAN_VOLUME_ML = 20
# A fit that misses the volume by more than this fraction is no basis for a sleeve.
MAX_VOLUME_ERROR = 0.1
# Taking anything else for a sleeve skips its checks, so those rows weigh more in fine-tuning.
CLASS_WEIGHTS = np.array([3.0, 1.0, 3.0])
WEIGHT_CHANGE_PENALTY = 2.0


class TrainingRow(NamedTuple):
    """One example. `truncation_flags` are the last two arguments of `select_organ_class`."""

    features: FloatArray
    class_index: int
    name: str
    fold: int
    truncation_flags: tuple[bool, bool]


def generate_stomach_examples(path: Path, rng: np.random.Generator) -> Iterator[tuple[str, Scan]]:
    """Yield the stomach of the label map at `path`, and a random few of its augmentations.

    Those of one patient are so alike that the others would only add to the cost.
    """
    scan, (labels, affine) = read_scan(path, label=STOMACH_LABEL), read_ct(path)
    surface, mask = scan.surface, labels == STOMACH_LABEL
    yield "original", scan
    if rng.random() < 0.35:
        volume_ml = max(rng.uniform(600, 2000), 1.2 * surface.volume_ml)
        yield "inflated", inflate_surface(surface, volume_ml)
    if rng.random() < 0.4:
        thick_scan = reslice_surface(surface, rng.uniform(4, 10))
        # The pipeline drops the planes of flat faces at which nothing is missing.
        yield "thick slices", thick_scan if rng.random() < 0.5 else Scan(thick_scan.surface)
    if rng.random() < 0.3:
        yield "smoothed", Scan(smooth_surface(surface))
    if rng.random() < 0.35:
        direction = TRUNCATION_DIRECTIONS[rng.integers(len(TRUNCATION_DIRECTIONS))]
        truncated_mask = truncate_mask(mask, affine, rng.uniform(0.1, 0.5), direction)
        yield "truncated", Scan.from_mask(truncated_mask, affine)
    if rng.random() < 0.15:
        dilated_mask = ndimage.binary_dilation(mask, iterations=rng.integers(3, 15))
        tract_mask = np.isin(labels, [OESOPHAGUS_LABEL, STOMACH_LABEL, DUODENUM_LABEL])
        yield "with bowel", Scan.from_mask(tract_mask & dilated_mask, affine)
    if rng.random() < 0.3:
        yield "scaled", Scan(scale_to_volume(surface, np.exp(rng.uniform(*np.log([70, 2500])))))
    if rng.random() < 0.15:
        yield "rotated", Scan(apply_pose(surface, sample_random_pose(int(rng.integers(1000)))))
    if rng.random() < 0.15:
        yield "mirrored", Scan(mirror_surface(surface, int(rng.integers(3))))


def generate_sleeve_examples(subject: Subject, rng: np.random.Generator) -> Iterator[Scan]:
    """Yield a planned remnant, or a simulated follow-up scan of a dilated one, or both."""
    planner, choice = SleevePlanner(subject), rng.random()

    def plan_remnant(max_widening_mm: float) -> Surface:
        settings = SleeveSettings(
            bougie_fr=rng.triangular(28, 36, 56),
            pylorus_mm=min(rng.triangular(20, 50, 70), planner.wall.lesser_length_mm / 2),
            gej_mm=rng.uniform(5, 20),
            widening_mm=tuple(rng.uniform(-2, max_widening_mm, 3)),
        )
        remnant = planner.plan(settings).preview
        assert remnant
        return remnant

    if choice < 0.8:
        yield Scan.from_surface(plan_remnant(1))
    if choice > 0.2:
        remnant = plan_remnant(6)
        rotation = sample_random_pose(int(rng.integers(1000))).rotation
        stretch = rotation @ np.diag(rng.uniform(0.88, 1.12, 3)) @ rotation.T
        yield reslice_surface(remnant.with_vertices(remnant.vertices @ stretch), rng.uniform(1, 5))


def generate_other_examples(path: Path, rng: np.random.Generator) -> Iterator[tuple[str, Scan]]:
    """Yield a random few of the neighboring organs in the label map at `path`."""
    for organ, label in OTHER_ORGAN_LABELS.items():
        # A pancreas is the organ most like a sleeve.
        if organ != "pancreas" and rng.random() > 0.25:
            continue
        with suppress(InputError):
            scan = read_scan(path, label=label)
            if scan.surface.volume_ml > MIN_OTHER_ORGAN_VOLUME_ML:
                yield organ, scan if rng.random() < 0.7 else Scan(smooth_surface(scan.surface))


def sample_tube_scan(rng: np.random.Generator) -> Scan:
    """Return a random bent tube with a stenosis, turned about the patient's long axis."""
    diameter_mm = rng.uniform(16, 32)
    phantom = TubePhantom(
        diameter_mm=diameter_mm,
        length_mm=rng.uniform(150, 260),
        stenosis_diameter_mm=rng.uniform(0.3, 1) * diameter_mm,
        stenosis_distance_mm=rng.uniform(30, 130),
        bend_angle_deg=rng.uniform(80, 180),
        antrum_diameter_mm=diameter_mm + max(rng.uniform(-10, 20), 0),
    )
    surface = phantom.make_scan((1.5, 1.5, rng.uniform(1, 3))).surface
    pose = Pose.from_parameters(rng.normal(0, [0.4, 0.4, 1.5]), np.zeros(3))
    return Scan(apply_pose(surface if rng.random() < 0.6 else smooth_surface(surface), pose))


def compute_training_rows(
    fold_models: Sequence[ShapeModel], index_and_path: tuple[int, Path]
) -> list[TrainingRow]:
    """Return the examples of one case, with features from the model that excludes its fold."""
    index, path = index_and_path
    fold, rng, rows = index % FOLD_COUNT, np.random.default_rng(index), []
    model = fold_models[fold]

    def append_row(organ_class: OrganClass, name: str, scan: Scan) -> Surface:
        features = compute_shape_features(model, scan)
        rows.append(
            TrainingRow(
                features.compute_feature_vector(),
                NETWORK_CLASSES.index(organ_class),
                f"{organ_class}, {name}",
                fold,
                (scan.is_truncated, scan.is_truncated_by_scanner),
            )
        )
        return features.full_model_surface

    for name, scan in generate_stomach_examples(path, rng):
        surface = append_row("stomach", name, scan)
        is_close = abs(surface.volume_ml / scan.surface.volume_ml - 1) < MAX_VOLUME_ERROR
        if name in ("original", "inflated") and is_close and not scan.is_truncated:
            subject = Subject(surface, model.anatomy, (), {}, (model.digest, None))
            with suppress(InputError):
                for sleeve_scan in generate_sleeve_examples(subject, rng):
                    append_row("sleeve", name, sleeve_scan)
    if rng.random() < 0.2:
        sample = model.instance(rng.standard_normal(model.component_count))
        append_row("stomach", "sampled", Scan.from_surface(sample))
    if rng.random() < 0.2:
        append_row("sleeve", "tube", sample_tube_scan(rng))
    for organ, scan in generate_other_examples(path, rng):
        append_row("other", organ, scan)
    return rows


def train_classifier(rows: Sequence[TrainingRow]) -> MultilayerPerceptron:
    """Train a network with one hidden layer, whose outputs are `NETWORK_CLASSES`."""
    network = MLPClassifier((48,), solver="lbfgs", alpha=3, max_iter=1500, random_state=0)
    network.fit([row.features for row in rows], [row.class_index for row in rows])
    return MultilayerPerceptron.from_weights(network.coefs_, network.intercepts_)


def fine_tune_classifier(
    rows: Sequence[TrainingRow], initial: MultilayerPerceptron
) -> MultilayerPerceptron:
    """Train from `initial`, with a penalty on the squared change of its weights.

    It keeps what `initial` has learned from other examples, so it needs far fewer `rows`.
    """
    inputs = np.array([np.append(row.features, 1) for row in rows])
    class_indices = np.array([row.class_index for row in rows])
    targets, row_weights = np.eye(len(NETWORK_CLASSES))[class_indices], CLASS_WEIGHTS[class_indices]
    initial_weights = np.concatenate([layer.ravel() for layer in initial.layers]).astype(float)

    def split_layers(weights: FloatArray) -> list[FloatArray]:
        parts = np.split(weights, [initial.layers[0].size])
        return [
            part.reshape(layer.shape) for part, layer in zip(parts, initial.layers, strict=True)
        ]

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        hidden_layer, output_layer = split_layers(weights)
        hidden = np.c_[np.maximum(inputs @ hidden_layer, 0), np.ones(len(inputs))]
        log_probabilities = log_softmax(hidden @ output_layer, axis=1)
        errors = row_weights[:, None] * (np.exp(log_probabilities) - targets)
        hidden_errors = (errors @ output_layer[:-1].T) * (hidden[:, :-1] > 0)
        changes = weights - initial_weights
        loss = -row_weights @ (targets * log_probabilities).sum(axis=1)
        gradient = np.r_[(inputs.T @ hidden_errors).ravel(), (hidden.T @ errors).ravel()]
        return (
            float(loss + WEIGHT_CHANGE_PENALTY / 2 * changes @ changes),
            gradient + WEIGHT_CHANGE_PENALTY * changes,
        )

    result = minimize(
        compute_loss_and_gradient,
        initial_weights,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 400},
    )
    return MultilayerPerceptron(split_layers(result.x))
