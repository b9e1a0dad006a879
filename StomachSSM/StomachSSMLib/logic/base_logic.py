"""The base class of both modules' logic: change notification, job polling and the update order."""

from collections.abc import Iterable, Sequence

from ..jobs.job_runner import JobRunner
from ..mrml.parameter_node import Node, ParameterStore
from ..mrml.scene_observer import SceneObserver
from ..signals import Signal
from .base_controller import BaseController


class BaseLogic:
    """Combines the notifications of the scene, `controllers` and `runners` in `changed`.

    The caller runs `update_scene` after `changed`, and `poll_jobs` while `has_pending_jobs`.
    Controllers are updated and reset in the order given.
    """

    def __init__(
        self,
        store: ParameterStore,
        controllers: Sequence[BaseController],
        runners: Sequence[JobRunner],
    ) -> None:
        self.store = store
        self.changed: Signal[[]] = Signal()
        self._controllers = controllers
        self._runners = runners
        self._observer = SceneObserver(store.scene)
        self._observer.changed.connect(self.changed.emit)
        for controller in controllers:
            controller.changed.connect(self.changed.emit)
        for runner in runners:
            runner.changed.connect(self.changed.emit)

    @property
    def has_pending_jobs(self) -> bool:
        """Whether any runner has a job that has yet to call back."""
        return any(runner.has_pending_jobs for runner in self._runners)

    def get_observed_nodes(self) -> Iterable[Node]:
        """Return the nodes whose modification requires an update. Entries may be None."""
        return [self.store.parameter_node]

    def poll_jobs(self) -> None:
        """Deliver the results of finished jobs, except during batch processing of the scene."""
        if not self.store.scene.IsBatchProcessing():
            for runner in self._runners:
                runner.poll_jobs()

    def update_scene(self) -> bool:
        """Update every controller. Return False, and do nothing, during batch processing.

        Raises InputError if the scene was saved in a newer format.
        """
        if self.store.scene.IsBatchProcessing():
            return False
        try:
            for controller in self._controllers:
                controller.update_scene()
        finally:
            self._observer.set_observed_nodes(self.get_observed_nodes())
        return True

    def reset_controllers(self) -> None:
        """Call `reset_state` on every controller."""
        for controller in self._controllers:
            controller.reset_state()

    def close(self) -> None:
        """Reset the controllers, kill the worker processes and remove the observers."""
        self.reset_controllers()
        for runner in self._runners:
            runner.cancel_all_jobs()
        self._observer.close()
