"""The `stomach-ssm` command: outputs, exit statuses and error messages."""

import errno
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from stomach_ssm import InputError, read_scan, write_model
from stomach_ssm.cli.flags import format_error_with_flags
from stomach_ssm.core.findings import Finding
from stomach_ssm.io.filenames import RESULT_FILENAMES
from stomach_ssm.io.masks import serialize_mask
from stomach_ssm.reporting import results
from stomach_ssm.reporting.html import render_fit_report
from support.assertions import compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows, write_markups, write_nifti, write_vtp

REPOSITORY_ROOT = Path(__file__).parents[3]


def read_vtp(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


@pytest.fixture
def scan_path(example_mask, tmp_path):
    return write_nifti(tmp_path / "case.nii", *example_mask)


def test_demo_writes_all_files(model, tmp_path):
    output_directory = tmp_path / "new" / "démo"
    assert run_command("demo", "-o", output_directory) == 0
    assert {path.name for path in output_directory.iterdir()} == {
        "ct.nii.gz",
        "stomach.nii.gz",
        "stomach.nii.gz.outline.png",
        *RESULT_FILENAMES,
    }
    summary = json.loads((output_directory / "fit.json").read_text())
    assert (summary["format_version"], summary["verdict"], len(summary["beta"])) == (1, "good", 30)
    assert summary["model"]["sha256"] == model.digest
    assert summary["distances"]["model"]["max_mm"] > 2 > summary["distances"]["refined"]["max_mm"]

    mesh = read_vtp(output_directory / "model.vtp")
    points = vtk_to_numpy(mesh.GetPoints().GetData())
    assert mesh.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    matrix = np.array(summary["pose"]["model_to_lps"])
    assert (
        compute_max_distance(model.instance(summary["beta"]).apply_affine(matrix).vertices, points)
        < 1e-3
    )
    distances = read_scan(output_directory / "stomach.nii.gz").surface.find_closest_points(
        points * [-1, -1, 1]
    )[0]
    assert vtk_to_numpy(mesh.GetPointData().GetArray("distance")) == pytest.approx(
        distances, abs=1e-4
    )
    assert (vtk_to_numpy(mesh.GetPointData().GetArray("region")) == model.anatomy.regions).all()


def test_fit_options_take_effect(model, scan_path, true_landmarks, tmp_path):
    write_markups({"Pylorus": true_landmarks["Pylorus"]}, ["Pylorus"], tmp_path / "a.mrk.json")
    write_model(model.truncate(20), tmp_path / "short.npz")
    options = ["--landmarks", tmp_path / "a.mrk.json", "--model", tmp_path / "short.npz"]
    assert (
        run_command("fit", scan_path, "-o", tmp_path, "--components", 12, "--no-refine", *options)
        == 0
    )
    summary = json.loads((tmp_path / "fit.json").read_text())
    assert (len(summary["beta"]), summary["model"]["components"]) == (12, 20)
    assert not (tmp_path / "refined.vtp").exists()
    points = json.loads((tmp_path / "landmarks.mrk.json").read_text())["markups"][0][
        "controlPoints"
    ]
    assert [point["description"] for point in points] == ["proposed"] * 4 + ["given"]


def test_existing_results_require_overwrite(scan_path, tmp_path, capsys):
    assert run_command("fit", scan_path, "-o", tmp_path) == 0
    before = (tmp_path / "fit.json").read_bytes()
    assert run_command("fit", scan_path, "-o", tmp_path, "--no-refine") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "fit.json").read_bytes() == before
    assert run_command("fit", scan_path, "-o", tmp_path, "--no-refine", "--overwrite") == 0
    assert {path.name for path in tmp_path.iterdir()} == {"case.nii", *RESULT_FILENAMES} - {
        "refined.vtp"
    }


