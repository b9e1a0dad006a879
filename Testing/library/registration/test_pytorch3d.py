import ast
import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from stomach_ssm import Pose, Scan, Solver, fit, fit_many, read_scan
from stomach_ssm.core.errors import SetupError
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.registration import torch_process
from stomach_ssm.registration.energy import (
    POSE_SEARCH_SCHEDULE,
    REFINEMENT_ADAM_SETTINGS,
    REFINEMENT_SCHEDULE,
    SHAPE_ADAM_SETTINGS,
    SHAPE_SCHEDULE,
)
from stomach_ssm.registration.gauss_newton import ShapeFitProblem, ShapeParameters
from stomach_ssm.registration.optimizer_interface import RefinementTask, ShapeTask
from stomach_ssm.registration.optimizers import get_optimizer
from stomach_ssm.registration.refinement import compute_refinement_energy
from stomach_ssm.registration.torch_optimizer import TorchOptimizer
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import write_nifti


@pytest.fixture(scope="module")
def solver(torch_python):
    return Solver("pytorch3d", torch_python)


@pytest.mark.parametrize("stage", [POSE_SEARCH_SCHEDULE[0][1], *SHAPE_SCHEDULE])
def test_shape_energy_matches_gauss_newton(stage, solver, scan, example_fit, true_landmarks):
    rng, tasks = np.random.default_rng(0), []
    for landmarks in ({}, true_landmarks, {"GEJ": true_landmarks["GEJ"]}):
        perturbation = Pose.from_parameters(rng.normal(0, 0.05, 3), rng.normal(0, 2, 3))
        parameters = ShapeParameters(
            example_fit.beta + rng.normal(0, 0.3, 30), example_fit.pose.compose_with(perturbation)
        )
        tasks.append(ShapeTask(scan.point_cloud, landmarks, parameters))
    get_optimizer(solver).optimize_shapes(
        example_fit.model, tasks, [replace(stage, iteration_count=0)]
    )
    expected = [
        ShapeFitProblem(example_fit.model, task.point_cloud, task.landmarks, stage).compute_energy(
            task.initial_parameters
        )
        for task in tasks
    ]
    assert get_optimizer(solver).final_energies == pytest.approx(expected, rel=1e-3)


def test_refinement_energy_matches_gauss_newton(solver, scan, example_fit, true_landmarks):
    task = RefinementTask(scan.point_cloud, true_landmarks, example_fit.surface)
    anatomy = example_fit.model.anatomy
    stage = REFINEMENT_SCHEDULE[0]
    (refined_surface,) = get_optimizer(solver).refine_surfaces(anatomy, [task], [stage])
    initial_energy, final_energy = (
        compute_refinement_energy(
            surface, example_fit.surface, anatomy, scan.point_cloud, true_landmarks, stage
        )
        for surface in (example_fit.surface, refined_surface)
    )
    # The default solver uses approximate nearest neighbors.
    assert get_optimizer(solver).final_energies[0] == pytest.approx(final_energy, rel=0.01)
    assert final_energy < 0.6 * initial_energy


def test_validation_fit_matches_gauss_newton(solver, data_directory):
    scan = read_scan(data_directory / "validation/btcv_0001.nii.gz", label=11)
    default_fit, torch_fit = fit(scan), fit(scan, solver=solver)
    assert torch_fit.verdict == default_fit.verdict == "good"
    for name in ("distances", "refined_distances"):
        errors = [getattr(result, name).symmetric_mean_mm for result in (default_fit, torch_fit)]
        assert errors[1] == pytest.approx(errors[0], abs=0.05)
    # A proposal lies on the scan, so it can differ by one slice of 3 mm.
    assert compute_max_distance(torch_fit.landmarks["GEJ"], default_fit.landmarks["GEJ"]) < 4


def test_batched_fit_matches_single_fit(solver, model, scan):
    other_scan = Scan(make_example_surface(model, 1))
    batched_fit = fit_many([other_scan, scan], model.truncate(30), refine=False, solver=solver)[1]
    single_fit = fit(scan, model.truncate(30), refine=False, solver=solver)
    assert single_fit.surface.find_closest_points(batched_fit.surface.vertices)[0].mean() < 0.05


def test_fit_command_records_solver(torch_python, example_mask, tmp_path):
    path = write_nifti(tmp_path / "a.nii", *example_mask)
    options = ["--solver", "pytorch3d", "--python", torch_python, "--no-refine"]
    assert run_command("fit", path, "-o", tmp_path, *options) == 0
    assert json.loads((tmp_path / "fit.json").read_text())["settings"]["solver"] == "pytorch3d"


@pytest.mark.skipif(bool(find_spec("pytorch3d")), reason="this Python has PyTorch3D")
def test_missing_pytorch3d_raises_setup_error(scan, tmp_path):
    with assert_input_error("pytorch3d_not_installed", match="conda-forge") as raised:
        fit(scan, solver=Solver("pytorch3d"))
    assert raised.type is SetupError
    assert raised.value.parameters == ("python",)


def test_invalid_python_path_raises_setup_error(scan, tmp_path):
    with assert_input_error("python_not_executable") as raised:
        fit(scan, solver=Solver("pytorch3d", str(tmp_path)))
    assert (raised.type, raised.value.path) == (SetupError, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "code", "parameters"),
    [
        ({"name": "newton"}, "unknown_solver", ("solver",)),
        ({"device": "tpu"}, "unknown_device", ("device",)),
        ({"python": "env"}, "unsupported_solver_option", ("solver", "python")),
        ({"device": "cuda"}, "unsupported_solver_option", ("solver", "device")),
    ],
)
def test_invalid_solver_is_rejected(arguments, code, parameters):
    with assert_input_error(code) as raised:
        Solver(**arguments)
    assert raised.value.parameters == parameters


def test_optimizer_uses_given_adam_settings(solver, scan, example_fit):
    shape_settings, refinement_settings = (
        replace(settings, learning_rate_factor=0.0)
        for settings in (SHAPE_ADAM_SETTINGS, REFINEMENT_ADAM_SETTINGS)
    )
    optimizer = TorchOptimizer(
        solver, shape_adam_settings=shape_settings, refinement_adam_settings=refinement_settings
    )
    model, schedule = example_fit.model, [replace(SHAPE_SCHEDULE[0], iteration_count=1)]
    shape_task = ShapeTask(scan.point_cloud, {}, ShapeParameters(np.zeros(0), example_fit.pose))
    assert not optimizer.optimize_shapes(model, [shape_task], schedule)[0].beta.any()
    refinement_task = RefinementTask(scan.point_cloud, {}, example_fit.surface)
    (surface,) = optimizer.refine_surfaces(model.anatomy, [refinement_task], schedule)
    assert np.array_equal(surface.vertices, example_fit.surface.vertices)


def test_worker_is_standalone_and_default_solver_imports_no_torch(tmp_path):
    tree = ast.parse(torch_process._WORKER_PATH.read_text(encoding="utf-8"), feature_version=(3, 9))
    names = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names += [
        alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import)
        for alias in node.names
    ]
    third_party_names = {name.split(".")[0] for name in names} - sys.stdlib_module_names
    assert third_party_names == {"numpy", "torch", "pytorch3d"}
    command = [sys.executable, "-X", "importtime", "-m", "stomach_ssm", "demo", "-o", tmp_path]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"torch", "stomach_ssm.registration.torch_worker"} & set(import_log.split())
