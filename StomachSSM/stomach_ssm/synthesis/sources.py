"""The sources of a data set's shapes: the procedural generator, or a shape model."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from .generator import Generator
from .parameters import DIMENSION_PARAMETERS, PARAMETERS
from .presets import Preset
from .sampling import sample_valid_stomach
from .tract import Tract, build_tract
from .validation import RejectionCause, find_surface_defect

SHAPE_CHUNK_SIZE = 16
_MAX_SAMPLE_ATTEMPTS = 200


class ShapeSample(NamedTuple):
    """One sampled shape. `table_columns` are its source-specific values in shapes.csv."""

    surface: Surface
    table_columns: dict[str, Any]
    rejection_counts: Counter[RejectionCause]
    tract: Tract | None = None


class ShapeSource(Protocol):
    """A deterministic sequence of shapes: each depends only on its index and `configuration`."""

    @property
    def anatomy(self) -> Anatomy:
        """The topology and labels that all shapes share."""

    @property
    def configuration(self) -> dict[str, Any]:
        """The values that determine the shapes, as stored in dataset.json."""

    def sample_shape(self, index: int) -> ShapeSample:
        """Return shape `index`. Raises InputError if no valid shape is found."""


@dataclass(frozen=True, eq=False)
class GeneratorSource:
    """A `ShapeSource` that samples the generator's parameters uniformly from `preset`."""

    generator: Generator
    preset: Preset
    seed: int = 0
    include_tract: bool = False

    @property
    def anatomy(self) -> Anatomy:
        """The template's anatomy."""
        return self.generator.template.anatomy

    @property
    def configuration(self) -> dict[str, Any]:
        """The template digest, seed, tract option and ranges, as stored in dataset.json."""
        return {
            "source": "generator",
            "template_sha256": self.generator.template.digest,
            "seed": self.seed,
            "tract": self.include_tract,
            "ranges": {name: list(self.preset.ranges[name]) for name in PARAMETERS},
        }

    def sample_shape(self, index: int) -> ShapeSample:
        """Return shape `index` with its parameters. Raises InputError if no sample is valid."""
        stomach, rejection_counts = sample_valid_stomach(
            self.generator, self.preset, self.seed, index
        )
        parameter_columns = {
            f"target_{name}" if name in DIMENSION_PARAMETERS else name: stomach.parameters[name]
            for name in PARAMETERS
        }
        tract = build_tract(stomach, self.generator) if self.include_tract else None
        return ShapeSample(
            stomach.wall,
            {"main_type": stomach.main_type, **parameter_columns},
            rejection_counts,
            tract,
        )


@dataclass(frozen=True, eq=False)
class ModelSource:
    """A `ShapeSource` that samples the coefficients of `model` from the standard normal."""

    model: ShapeModel
    seed: int = 0

    @property
    def anatomy(self) -> Anatomy:
        """The model's anatomy."""
        return self.model.anatomy

    @property
    def configuration(self) -> dict[str, Any]:
        """The model digest, component count and seed, as stored in dataset.json."""
        return {
            "source": "model",
            "model_sha256": self.model.digest,
            "components": self.model.component_count,
            "seed": self.seed,
        }

    def sample_shape(self, index: int) -> ShapeSample:
        """Return shape `index` with its coefficients. Raises InputError if no sample is valid."""
        rng = np.random.default_rng([self.seed, index])
        rejection_counts: Counter[RejectionCause] = Counter()
        for _ in range(_MAX_SAMPLE_ATTEMPTS):
            beta = rng.standard_normal(self.model.component_count)
            surface = self.model.instance(beta)
            if not (defect := find_surface_defect(surface, self.anatomy)):
                return ShapeSample(
                    surface,
                    {
                        f"beta_{mode}": coefficient
                        for mode, coefficient in enumerate(beta.tolist(), 1)
                    },
                    rejection_counts,
                )
            rejection_counts[defect] += 1
        raise InputError(
            f"All {_MAX_SAMPLE_ATTEMPTS} samples of this model with "
            f"{self.model.component_count} modes have surface defects. Reduce `components`.",
            code="no_valid_sample",
            parameters=("components",),
        )


def generate_vertex_array(source: ShapeSource, count: int, executor: TaskExecutor) -> FloatArray:
    """Return the first `count` shapes of `source` as a float32 (N, V, 3) array in RAS mm."""
    task, vertex_count = partial(_sample_vertices, source), len(source.anatomy.regions)
    shapes = executor.stream_results(task, range(count), "Making shapes", SHAPE_CHUNK_SIZE)
    return np.fromiter(shapes, np.dtype((np.float32, (vertex_count, 3))))


def _sample_vertices(source: ShapeSource, index: int) -> FloatArray:
    return source.sample_shape(index).surface.vertices.astype(np.float32)
