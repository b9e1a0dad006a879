"""The fitting pipeline and its energy, on the example stomach."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from network_training.augmentation import apply_pose, sample_random_pose, scale_to_volume
from stomach_ssm import Pose, Scan, fit, fit_shape
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.fitting.pipeline import run_fit_pipeline
from stomach_ssm.geometry.self_intersections import find_defective_faces
from stomach_ssm.measurement.distances import SurfaceDistances
from stomach_ssm.registration.energy import LANDMARK_WEIGHTS, SHAPE_SCHEDULE
from stomach_ssm.registration.gauss_newton import ShapeFitProblem, ShapeParameters
from support.assertions import compute_max_distance, get_finding_codes


@pytest.mark.parametrize("seed", range(4))
def test_model_instance_is_recovered_from_random_pose(model, seed):
    beta = 0.8 * np.random.default_rng(seed).normal(size=30)
    expected = model.instance(beta, sample_random_pose(seed))
    parameters = fit_shape(Scan(expected))
    actual = model.instance(parameters.beta, parameters.pose)
    assert expected.find_closest_points(actual.vertices)[0].mean() < 0.2
    assert np.linalg.norm(actual.vertices - expected.vertices, axis=1).mean() < 3


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize("is_cache_evicted", [False, True])
def test_fit_is_deterministic(
    example_mask, example_surface, example_fit, thread_count, is_cache_evicted
):
    with threadpool_limits(thread_count, "blas"):
        scan = Scan.from_mask(*example_mask)
        if is_cache_evicted:
            Scan.from_surface(example_surface)
        result = fit(scan)
        assert result.measurements == example_fit.measurements
    assert np.array_equal(result.beta, example_fit.beta)
    assert np.array_equal(result.refined.vertices, example_fit.refined.vertices)


def test_overlapping_blas_limits_restore_thread_count():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first_limit, second_limit = limit_blas_threads(), limit_blas_threads()
        first_limit.__enter__()
        with second_limit:
            first_limit.__exit__(None, None, None)
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {2}


@pytest.mark.parametrize("seed", range(3))
def test_fit_is_equivariant_to_pose(scan, example_fit, seed):
    pose = sample_random_pose(seed)
    result = fit(Scan(apply_pose(scan.surface, pose)))
    vertices = pose.apply_inverse(result.surface.vertices)
    landmark_positions = pose.apply_inverse(np.array(list(result.landmarks.values())))
    assert compute_max_distance(vertices, example_fit.surface.vertices) < 1
    assert compute_max_distance(landmark_positions, list(example_fit.landmarks.values())) < 1


def test_distance_decreases_with_modes_and_refinement(model, scan, example_fit):
    coarse_fit, detailed_fit = (fit(scan, components=count, refine=False) for count in (5, 100))
    sequence = (
        coarse_fit.distances,
        example_fit.distances,
        detailed_fit.distances,
        example_fit.refined_distances,
    )
    assert (np.diff([distances.symmetric_mean_mm for distances in sequence]) < 0).all()
    assert (len(coarse_fit.beta), coarse_fit.refined) == (5, None)
    assert not len(find_defective_faces(example_fit.refined, model.anatomy.topology))


def test_surface_is_instance_of_beta_and_pose(model, example_fit):
    expected = model.instance(example_fit.beta, example_fit.pose)
    assert compute_max_distance(expected.vertices, example_fit.surface.vertices) < 1e-3


def test_proposed_landmarks_are_accurate_and_on_surface(scan, example_fit, true_landmarks):
    assert list(example_fit.landmarks) == list(true_landmarks)
    positions = np.array(list(example_fit.landmarks.values()))
    assert compute_max_distance(positions, list(true_landmarks.values())) < 10
    assert scan.surface.find_closest_points(positions)[0].max() < 1e-6


def test_given_landmark_constrains_fit_and_is_preserved(model, scan, example_fit):
    vertex_index = model.anatomy.landmark_vertices["GEJ"]
    offset_point = example_fit.surface.vertices[[vertex_index]] + [0, 15, 0]
    position = scan.surface.find_closest_points(offset_point)[2][0]
    result = fit(scan.with_landmarks({"GEJ": position}))
    unconstrained_mm = compute_max_distance(example_fit.surface.vertices[vertex_index], position)
    constrained_mm = compute_max_distance(result.surface.vertices[vertex_index], position)
    assert constrained_mm < 0.6 * unconstrained_mm
    assert compute_max_distance(result.refined.vertices[vertex_index], position) < 3
    assert np.array_equal(result.landmarks["GEJ"], position)
    assert result.verdict == "good"


@pytest.mark.parametrize(
    ("organ_class", "expected_code"),
    [("sleeve", "operated"), ("other", "not_a_stomach"), ("uncertain", "unusual_shape")],
)
def test_pipeline_uses_given_classifier(model, scan, organ_class, expected_code):
    # The damage network overrules "sleeve" for a whole stomach of the example's size.
    small_scan = Scan(scale_to_volume(scan.surface, 150))
    (result,) = run_fit_pipeline(
        [small_scan], model, refine=False, classifier=lambda features: organ_class
    )
    assert get_finding_codes(result) == {expected_code}


def test_energy_matches_naive_sum(model, scan, true_landmarks):
    truncated_model, stage = model.truncate(4), SHAPE_SCHEDULE[0]
    parameters = ShapeParameters(
        np.array([1.0, -1, 0.5, 0]), Pose(translation=scan.point_cloud.center)
    )
    surface = truncated_model.instance(parameters.beta, parameters.pose)
    cloud = scan.point_cloud.downsample_on_grid(stage.point_count)
    points, normals = surface.vertices[: stage.point_count], surface.normals[: stage.point_count]
    areas = np.bincount(surface.faces.ravel(), surface.face_areas.repeat(3))[: stage.point_count]
    costs = cdist(points, cloud.points) ** 2
    costs += (stage.normal_scale_mm * cdist(normals, cloud.normals)) ** 2
    pairs = [(i, row.argmin(), areas[i] / areas.sum()) for i, row in enumerate(costs)]
    pairs += [(column.argmin(), j, cloud.weights[j]) for j, column in enumerate(costs.T)]
    expected = stage.prior_weight * 2.25
    for i, j, weight in pairs:
        offset, normal = cloud.points[j] - points[i], normals[i] + cloud.normals[j]
        plane_mm = np.hypot(offset @ normal / np.linalg.norm(normal), stage.epsilon_mm)
        expected += weight * (plane_mm - stage.epsilon_mm + stage.point_weight * offset @ offset)
    for label, position in model.anatomy.get_landmark_positions(surface.vertices).items():
        distance_mm = compute_max_distance(position, true_landmarks[label])
        expected += stage.landmark_weight * LANDMARK_WEIGHTS[label] * distance_mm**2

    problem = ShapeFitProblem(truncated_model, scan.point_cloud, true_landmarks, stage)
    assert problem.compute_energy(parameters) == pytest.approx(expected, rel=0.01)
    assert problem.compute_energy(problem.minimize_energy(parameters)) < 0.5 * expected


def test_larger_prior_weight_shrinks_beta(model, scan, example_fit):
    stage = replace(SHAPE_SCHEDULE[0], prior_weight=1.0)
    problem = ShapeFitProblem(model.truncate(30), scan.point_cloud, {}, stage)
    solution = problem.minimize_energy(ShapeParameters(example_fit.beta, example_fit.pose))
    assert np.linalg.norm(solution.beta) < 0.6 * np.linalg.norm(example_fit.beta)


def test_distances_to_offset_surface_equal_offset(model):
    surface = model.instance()
    offset_surface = surface.with_vertices(surface.vertices + 2 * surface.normals)
    distances = SurfaceDistances.from_surface_and_scan(offset_surface, Scan(surface))
    assert (distances.symmetric_mean_mm, distances.p95_mm) == pytest.approx((2, 2), abs=0.02)
