"""Reading and screening of a directory of training scans."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..annotation.consensus import REJECTED_CODE
from ..annotation.raters import Rater
from ..annotation.record import Annotation
from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import get_warning_messages
from ..core.landmarks import Landmarks
from ..core.parallel import TaskExecutor
from ..fitting.scan_loader import read_scan
from ..geometry.point_cloud import OrientedPointCloud
from ..io.case_discovery import list_segmented_cases
from ..io.images import IMAGE_SUFFIXES, read_label_map
from ..io.markups import read_markups
from ..io.read_errors import match_suffix
from ..model.training_statistics import compute_size_signature
from ..quality.checks import check_volume_range
from ..registration.initialization import project_landmarks
from ..scan.confirmation import UNCONFIRMED_FINDING
from ..scan.label_map import LabelMap
from ..scan.scan import Scan
from .contacts import find_contact_point
from .reviews import ReviewedScan, apply_reviews

MIN_CASE_COUNT = 5
_ADJACENT_ORGAN_NAMES = {"GEJ": ("esophagus", "oesophagus"), "Pylorus": ("duodenum",)}
# A reviewer can overrule these. An incomplete stomach is never a valid training shape.
_ACCEPTABLE_CODES = {"wrong_size", UNCONFIRMED_FINDING.code}


@dataclass(frozen=True)
class OrganLabels:
    """The label values of the organs. Where none is given, the segment is found by its name."""

    stomach: int | None = None
    segment: str | None = None
    oesophagus: int | None = None
    duodenum: int | None = None


@dataclass(frozen=True, eq=False)
class TrainingCase:
    """One usable scan. `landmark_source` is "file", "contacts" or "none".

    `is_accepted` states that a reviewer has accepted its unusual shape.
    """

    name: str
    point_cloud: OrientedPointCloud
    volume_ml: float
    landmarks: Landmarks
    landmark_source: str
    size_signature: FloatArray
    is_accepted: bool = False


@dataclass(frozen=True)
class ExcludedCase:
    """A scan that is not used for training, with the reason for the user."""

    name: str
    reason: str
    # The parameters that `reason` names in backticks, as in InputError.
    parameters: tuple[str, ...] = ()

    def to_error(self) -> InputError:
        """Return the reason as an error, which each interface formats with its own names."""
        return InputError(self.reason, code="case_excluded", parameters=self.parameters)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Usable and excluded cases. Raises InputError if fewer than `min_case_count` are usable."""

    cases: list[TrainingCase]
    excluded_cases: list[ExcludedCase]
    min_case_count: int = MIN_CASE_COUNT

    def __post_init__(self) -> None:
        if len(self.cases) < self.min_case_count:
            message = (
                f"Only {len(self.cases)} of the scans can be used, "
                f"but the minimum is {self.min_case_count}."
            )
            parameters: tuple[str, ...] = ()
            if self.excluded_cases:
                example = self.excluded_cases[0]
                message += f" {example.name} was left out: {example.reason}"
                parameters = example.parameters
            raise InputError(message, code="too_few_cases", parameters=parameters)

    def exclude_cases(self, reasons: Mapping[str, str]) -> Cohort:
        """Return the cohort without the cases whose names are the keys of `reasons`."""
        remaining_cases = [case for case in self.cases if case.name not in reasons]
        return Cohort(
            remaining_cases,
            self.excluded_cases + [ExcludedCase(name, reason) for name, reason in reasons.items()],
            self.min_case_count,
        )


def read_cohort(
    directory: Path,
    labels: OrganLabels,
    executor: TaskExecutor,
    rater: Rater | None = None,
    min_case_count: int = MIN_CASE_COUNT,
    review_directory: Path | None = None,
) -> Cohort:
    """Read the scans in `directory`. Raises InputError if fewer than `min_case_count` are usable.

    The annotation of a case by `rater` takes precedence over a landmarks file next to the scan.
    Review decisions are found as by `apply_reviews`.
    """
    task = partial(_read_case, labels, rater)
    results = list(
        executor.stream_results(
            task,
            apply_reviews(list_segmented_cases(directory), directory, review_directory),
            "Reading scans",
            on_worker_crash=_exclude_crashed_case,
        )
    )
    cases = [case for case in results if isinstance(case, TrainingCase)]
    return Cohort(
        cases,
        [exclusion for exclusion in results if isinstance(exclusion, ExcludedCase)],
        min_case_count,
    )


