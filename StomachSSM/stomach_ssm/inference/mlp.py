"""Inference with the small multilayer perceptrons that are bundled in `data`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from ..core.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class MultilayerPerceptron:
    """A classifier with ReLU hidden layers. Each layer is a weight matrix with a last bias row."""

    layers: list[FloatArray]

    @classmethod
    def from_weights(
        cls, weights: list[FloatArray], biases: list[FloatArray]
    ) -> MultilayerPerceptron:
        """Build a network from (inputs, outputs) `weights` and (outputs,) `biases`."""
        return cls(list(map(np.vstack, zip(weights, biases, strict=True))))

    def predict_probabilities(self, features: FloatArray) -> FloatArray:
        """Return the (..., classes) probabilities for (..., inputs) `features`."""
        for layer in self.layers[:-1]:
            features = np.maximum(features @ layer[:-1] + layer[-1], 0)
        return softmax(features @ self.layers[-1][:-1] + self.layers[-1][-1], axis=-1)

    def write_weights(self, path: Path) -> None:
        """Write the layers to an .npz file, in float16."""
        np.savez(path, *(layer.astype(np.float16) for layer in self.layers))


@cache
def load_bundled_network(name: str) -> MultilayerPerceptron:
    """Load `data/{name}_network.npz`. The result is cached."""
    with np.load(Path(__file__).parents[1] / "data" / f"{name}_network.npz") as arrays:
        return MultilayerPerceptron([arrays[layer].astype(np.float32) for layer in arrays])
