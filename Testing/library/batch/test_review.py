"""Review decisions, corrections and raters' annotations, from the batch to their consumers."""

import numpy as np
import pytest

from stomach_ssm import measure_agreement
from stomach_ssm.annotation.raters import Rater
from stomach_ssm.annotation.record import Annotation
from stomach_ssm.annotation.reviewed_cases import read_reviewed_cases
from stomach_ssm.batch import runner
from stomach_ssm.batch.settings import BatchSettings
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.evaluation.curves import evaluate_model
from stomach_ssm.io.case_discovery import list_segmented_cases
from stomach_ssm.io.markups import read_markups
from stomach_ssm.io.tables import serialize_csv
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.statistics.cohort import read_study_cases
from stomach_ssm.training.cohort import OrganLabels, read_cohort
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import read_csv_rows, write_vtp


def run_batch(directory, source="in", **options):
    settings = BatchSettings.from_options(components=8, refine=False)
    with open_local_executor() as executor:
        return runner.run_batch(
            directory / source, directory / "out", settings, executor, **options
        )


def edit_results(directory, case_name, **cells):
    rows = read_csv_rows(path := directory / "out/results.csv")
    path.write_bytes(
        serialize_csv([row | cells if row["case"] == case_name else row for row in rows])
    )


def get_decisions(directory):
    return {case.name: case.decision.action for case in read_reviewed_cases(directory / "out")}


def read_training_cases(directory):
    with open_local_executor() as executor:
        cohort = read_cohort(directory / "in", OrganLabels(), executor, min_case_count=0)
    return {case.name: case for case in cohort.cases}


def write_annotation(directory, rater_name, case_name, annotation):
    rater = Rater.from_name(rater_name, directory / "in/annotations")
    rater.save_last_case(case_name)
    rater.write_annotation(case_name, annotation)


def scale_surface(surface, factor):
    return surface.with_vertices(factor * surface.vertices)


@pytest.fixture
def study(example_surface, tmp_path):
    """The case `a` is good, and `b` is flagged for its size."""
    (tmp_path / "in").mkdir()
    write_vtp(example_surface, tmp_path / "in/a.vtp")
    write_vtp(scale_surface(example_surface, 0.58), tmp_path / "in/b.vtp")
    return tmp_path


def test_decisions_are_honored_until_the_input_changes(study, model):
    def list_used_cases():
        cases = read_study_cases(study / "out", model.anatomy)
        analyzed = [case.name for case in cases if not case.get_exclusion_reason([], False)]
        assert analyzed == list(read_training_cases(study))
        return analyzed

    assert [row["verdict"] for row in run_batch(study).rows] == ["good", "check"]
    assert list_used_cases() == ["a"]
    edit_results(study, "a", review="exclude")
    with assert_input_error("missing_exclusion_reason"):
        run_batch(study)
    edit_results(study, "a", review_reason="motion")
    edit_results(study, "b", review="Accept")
    assert list_used_cases() == ["b"]
    result = run_batch(study)
    assert (result.reused_count, result.rows[0]["review_reason"]) == (2, "motion")
    assert list_used_cases() == ["b"]
    assert run_command("compare", study / "out/a", study / "out/b", "-o", study / "change") == 2

    write_vtp(make_example_surface(model, 3), study / "in/a.vtp")
    assert "a" in read_training_cases(study)
    result = run_batch(study)
    assert (result.reused_count, result.lapsed_case_names) == (1, ["a"])
    assert list_used_cases() == ["a", "b"]
    edit_results(study, "b", review="")
    assert list_used_cases() == ["a"]


def test_unchanged_cell_never_renews_a_decision(study, example_surface, capsys):
    table = study / "in/cases.csv"
    table.write_text("case,input,Review\na,a.vtp,\nb,b.vtp,accept\n")
    assert run_batch(study, table).rows[1]["review"] == "accept"
    write_vtp(scale_surface(example_surface, 0.57), study / "in/b.vtp")
    for _ in range(2):
        assert run_batch(study, table).rows[1]["review"] == ""
    assert run_command("review", study / "out") == 0
    assert "b: check; accept (lapsed)" in capsys.readouterr().out
    assert run_command("review", study / "out", "--exclude", "a", "x", "--reason", "gas") == 2
    assert run_command("review", study / "out", "--exclude", "b", "--reason", "gas") == 0
    run_batch(study, table)
    assert get_decisions(study) == {"a": "", "b": "exclude"}


