"""The points at which the user drags a resection line."""

from collections.abc import Callable, Mapping

import numpy as np
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray

from .parameter_node import Node, ParameterStore

HANDLES_ROLE = "PlanHandles"


class PlanHandles:
    """A point list that calls `on_move(name, position)` as soon as the user moves a point.

    The positions are derived from the plan's settings, so a saved scene needs only those.
    """

    def __init__(self, store: ParameterStore, on_move: Callable[[str, FloatArray], None]) -> None:
        self._store, self._on_move = store, on_move
        self._node: Node = None
        self._observer_tags: list[int] = []
        self._names: list[str] = []
        self._targets = self._positions = np.empty((0, 3))
        self._is_dragging = self._is_updating = False

    @property
    def is_complete(self) -> bool:
        """Whether the scene has the node that `show_handles` last made, if it made one."""
        return self._store.get_node(HANDLES_ROLE) is self._node

    def show_handles(self, handles: Mapping[str, FloatArray]) -> None:
        """Show `handles`, each (3,) in RAS mm. During a drag they stay where they are."""
        if not handles:
            self.release_node()
            self._store.remove_nodes(HANDLES_ROLE)
            return
        if self._node is None or not self.is_complete:
            self._attach_node()
        self._names, self._targets = list(handles), np.array(list(handles.values()))
        if not self._is_dragging:
            self._place_points()

    def release_node(self) -> None:
        """Stop observing the node."""
        while self._observer_tags:
            self._node.RemoveObserver(self._observer_tags.pop())
        self._node, self._is_dragging = None, False

    def _attach_node(self) -> None:
        self.release_node()
        node = self._store.get_or_create_node(
            HANDLES_ROLE, "vtkMRMLMarkupsFiducialNode", _("Resection line handles")
        )
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        display.SetSelectedColor(0.1, 0.65, 0.35)
        display.SetPointLabelsVisibility(False)
        display.SetOccludedVisibility(True)
        display.SetSnapMode(display.SnapModeToVisibleSurface)
        callbacks = {
            node.PointModifiedEvent: self._report_move,
            node.PointStartInteractionEvent: self._start_drag,
            node.PointEndInteractionEvent: self._end_drag,
        }
        self._node = node
        self._observer_tags = [node.AddObserver(*item) for item in callbacks.items()]

    def _place_points(self) -> None:
        self._is_updating = True
        try:
            with slicer.util.NodeModify(self._node):
                self._node.SetFixedNumberOfControlPoints(False)
                slicer.util.updateMarkupsControlPointsFromArray(self._node, self._targets, True)
                for index, name in enumerate(self._names):
                    self._node.SetNthControlPointLabel(index, name)
                self._node.SetFixedNumberOfControlPoints(True)
        finally:
            self._is_updating, self._positions = False, self._targets

    def _report_move(self, *_event: object) -> None:
        if self._is_updating:
            return
        positions = slicer.util.arrayFromMarkupsControlPoints(self._node, True)
        if positions.shape != self._positions.shape:
            return
        distances_mm = np.linalg.norm(positions - self._positions, axis=1)
        if distances_mm.max() > 1e-3:
            self._positions, index = positions, int(distances_mm.argmax())
            self._on_move(self._names[index], positions[index])

    def _start_drag(self, *_event: object) -> None:
        self._is_dragging = True

    def _end_drag(self, *_event: object) -> None:
        self._is_dragging = False
        self._place_points()
