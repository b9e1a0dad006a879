"""The widget that replaces the panel until the required packages are installed."""

from collections.abc import Callable
from subprocess import CalledProcessError
from typing import Any

import slicer
from slicer.i18n import tr as _

from ..dependencies import (
    REQUIREMENTS_PATH,
    find_missing_packages,
    get_requirements_path,
    install_missing_packages,
)


def ensure_packages_installed(feature: str = "") -> bool:
    """Ask, then install the missing packages of `feature`. Return True if none remains."""
    if not (missing_packages := find_missing_packages(feature)):
        return True
    question = _("Download these packages from PyPI into Slicer's Python?\n\n{names}")
    if not slicer.util.confirmOkCancelDisplay(
        question.format(names=", ".join(map(str, missing_packages)))
    ):
        return False
    try:
        with slicer.util.WaitCursor():
            install_missing_packages(slicer.util.pip_install, feature)
    except CalledProcessError:
        message = _(
            "The packages could not be installed; the Python console shows why. Check the network "
            "and write access to Slicer's directory, or install offline those listed in {path}."
        )
        slicer.util.errorDisplay(message.format(path=get_requirements_path(feature)))
    return not find_missing_packages(feature)


class DependencyInstaller:
    """Shows the install button, and calls `on_ready` once when no package is missing."""

    def __init__(self, layout: Any, on_ready: Callable[[], None]) -> None:
        self._on_ready: Callable[[], None] | None = on_ready
        self.widget = slicer.util.loadUI(
            str(REQUIREMENTS_PATH.parent / "UI" / "StomachSSMInstaller.ui")
        )
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.ui.installButton.connect("clicked()", self._install_packages)
        layout.addWidget(self.widget)
        self.check_dependencies()

    def check_dependencies(self) -> None:
        """Hide the installer and call `on_ready` if the packages have become available."""
        if self._on_ready and not find_missing_packages():
            on_ready, self._on_ready = self._on_ready, None
            self.widget.visible = False
            on_ready()

    def _install_packages(self) -> None:
        ensure_packages_installed()
        self.check_dependencies()
