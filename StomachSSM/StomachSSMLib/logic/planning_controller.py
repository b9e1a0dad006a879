"""Plans an operation on the fit."""

from dataclasses import asdict
from typing import Any

from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.fitting.result import Fit
from stomach_ssm.fitting.subject import Subject
from stomach_ssm.planning.bypass import BypassPlanner
from stomach_ssm.planning.gastrectomy import GastrectomyPlanner
from stomach_ssm.planning.plan import Plan
from stomach_ssm.planning.settings import BypassSettings, GastrectomySettings, SleeveSettings
from stomach_ssm.planning.sleeve import SleevePlanner

from ..mrml.nodes import start_place_mode
from ..mrml.parameter_node import Node, ParameterStore
from ..mrml.plan_handles import PlanHandles
from ..mrml.plan_nodes import PlanSelection, remove_plan, show_plan
from ..mrml.scene_observer import SceneObserver
from ..mrml.settings import DisplaySettings
from ..mrml.shape_display import REMNANT_ROLE, RESECTED_ROLE
from ..mrml.tumor_input import TUMOR_ROLE, compute_tumor_key, is_point_list, read_tumor_node
from .base_controller import BaseController
from .fit_controller import FitController

_OPERATIONS: dict[str, tuple[Any, Any]] = {
    "sleeve": (SleevePlanner, SleeveSettings),
    "bypass": (BypassPlanner, BypassSettings),
    "gastrectomy": (GastrectomyPlanner, GastrectomySettings),
}


class PlanningController(BaseController):
    """Keeps `result`, or `error`, consistent with the fit, the settings and the tumour."""

    def __init__(self, store: ParameterStore, fitting: FitController) -> None:
        super().__init__(store)
        self.result: Plan | None = None
        self.error: InputError | None = None
        self._fitting = fitting
        self._handles = PlanHandles(store, self._move_handle)
        self._tumor_observer: SceneObserver | None = None
        self._planner: Any = None
        self._planner_key: object = None
        self._tumor_key: object = None
        self._request: object = None

    @property
    def is_displayed(self) -> bool:
        """Whether a plan is in the scene."""
        return self.result is not None

    @property
    def operation(self) -> str:
        """The selected operation."""
        return self.store.get_settings(PlanSelection).operation

    def get_unmet_precondition(self) -> str:
        """Return why there is no fit to plan on, or ""."""
        return self._fitting.get_unmet_result_precondition()

    def reset_settings(self) -> None:
        """Return the selected operation to its defaults, which undoes every drag."""
        settings_class = _OPERATIONS[self.operation][1]
        self.store.update_settings(settings_class, **asdict(settings_class()))

    def select_tumor(self, node: Node) -> None:
        """Take the tumour from a point list, a segmentation or a model."""
        self.store.set_node(TUMOR_ROLE, node)
        self.store.update_settings(PlanSelection, tumor_segment_id="")

    def place_tumor(self) -> None:
        """Let the next click place the tumour's center, in a point list of the module's own."""
        node = self.store.get_node(TUMOR_ROLE)
        if not is_point_list(node) or not node.GetAttribute("StomachSSM.Role"):
            self.store.set_node(TUMOR_ROLE, None)
        node = self.store.get_or_create_node(TUMOR_ROLE, "vtkMRMLMarkupsFiducialNode", _("Tumour"))
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSelectedColor(0.45, 0.1, 0.5)
        node.RemoveAllControlPoints()
        start_place_mode(node)

    def update_scene(self) -> None:
        """Plan again if the fit, a setting or the tumour has changed, or a node was removed."""
        request, selection = None, self.store.get_settings(PlanSelection)
        is_enabled = self.store.get_settings(DisplaySettings).sleeve
        if is_enabled and (fit := self._fitting.displayable_result):
            settings = self.store.get_settings(_OPERATIONS[selection.operation][1])
            is_gastrectomy = selection.operation == "gastrectomy"
            request = fit, selection, settings, is_gastrectomy and self._observe_tumor(selection)
        if request == self._request and self._has_expected_nodes():
            return
        previous_plan = self.result
        self._request, self.result, self.error = request, None, None
        try:
            if request:
                self.result = self._compute_plan(*request)
        except InputError as error:
            self.error = error
        if self.result:
            is_new_stomach = not previous_plan or previous_plan.wall is not self.result.wall
            show_plan(self.store, self.result, is_new_stomach)
        else:
            remove_plan(self.store)
        self._handles.show_handles(self.result.handles if self.result else {})

    def reset_state(self) -> None:
        """Stop observing the scene's nodes."""
        self._handles.release_node()
        if self._tumor_observer:
            self._tumor_observer.close()
        self._tumor_observer = self._request = self.result = None

    def _has_expected_nodes(self) -> bool:
        expected = self.is_displayed, bool(self.result and self.result.preview)
        actual = tuple(bool(self.store.get_node(role)) for role in (RESECTED_ROLE, REMNANT_ROLE))
        return actual == expected and self._handles.is_complete

    def _observe_tumor(self, selection: PlanSelection) -> object:
        """Observe the tumour's node, and return the key of its current content."""
        if not self._tumor_observer:
            self._tumor_observer = SceneObserver(self.store.scene)
            self._tumor_observer.changed.connect(self.changed.emit)
        node = self.store.get_node(TUMOR_ROLE)
        self._tumor_observer.set_observed_nodes([node])
        return compute_tumor_key(node, selection)

    def _compute_plan(
        self, fit: Fit, selection: PlanSelection, settings: object, tumor_key: object
    ) -> Plan:
        if self._planner_key != (fit, selection.operation):
            self._planner = _OPERATIONS[selection.operation][0](Subject.of(fit))
            self._planner_key, self._tumor_key = (fit, selection.operation), None
        is_tumor_current = tumor_key is not None and tumor_key == self._tumor_key
        if selection.operation == "gastrectomy" and not is_tumor_current:
            self._tumor_key = None
            self._planner.set_tumor(read_tumor_node(self.store.get_node(TUMOR_ROLE), selection))
            self._tumor_key = tumor_key
        return self._planner.plan(settings)

    def _move_handle(self, name: str, position: FloatArray) -> None:
        """Plan at once, since the panel's delayed refresh would make the remnant lag."""
        if not self.result:
            return
        settings = self._planner.move_handle(self.result, name, position)
        self.store.update_settings(type(settings), **asdict(settings))
        self.update_scene()
        # A move that changes no setting still returns the handle to the line.
        self._handles.show_handles(self.result.handles if self.result else {})
