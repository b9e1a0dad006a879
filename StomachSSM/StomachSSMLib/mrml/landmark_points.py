"""The five landmarks in a markups node, and which of them are unconfirmed proposals."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.core.landmarks import LANDMARK_LABELS, Landmarks, parse_landmark_label
from stomach_ssm.io.markups import ORIGIN_PROPOSED, has_moved, parse_proposal_position

from .parameter_node import Node

# The local position of each proposal. A point at any other position was moved by the user.
_PROPOSALS_ATTRIBUTE = "StomachSSM.Proposals"
_UNSET_POINT_ATTRIBUTE = "StomachSSM.Lifted"


@dataclass(frozen=True)
class LandmarkPoints:
    """A view of a fiducial node by landmark label. Positions have shape (3,), in world RAS, mm."""

    node: Node

    def get_point_indices(self) -> dict[str, int]:
        """Return the control point index by label. Raises InputError if a label occurs twice."""
        indices: dict[str, int] = {}
        for index in range(self.node.GetNumberOfControlPoints()):
            if label := parse_landmark_label(self.node.GetNthControlPointLabel(index)):
                if label in indices:
                    raise InputError(
                        _("Two points are named {label}. Delete one.").format(label=label),
                        code="duplicate_landmark",
                    )
                indices[label] = index
        return indices

    def get_positions(self) -> Landmarks:
        """Return the placed points, proposals included. An unplaced point's position is ignored."""
        indices = self.get_point_indices()
        return {
            label: np.array(self.node.GetNthControlPointPositionWorld(indices[label]))
            for label in LANDMARK_LABELS
            if label in indices
            and self.node.GetNthControlPointPositionStatus(indices[label])
            == self.node.PositionDefined
        }

    def get_proposed_labels(self) -> set[str]:
        """Return the labels of the proposals that the user has neither moved nor confirmed."""
        indices, proposal_positions = self.get_point_indices(), self._read_proposals()
        return {
            label
            for label in self.get_positions().keys() & proposal_positions.keys()
            if not has_moved(
                self.node.GetNthControlPointPosition(indices[label]),
                np.array(proposal_positions[label]),
            )
        }

    def get_user_landmarks(self) -> Landmarks:
        """Return the placed points that are not proposals."""
        proposed_labels = self.get_proposed_labels()
        return {
            label: position
            for label, position in self.get_positions().items()
            if label not in proposed_labels
        }

    def add_missing_points(self) -> dict[str, int]:
        """Add an unplaced point for each missing label, and return `get_point_indices()`.

        Raises InputError if the node has a fixed number of points.
        """
        for label in LANDMARK_LABELS:
            if label not in self.get_point_indices():
                if (index := self.node.AddControlPoint([0, 0, 0], label)) < 0:
                    raise InputError(
                        _("That point list takes no more points. Choose another."),
                        code="point_list_full",
                    )
                self.node.UnsetNthControlPointPosition(index)
        return self.get_point_indices()

    def set_position(self, label: str, position: FloatArray, is_proposal: bool) -> None:
        """Place the point for `label`, as a proposal or as the user's."""
        index = self.add_missing_points()[label]
        self.node.SetNthControlPointPositionWorld(index, *position)
        self._set_proposal(
            label, list(self.node.GetNthControlPointPosition(index)) if is_proposal else None
        )

    def apply_proposals(self, landmarks: Landmarks, replace_only: bool = False) -> None:
        """Propose what the user has not placed, or with `replace_only`, move proposals."""
        target_labels = (
            self.get_proposed_labels()
            if replace_only
            else landmarks.keys() - self.get_user_landmarks().keys()
        )
        for label in LANDMARK_LABELS:
            if label in target_labels:
                self.set_position(label, landmarks[label], is_proposal=True)

    def unset_position(self, label: str) -> int:
        """Unplace the point so that the next click places it, and return its index.

        Its position is kept in a node attribute, so that it survives saving the scene.
        """
        if label in self.get_positions():
            previous_state = (
                label,
                self.get_positions()[label].tolist(),
                label in self.get_proposed_labels(),
            )
            self.node.SetAttribute(_UNSET_POINT_ATTRIBUTE, json.dumps(previous_state))
        index = self.add_missing_points()[label]
        self.node.UnsetNthControlPointPosition(index)
        return index

    def restore_unset_position(self) -> None:
        """Undo `unset_position`, unless the point has been placed again."""
        if attribute := self.node.GetAttribute(_UNSET_POINT_ATTRIBUTE):
            label, position, was_proposed = json.loads(attribute)
            self.node.RemoveAttribute(_UNSET_POINT_ATTRIBUTE)
            if label not in self.get_positions():
                self.set_position(label, np.array(position), was_proposed)

    def confirm_proposal(self, label: str) -> None:
        """Make a proposal the user's point, without moving it."""
        if label in self.get_proposed_labels():
            self._set_proposal(label, None)

    def clear_moved_proposals(self) -> None:
        """Unmark moved proposals, so that a file saved from the node lists them as placed."""
        for label in (
            self._read_proposals().keys() & self.get_positions().keys() - self.get_proposed_labels()
        ):
            self._set_proposal(label, None)

    def _read_proposals(self) -> dict[str, list[float]]:
        """Return the proposed positions. A node loaded from a fit's file has them in its IDs."""
        if attribute := self.node.GetAttribute(_PROPOSALS_ATTRIBUTE):
            return json.loads(attribute)
        return {
            label: position.tolist()
            for label, index in self.get_point_indices().items()
            if self.node.GetNthControlPointDescription(index) == ORIGIN_PROPOSED
            and (position := parse_proposal_position(self.node.GetNthControlPointID(index)))
            is not None
        }

    def _set_proposal(self, label: str, proposal: list[float] | None) -> None:
        proposals = {
            name: position
            for name, position in {**self._read_proposals(), label: proposal}.items()
            if position
        }
        self.node.SetAttribute(_PROPOSALS_ATTRIBUTE, json.dumps(proposals))
        index = self.get_point_indices()[label]
        self.node.SetNthControlPointDescription(index, ORIGIN_PROPOSED if proposal else "")
        if parse_proposal_position(self.node.GetNthControlPointID(index)) is not None:
            self.node.ResetNthControlPointID(index)


def initialize_landmark_node(node: Node) -> LandmarkPoints:
    """Style a point list that the module created, and add the five unplaced points."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(1, 1, 1)
    display.SetGlyphScale(1.5)
    display.SetTextScale(2.2)
    # The colored spheres enclose the points, which must stay visible to be dragged.
    display.SetOccludedVisibility(True)
    display.SetOccludedOpacity(0.8)
    points = LandmarkPoints(node)
    points.add_missing_points()
    return points
