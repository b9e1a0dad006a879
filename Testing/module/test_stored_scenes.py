"""Scenes saved by earlier releases load, and their settings keep their names and keys."""

import base64
import io
import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from slicer_host import core
from stomach_ssm import SleeveSettings
from stomach_ssm.fitting.serialization import serialize_fit
from StomachSSMGeneratorLib.logic.module_logic import GeneratorLogic
from StomachSSMGeneratorLib.mrml.settings import (
    DatasetSettings,
    DesignSettings,
    PreviewSettings,
    RangeSettings,
    RebuildResult,
    RebuildSettings,
)
from StomachSSMLib.logic.example import EXAMPLE_ATTRIBUTE
from StomachSSMLib.mrml.parameter_node import STOMACH_ROLE, get_node_role, get_nodes_by_class
from StomachSSMLib.mrml.settings import (
    ComparisonSettings,
    DisplaySettings,
    ExplorationSettings,
    FitSettings,
    SelectionSettings,
)

SPECIMENS = Path(__file__).parents[1] / "data"
SEGMENTATION_ID = "vtkMRMLSegmentationNode1"
# By parameter name: the settings class, and its values in the order of its fields.
MAIN_SETTINGS = {
    "0.1.0": {
        "Selection": (SelectionSettings, (SEGMENTATION_ID, "S_q8KXTmCJiVs4Pti6")),
        "FitSettings": (FitSettings, (3, False, "model.npz", "gauss-newton", False)),
        "DisplaySettings": (DisplaySettings, ("regions", True, 6.5, True, False, False, False)),
        "Exploration": (ExplorationSettings, ([1.0, -0.5, 0.25],)),
    },
    "0.2.0": {
        "Selection": (SelectionSettings, (SEGMENTATION_ID, "S_3g0PX9ZdI5qnKQzs")),
        "FitSettings": (FitSettings, (3, False, "model.npz", "pytorch3d", True)),
        "DisplaySettings": (DisplaySettings, ("regions", True, 6.5, True, False, True, True)),
        "Exploration": (ExplorationSettings, ([1.0, -0.5, 0.25],)),
        "CompareSettings": (ComparisonSettings, ("before", "after", "group")),
        "SleeveSettings": (SleeveSettings, (40.0, 45.0, 12.0)),
    },
}
DESIGN = {
    "greater_curvature_cm": 36.0,
    "lesser_curvature_cm": 14.0,
    "volume_ml": 360.0,
    "fundus_scale": 1.1,
}
CURVE_ROW = {
    "components": 1,
    "compactness": 0.3236723,
    "generalisation_mm": None,
    "generalisation_sd_mm": None,
    "model_to_scan_mm": None,
    "trained_on_mm": None,
    "specificity_mm": 2.190977,
}
GENERATOR_SETTINGS = {
    "Design": (DesignSettings, (DESIGN, 3)),
    "Shown": (PreviewSettings, (True, True, False, True, True, 1)),
    "Ranges": (RangeSettings, ("own", {"volume_ml": [300.0, 500.0]})),
    "DataSetSettings": (DatasetSettings, (2, 7, "npz", True, "dataset")),
    "RebuildSettings": (
        RebuildSettings,
        (
            *("data_set", 50, "dataset", "cases", 7, 5, 14),
            *("Rater 1", 0.25, "pytorch3d", "test_cases", "rebuilt.npz"),
        ),
    ),
    "Rebuilt": (RebuildResult, ("model.npz", ["Built 4 modes."], {"new": [CURVE_ROW]})),
}


def open_specimen(version, name, monkeypatch):
    # The scenes name their model file by a relative path.
    monkeypatch.chdir(SPECIMENS / version)
    core.load_scene(SPECIMENS / version / name)


def assert_settings_kept(store, expected_settings):
    """Each class reads its stored values, and writes them under the same name and keys."""
    assert set(store.parameter_node.GetParameterNames()) == set(expected_settings)
    for name, (settings_class, expected_values) in expected_settings.items():
        settings = store.get_settings(settings_class)
        assert astuple(settings)[: len(expected_values)] == expected_values
        stored = json.loads(store.parameter_node.GetParameter(name))
        del stored["format_version"]
        store.parameter_node.UnsetParameter(name)
        store.update_settings(settings_class, **vars(settings))
        rewritten = json.loads(store.parameter_node.GetParameter(name))
        assert {key: rewritten[key] for key in stored} == stored


