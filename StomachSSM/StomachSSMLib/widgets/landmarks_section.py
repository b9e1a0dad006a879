"""Step 2: the Landmarks section."""

from __future__ import annotations

import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.landmarks import LANDMARK_COLORS, LANDMARK_LABELS
from stomach_ssm.io.model_file import load_bundled_template
from stomach_ssm.rendering.landmark_guide import render_landmark_guide

from ..logic.landmarks_controller import LandmarksController
from ..mrml.parameter_node import LANDMARKS_ROLE
from .base_section import BaseSection


class LandmarksSection(BaseSection[LandmarksController]):
    """One row for each landmark, and the guide that is shown during placement."""

    def connect_widgets(self) -> None:
        """Connect the selector and the buttons, and create the rows."""
        ui, controller = self.ui, self.controller
        ui.landmarksSelector.setMRMLScene(slicer.mrmlScene)
        self.connect_signal(
            ui.landmarksSelector,
            "nodeActivated(vtkMRMLNode*)",
            partial(self.store.set_node, LANDMARKS_ROLE),
        )
        self.connect_signal(ui.placeButton, "clicked()", controller.start_placement)
        self.connect_signal(ui.skipButton, "clicked()", controller.skip_landmark)
        self.connect_signal(ui.stopButton, "clicked()", controller.stop_placement)
        self.rows = {
            label: self._add_row(row_index, label)
            for row_index, label in enumerate(LANDMARK_LABELS)
        }

    def refresh_widgets(self) -> None:
        """Show each landmark's status, and the guide for the current one."""
        ui, controller = self.ui, self.controller
        statuses = controller.get_statuses()
        ui.landmarksSelector.setCurrentNode(self.store.get_node(LANDMARKS_ROLE))
        ui.landmarksSelector.enabled = not controller.is_selection_locked
        ui.landmarksSection.enabled = controller.is_editable
        status_texts = {
            "missing": _("not placed"),
            "proposed": _("proposed"),
            "placed": _("placed"),
        }
        for label, (status_label, show_button, place_button) in self.rows.items():
            is_missing = statuses[label] == "missing"
            status_label.text = (
                _("click now")
                if label == controller.current_label
                else status_texts[statuses[label]]
            )
            show_button.enabled = not is_missing
            place_button.text = _("Place") if is_missing else _("Redo")
        has_missing = "missing" in statuses.values()
        ui.placeButton.enabled = has_missing and not controller.current_label
        ui.guide.visible = bool(controller.current_label)
        if controller.current_label:
            ui.guideText.text = _get_placement_instructions()[controller.current_label]
            ui.guideImage.setPixmap(_render_guide_image(controller.current_label))

    def _add_row(self, row_index: int, label: str) -> tuple[Any, Any, Any]:
        swatch, name_label, status_label = (
            qt.QLabel(),
            qt.QLabel(_get_landmark_names()[label]),
            qt.QLabel(),
        )
        swatch.setFixedSize(14, 14)
        swatch.styleSheet = (
            f"background: rgb{LANDMARK_COLORS[label]}; border: 1px solid gray; border-radius: 7px"
        )
        name_label.toolTip = _get_placement_instructions()[label]
        show_button, place_button = qt.QPushButton(_("Show")), qt.QPushButton()
        self.connect_signal(show_button, "clicked()", partial(self._jump_to_landmark, label))
        self.connect_signal(
            place_button, "clicked()", partial(self.controller.start_placement, label)
        )
        for column_index, widget in enumerate(
            (swatch, name_label, status_label, show_button, place_button)
        ):
            self.ui.landmarkRows.layout().addWidget(widget, row_index, column_index)
        return status_label, show_button, place_button

    def _jump_to_landmark(self, label: str) -> None:
        if points := self.controller.points:
            slicer.modules.markups.logic().JumpSlicesToLocation(
                *points.get_positions()[label], True
            )


def _get_landmark_names() -> dict[str, str]:
    names = _("GEJ"), _("Fundus"), _("Greater curvature"), _("Incisura"), _("Pylorus")
    return dict(zip(LANDMARK_LABELS, names, strict=True))


def _get_placement_instructions() -> dict[str, str]:
    return {
        "GEJ": _("GEJ: the middle of the oesophageal opening, at the level of the cardiac notch."),
        "Fundus": _("Fundus: the highest point of the dome, left of the GEJ."),
        "GreaterCurvature": _("Greater curvature: the point across from the incisura."),
        "Incisura": _("Incisura: the sharpest bend in the lesser curvature."),
        "Pylorus": _("Pylorus: the middle of the narrowest section before the duodenal bulb."),
    }


@cache
def _render_guide_image(label: str) -> Any:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "landmark.png"
        render_landmark_guide(load_bundled_template(), label).save(path)
        return qt.QPixmap(str(path))
