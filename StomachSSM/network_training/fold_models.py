"""Training shapes for shape models that exclude one cross-validation fold."""

from collections.abc import Sequence
from pathlib import Path

from stomach_ssm.core.parallel import TaskExecutor
from stomach_ssm.io.case_discovery import CaseFiles
from stomach_ssm.io.model_file import load_bundled_template
from stomach_ssm.synthesis.generator import Generator
from stomach_ssm.synthesis.presets import read_preset
from stomach_ssm.synthesis.sources import GeneratorSource, generate_vertex_array
from stomach_ssm.training.cohort import OrganLabels, read_cohort
from stomach_ssm.training.settings import DEFAULT_SYNTHETIC_SHAPE_COUNT
from stomach_ssm.training.training_shapes import TrainingShapes


def prepare_training_shapes(
    directory: Path, executor: TaskExecutor, held_out_cases: Sequence[CaseFiles] = ()
) -> TrainingShapes:
    """Register and augment the FLARE-numbered cases in `directory` that are not held out."""
    cohort = read_cohort(directory, OrganLabels(11, None, 10, 12), executor)
    cohort = cohort.exclude_cases({case.name: "held out" for case in held_out_cases})
    synthetic_shapes = generate_vertex_array(
        GeneratorSource(Generator(), read_preset("ct")), DEFAULT_SYNTHETIC_SHAPE_COUNT, executor
    )
    return TrainingShapes.from_cohort(cohort, synthetic_shapes, load_bundled_template(), executor)
