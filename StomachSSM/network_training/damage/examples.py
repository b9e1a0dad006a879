"""Generate damaged stomachs, and store their features and ground truth.

python -m network_training.damage.examples SOURCES.npz EXAMPLE_DIRECTORY --count 6000
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.quality import network_features as features

from .generator import Batch, generate_batch
from .source_bank import SourceBank

STORED_POINT_COUNT = 768
_MIN_VOXEL_COUNT = 500
_BATCH_SIZE, _BATCHES_PER_FILE = 10, 20


def describe_example(example: Batch, rng: np.random.Generator) -> dict[str, FloatArray]:
    """Return the stored arrays of one example, whose fields have no batch axis."""
    mask, whole, context = (
        example.mask[0].numpy(),
        example.whole[0].numpy(),
        example.context.numpy(),
    )
    voxels = features.find_surface_voxels(mask)
    voxels = rng.choice(voxels, STORED_POINT_COUNT, replace=len(voxels) < STORED_POINT_COUNT)
    whole_values = whole[tuple(voxels.T)]
    cells = features.pool_cells(np.array([mask, (whole - mask).clip(0), (mask - whole).clip(0)]))
    return {
        "voxels": voxels.astype(np.uint8),
        "features": features.compute_surface_features(mask, context, voxels).astype(np.float16),
        "labels": np.column_stack([whole_values > 0.97, whole_values < 0.03]),
        "cells": np.rint(255 * cells).astype(np.uint8),
        "context": np.rint(255 * context).astype(np.uint8),
        "landmarks": example.landmarks.numpy(),
        "volumes": example.volumes.numpy(),
        "classes": example.classes.numpy(),
    }


def main() -> None:
    """Write the examples in numbered files."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, default=6000)
    parser.add_argument("--first-file", type=int, default=0, help="to divide the work")
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    bank = SourceBank.from_archive(dict(np.load(options.sources)), is_held_out=False)
    file_count = options.count // (_BATCH_SIZE * _BATCHES_PER_FILE)
    for file_index in range(options.first_file, file_count):
        torch.manual_seed(file_index)
        rng = np.random.default_rng(file_index)
        rows = [
            describe_example(Batch(*fields), rng)
            for _ in range(_BATCHES_PER_FILE)
            for fields in zip(*generate_batch(bank, _BATCH_SIZE, rng), strict=True)
            if fields[0].sum() > _MIN_VOXEL_COUNT
        ]
        path = options.output_directory / f"{file_index:04d}.npz"
        arrays: dict[str, Any] = {key: [row[key] for row in rows] for key in rows[0]}
        np.savez(path, **arrays)


if __name__ == "__main__":
    main()
