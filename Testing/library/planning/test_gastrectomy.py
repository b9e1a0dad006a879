"""Gastrectomy planning."""

import json

import numpy as np
import pytest

from stomach_ssm import GastrectomyPlanner, GastrectomySettings, Tumor
from support.assertions import assert_input_error, get_finding_codes
from support.commands import run_command
from support.factories import make_ball_mask
from support.files import write_markups, write_nifti
from support.plans import compute_exact_distance, is_valid_mesh


@pytest.fixture(scope="module")
def planner(distended_subject):
    return GastrectomyPlanner(distended_subject)


def find_vertex(planner, curve_name, fraction):
    curve, vertices = getattr(planner.wall, curve_name), planner.wall.surface.vertices
    point = curve[round(fraction * (len(curve) - 1))]
    return vertices[np.linalg.norm(vertices - point, axis=1).argmin()]


def plan_for_point(planner, point, radius_mm=10, **settings):
    planner.set_tumor(Tumor.from_point(point, radius_mm))
    return planner.plan(GastrectomySettings(**settings))


@pytest.mark.parametrize(
    ("curve_name", "fraction", "expected"),
    [
        ("greater", 0.15, ("upper", "greater curvature", "proximal")),
        ("greater", 0.55, ("middle", "greater curvature", "distal")),
        ("lesser", 0.8, ("lower", "lesser curvature", "distal")),
    ],
)
def test_line_has_the_margin_along_the_wall(planner, curve_name, fraction, expected):
    point, wall = find_vertex(planner, curve_name, fraction), planner.wall
    plan = plan_for_point(planner, point, margin_mm=40)
    values = plan.measurements
    assert (values["tumour_third"], values["tumour_wall"], values["extent"]) == expected
    assert values["is_margin_met"]
    assert 50 <= compute_exact_distance(wall.surface, point, plan.staple_lines["staple_line"]) < 54
    for name, opening in (("gej", wall.lesser[:1]), ("pylorus", wall.lesser[-1:])):
        expected_mm = compute_exact_distance(wall.surface, point, opening) - 10
        assert values[f"tumour_to_{name}_mm"] == pytest.approx(expected_mm, rel=0.02, abs=1)
    assert is_valid_mesh(plan.remnant) and is_valid_mesh(plan.resected)
    assert plan.remnant.volume_ml + plan.resected.volume_ml == pytest.approx(
        wall.surface.volume_ml, rel=0.01
    )
    assert plan.resected.find_closest_points(point[None])[0] < 1.5


def test_anterior_and_posterior_walls_are_told_apart(planner):
    wall = planner.wall
    is_midway = np.abs(wall.lesser_distances_mm - wall.greater_distances_mm) < 5
    candidates = wall.surface.vertices[is_midway & (np.abs(wall.levels_mm - 60) < 15)]
    # In a supine patient the anterior wall faces forward and upward.
    heights_mm = candidates @ [0, 1, 1]
    for index, expected in ((heights_mm.argmax(), "anterior"), (heights_mm.argmin(), "posterior")):
        plan = plan_for_point(planner, candidates[index], extent="total")
        assert plan.measurements["tumour_wall"] == f"{expected} wall"


def test_unreachable_margin_is_stated(planner):
    point = find_vertex(planner, "lesser", 0.2)
    plan = plan_for_point(planner, point, extent="distal")
    assert (plan.verdict, plan.measurements["is_margin_met"]) == ("failed", False)
    assert "margin_not_met" in get_finding_codes(plan)
    total = plan_for_point(planner, point, extent="total")
    assert (total.remnant, total.measurements["remnant_share"]) == (None, 0)
    assert (total.verdict, get_finding_codes(total)) == ("check", {"margin_beyond_stomach"})


def test_line_dragged_past_the_tumour_fails(planner):
    plan = plan_for_point(planner, find_vertex(planner, "greater", 0.6), margin_mm=20)
    for name in ("lesser", "greater"):
        plan = planner.plan(planner.move_handle(plan, name, find_vertex(planner, name, 0.85)))
    assert (plan.verdict, plan.measurements["proximal_margin_mm"]) == ("failed", 0)


def test_tumour_off_the_wall_is_rejected(planner):
    with assert_input_error("tumour_off_wall"):
        planner.set_tumor(Tumor.from_point(planner.wall.surface.center + 300, 10))
    with assert_input_error("no_tumour"):
        planner.plan()


def test_point_and_segment_give_the_same_plan(planner, fit_directory, tmp_path):
    point, mask, affine = find_vertex(planner, "greater", 0.75), make_ball_mask(12), np.eye(4)
    affine[:3, 3] = point - (np.array(mask.shape) - 1) / 2
    write_nifti(tmp_path / "tumour.nii", mask.astype(np.uint8), affine)
    write_markups({"GEJ": point}, ["GEJ"], tmp_path / "tumour.mrk.json")
    results = []
    for index, options in enumerate(
        [
            ("--tumour", tmp_path / "tumour.nii"),
            ("--tumour", tmp_path / "tumour.mrk.json", "--tumour-radius", 12),
            ("--tumour-lps", *(point * [-1, -1, 1]).round(3), "--tumour-radius", 12),
        ]
    ):
        output = tmp_path / str(index)
        assert run_command("plan", "gastrectomy", fit_directory, "-o", output, *options) == 0
        results.append(json.loads((output / "gastrectomy.json").read_text())["measurements"])
    for name in ("tumour_to_gej_mm", "remnant_ml"):
        assert [values[name] for values in results] == pytest.approx(
            [results[0][name]] * 3, rel=0.03
        )


def test_exit_status_tells_a_missed_margin(planner, fit_directory, tmp_path):
    point = find_vertex(planner, "lesser", 0.1).round(3)
    arguments = "plan", "gastrectomy", fit_directory, "-o", tmp_path, "--tumour-ras", *point
    assert run_command(*arguments) == 2
    assert run_command(*arguments, "--tumour-radius", 10, "--extent", "distal") == 1
    assert "cannot be met" in (tmp_path / "gastrectomy.html").read_text(encoding="utf-8")
    assert run_command(*arguments, "--tumour-radius", 10, "--extent", "total", "--overwrite") == 0
    assert not (tmp_path / "remnant.vtp").exists()
