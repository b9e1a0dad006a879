"""The Preset section."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.synthesis.parameters import PARAMETERS
from stomach_ssm.synthesis.settings import PRESET_NAMES
from StomachSSMLib.widgets.base_section import BaseSection, populate_combo_box

from ..logic.design_controller import DesignController
from ..mrml.settings import CUSTOM_PRESET, RangeSettings
from .formatting import get_number_format, get_parameter_labels

_PRESET_CHOICES = (*PRESET_NAMES, CUSTOM_PRESET)


class PresetSection(BaseSection[DesignController]):
    """Selects, edits, loads and saves the ranges from which shapes are sampled."""

    _displayed_settings: object = None

    def connect_widgets(self) -> None:
        """Create two spin boxes for each parameter, and connect the buttons."""
        ui, controller, labels = self.ui, self.controller, get_parameter_labels()
        self.range_spin_boxes: dict[str, list[Any]] = {}
        for row, name in enumerate(PARAMETERS):
            ui.rangesSection.layout().addWidget(qt.QLabel(labels[name]), row, 0)
            self.range_spin_boxes[name] = [
                self._add_spin_box(name, row, column) for column in (1, 2)
            ]
        self.connect_signal(
            ui.presetComboBox,
            "activated(int)",
            lambda index: controller.select_preset(_PRESET_CHOICES[index]),
        )
        self.connect_signal(ui.loadPresetButton, "clicked()", self._load_preset)
        self.connect_signal(ui.savePresetButton, "clicked()", self._save_preset)

    def refresh_widgets(self) -> None:
        """Show the ranges, and the fraction of their dimensions that is infeasible."""
        ui, controller, settings = self.ui, self.controller, self.store.get_settings(RangeSettings)
        if settings == self._displayed_settings:
            return
        self._displayed_settings = settings
        preset_labels = [_("The paper's"), _("CT: the training stomachs'"), _("Your own")]
        populate_combo_box(ui.presetComboBox, preset_labels, _PRESET_CHOICES.index(settings.preset))
        for name, value_range in controller.ranges.items():
            self.range_spin_boxes[name][0].value, self.range_spin_boxes[name][1].value = value_range
        try:
            text = _(
                "No stomach can have {fraction:.0%} of these dimensions; those draws are redone."
            )
            ui.presetStatus.text = text.format(
                fraction=controller.build_preset().infeasible_fraction
            )
        except InputError as error:
            ui.presetStatus.text = self.panel.format_error(error)

    def _add_spin_box(self, name: str, row: int, column: int) -> Any:
        spin_box = qt.QDoubleSpinBox()
        spin_box.decimals, spin_box.singleStep, spin_box.suffix = get_number_format(name)
        spin_box.minimum, spin_box.maximum = PARAMETERS[name].limits
        spin_box.keyboardTracking = False
        self.ui.rangesSection.layout().addWidget(spin_box, row, column)
        self.connect_signal(spin_box, "valueChanged(double)", partial(self._update_range, name))
        return spin_box

    def _update_range(self, name: str, _value: float) -> None:
        low, high = self.range_spin_boxes[name]
        self.controller.set_range(name, (low.value, high.value))

    def _load_preset(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(None, _("Load a preset"), "", "JSON (*.json)"):
            self.controller.load_preset(Path(path))

    def _save_preset(self) -> None:
        """The file dialog asks for confirmation before replacing a file."""
        title = _("Save the preset")
        if path := qt.QFileDialog.getSaveFileName(None, title, "preset.json", "JSON (*.json)"):
            self.controller.save_preset(Path(path))
