"""What a second run preserves: corrected masks, confirmations and added columns."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest

from stomach_ssm.batch import case_storage, case_task, runner
from stomach_ssm.batch.added_columns import merge_added_columns
from stomach_ssm.batch.settings import BatchSettings
from stomach_ssm.core.findings import Finding
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.io.case_discovery import CaseFiles
from stomach_ssm.io.case_record import CaseRecord, hash_input
from stomach_ssm.io.masks import serialize_mask
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.segmentation import ct_cases
from stomach_ssm.segmentation.result import Segmentation
from support.commands import run_command
from support.files import read_csv_rows, write_markups, write_nifti, write_vtp


def run_batch(directory, overwrite=False, **options):
    settings = BatchSettings.from_options(**{"components": 8, "refine": False, **options})
    with open_local_executor() as executor:
        return runner.run_batch(
            directory / "in", directory / "out", settings, executor, overwrite=overwrite
        )


def raise_interrupt(*_arguments):
    raise KeyboardInterrupt


@pytest.fixture
def ct_cohort(example_mask, true_landmarks, tmp_path, monkeypatch):
    """One CT, for which a stub returns the example stomach with a `check` finding."""
    finding = Finding("weak_support", "check", "")
    segmentation = Segmentation(*example_mask, true_landmarks, (finding,))
    monkeypatch.setattr(ct_cases, "segment_file", lambda *_, **__: segmentation)
    monkeypatch.setattr(case_task, "check_scan_against_ct", lambda scan, *_: scan)
    (tmp_path / "in").mkdir()
    write_nifti(tmp_path / "in/a_ct.nii", np.zeros((4, 4, 4), np.int16), np.eye(4))
    return tmp_path


def write_corrected_mask(directory, mask_and_affine, is_unconfirmed=False):
    """Replace the saved mask with one that is scaled by 1.1 along its third axis."""
    mask, affine = mask_and_affine
    content = serialize_mask(mask, affine @ np.diag([1, 1, 1.1, 1]), "a.seg.nrrd", is_unconfirmed)
    (directory / "out/a/stomach.seg.nrrd").write_bytes(content)
    return content


def test_corrected_mask_replaces_ct_as_input(ct_cohort, example_mask, true_landmarks):
    (first,) = run_batch(ct_cohort).rows
    corrected = write_corrected_mask(ct_cohort, example_mask)
    assert (run_batch(ct_cohort).reused_count, run_batch(ct_cohort).reused_count) == (0, 1)
    write_markups({"GEJ": true_landmarks["GEJ"]}, [], ct_cohort / "in/a.mrk.json")
    for options in ({}, {"overwrite": True}, {"components": 9}):
        (row,) = run_batch(ct_cohort, **options).rows
        assert row["verdict"] == "good"
        assert row["volume_ml"] == pytest.approx(1.1 * first["volume_ml"], rel=0.02)
        assert (ct_cohort / "out/a/stomach.seg.nrrd").read_bytes() == corrected
    assert not list(ct_cohort.rglob("*edited*"))


def test_stale_correction_fails_case_and_is_preserved(ct_cohort, example_mask):
    run_batch(ct_cohort)
    corrected = write_corrected_mask(ct_cohort, example_mask)
    write_nifti(ct_cohort / "in/a_ct.nii", np.ones((4, 4, 4), np.int16), np.eye(4))
    assert run_batch(ct_cohort).verdict_counts == {"failed": 1}
    assert (ct_cohort / "out/a/stomach.seg.nrrd").read_bytes() == corrected


def test_confirmation_is_tied_to_mask_content(ct_cohort, example_mask):
    def get_verdict(**options):
        return run_batch(ct_cohort, **options).rows[0]["verdict"]

    assert get_verdict(confirmed=True) == "check"
    assert (get_verdict(confirmed=True), get_verdict()) == ("good", "good")
    write_corrected_mask(ct_cohort, example_mask, is_unconfirmed=True)
    assert (get_verdict(), get_verdict(confirmed=True)) == ("check", "good")
    (ct_cohort / "out/a/stomach.seg.nrrd").unlink()
    assert get_verdict(confirmed=True) == "check"


def test_resume_does_not_confirm_unreported_mask(ct_cohort, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner.BatchSummary, "write_table_and_report", raise_interrupt)
        run_batch(ct_cohort, confirmed=True)
    assert run_batch(ct_cohort, confirmed=True).verdict_counts == {"check": 1}


def test_proposals_used_for_segmentation_are_not_given(ct_cohort, true_landmarks):
    write_markups(true_landmarks, ["GEJ"], ct_cohort / "in/a.mrk.json")
    assert run_batch(ct_cohort).rows[0]["given_landmarks"] == "GEJ"


@pytest.fixture
def mesh_cohort(model, tmp_path):
    (tmp_path / "in").mkdir()
    write_vtp(make_example_surface(model), tmp_path / "in/007.vtp")
    (tmp_path / "in/=bad.stl").write_bytes(b"x")
    run_batch(tmp_path)
    return tmp_path


def test_added_columns_are_preserved_by_case(mesh_cohort, monkeypatch):
    table = mesh_cohort / "out/results.csv"
    # As a spreadsheet saves it: reordered, with semicolons and without leading zeros.
    table.write_text("case;folder;input;group\n=bad;;=bad.stl;y\n7;7;007.vtp;x\n")
    edited_content = table.read_bytes()
    (mesh_cohort / "in/0.stl").write_bytes(b"x")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner.BatchSummary, "write_table_and_report", raise_interrupt)
        run_batch(mesh_cohort)
    for components in (8, 5):
        assert run_batch(mesh_cohort, components=components).added_columns == ["group"]
        assert [row["group"] for row in read_csv_rows(table)] == ["", "x", "y"]
    assert "beta_8" not in read_csv_rows(table)[0]
    assert [path.read_bytes() for path in table.parent.glob("*edited*")] == [edited_content]


@pytest.mark.parametrize("argument_index", [0, 1])
def test_locked_table_is_reported_with_its_path(argument_index, mesh_cohort, monkeypatch, capsys):
    """Windows refuses to rename an open file (argument 0), or to replace one (argument 1)."""
    replace = Path.replace

    def replace_unless_open(*paths):
        if (
            paths[argument_index].name == "results.csv"
            and paths[argument_index].parent == output_directory
        ):
            raise PermissionError(errno.EACCES, "Access is denied", paths[0], None, paths[1])
        return replace(*paths)

    output_directory = mesh_cohort / "out"
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    (mesh_cohort / "in/=bad.stl").unlink()
    assert (
        run_command(
            "batch", mesh_cohort / "in", "-o", output_directory, "--components", 8, "--no-refine"
        )
        == 2
    )
    message = capsys.readouterr().err
    assert f"{output_directory / 'results.csv'}: " in message
    assert "Access is denied" in message
    assert json.loads((output_directory / "007/fit.json").read_text())["verdict"] == "good"


def test_added_value_never_moves_to_another_patient():
    def make_row(directory, **cells):
        return {"case": "stomach", "input": "stomach.nii", "folder": directory, **cells}

    edited_rows = [make_row("stomach", group="a"), make_row("stomach~2", group="b")]
    for directory in ("stomach~3", ""):
        rows = merge_added_columns(
            [make_row("stomach"), make_row(directory)], ["group"], edited_rows
        )
        assert [row["group"] for row in rows] == ["a", ""]
    assert (
        merge_added_columns([make_row("stomach~3")], ["group"], edited_rows[:1])[0]["group"] == ""
    )


def test_correction_after_an_interrupted_write_is_kept(ct_cohort, example_mask, monkeypatch):
    run_batch(ct_cohort)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(case_storage, "write_files", raise_interrupt)
        run_batch(ct_cohort, components=9)
    corrected = write_corrected_mask(ct_cohort, example_mask)
    run_batch(ct_cohort)
    assert (ct_cohort / "out/a/stomach.seg.nrrd").read_bytes() == corrected
    assert not list(ct_cohort.rglob("*edited*"))


def test_series_hash_ignores_sidecar_files(tmp_path):
    (tmp_path / "1.dcm").write_bytes(b"slice")
    expected_hash = hash_input(tmp_path)
    for name in (".DS_Store", "points.mrk.json", "notes.txt"):
        (tmp_path / name).write_bytes(b"x")
    assert hash_input(tmp_path) == expected_hash


def test_confirmation_of_a_listed_mask_lasts(example_mask, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.seg.nrrd").write_bytes(serialize_mask(*example_mask, "a.seg.nrrd", True))
    results = [run_batch(tmp_path, confirmed=confirmed) for confirmed in (False, True, False)]
    assert [result.rows[0]["verdict"] for result in results] == ["check", "good", "good"]
    assert results[2].reused_count == 1


def test_own_column_is_renamed_in_failed_rows_too(mesh_cohort):
    table = mesh_cohort / "in/cases.csv"
    table.write_text("input,volume_ml\n007.vtp,1\n=bad.stl,2\n")
    settings = BatchSettings.from_options(components=8, refine=False)
    with open_local_executor() as executor:
        rows = runner.run_batch(table, mesh_cohort / "out", settings, executor).rows
    assert [row["volume_ml (yours)"] for row in rows] == ["1", "2"]
    assert "volume_ml" not in rows[1]


def test_record_of_mask_depends_on_its_ct(tmp_path):
    (tmp_path / "mask.nii").write_bytes(b"mask")
    case = CaseFiles("a", tmp_path / "mask.nii", ct_path=tmp_path / "ct.nii")
    records = []
    for content in (b"first", b"second"):
        case.ct_path.write_bytes(content)
        records.append(CaseRecord.from_case(case))
    assert not records[0].is_up_to_date(records[1], tmp_path)
    assert records[0].input_hash == records[1].input_hash
