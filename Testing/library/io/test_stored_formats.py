"""Files written by earlier releases load completely, and are rewritten with the same keys.

A round trip alone passes after any rename, so each test compares with a stored file or a literal.
"""

import io
import json
import shutil
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from stomach_ssm import Generator, Subject, read_model, write_model, write_results
from stomach_ssm.annotation.raters import Rater, list_raters
from stomach_ssm.fitting.serialization import deserialize_fit, serialize_fit
from stomach_ssm.io.case_record import CaseRecord
from stomach_ssm.io.datasets import read_journal, read_shape, read_shape_array
from stomach_ssm.io.markups import read_markups
from stomach_ssm.synthesis.presets import read_preset
from support.assertions import compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows

pytestmark = pytest.mark.numpy1

SPECIMENS = Path(__file__).parents[2] / "data"
SPECIMENS_0_2_0 = SPECIMENS / "0.2.0"
DESIGN = {
    "greater_curvature_cm": 36.0,
    "lesser_curvature_cm": 14.0,
    "volume_ml": 360.0,
    "fundus_scale": 1.1,
}


def load_json(path):
    return json.loads(path.read_bytes())


def collect_key_paths(document, prefix=""):
    """Return the path of every key in a JSON document; the items of a list share one path."""
    if isinstance(document, list):
        return {path for item in document for path in collect_key_paths(item, prefix)}
    if not isinstance(document, dict):
        return set()
    return {
        path
        for key, value in document.items()
        for path in (f"{prefix}/{key}", *collect_key_paths(value, f"{prefix}/{key}"))
    }


def assert_keys_kept(stored_path, rewritten_path):
    """Keys and columns may be added, but none may be dropped or renamed."""
    stored, rewritten = (
        set(read_csv_rows(path)[0]) if path.suffix == ".csv" else collect_key_paths(load_json(path))
        for path in (stored_path, rewritten_path)
    )
    assert stored
    assert stored - rewritten == set()


