import json
import sys
from pathlib import Path
from types import SimpleNamespace

import igl
import numpy as np
import pytest

import stomach_ssm
from network_training.augmentation import sample_random_pose
from stomach_ssm import read_model, write_model
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.core.parallel import TaskExecutor
from stomach_ssm.geometry.self_intersections import find_defective_faces
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.io import statismo
from stomach_ssm.io.model_file import load_bundled_template
from stomach_ssm.measurement.distances import compute_weighted_quantile
from stomach_ssm.model.anatomy import REGION_NAMES
from stomach_ssm.training.correspondence import optimize_correspondence
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command

pytestmark = pytest.mark.numpy1

DATA_DIRECTORY = Path(stomach_ssm.__file__).parent / "data"


@pytest.mark.parametrize("seed", range(5))
def test_projection_inverts_instance(model, seed):
    beta = np.random.default_rng(seed).normal(size=model.component_count)
    pose = sample_random_pose(seed)
    assert model.project(model.instance(beta, pose).vertices, pose) == pytest.approx(beta, abs=1e-3)


def test_truncation_preserves_leading_modes(model):
    truncated_model = model.truncate(7)
    expected = model.instance(np.ones(7)).vertices
    assert compute_max_distance(truncated_model.instance(np.ones(7)).vertices, expected) < 1e-4
    assert truncated_model.variance_shares == pytest.approx(model.variance_shares[:7])
    assert (np.diff(model.variances_mm2) <= 0).all()
    with assert_input_error("component_count_out_of_range", f"1 to {model.component_count}"):
        model.truncate(model.component_count + 1)
    with assert_input_error("invalid_beta_shape"):
        truncated_model.instance(np.ones(8))


def test_samples_are_seeded_and_standard_normal(model):
    rng = np.random.default_rng(0)
    betas = np.array([model.project(model.sample(rng).vertices) for _ in range(100)])
    assert (betas.mean(), betas.std()) == pytest.approx((0, 1), abs=0.03)
    assert model.project(model.sample(np.random.default_rng(0)).vertices) == pytest.approx(betas[0])


@pytest.mark.parametrize("seed", range(3))
def test_posterior_samples_interpolate_landmarks(model, seed):
    rng, pose = np.random.default_rng(seed), sample_random_pose(seed)
    landmarks = model.anatomy.get_landmark_positions(pose.apply(model.sample(rng).vertices))
    posterior = model.posterior(landmarks, noise_mm=0.05, pose=pose)
    beta = rng.normal(size=model.component_count)
    sample = posterior.instance(beta, pose)
    positions = model.anatomy.get_landmark_positions(sample.vertices)
    assert compute_max_distance(list(positions.values()), list(landmarks.values())) < 0.5
    assert posterior.project(sample.vertices, pose)[:50] == pytest.approx(beta[:50], abs=0.01)


def test_posterior_matches_gaussian_conditioning(model):
    truncated_model, index = model.truncate(10), model.anatomy.landmark_vertices["GEJ"]
    offset, basis = np.array([5.0, -3, 2]), truncated_model.basis_matrix.astype(float)
    rows = truncated_model.basis[index].astype(float)
    gain = basis @ rows.T @ np.linalg.inv(rows @ rows.T + 4 * np.eye(3))
    posterior = truncated_model.posterior({"GEJ": truncated_model.mean[index] + offset}, noise_mm=2)
    assert (posterior.mean - truncated_model.mean).ravel() == pytest.approx(gain @ offset, abs=1e-3)
    variances = (basis**2).sum(axis=1) - (gain * (basis @ rows.T)).sum(axis=1)
    assert (posterior.basis_matrix**2).sum(axis=1) == pytest.approx(variances, rel=1e-3)


def test_template_is_closed_and_evenly_meshed():
    template = load_bundled_template()
    surface = template.instance()
    edge_lengths = igl.edge_lengths(surface.vertices, surface.faces)
    assert len(surface.vertices) == 3424
    assert igl.euler_characteristic(surface.faces) == 2
    assert not len(igl.boundary_facets(surface.faces)[0])
    assert not len(find_defective_faces(surface, template.anatomy.topology))
    assert edge_lengths.std() < 0.15 * edge_lengths.mean()
    assert 250 < surface.volume_ml < 450


def test_template_anatomy_has_patient_orientation():
    template = load_bundled_template()
    anatomy, landmarks = template.anatomy, template.anatomy.get_landmark_positions(template.mean)
    assert landmarks["Fundus"][0] < landmarks["GEJ"][0] < landmarks["Pylorus"][0]
    assert landmarks["Fundus"][2] > landmarks["GEJ"][2] > landmarks["Incisura"][2]
    for label, region in (("GEJ", "cardia"), ("Fundus", "fundus"), ("Pylorus", "pylorus")):
        assert REGION_NAMES[anatomy.regions[anatomy.landmark_vertices[label]]] == region
    assert set(anatomy.regions) == set(range(5))
    curves = {name: curve.on(template.mean) for name, curve in anatomy.curves.items()}
    lengths_mm = {
        name: np.linalg.norm(np.diff(curve, axis=0), axis=1).sum() for name, curve in curves.items()
    }
    assert 250 < lengths_mm["greater_curvature"] < 400
    assert 80 < lengths_mm["lesser_curvature"] < 200
    for name, label in (
        ("greater_curvature", "GreaterCurvature"),
        ("lesser_curvature", "Incisura"),
    ):
        assert (
            compute_max_distance(curves[name][[0, -1]], [landmarks["GEJ"], landmarks["Pylorus"]])
            < 0.1
        )
        assert np.linalg.norm(curves[name] - landmarks[label], axis=1).min() < 3
    assert compute_max_distance(curves["oesophageal_opening"], landmarks["GEJ"]) < 10.1
    assert compute_max_distance(curves["pyloric_opening"], landmarks["Pylorus"]) < 8.1


