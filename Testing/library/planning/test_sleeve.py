"""Sleeve planning."""

import json
import math

import numpy as np
import pytest

from network_training.augmentation import inflate_surface
from stomach_ssm import SleevePlanner, SleeveSettings, Subject, fit, read_scan
from support.assertions import assert_input_error, get_finding_codes
from support.commands import run_command
from support.plans import (
    compute_exact_distance,
    compute_kept_area_ratio,
    is_valid_mesh,
    measure_tube_sections,
)


@pytest.fixture(scope="module")
def planner(distended_subject):
    return SleevePlanner(distended_subject)


def assert_round_sleeve(plan, expected_diameter_mm):
    diameters_mm, axis_ratios = measure_tube_sections(plan)
    assert diameters_mm == pytest.approx(expected_diameter_mm, rel=0.1)
    assert axis_ratios.max() < 1.3
    assert compute_kept_area_ratio(plan) == pytest.approx(1, abs=0.05)
    assert plan.remnant.find_closest_points(plan.wall.lesser)[0].mean() < 1
    assert is_valid_mesh(plan.remnant)


@pytest.mark.parametrize(
    ("settings", "expected_diameter_mm"),
    [
        (SleeveSettings(), 20),
        (SleeveSettings(bougie_fr=54, pylorus_mm=30), 26),
        (SleeveSettings(bougie_fr=30, wall_mm=2, slack_mm=1), 15),
    ],
)
def test_tube_is_round_and_follows_the_bougie(planner, settings, expected_diameter_mm):
    assert_round_sleeve(planner.plan(settings), expected_diameter_mm)


def test_measurements_agree_with_the_meshes(planner):
    plan = planner.plan()
    values, stomach = plan.measurements, plan.wall.surface
    assert plan.verdict == "good"
    assert is_valid_mesh(plan.resected)
    assert plan.remnant.volume_ml + plan.resected.volume_ml == pytest.approx(
        stomach.volume_ml, rel=0.01
    )
    assert values["tube_ml"] + values["antrum_ml"] == pytest.approx(plan.remnant.volume_ml)
    assert values["cartridge_count"] == math.ceil(values["staple_line_mm"] / 60)
    assert plan.remnant.compute_signed_distances(plan.bougie.centers[:-15]).max() < -6
    assert plan.remnant.compute_signed_distances(plan.wall.landmarks["Fundus"][None]) > 5


def test_staple_line_keeps_its_distances(planner):
    plan = planner.plan(SleeveSettings(pylorus_mm=60, gej_mm=15))
    wall, line = plan.wall, plan.staple_lines["staple_line"]
    for point, expected_mm in ((wall.lesser[0], 25), (wall.lesser[-1], 60)):
        assert compute_exact_distance(wall.surface, point, line) == pytest.approx(
            expected_mm, abs=3
        )
    half_girth_mm = compute_exact_distance(wall.surface, plan.handles["middle"], wall.lesser)
    assert half_girth_mm == pytest.approx(np.pi * 20 / 2, abs=3)


def test_narrowest_point_is_where_the_line_nears_the_bougie(planner):
    plan = planner.plan(SleeveSettings(widening_mm=(4, -8, 4)))
    # The slack of 2 mm is all that can be taken away.
    assert plan.measurements["narrowest_width_mm"] == pytest.approx(18, abs=0.3)
    middle_mm = plan.calibre.distances_mm[-1] / 2
    assert plan.measurements["narrowest_from_gej_mm"] == pytest.approx(middle_mm, abs=5)


@pytest.mark.parametrize("name", ["gej", "upper", "middle", "pylorus"])
def test_handle_follows_its_target(planner, name):
    plan = planner.plan()
    wider = planner.plan(SleeveSettings(pylorus_mm=60, gej_mm=20, widening_mm=(6, 6, 0)))
    target = wider.handles[name]
    moved = planner.plan(planner.move_handle(plan, name, target))
    assert np.linalg.norm(moved.handles[name] - target) < 7
    assert moved.measurements["remnant_ml"] > plan.measurements["remnant_ml"]


def test_small_or_narrow_stomach_is_flagged(example_fit):
    subject = Subject.of(example_fit)
    assert get_finding_codes(SleevePlanner(subject).plan()) == {"not_distended"}
    settings = SleeveSettings(bougie_fr=60, wall_mm=6, slack_mm=8, widening_mm=(0, 0, 20))
    assert "stomach_too_narrow" in get_finding_codes(SleevePlanner(subject).plan(settings))


@pytest.mark.parametrize("changes", [{"bougie_fr": 5}, {"gej_mm": math.nan}, {"widening_mm": (1,)}])
def test_invalid_setting_is_rejected(changes):
    with assert_input_error("invalid_plan_setting"):
        SleeveSettings(**changes)


def test_both_commands_write_the_same_plan(fit_directory, tmp_path):
    assert run_command("sleeve", fit_directory, "-o", tmp_path / "a", "--bougie", 42) == 0
    assert run_command("plan", "sleeve", fit_directory, "-o", tmp_path / "b", "--bougie", 42) == 0
    first, second = (json.loads((tmp_path / name / "sleeve.json").read_text()) for name in "ab")
    assert first == second
    assert np.median(first["calibre"]["diameter_mm"]) == 22
    assert read_scan(tmp_path / "a/remnant.vtp").surface.volume_ml == pytest.approx(
        first["measurements"]["remnant_ml"], rel=1e-3
    )
    assert run_command("plan", "bypass", fit_directory, "-o", tmp_path / "a") == 2
    assert run_command("plan", "bypass", fit_directory, "-o", tmp_path / "a", "--overwrite") == 0
    assert {path.name for path in (tmp_path / "a").iterdir()} == {
        *("pouch.vtp", "excluded.vtp", "staple_line.mrk.json", "bypass.html", "bypass.json")
    }


def test_real_stomach_and_its_distended_copy(data_directory):
    scan = read_scan(data_directory / "validation/btcv_0022.nii.gz", label=11)
    for result in (fit(scan), fit(inflate_surface(scan.surface, 1500))):
        plan = SleevePlanner(Subject.of(result)).plan()
        assert_round_sleeve(plan, 20)
        assert is_valid_mesh(plan.resected)
