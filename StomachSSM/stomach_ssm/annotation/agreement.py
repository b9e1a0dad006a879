"""Agreement on the position of each landmark: between raters, and with the model's proposals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal, get_args

import numpy as np

from ..core.arrays import FloatArray
from ..core.landmarks import LANDMARK_LABELS, Landmarks
from .raters import Rater
from .record import ORIGIN_BLIND, ORIGIN_CONFIRMED, Annotation

AgreementBasis = Literal[
    "blind", "assisted", "both_confirmed", "proposal_blind", "proposal_moved", "proposal_confirmed"
]
# A confirmed proposal agrees by construction, so these pairs are only counted.
_COUNTED_BASES = ("both_confirmed", "proposal_confirmed")
STATISTIC_NAME = "Euclidean distance in mm"


@dataclass(frozen=True)
class LandmarkAgreement:
    """Statistics of the distances within pairs of points, on cases that the rater did not reject.

    A pair is two raters' points, or, if `basis` starts with "proposal", a rater's point and the
    proposal. Only blind pairs are independent. The statistics are None for confirmed proposals.
    """

    landmark: str
    basis: AgreementBasis
    pair_count: int
    median_mm: float | None = None
    max_mm: float | None = None
    mean_mm: float | None = None
    sd_mm: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the row of agreement.csv."""
        return {
            "landmark": self.landmark,
            "basis": self.basis,
            "statistic": "count" if self.basis in _COUNTED_BASES else STATISTIC_NAME,
            "pair_count": self.pair_count,
            "mean_distance_mm": self.mean_mm,
            "sd_distance_mm": self.sd_mm,
            "median_distance_mm": self.median_mm,
            "max_distance_mm": self.max_mm,
        }


def compute_agreement(
    raters: list[Rater], proposals: Mapping[str, Landmarks] | None = None
) -> list[LandmarkAgreement]:
    """Return one row per basis and landmark that has a pair. `proposals` are by case name.

    Raises InputError if an annotation file cannot be read.
    """
    annotations_by_case: dict[str, list[Annotation]] = defaultdict(list)
    for rater in raters:
        for case_name in rater.annotated_cases:
            annotation = rater.read_annotation(case_name)
            if not annotation.rejection_reason:
                annotations_by_case[case_name].append(annotation)

    distances_by_group = defaultdict(list)
    for case_name, annotations in annotations_by_case.items():
        for basis, label, offset in _list_pairs(annotations, (proposals or {}).get(case_name, {})):
            distances_by_group[basis, label].append(float(np.linalg.norm(offset)))
    return [
        _summarize_distances(label, basis, distances_mm)
        for basis, label in product(get_args(AgreementBasis), LANDMARK_LABELS)
        if (distances_mm := distances_by_group[basis, label])
    ]


def _list_pairs(
    annotations: Sequence[Annotation], proposals: Landmarks
) -> Iterator[tuple[str, str, FloatArray]]:
    rater_bases = {(ORIGIN_BLIND,) * 2: "blind", (ORIGIN_CONFIRMED,) * 2: "both_confirmed"}
    for first, second in combinations(annotations, 2):
        for label in first.accepted_landmarks.keys() & second.accepted_landmarks.keys():
            basis = rater_bases.get((first.origins[label], second.origins[label]), "assisted")
            yield basis, label, first.landmarks[label] - second.landmarks[label]
    proposal_bases = {ORIGIN_BLIND: "proposal_blind", ORIGIN_CONFIRMED: "proposal_confirmed"}
    for annotation in annotations:
        for label in annotation.accepted_landmarks.keys() & proposals.keys():
            basis = proposal_bases.get(annotation.origins[label], "proposal_moved")
            yield basis, label, annotation.landmarks[label] - proposals[label]


def _summarize_distances(
    label: str, basis: AgreementBasis, distances_mm: list[float]
) -> LandmarkAgreement:
    if basis in _COUNTED_BASES:
        return LandmarkAgreement(label, basis, len(distances_mm))
    return LandmarkAgreement(
        label,
        basis,
        len(distances_mm),
        median_mm=float(np.median(distances_mm)),
        max_mm=max(distances_mm),
        mean_mm=float(np.mean(distances_mm)),
        sd_mm=float(np.std(distances_mm, ddof=1)) if len(distances_mm) > 1 else None,
    )
