"""The base class of both modules' controllers."""

from ..mrml.parameter_node import ParameterStore
from ..signals import Signal


class BaseController:
    """The state and the operations behind one section of a panel.

    Changes to observed nodes and to jobs refresh the panel by themselves. Emit `changed` for other
    state, but never unconditionally in `update_scene`, which it schedules.
    """

    def __init__(self, store: ParameterStore) -> None:
        self.store = store
        self.changed: Signal[[]] = Signal()

    def update_scene(self) -> None:
        """React to the current scene. Must modify no node if nothing has changed."""

    def reset_state(self) -> None:
        """Stop all work on the current scene and drop the state that refers to it."""