def _exclude_crashed_case(reviewed: ReviewedScan) -> TrainingCase | ExcludedCase:
    return ExcludedCase(reviewed.files.name, "Reading it crashed the process. Save it again.")


def _read_case(
    labels: OrganLabels, rater: Rater | None, reviewed: ReviewedScan
) -> TrainingCase | ExcludedCase:
    files, is_accepted = reviewed.files, reviewed.accepted_codes is not None
    name, path = files.name, files.scan_path
    if reviewed.exclusion_reason:
        return ExcludedCase(name, reviewed.exclusion_reason)
    accepted_codes = set(reviewed.accepted_codes or ())
    if path != reviewed.original.scan_path:
        # A corrected mask holds the stomach alone, and its reviewer has inspected it.
        labels, accepted_codes = OrganLabels(), {*accepted_codes, UNCONFIRMED_FINDING.code}
    try:
        annotation = rater.read_annotation(name) if rater else Annotation()
        if annotation.rejection_reason and REJECTED_CODE not in accepted_codes:
            return ExcludedCase(name, f"The rater rejected it: {annotation.rejection_reason}")
        scan = _read_scan_with_contacts(path, labels)
        landmark_source = "contacts" if scan.landmarks else "none"
        user_landmarks = annotation.accepted_landmarks
        has_corrected_landmarks = files.markups_path != reviewed.original.markups_path
        if files.markups_path and (has_corrected_landmarks or not user_landmarks):
            user_landmarks = read_markups(files.markups_path, include_proposals=False)[0]
    except InputError as error:
        reason = error.message if error.path == path else str(error)
        return ExcludedCase(name, reason, error.parameters)
    user_landmarks, findings = project_landmarks(user_landmarks, scan)
    findings += (*scan.findings, *check_volume_range(scan.surface.volume_ml))
    if warning_messages := get_warning_messages(
        finding for finding in findings if finding.code not in accepted_codes & _ACCEPTABLE_CODES
    ):
        return ExcludedCase(name, warning_messages[0])
    landmarks = {**scan.landmarks, **user_landmarks}
    if user_landmarks:
        landmark_source = "file"
    surface = scan.surface
    return TrainingCase(
        name,
        scan.point_cloud,
        surface.volume_ml,
        landmarks,
        landmark_source,
        compute_size_signature(surface),
        is_accepted,
    )


def _read_scan_with_contacts(path: Path, labels: OrganLabels) -> Scan:
    if not match_suffix(path, IMAGE_SUFFIXES):
        return read_scan(path)
    label_map = read_label_map(path)
    scan = label_map.extract_scan(label_map.select_stomach_segment(labels.stomach, labels.segment))
    contacts = {
        "GEJ": _find_contact_landmark(label_map, scan, "GEJ", labels.oesophagus),
        "Pylorus": _find_contact_landmark(label_map, scan, "Pylorus", labels.duodenum),
    }
    return replace(
        scan, landmarks={name: point for name, point in contacts.items() if point is not None}
    )


def _find_contact_landmark(
    label_map: LabelMap, scan: Scan, landmark: str, label: int | None
) -> FloatArray | None:
    if label is None:
        organs = [
            segment
            for segment in label_map.segments
            if segment.name.casefold() in _ADJACENT_ORGAN_NAMES[landmark]
        ]
    else:
        organs = [segment for segment in label_map.segments if segment.label == label]
    if len(organs) != 1:
        return None
    return find_contact_point(scan.surface, *label_map.extract_mask(organs[0]))
