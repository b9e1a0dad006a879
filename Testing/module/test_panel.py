"""The main module's panel, in the mock application."""

import tomllib
from importlib import metadata
from pathlib import Path
from subprocess import CalledProcessError
from types import SimpleNamespace

import pytest
import slicer
from packaging.requirements import Requirement
from scene_helpers import erase_one_voxel, poll_until, store_fit

from slicer_host.core import MODULE_DIRECTORY, simulate_view_click
from StomachSSMLib import dependencies
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from StomachSSMLib.mrml.settings import FitSettings
from StomachSSMLib.mrml.shape_display import FIT_ROLE, SCAN_ROLE


@pytest.fixture
def panel(host, tmp_path):
    open_module, dialogs = host
    widget = open_module()[1]
    panel = widget.panel
    panel.dialogs, panel.module = dialogs, widget

    def save_screenshot(name):
        slicer.app.processEvents()
        widget.parent.adjustSize()
        slicer.app.processEvents()
        widget.parent.grab().save(str(tmp_path / f"{name}.png"))

    panel.save_screenshot = save_screenshot
    return panel


def process_events_until(condition):
    poll_until(slicer.app.processEvents, condition)


def activate_item(combo_box, index):
    combo_box.target.activated.emit(index)


def test_self_test_passes(host):
    module, _ = host[0]()
    module.StomachSSMTest().runTest()
    assert not host[1].errors
    parent = SimpleNamespace()
    module.StomachSSM(parent)
    assert "not a medical device" in parent.helpText


def test_empty_scene_shows_preconditions(panel):
    ui = panel.ui
    panel.save_screenshot("empty")
    assert "Choose a segmentation" in ui.stomachStatusLabel.text == ui.fitStatusLabel.text
    assert (ui.heatmapStatusLabel.text, ui.exportStatusLabel.text) == (
        "Distances need a fit.",
        "Fit the model first.",
    )
    assert not any(
        button.enabled for button in (ui.fitButton, ui.proposeButton, ui.exportFilesButton)
    )
    ui.newSegmentButton.click()
    assert panel.dialogs.errors == ["Choose the CT to draw on first."]


def test_placement_fit_and_out_of_date_status(panel, true_landmarks):
    ui, logic = panel.ui, panel.logic
    ui.exampleButton.click()
    assert (ui.segmentComboBox.currentText, ui.showInputCheck.checked) == ("Stomach", True)
    ui.placeButton.click()
    assert (ui.guide.visible, ui.guideText.text[:4]) == (True, "GEJ:")
    simulate_view_click(true_landmarks["GEJ"])
    process_events_until(lambda: ui.guideText.text.startswith("Fundus"))
    panel.save_screenshot("placing")
    ui.skipButton.click()
    ui.stopButton.click()
    assert (ui.guide.visible, panel.landmarks_section.rows["GEJ"][2].text) == (False, "Redo")

    ui.modesSpin.value = 20
    ui.fitButton.click()
    assert (ui.fitProgress.visible, ui.cancelButton.enabled, ui.fitButton.enabled) == (
        True,
        True,
        False,
    )
    ui.cancelButton.click()
    assert not ui.fitProgress.visible
    ui.fitButton.click()
    process_events_until(lambda: ui.verdictLabel.visible)
    panel.save_screenshot("fitted")
    assert ui.verdictLabel.text.startswith("Good")
    assert "20 modes" in ui.findingsLabel.text
    assert panel.exploration_section.sliders[0].value == pytest.approx(
        logic.fitting.result.beta[0], abs=0.01
    )
    assert not logic.exploration.has_manual_shape

    ui.allModesCheck.checked = True
    assert sum(slider.visible for slider in panel.exploration_section.sliders) == 20
    ui.toRandomButton.click()
    assert "moved by hand" in ui.exploreStatusLabel.text
    ui.toFitButton.click()
    ui.clipSpin.value = 2.0
    assert logic.store.get_node(FIT_ROLE).GetDisplayNode().GetScalarRange() == (0, 2)
    activate_item(ui.coloringComboBox, 1)
    assert logic.store.get_node(SCAN_ROLE)

    erase_one_voxel(logic)
    process_events_until(lambda: ui.verdictLabel.text.startswith("Out of date"))
    assert not ui.exportFilesButton.enabled


