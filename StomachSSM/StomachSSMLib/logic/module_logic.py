"""Constructs the controllers of the StomachSSM module and connects them."""

from collections.abc import Iterable
from typing import Any

import slicer

from ..jobs.job_runner import JobRunner
from ..mrml.corrections import CORRECTION_ROLES
from ..mrml.nodes import get_interaction_node, get_selection_node
from ..mrml.parameter_node import (
    CT_ROLE,
    LANDMARKS_ROLE,
    STOMACH_ROLE,
    Node,
    ParameterStore,
    get_nodes_by_class,
)
from .analysis_controller import AnalysisController
from .annotation_controller import AnnotationController
from .annotation_mode import AnnotationMode
from .base_logic import BaseLogic
from .comparison_controller import ComparisonController
from .dicom_import_controller import DicomImportController
from .display_controller import DisplayController
from .exploration_controller import ExplorationController
from .export_controller import ExportController
from .fit_controller import FIT_RECORD_ROLE, FitController
from .input_controller import InputController
from .landmarks_controller import LandmarksController
from .measurements_controller import MeasurementsController
from .planning_controller import PlanningController
from .review_controller import ReviewController
from .segmentation_controller import SegmentationController


class StomachSSMLogic(BaseLogic):
    """The controllers of the StomachSSM module for one MRML scene."""

    def __init__(self, scene: Any) -> None:
        store, mode = ParameterStore(scene), AnnotationMode()
        self.runner = JobRunner()
        # A second process, so that preparing a case never delays a fit, and Cancel does not
        # interrupt the preparation.
        self.case_runner = JobRunner()

        self.inputs = InputController(store, mode)
        self.dicom_import = DicomImportController(store, self.inputs)
        self.landmarks = LandmarksController(store, mode)
        self.annotation = AnnotationController(store, mode, self.landmarks, self.case_runner)
        self.segmentation = SegmentationController(store, self.inputs, self.landmarks, self.runner)
        self.fitting = FitController(store, mode, self.inputs, self.landmarks, self.runner)
        self.exploration = ExplorationController(store, self.fitting)
        self.measurements = MeasurementsController(store, self.fitting)
        self.planning = PlanningController(store, self.fitting)
        self.comparison = ComparisonController(store, self.fitting, self.exploration)
        self.export = ExportController(store, self.fitting, self.planning)
        self.review = ReviewController(store, self.runner)
        self.analysis = AnalysisController(store, self.runner)
        self.display = DisplayController(
            store,
            mode,
            self.inputs,
            self.fitting,
            self.exploration,
            [self.planning, self.comparison, self.analysis],
        )

        controllers_in_update_order = [
            self.inputs,
            self.dicom_import,
            self.annotation,
            self.segmentation,
            self.fitting,
            self.landmarks,
            self.exploration,
            self.measurements,
            self.planning,
            self.comparison,
            self.export,
            self.review,
            self.analysis,
            self.display,
        ]
        super().__init__(store, controllers_in_update_order, [self.runner, self.case_runner])
        self._connect_controllers()

    def get_observed_nodes(self) -> Iterable[Node]:
        """Return the parameter node, the input nodes and the nodes that hold the mouse mode."""
        scene = self.store.scene
        roles = CT_ROLE, STOMACH_ROLE, LANDMARKS_ROLE, FIT_RECORD_ROLE, *CORRECTION_ROLES.values()
        return [
            self.store.parameter_node,
            *map(self.store.get_node, roles),
            # A stomach segment that appears in any segmentation may be selected automatically.
            *get_nodes_by_class(scene, "vtkMRMLSegmentationNode"),
            get_interaction_node(scene),
            get_selection_node(scene),
        ]

    def _connect_controllers(self) -> None:
        self.inputs.example_requested.connect(self.annotation.stop_session)
        self.inputs.example_loaded.connect(self.display.focus_on_stomach)
        self.annotation.session_requested.connect(self.reset_controllers)
        self.annotation.case_opened.connect(self.display.focus_on_stomach)
        self.segmentation.first_result_ready.connect(self.display.focus_on_stomach)
        self.segmentation.fit_requested.connect(self.fitting.start_fit)
        self.fitting.first_result_stored.connect(self.display.focus_on_stomach)
        self.fitting.repaired_segment_requested.connect(self.export.export_segmentation)
        self.fitting.result_stored.connect(self.comparison.clear_comparison)
        self.fitting.result_stored.connect(self.inputs.hide_example_in_3d)
        self.fitting.result_stored.connect(self.analysis.clear_analysis)
        self.review.session_requested.connect(self.annotation.stop_session)
        self.review.session_requested.connect(self.analysis.clear_analysis)
        self.review.session_requested.connect(self.comparison.clear_comparison)
        # The new segment must be selected before the views can focus on it.
        self.review.case_opened.connect(self.inputs.update_scene)
        self.review.case_opened.connect(self.display.focus_on_stomach)
        self.display.fit_displayed.connect(self.annotation.mark_proposals_seen)

        observe_scene_event = self._observer.observe_scene_event
        observe_scene_event(slicer.vtkMRMLScene.StartCloseEvent, self.reset_controllers)
        observe_scene_event(slicer.vtkMRMLScene.StartImportEvent, self.reset_controllers)
        observe_scene_event(slicer.vtkMRMLScene.EndImportEvent, self.store.hide_orphaned_nodes)
