"""The Qt side of the mock: `qt`, `ctk`, `slicer.app`, dialogs and scripted-module classes."""

import contextlib
import os
import runpy
import tempfile
import unittest
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from slicer_host import core, widgets
from slicer_host.pythonqt import wrap_class, wrap_object

_SETTINGS_DIRECTORY = tempfile.TemporaryDirectory()


class DialogRecorder:
    """Records error and confirmation dialogs, and answers with `confirmation_result`."""

    def __init__(self):
        self.errors, self.questions, self.confirmation_result = [], [], True
        slicer.util.errorDisplay = self.errors.append
        slicer.util.confirmOkCancelDisplay = lambda text: (
            self.questions.append(text) or self.confirmation_result
        )


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass

    def resourcePath(self, name):
        return str(Path(self.make_panel.__code__.co_filename).parent / "Resources" / name)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.app.processEvents()


class UiLoader(QtUiTools.QUiLoader):
    """Loads .ui files with the mock CTK and qMRML widgets."""

    def createWidget(self, name, parent=None, object_name=""):
        if widget_class := {
            widget_class.__name__: widget_class for widget_class in widgets.CUSTOM_WIDGET_CLASSES
        }.get(name):
            widget = widget_class(parent)
            widget.setObjectName(object_name)
            return widget
        return super().createWidget(name, parent, object_name)


@cache
def start_application():
    """Create the off-screen QApplication and register the mock modules, once."""
    core.start_core()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    classes = (
        QtCore.QTimer,
        QtGui.QKeySequence,
        QtGui.QPixmap,
        QtGui.QShortcut,
        QtWidgets.QDoubleSpinBox,
        QtWidgets.QLabel,
        QtWidgets.QPushButton,
        QtWidgets.QTableWidgetItem,
    )
    # A temporary file, so that no test reads or changes the developer's settings.
    settings_path = Path(_SETTINGS_DIRECTORY.name) / "Slicer.ini"
    settings = partial(QtCore.QSettings, str(settings_path), QtCore.QSettings.IniFormat)
    core.register_module(
        "qt",
        QSettings=settings,
        QFileDialog=SimpleNamespace(),
        **{widget_class.__name__: wrap_class(widget_class) for widget_class in classes},
    )
    core.register_module("ctk", ctkSliderWidget=wrap_class(widgets.ctkSliderWidget))
    bases = ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest
    core.register_module("slicer.ScriptedLoadableModule", **{base.__name__: base for base in bases})
    layouts = SimpleNamespace(
        resetThreeDViews=lambda: None, mrmlSliceLogics=core.start_core().GetSliceLogics
    )
    slicer.app = SimpleNamespace(
        processEvents=application.processEvents, layoutManager=lambda: layouts
    )
    slicer.util.loadUI = lambda path: wrap_object(UiLoader().load(path))
    slicer.util.WaitCursor = contextlib.nullcontext
    return application


def open_module(name="StomachSSM", directory=None):
    """Return the module's namespace and its entered widget, in a window of the panel's width."""
    start_application()
    module = SimpleNamespace(
        **runpy.run_path(str(Path(directory or core.MODULE_DIRECTORY.parent / name, f"{name}.py")))
    )
    window = QtWidgets.QWidget()
    window.setFixedWidth(460)
    QtWidgets.QVBoxLayout(window)
    widget = getattr(module, f"{name}Widget")(wrap_object(window))
    slicer.util.getModuleWidget = lambda name: widget
    widget.setup()
    window.show()
    widget.enter()
    return module, widget
