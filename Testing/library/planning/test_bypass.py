"""Bypass planning."""

import numpy as np
import pytest

from stomach_ssm import BypassPlanner, BypassSettings
from support.assertions import assert_input_error
from support.plans import is_valid_mesh


@pytest.fixture(scope="module")
def planner(distended_subject):
    return BypassPlanner(distended_subject)


@pytest.mark.parametrize("bypass_type", ["roux-en-y", "one-anastomosis"])
def test_pouch_and_excluded_stomach_divide_the_stomach(planner, bypass_type):
    plan = planner.plan(BypassSettings(bypass_type))
    pouch, excluded, wall = plan.remnant, plan.resected, plan.wall
    assert is_valid_mesh(pouch) and is_valid_mesh(excluded)
    assert pouch.volume_ml + excluded.volume_ml == pytest.approx(wall.surface.volume_ml, rel=0.02)
    assert pouch.compute_signed_distances(excluded.vertices).min() > -0.5
    assert pouch.find_closest_points(wall.lesser[:1])[0] < 5
    assert excluded.find_closest_points(wall.lesser[-1:])[0] < 2


def test_longer_pouch_gains_a_cylinder(planner):
    short, long = (planner.plan(BypassSettings(length_mm=mm, width_mm=24)) for mm in (40, 70))
    gain_ml = long.remnant.volume_ml - short.remnant.volume_ml
    assert gain_ml == pytest.approx(np.pi * 12**2 * 30 / 1000, rel=0.05)


@pytest.mark.parametrize(
    "changes", [{}, {"length_mm": 60}, {"width_mm": 28}, {"bypass_type": "one-anastomosis"}]
)
def test_pouch_has_its_target_volume(planner, changes):
    plan = planner.plan(BypassSettings(volume_ml=45, **changes))
    assert plan.remnant.volume_ml == pytest.approx(45, rel=0.03)
    for name in changes.keys() - {"bypass_type"}:
        assert plan.measurements[f"pouch_{name}"] == pytest.approx(changes[name], abs=0.1)


def test_handle_replaces_the_target_volume(planner):
    target = planner.plan(BypassSettings(length_mm=65)).handles["length"]
    settings = planner.move_handle(planner.plan(BypassSettings(volume_ml=30)), "length", target)
    assert (settings.length_mm, settings.volume_ml) == (pytest.approx(65, abs=3), None)


def test_impossible_pouch_is_rejected(planner):
    with assert_input_error("pouch_too_long"):
        planner.plan(BypassSettings(length_mm=200))
    with assert_input_error("pouch_volume_unreachable"):
        planner.plan(BypassSettings(width_mm=15, volume_ml=200))
    with assert_input_error("invalid_plan_setting"):
        BypassSettings(length_mm=40, width_mm=30, volume_ml=30)
