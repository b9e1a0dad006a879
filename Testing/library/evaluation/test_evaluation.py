"""Model evaluation, training fingerprints and the Statismo export."""

from dataclasses import replace

import numpy as np
import pytest

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import fit, read_scan, write_model
from stomach_ssm.io.meshes import serialize_mesh
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.model.training_statistics import (
    TrainingStatistics,
    compute_fingerprint,
    compute_size_signature,
)
from support.assertions import compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows, write_nifti, write_vtp


def test_evaluate_excludes_training_cases_and_invalid_files(
    model, scan, example_mask, tmp_path, capsys
):
    (scans_directory := tmp_path / "scans").mkdir()
    write_nifti(scans_directory / "unseen.nii", *example_mask)
    write_vtp(training_surface := make_example_surface(model, 1), scans_directory / "known.vtp")
    (scans_directory / "bad.stl").write_bytes(b"x")
    statistics = replace(
        model.training_statistics,
        fingerprints=[compute_fingerprint(compute_size_signature(training_surface))],
    )
    write_model(
        truncated_model := replace(model.truncate(30), training_statistics=statistics),
        tmp_path / "m.npz",
    )
    assert (
        run_command(
            "evaluate", scans_directory, "--model", tmp_path / "m.npz", "--jobs", 1, "-o", tmp_path
        )
        == 0
    )
    stderr = capsys.readouterr().err
    assert "trained on known" in stderr
    assert "Left out bad" in stderr
    curves = read_csv_rows(tmp_path / "curves.csv")
    errors = [float(row["generalisation_mm"]) for row in curves]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] == pytest.approx(
        fit(scan, truncated_model).distances.symmetric_mean_mm, rel=1e-3
    )
    assert float(curves[-1]["compactness"]) == pytest.approx(truncated_model.variance_shares.sum())
    assert {"curves.png", "modes.png", "fits.png"} < {path.name for path in tmp_path.iterdir()}


def test_evaluate_without_cases_reports_stored_curves(tmp_path):
    assert run_command("evaluate", "-o", tmp_path) == 0
    for row in read_csv_rows(tmp_path / "curves.csv"):
        assert 0 < float(row["specificity_mm"]) < 5
        assert not row["generalisation_mm"]


def test_fingerprint_is_invariant_to_pose_and_format(model, scan, tmp_path):
    statistics = TrainingStatistics(
        fingerprints=[compute_fingerprint(compute_size_signature(scan.surface))]
    )
    (tmp_path / "a.stl").write_bytes(
        serialize_mesh(apply_pose(scan.surface, sample_random_pose(0)), ".stl")
    )
    assert statistics.has_size_signature(
        compute_size_signature(read_scan(tmp_path / "a.stl").surface)
    )
    assert not statistics.has_size_signature(compute_size_signature(make_example_surface(model, 1)))


def test_bundled_model_recognizes_uncropped_training_scan(data_directory, model):
    training_scan = read_scan(data_directory / "whole/flare24_tuning_0050.nii.gz", label=11)
    held_out_scan = read_scan(data_directory / "whole/btcv_0001.nii.gz", label=7)
    statistics = model.training_statistics
    assert statistics.has_size_signature(compute_size_signature(training_scan.surface))
    assert not statistics.has_size_signature(compute_size_signature(held_out_scan.surface))


def test_statismo_export_reproduces_instances(h5py, model, tmp_path):
    assert run_command("export", "-o", tmp_path / "m.h5", "--components", 5) == 0
    assert run_command("export", "-o", tmp_path / "m.h5") == 2
    beta = np.array([1, -2, 0.5, 0, 3])
    with h5py.File(tmp_path / "m.h5") as file:
        mean, basis, variances = (
            file[f"model/{name}"][()] for name in ("mean", "pcaBasis", "pcaVariance")
        )
        assert (model.anatomy.faces == file["representer/cells"][()].T).all()
        assert (file["representer/points"][()].T.ravel() == mean).all()
    assert basis.T @ basis == pytest.approx(np.eye(5), abs=1e-4)
    points = (mean + basis @ (beta * np.sqrt(variances))).reshape(-1, 3)
    assert compute_max_distance(points * [-1, -1, 1], model.instance(beta).vertices) < 1e-3


def test_statismo_layout_matches_scalismo(h5py, data_directory, tmp_path):
    def read_layout(path):
        def record_item(name, item):
            kind = (item.ndim, item.dtype.kind) if isinstance(item, h5py.Dataset) else None
            items[name] = kind, {key: value.tolist() for key, value in item.attrs.items()}

        items = {}
        with h5py.File(path) as file:
            file.visititems(record_item)
        return items

    run_command("export", "-o", tmp_path / "m.h5")
    actual, expected = (
        read_layout(tmp_path / "m.h5"),
        read_layout(data_directory / "formats/scalismo_model.h5"),
    )
    assert {name: actual[name] for name in expected} == expected
