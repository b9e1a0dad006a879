"""Decides which shape the views show and where they look."""

from collections.abc import Sequence
from typing import Protocol

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.fitting.result import Fit

from ..mrml.parameter_node import ParameterStore
from ..mrml.settings import DisplaySettings, ExplorationSettings
from ..mrml.shape_display import MANUAL_SHAPE_ROLE, DisplayState, update_shape_nodes
from ..signals import Signal
from .annotation_mode import AnnotationMode
from .base_controller import BaseController
from .exploration_controller import ExplorationController
from .fit_controller import FitController
from .input_controller import InputController


class Overlay(Protocol):
    """A controller whose result replaces the fit in the 3D view."""

    @property
    def is_displayed(self) -> bool:
        """Whether its nodes are in the scene."""


class DisplayController(BaseController):
    """Keeps the model nodes of the fit and of the manual shape consistent with the settings.

    `fit_displayed` is emitted by every update in which the fit is visible.
    """

    def __init__(
        self,
        store: ParameterStore,
        mode: AnnotationMode,
        inputs: InputController,
        fitting: FitController,
        exploration: ExplorationController,
        overlays: Sequence[Overlay],
    ) -> None:
        super().__init__(store)
        self.fit_displayed: Signal[[]] = Signal()
        self._mode = mode
        self._inputs = inputs
        self._fitting = fitting
        self._exploration = exploration
        self._overlays = overlays
        self._focus_point: FloatArray | None = None
        self._cache_key: object = None

    @property
    def fit(self) -> Fit | None:
        """The stored fit, even if it is out of date."""
        return self._fitting.result

    @property
    def has_refined_surface(self) -> bool:
        """Whether the displayed shape is a fit that has a refined surface."""
        return bool(self.fit and self.fit.refined) and not self._exploration.has_manual_shape

    @property
    def is_fit_occluded(self) -> bool:
        """Whether the input surface covers the fit in the 3D view."""
        return self.fit is not None and self._inputs.is_visible_in_3d

    def focus_on_stomach(self) -> None:
        """Request that the views center on the input stomach, if it is valid."""
        if not self._inputs.get_unmet_precondition():
            self._focus_point = self._inputs.read_input().compute_probe_points().mean(axis=0)
            self.changed.emit()

    def pop_focus_point(self) -> FloatArray | None:
        """Return and clear the requested view center: shape (3,), RAS, mm."""
        focus_point, self._focus_point = self._focus_point, None
        return focus_point

    def update_scene(self) -> None:
        """Rebuild the model nodes if anything that they depend on has changed."""
        fit, is_out_of_date = self._fitting.result, self._fitting.is_out_of_date
        model = self._exploration.model
        settings = self.store.get_settings(DisplaySettings)
        # Annotation hides the fit of another case, and blind annotation hides every fit.
        is_hidden = self._mode.is_blind or (self._mode.is_active and is_out_of_date)
        has_overlay = any(overlay.is_displayed for overlay in self._overlays)
        if fit and not is_hidden:
            self.fit_displayed.emit()

        exploration = self.store.get_settings(ExplorationSettings)
        cache_key = fit, is_out_of_date, is_hidden, settings, exploration, model, has_overlay
        if cache_key == self._cache_key:
            return
        manual_shape = None
        if self._exploration.has_manual_shape and not is_hidden:
            manual_shape = self._exploration.compute_surface()
            if not fit and not self.store.get_node(MANUAL_SHAPE_ROLE):
                self._focus_point = manual_shape.center
        state = DisplayState(
            anatomy=model.anatomy,
            fit=None if is_hidden else fit,
            is_out_of_date=is_out_of_date,
            manual_shape=manual_shape,
            settings=settings,
            has_overlay=has_overlay,
        )
        update_shape_nodes(self.store, state)
        self._cache_key = cache_key

    def reset_state(self) -> None:
        """Make the next update rebuild the model nodes."""
        self._cache_key = None
