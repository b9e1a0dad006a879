"""MRML observers that report every change that can affect a module."""

from collections.abc import Callable, Iterable
from typing import Any

import slicer
import vtk

from ..signals import Signal
from .parameter_node import Node


class SceneObserver:
    """Emits `changed` when a node is added or removed, a batch ends, or an observed node changes.

    A node forwards the events of its content (segments, mesh, control points), of its display
    nodes and of all its parent transforms, so those need no observers of their own.
    """

    def __init__(self, scene: Any) -> None:
        self.changed: Signal[[]] = Signal()
        self._scene = scene
        self._scene_tags: list[int] = []
        self._node_tags: dict[Node, int] = {}
        for event in (
            slicer.vtkMRMLScene.NodeAddedEvent,
            slicer.vtkMRMLScene.NodeRemovedEvent,
            slicer.vtkMRMLScene.EndBatchProcessEvent,
        ):
            self.observe_scene_event(event, self.changed.emit)

    def observe_scene_event(self, event: int, callback: Callable[[], object]) -> None:
        """Call `callback` on each `event` of the scene, until `close`."""
        self._scene_tags.append(self._scene.AddObserver(event, lambda *_event: callback()))

    def set_observed_nodes(self, nodes: Iterable[Node]) -> None:
        """Observe every event of exactly these nodes. Entries that are None are skipped."""
        observed_nodes = {node for node in nodes if node is not None}
        for node in self._node_tags.keys() - observed_nodes:
            node.RemoveObserver(self._node_tags.pop(node))
        for node in observed_nodes - self._node_tags.keys():
            self._node_tags[node] = node.AddObserver(
                vtk.vtkCommand.AnyEvent, lambda *_event: self.changed.emit()
            )

    def close(self) -> None:
        """Remove all observers."""
        self.set_observed_nodes([])
        while self._scene_tags:
            self._scene.RemoveObserver(self._scene_tags.pop())