@pytest.mark.parametrize("has_previous_results", [False, True])
def test_full_disk_leaves_output_unchanged(
    has_previous_results, scan_path, tmp_path, monkeypatch, capsys
):
    def raise_disk_full(fit):
        raise OSError(errno.ENOSPC, "No space left on device")

    if has_previous_results:
        run_command("fit", scan_path, "-o", tmp_path / "out")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    monkeypatch.setattr(results, "render_fit_report", raise_disk_full)
    assert (
        run_command("fit", scan_path, "-o", tmp_path / "out", "--components", 5, "--overwrite") == 2
    )
    assert "No space left" in capsys.readouterr().err
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "stl", "obj", "ply", "vtk", "vtp", "txt"])
@pytest.mark.parametrize("content", [None, b"", bytes(range(256)) * 4])
def test_invalid_input_gives_one_line_and_no_output(suffix, content, tmp_path, capfd):
    path = tmp_path / f"bad.{suffix}"
    if content is not None:
        path.write_bytes(content)
    assert run_command("fit", path, "-o", tmp_path / "out") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert path.name in line
    assert not (tmp_path / "out").exists()


def test_unusable_output_paths_are_rejected(example_surface, tmp_path):
    write_vtp(example_surface, scan_path := tmp_path / "refined.vtp")
    assert run_command("fit", scan_path, "-o", tmp_path, "--no-refine", "--overwrite") == 2
    assert run_command("fit", scan_path, "-o", tmp_path / ("x" * 300)) == 2
    assert run_command("fit", scan_path, "-o", scan_path / "out") == 2
    assert list(tmp_path.iterdir()) == [scan_path]


def test_failed_fit_exits_with_status_1(example_mask, tmp_path):
    affine_cm = np.diag([0.1, 0.1, 0.1, 1]) @ example_mask[1]
    assert (
        run_command(
            "fit", write_nifti(tmp_path / "a.nii", example_mask[0], affine_cm), "-o", tmp_path
        )
        == 1
    )
    assert json.loads((tmp_path / "fit.json").read_text())["verdict"] == "failed"


def test_report_is_self_contained_and_escapes_text(example_fit):
    page = render_fit_report(
        replace(example_fit, findings=(Finding("x", "note", "<script>'a'</script>"),))
    )
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"] * 6


def test_help_imports_no_numeric_package():
    command = [sys.executable, "-X", "importtime", "-m", "stomach_ssm", "fit", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--landmarks" in process.stdout
    assert not re.search("numpy|scipy|vtk", process.stderr)


def test_library_doc_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command("demo", "-o", "demo")
    page = (REPOSITORY_ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    namespace = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), namespace)
    assert namespace["result"].verdict == "good"
    assert namespace["synthetic"].fault is None
    assert (tmp_path / "again" / "fit.json").exists()


def test_error_parameters_are_printed_as_flags():
    error = InputError(
        "Set `real_weight` or `gej_mm`, not `other`.",
        path="`gej_mm`.nii",
        parameters=("real_weight", "gej_mm"),
    )
    expected = "`gej_mm`.nii: Set --real-weight or --gej-clearance, not `other`."
    assert format_error_with_flags(error) == expected


@pytest.mark.parametrize("flag", ["--bougie", "--from-pylorus", "--gej-clearance"])
def test_out_of_range_sleeve_setting_names_its_flag(flag, tmp_path, capsys):
    assert run_command("sleeve", tmp_path, "-o", tmp_path, flag, 999) == 2
    assert flag in capsys.readouterr().err


def test_unconfirmed_segmentation_names_its_flag(example_mask, tmp_path, capsys):
    mask_path = tmp_path / "a.nii"
    mask_path.write_bytes(serialize_mask(*example_mask, mask_path.name, is_unconfirmed=True))
    arguments = "fit", mask_path, "-o", tmp_path, "--no-refine", "--overwrite"
    assert run_command(*arguments) == 0
    assert "--confirmed" in capsys.readouterr().out
    assert run_command(*arguments, "--confirmed") == 0
    assert "--confirmed" not in capsys.readouterr().out


def test_batch_table_names_flags_and_input_file(scan_path, tmp_path):
    assert run_command("batch", tmp_path, "-o", tmp_path / "out", "--label", 9, "--jobs", 1) == 1
    (row,) = read_csv_rows(tmp_path / "out/results.csv")
    assert row["messages"].startswith(f"{scan_path.name}: ")
    assert "--label" in row["messages"]
