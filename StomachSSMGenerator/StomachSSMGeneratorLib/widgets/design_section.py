"""The Design section."""

from __future__ import annotations

from functools import partial
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from stomach_ssm.synthesis.parameters import DIMENSION_PARAMETERS, JITTER_PARAMETERS, PARAMETERS
from stomach_ssm.synthesis.validation import REJECTION_DESCRIPTIONS
from StomachSSMLib.widgets.base_section import BaseSection

from ..logic.design_controller import DesignController
from ..mrml.settings import DesignSettings, PreviewSettings
from .formatting import format_dimensions, get_number_format, get_parameter_labels

_DIMENSION_SLIDER_RANGES = dict(
    zip(DIMENSION_PARAMETERS, ((20, 60), (6, 25), (100, 1500)), strict=True)
)


class DesignSection(BaseSection[DesignController]):
    """One slider for each parameter of the generator, and the preview's check boxes."""

    def connect_widgets(self) -> None:
        """Create the sliders, bind the check boxes and connect the buttons."""
        ui, controller, labels = self.ui, self.controller, get_parameter_labels()
        self.slider_labels = {name: qt.QLabel(labels[name]) for name in PARAMETERS}
        self.sliders = {name: self._add_slider(name) for name in PARAMETERS}
        self.bind_property(ui.previewCheck, "checked", PreviewSettings, "preview")
        self.bind_property(ui.regionsCheck, "checked", PreviewSettings, "regions")
        self.bind_property(ui.landmarksCheck, "checked", PreviewSettings, "landmarks")
        self.bind_property(ui.jointsCheck, "checked", PreviewSettings, "joints")
        self.bind_property(ui.tractCheck, "checked", PreviewSettings, "tract")
        self.connect_signal(
            ui.randomizeButton,
            "clicked()",
            lambda: controller.randomize_parameters(ui.designSeed.value + 1),
        )
        self.connect_signal(ui.designSeed, "valueChanged(int)", controller.randomize_parameters)
        self.connect_signal(
            ui.clearDimensionsButton, "clicked()", controller.clear_dimension_targets
        )
        self.connect_signal(ui.resetButton, "clicked()", controller.reset_parameters)

    def refresh_widgets(self) -> None:
        """Show the parameter values, and the dimensions and validity of the design."""
        ui, controller, settings = self.ui, self.controller, self.store.get_settings(DesignSettings)
        for name, value in controller.parameter_values.items():
            slider = self.sliders[name]
            slider.minimum, slider.maximum = min(slider.minimum, value), max(slider.maximum, value)
            slider.value = value
        ui.designSeed.value = settings.seed
        ui.clearDimensionsButton.enabled = not DIMENSION_PARAMETERS.keys().isdisjoint(
            settings.values
        )
        stomach, error = controller.generate_stomach()
        if not stomach:
            ui.designStatus.text = self.panel.format_error(error)
            return
        validity = (
            _("Not valid: {cause}.").format(cause=REJECTION_DESCRIPTIONS[stomach.fault])
            if stomach.fault
            else _("Valid.")
        )
        ui.designStatus.text = f"{format_dimensions(*stomach.dimensions)} {validity}"

    def _add_slider(self, name: str) -> Any:
        slider = ctk.ctkSliderWidget()
        slider.decimals, slider.singleStep, slider.suffix = get_number_format(name)
        slider.pageStep = 5 * slider.singleStep
        slider.minimum, slider.maximum = _DIMENSION_SLIDER_RANGES.get(
            name, PARAMETERS[name].paper_range
        )
        slider.toolTip = name
        container = self.ui.jitterSection if name in JITTER_PARAMETERS else self.ui.designRows
        container.layout().addRow(self.slider_labels[name], slider)
        self.connect_signal(
            slider, "valueChanged(double)", partial(self.controller.set_parameter, name)
        )
        return slider
