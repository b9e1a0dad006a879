"""Step 6: the measurements table and the curves of the fit."""

from stomach_ssm.fitting.result import Fit

from ..mrml.measurements import show_measurements
from ..mrml.parameter_node import ParameterStore
from ..mrml.settings import DisplaySettings
from .base_controller import BaseController
from .fit_controller import FitController


class MeasurementsController(BaseController):
    """Shows the measurements of an up-to-date fit. `fit` is that fit, as of the last update."""

    def __init__(self, store: ParameterStore, fitting: FitController) -> None:
        super().__init__(store)
        self.fit: Fit | None = None
        self._fitting = fitting
        self._cache_key: object = None

    def get_unmet_precondition(self) -> str:
        """Return why there are no measurements, or ""."""
        return self._fitting.get_unmet_result_precondition()

    def update_scene(self) -> None:
        """Rebuild the table and the curves if the fit or the curves setting has changed."""
        self.fit = self._fitting.displayable_result
        show_curves = self.store.get_settings(DisplaySettings).curves
        if self._cache_key != (self.fit, show_curves):
            self._cache_key = self.fit, show_curves
            show_measurements(self.store, self.fit, show_curves)

    def reset_state(self) -> None:
        """Make the next update rebuild the nodes."""
        self.fit = self._cache_key = None
