"""Training: PCA, correspondence, screening, extension and the template."""

from functools import partial

import numpy as np
import pytest

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import Generator, Scan, fit, read_model
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.geometry.procrustes import align_procrustes
from stomach_ssm.geometry.voxels import extract_isosurface
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.model.landmark_detector import LandmarkDetector, LocalDescriptors
from stomach_ssm.training import coregistration, specificity, training_shapes
from stomach_ssm.training.cohort import OrganLabels, read_cohort
from stomach_ssm.training.contacts import find_contact_point
from stomach_ssm.training.correspondence import optimize_correspondence
from stomach_ssm.training.pca import compute_pca_model, compute_sigma_points
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.factories import make_ball_mask
from support.files import write_markups, write_nifti, write_vtp


@pytest.fixture(autouse=True)
def reduced_sample_counts(monkeypatch):
    monkeypatch.setattr(training_shapes, "_AUGMENTED_SHAPE_COUNT", 120)
    monkeypatch.setattr(coregistration, "_AUGMENTED_SHAPE_COUNT", 60)
    monkeypatch.setattr(specificity, "SPECIFICITY_SAMPLE_COUNT", 50)


@pytest.fixture(autouse=True)
def single_blas_thread():
    """Match the command. Multithreaded BLAS busy-waits, which is slow when tests share the CPUs."""
    with limit_blas_threads():
        yield


@pytest.fixture
def scans_directory(model, tmp_path):
    for seed in range(1, 9):
        stomach = make_example_surface(model, seed)
        write_vtp(stomach, tmp_path / f"case{seed}.vtp")
        landmarks = model.anatomy.get_landmark_positions(stomach.vertices)
        labels = landmarks if seed < 8 else []
        write_markups(landmarks, labels, tmp_path / f"case{seed}.mrk.json")
    return tmp_path


def test_pca_recovers_generating_modes(model):
    betas = np.random.default_rng(0).normal(size=(40, 3))
    betas = np.linalg.qr(betas - betas.mean(axis=0))[0] * np.sqrt(39)
    shapes = np.array([model.instance(beta).vertices for beta in betas])
    pca_model = compute_pca_model(shapes, model.anatomy, 2)
    assert pca_model.basis == pytest.approx(model.basis[:, :, :2], abs=1e-3)
    assert pca_model.residual_variance_mm2 == pytest.approx(model.variances_mm2[2], rel=1e-3)


def test_pca_weights_equal_repetition(model):
    rng = np.random.default_rng(0)
    shapes = np.array([model.truncate(8).sample(rng).vertices for _ in range(300)])
    copies = rng.integers(1, 4, len(shapes))
    weighted = compute_pca_model(shapes, model.anatomy, 5, copies.astype(float))
    repeated = np.repeat(shapes, copies, axis=0).reshape(copies.sum(), -1)
    assert weighted.mean.ravel() == pytest.approx(repeated.mean(axis=0), abs=1e-3)
    singular_values = np.linalg.svd(repeated - repeated.mean(axis=0), compute_uv=False)
    assert weighted.variances_mm2 == pytest.approx(
        singular_values[:5] ** 2 / len(repeated), rel=0.01
    )


def test_pca_of_sigma_points_recovers_model(model):
    pca_model = compute_pca_model(compute_sigma_points(model), model.anatomy, 20)
    assert pca_model.basis == pytest.approx(model.basis[:, :, :20], rel=0.01, abs=0.01)


def test_specificity_matches_brute_force(model):
    truncated_model, rng = model.truncate(2), np.random.default_rng(1)
    surfaces = [truncated_model.sample(rng) for _ in range(6)]
    with open_local_executor() as executor:
        specificity_mm = specificity.compute_specificity_mm(
            truncated_model, np.array([surface.vertices for surface in surfaces]), executor
        )
    betas = np.random.default_rng(0).standard_normal((50, 2), dtype=np.float32)
    expected_mm = [
        min(
            surface.find_closest_points(truncated_model.instance(beta).vertices[::5])[0].mean()
            for surface in surfaces
        )
        for beta in betas
    ]
    assert specificity_mm[1] == pytest.approx(np.mean(expected_mm), rel=0.1)


