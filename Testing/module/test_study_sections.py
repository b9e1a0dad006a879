"""The review worklist and the cohort analysis, in the mock application."""

import numpy as np
import pytest
import slicer
from scene_helpers import get_model_points, poll_until

from stomach_ssm.annotation.raters import Rater
from stomach_ssm.annotation.record import Annotation
from stomach_ssm.annotation.reviewed_cases import read_reviewed_cases
from StomachSSMLib.logic.analysis_controller import PREDICTED_SHAPE_ROLE
from StomachSSMLib.mrml.landmark_points import LandmarkPoints
from StomachSSMLib.mrml.parameter_node import CT_ROLE, LANDMARKS_ROLE, STOMACH_ROLE
from support.cohorts import make_subject, write_batch
from support.commands import run_command
from support.files import read_csv_rows


@pytest.fixture
def panel(host):
    open_module, dialogs = host
    widget = open_module()[1]
    widget.panel.dialogs, widget.panel.module = dialogs, widget
    return widget.panel


def wait_for_job(controller):
    poll_until(slicer.app.processEvents, lambda: not controller.job)


def test_worklist_stores_decisions_and_corrections(panel, cases_directory):
    rater, results = (
        Rater.from_name("Ann", cases_directory / "annotations"),
        cases_directory / "out",
    )
    rater.save_last_case("b")
    for name in ("a_stomach", "b"):
        rater.write_annotation(name, Annotation(rejection_reason="doubtful"))
    batch = "batch", cases_directory, "-o", results, "--components", 8, "--no-refine", "--jobs", 1
    assert run_command(*batch) == 0
    volume_ml = float(read_csv_rows(results / "results.csv")[0]["volume_ml"])
    ui, review, store = panel.ui, panel.logic.review, panel.logic.store
    ui.reviewResults.currentPath = str(results)
    ui.reviewButton.click()
    wait_for_job(review)
    panel.refresh_sections()
    assert store.get_node(CT_ROLE).GetName() == "a_stomach"
    assert "doubtful" in ui.reviewStatusLabel.text
    assert not review.find_unsaved_corrections()

    node, segment_id = store.get_node(STOMACH_ROLE), panel.logic.inputs.segment_id
    image = node.GetBinaryLabelmapInternalRepresentation(segment_id)
    image.SetSpacing(*(1.05 * np.array(image.GetSpacing())))
    ui.reviewCorrectButton.click()
    assert [path.name for path in results.glob("*/corrected*")] == ["corrected.seg.nrrd"]
    wait_for_job(review)
    panel.refresh_sections()
    assert store.get_node(CT_ROLE) is None
    LandmarkPoints(store.get_node(LANDMARKS_ROLE)).confirm_proposal("GEJ")
    assert list(review.find_unsaved_corrections()) == ["corrected.mrk.json"]
    ui.reviewExcludeButton.click()
    assert "no reason" in panel.dialogs.errors.pop()
    ui.reviewAcceptButton.click()
    assert [case.decision.action for case in read_reviewed_cases(results)] == ["correct", "accept"]
    ui.reviewButton.click()
    assert store.get_node(STOMACH_ROLE) is None

    assert run_command(*batch) == 0
    corrected, accepted = read_csv_rows(results / "results.csv")
    assert float(corrected["volume_ml"]) == pytest.approx(1.05**3 * volume_ml, rel=0.03)
    assert (corrected["review"], accepted["review"]) == ("", "accept")


def test_slider_moves_the_shape_along_a_covariate(panel, model, tmp_path):
    rng, ages = np.random.default_rng(0), np.linspace(20, 80, 12)
    subjects = {
        f"c{age:.0f}": make_subject(
            model, model.instance([(age - 50) / 20, *0.1 * rng.standard_normal(9)])
        )
        for age in ages
    }
    covariates = {name: {"age": age} for name, age in zip(subjects, ages, strict=True)}
    ui, analysis = panel.ui, panel.logic.analysis
    ui.analysisResults.currentPath = str(write_batch(tmp_path / "batch", subjects, covariates))
    ui.analysisOutput.currentPath = str(tmp_path / "out")
    for formula in ("age +", "age"):
        ui.analysisFormula.text = formula
        ui.analyzeButton.click()
        wait_for_job(analysis)
        panel.refresh_sections()
        assert ('"Formula"' in ui.analysisStatusLabel.text) == (formula == "age +")
    assert (tmp_path / "out/analysis.html").exists()
    for position, age in ((0, 23), (50, 50), (100, 77)):
        ui.analysisSlider.value = position
        assert ui.analysisValue.text == f"age = {age}"
        vertices = get_model_points(panel.logic.store.get_node(PREDICTED_SHAPE_ROLE))
        assert model.project(vertices)[0] == pytest.approx((age - 50) / 20, abs=0.05)
    ui.analysisColoring.target.activated.emit(1)
    ui.clearAnalysisButton.click()
    assert not analysis.is_displayed
