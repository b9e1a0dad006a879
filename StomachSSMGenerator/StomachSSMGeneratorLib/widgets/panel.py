"""The panel of the StomachSSMGenerator module."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer

from StomachSSMLib.mrml.nodes import center_3d_views
from StomachSSMLib.widgets.base_panel import BasePanel
from StomachSSMLib.widgets.base_section import BaseSection

from ..logic.module_logic import GeneratorLogic
from ..mrml.plots import PLOTS_LAYOUT_ID, get_layout_node, show_plot_layout
from .dataset_section import DatasetSection
from .design_section import DesignSection
from .preset_section import PresetSection
from .rebuild_section import RebuildSection


class GeneratorPanel(BasePanel[GeneratorLogic]):
    """The sections of StomachSSMGenerator.ui over a logic for the application's scene."""

    _previous_layout_id = 0

    def __init__(self, ui_path: str, layout: Any) -> None:
        super().__init__(slicer.util.loadUI(ui_path), layout, GeneratorLogic(slicer.mrmlScene))

    def create_sections(self) -> Sequence[BaseSection[Any]]:
        """Construct each section with its controller."""
        self.design_section = DesignSection(self, self.logic.design)
        self.preset_section = PresetSection(self, self.logic.design)
        return [
            self.design_section,
            self.preset_section,
            DatasetSection(self, self.logic.dataset),
            RebuildSection(self, self.logic.rebuild),
        ]

    def get_parameter_controls(self) -> Mapping[str, Any]:
        """Return the label widget for each library parameter that the panel sets."""
        ui = self.ui
        return {
            "count": ui.countSpinLabel,
            "seed": ui.datasetSeedLabel,
            "file_format": ui.formatComboBoxLabel,
            "tract": ui.withTractCheck,
            "synthetic_source": ui.baseComboBoxLabel,
            "scans_directory": ui.scansDirectoryEditLabel,
            "label": ui.stomachLabelLabel,
            "rater": ui.raterNameLabel,
            "real_weight": ui.realWeightLabel,
            "solver": ui.rebuildSolverLabel,
            **self.design_section.slider_labels,
        }

    def enter(self) -> None:
        """Switch to the 3D-only layout and show the preview."""
        layout = get_layout_node(slicer.mrmlScene)
        self._previous_layout_id = layout.GetViewArrangement()
        layout.SetViewArrangement(layout.SlicerLayoutOneUp3DView)
        self.logic.display.resume_preview()
        super().enter()

    def exit(self) -> None:
        """Remove the preview, and restore the layout unless the user has changed it."""
        self.logic.display.suspend_preview()
        layout = get_layout_node(slicer.mrmlScene)
        if layout.GetViewArrangement() in (layout.SlicerLayoutOneUp3DView, PLOTS_LAYOUT_ID):
            layout.SetViewArrangement(self._previous_layout_id)
        super().exit()

    def update_slicer_views(self) -> None:
        """Center the 3D views on the first preview, and show the plots of a new model."""
        logic = self.logic
        if (focus_point := logic.display.pop_focus_point()) is not None:
            center_3d_views(logic.store.scene, focus_point)
        if logic.rebuild.has_new_plots and self.is_entered:
            logic.rebuild.has_new_plots = False
            show_plot_layout(logic.store)
