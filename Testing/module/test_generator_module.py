import json
from pathlib import Path

import pytest
import slicer
from scene_helpers import get_model_points, save_and_reload_scene, wait_until

import stomach_ssm
from stomach_ssm import Surface, read_model, read_scan
from stomach_ssm.model.example import make_example_surface
from StomachSSMGeneratorLib.logic.module_logic import GeneratorLogic
from StomachSSMGeneratorLib.mrml import preview
from StomachSSMGeneratorLib.mrml.settings import (
    DatasetSettings,
    PreviewSettings,
    RebuildResult,
    RebuildSettings,
)
from StomachSSMLib.mrml.parameter_node import ParameterStore
from StomachSSMLib.mrml.settings import FitSettings
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows, write_vtp


@pytest.fixture
def generator_logic(scene):
    logic = GeneratorLogic(scene)
    logic.store.update_settings(PreviewSettings, preview=True)
    yield logic
    logic.close()


def read_preview_surface(generator_logic):
    generator_logic.update_scene()
    node = generator_logic.store.get_node(preview.SURFACE_ROLE)
    return node and Surface(
        get_model_points(node), generator_logic.design.generator.template.anatomy.faces
    )


def wait_for_job(generator_logic, controller):
    wait_until(generator_logic, lambda: not controller.progress)
    assert controller.error is None


def test_preview_has_target_dimensions_and_survives_reload(generator_logic, tmp_path):
    generator_logic.design.set_parameter("shape_type", 0.5)
    generator_logic.design.set_parameter("volume_ml", 600)
    before = read_preview_surface(generator_logic)
    assert before.volume_ml == pytest.approx(600, rel=1e-3)
    save_and_reload_scene(tmp_path / "scene.mrb")
    assert (
        compute_max_distance(read_preview_surface(generator_logic).vertices, before.vertices) < 1e-3
    )
    generator_logic.design.clear_dimension_targets()
    assert read_preview_surface(generator_logic).volume_ml == pytest.approx(
        generator_logic.design.parameter_values["volume_ml"], rel=1e-3
    )
    assert generator_logic.design.parameter_values["volume_ml"] < 550


def test_rejected_design_removes_preview(generator_logic):
    assert read_preview_surface(generator_logic)
    generator_logic.design.set_parameter("greater_curvature_cm", 25)
    generator_logic.design.set_parameter("lesser_curvature_cm", 24)
    assert not read_preview_surface(generator_logic)
    assert generator_logic.design.generate_stomach()[1].code == "infeasible_dimensions"


def test_preview_parts_follow_settings(generator_logic):
    for part, role in (
        ("joints", preview.JOINTS_ROLE),
        ("tract", preview.TRACT_ROLE),
        ("landmarks", "Spheres"),
    ):
        for is_shown in (True, False):
            generator_logic.store.update_settings(PreviewSettings, **{part: is_shown})
            generator_logic.update_scene()
            assert bool(generator_logic.store.get_node(role)) == is_shown


def test_saved_preset_reproduces_shape_in_cli(generator_logic, tmp_path):
    generator_logic.design.set_range("volume_ml", (300, 320))
    generator_logic.design.randomize_parameters(7)
    surface = read_preview_surface(generator_logic)
    generator_logic.design.save_preset(tmp_path / "p.json")
    options = ["--preset", tmp_path / "p.json", "--seed", 7, "--jobs", 1]
    assert run_command("generate", "-n", 1, "-o", tmp_path, *options) == 0
    assert (
        read_scan(tmp_path / "stomach_000000.vtp")
        .surface.find_closest_points(surface.vertices)[0]
        .max()
        < 1e-3
    )
    slicer.mrmlScene.Clear(0)
    generator_logic.design.load_preset(tmp_path / "p.json")
    assert (
        compute_max_distance(read_preview_surface(generator_logic).vertices, surface.vertices)
        < 1e-3
    )
    assert generator_logic.design.ranges["volume_ml"] == [300, 320]


