"""One rater's annotation of one case, and its serialization as a Slicer markups file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.arrays import FloatArray
from ..core.landmarks import LANDMARK_LABELS, Landmarks
from ..io.markups import ORIGIN_PROPOSED, build_markups_document, parse_json_control_points
from ..io.read_errors import check_format_version

FORMAT_VERSION = 1
ORIGIN_CONFIRMED = "confirmed"  # A proposal that the rater accepted without moving it.
ORIGIN_PLACED = "placed"  # Placed by the rater after seeing proposals.
ORIGIN_BLIND = "blind"  # Placed by the rater before seeing any proposal.
_POSITION_TOLERANCE_MM = 1e-4


@dataclass(frozen=True, eq=False)
class Annotation:
    """`landmarks` with their `origins`, by label. `rejection_reason` is empty unless rejected."""

    landmarks: Landmarks = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)
    has_seen_proposals: bool = False
    rejection_reason: str = ""

    @property
    def accepted_landmarks(self) -> Landmarks:
        """The landmarks that the rater placed or confirmed."""
        return {
            label: position
            for label, position in self.landmarks.items()
            if self.origins[label] != ORIGIN_PROPOSED
        }

    @property
    def is_complete(self) -> bool:
        """Whether the case is rejected, or all five landmarks are accepted."""
        return bool(self.rejection_reason) or len(self.accepted_landmarks) == len(LANDMARK_LABELS)

    def with_landmarks(self, landmarks: Landmarks, proposed_labels: set[str]) -> Self:
        """Return a copy with these `landmarks`, and origins derived from what has changed.

        A landmark that is new or has moved is the rater's, unless it is in `proposed_labels`.
        """
        has_seen_proposals = self.has_seen_proposals or bool(proposed_labels)
        origins = {}
        for label, position in landmarks.items():
            if label in proposed_labels:
                origins[label] = ORIGIN_PROPOSED
            elif not self._has_landmark_at(label, position):
                origins[label] = ORIGIN_PLACED if has_seen_proposals else ORIGIN_BLIND
            elif self.origins[label] == ORIGIN_PROPOSED:
                origins[label] = ORIGIN_CONFIRMED
            else:
                origins[label] = self.origins[label]
        return replace(
            self, landmarks=landmarks, origins=origins, has_seen_proposals=has_seen_proposals
        )

    def to_json(self, rater_name: str) -> str:
        """Return a .mrk.json document with an additional `stomach_ssm` entry."""
        metadata = {
            "format_version": FORMAT_VERSION,
            "rater": rater_name,
            "saw_proposals": self.has_seen_proposals,
            "rejection": self.rejection_reason,
        }
        document = build_markups_document(self.landmarks, self.origins)
        return json.dumps({**document, "stomach_ssm": metadata}, indent=2)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse a .mrk.json document. Raises InputError for a newer format version."""
        # Slicer drops this entry when it saves the file, and the points are then still valid.
        metadata = json.loads(text).get("stomach_ssm", {})
        check_format_version(metadata.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
        points = [
            point for point in parse_json_control_points(text) if point.name in LANDMARK_LABELS
        ]
        return cls(
            landmarks={point.name: point.position for point in points},
            origins={point.name: point.description for point in points},
            has_seen_proposals=metadata.get("saw_proposals", True),
            rejection_reason=metadata.get("rejection", ""),
        )

    def _has_landmark_at(self, label: str, position: FloatArray) -> bool:
        return label in self.landmarks and np.allclose(
            position, self.landmarks[label], rtol=0, atol=_POSITION_TOLERANCE_MM
        )
