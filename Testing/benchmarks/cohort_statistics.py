"""Error rates, power, speed and memory of `analyze`, on shapes drawn from the model.

Usage: cohort_statistics.py errors | bulge | speed [CASE_COUNT]
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))
from stomach_ssm import bundled_model
from stomach_ssm.statistics.analysis import analyze
from stomach_ssm.statistics.shape_tests import AlignedShapes
from support.cohorts import add_bulge, make_subject

MODEL = bundled_model()
MODE_COUNT = 30
NULL_COHORT_COUNT, POOL_SIZE = 500, 400
# The SD of the change between two visits, in SD of each mode.
VISIT_SD = 0.2


def sample_covariates(betas, rng):
    """Age depends on shape, and group only on age: age confounds a group that has no effect."""
    ages = 55 + 8 * betas[:, 0] + 5 * betas[:, 1] + 6 * rng.standard_normal(len(betas))
    is_treated = ages + 10 * rng.standard_normal(len(ages)) > 55
    return [
        {"age": age, "group": "b" if treated else "a", "sex": rng.choice(["F", "M"])}
        for age, treated in zip(ages, is_treated, strict=True)
    ]


def measure_error_rates(rng):
    betas = rng.standard_normal((POOL_SIZE, MODE_COUNT))
    visit_betas = betas[:, None] + VISIT_SD * rng.standard_normal((POOL_SIZE, 2, MODE_COUNT))
    pool = [[make_subject(MODEL, MODEL.instance(beta)) for beta in pair] for pair in visit_betas]
    for title, formula, patient_count, visit_count, terms in (
        ("40 cases, confounder", "group + age", 40, 1, ["group"]),
        ("20 patients, 2 visits, confounder", "group + age + visit", 20, 2, ["group", "visit"]),
    ):
        rejections = {term: [] for term in terms}
        for seed in range(NULL_COHORT_COUNT):
            patients = rng.choice(POOL_SIZE, patient_count, replace=False)
            subjects, covariates = {}, {}
            for patient, row in zip(patients, sample_covariates(betas[patients], rng), strict=True):
                for visit, index in enumerate(rng.permutation(2)[:visit_count]):
                    subjects[f"{patient}_{visit}"] = pool[patient][index]
                    covariates[f"{patient}_{visit}"] = row | {"patient": patient, "visit": visit}
            analysis = analyze(
                subjects,
                formula,
                covariates=covariates,
                subject="patient",
                permutations=199,
                seed=seed,
            )
            for term in terms:
                shape_p, *p_values = (t.p_adjusted for t in analysis.tests if t.term.name == term)
                vertex_p = analysis.effect_maps[term].p_adjusted.min()
                rejections[term].append(np.array([min(p_values), shape_p, vertex_p]) <= 0.05)
        for term in terms:
            rates = np.mean(rejections[term], axis=0)
            print(
                "{}, {}: measurements {:.1%}, shape {:.1%}, vertices {:.1%}".format(
                    title, term, *rates
                )
            )


def measure_bulge_detection(rng):
    distances_mm = np.linalg.norm(MODEL.mean - MODEL.mean[50], axis=1)
    for title, patient_count, is_paired in (
        ("20 pairs", 20, True),
        ("2,000 independent cases", 1000, False),
    ):
        subjects, covariates = {}, {}
        for patient, beta in enumerate(rng.standard_normal((patient_count, MODE_COUNT))):
            for group in (0, 1):
                noise = rng.standard_normal(MODE_COUNT)
                surface = MODEL.instance(beta + VISIT_SD * noise if is_paired else noise)
                name = f"{patient}_{group}"
                subjects[name] = make_subject(MODEL, add_bulge(MODEL, surface, 3 * group))
                covariates[name] = {"group": group, "patient": patient if is_paired else name}
        effect = analyze(subjects, "group", covariates=covariates, subject="patient").effect_maps[
            "group"
        ]
        significant_mm = distances_mm[effect.is_significant]
        print(
            f"{title}: {effect.estimate_mm[50]:.1f} mm at the center, "
            f"p {effect.p_adjusted[50]:.4f}; peak {distances_mm[effect.f.argmax()]:.0f} mm from "
            f"it; {len(significant_mm)} significant vertices, within "
            f"{significant_mm.max(initial=0):.0f} mm"
        )


def measure_speed(rng, case_count=500):
    betas = rng.standard_normal((case_count, MODE_COUNT))
    rows = sample_covariates(betas, rng)
    subjects = {}
    for index, beta in enumerate(betas):
        # As in a batch's output, the measurements are recorded.
        surface = MODEL.instance(beta)
        measurements = make_subject(MODEL, surface.with_vertices(surface.vertices)).measurements
        subjects[str(index)] = replace(
            make_subject(MODEL, surface), recorded_measurements=measurements
        )
    start_s = time.process_time()
    analysis = analyze(
        subjects, "group + age + sex", covariates=dict(zip(subjects, rows, strict=True))
    )
    own_s = time.process_time() - start_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"analyze, {case_count} cases, 3 terms, all families: {own_s:.1f} s, {peak_mb:.0f} MB")
    if case_count > 500:
        return
    from nilearn.mass_univariate import permuted_ols

    shapes = AlignedShapes.from_surfaces([subject.surface for subject in subjects.values()])
    offsets_mm, matrix = shapes.compute_normal_offsets().astype(float), analysis.design.matrix
    start_s = time.process_time()
    expected = permuted_ols(matrix[:, 1:2], offsets_mm, matrix[:, 2:], n_perm=5000, random_state=0)
    nilearn_s, effect = time.process_time() - start_s, analysis.effect_maps["group"]
    print(f"nilearn, the vertices of 1 term: {nilearn_s:.1f} s; ratio {own_s / nilearn_s:.2f}")
    t_error = np.abs(np.sqrt(effect.f) - np.abs(expected["t"][0])).max()
    p_error = np.abs(effect.p_adjusted - 10 ** -expected["logp_max_t"][0]).max()
    print(f"Largest difference from nilearn: t {t_error:.1e}, adjusted p {p_error:.3f}")


if __name__ == "__main__":
    benchmarks = {
        "errors": measure_error_rates,
        "bulge": measure_bulge_detection,
        "speed": measure_speed,
    }
    with threadpool_limits(1):
        benchmarks[sys.argv[1]](np.random.default_rng(0), *map(int, sys.argv[2:]))
