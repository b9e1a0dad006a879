"""Constructs the controllers of the generator module and connects them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import slicer

from StomachSSMLib.jobs.job_runner import JobRunner
from StomachSSMLib.logic.base_logic import BaseLogic
from StomachSSMLib.mrml.parameter_node import Node, ParameterStore, get_nodes_by_class

from ..mrml.settings import MODULE_NAME
from .dataset_controller import DatasetController
from .design_controller import DesignController
from .display_controller import DisplayController
from .rebuild_controller import RebuildController


class GeneratorLogic(BaseLogic):
    """The generator's controllers. Their jobs write only files, and so outlive the scene."""

    def __init__(self, scene: Any) -> None:
        store = ParameterStore(scene, MODULE_NAME)
        dataset_runner, rebuild_runner = _create_runner(), _create_runner()
        self.design = DesignController(store)
        self.dataset = DatasetController(store, self.design, dataset_runner)
        self.rebuild = RebuildController(store, rebuild_runner)
        self.display = DisplayController(store, self.design, self.dataset)
        controllers = [self.design, self.dataset, self.rebuild, self.display]
        super().__init__(store, controllers, [dataset_runner, rebuild_runner])

        for event in (slicer.vtkMRMLScene.EndImportEvent, slicer.vtkMRMLScene.EndCloseEvent):
            self._observer.observe_scene_event(event, store.hide_orphaned_nodes)
            self._observer.observe_scene_event(event, self.reset_controllers)

    def get_observed_nodes(self) -> Iterable[Node]:
        """Return every parameter node, since that of StomachSSM names the active model."""
        return get_nodes_by_class(self.store.scene, "vtkMRMLScriptedModuleNode")


def _create_runner() -> JobRunner:
    # An idle worker would retain the memory of a build.
    return JobRunner(
        "StomachSSMGeneratorLib.jobs.tasks", Path(__file__).parents[2], keep_worker_alive=False
    )
