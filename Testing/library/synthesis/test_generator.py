"""The procedural generator: rig, parameters, sampling and validation."""

import igl
import numpy as np
import pytest
from scipy import stats

from stomach_ssm import Generator, Scan, Surface, fit
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.geometry.self_intersections import find_defective_faces
from stomach_ssm.geometry.volume_mesh import tetrahedralize_surface
from stomach_ssm.synthesis.generator import get_target_dimensions
from stomach_ssm.synthesis.insufflation import MAX_INSUFFLATION_MM, compute_insufflation_mm
from stomach_ssm.synthesis.parameters import DIMENSION_PARAMETERS, NEUTRAL_VALUES, PARAMETERS
from stomach_ssm.synthesis.presets import read_preset
from stomach_ssm.synthesis.proportions import compute_feasible_volume_range_ml
from stomach_ssm.synthesis.sampling import sample_valid_stomach
from stomach_ssm.synthesis.tract import TRACT_COLORS, build_tract
from stomach_ssm.synthesis.validation import find_rejection_cause
from support.assertions import assert_input_error, compute_max_distance

TYPE_PARAMETERS = {
    "cylindrical": {"shape_type": 0, "type_weight": 0.5},
    "J": {"shape_type": 0.5, "type_weight": 0.5},
    "reverse L": {"shape_type": 1, "type_weight": 0.5},
    "crescentic": {"crescentic": 1},
}


@pytest.fixture(scope="module")
def generator():
    return Generator()


@pytest.fixture(scope="module")
def samples(generator):
    preset = read_preset("paper")
    with limit_blas_threads():
        return [sample_valid_stomach(generator, preset, 5, index) for index in range(60)]


def test_rig_weights_are_bounded_and_tetrahedra_fill_template(generator):
    rig, surface = generator.template.rig, generator.template.instance()
    assert rig.weights.shape == (3424, 23)
    assert rig.weights.min() >= 0
    assert rig.weights.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (surface.compute_signed_distances(rig.joints) < 0).all()
    volumes = igl.volume(*tetrahedralize_surface(surface, rig.joints))
    assert volumes.min() > 0
    assert volumes.sum() / 1000 == pytest.approx(surface.volume_ml, rel=1e-3)


def test_rest_pose_equals_template_and_uniform_rotation_is_rigid(generator):
    assert compute_max_distance(generator.make().wall.vertices, generator.template.mean) < 0.01
    rest_tube = generator.skeleton.rest_tube
    rotated_tube = rest_tube.rotate_sections(
        np.tile([0.3, -0.5, 0.8], (len(rest_tube.tangents), 1))
    )
    radii_mm = np.linalg.norm(
        generator.skeleton.skin_vertices(rotated_tube, np.zeros((23, 3))) - rest_tube.anchor, axis=1
    )
    assert radii_mm == pytest.approx(
        np.linalg.norm(generator.template.mean - rest_tube.anchor, axis=1), abs=0.01
    )


@pytest.mark.parametrize("name", NEUTRAL_VALUES)
def test_parameter_extremes_are_distinct_and_valid(generator, name):
    base = {"type_weight": 0.25, "irregularity": 0.5}
    low, high = PARAMETERS[name].paper_range
    # irregularity_offset is periodic, so 0 and 1 give the same shape.
    high = 0.5 if name == "irregularity_offset" else high
    extremes = [generator.make(**{**base, name: value}) for value in (low, high)]
    assert [stomach.fault for stomach in extremes] == [None, None]
    assert compute_max_distance(extremes[0].wall.vertices, extremes[1].wall.vertices) > 0.5


def test_shape_type_bend_angles(generator):
    def compute_bend_angles_deg(name):
        tangents = generator.make(**TYPE_PARAMETERS[name]).tube.tangents[::7]
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
        return np.degrees(np.arccos(np.einsum("ij,ij->i", tangents[1:], tangents[:-1]).clip(-1, 1)))

    angles_deg = {name: compute_bend_angles_deg(name) for name in TYPE_PARAMETERS}
    assert (
        angles_deg["cylindrical"].sum()
        < 75
        < angles_deg["reverse L"].sum()
        < 110
        < 160
        < angles_deg["J"].sum()
    )
    assert angles_deg["reverse L"].max() > 1.5 * angles_deg["crescentic"].max()
    assert angles_deg["crescentic"].min() > 6
    assert [generator.make(**values).main_type for values in TYPE_PARAMETERS.values()] == list(
        TYPE_PARAMETERS
    )


def test_insufflation_is_limited_only_by_clearance(generator):
    anatomy, surface = generator.template.anatomy, generator.make(**TYPE_PARAMETERS["J"]).wall
    displacements = compute_insufflation_mm(surface, anatomy.topology, 1.0)
    fundus = anatomy.landmark_vertices["Fundus"]
    assert displacements[fundus] == pytest.approx(
        MAX_INSUFFLATION_MM * surface.normals[fundus], abs=0.5
    )
    assert not len(
        find_defective_faces(
            surface.with_vertices(surface.vertices + displacements), anatomy.topology
        )
    )
    unconstrained = surface.with_vertices(surface.vertices + MAX_INSUFFLATION_MM * surface.normals)
    assert len(find_defective_faces(unconstrained, anatomy.topology))


