"""Entry point of the StomachSSMGenerator module. StomachSSMGeneratorLib implements it."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout the shared packages are in the main module's directory, which Slicer may add later.
if not find_spec("StomachSSMLib"):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "StomachSSM"))

from StomachSSMLib.widgets.installer import ensure_packages_installed
from StomachSSMLib.widgets.module_widget import ModuleWidget, set_module_metadata


class StomachSSMGenerator(ScriptedLoadableModule):
    """The module's metadata."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        help_text = _(
            "Designs synthetic stomachs, generates data sets of them, and rebuilds the shape model "
            "from those and from your own scans."
        )
        set_module_metadata(
            parent, _("Stomach SSM Generator"), help_text, ["Colors", "Models", "Plots", "Tables"]
        )


class StomachSSMGeneratorWidget(ModuleWidget):
    """The module's widget."""

    def make_panel(self) -> Any:
        """Import and construct the panel."""
        from StomachSSMGeneratorLib.widgets.panel import GeneratorPanel

        return GeneratorPanel(self.resourcePath("UI/StomachSSMGenerator.ui"), self.layout)


class StomachSSMGeneratorTest(ScriptedLoadableModuleTest):
    """The test that Slicer's Reload and Test button runs."""

    def runTest(self) -> None:
        """Run every test."""
        self.test_whole_workflow()

    def test_whole_workflow(self) -> None:
        """Install the dependencies, then run the self-test."""
        self.assertTrue(ensure_packages_installed())
        from StomachSSMGeneratorLib.self_test import run_self_test

        run_self_test(self)
