"""Entry point of the StomachSSM module of 3D Slicer. The implementation is in StomachSSMLib."""

from typing import Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from StomachSSMLib.widgets.installer import ensure_packages_installed
from StomachSSMLib.widgets.module_widget import ModuleWidget, set_module_metadata


class StomachSSM(ScriptedLoadableModule):
    """The module's metadata."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        help_text = _(
            "Fits a statistical shape model to a segmented stomach. Work down the panel: choose "
            "the stomach, place or propose landmarks, fit, move the shape's modes, read the "
            "heatmap and export. Each step says what it still needs. Annotation steps through a "
            "directory of cases."
        )
        dependencies = [
            "Colors",
            "Markups",
            "Models",
            "SegmentEditor",
            "Segmentations",
            "Tables",
            "Texts",
        ]
        set_module_metadata(parent, _("Stomach SSM"), help_text, dependencies)


class StomachSSMWidget(ModuleWidget):
    """The module's widget."""

    def make_panel(self) -> Any:
        """Import and construct the panel."""
        from StomachSSMLib.widgets.panel import StomachSSMPanel

        return StomachSSMPanel(self.resourcePath("UI/StomachSSM.ui"), self.layout)


class StomachSSMTest(ScriptedLoadableModuleTest):
    """The test that Slicer's Reload and Test button runs."""

    def runTest(self) -> None:
        """Run every test."""
        self.test_whole_workflow()

    def test_whole_workflow(self) -> None:
        """Install the dependencies, then run the self-test."""
        self.assertTrue(ensure_packages_installed())
        from StomachSSMLib.self_test import run_self_test

        run_self_test(self)
