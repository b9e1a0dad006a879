"""Train both stages of the damage network on generated examples, on a CPU.

python -m network_training.damage.train EXAMPLE_DIRECTORY WEIGHTS.npz
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.inference.point_network import Layers
from stomach_ssm.quality import network_features as features
from stomach_ssm.quality import network_format as grid
from stomach_ssm.quality.damage_network import label_points

from ..muon import Muon
from .objective import compute_first_objective, compute_second_objective

type Example = dict[str, FloatArray]
type Objective = Callable[[Layers, Mapping[str, Tensor]], dict[str, Tensor]]

_WIDTH, _STORED_CELL_COUNT = 64, 512
_BATCH_SIZE, _POINT_COUNT, _CELL_COUNT = 24, 256, 128
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.04
_SUBSAMPLED = dict.fromkeys(("features", "labels", "positions"), _POINT_COUNT) | dict.fromkeys(
    ("cell_features", "cell_labels"), _CELL_COUNT
)
_OUTPUT_LAYERS = ("labels", "landmarks", "summary", "cell_labels")


def read_examples(directory: Path, keys: tuple[str, ...] | None = None) -> Iterator[Example]:
    """Yield the stored examples, with only the arrays of `keys` if given."""
    for path in sorted(directory.glob("*.npz")):
        with np.load(path) as archive:
            arrays = {key: archive[key] for key in keys or archive}
        yield from (
            dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)
        )


def create_layers(example: Example) -> dict[str, Tensor]:
    """Return random layers for the stage that takes `example`."""
    width = _WIDTH
    shapes = {
        "input": (example["features"].shape[1], 64),
        "local": (64, width),
        "shared": (2 * width, width),
        "point": (width, width),
        "point_shared": (width, width),
        "labels": (width, 2),
    }
    if "cell_features" in example:
        shapes |= {
            "summary_hidden": (3 * width + 8, width),
            "summary": (width, grid.GLOBAL_OUTPUT_COUNT),
            "landmark_hidden": (width, 32),
            "landmarks": (32, 10),
            "cell": (example["cell_features"].shape[1], width),
            "cell_shared": (width, width),
            "cell_hidden": (width, 32),
            "cell_labels": (32, 2),
        }
    return {
        name: torch.randn(inputs + 1, outputs)
        / inputs**0.5
        * (0.1 if name in _OUTPUT_LAYERS else 1)
        for name, (inputs, outputs) in shapes.items()
    }


def sample_batch(examples: list[Example], rng: np.random.Generator) -> dict[str, Tensor]:
    """Return random examples, each with a random run of its shuffled points and cells."""
    columns = defaultdict(list)
    for index in rng.integers(len(examples), size=_BATCH_SIZE):
        position = rng.random()
        for key, values in examples[index].items():
            if count := _SUBSAMPLED.get(key):
                start = int(position * (len(values) - count))
                values = values[start : start + count]
            columns[key].append(values)
    return {key: torch.as_tensor(np.array(rows)).float() for key, rows in columns.items()}


def train_stage(examples: list[Example], objective: Objective, step_count: int) -> Layers:
    """Return the NumPy layers that minimize `objective`."""
    rng = np.random.default_rng(0)
    layers = {name: layer.requires_grad_() for name, layer in create_layers(examples[0]).items()}
    optimizers = [
        Muon([layers[name] for name in layers if name not in _OUTPUT_LAYERS], _WEIGHT_DECAY),
        torch.optim.AdamW([layers[name] for name in layers if name in _OUTPUT_LAYERS]),
    ]
    history = []
    for step in range(1, step_count + 1):
        terms = objective(layers, sample_batch(examples, rng))
        values = torch.stack(list(terms.values()))
        values.sum().backward()
        torch.nn.utils.clip_grad_norm_(layers.values(), 2.0)
        for optimizer in optimizers:
            factor = min(step / 30, 1 - step / step_count + 0.01)
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * factor
            optimizer.step()
            optimizer.zero_grad()
        history.append(values.detach())
        if step % 500 == 0:
            means = zip(terms, torch.stack(history[-500:]).mean(0), strict=True)
            print(f"step {step}:", *(f"{name}={mean:.3f}" for name, mean in means), flush=True)
    return {name: layer.detach().numpy() for name, layer in layers.items()}


def prepare_second_stage(
    example: Example, first_stage: Layers, rng: np.random.Generator
) -> Example:
    """Return the second stage's inputs and targets, with cells sampled near suspected damage."""
    voxels, surface = example["voxels"].astype(int), example["features"].astype(np.float32)
    cell_labels = example["cells"] / np.float32(255)
    logits = label_points(np, first_stage, surface)
    maps = features.compute_density_maps(cell_labels[0], voxels, expit(logits))
    outside, inside = 1 - cell_labels[0], cell_labels[0]
    priorities = [maps[1, 2] * outside, maps[0, 2] * outside, maps[2, 2] * inside]
    weights = sum(w * p / p.sum() for w, p in zip((0.5, 0.25, 0.25), priorities, strict=True))
    cumulative = np.cumsum(weights, dtype=float)
    indices = np.searchsorted(cumulative, cumulative[-1] * rng.random(_STORED_CELL_COUNT))
    cells = np.column_stack(np.unravel_index(indices, inside.shape))
    context = example["context"] / np.float32(255)
    arrays = {key: example[key] for key in ("labels", "landmarks", "volumes", "classes")} | {
        "features": features.extend_surface_features(surface, logits, maps, voxels),
        "positions": features.compute_grid_positions(voxels, grid.GRID_SIZE),
        "cell_features": features.compute_cell_features(maps, context, cells),
        "cell_labels": cell_labels.reshape(3, -1)[:, indices].T,
    }
    return {key: values.astype(np.float16) for key, values in arrays.items()}


def main() -> None:
    """Train, and write the layers as `first.*` and `second.*`."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("example_directory", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=5000, help="of the second stage")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    directory, rng = options.example_directory, np.random.default_rng(0)
    examples = [
        example
        for example in read_examples(directory, ("features", "labels", "classes"))
        if example["classes"] == grid.SHAPE_CLASSES.index("supine")
    ]
    first = train_stage(examples, compute_first_objective, options.steps * 3 // 5)
    examples = [prepare_second_stage(example, first, rng) for example in read_examples(directory)]
    second = train_stage(examples, compute_second_objective, options.steps)
    stages = {"first": first, "second": second}
    np.savez(
        options.weights,
        **{f"{stage}.{name}": layer for stage in stages for name, layer in stages[stage].items()},
    )


if __name__ == "__main__":
    main()
