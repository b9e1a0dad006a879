"""Step 4: manual changes of the mode coefficients, which never modify the fit."""

import numpy as np

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.model.shape_model import ShapeModel

from ..mrml.parameter_node import ParameterStore
from ..mrml.settings import ExplorationSettings, FitSettings
from .base_controller import BaseController
from .fit_controller import FitController


class ExplorationController(BaseController):
    """Stores the sliders' coefficients, from which `DisplayController` builds the mesh."""

    def __init__(self, store: ParameterStore, fitting: FitController) -> None:
        super().__init__(store)
        self._fitting = fitting
        self._rng = np.random.default_rng()

    @property
    def model(self) -> ShapeModel:
        """The fit's model or, without a fit, the selected model with the selected mode count."""
        if fit := self._fitting.result:
            return fit.model
        model, _error = self._fitting.load_selected_model()
        return model.limit_components(self.store.get_settings(FitSettings).component_count)

    @property
    def has_fit(self) -> bool:
        """Whether the scene holds a fit, even one that is out of date."""
        return self._fitting.result is not None

    @property
    def has_manual_shape(self) -> bool:
        """Whether manual coefficients replace those of the fit."""
        return self.store.get_settings(ExplorationSettings).beta is not None

    @property
    def beta(self) -> FloatArray:
        """The displayed coefficients in SD, shape (component_count,). Unset modes are zero."""
        beta = np.zeros(self.model.component_count)
        if (manual_beta := self.store.get_settings(ExplorationSettings).beta) is not None:
            beta[: len(manual_beta)] = manual_beta[: len(beta)]
        elif fit := self._fitting.result:
            beta[: len(fit.beta)] = fit.beta
        return beta

    def compute_surface(self) -> Surface:
        """Return the model instance for `beta`, at the fit's pose if there is a fit."""
        fit = self._fitting.result
        return self.model.instance(self.beta, fit.pose if fit else None)

    def set_mode_coefficient(self, mode_index: int, coefficient_sd: float) -> None:
        """Change one coefficient of `beta`, which makes the shape manual."""
        beta = self.beta
        beta[mode_index] = coefficient_sd
        self.store.update_settings(ExplorationSettings, beta=beta.tolist())

    def reset_to_fit(self) -> None:
        """Discard the manual coefficients."""
        self.store.update_settings(ExplorationSettings, beta=None)

    def reset_to_mean(self) -> None:
        """Set every coefficient to zero."""
        self.store.update_settings(ExplorationSettings, beta=[])

    def randomize_coefficients(self) -> None:
        """Sample every coefficient from the standard normal distribution."""
        beta = self._rng.standard_normal(self.model.component_count)
        self.store.update_settings(ExplorationSettings, beta=beta.tolist())
