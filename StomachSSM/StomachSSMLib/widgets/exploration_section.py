"""Step 4: the Explore section."""

import math
from functools import lru_cache, partial
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from stomach_ssm.measurement.mode_descriptions import describe_modes

from ..logic.exploration_controller import ExplorationController
from .base_section import BaseSection, set_label_text

_DEFAULT_SLIDER_COUNT = 8
_DEFAULT_RANGE_SD = 3
_get_mode_descriptions = lru_cache(maxsize=2)(describe_modes)


class ExplorationSection(BaseSection[ExplorationController]):
    """One slider for each mode coefficient."""

    def connect_widgets(self) -> None:
        """Connect the buttons. The sliders are created when they are first shown."""
        ui, controller = self.ui, self.controller
        self.sliders: list[Any] = []
        self._labels: list[Any] = []
        self.connect_signal(ui.toFitButton, "clicked()", controller.reset_to_fit)
        self.connect_signal(ui.toMeanButton, "clicked()", controller.reset_to_mean)
        self.connect_signal(ui.toRandomButton, "clicked()", controller.randomize_coefficients)
        self.connect_signal(ui.allModesCheck, "toggled(bool)")

    def refresh_widgets(self) -> None:
        """Update the sliders and state which shape is displayed."""
        controller = self.controller
        self._refresh_sliders()
        self.ui.toFitButton.enabled = controller.has_fit and controller.has_manual_shape
        if controller.has_manual_shape:
            message = _("Showing a shape moved by hand. It is not a fit, and is not exported.")
        elif controller.has_fit:
            message = _("Showing the fit.")
        else:
            message = _("No fit yet: the sliders move the mean stomach.")
        set_label_text(self.ui.exploreStatusLabel, message)

    def _refresh_sliders(self) -> None:
        model, beta = self.controller.model, self.controller.beta
        is_manual = self.controller.has_manual_shape
        descriptions, variance_fractions = _get_mode_descriptions(model), model.variance_shares
        visible_count = len(beta)
        if not self.ui.allModesCheck.checked:
            visible_count = min(visible_count, _DEFAULT_SLIDER_COUNT)
        while len(self.sliders) < visible_count:
            self._add_slider()
        for index, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            label.visible = slider.visible = index < visible_count
            if index >= visible_count:
                continue
            name = _("β{mode} ({percent:.2g}%)").format(
                mode=index + 1, percent=100 * variance_fractions[index]
            )
            label.text = "\n".join([name, *descriptions[index : index + 1]])
            range_sd = max(_DEFAULT_RANGE_SD, math.ceil(abs(beta[index])))
            if is_manual:
                # The range must not shrink while the user drags the slider.
                range_sd = max(range_sd, slider.maximum)
            slider.minimum, slider.maximum, slider.value = -range_sd, range_sd, float(beta[index])

    def _add_slider(self) -> None:
        index, label, slider = len(self.sliders), qt.QLabel(), ctk.ctkSliderWidget()
        label.toolTip = _("The mode, its fraction of the variance, and the effect of raising it")
        slider.decimals, slider.singleStep, slider.pageStep = 2, 0.05, 0.5
        slider.minimum, slider.maximum = -_DEFAULT_RANGE_SD, _DEFAULT_RANGE_SD
        slider.suffix = _(" SD")
        self.ui.sliderRows.layout().addWidget(label, index, 0)
        self.ui.sliderRows.layout().addWidget(slider, index, 1)
        self.connect_signal(
            slider, "valueChanged(double)", partial(self.controller.set_mode_coefficient, index)
        )
        self._labels.append(label)
        self.sliders.append(slider)
