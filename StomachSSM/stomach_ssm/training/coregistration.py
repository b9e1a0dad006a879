"""Co-registration: alternation of fitting every case, screening and PCA."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import batched, chain

import numpy as np

from ..core.arrays import FloatArray
from ..core.parallel import TaskExecutor
from ..geometry.procrustes import align_procrustes
from ..model.shape_model import ShapeModel
from ..registration.settings import DEFAULT_SOLVER, Solver
from .augmentation import augment_shapes
from .case_registration import CaseRegistration, register_cases
from .cohort import Cohort, TrainingCase
from .pca import compute_pca_model

INITIAL_MODE_COUNT = 60
_DEFAULT_ROUND_COUNT = 3
_BATCH_SIZE = 8
# Few modes, so that the model cannot memorize a case's earlier registration.
_INTERMEDIATE_MODE_COUNT = 25
_AUGMENTED_SHAPE_COUNT = 600
# A case is excluded if its distance exceeds this multiple of the cohort's median.
_MAX_DISTANCE_RATIO = 1.8


def coregister_cohort(
    cohort: Cohort,
    initial_model: ShapeModel,
    executor: TaskExecutor,
    rng: np.random.Generator,
    solver: Solver = DEFAULT_SOLVER,
    round_count: int = _DEFAULT_ROUND_COUNT,
) -> tuple[Cohort, list[dict[TrainingCase, FloatArray]]]:
    """Return the cases that pass screening, and each round's (V, 3) shapes in scan coordinates.

    Every round registers all cases again, so an excluded case can be included later. With a
    single round, `initial_model` is also used to reject other organs. Raises InputError if too
    few cases pass.
    """
    model, cases = initial_model, cohort.cases
    shapes: list[dict[TrainingCase, FloatArray]] = []
    batches = list(batched(cases, _BATCH_SIZE))
    for round_number in range(1, round_count + 1):
        title = f"Registering {round_number}/{round_count}"
        batch_results = executor.map_tasks(
            partial(register_cases, model, solver), batches, title, chunk_size=1
        )
        registrations = dict(zip(cases, chain.from_iterable(batch_results), strict=True))
        exclusion_reasons = dict(
            _screen_registrations(
                registrations,
                is_last_round=round_number == round_count,
                reject_other_organs=round_count == 1,
            )
        )
        screened_cohort = cohort.exclude_cases(exclusion_reasons)
        shapes.append(
            {
                case: registrations[case].vertices.astype(np.float32)
                for case in screened_cohort.cases
            }
        )
        if round_number < round_count:
            augmented_shapes = augment_shapes(
                align_procrustes(stack_shapes(shapes[-1]), initial_model.mean),
                initial_model.anatomy,
                _AUGMENTED_SHAPE_COUNT,
                rng,
            )
            model = compute_pca_model(
                augmented_shapes, initial_model.anatomy, _INTERMEDIATE_MODE_COUNT
            )
    return screened_cohort, shapes


def stack_shapes(shapes: dict[TrainingCase, FloatArray]) -> FloatArray:
    """Return the (V, 3) values of `shapes` as one (N, V, 3) array."""
    return np.array(list(shapes.values()))


def _screen_registrations(
    registrations: dict[TrainingCase, CaseRegistration],
    is_last_round: bool,
    reject_other_organs: bool,
) -> Iterator[tuple[str, str]]:
    """Yield the name and the exclusion reason of each case that fails screening."""
    median_model_mm = float(
        np.median([result.model_distance_mm for result in registrations.values()])
    )
    median_refined_mm = float(
        np.median([result.refined_distance_mm for result in registrations.values()])
    )
    for case, registration in registrations.items():
        # The duodenum can also touch the stomach far from the pylorus, so a computed landmark
        # that is an outlier does not invalidate its case.
        if registration.warning_messages and not (
            is_last_round and case.landmark_source == "contacts"
        ):
            yield case.name, registration.warning_messages[0]
        elif reject_other_organs and registration.is_non_stomach:
            yield case.name, "It is not shaped like a stomach."
        elif registration.is_mirrored:
            yield (
                case.name,
                "It is rotated, and its mirror image fits better: an axis may be flipped.",
            )
        elif registration.refined_distance_mm > _MAX_DISTANCE_RATIO * median_refined_mm:
            yield (
                case.name,
                (
                    f"The refined surface is {registration.refined_distance_mm:.1f} mm from it "
                    f"(median {median_refined_mm:.1f}): it is noisy, or includes another structure."
                ),
            )
        elif (
            not case.is_accepted
            and registration.model_distance_mm > _MAX_DISTANCE_RATIO * median_model_mm
        ):
            yield (
                case.name,
                (
                    f"The cohort's model is {registration.model_distance_mm:.1f} mm from it "
                    f"(median {median_model_mm:.1f}): "
                    "it may be incomplete, operated on or another organ."
                ),
            )
        elif registration.defective_face_count:
            yield case.name, "The template folds when it is fitted to this scan."
