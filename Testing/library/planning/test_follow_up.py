"""Measuring an operated stomach, and comparing it with its plan and between visits."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from network_training.augmentation import apply_pose, reslice_surface, sample_random_pose
from network_training.tube_phantom import TubePhantom
from stomach_ssm import SleevePlanner, SleeveSettings, Subject, fit, write_plan, write_results
from stomach_ssm.measurement.remnant import RemnantMeasurements
from support.assertions import assert_input_error
from support.commands import run_command
from support.files import read_csv_rows, write_vtp


@pytest.mark.parametrize(
    ("phantom", "slice_mm"),
    [
        (TubePhantom(), 5.0),
        (TubePhantom(stenosis_diameter_mm=5, stenosis_distance_mm=135, stenosis_sd_mm=4), 1.0),
        (TubePhantom(stenosis_diameter_mm=16, stenosis_distance_mm=25, bend_angle_deg=80), 2.5),
    ],
)
def test_planted_stenosis_is_found(phantom, slice_mm):
    values = RemnantMeasurements.from_surface(phantom.make_scan((1, 1, slice_mm)).surface).values
    assert values["narrowest_diameter_mm"] == pytest.approx(phantom.stenosis_diameter_mm, abs=1)
    assert values["narrowest_from_gej_mm"] == pytest.approx(phantom.stenosis_distance_mm, abs=5)
    assert values["tube_diameter_mm"] == pytest.approx(phantom.diameter_mm, abs=0.5)
    assert values["centre_line_cm"] == pytest.approx(phantom.length_mm / 10, abs=0.5)
    assert values["tube_incisura_angle_deg"] == pytest.approx(phantom.bend_angle_deg, abs=5)
    # The antrum is 50 mm of a 36 mm cylinder, less a third of its round end.
    assert values["remnant_antrum_ml"] == pytest.approx(np.pi * 18**2 * 44 / 1000, rel=0.1)


def test_given_gej_sets_the_origin_in_any_pose():
    surface = TubePhantom().make_scan((1.5, 1.5, 1.5)).surface
    gej = RemnantMeasurements.from_surface(surface).centerline[10]
    pose = sample_random_pose(3)
    moved = RemnantMeasurements.from_surface(apply_pose(surface, pose), {"GEJ": pose.apply(gej)})
    expected_mm = 90 - np.linalg.norm(gej)
    assert moved.values["narrowest_from_gej_mm"] == pytest.approx(expected_mm, abs=3)


def test_whole_stomach_given_as_operated_has_no_tube(scan):
    values = fit(scan.as_operated(), refine=False).measurements
    assert values["volume_ml"] == scan.surface.volume_ml
    assert "centre_line_cm" in values and "tube_ml" not in values


def test_sleeve_is_compared_with_its_plan_and_between_visits(
    distended_subject, fit_directory, tmp_path
):
    planner = SleevePlanner(distended_subject)
    write_plan(planner.plan(), tmp_path / "plan")
    for name, bougie_fr in (("early", 36), ("late", 51)):
        remnant = planner.plan(SleeveSettings(bougie_fr)).remnant
        scan = reslice_surface(remnant.with_vertices(remnant.vertices + 100), 2.5)
        write_results(fit(scan), tmp_path / name)
    early = json.loads((tmp_path / "early/fit.json").read_text())
    assert [finding["code"] for finding in early["findings"]] == ["operated"]
    assert np.median(early["calibre"]["diameter_mm"]) == pytest.approx(20, abs=1)

    def compute_changes(first, second):
        output = tmp_path / f"{first.name}-{second}"
        assert run_command("compare", first, tmp_path / second, "-o", output) == 0
        assert "Calibre" in (output / "comparison.html").read_text(encoding="utf-8")
        rows = read_csv_rows(output / "changes.csv")
        return {row["measurement"]: float(row["change"]) for row in rows}

    from_plan = compute_changes(tmp_path / "plan", "early")
    assert [from_plan["tube_diameter_mm"], from_plan["volume_ml"]] == pytest.approx([0, 0], abs=1)
    between_visits = compute_changes(tmp_path / "early", "late")
    assert between_visits["tube_diameter_mm"] == pytest.approx(5, abs=0.7)
    assert compute_changes(fit_directory, "early")["volume_ml"] < -1000
    assert run_command("sleeve", tmp_path / "early", "-o", tmp_path / "again") == 2


def test_stored_plan_of_an_earlier_release_opens(model, example_surface, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "data/0.2.0/sleeve/sleeve.json", tmp_path)
    with assert_input_error("missing_remnant"):
        Subject.from_directory(tmp_path, model.anatomy)
    write_vtp(example_surface, tmp_path / "remnant.vtp")
    subject = Subject.from_directory(tmp_path, model.anatomy)
    assert subject.measurements["volume_ml"] == pytest.approx(example_surface.volume_ml, rel=1e-3)
    assert subject.verdict == "check"
