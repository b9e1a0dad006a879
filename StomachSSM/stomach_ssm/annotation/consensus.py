"""The landmarks and rejections that a batch takes from one rater, or from all raters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding
from ..core.landmarks import LANDMARK_LABELS, Landmarks
from ..io.case_discovery import CaseFiles
from ..io.read_errors import match_suffix
from ..io.suffixes import SCAN_SUFFIXES
from ..scan.scan import Scan
from .raters import ANNOTATIONS_DIRECTORY_NAME, Rater, list_raters
from .record import Annotation

REJECTED_CODE = "rejected_by_rater"


@dataclass(frozen=True, eq=False)
class Consensus:
    """The mean of the landmarks that `rater_names` accepted, and any reasons for rejection."""

    landmarks: Landmarks = field(default_factory=dict)
    rejection_reasons: tuple[str, ...] = ()
    rater_names: tuple[str, ...] = ()

    @classmethod
    def from_annotations(cls, annotations: Mapping[str, Annotation]) -> Self:
        """Combine one case's `annotations` by rater name. One rejection rejects the case."""
        accepted = [
            annotation.accepted_landmarks
            for annotation in annotations.values()
            if not annotation.rejection_reason
        ]
        return cls(
            {
                label: np.mean(positions, axis=0)
                for label in LANDMARK_LABELS
                if (positions := [points[label] for points in accepted if label in points])
            },
            tuple(filter(None, (entry.rejection_reason for entry in annotations.values()))),
            tuple(
                name
                for name, annotation in annotations.items()
                if annotation.rejection_reason or annotation.accepted_landmarks
            ),
        )

    @property
    def cache_key(self) -> list[object]:
        """The values that a fit depends on. It is empty if there is no annotation."""
        points = [[label, position.tolist()] for label, position in self.landmarks.items()]
        return [*points, *self.rejection_reasons]

    def apply_to_scan(self, scan: Scan) -> Scan:
        """Return `scan` with these landmarks in place of its own, and a finding if rejected."""
        if self.landmarks:
            scan = scan.with_landmarks(self.landmarks, scan.has_enforced_landmarks)
        if self.rejection_reasons:
            message = f"A rater rejected this case: {'; '.join(self.rejection_reasons)}"
            scan = replace(
                scan, findings=(*scan.findings, Finding(REJECTED_CODE, "check", message))
            )
        return scan


def read_consensus(
    cases: Sequence[CaseFiles], rater: str | None = None, annotations: Path | None = None
) -> list[Consensus]:
    """Return each case's annotation by `rater`, or else the mean of all raters.

    `annotations` replaces the directory `annotations` next to each scan. Raises InputError if it
    has no rater, if nobody is named `rater`, or if a file is damaged.
    """
    directories = [
        annotations or case.scan_path.parent / ANNOTATIONS_DIRECTORY_NAME for case in cases
    ]
    list_cached_raters = cache(list_raters)
    known_names = {entry.name for path in directories for entry in list_cached_raters(path)}
    names = known_names if rater is None else {Rater.from_name(rater, Path()).name}
    if not names <= known_names or (annotations and not names):
        raise InputError(
            f"The annotations are by {', '.join(sorted(known_names)) or 'nobody'}. Set `rater` to "
            "one of the raters, or `annotations` to the directory that the annotation panel wrote.",
            code="unknown_rater",
            parameters=("rater", "annotations"),
        )
    # The annotation panel names a case after its file, whatever a table calls it.
    stems = [_get_scan_stem(case.scan_path) for case in cases]
    paths = set(zip(directories, stems, (case.scan_path for case in cases), strict=True))
    stem_counts = Counter((directory, stem) for directory, stem, _ in paths)
    return [
        Consensus.from_annotations(
            {
                entry.name: entry.read_annotation(
                    stem if stem_counts[directory, stem] == 1 else Path(case.name).name
                )
                for entry in list_cached_raters(directory)
                if entry.name in names
            }
        )
        for case, directory, stem in zip(cases, directories, stems, strict=True)
    ]


def _get_scan_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(match_suffix(path, SCAN_SUFFIXES) or "")]