def test_dataset_is_cancelled_resumed_and_browsed(generator_logic, tmp_path):
    """The self-test covers the default format, vtp."""
    controller = generator_logic.dataset
    generator_logic.store.update_settings(
        DatasetSettings, output_directory=str(tmp_path), shape_count=5000, file_format="npz"
    )
    controller.start_generation()
    wait_until(generator_logic, lambda: controller.progress.completed_count > 1)
    controller.cancel_generation()
    finished_count = len(controller.rows)
    assert 1 < finished_count < 5000
    generator_logic.store.update_settings(DatasetSettings, shape_count=finished_count + 2)
    assert not controller.has_conflicting_dataset()
    controller.start_generation()
    wait_for_job(generator_logic, controller)
    assert controller.summary_lines[-1].endswith(" 2 of them new.")
    generator_logic.store.update_settings(PreviewSettings, browsed_index=finished_count + 1)
    last_row = read_csv_rows(tmp_path / "shapes.csv")[-1]
    assert read_preview_surface(generator_logic).volume_ml == pytest.approx(
        float(last_row["volume_ml"]), rel=1e-4
    )
    generator_logic.store.update_settings(DatasetSettings, seed=1)
    assert controller.has_conflicting_dataset()


def test_rebuilt_model_is_plotted_and_activated(generator_logic, model, tmp_path):
    for directory_name, seed in (("scans", 1), ("tests", 2)):
        (tmp_path / directory_name).mkdir()
        write_vtp(make_example_surface(model, seed), tmp_path / directory_name / "a.vtp")
    paths = {"scans_directory": "scans", "test_scans_directory": "tests", "output_path": "new.npz"}
    generator_logic.store.update_settings(
        RebuildSettings,
        base="bundled",
        **{field: str(tmp_path / name) for field, name in paths.items()},
    )
    generator_logic.rebuild.start_rebuild()
    wait_for_job(generator_logic, generator_logic.rebuild)
    curves = generator_logic.store.get_settings(RebuildResult).curves
    for index, name in enumerate(("new", "bundled")):
        table = (
            generator_logic.store.get_node("generalisation_mm")
            .GetNthPlotSeriesNode(index)
            .GetTableNode()
        )
        plotted = slicer.util.arrayFromTableColumn(table, "generalisation_mm")
        assert plotted.tolist() == [row["generalisation_mm"] for row in curves[name]]
        assert plotted[0] > plotted[4] > plotted[-1]
    assert generator_logic.store.get_node("specificity_mm").GetNumberOfPlotSeriesNodes() == 1
    generator_logic.rebuild.activate_model()
    active_model = read_model(ParameterStore(slicer.mrmlScene).get_settings(FitSettings).model_path)
    assert active_model.provenance["extends"]["cases_added"] == 1
    with assert_input_error("output_exists"):
        generator_logic.rebuild.start_rebuild()


def test_bundled_model_is_rejected_as_output(generator_logic):
    generator_logic.store.update_settings(
        RebuildSettings, output_path=str(Path(stomach_ssm.__file__).parent / "data" / "model.npz")
    )
    with assert_input_error("invalid_rebuild_path"):
        generator_logic.rebuild.start_rebuild(overwrite=True)


def test_self_test_passes(host):
    module, _widget = host[0]("StomachSSMGenerator")
    module.StomachSSMGeneratorTest().runTest()
    assert not host[1].errors


def test_panel_edits_presets_and_removes_preview_on_exit(host, tmp_path):
    import qt

    widget = host[0]("StomachSSMGenerator")[1]
    panel, ui = widget.panel, widget.panel.ui
    panel.preset_section.range_spin_boxes["volume_ml"][1].value = 3000.0
    assert (ui.presetComboBox.currentText, "3000" in ui.presetStatus.text) == (
        "Your own",
        True,
    )
    ui.randomizeButton.click()
    assert "3000" in host[1].errors[0]
    panel.preset_section.range_spin_boxes["volume_ml"][1].value = 260.0
    ui.randomizeButton.click()
    assert 250 <= panel.design_section.sliders["volume_ml"].value <= 260
    qt.QFileDialog.getSaveFileName = lambda *_: str(tmp_path / "p.json")
    ui.savePresetButton.click()
    assert json.loads(Path(tmp_path / "p.json").read_text())["ranges"]["volume_ml"] == [250, 260]
    widget.exit()
    assert not slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode")