def test_build_from_synthetic_shapes_only(scan, tmp_path, capsys):
    assert (
        run_command("generate", "-n", 30, "-o", tmp_path / "set", "--format", "stl", "--jobs", 1)
        == 0
    )
    assert (
        run_command("build", "--synthetic", tmp_path / "set", "-o", tmp_path / "a.npz", "--jobs", 1)
        == 0
    )
    built_model = read_model(tmp_path / "a.npz")
    assert (built_model.component_count, built_model.provenance["cases_used"]) == (29, 0)
    assert fit(scan, built_model).distances.symmetric_mean_mm < 2.5

    damaged = tmp_path / "set" / "stomach_000007.stl"
    damaged.write_bytes(damaged.read_bytes()[:-50] + bytes(50))
    assert run_command("build", tmp_path / "set", "-o", tmp_path / "b.npz", "--jobs", 1) == 2
    assert "stomach_000007.stl" in capsys.readouterr().err


def test_extension_adds_scans_and_retains_base_model(model, scan, tmp_path, capsys):
    (scans_directory := tmp_path / "scans").mkdir()
    write_vtp(scan.surface, scans_directory / "new.vtp")
    write_nifti(
        scans_directory / "box.nii", np.pad(np.ones((20, 50, 60), bool), 1), np.diag([2.0, 2, 2, 1])
    )
    options = [scans_directory, "--jobs", 1, "--extend"]
    assert run_command("build", *options, "-o", tmp_path / "a.npz") == 0
    assert "Left out box" in capsys.readouterr().out
    extended_model = read_model(tmp_path / "a.npz")
    assert extended_model.provenance["cases_used"] == model.provenance["cases_used"] + 1
    assert extended_model.provenance["notice"] == model.provenance["notice"]
    assert extended_model.variances_mm2[:10] == pytest.approx(model.variances_mm2[:10], rel=0.05)

    assert run_command("build", *options, "--real-weight", 0.5, "-o", tmp_path / "b.npz") == 0
    distances = [
        fit(scan, candidate, components=10).distances
        for candidate in (model, read_model(tmp_path / "b.npz"))
    ]
    assert distances[1].symmetric_mean_mm < 0.7 * distances[0].symmetric_mean_mm
    assert run_command("build", *options, tmp_path / "b.npz", "-o", tmp_path / "c.npz") == 2
    assert not (tmp_path / "c.npz").exists()


def test_build_with_pytorch3d_matches_default_solver(scans_directory, torch_python, monkeypatch):
    monkeypatch.setattr(
        training_shapes,
        "coregister_cohort",
        partial(coregistration.coregister_cohort, round_count=1),
    )
    options = [scans_directory, "--synthetic", 40, "--jobs", 1]
    solver = ["--solver", "pytorch3d", "--python", torch_python]
    assert run_command("build", *options, "-o", scans_directory / "a.npz") == 0
    assert run_command("build", *options, *solver, "-o", scans_directory / "b.npz") == 0
    default_model, torch_model = (
        read_model(scans_directory / "a.npz"),
        read_model(scans_directory / "b.npz"),
    )
    assert torch_model.provenance["solver"] == "pytorch3d"
    assert 0 < default_model.instance().find_closest_points(torch_model.mean)[0].mean() < 1


def test_alignment_removes_pose(model):
    shapes = np.array(
        [apply_pose(model.instance(), sample_random_pose(seed)).vertices for seed in range(3)]
    )
    assert compute_max_distance(align_procrustes(shapes, model.mean), model.mean) < 1e-3


def test_correspondence_preserves_volume_and_reduces_residual(model):
    rng = np.random.default_rng(0)
    shapes = align_procrustes(np.array([model.sample(rng).vertices for _ in range(80)]), model.mean)
    with open_local_executor() as executor:
        optimized_shapes = optimize_correspondence(shapes, model.anatomy, executor)
    for old, new in zip(shapes[:5], optimized_shapes, strict=False):
        surfaces = model.instance().with_vertices(old), model.instance().with_vertices(new)
        assert surfaces[1].volume_ml == pytest.approx(surfaces[0].volume_ml, rel=0.01)
    residual_variances = [
        compute_pca_model(shape_set, model.anatomy, 30).residual_variance_mm2
        for shape_set in (shapes, optimized_shapes)
    ]
    assert residual_variances[1] < 0.9 * residual_variances[0]


def test_contact_point():
    sphere, affine = extract_isosurface(make_ball_mask(20), np.eye(4)), np.eye(4)
    affine[:3, 3] = [15, 15, 41]
    assert find_contact_point(sphere, make_ball_mask(5), affine) == pytest.approx(
        [22, 22, 42], abs=0.5
    )
    affine[2, 3] = 70
    assert find_contact_point(sphere, make_ball_mask(5), affine) is None


