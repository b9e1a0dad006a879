"""Data sets: file formats, resuming, repair and presets."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from stomach_ssm import read_scan
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.io.datasets import read_shapes
from stomach_ssm.synthesis import dataset
from stomach_ssm.synthesis.presets import Preset, read_preset
from stomach_ssm.synthesis.settings import DATASET_FORMATS
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows


def run_generate(directory, count, *options):
    return run_command("generate", "-o", directory, "-n", count, "--jobs", 1, *options)


def read_files(directory, pattern="*.vtp"):
    return {path.name: path.read_bytes() for path in directory.glob(pattern)}


def load_shapes(directory, model):
    with open_local_executor() as executor:
        return read_shapes(directory, model.anatomy.faces, executor)


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("three")
    assert run_generate(directory, 3, "--tract") == 0
    return directory


def test_table_matches_files(dataset_directory):
    rows = read_csv_rows(dataset_directory / "shapes.csv")
    assert [row["file"] for row in rows] == sorted(read_files(dataset_directory))
    assert set(read_files(dataset_directory / "tracts")) == set(read_files(dataset_directory))
    for row in rows:
        surface = read_scan(dataset_directory / row["file"]).surface
        assert surface.volume_ml == pytest.approx(float(row["target_volume_ml"]), rel=1e-3)
        gej = np.array([[float(row[f"GEJ_{axis}_mm"]) for axis in "LPS"]]) * [-1, -1, 1]
        assert surface.find_closest_points(gej)[0] < 1e-3
    assert json.loads((dataset_directory / "dataset.json").read_text())["count"] == 3
    assert np.asarray(Image.open(dataset_directory / "contact_sheet.png")).std() > 10


@pytest.mark.parametrize("file_format", DATASET_FORMATS[1:])
def test_formats_store_equal_shapes(file_format, dataset_directory, model, tmp_path):
    assert run_generate(tmp_path, 2, "--format", file_format) == 0
    assert run_generate(tmp_path, 3, "--format", file_format) == 0
    assert (
        compute_max_distance(load_shapes(tmp_path, model), load_shapes(dataset_directory, model))
        < 1e-3
    )
    if file_format != "npz":
        assert b"SPACE=LPS" in (tmp_path / f"stomach_000000.{file_format}").read_bytes()[:200]


def test_parallel_run_resumes_after_kill(tmp_path, capsys):
    command = [sys.executable, "-m", "stomach_ssm", "generate", "-n", "5000", "--jobs", "2"]
    with subprocess.Popen([*command, "-o", tmp_path / "a"], stderr=subprocess.DEVNULL) as process:
        while len(read_files(tmp_path / "a")) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    mtimes = {path: path.stat().st_mtime_ns for path in sorted((tmp_path / "a").glob("*.vtp"))[:2]}
    count = len(read_files(tmp_path / "a")) + 2
    assert run_generate(tmp_path / "a", count) == run_generate(tmp_path / "b", count) == 0
    assert read_files(tmp_path / "a", "*.[vc][ts][pv]") == read_files(
        tmp_path / "b", "*.[vc][ts][pv]"
    )
    assert all(path.stat().st_mtime_ns == mtime for path, mtime in mtimes.items())
    assert "no stomach has these dimensions" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["stomach_000001.vtp", "shapes.npz"])
def test_damaged_file_is_backed_up_and_regenerated(name, model, tmp_path, capsys):
    run_generate(tmp_path, 2, "--format", name[-3:])
    before = load_shapes(tmp_path, model)
    (tmp_path / name).write_bytes(b"changed")
    assert run_generate(tmp_path, 2, "--format", name[-3:]) == 0
    assert f"{name} was damaged" in capsys.readouterr().out
    assert (tmp_path / f"{name}.damaged").read_bytes() == b"changed"
    assert (load_shapes(tmp_path, model) == before).all()


def test_different_configuration_requires_overwrite(tmp_path, capsys):
    run_generate(tmp_path, 2)
    (tmp_path / "notes.txt").write_text("mine")
    before = read_files(tmp_path, "*.*")
    assert run_generate(tmp_path, 1, "--seed", 1) == 2
    stderr = capsys.readouterr().err
    assert "seed" in stderr
    assert "--overwrite" in stderr
    assert read_files(tmp_path, "*.*") == before
    assert run_generate(tmp_path, 1, "--seed", 1, "--overwrite") == 0
    assert list(read_files(tmp_path)) == ["stomach_000000.vtp"]
    assert read_files(tmp_path)["stomach_000000.vtp"] != before["stomach_000000.vtp"]
    assert (tmp_path / "notes.txt").exists()


def test_dataset_from_earlier_release_resumes(dataset_directory, tmp_path, monkeypatch):
    directory = shutil.copytree(dataset_directory, tmp_path / "dataset")
    mtimes = {path: path.stat().st_mtime_ns for path in directory.glob("*.vtp")}
    monkeypatch.setattr(dataset, "__version__", "99.0.0")
    assert run_generate(directory, 4, "--tract") == 0
    assert all(path.stat().st_mtime_ns == mtime for path, mtime in mtimes.items())
    metadata = json.loads((directory / "dataset.json").read_text())
    assert (metadata["count"], metadata["stomach_ssm_version"]) == (4, "99.0.0")


def test_preset_round_trip():
    preset = Preset(read_preset("ct").ranges, {"crescentic": 0.5})
    assert list(preset.to_dict()) == ["format_version", "ranges", "design"]
    assert Preset.from_dict(preset.to_dict()) == preset


@pytest.mark.parametrize(
    "document",
    [
        [],
        {},
        {"ranges": []},
        {"ranges": {}, "base": "mri"},
        {"ranges": {}, "design": 1},
        {"ranges": {}, "format_version": "1"},
    ],
)
def test_malformed_preset_is_rejected(document):
    with assert_input_error("invalid_preset"):
        Preset.from_dict(document)


def test_preset_file_sets_ranges(tmp_path):
    preset = {"base": "ct", "ranges": {"volume_ml": [900, 950], "crescentic": 0}}
    (tmp_path / "p.json").write_text(json.dumps(preset), encoding="utf-8-sig")
    assert run_generate(tmp_path / "set", 2, "--preset", tmp_path / "p.json") == 0
    for row in read_csv_rows(tmp_path / "set" / "shapes.csv"):
        assert (900 < float(row["volume_ml"]) < 950, row["crescentic"]) == (True, "0")


@pytest.mark.parametrize(
    ("ranges", "code", "expected_value"),
    [
        ({"volume_ml": [700, 250]}, "reversed_range", "700"),
        ({"volume_ml": [250, 3000]}, "infeasible_ranges", "3000"),
        ({"volume": [1, 2]}, "unknown_parameter", "'volume'"),
        ({"insufflation": ["a", 1]}, "invalid_parameter_value", "'a'"),
        ({"insufflation": [0, 0.5, 1]}, "invalid_range", "[0, 0.5, 1]"),
    ],
)
def test_invalid_range_is_rejected(ranges, code, expected_value, tmp_path, capsys):
    (tmp_path / "p.json").write_text(json.dumps({"ranges": ranges}))
    with assert_input_error(code) as raised:
        read_preset(tmp_path / "p.json")
    assert raised.value.path == tmp_path / "p.json"
    assert run_generate(tmp_path / "set", 2, "--preset", tmp_path / "p.json") == 2
    assert expected_value in capsys.readouterr().err
    assert not (tmp_path / "set").exists()


def test_sample_writes_model_instances(model, tmp_path):
    assert run_command("sample", "-n", 3, "--components", 12, "--jobs", 1, "-o", tmp_path) == 0
    for row, shape in zip(
        read_csv_rows(tmp_path / "shapes.csv"), load_shapes(tmp_path, model), strict=True
    ):
        beta = [float(row[f"beta_{mode}"]) for mode in range(1, 13)]
        assert compute_max_distance(model.instance(beta).vertices, shape) < 1e-3


def test_edited_array_and_table_are_backed_up(tmp_path):
    run_generate(tmp_path, 2, "--format", "npz")
    arrays = dict(np.load(tmp_path / "shapes.npz"))
    np.savez(tmp_path / "shapes.npz", **{**arrays, "vertices": 2 * arrays["vertices"]})
    (tmp_path / "shapes.csv").write_text("mine")
    run_generate(tmp_path, 2, "--format", "npz")
    assert (np.load(tmp_path / "shapes.npz.damaged")["vertices"] == 2 * arrays["vertices"]).all()
    assert (tmp_path / "shapes-edited-1.csv").read_text() == "mine"
