"""The two stages of the damage network, on NumPy arrays or torch tensors.

The first labels each surface point from its own descriptors. The second also sees where the
first found damage. It labels the points again, locates the openings, summarizes the whole shape,
and labels the cells of a grid, which gives the shape of a repair.
"""

from types import ModuleType
from typing import NamedTuple

from ..inference.point_network import (
    Array,
    Layers,
    apply_hidden,
    apply_linear,
    condition_points,
    encode_points,
    pool_points,
)


class NetworkOutput(NamedTuple):
    """The second stage's outputs for N points, after any batch axes.

    `labels` are (N, 2) logits: the point borders on missing tissue; it is not stomach.
    `landmarks` is (N, 10): for each opening, the logit, offset and log SD of a mixture component.
    `summary` has `GLOBAL_OUTPUT_COUNT` values, and `shared` is the input of `label_cells`.
    """

    labels: Array
    landmarks: Array
    summary: Array
    shared: Array


def label_points(xp: ModuleType, layers: Layers, features: Array) -> Array:
    """Apply the first stage to (..., N, F) surface features, and return (..., N, 2) logits."""
    return apply_linear(encode_points(xp, layers, features)[0], layers["labels"])


def judge_points(xp: ModuleType, layers: Layers, features: Array) -> NetworkOutput:
    """Apply the second stage to the (..., N, F) result of `extend_surface_features`."""
    codes, shared = encode_points(xp, layers, features)
    labels = apply_linear(codes, layers["labels"])
    probabilities = 0.5 + 0.5 * xp.tanh(labels / 2)
    extents = pool_points(xp, probabilities)
    pooled = [shared, pool_points(xp, codes), 3 * extents, 0.5 * xp.log(extents + 0.002) + 1.5]
    hidden = apply_hidden(xp.concatenate(pooled, -1), layers["summary_hidden"])
    summary = apply_linear(hidden, layers["summary"])[..., 0, :]
    landmarks = apply_linear(apply_hidden(codes, layers["landmark_hidden"]), layers["landmarks"])
    return NetworkOutput(labels, landmarks, summary, shared)


def label_cells(layers: Layers, features: Array, shared: Array) -> Array:
    """Return (..., M, 2) logits of missing and of extraneous tissue for (..., M, F) cells."""
    hidden = condition_points(layers["cell"], layers["cell_shared"], features, shared)
    return apply_linear(apply_hidden(hidden, layers["cell_hidden"]), layers["cell_labels"])