def assert_contains(actual, expected):
    """Every key of the JSON document `expected` has the same value in `actual`."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def assert_archive_kept(stored_file, rewritten_file):
    with np.load(stored_file) as stored, np.load(rewritten_file) as rewritten:
        for name, expected in stored.items():
            if expected.dtype.kind == "U":
                document = json.loads(str(expected))
                del document["format_version"]
                assert_contains(json.loads(str(rewritten[name])), document)
            else:
                np.testing.assert_array_equal(rewritten[name], expected, err_msg=name)


@pytest.mark.parametrize(
    ("name", "digest_prefix", "component_count", "residual_variance_mm2", "detector_labels"),
    [
        ("0.1.0/model.npz", "bc4a409823eb", 4, 249388.057, ["GEJ", "Pylorus"]),
        ("0.2.0/model.npz", "9eec1e912cad", 4, 262715.641, ["GEJ", "Pylorus"]),
        ("0.1.0/template.npz", "aef9cd030185", 0, 0, []),
        ("0.2.0/template.npz", "aef9cd030185", 0, 0, []),
    ],
)
def test_model_file_round_trip(
    name, digest_prefix, component_count, residual_variance_mm2, detector_labels, tmp_path
):
    model = read_model(SPECIMENS / name)
    assert (model.digest[:12], model.component_count) == (digest_prefix, component_count)
    assert model.residual_variance_mm2 == pytest.approx(residual_variance_mm2)
    assert list(model.landmark_detectors) == detector_labels
    assert model.anatomy.landmark_vertices["Incisura"] == 719
    write_model(model, tmp_path / "copy.npz")
    assert_archive_kept(SPECIMENS / name, tmp_path / "copy.npz")


def test_model_training_statistics_load():
    statistics = read_model(SPECIMENS_0_2_0 / "model.npz").training_statistics
    assert statistics.get_quantile("volume_ml", 50) == pytest.approx(345.149)
    assert statistics.specificity_modes[:3] == [1, 2, 3]
    assert statistics.specificity_mm[0] == pytest.approx(2.190977)
    assert (len(statistics.fingerprints), statistics.fingerprints[0]) == (193, "0278d6378765ff37")
    assert statistics.mode_descriptions[0] == "larger, fuller body"


def test_template_rig_loads():
    rig = read_model(SPECIMENS_0_2_0 / "template.npz").rig
    assert rig.spine[0] == pytest.approx([-26.273526, -73.610249, 33.368574])
    assert rig.joints[0] == pytest.approx([-23.526783, -57.659847, 28.501297])
    assert rig.weights.shape == (3424, 23)


@pytest.mark.parametrize(("version", "volume_ml"), [("0.1.0", 392.032849), ("0.2.0", 344.940345)])
def test_fit_directory_loads(version, volume_ml, model):
    directory = SPECIMENS / version / "fit"
    subject = Subject.from_directory(directory, model.anatomy)
    (finding,) = subject.findings
    assert (finding.code, finding.severity) == ("unknown_landmarks", "note")
    assert finding.message.startswith("Not used: 'Other'.")
    assert subject.verdict == "good"
    assert subject.measurements["volume_ml"] == pytest.approx(volume_ml)
    assert subject.surface.volume_ml == pytest.approx(volume_ml, rel=0.01)
    assert len(read_markups(directory / "landmarks.mrk.json")[0]) == 5
    assert list(read_markups(directory / "landmarks.mrk.json", include_proposals=False)[0]) == [
        "GEJ"
    ]


def test_new_fit_directory_has_stored_keys(tmp_path):
    points = [{"label": "Other", "position": [0, 0, 0]}]
    points += load_json(SPECIMENS_0_2_0 / "fit/landmarks.mrk.json")["markups"][0]["controlPoints"][
        :1
    ]
    landmarks_path = tmp_path / "given.mrk.json"
    landmarks_path.write_text(json.dumps({"markups": [{"controlPoints": points}]}))
    output = tmp_path / "fit"
    assert (
        run_command(
            "fit",
            SPECIMENS_0_2_0 / "cases/first.nii.gz",
            "--landmarks",
            landmarks_path,
            "-o",
            output,
        )
        == 0
    )
    for stored_path in SPECIMENS.glob("*/fit/*.json"):
        assert_keys_kept(stored_path, output / stored_path.name)


def test_fit_record_round_trip(tmp_path):
    fit = deserialize_fit((SPECIMENS_0_2_0 / "fit_record.npz").read_bytes())
    assert fit.beta == pytest.approx([-0.09818364, 0.27285976, 0.73616413, -0.04521211])
    assert astuple(fit.distances) == pytest.approx(
        (1.8009955, 1.7193700, 1.8826211, 4.3555967, 7.6914893)
    )
    assert fit.refined_distances.p95_mm == pytest.approx(0.4761769)
    assert (fit.verdict, [finding.code for finding in fit.findings]) == ("check", ["cut_off"])
    assert (list(fit.scan.landmarks), fit.scan.is_truncated) == (["Pylorus"], True)
    assert fit.completion.volume_interval_ml == pytest.approx((310.220739, 392.594680))
    assert fit.shape_outlier.score == pytest.approx(0.5342769)
    assert_archive_kept(SPECIMENS_0_2_0 / "fit_record.npz", io.BytesIO(serialize_fit(fit)))
    write_results(fit, tmp_path)
    assert load_json(tmp_path / "fit.json")["distances"]["model"]["max_mm"] == pytest.approx(
        7.6914893
    )


@pytest.mark.parametrize(
    ("version", "gej_position"),
    [("0.1.0", [-22.7, -11.0, -81.4]), ("0.2.0", [-22.7, -12.7, -85.9])],
)
def test_annotation_round_trip(version, gej_position, tmp_path):
    (rater,) = list_raters(SPECIMENS / version / "annotations")
    assert (rater.name, rater.last_case) == ("Rater 1", "rejected")
    accepted, rejected = map(rater.read_annotation, rater.annotated_cases)
    assert list(accepted.origins.values()) == ["blind", "placed", "confirmed", "proposed", "placed"]
    assert accepted.landmarks["GEJ"] == pytest.approx(gej_position)
    assert (accepted.has_seen_proposals, accepted.rejection_reason) == (True, "")
    assert (rejected.has_seen_proposals, rejected.rejection_reason) == (False, "Cut off")
    copy = Rater.from_name("Rater 1", tmp_path)
    copy.write_annotation("accepted", accepted)
    copy.write_annotation("rejected", rejected)
    copy.save_last_case("rejected")
    for name in ("accepted.mrk.json", "rejected.mrk.json", "rater.json"):
        assert_contains(
            load_json(tmp_path / "Rater_1-ecbc3b14" / name), load_json(rater.directory / name)
        )


def test_sleeve_has_stored_keys_and_settings(tmp_path):
    options = "--bougie", 40, "--from-pylorus", 45, "--gej-clearance", 12
    assert run_command("sleeve", SPECIMENS_0_2_0 / "fit", *options, "-o", tmp_path) == 0
    assert_keys_kept(SPECIMENS_0_2_0 / "sleeve/sleeve.json", tmp_path / "sleeve.json")
    summary = load_json(tmp_path / "sleeve.json")
    assert_contains(summary["settings"], {"bougie_fr": 40, "pylorus_mm": 45, "gej_mm": 12})


def test_comparison_has_stored_keys(tmp_path):
    assert (
        run_command("compare", SPECIMENS_0_2_0 / "fit", SPECIMENS / "0.1.0/fit", "-o", tmp_path)
        == 0
    )
    for name in ("comparison.json", "changes.csv"):
        assert_keys_kept(SPECIMENS_0_2_0 / "comparison" / name, tmp_path / name)
    change = load_json(tmp_path / "comparison.json")["changes"][0]
    assert (change["first"], change["second"]) == pytest.approx((344.940345, 392.032849))


def test_case_record_round_trip():
    record = CaseRecord.from_directory(SPECIMENS_0_2_0 / "batch/P_1")
    hashes = record.source_hash, record.content_hash, record.settings_hash
    assert [value[:8] for value in hashes] == ["cd606622", "47e8aee2", "bf776360"]
    assert record.file_checksums["model.vtp"] == 151050870
    assert record.result_row["refined_p95_mm"] == pytest.approx(0.5112178)
    stored = load_json(SPECIMENS_0_2_0 / "batch/P_1/case.json")
    del stored["format_version"]
    assert_contains(json.loads(record.to_bytes()), stored)


def test_stored_batch_keeps_case_directories(tmp_path):
    for name in ("cases", "batch"):
        shutil.copytree(SPECIMENS_0_2_0 / name, tmp_path / name)
    table, output = tmp_path / "cases/cases.csv", tmp_path / "batch"
    # In reverse order, the cases would swap directories if their records were not read.
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *reversed(rows)]))
    assert run_command("batch", table, "--jobs", 1, "-o", output) == 0
    directories = [(row["case"], row["folder"]) for row in read_csv_rows(output / "results.csv")]
    assert directories == [("P?1", "P_1~2"), ("P:1", "P_1")]
    for name in ("batch.json", "P_1/case.json", "results.csv"):
        assert_keys_kept(SPECIMENS_0_2_0 / "batch" / name, output / name)


def test_preset_round_trip():
    preset = read_preset(SPECIMENS_0_2_0 / "preset.json")
    assert (preset.ranges["volume_ml"], preset.ranges["insufflation"]) == ((300, 500), (0.25, 0.25))
    assert preset.design == DESIGN
    assert_contains(json.loads(preset.to_json()), load_json(SPECIMENS_0_2_0 / "preset.json"))


def test_stored_design_has_its_dimensions():
    stomach = Generator().make(**read_preset(SPECIMENS_0_2_0 / "preset.json").design)
    assert tuple(stomach.dimensions) == pytest.approx((36, 14, 360), rel=0.02)


def test_dataset_loads():
    directory, faces = (
        SPECIMENS_0_2_0 / "dataset",
        read_model(SPECIMENS_0_2_0 / "template.npz").anatomy.faces,
    )
    rows = [entry["row"] for entry in read_journal(directory).values()]
    assert [row["volume_ml"] for row in rows] == pytest.approx([425.0191, 454.0282])
    shapes = read_shape_array(directory / "shapes.npz", faces)
    assert shapes.shape == (2, 3424, 3)
    assert compute_max_distance(read_shape(directory, rows[1], faces), shapes[1]) == 0
    gej_position = [-rows[1]["GEJ_L_mm"], -rows[1]["GEJ_P_mm"], rows[1]["GEJ_S_mm"]]
    assert compute_max_distance(shapes[1, 1400], gej_position) < 1e-3


def test_regenerated_dataset_has_stored_keys(tmp_path):
    stored = SPECIMENS_0_2_0 / "dataset"
    options = "-n", 2, "--seed", 7, "--format", "npz", "--jobs", 1
    assert (
        run_command("generate", "--preset", stored / "dataset.json", *options, "-o", tmp_path) == 0
    )
    assert_keys_kept(stored / "dataset.json", tmp_path / "dataset.json")
    stored_row, new_row = (read_csv_rows(path / "shapes.csv")[0] for path in (stored, tmp_path))
    # Two columns were renamed, so that shape_type is a type's name, as in results.csv.
    assert set(stored_row) - set(new_row) == {"nearest_type"}
    assert new_row["shape_type"] == stored_row["nearest_type"]
    assert new_row["target_shape_type"] == stored_row["shape_type"]
    assert load_json(tmp_path / "dataset.json")["ranges"]["volume_ml"] == [300, 500]
    stored_keys, new_keys = (
        collect_key_paths(read_journal(path)[0]) for path in (stored, tmp_path)
    )
    assert stored_keys - new_keys == set()
