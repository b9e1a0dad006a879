"""The "Plan an operation" section."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.findings import get_warning_messages
from stomach_ssm.io.plan_files import list_plan_filenames
from stomach_ssm.planning.plan import PLAN_DISCLAIMER
from stomach_ssm.planning.settings import (
    GASTRECTOMY_EXTENTS,
    SETTING_LIMITS,
    BypassSettings,
    GastrectomySettings,
    SleeveSettings,
)
from stomach_ssm.reporting.plan import write_plan
from stomach_ssm.reporting.plan_text import format_plan_lines

from ..logic.planning_controller import PlanningController
from ..mrml.plan_nodes import PlanSelection
from ..mrml.segments import get_segments
from ..mrml.settings import DisplaySettings
from ..mrml.tumor_input import TUMOR_ROLE, is_point_list
from .base_section import BaseSection, export_to_directory, populate_combo_box, set_label_text

# The measurement that each pouch slider shows while its setting is None.
_POUCH_MEASUREMENTS = {
    "length_mm": "pouch_length_mm",
    "width_mm": "pouch_width_mm",
    "volume_ml": "pouch_ml",
}


class PlanningSection(BaseSection[PlanningController]):
    """Edits the settings of each operation, and shows and exports the plan."""

    def connect_widgets(self) -> None:
        """Create the sliders, and bind the controls."""
        ui = self.ui
        self.sliders: dict[str, Any] = {}
        self.slider_labels: dict[str, Any] = {}
        operations = {
            "sleeve": _("Sleeve gastrectomy"),
            "bypass": _("Gastric bypass"),
            "gastrectomy": _("Gastrectomy for a tumour"),
        }
        self.bind_combo_box(ui.operationComboBox, operations, PlanSelection, "operation")
        self.bind_property(ui.planCheck, "checked", DisplaySettings, "sleeve")
        self.connect_signal(ui.resetPlanButton, "clicked()", self.controller.reset_settings)
        self.connect_signal(ui.exportPlanButton, "clicked()", self._export_plan)
        self._connect_sleeve_widgets()
        self._connect_bypass_widgets()
        self._connect_gastrectomy_widgets()

    def refresh_widgets(self) -> None:
        """Show the operation's controls, and the plan's measurements or why there is no plan."""
        ui, controller, plan = self.ui, self.controller, self.controller.result
        for operation in ("sleeve", "bypass", "gastrectomy"):
            rows = getattr(ui, f"{operation}Rows")
            rows.visible, rows.enabled = operation == controller.operation, ui.planCheck.checked
        ui.exportPlanButton.enabled = plan is not None
        bypass = self.store.get_settings(BypassSettings)
        for name, key in _POUCH_MEASUREMENTS.items():
            if value := getattr(bypass, name) or (plan and plan.measurements.get(key)):
                self.sliders[name].value = value
        populate_combo_box(
            ui.extentComboBox,
            [_("By the tumour's position"), _("Distal"), _("Proximal"), _("Total")],
            GASTRECTOMY_EXTENTS.index(self.store.get_settings(GastrectomySettings).extent),
        )
        segments = get_segments(node := self.store.get_node(TUMOR_ROLE))
        segment_id = self.store.get_settings(PlanSelection).tumor_segment_id
        ui.tumorSelector.setCurrentNode(node)
        populate_combo_box(
            ui.tumorSegmentComboBox,
            [segment.GetName() for segment in segments.values()],
            list(segments).index(segment_id) if segment_id in segments else -1,
        )
        ui.tumorSegmentComboBox.enabled = bool(segments)
        self.sliders["radius_mm"].enabled = is_point_list(node)
        lines = []
        if plan:
            lines = [f"• {message}" for message in get_warning_messages(plan.findings)]
            lines += format_plan_lines(plan)
        set_label_text(ui.planResult, "\n".join(lines))
        set_label_text(
            ui.planStatusLabel,
            controller.get_unmet_precondition()
            or self.panel.format_error(controller.error)
            or PLAN_DISCLAIMER,
        )

    def _add_slider(self, rows: Any, name: str, label: str, tooltip: str) -> Any:
        slider = self.sliders[name] = ctk.ctkSliderWidget()
        slider.suffix = {"fr": " Fr", "ml": " ml", "mm": " mm"}[name[-2:]]
        slider.decimals, slider.singleStep, slider.toolTip = 0, 1, tooltip
        slider.minimum, slider.maximum = SETTING_LIMITS[name]
        self.slider_labels[name] = qt.QLabel(label)
        rows.layout().addRow(self.slider_labels[name], slider)
        return slider

    def _connect_sleeve_widgets(self) -> None:
        for name, label, tooltip in (
            ("bougie_fr", _("Bougie:"), _("The bougie's size; 3 Fr are 1 mm of diameter")),
            ("wall_mm", _("Wall:"), _("The thickness of the stomach's wall")),
            ("slack_mm", _("Slack:"), _("The lumen's diameter less the bougie's")),
            ("pylorus_mm", _("From the pylorus:"), _("Where the staple line starts")),
            ("gej_mm", _("Clear of the GEJ:"), _("The staple line's distance from the GEJ's rim")),
        ):
            slider = self._add_slider(self.ui.sleeveRows, name, label, tooltip)
            self.bind_property(slider, "value", SleeveSettings, name)

    def _connect_bypass_widgets(self) -> None:
        types = {"roux-en-y": _("Roux-en-Y"), "one-anastomosis": _("One-anastomosis")}
        self.bind_combo_box(self.ui.bypassTypeComboBox, types, BypassSettings, "bypass_type")
        for name, label, tooltip in (
            ("length_mm", _("Length:"), _("The pouch's length below the GEJ")),
            ("width_mm", _("Width:"), _("The pouch's outer width")),
            ("volume_ml", _("Volume:"), _("A target volume, which sets the length and the width")),
        ):
            slider = self._add_slider(self.ui.bypassRows, name, label, tooltip)
            self.connect_signal(slider, "valueChanged(double)", partial(self._resize_pouch, name))

    def _connect_gastrectomy_widgets(self) -> None:
        ui = self.ui
        ui.tumorSelector.setMRMLScene(slicer.mrmlScene)
        self.connect_signal(
            ui.tumorSelector, "nodeActivated(vtkMRMLNode*)", self.controller.select_tumor
        )
        self.connect_signal(ui.placeTumorButton, "clicked()", self.controller.place_tumor)
        self.connect_signal(ui.tumorSegmentComboBox, "activated(int)", self._select_tumor_segment)
        self.connect_signal(ui.extentComboBox, "activated(int)", self._select_extent)
        slider = self._add_slider(
            ui.gastrectomyRows,
            "radius_mm",
            _("Radius:"),
            _("The radius of a tumour given as a point"),
        )
        self.bind_property(slider, "value", PlanSelection, "tumor_radius_mm")
        slider = self._add_slider(
            ui.gastrectomyRows,
            "margin_mm",
            _("Margin:"),
            _("From the tumour's edge, along the wall"),
        )
        self.bind_property(slider, "value", GastrectomySettings, "margin_mm")

    def _resize_pouch(self, name: str, value: float) -> None:
        changes: dict[str, float | None] = dict.fromkeys(_POUCH_MEASUREMENTS)
        if name != "volume_ml":
            changes.update({key: self.sliders[key].value for key in ("length_mm", "width_mm")})
        self.store.update_settings(BypassSettings, **{**changes, name: value})

    def _select_extent(self, index: int) -> None:
        extent = GASTRECTOMY_EXTENTS[index]
        self.store.update_settings(GastrectomySettings, extent=extent, line_fractions=None)

    def _select_tumor_segment(self, index: int) -> None:
        segment_id = list(get_segments(self.store.get_node(TUMOR_ROLE)))[index]
        self.store.update_settings(PlanSelection, tumor_segment_id=segment_id)

    def _export_plan(self) -> None:
        if plan := self.controller.result:
            path_edit = self.ui.exportDirectoryEdit
            filenames = list_plan_filenames(plan.operation, Path(path_edit.currentPath))
            export_to_directory(path_edit, filenames, partial(write_plan, plan))