def test_correction_replaces_the_input(study, example_surface, model):
    run_batch(study)
    assert run_command("review", study / "out", "--correct", "b") == 0
    write_vtp(scale_surface(example_surface, 1.1), study / "out/b/corrected.vtp")
    assert list(read_training_cases(study)) == ["a"]
    result = run_batch(study)
    assert (result.reused_count, result.rows[1]["verdict"]) == (1, "good")
    assert get_decisions(study) == {"a": "", "b": ""}
    assert read_training_cases(study)["b"].volume_ml == pytest.approx(
        1.1**3 * example_surface.volume_ml, rel=0.01
    )
    write_vtp(make_example_surface(model, 3), study / "in/b.vtp")
    assert "input has changed" in run_batch(study).rows[1]["messages"]


def test_removed_and_renamed_cases_keep_their_data(study):
    def run_table(name, *rows):
        (study / "in" / name).write_text("\n".join(["case,input", *rows]))
        return run_batch(study, f"in/{name}")

    run_table("all.csv", "a,a.vtp", "b,b.vtp")
    edit_results(study, "b", review="accept", group="x")
    assert run_table("fewer.csv", "a,a.vtp").reused_count == 1
    for name in ("b", "renamed"):
        result = run_table("all.csv", "a,a.vtp", f"{name},b.vtp")
        assert result.reused_count == 2
        assert [result.rows[1][key] for key in ("folder", "review", "group")] == [
            name,
            "accept",
            "x",
        ]


def test_batch_uses_the_annotations(study, true_landmarks, example_surface):
    positions = {"Ann": true_landmarks["GEJ"] + [1, 0, 0], "Bo": true_landmarks["GEJ"] - [2, 0, 0]}
    write_vtp(example_surface, study / "in/b.vtp")
    run_batch(study)
    for name, position in positions.items():
        write_annotation(study, name, "a", Annotation({"GEJ": position}, {"GEJ": "blind"}))
    write_annotation(study, "Bo", "b", Annotation(rejection_reason="bowel attached"))

    def read_gej():
        return read_markups(study / "out/a/landmarks.mrk.json", include_proposals=False)[0]["GEJ"]

    row = run_batch(study).rows[1]
    assert row["verdict"] == "check" and "bowel attached" in row["messages"]
    mean_gej = read_gej()
    assert compute_max_distance(mean_gej, np.mean(list(positions.values()), axis=0)) < 1
    assert run_batch(study, rater="Ann").rows[1]["verdict"] == "good"
    assert compute_max_distance(read_gej(), mean_gej) > 0.3
    with assert_input_error("unknown_rater", "Ann, Bo"):
        run_batch(study, rater="Cy")

    raters, proposals = measure_agreement(study / "in")
    assert (raters.basis, raters.mean_mm) == ("blind", pytest.approx(3))
    assert (proposals.basis, proposals.pair_count) == ("proposal_blind", 2)
    assert run_command("agreement", study / "in", "--no-proposals", "-o", study, "--jobs", 1) == 0
    assert read_csv_rows(study / "agreement.csv")[0]["statistic"] == "Euclidean distance in mm"


def test_build_refuses_an_unfinished_dataset(tmp_path, capsys):
    (tmp_path / "dataset.json").write_text("{}")
    assert run_command("build", "--synthetic", tmp_path, "-o", tmp_path / "m.npz", "--jobs", 1) == 2
    assert "unfinished" in capsys.readouterr().err


def test_evaluation_explains_each_flagged_case(study, model):

    with open_local_executor() as executor:
        cases = list_segmented_cases(study / "in")[1:]
        evaluation = evaluate_model(model.truncate(2), cases, OrganLabels(), executor)
    (row,) = evaluation.make_case_rows()
    assert row["verdict"] != "good" and "unusual for an adult" in row["problem"]
    assert row["problem"] in evaluation.format_warnings()[0]
