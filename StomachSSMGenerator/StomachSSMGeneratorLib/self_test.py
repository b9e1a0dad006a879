"""The module's self-test, which drives the whole workflow through the panel's widgets."""

import tempfile
from pathlib import Path
from typing import Any

import slicer

from stomach_ssm import read_model
from StomachSSMLib.mrml.parameter_node import ParameterStore
from StomachSSMLib.mrml.settings import FitSettings
from StomachSSMLib.self_test import open_panel, wait_until
from StomachSSMLib.widgets.preferences import MODEL_PATH_KEY, read_preference, write_preference

from .mrml.plots import EVALUATION_CURVE_NAMES
from .mrml.preview import SURFACE_ROLE
from .mrml.settings import MODULE_NAME

_SHAPE_COUNT = 12


def run_self_test(test: Any) -> None:
    """Design, generate, browse, build and activate a model. `test` is the TestCase."""
    panel = open_panel(MODULE_NAME)
    ui, logic = panel.ui, panel.logic

    def wait_for_job(controller: Any) -> None:
        wait_until(test, panel, lambda: not controller.progress)
        test.assertIsNone(controller.error)

    test.delayDisplay("Designing a stomach")
    panel.design_section.sliders["shape_type"].value = 1.0
    panel.design_section.sliders["volume_ml"].value = 600.0
    test.assertIn("600 ml. Valid.", ui.designStatus.text)
    test.assertEqual(logic.store.get_node(SURFACE_ROLE).GetPolyData().GetNumberOfPoints(), 3424)

    with tempfile.TemporaryDirectory() as directory:
        test.delayDisplay("Generating a data set")
        ui.countSpin.value, ui.datasetDirectoryEdit.currentPath = (
            _SHAPE_COUNT,
            str(Path(directory, "set")),
        )
        ui.generateButton.click()
        wait_for_job(logic.dataset)
        ui.browseSpin.value = _SHAPE_COUNT - 1
        test.assertIn(str(_SHAPE_COUNT - 1), logic.store.get_node(SURFACE_ROLE).GetName())

        test.delayDisplay("Building a model, and activating it in Stomach SSM")
        ui.syntheticCountSpin.value, ui.modelOutput.currentPath = (
            _SHAPE_COUNT,
            str(Path(directory, "model.npz")),
        )
        ui.rebuildButton.click()
        wait_for_job(logic.rebuild)
        test.assertEqual(
            logic.store.get_node(EVALUATION_CURVE_NAMES[0]).GetNumberOfPlotSeriesNodes(), 2
        )
        previous_model_path = read_preference(MODEL_PATH_KEY)
        ui.useModelButton.click()
        write_preference(MODEL_PATH_KEY, previous_model_path)
        active_model = read_model(
            ParameterStore(slicer.mrmlScene).get_settings(FitSettings).model_path
        )
        test.assertEqual(active_model.component_count, _SHAPE_COUNT - 1)
    slicer.mrmlScene.Clear(0)
    test.delayDisplay("Passed")