def test_detector_locates_bump(model):
    rng, surface = np.random.default_rng(0), model.instance()
    candidate_indices = np.flatnonzero(
        np.linalg.norm(surface.vertices - surface.vertices[0], axis=1) < 20
    )

    def sample_bump():
        apex = rng.choice(candidate_indices)
        height = 7 * np.exp(-((surface.vertices - surface.vertices[apex]) ** 2).sum(axis=1) / 50)
        deformed = surface.with_vertices(surface.vertices + height[:, None] * surface.normals)
        return Scan(deformed).point_cloud, deformed.vertices[apex]

    detector = LandmarkDetector.from_training_examples(
        [LocalDescriptors.from_point_cloud(*sample_bump(), np.eye(3)) for _ in range(20)], rng
    )
    point_cloud, apex = sample_bump()
    assert (
        compute_max_distance(
            detector.detect_landmark(point_cloud, apex + np.array([6, -6, 6]), np.eye(3)), apex
        )
        < 2.5
    )


def test_build_screens_cases_and_generalizes(model, scans_directory, scan, capsys):
    (scans_directory / "damaged.nii.gz").write_bytes(b"not an image")
    write_nifti(
        scans_directory / "box.nii", np.pad(np.ones((20, 30, 60), bool), 1), np.diag([2.0, 2, 2, 1])
    )
    write_vtp(scan.surface.apply_affine(np.diag([-1.0, 1, 1, 1])), scans_directory / "flipped.vtp")
    (scans_directory / "stray.fcsv").touch()
    arguments = [
        "build",
        scans_directory,
        "-o",
        scans_directory / "model.npz",
        "--components",
        40,
        "--synthetic",
        40,
    ]
    assert run_command(*arguments, "--jobs", 2) == 0
    captured = capsys.readouterr()
    assert "Left out damaged:" in captured.out
    assert f"Left out damaged: {scans_directory}" not in captured.out
    assert "Left out box:" in captured.out
    assert "Left out flipped:" in captured.out
    assert "Not used: stray.fcsv" in captured.out
    assert "Registering 3/3: 100%" in captured.err
    built_model = read_model(scans_directory / "model.npz")
    assert built_model.component_count == 40
    assert built_model.provenance["landmark_sources"] == {"file": 7, "none": 1}
    assert (built_model.provenance["synthetic_shapes"], built_model.provenance["real_weight"]) == (
        40,
        0.9,
    )
    assert built_model.provenance["notice"] == model.provenance["notice"]
    assert "case1" not in str(built_model.provenance)
    assert fit(scan, built_model).distances.symmetric_mean_mm < 2

    assert run_command(*arguments, "--jobs", 1, "--overwrite") == 0
    assert read_model(scans_directory / "model.npz").digest == built_model.digest


def test_template_matches_cohort_mean(model, scans_directory, monkeypatch):
    # Two rounds include the intermediate PCA; the build test runs all three.
    monkeypatch.setattr(
        "stomach_ssm.training.template.coregister_cohort",
        partial(coregistration.coregister_cohort, round_count=2),
    )
    assert (
        run_command("template", scans_directory, "-o", scans_directory / "t.npz", "--jobs", 1) == 0
    )
    template = read_model(scans_directory / "t.npz")
    assert template.basis.shape == (3424, 3, 0)
    shapes = np.array([make_example_surface(model, seed).vertices for seed in range(1, 9)])
    average = model.instance().with_vertices(align_procrustes(shapes, model.mean).mean(axis=0))
    # Averaging vertices reduces the volume; better correspondence reduces it less.
    mean_ml = np.mean([average.with_vertices(shape).volume_ml for shape in shapes])
    assert 0.95 * average.volume_ml < template.instance().volume_ml < mean_ml
    assert Generator(template).make(crescentic=1, volume_ml=500).fault is None
    gej_distances = []
    for shape in (template, model):
        positions = np.array(list(shape.anatomy.get_landmark_positions(shape.mean).values()))
        gej_distances.append(np.linalg.norm(positions - positions[0], axis=1))
    assert gej_distances[0] == pytest.approx(gej_distances[1], abs=25)


def test_too_few_cases_error_reports_exclusion_reason(example_mask, tmp_path, capsys):
    voxels = example_mask[0].astype(np.uint8)
    voxels[0, 0, 0] = 2
    write_nifti(tmp_path / "two.nii", voxels, example_mask[1])
    with open_local_executor() as executor, assert_input_error("too_few_cases") as raised:
        read_cohort(tmp_path, OrganLabels(), executor)
    assert "label" in raised.value.parameters
    assert run_command("build", tmp_path, "-o", tmp_path / "m.npz", "--jobs", 1) == 2
    assert "--label" in capsys.readouterr().err
    assert not (tmp_path / "m.npz").exists()