def test_samples_are_valid_and_match_target_dimensions(samples):
    for stomach, _ in samples:
        surface, curves = stomach.wall, stomach.anatomy.curves
        lengths_cm = [
            np.linalg.norm(np.diff(curves[name].on(surface.vertices), axis=0), axis=1).sum() / 10
            for name in ("greater_curvature", "lesser_curvature")
        ]
        volume_ml = np.linalg.det(surface.vertices[surface.faces]).sum() / 6000
        target = get_target_dimensions(stomach.parameters)
        assert [*lengths_cm, volume_ml] == pytest.approx(target, rel=0.001)
        assert not len(find_defective_faces(surface, stomach.anatomy.topology))
        for name, parameter in PARAMETERS.items():
            assert parameter.paper_range[0] <= stomach.parameters[name] <= parameter.paper_range[1]


def test_rejection_sampling_keeps_volumes_uniform(samples):
    volumes = [stomach.wall.volume_ml for stomach, _ in samples]
    assert sum(rejection_counts.total() for _, rejection_counts in samples) > len(samples)
    assert stats.kstest(volumes, "uniform", (250, 450)).pvalue > 0.05
    assert {stomach.main_type for stomach, _ in samples} == set(TYPE_PARAMETERS)


def test_bundled_model_fits_synthetic_shapes(samples):
    for stomach, _ in samples[:4]:
        result = fit(Scan(stomach.wall), refine=False)
        assert result.verdict != "failed"
        assert result.distances.symmetric_mean_mm < 1.5


def test_rejection_causes(generator):
    stomach = generator.make()
    surface, anatomy, target = stomach.wall, stomach.anatomy, stomach.dimensions
    assert (
        find_rejection_cause(surface, anatomy, target._replace(volume_ml=1.02 * surface.volume_ml))
        == "dimensions"
    )
    assert (
        find_rejection_cause(surface.with_vertices(surface.vertices * [-1, 1, 1]), anatomy, target)
        == "flipped_faces"
    )
    assert (
        find_rejection_cause(surface.with_vertices(surface.vertices * np.nan), anatomy, target)
        == "open"
    )
    anterior_axis = generator.skeleton.upright_axes[2]
    center_index = np.linalg.norm(
        surface.vertices - (stomach.joints[3] + 25 * anterior_axis), axis=1
    ).argmin()
    indentation_mm = 60 * np.exp(-((surface.compute_geodesic_distances(center_index) / 20) ** 2))
    intersecting = surface.with_vertices(surface.vertices - indentation_mm[:, None] * anterior_axis)
    assert find_rejection_cause(intersecting, anatomy, target) == "self_intersection"


def test_infeasible_dimensions_are_rejected(generator):
    min_volume_ml, max_volume_ml = compute_feasible_volume_range_ml(25, 9)
    assert max_volume_ml < 700
    with assert_input_error("infeasible_dimensions", f"{min_volume_ml:.0f} to {max_volume_ml:.0f}"):
        generator.make(greater_curvature_cm=25, lesser_curvature_cm=9, volume_ml=700)
    assert compute_feasible_volume_range_ml(25, 24) is None
    with assert_input_error("infeasible_dimensions", "24 cm"):
        generator.make(greater_curvature_cm=25, lesser_curvature_cm=24)
    with assert_input_error("invalid_parameter_value", "fundus_scale.*9"):
        generator.make(fundus_scale=9)


def test_ct_preset_spans_training_dimensions(model, generator):
    preset = read_preset("ct")
    assert preset.ranges["volume_ml"][0] < 150 < 800 < preset.ranges["volume_ml"][1]
    for name in DIMENSION_PARAMETERS:
        assert (
            preset.ranges[name][0]
            < model.training_statistics.get_quantile(name, 50)
            < preset.ranges[name][1]
        )
    for volume_ml in preset.ranges["volume_ml"]:
        stomach = sample_valid_stomach(generator, preset.with_ranges(volume_ml=volume_ml), 0, 0)[0]
        assert stomach.wall.volume_ml == pytest.approx(volume_ml, rel=1e-3)


def test_tract_starts_on_openings_and_follows_rig(generator, samples):
    for stomach, _ in samples[:5]:
        tract, part_indices = build_tract(stomach, generator)
        assert set(part_indices) == set(range(len(TRACT_COLORS)))
        for name in ("oesophageal_opening", "pyloric_opening"):
            ring = stomach.anatomy.curves[name].on(stomach.wall.vertices)
            assert tract.find_closest_points(ring)[0].max() < 1e-6
        duodenum = Surface(tract.vertices, tract.faces[part_indices[tract.faces[:, 0]] == 3])
        assert duodenum.volume_ml > 30
    rotated_tracts = [
        build_tract(generator.make(oesophageal_rotation_deg=angle_deg), generator)[0]
        for angle_deg in (-50, 50)
    ]
    assert (
        compute_max_distance(rotated_tracts[0].vertices[300], rotated_tracts[1].vertices[300]) > 10
    )
