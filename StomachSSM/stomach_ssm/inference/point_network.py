"""A network on point sets: a shared perceptron for each point, with pooling over all of them.

The functions take NumPy arrays or torch tensors, with `xp` the matching module, so that training
and inference run the same code. A layer is one matrix whose last row is its bias.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

type Array = Any
type Layers = Mapping[str, Array]


def apply_linear(features: Array, layer: Array) -> Array:
    """Map the last axis of `features`."""
    return features @ layer[:-1] + layer[-1]


def apply_hidden(features: Array, layer: Array) -> Array:
    """Map the last axis of `features`, and rectify."""
    return apply_linear(features, layer).clip(min=0)


def pool_points(xp: ModuleType, features: Array) -> Array:
    """Reduce non-negative (..., N, C) `features` to their (..., 1, 2 C) means and 4-norms.

    Unlike the maximum, the 4-norm does not grow with N.
    """
    squares = features * features
    norms = ((squares * squares).mean(-2) + 1e-6) ** 0.25
    return xp.concatenate([2 * features.mean(-2), norms], -1)[..., None, :]


def encode_points(xp: ModuleType, layers: Layers, features: Array) -> tuple[Array, Array]:
    """Return the (..., N, C) codes of (..., N, F) `features`, and the (..., 1, C) set code."""
    local = apply_hidden(apply_hidden(features, layers["input"]), layers["local"])
    shared = apply_hidden(pool_points(xp, local), layers["shared"])
    return condition_points(layers["point"], layers["point_shared"], local, shared), shared


def condition_points(layer: Array, shared_layer: Array, features: Array, shared: Array) -> Array:
    """Apply a hidden `layer` to each point, with a bias that depends on the `shared` code."""
    return (features @ layer[:-1] + (layer[-1] + apply_linear(shared, shared_layer))).clip(min=0)