def test_bundled_model_size_attribution_and_anonymity(model):
    assert model.component_count >= 100
    assert (DATA_DIRECTORY / "model.npz").stat().st_size < 10_000_000
    assert model.provenance["notice"] == (DATA_DIRECTORY / "NOTICE.txt").read_text().strip()
    assert model.provenance["template"]["sha256"] == load_bundled_template().digest
    with np.load(DATA_DIRECTORY / "model.npz") as arrays:
        assert all(model.provenance["cases_used"] not in arrays[name].shape for name in arrays)


def test_model_file_round_trip(model, tmp_path):
    write_model(model, tmp_path / "copy.model")
    assert (tmp_path / "copy.model").stat().st_size == (DATA_DIRECTORY / "model.npz").stat().st_size
    copy = read_model(tmp_path / "copy.model")
    assert (copy.digest, copy.provenance) == (model.digest, model.provenance)
    assert (
        copy.landmark_detectors["GEJ"].fourier_parameters
        == model.landmark_detectors["GEJ"].fourier_parameters
    ).all()
    with assert_input_error("output_exists"):
        write_model(model, tmp_path / "copy.model")


def make_newer_header(arrays):
    return {"header": json.dumps({**json.loads(str(arrays["header"])), "format_version": 99})}


@pytest.mark.parametrize(
    ("make_replacements", "code"),
    [
        pytest.param(make_newer_header, "unsupported_format_version", id="newer_version"),
        pytest.param(lambda arrays: {"mean": arrays["mean"] * np.nan}, "damaged_file", id="nan"),
        pytest.param(lambda arrays: {"mean": arrays["mean"][:-1]}, "damaged_file", id="shape"),
        pytest.param(lambda arrays: {"faces": arrays["faces"] + 1}, "damaged_file", id="index"),
    ],
)
def test_invalid_model_file_is_rejected(make_replacements, code, tmp_path):
    path = tmp_path / "invalid.npz"
    with np.load(DATA_DIRECTORY / "model.npz") as arrays:
        np.savez(path, **{**arrays, **make_replacements(arrays)})
    with assert_input_error(code) as raised:
        read_model(path)
    assert raised.value.path == path


def test_model_file_is_not_unpickled(tmp_path):
    with np.load(DATA_DIRECTORY / "model.npz") as arrays:
        np.savez(tmp_path / "pickled.npz", **{**arrays, "mean": np.array([{}], dtype=object)})
    with assert_input_error("damaged_file", match="pickle"):
        read_model(tmp_path / "pickled.npz")


@pytest.mark.parametrize(("version", "remedy"), [((3, 15), "3.12 to 3.14"), ((3, 12), "pip")])
def test_export_without_h5py_prints_one_line(version, remedy, monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.setattr(statismo, "sys", SimpleNamespace(version_info=version))
    assert run_command("export", "-o", tmp_path / "model.h5") == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "h5py" in message
    assert remedy in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(5))
def test_weighted_quantile_matches_repeated_values(seed):
    rng = np.random.default_rng(seed)
    values, counts = rng.random(200).round(2), rng.integers(0, 9, 200)
    for probability in (0.05, 0.5, 0.95, 1.0):
        expected = np.quantile(np.repeat(values, counts), probability, method="inverted_cdf")
        assert compute_weighted_quantile(values, counts.astype(float), probability) == expected


def test_example_fit_is_written(example_fit, tmp_path):
    assert example_fit.verdict == "good"
    assert (
        example_fit.distances.symmetric_mean_mm
        < example_fit.distances.p95_mm
        < example_fit.distances.max_mm
    )
    stomach_ssm.write_results(example_fit, tmp_path)
    summary = json.loads((tmp_path / "fit.json").read_bytes())
    assert summary["distances"]["model"]["p95_mm"] == example_fit.distances.p95_mm


def test_correspondence_optimization_preserves_volumes(model):
    rng = np.random.default_rng(0)
    shapes = np.array([model.sample(rng).vertices for _ in range(8)], np.float32)
    with limit_blas_threads():
        result = optimize_correspondence(shapes, model.anatomy, TaskExecutor())
    assert compute_max_distance(result, shapes) > 0.1
    volumes = [
        [Surface(shape, model.anatomy.faces).volume_ml for shape in shape_set]
        for shape_set in (shapes, result)
    ]
    assert volumes[1] == pytest.approx(volumes[0], rel=0.02)
