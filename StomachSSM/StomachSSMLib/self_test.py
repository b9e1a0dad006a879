"""The module's self-test, which drives the whole workflow through the panel's widgets."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

from .mrml.shape_display import FIT_ROLE, MANUAL_SHAPE_ROLE

_TIMEOUT_S = 120


def open_panel(module_name: str) -> Any:
    """Clear the scene and return the panel of the module."""
    slicer.mrmlScene.Clear(0)
    widget = slicer.util.getModuleWidget(module_name)
    widget.installer.check_dependencies()
    return widget.panel


def wait_until(test: Any, panel: Any, condition: Callable[[], object]) -> None:
    """Process Qt events until `condition()` is true, then refresh. Fails `test` on timeout."""
    deadline = time.monotonic() + _TIMEOUT_S
    while not condition():
        test.assertLess(time.monotonic(), deadline, f"Timed out after {_TIMEOUT_S} s.")
        time.sleep(0.02)
        slicer.app.processEvents()
    panel.refresh_sections()


def run_self_test(test: Any) -> None:
    """Propose, fit, explore, export, and save and reload the scene. `test` is the TestCase."""
    panel = open_panel("StomachSSM")
    ui, logic = panel.ui, panel.logic

    def wait_for_fit(condition: Callable[[], object]) -> None:
        wait_until(test, panel, lambda: condition() or logic.fitting.error)
        test.assertIsNone(logic.fitting.error)

    test.delayDisplay("Loading the example and proposing landmarks")
    panel.refresh_sections()
    ui.exampleButton.click()
    ui.proposeButton.click()
    wait_for_fit(lambda: set(logic.landmarks.get_statuses().values()) == {"proposed"})

    test.delayDisplay("Fitting")
    ui.fitButton.click()
    wait_for_fit(lambda: logic.fitting.result)
    fit = logic.fitting.result
    test.assertEqual(fit.verdict, "good")
    test.assertLess(fit.distances.symmetric_mean_mm, 1.0)

    test.delayDisplay("Moving a slider")
    panel.exploration_section.sliders[0].value = 2.0
    test.assertTrue(logic.store.get_node(MANUAL_SHAPE_ROLE).GetDisplayNode().GetVisibility())
    test.assertFalse(logic.store.get_node(FIT_ROLE).GetDisplayNode().GetVisibility())

    test.delayDisplay("Exporting, saving the scene and opening it again")
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        ui.exportDirectoryEdit.currentPath = str(directory / "fit")
        ui.exportFilesButton.click()
        summary = json.loads((directory / "fit" / "fit.json").read_text(encoding="utf-8"))
        test.assertEqual(summary["beta"], fit.beta.tolist())
        ui.exportSegmentButton.click()
        test.assertEqual(slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode"), 2)
        test.assertTrue(slicer.util.saveScene(str(directory / "scene.mrb")))
        slicer.mrmlScene.Clear(0)
        test.assertIsNone(logic.fitting.result)
        slicer.util.loadScene(str(directory / "scene.mrb"))
    wait_for_fit(lambda: logic.fitting.result)
    test.assertEqual(logic.fitting.result.beta.tolist(), fit.beta.tolist())
    test.assertFalse(logic.fitting.is_out_of_date)
    test.delayDisplay("Passed")
