"""Running a batch: outputs, reuse of results, failure isolation and case discovery."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from stomach_ssm.batch import runner
from stomach_ssm.batch.case_task import fit_cases
from stomach_ssm.batch.cases import discover_cases
from stomach_ssm.batch.settings import BatchSettings
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.io.filenames import RESULT_FILENAMES
from stomach_ssm.model.example import make_example_surface
from support.commands import run_command
from support.files import read_csv_rows, write_markups, write_nifti, write_vtp

FAST_SETTINGS = BatchSettings.from_options(components=8, refine=False)


def run_batch(source, output_directory, settings=FAST_SETTINGS, **options):
    with open_local_executor() as executor:
        return runner.run_batch(source, output_directory, settings, executor, **options)


@pytest.fixture
def cases_directory(model, tmp_path):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate("ab"):
        write_vtp(make_example_surface(model, seed), tmp_path / "in" / f"{name}.vtp")
    return tmp_path / "in"


def test_batch_writes_fit_results_and_one_row_per_case(
    cases_directory, true_landmarks, tmp_path, capsys
):
    write_markups({"GEJ": true_landmarks["GEJ"]}, ["GEJ"], cases_directory / "A_landmarks.mrk.json")
    (cases_directory / "=bad<b>.nii.gz").write_bytes(b"x")
    (cases_directory / "stray.fcsv").touch()
    assert run_command("batch", cases_directory, "-o", tmp_path / "out", "--jobs", 2) == 1
    assert "Not used: stray.fcsv" in capsys.readouterr().out
    landmarks = ["--landmarks", cases_directory / "A_landmarks.mrk.json"]
    assert run_command("fit", cases_directory / "a.vtp", "-o", tmp_path / "single", *landmarks) == 0
    for name in RESULT_FILENAMES:
        assert (tmp_path / "out/a" / name).read_bytes() == (tmp_path / "single" / name).read_bytes()
    failed_row, row_a, row_b = read_csv_rows(tmp_path / "out/results.csv")
    summary = json.loads((tmp_path / "single/fit.json").read_text())
    assert (failed_row["case"], failed_row["verdict"], failed_row["volume_ml"]) == (
        "'=bad<b>",
        "failed",
        "",
    )
    assert (row_a["verdict"], row_a["given_landmarks"], row_b["given_landmarks"]) == (
        "good",
        "GEJ",
        "",
    )
    assert float(row_a["volume_ml"]) == pytest.approx(summary["measurements"]["volume_ml"])
    assert [float(row_a[f"beta_{index + 1}"]) for index in range(30)] == pytest.approx(
        summary["beta"]
    )
    report = (tmp_path / "out/cohort.html").read_text(encoding="utf-8")
    assert report.index("=bad&lt;b&gt;") < report.index("a/thumbnail.png")


def test_case_is_refitted_only_after_input_or_settings_change(cases_directory, model, tmp_path):
    output_directory = tmp_path / "out"
    first = run_batch(cases_directory, output_directory)
    second = run_batch(cases_directory, output_directory)
    assert (first.reused_count, second.reused_count) == (0, 2)
    assert second.rows == first.rows
    moved_directory = cases_directory.rename(tmp_path / "moved")
    assert run_batch(moved_directory, output_directory).reused_count == 2
    write_vtp(make_example_surface(model, 5), moved_directory / "b.vtp")
    changed = run_batch(moved_directory, output_directory)
    assert (changed.reused_count, [row["folder"] for row in changed.rows]) == (1, ["a", "b"])
    (output_directory / "a/model.vtp").unlink()
    assert run_batch(moved_directory, output_directory).reused_count == 1
    assert (
        run_batch(
            moved_directory,
            output_directory,
            BatchSettings.from_options(components=9, refine=False),
        ).reused_count
        == 0
    )


def test_batch_preserves_user_files(cases_directory, tmp_path):
    output_directory = tmp_path / "out"
    (output_directory / "b").mkdir(parents=True)
    (output_directory / "b/fit.json").write_text("user content")
    rows = run_batch(cases_directory, output_directory, format_error=lambda error: error.code).rows
    assert rows[1]["messages"] == "output_exists"
    for name in ("a/landmarks.mrk.json", "a/stomach.seg.nrrd", "results.csv"):
        (output_directory / name).write_text("edited")
    run_batch(
        cases_directory, output_directory, BatchSettings.from_options(components=9, refine=False)
    )
    assert {path.name for path in output_directory.rglob("*edited*")} == {
        "landmarks-edited-1.mrk.json",
        "results-edited-1.csv",
        "stomach-edited-1.seg.nrrd",
    }
    assert (output_directory / "b/fit.json").read_text() == "user content"


def test_same_named_inputs_get_distinct_directories(
    cases_directory, model, example_mask, tmp_path, capsys
):
    output_directory = tmp_path / "out"
    volume_ml = run_batch(cases_directory, output_directory).rows[0]["volume_ml"]
    write_nifti(cases_directory / "a.nii", *example_mask)
    shutil.copy(cases_directory / "b.vtp", cases_directory / "A.vtp")
    rows = {row["input"]: row for row in run_batch(cases_directory, output_directory).rows}
    assert len({row["folder"].lower() for row in rows.values()}) == 4
    assert (rows["a.vtp"]["folder"], rows["a.vtp"]["volume_ml"]) == ("a", volume_ml)

    (other_directory := tmp_path / "other site").mkdir()
    write_vtp(make_example_surface(model, 9), other_directory / "a.vtp")
    assert run_command("batch", other_directory, "-o", output_directory) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_batch_resumes_after_kill(cases_directory, model, tmp_path):
    for seed in range(2, 6):
        write_vtp(make_example_surface(model, seed), cases_directory / f"{seed}.vtp")
    command = [
        sys.executable,
        "-m",
        "stomach_ssm",
        "batch",
        cases_directory,
        "-o",
        tmp_path / "out",
    ]
    options = ["--components", "8", "--no-refine", "--jobs", "1"]
    with subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "out/3/fit.json").exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "out/results.csv").exists()
    resumed = run_batch(cases_directory, tmp_path / "out")
    assert 1 <= resumed.reused_count < 6
    assert resumed.verdict_counts == {"good": 6}
    assert not list((tmp_path / "out").rglob(".partial*"))


def crash_on_case_a(settings, cases):
    if any(case.files.name == "a" for case in cases):
        os._exit(9)
    return fit_cases(settings, cases)


def test_worker_crash_fails_only_its_case(cases_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "fit_cases", crash_on_case_a)
    with open_local_executor(2) as executor:
        row_a, row_b = runner.run_batch(
            cases_directory, tmp_path / "out", FAST_SETTINGS, executor
        ).rows
    assert (row_a["verdict"], row_a["findings"], row_b["verdict"]) == ("failed", "crashed", "good")


def test_pytorch3d_batch_isolates_invalid_case(cases_directory, torch_python, tmp_path):
    (cases_directory / "bad.stl").write_bytes(b"x")
    options = ["--solver", "pytorch3d", "--no-refine", "--jobs", 1, "-o", tmp_path / "out"]
    assert run_command("batch", cases_directory, *options, "--python", tmp_path) == 2
    assert run_command("batch", cases_directory, *options, "--python", torch_python) == 1
    assert [row["verdict"] for row in read_csv_rows(tmp_path / "out/results.csv")] == [
        "good",
        "good",
        "failed",
    ]


def test_discovery_reads_totalsegmentator_layout(tmp_path):
    for name in (
        *("s1/ct.nii.gz", "s1/segmentations/stomach.nii.gz", "s1/segmentations/liver.nii.gz"),
        *("s2/stomach.nii.gz", "s2/liver.nii.gz", "s2/points.mrk.json"),
        *(
            "s3/labels.nii.gz",
            "s3.fcsv",
            "s4/liver.nii.gz",
            "s4/spleen.nii.gz",
            "notes/a.txt",
            "s2/fit.json",
            "s2/model.vtp",
            "s2/landmarks.mrk.json",
            "s5/nifti/stomach.nii",
        ),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    summaries = [
        (case.name, case.scan_path.name, case.markups_path and case.markups_path.name)
        for case in discover_cases(tmp_path)
    ]
    assert summaries[:3] == [
        ("s1", "stomach.nii.gz", None),
        ("s2", "stomach.nii.gz", "points.mrk.json"),
        ("s3", "labels.nii.gz", "s3.fcsv"),
    ]
    assert "named stomach" in discover_cases(tmp_path)[3].error_message
    assert "nested directory" in discover_cases(tmp_path)[4].error_message
    assert [case.scan_path.name for case in discover_cases(tmp_path / "s2")] == ["stomach.nii.gz"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('case,input,label,Größe\né,in/a.nii,11,"1,5"\n', "utf-8"),
        (
            "My study;;\r\n\r\nCASE ID;Input File;Label;Größe\r\n;;;\r\né;in\\a.nii;11,0;1,5\r\n",
            "utf-8-sig",
        ),
        ("Case;Path;Label;Größe\né; D:\\x\\{directory_name}\\in\\a.nii ;11;1,5\n", "cp1252"),
        ("label\tGröße\tmask\tpatient ID\n11.0\t1,5\tin/a.nii\té\n", "utf-16"),
    ],
)
def test_case_table_encodings_and_delimiters(text, encoding, tmp_path):
    (tmp_path / "cases.CSV").write_bytes(text.format(directory_name=tmp_path.name).encode(encoding))
    (case,) = discover_cases(tmp_path / "cases.CSV")
    assert (case.name, case.scan_path, case.label) == ("é", tmp_path / "in" / "a.nii", 11)
    assert case.extra_columns == {"Größe": "1,5"}


def test_case_names_cannot_escape_output_directory(cases_directory, tmp_path):
    rows = ["case,input,group", "../up,a.vtp,x", "results.csv,b.vtp,y", "gone,c.vtp,y", "empty,,y"]
    (cases_directory / "cases.csv").write_text("\n".join(rows))
    result = run_batch(cases_directory / "cases.csv", tmp_path / "out")
    assert [(row["folder"], row["verdict"], row["group"]) for row in result.rows] == [
        ("_up", "good", "x"),
        ("results.csv~2", "good", "y"),
        ("", "failed", "y"),
        ("", "failed", "y"),
    ]