def test_editor_is_attached_only_while_open(panel):
    ui, store = panel.ui, panel.logic.store
    editor = ui.segmentEditor.target
    ui.exampleButton.click()
    example = store.get_node(STOMACH_ROLE)
    assert editor.settings is None
    ui.newSegmentButton.click()
    assert editor.settings.GetSegmentationNode() is store.get_node(STOMACH_ROLE) is not example
    assert (editor.settings.GetSourceVolumeNode(), editor.has_shortcuts) == (
        store.get_node(CT_ROLE),
        True,
    )
    assert "empty" in ui.stomachStatusLabel.text
    ui.stomachSelector.simulate_selection(example)
    assert editor.settings.GetSegmentationNode() is example
    panel.module.exit()
    assert (editor.settings, editor.has_shortcuts) == (None, False)


def test_missing_model_file_blocks_fit(panel, tmp_path):
    ui = panel.ui
    ui.exampleButton.click()
    ui.modelFile.currentPath = str(tmp_path / "none.npz")
    assert ("none.npz" in ui.fitStatusLabel.text, ui.fitButton.enabled) == (True, False)
    ui.modelFile.currentPath = ""
    assert (ui.fitButton.enabled, panel.logic.store.get_settings(FitSettings)) == (
        True,
        FitSettings(),
    )


def test_export_confirms_before_overwriting(panel, example_fit, tmp_path):
    ui = panel.ui
    ui.exampleButton.click()
    store_fit(panel.logic, example_fit)
    process_events_until(lambda: ui.exportFilesButton.enabled)
    (tmp_path / "fit.json").write_text("mine")
    ui.exportDirectoryEdit.currentPath, panel.dialogs.confirmation_result = str(tmp_path), False
    ui.exportFilesButton.click()
    assert (len(panel.dialogs.questions), (tmp_path / "fit.json").read_text()) == (1, "mine")
    panel.dialogs.confirmation_result = True
    ui.exportFilesButton.click()
    assert "verdict" in (tmp_path / "fit.json").read_text()


def test_keyboard_annotation_and_rater_agreement(panel, cases_directory):
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest

    ui, window = panel.ui, panel.module.parent.target
    ui.annotationSection.collapsed, ui.casesDirectoryEdit.currentPath = False, str(cases_directory)
    window.activateWindow()
    for rater in ("Ann", "ann"):
        ui.raterName.text = rater
        ui.annotateButton.click()
        process_events_until(lambda: ui.confirmButton.enabled)
        QTest.keyClick(window, Qt.Key_Return, Qt.AltModifier)
        process_events_until(lambda: ui.caseComboBox.currentIndex == 1 and ui.confirmButton.enabled)
        ui.rejectReason.text = "<b>cut off</b>"
        ui.rejectButton.click()
        assert "2 of 2 cases done" in ui.annotationStatusLabel.text
        QTest.keyClick(window, Qt.Key_Left, Qt.AltModifier)
        process_events_until(
            lambda: ui.caseComboBox.currentText == "✓ a_stomach" and ui.confirmButton.enabled
        )
        panel.save_screenshot("annotating")
        ui.annotateButton.click()
    ui.agreementButton.click()
    panel.save_screenshot("agreement")
    table = ui.agreementTable
    assert [table.item(0, column).text() for column in range(4)] == [
        "GEJ",
        "both only confirmed",
        "1",
        "",
    ]
    assert (
        slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLTableNode").GetNumberOfRows()
        == table.rowCount
        == 5
    )
    assert not panel.dialogs.errors


