"""Correction points on, inside or outside the stomach wall, with one point list for each kind."""

from __future__ import annotations

from slicer.i18n import tr as _

from .nodes import get_interaction_node, get_selection_node, is_place_mode_active, start_place_mode
from .parameter_node import ParameterStore

CORRECTION_ROLES = {
    "wall": "CorrectionsWall",
    "inside": "CorrectionsInside",
    "outside": "CorrectionsOutside",
}
_COLORS = {
    "wall": (1.0, 0.9, 0.2),
    "inside": (0.2, 0.9, 0.3),
    "outside": (0.95, 0.3, 0.3),
}


class CorrectionMarkups:
    """Access to the point lists of the correction points."""

    def __init__(self, store: ParameterStore) -> None:
        self._store = store

    @property
    def active_kind(self) -> str | None:
        """The kind of point that the next click in a view adds, if any."""
        scene = self._store.scene
        if not is_place_mode_active(scene):
            return None
        active_node_id = get_selection_node(scene).GetActivePlaceNodeID()
        for kind, role in CORRECTION_ROLES.items():
            if (node := self._store.get_node(role)) and node.GetID() == active_node_id:
                return kind
        return None

    def set_placement_kind(self, kind: str | None) -> None:
        """Enter persistent place mode for `kind`. None leaves it, if it is for a correction."""
        if not kind:
            if self.active_kind:
                get_interaction_node(self._store.scene).SwitchToViewTransformMode()
            return
        name = _("Stomach corrections: {kind}").format(kind=kind)
        node = self._store.get_or_create_node(
            CORRECTION_ROLES[kind], "vtkMRMLMarkupsFiducialNode", name
        )
        node.SetControlPointLabelFormat(f"{kind}-%d")
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSelectedColor(_COLORS[kind])
        node.GetDisplayNode().SetPointLabelsVisibility(False)
        start_place_mode(node, persistent=True)

    def get_correction_points(self) -> list[tuple[str, list[float]]]:
        """Return the kind and the position (world RAS, mm) of every placed point."""
        return [
            (kind, list(node.GetNthControlPointPositionWorld(index)))
            for kind, role in CORRECTION_ROLES.items()
            if (node := self._store.get_node(role))
            for index in range(node.GetNumberOfControlPoints())
            if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
        ]

    def clear_points(self) -> None:
        """Leave place mode and remove the point lists."""
        self.set_placement_kind(None)
        self._store.remove_nodes(*CORRECTION_ROLES.values())
