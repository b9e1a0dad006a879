"""Paired and group comparisons."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import Scan, Subject, compare_fits, compare_groups, fit, write_results
from stomach_ssm.core.findings import Finding
from support.assertions import assert_input_error, get_finding_codes
from support.cohorts import add_bulge, make_subject, write_batch
from support.commands import run_command


def test_paired_displacement_is_invariant_to_pose(example_fit):
    dilated = example_fit.refined.with_vertices(
        example_fit.refined.vertices + 3 * example_fit.refined.normals
    )
    comparison = compare_fits(
        Subject.of(example_fit), Subject.of(fit(Scan(apply_pose(dilated, sample_random_pose(2)))))
    )
    assert np.median(comparison.vertex_arrays["displacement"]) == pytest.approx(3, abs=0.3)
    assert comparison.rows[0]["change"] == pytest.approx(
        dilated.volume_ml - example_fit.refined.volume_ml, rel=0.05
    )
    unrefined = Subject.of(fit(example_fit.scan, refine=False))
    assert get_finding_codes(compare_fits(Subject.of(example_fit), unrefined)) == {
        "different_settings"
    }
    failed = replace(Subject.of(example_fit), findings=(Finding("x", "failed", ""),))
    with assert_input_error("failed_fit", "after"):
        compare_fits(Subject.of(example_fit), failed)


def test_group_difference_is_localized(model):
    rng = np.random.default_rng(0)
    groups = {
        group: {
            str(index): make_subject(
                model,
                apply_pose(
                    add_bulge(model, model.instance(0.5 * rng.standard_normal(30)), amplitude_mm),
                    sample_random_pose(index),
                ),
            )
            for index in range(25)
        }
        for group, amplitude_mm in (("a", 0), ("b", 12))
    }
    comparison = compare_groups(groups)
    arrays = comparison.vertex_arrays
    distances_mm = np.linalg.norm(model.mean - model.mean[50], axis=1)
    assert arrays["displacement"][50] == pytest.approx(12, abs=4)
    assert arrays["p_corrected"][50] < 0.01
    assert (distances_mm[arrays["p_corrected"] <= 0.05] < 35).all()
    assert (comparison.verdict, comparison.is_paired) == (None, False)


def test_batches_with_matching_names_are_paired(model, tmp_path, capsys):
    rng = np.random.default_rng(0)
    surfaces = {f"p{index}": model.instance(rng.standard_normal(10)) for index in range(6)}
    before = {name: make_subject(model, surface) for name, surface in surfaces.items()}
    after = {
        name: make_subject(model, surface.with_vertices(rng.uniform(0.9, 0.92) * surface.vertices))
        for name, surface in list(surfaces.items())[:5]
    }
    batches = (
        write_batch(tmp_path / "before", before, {}),
        write_batch(tmp_path / "after", after, {}),
    )
    assert run_command("compare", *batches, "-o", tmp_path / "out") == 0
    output = capsys.readouterr().out
    assert "Paired groups of 5 and 5" in output and "before/p5" in output
    assert "Verdict" not in output + (tmp_path / "out/comparison.html").read_text(encoding="utf-8")
    summary = json.loads((tmp_path / "out/comparison.json").read_text())
    volumes_ml = ([fits[name].surface.volume_ml for name in after] for fits in (before, after))
    assert summary["changes"][0]["p"] == pytest.approx(ttest_rel(*volumes_ml).pvalue, rel=1e-3)
    assert summary["changes"][0]["p_corrected"] < 0.05
    # Five pairs allow only 32 permutations.
    assert summary["findings"][0]["code"] == "too_few_permutations"
    assert run_command("compare", *batches, "-o", tmp_path / "unpaired", "--unpaired") == 0
    assert "Independent groups of 6 and 5" in capsys.readouterr().out


def test_batch_groups_exclude_flagged_fits(example_fit, tmp_path, capsys):
    flagged = replace(example_fit, findings=(Finding("x", "check", ""),))
    lines = ["case;verdict;folder;Group", "gone;failed;;<b>"]
    for index in range(9):
        write_results(flagged if index == 8 else example_fit, tmp_path / f"-{index}")
        lines.append(f"{index};good;'-{index};{'<b>' if index % 2 else 'x'}")
    (tmp_path / "results.csv").write_text("\n".join(lines))
    assert run_command("compare", tmp_path, "--by", "group", "-o", tmp_path / "out") == 0
    summary = json.loads((tmp_path / "out/comparison.json").read_text())
    assert (summary["group_sizes"], summary["wall"]["significant_share"]) == ([4, 4], 0)
    assert re.search("Left out of <b>.*gone.*Left out of x.*-8", capsys.readouterr().out, re.DOTALL)
    assert "<b>" not in (tmp_path / "out/comparison.html").read_text(encoding="utf-8")


def test_missing_measurements_are_computed_on_load(example_fit, tmp_path):
    write_results(example_fit, tmp_path)
    summary = json.loads((tmp_path / "fit.json").read_text())
    summary["measurements"] = {
        name: summary["measurements"][name] for name in ("volume_ml", "area_cm2")
    }
    (tmp_path / "fit.json").write_text(json.dumps(summary))
    measurements = Subject.from_directory(tmp_path, example_fit.model.anatomy).measurements
    assert measurements.pop("shape_type") == example_fit.measurements["shape_type"]
    assert measurements == pytest.approx(
        {name: example_fit.measurements[name] for name in measurements}, rel=1e-3
    )
    assert len(measurements) == len(example_fit.measurements) - 1
