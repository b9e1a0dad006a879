"""Agreement of a cohort's raters with each other and with the model's proposed landmarks."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ..annotation.agreement import LandmarkAgreement, compute_agreement
from ..annotation.raters import ANNOTATIONS_DIRECTORY_NAME, list_raters
from ..core.errors import InputError
from ..core.landmarks import Landmarks
from ..core.parallel import TaskExecutor, open_local_executor
from ..fitting.pipeline import fit
from ..fitting.scan_loader import read_scan
from ..io.case_discovery import CaseFiles, list_segmented_cases
from ..io.model_file import bundled_model
from ..model.shape_model import ShapeModel


def measure_agreement(
    scans_directory: Path | str,
    *,
    annotations: Path | str | None = None,
    proposals: bool = True,
    label: int | None = None,
    segment: str | None = None,
    model: ShapeModel | None = None,
    executor: TaskExecutor | None = None,
) -> list[LandmarkAgreement]:
    """Return the agreement by landmark. With `proposals`, each annotated scan is fitted for them.

    `annotations` replaces the directory of that name among the scans. Raises InputError if a file
    is unreadable, or if there is nothing to compare.
    """
    directory = Path(annotations or Path(scans_directory) / ANNOTATIONS_DIRECTORY_NAME)
    raters, proposed_landmarks = list_raters(directory), {}
    names = {
        name
        for rater in raters
        for name in rater.annotated_cases
        if not (annotation := rater.read_annotation(name)).rejection_reason
        and annotation.accepted_landmarks
    }
    if proposals and names:
        cases = [case for case in list_segmented_cases(Path(scans_directory)) if case.name in names]
        task = partial(_propose_landmarks, model or bundled_model(), label, segment)
        with nullcontext(executor) if executor else open_local_executor() as active_executor:
            results = active_executor.map_tasks(task, cases, "Proposing landmarks", chunk_size=1)
        proposed_landmarks = dict(zip((case.name for case in cases), results, strict=True))
    if not (rows := compute_agreement(raters, proposed_landmarks)):
        raise InputError(
            f"The {len(raters)} raters in this directory have no landmark to compare. Annotate "
            "some cases in 3D Slicer first, or set `annotations` to their directory.",
            code="no_rater_pairs",
            path=directory,
            parameters=("annotations",),
        )
    return rows


def _propose_landmarks(
    model: ShapeModel, label: int | None, segment: str | None, case: CaseFiles
) -> Landmarks:
    # As in the annotation panel: without any given landmark, and without refinement.
    result = fit(read_scan(case.scan_path, label=label, segment=segment), model, refine=False)
    return {} if result.verdict == "failed" else result.landmarks
