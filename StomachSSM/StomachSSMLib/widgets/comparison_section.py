"""The Compare section."""

from __future__ import annotations

from functools import partial

import slicer

from stomach_ssm.io.filenames import COMPARISON_FILENAMES
from stomach_ssm.reporting.comparison import write_comparison

from ..logic.comparison_controller import ComparisonController
from ..mrml.nodes import center_3d_views
from ..mrml.settings import ComparisonSettings
from .base_section import BaseSection, export_to_directory, populate_table, set_label_text
from .installer import ensure_packages_installed


class ComparisonSection(BaseSection[ComparisonController]):
    """Runs, shows and exports a comparison."""

    _displayed_result: object = ()

    def connect_widgets(self) -> None:
        """Bind the inputs to `ComparisonSettings` and connect the buttons."""
        ui = self.ui
        self.bind_property(ui.compareFirst, "currentPath", ComparisonSettings, "first_directory")
        self.bind_property(ui.compareSecond, "currentPath", ComparisonSettings, "second_directory")
        self.bind_property(ui.compareBy, "text", ComparisonSettings, "group_column")
        self.connect_signal(ui.compareButton, "clicked()", self._run_comparison)
        self.connect_signal(ui.clearCompareButton, "clicked()", self.controller.clear_comparison)
        self.connect_signal(ui.exportCompareButton, "clicked()", self._export_comparison)

    def refresh_widgets(self) -> None:
        """Show the table and the findings of a new result."""
        ui, controller = self.ui, self.controller
        ui.exportCompareButton.enabled = controller.result is not None
        ui.clearCompareButton.enabled = controller.is_displayed
        if controller.result is not self._displayed_result:
            self._displayed_result = controller.result
            populate_table(ui.compareTable, controller.format_table_rows())
            set_label_text(
                ui.compareStatusLabel,
                "\n".join(f"• {finding.message}" for finding in controller.result.findings)
                if controller.result
                else "",
            )

    def _run_comparison(self) -> None:
        if self.controller.has_group_inputs and not ensure_packages_installed("statistics"):
            return
        with slicer.util.WaitCursor():
            self.controller.run_comparison()
        if result := self.controller.result:
            center_3d_views(self.store.scene, result.surfaces[0].center)

    def _export_comparison(self) -> None:
        if result := self.controller.result:
            export_to_directory(
                self.ui.exportDirectoryEdit, COMPARISON_FILENAMES, partial(write_comparison, result)
            )