def test_packages_are_installed_after_confirmation(host, monkeypatch):
    open_module, dialogs = host
    installed, calls = dependencies._get_installed_versions(), []
    libigl = installed.pop("libigl")
    monkeypatch.setattr(dependencies, "_get_installed_versions", lambda: installed)

    def pip_install(arguments):
        calls.append((arguments[2:], Path(arguments[1]).read_text().split()))
        if len(calls) == 1:
            raise CalledProcessError(1, "pip")
        installed["libigl"] = libigl

    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    widget, dialogs.confirmation_result = open_module()[1], False
    widget.installer.ui.installButton.click()
    assert (widget.panel, calls) == (None, [])
    dialogs.confirmation_result = True
    widget.installer.ui.installButton.click()
    assert (widget.panel, "offline" in dialogs.errors[0]) == (None, True)
    widget.installer.ui.installButton.click()
    assert (widget.panel.is_entered, widget.installer.widget.visible) == (True, False)
    requirements, pins = calls[-1]
    assert [Requirement(text).name for text in requirements] == ["libigl"]
    assert {f"{name}==={metadata.version(name)}" for name in ("numpy", "scipy", "vtk")} < set(pins)


def test_requirements_match_unbundled_dependencies():
    bundled = {"charset-normalizer", "numpy", "pillow", "pydicom", "scipy", "simpleitk", "vtk"}
    optional = {
        requirement.name
        for path in dependencies.REQUIREMENTS_PATH.parent.glob("requirements-*.txt")
        for requirement in dependencies.read_requirements(path.stem.partition("-")[2])
    }
    project = tomllib.loads((MODULE_DIRECTORY.parent / "pyproject.toml").read_text("utf-8"))[
        "project"
    ]
    expected = {
        requirement.name: set(requirement.specifier)
        for requirement in map(Requirement, project["dependencies"])
        if requirement.name.lower() not in bundled | optional
    }
    actual = {
        requirement.name: set(requirement.specifier)
        for requirement in dependencies.read_requirements()
    }
    assert actual.keys() == expected.keys()
    assert all(expected[name] <= actual[name] for name in expected)


def test_macos_installer_replaces_nibabel_that_requires_numpy_2(monkeypatch):
    monkeypatch.setattr(dependencies, "sys", SimpleNamespace(platform="darwin"))
    installed = {**dependencies._get_installed_versions(), "numpy": "1.26.4", "nibabel": "5.5.0"}
    monkeypatch.setattr(dependencies, "_get_installed_versions", lambda: installed)
    calls = []
    dependencies.install_missing_packages(
        lambda arguments: calls.append((arguments[2:], Path(arguments[1]).read_text().split()))
    )
    (((requirement,), constraints),) = calls
    assert Requirement(requirement).name == "nibabel"
    assert list(Requirement(requirement).specifier.filter(["5.4.2", "5.5.0"])) == ["5.4.2"]
    assert "numpy===1.26.4" in constraints


def test_finish_confirms_before_losing_change(panel, cases_directory):
    ui = panel.ui
    ui.casesDirectoryEdit.currentPath, ui.raterName.text = str(cases_directory), "Ann"
    ui.annotateButton.click()
    assert not ui.placeButton.enabled
    process_events_until(lambda: ui.confirmButton.enabled)
    panel.logic.landmarks.points.node.AddControlPoint([0, 0, 0], "GEJ")
    process_events_until(lambda: "NOT SAVED" in ui.annotationStatusLabel.text)
    panel.dialogs.confirmation_result = False
    ui.annotateButton.click()
    assert "not saved" in panel.dialogs.questions[0]
    assert panel.logic.annotation.annotator.is_case_open


def test_solver_python_is_stored_outside_scene(panel, host, tmp_path):
    ui = panel.ui
    ui.exampleButton.click()
    assert not ui.solverPython.visible
    activate_item(ui.solverComboBox, 1)
    ui.solverPython.currentPath = str(tmp_path / "absent")
    ui.fitButton.click()
    process_events_until(lambda: "absent" in ui.fitStatusLabel.text)
    assert "absent" not in panel.logic.store.parameter_node.GetParameter("FitSettings")
    assert host[0]()[1].panel.logic.fitting.solver_python == str(tmp_path / "absent")
    ui.solverPython.currentPath = ""