@pytest.mark.parametrize("version", MAIN_SETTINGS)
def test_main_module_settings_are_preserved(logic, version, monkeypatch):
    open_specimen(version, "scene.mrb", monkeypatch)
    assert_settings_kept(logic.store, MAIN_SETTINGS[version])
    assert not logic.fitting.is_out_of_date


@pytest.mark.parametrize(
    ("version", "solver", "finding_codes", "distances_mm"),
    [
        ("0.1.0", "gauss-newton", ["poor_fit"], (2.174633, 2.054972, 2.294295, 5.649659, 14.52457)),
        (
            "0.2.0",
            "pytorch3d",
            ["operated", "unconfirmed_segmentation"],
            (1.944709, 1.870897, 2.018520, 5.038706, 8.847259),
        ),
    ],
)
def test_saved_fit_loads_and_is_up_to_date(
    logic, version, solver, finding_codes, distances_mm, monkeypatch
):
    open_specimen(version, "scene.mrb", monkeypatch)
    logic.update_scene()
    fit = logic.fitting.result
    assert (fit.verdict, fit.solver, len(fit.beta)) == ("check", solver, 3)
    assert [finding.code for finding in fit.findings] == finding_codes
    assert astuple(fit.distances) == pytest.approx(distances_mm, abs=1e-5)
    assert not logic.fitting.is_out_of_date
    assert logic.inputs.is_unconfirmed == ("unconfirmed_segmentation" in finding_codes)
    statuses = logic.landmarks.get_statuses()
    assert list(statuses.values()) == ["placed", "proposed", "missing", "missing", "missing"]
    assert logic.store.get_node(STOMACH_ROLE).GetAttribute(EXAMPLE_ATTRIBUTE) == "1"
    logic.store.update_settings(FitSettings, component_count=2)
    assert logic.fitting.is_out_of_date


@pytest.mark.parametrize("version", MAIN_SETTINGS)
def test_saved_fit_is_rewritten_with_same_keys(logic, version, monkeypatch):
    open_specimen(version, "scene.mrb", monkeypatch)
    stored_bytes = base64.b64decode(logic.store.get_node("FitRecord").GetText())
    rewritten_bytes = serialize_fit(logic.fitting.result)
    with np.load(io.BytesIO(stored_bytes)) as stored, np.load(io.BytesIO(rewritten_bytes)) as new:
        assert set(stored) - set(new) == set()
        stored_document, new_document = (
            json.loads(str(archive["fit"])) for archive in (stored, new)
        )
    del stored_document["format_version"]
    assert {key: new_document[key] for key in stored_document} == stored_document


@pytest.mark.parametrize("version", MAIN_SETTINGS)
def test_saved_nodes_keep_roles_without_duplicates(logic, scene, version, monkeypatch):
    open_specimen(version, "scene.mrb", monkeypatch)
    roles = ["Fit", "ByHand", "Spheres", "FitRecord", "RegionColours", "LandmarkColours"]
    nodes = [logic.store.get_node(role) for role in roles]
    assert [get_node_role(node) for node in nodes] == roles
    logic.update_scene()
    assert [logic.store.get_node(role) for role in roles] == nodes
    assert sorted(map(get_node_role, get_nodes_by_class(scene, "vtkMRMLModelNode"))) == sorted(
        roles[:3]
    )
    assert logic.store.get_node("CT").GetName() == "Example CT (made up)"


def test_generator_settings_are_preserved(scene, monkeypatch):
    logic = GeneratorLogic(scene)
    try:
        open_specimen("0.2.0", "generator_scene.mrb", monkeypatch)
        assert_settings_kept(logic.store, GENERATOR_SETTINGS)
        stomach = logic.design.generate_stomach()[0]
        assert tuple(stomach.dimensions) == pytest.approx((36, 14, 360), rel=0.02)
    finally:
        logic.close()


def test_preference_keys_are_unchanged(host):
    from StomachSSMLib.widgets import preferences

    assert (preferences.MODEL_PATH_KEY, preferences.SOLVER_PYTHON_KEY) == (
        "StomachSSM/Model",
        "StomachSSM/SolverPython",
    )
