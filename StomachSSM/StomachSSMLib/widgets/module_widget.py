"""The widget life cycle of both modules. It imports none of the packages that need installing."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from .installer import DependencyInstaller


def set_module_metadata(module: Any, title: str, help_text: str, dependencies: list[str]) -> None:
    """Set the title, category, help and acknowledgement that Slicer shows for `module`."""
    module.title, module.dependencies = title, dependencies
    module.categories = [translate("qSlicerAbstractCoreModule", "Shape Analysis")]
    module.contributors = ["The StomachSSM contributors"]
    module.helpText = help_text + " " + _("For research only; not a medical device.")
    module.acknowledgementText = _(
        "The method follows Posner et al., arXiv 2509.06464. The bundled model is for "
        "non-commercial research. It was learned from FLARE 2024 (Ma et al.), AMOS22 (Ji et "
        "al.) and TotalSegmentator (Wasserthal et al.)."
    )


class ModuleWidget(ScriptedLoadableModuleWidget):
    """Shows the dependency installer, and then the module's `panel`."""

    panel: Any = None
    _is_entered = False

    def setup(self) -> None:
        """Add the installer, which adds the panel at once if no package is missing."""
        super().setup()
        self.installer = DependencyInstaller(self.layout, self._add_panel)

    def make_panel(self) -> Any:
        """Import and construct the panel. Called only after the packages are installed."""
        raise NotImplementedError

    def enter(self) -> None:
        """Notify the panel that the user has opened the module."""
        self._is_entered = True
        if self.panel:
            self.panel.enter()
        else:
            # The other module may have installed the packages meanwhile.
            self.installer.check_dependencies()

    def exit(self) -> None:
        """Notify the panel that the user has left the module."""
        self._is_entered = False
        if self.panel:
            self.panel.exit()

    def cleanup(self) -> None:
        """Close the panel before Slicer unloads the module."""
        if self.panel:
            self.panel.close()

    def _add_panel(self) -> None:
        self.panel = self.make_panel()
        if self._is_entered:
            self.panel.enter()
