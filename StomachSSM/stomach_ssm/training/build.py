"""Validate the inputs of a build, load them, and train or extend a model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..annotation.raters import Rater
from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..io.datasets import read_shapes
from ..io.filenames import BATCH_MARKER_FILENAME, DATASET_METADATA_FILENAME, DATASET_TABLE_FILENAME
from ..io.model_file import load_model_or_default, load_template_or_default
from ..model.shape_model import ShapeModel
from ..registration.settings import DEFAULT_SOLVER, Solver
from ..synthesis.generator import Generator
from ..synthesis.presets import read_preset
from ..synthesis.sources import GeneratorSource, generate_vertex_array
from .cohort import OrganLabels, read_cohort
from .extension import extend_model
from .result import BuildResult
from .settings import (
    DEFAULT_BUILD_COMPONENT_COUNT,
    DEFAULT_REAL_WEIGHT,
    DEFAULT_SYNTHETIC_SHAPE_COUNT,
)
from .training_shapes import TrainingShapes


@dataclass(frozen=True)
class BuildConfig:
    """The inputs and settings of `build_model`.

    `synthetic_source` is the directory of a data set, or a number of shapes to generate.
    `base_model_path` is the model to extend with the scans; an empty string is the bundled model.
    `review_directory` is the batch whose decisions apply, instead of any next to the scans.
    """

    scans_directory: Path | None = None
    synthetic_source: Path | int | None = None
    real_weight: float | None = None
    base_model_path: Path | str | None = None
    component_count: int = DEFAULT_BUILD_COMPONENT_COUNT
    template_path: Path | None = None
    labels: OrganLabels = field(default_factory=OrganLabels)
    rater: Rater | None = None
    solver: Solver = DEFAULT_SOLVER
    review_directory: Path | None = None


def build_model(config: BuildConfig, executor: TaskExecutor) -> BuildResult:
    """Train or extend a model. Raises InputError for conflicting settings or unusable data."""
    if config.scans_directory and (config.scans_directory / DATASET_METADATA_FILENAME).exists():
        if config.synthetic_source is not None or config.base_model_path is not None:
            raise InputError(
                "The directory is a synthetic data set. Give a directory of real scans.",
                code="synthetic_dataset_as_scans",
                path=config.scans_directory,
            )
        config = replace(config, scans_directory=None, synthetic_source=config.scans_directory)
    _check_input_directories(config)
    if config.base_model_path is not None:
        if (
            not config.scans_directory
            or config.synthetic_source is not None
            or config.template_path
        ):
            raise InputError(
                "To extend a model, give scans, and no synthetic shapes or template.",
                code="invalid_extension_inputs",
            )
        base_model = load_model_or_default(config.base_model_path)
        new_cohort = read_cohort(
            config.scans_directory,
            config.labels,
            executor,
            config.rater,
            1,
            config.review_directory,
        )
        return extend_model(
            base_model,
            new_cohort,
            executor,
            config.component_count,
            config.real_weight,
            config.solver,
        )
    if not config.scans_directory and config.synthetic_source is None:
        raise InputError(
            "There is no training data. Give a directory of scans, `synthetic_source`, or both.",
            code="no_training_data",
            parameters=("synthetic_source",),
        )
    if config.real_weight not in (None, 1) and config.synthetic_source == 0:
        raise InputError(
            f"Without synthetic shapes, the weight of the scans is 1, not {config.real_weight:g}. "
            "Omit `real_weight`.",
            code="invalid_real_weight",
            parameters=("real_weight",),
        )
    if config.real_weight and not config.scans_directory:
        raise InputError(
            f"Without scans, the weight of the scans is 0, not {config.real_weight:g}. "
            "Give scans, or omit `real_weight`.",
            code="invalid_real_weight",
            parameters=("real_weight",),
        )

    template = load_template_or_default(config.template_path)
    cohort = (
        read_cohort(
            config.scans_directory,
            config.labels,
            executor,
            config.rater,
            review_directory=config.review_directory,
        )
        if config.scans_directory
        else None
    )
    training_shapes = TrainingShapes.from_cohort(
        cohort,
        _load_synthetic_shapes(config, template, executor),
        template,
        executor,
        config.solver,
    )
    real_weight = DEFAULT_REAL_WEIGHT if config.real_weight is None else config.real_weight
    return training_shapes.train_model(executor, config.component_count, real_weight)


def _check_input_directories(config: BuildConfig) -> None:
    if config.scans_directory and (config.scans_directory / BATCH_MARKER_FILENAME).exists():
        raise InputError(
            "The directory contains a batch's results. Give the directory of its scans, and set "
            "`review` to this one.",
            code="batch_results_as_scans",
            path=config.scans_directory,
            parameters=("review",),
        )
    # The table is written only when every shape of the data set exists.
    if (
        isinstance(directory := config.synthetic_source, Path)
        and (directory / DATASET_METADATA_FILENAME).exists()
        and not (directory / DATASET_TABLE_FILENAME).exists()
    ):
        raise InputError(
            f"The data set is unfinished: it has no {DATASET_TABLE_FILENAME}. Run the command that "
            "made it again, to finish it.",
            code="dataset_unfinished",
            path=directory,
        )


def _load_synthetic_shapes(
    config: BuildConfig, template: ShapeModel, executor: TaskExecutor
) -> FloatArray:
    if isinstance(config.synthetic_source, Path):
        return read_shapes(config.synthetic_source, template.anatomy.faces, executor)
    shape_count = (
        DEFAULT_SYNTHETIC_SHAPE_COUNT
        if config.synthetic_source is None
        else config.synthetic_source
    )
    # The ct preset derives from the bundled model's data; a custom template must not depend on it.
    preset = read_preset("paper" if config.template_path else "ct")
    return generate_vertex_array(
        GeneratorSource(Generator(template), preset), shape_count, executor
    )
