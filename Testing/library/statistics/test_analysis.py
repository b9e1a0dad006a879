"""Linear models of a cohort, against statsmodels, nilearn and planted effects."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PIL import Image
from scipy.stats import ttest_ind, ttest_rel
from statsmodels.stats.anova import anova_lm

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm.core.findings import Finding
from stomach_ssm.statistics.analysis import analyze
from stomach_ssm.statistics.design import Design
from stomach_ssm.statistics.formula import Formula
from stomach_ssm.statistics.permutation import draw_permutations, run_permutation_tests
from stomach_ssm.statistics.shape_tests import AlignedShapes
from stomach_ssm.statistics.strata import build_strata
from support.assertions import assert_input_error, get_finding_codes
from support.cohorts import add_bulge, make_subject, write_batch
from support.commands import run_command
from support.files import read_csv_rows

CASE_COUNT = 36


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    is_treated = np.arange(CASE_COUNT) >= 16
    return pd.DataFrame(
        {
            "group": np.where(is_treated, "treated", "control"),
            "age": (rng.normal(50, 10, CASE_COUNT) + 8 * is_treated).round(1),
            "sex": rng.choice(["F", "M"], CASE_COUNT),
            "site": rng.choice(["A", "B", "C"], CASE_COUNT),
            "patient": [f"p{index // 2}" for index in range(CASE_COUNT)],
            "visit": ["first", "second"] * (CASE_COUNT // 2),
        },
        [f"c{index}" for index in range(CASE_COUNT)],
    )


@pytest.fixture(scope="module")
def subjects(model, table):
    rng = np.random.default_rng(1)
    betas = 0.5 * rng.standard_normal((CASE_COUNT, 30))
    betas[:, 0] += 0.05 * (table["age"].to_numpy() - 54)
    return {
        name: make_subject(model, model.instance(beta))
        for name, beta in zip(table.index, betas, strict=True)
    }


def run_analysis(subjects, table, formula, **options):
    options = {"permutations": 199, **options}
    return analyze(subjects, formula, covariates=table.to_dict("index"), **options)


def get_row(analysis, outcome, term):
    (row,) = (row for row in analysis.rows if (row["outcome"], row["term"]) == (outcome, term))
    return row


def build_test_strata(table, formula, subject_indices):
    rows = table.astype(str).to_dict("records")
    design = Design.from_rows(Formula.from_text(formula, table.columns), rows)
    return design, build_strata(design, subject_indices)


def test_measurement_results_equal_statsmodels(subjects, table):
    analysis = run_analysis(subjects, table, "group + log(age) + site")
    for name, values in analysis.measurements.items():
        expected = smf.ols("y ~ group + np.log(age) + site", table.assign(y=values)).fit()
        for term, column in (("group", "group[T.treated]"), ("log(age)", "np.log(age)")):
            row = get_row(analysis, name, term)
            assert [row[key] for key in ("estimate", "ci_low", "ci_high", "p")] == pytest.approx(
                [
                    expected.params[column],
                    *expected.conf_int().loc[column],
                    expected.pvalues[column],
                ]
            )
            assert row["p"] <= row["p_adjusted"] <= len(analysis.measurements) * row["p"] + 1e-12
        estimates = {
            row["contrast"]: row["estimate"]
            for row in analysis.contrast_rows
            if row["outcome"] == name
        }
        assert estimates["C minus B"] == pytest.approx(
            expected.params["site[T.C]"] - expected.params["site[T.B]"]
        )


def test_interactions_have_type_two_tests(subjects, table):
    analysis = run_analysis(subjects, table, "group * age + site * sex")
    data = table.assign(y=analysis.measurements["volume_ml"])
    expected = anova_lm(smf.ols("y ~ group * age + site * sex", data).fit(), typ=2)
    error_ss = expected["sum_sq"]["Residual"]
    for term, (term_ss, term_df, f, p) in expected.drop("Residual").iterrows():
        row = get_row(analysis, "volume_ml", term)
        assert [row[key] for key in ("term_df", "f", "p", "effect_size")] == pytest.approx(
            [term_df, f, p, term_ss / (term_ss + error_ss)]
        )


def test_repeated_visits_are_tested_in_their_stratum(subjects, table):
    # Age rises with the visit, but is a property of the patient.
    ages = np.repeat(table["age"].to_numpy()[::2], 2) + np.tile([0, 1], CASE_COUNT // 2)
    analysis = run_analysis(subjects, table.assign(age=ages), "visit + age", subject="Patient")
    first, second = analysis.measurements["volume_ml"].reshape(-1, 2).T
    row, expected = get_row(analysis, "volume_ml", "visit"), ttest_rel(second, first)
    assert [row["p"], row["ci_low"], row["ci_high"]] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert get_row(analysis, "shape", "age")["stratum"] == "between"

    analysis = run_analysis(subjects, table, "group * visit", subject="patient")
    for term, values in (("group", (first + second) / 2), ("group:visit", second - first)):
        expected_p = ttest_ind(values[:8], values[8:]).pvalue
        assert get_row(analysis, "volume_ml", term)["p"] == pytest.approx(expected_p)
    assert get_finding_codes(run_analysis(subjects, table, "visit")) == {"repeated_subjects"}


def test_vertex_tests_agree_with_nilearn(subjects, table):
    nilearn = pytest.importorskip("nilearn.mass_univariate")
    shapes = AlignedShapes.from_surfaces([subject.surface for subject in subjects.values()])
    effect = run_analysis(subjects, table, "age + group", permutations=3000).effect_maps["age"]
    expected = nilearn.permuted_ols(
        table[["age"]].to_numpy(),
        shapes.compute_normal_offsets().astype(float),
        (table[["group"]] == "treated").to_numpy(float),
        n_perm=3000,
        random_state=0,
    )
    signed_t = np.sign(effect.estimate_mm) * np.sqrt(effect.f)
    assert signed_t == pytest.approx(expected["t"][0], abs=1e-3)
    assert effect.p_adjusted == pytest.approx(10 ** -expected["logp_max_t"][0], abs=0.04)
    assert effect.is_significant.any()


def test_permutation_tests_equal_refitting_each_permutation(table):
    rng = np.random.default_rng(0)
    values, subject_indices = rng.standard_normal((CASE_COUNT, 6)), np.arange(CASE_COUNT) // 3
    design, (stratum,) = build_test_strata(table, "age + site", subject_indices)
    test = run_permutation_tests(stratum, values, values, 99, np.random.default_rng(1))["site"]
    permutations = draw_permutations(subject_indices, 99, np.random.default_rng(1))
    assert (subject_indices[permutations] == subject_indices).all()

    def compute_residuals(matrix, outcomes):
        return outcomes - matrix @ np.linalg.lstsq(matrix, outcomes, rcond=None)[0]

    full = np.hstack([np.eye(12)[subject_indices], design.matrix[:, 1:]])
    residuals = compute_residuals(full[:, :13], values)
    samples = [residuals, *(residuals[np.argsort(order)] for order in permutations)]
    reduced_ss, error_ss = (
        np.array([(compute_residuals(matrix, sample) ** 2).sum(axis=0) for sample in samples])
        for matrix in (full[:, :13], full)
    )
    ratios, joint_ratios = reduced_ss / error_ss, reduced_ss.sum(axis=1) / error_ss.sum(axis=1)
    assert test.p_adjusted == pytest.approx((ratios.max(axis=1)[:, None] >= ratios[0]).mean(axis=0))
    assert test.joint_p == pytest.approx((joint_ratios >= joint_ratios[0]).mean())


@pytest.mark.parametrize("visit_count", [1, 2])
def test_family_wise_error_rate_with_a_confounder(model, table, visit_count):
    rng, subject_indices = np.random.default_rng(0), np.arange(CASE_COUNT) // visit_count
    _, strata = build_test_strata(table, "group + age + visit", subject_indices)
    rejections = []
    for _ in range(500):
        betas = rng.standard_normal((CASE_COUNT, 30))
        betas = betas[subject_indices] + 0.5 * rng.standard_normal(betas.shape)
        betas[:, 0] += 0.1 * table["age"].to_numpy()
        values = betas @ model.basis_matrix[::200, :30].T
        tests = {}
        for stratum in strata:
            tests |= run_permutation_tests(stratum, values, values, 99, rng)
        rejections += [
            [tests[name].p_adjusted.min() <= 0.05, tests[name].joint_p <= 0.05]
            for name in ("group", "visit")
        ]
    assert np.mean(rejections, axis=0) == pytest.approx([0.05, 0.05], abs=0.02)


def test_planted_bulge_is_found_in_place(model, table):
    rng, surfaces = np.random.default_rng(0), []
    for beta in 0.7 * rng.standard_normal((CASE_COUNT // 2, 30)):
        first, second = (model.instance(beta + 0.1 * rng.standard_normal(30)) for _ in range(2))
        surfaces += [first, add_bulge(model, second, 3)]
    subjects = {
        name: make_subject(model, apply_pose(surface, sample_random_pose(index)))
        for index, (name, surface) in enumerate(zip(table.index, surfaces, strict=True))
    }
    analysis = run_analysis(subjects, table, "visit + group", subject="patient")
    effect = analysis.effect_maps["visit"]
    distances_mm = np.linalg.norm(model.mean - model.mean[50], axis=1)
    assert effect.estimate_mm[50] == pytest.approx(3, abs=0.6)
    assert effect.is_significant[distances_mm < 10].all()
    assert not effect.is_significant[distances_mm > 35].any()
    first, second = analysis.predictions["visit"].vertices
    assert (second - first)[50] @ analysis.mean_surface.normals[50] == pytest.approx(
        effect.estimate_mm[50], abs=1e-3
    )
    # However the scans lie, the mean is shown supine.
    offsets = (analysis.mean_surface.vertices - model.mean).std(axis=0)
    assert offsets.max() < 4


def test_size_removal_cancels_scaling(model, subjects, table):
    scaled = {
        name: make_subject(model, subject.surface.with_vertices(scale * subject.surface.vertices))
        for (name, subject), scale in zip(subjects.items(), [1, 0.7] * 18, strict=True)
    }
    assert get_row(run_analysis(scaled, table, "visit"), "shape", "visit")["p"] < 0.01
    actual, expected = (
        get_row(run_analysis(cohort, table, "visit", remove_size=True), "shape", "visit")
        for cohort in (scaled, subjects)
    )
    assert actual["effect_size"] == pytest.approx(expected["effect_size"], rel=1e-3)


@pytest.mark.parametrize(
    ("formula", "code", "message"),
    [
        ("group + print(age)", "invalid_formula", "print"),
        ("group + {age}", "invalid_formula", "age"),
        ("age ** 2", "invalid_formula", "square"),
        ("volume_ml ~ group", "invalid_formula", "all outcomes"),
        ("group - 1", "invalid_formula", "1"),
        ("group + (age", "invalid_formula", "misplaced"),
        ("group age", "invalid_formula", "misplaced"),
        ("group +", "invalid_formula", "misplaced"),
        ("age - age", "invalid_formula", "no term"),
        ("", "invalid_formula", "no column"),
        ("height", "missing_column", "height.*group, age"),
        ("age + months + sex", "collinear_terms", "age is collinear with months,"),
        ("group + copy", "collinear_terms", "group is collinear with copy"),
        ("constant", "constant_covariate", "constant"),
        ("mixed", "mixed_covariate", ">89"),
        ("log(sex)", "invalid_transform", "'F'"),
        ("C(site, Z)", "unknown_reference_level", "A, B, C"),
        ("case", "too_few_cases", "case takes 35"),
        ("sparse", "too_few_cases", "Only 3 .*No value for sparse"),
    ],
)
def test_invalid_models_are_refused(subjects, table, formula, code, message):
    table = table.assign(
        months=12 * table["age"],
        copy=table["group"],
        constant=1,
        mixed=[">89", *table["age"][1:]],
        sparse=[1, 2, 3] + [None] * 33,
    )
    with assert_input_error(code, message):
        run_analysis(subjects, table, formula)


def test_command_writes_tables_figures_and_page(model, subjects, table, tmp_path, capsys):
    name = "<b>$x_$ (kg/m²)"
    covariates = table.drop(columns="patient").assign(**{name: table["age"]}).to_dict("index")
    covariates["c1"][name], covariates["c2"][name] = "NA", "51,5"
    covariates["c3"] |= {"review": "exclude", "review_reason": "motion"}
    covariates["c4"] |= {"review": "Accept"}
    flag = (Finding("unusual_shape", "check", ""),)
    flagged = {case: make_subject(model, subjects[case].surface, flag) for case in ("c4", "c5")}
    write_batch(tmp_path, subjects | flagged, covariates)
    command = ["analyze", tmp_path, "-o", output := tmp_path / "out", "--permutations", 99]
    assert run_command(*command, "--formula", f"C(group, treated) + `{name}`") == 0
    assert "Left out c3. Excluded in review: motion." in capsys.readouterr().out
    rows = read_csv_rows(output / "tests.csv")
    assert len({(row["outcome"], row["term"]) for row in rows}) == len(rows) == 2 * 16
    assert {row["n"] for row in rows} == {"33"}
    assert rows[1]["contrast"] == "control minus treated"
    summary = json.loads((output / "analysis.json").read_text())
    assert set(summary["cases_left_out"]) == {"c1", "c3", "c5"}
    page = (output / "analysis.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "Verdict" not in page and "99 Freedman-Lane" in page
    with Image.open(output / "effect_group.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)

    assert run_command(*command, "--formula", "site") == 2
    assert run_command(*command, "--formula", "site", "--overwrite", "--no-figures") == 0
    assert not list(output.glob("*.png"))
    assert run_command("compare", tmp_path, "--by", "site", "-o", output, "--overwrite") == 0
    assert {path.name for path in output.glob("*.[ps][nv]g")} == {
        "effect_site.png",
        "predicted_site.png",
        "measurements_site.svg",
    }
