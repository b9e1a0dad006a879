from dataclasses import replace

import numpy as np
import pytest

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import Generator
from stomach_ssm.geometry.remeshing import remesh_surface
from stomach_ssm.geometry.voxels import extract_isosurface
from stomach_ssm.measurement.definitions import MEASUREMENT_DEFINITIONS
from stomach_ssm.measurement.mode_descriptions import describe_modes
from stomach_ssm.measurement.outlier_score import ShapeOutlierScore
from stomach_ssm.measurement.surface_measurements import (
    SurfaceMeasurements,
    compute_sharpest_angle_deg,
)
from stomach_ssm.model.anatomy import REGION_NAMES
from stomach_ssm.model.training_statistics import TrainingStatistics
from stomach_ssm.training.labeling import label_anatomy

BEND_RADIUS_MM, RADIUS_MM, ARC_RAD = 80.0, 20.0, 2.0


@pytest.fixture(scope="module")
def bent_tube():
    """The measurements of a bent tube with hemispherical ends, whose tips are its openings."""
    grid = np.moveaxis(np.mgrid[-110:110:1.5, -110:110:1.5, -26:26:1.5], 0, -1)
    angles = np.arctan2(grid[..., 1], grid[..., 0]).clip(-ARC_RAD / 2, ARC_RAD / 2)
    spine = BEND_RADIUS_MM * np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)
    affine = np.diag([1.5, 1.5, 1.5, 1])
    affine[:3, 3] = grid[0, 0, 0]
    depths = (RADIUS_MM + 5 - np.linalg.norm(grid - spine, axis=-1)).clip(0)
    surface = remesh_surface(extract_isosurface(depths, affine, 5.0), 2500)
    end_direction = np.array([np.cos(ARC_RAD / 2), np.sin(ARC_RAD / 2), 0])
    end_tangent = np.array([-np.sin(ARC_RAD / 2), np.cos(ARC_RAD / 2), 0])
    tips = (BEND_RADIUS_MM * end_direction + RADIUS_MM * end_tangent) * np.array(
        [[1, 1, 1], [1, -1, 1]]
    )
    tip_indices = (np.linalg.norm(surface.vertices - tip, axis=1).argmin() for tip in tips)
    return SurfaceMeasurements(surface, label_anatomy(surface, *tip_indices))


def test_bent_tube_matches_analytic_measurements(bent_tube):
    section_mm2, end_arcs_mm = np.pi * RADIUS_MM**2, np.pi * RADIUS_MM
    greater_mm = (BEND_RADIUS_MM + RADIUS_MM) * ARC_RAD + end_arcs_mm
    lesser_mm = (BEND_RADIUS_MM - RADIUS_MM) * ARC_RAD + end_arcs_mm
    volume_ml = section_mm2 * (BEND_RADIUS_MM * ARC_RAD + 4 / 3 * RADIUS_MM) / 1000
    expected = {
        "volume_ml": volume_ml,
        "area_cm2": 2 * np.pi * RADIUS_MM * (BEND_RADIUS_MM * ARC_RAD + 2 * RADIUS_MM) / 100,
        "greater_curvature_cm": greater_mm / 10,
        "lesser_curvature_cm": lesser_mm / 10,
        "centre_line_cm": (BEND_RADIUS_MM * ARC_RAD + 2 * RADIUS_MM) / 10,
        "incisura_angle_deg": 180 - np.degrees(30 / (BEND_RADIUS_MM - RADIUS_MM)),
        "middle_third_ml": section_mm2 * (greater_mm + lesser_mm) / 6 / 1000,
        "upper_third_ml": bent_tube.values["lower_third_ml"],
    }
    assert {name: bent_tube.values[name] for name in expected} == pytest.approx(expected, rel=0.04)
    assert bent_tube.values["widest_section_cm2"] == pytest.approx(section_mm2 / 100, rel=0.07)
    assert bent_tube.centerline.cross_section_areas_cm2[14:50] == pytest.approx(
        section_mm2 / 100, rel=0.05
    )
    assert np.linalg.norm(bent_tube.curves["centre_line"][10:54], axis=1) == pytest.approx(
        BEND_RADIUS_MM, abs=1.5
    )
    assert bent_tube.values["shape_type"] == "crescentic"


def test_region_volumes_match_tube_segments(bent_tube):
    angles = np.arctan2(bent_tube.surface.vertices[:, 1], bent_tube.surface.vertices[:, 0])
    anatomy = replace(bent_tube.anatomy, regions=np.digitize(angles, [-0.6, -0.3, 0.2, 0.6]))
    values = SurfaceMeasurements(bent_tube.surface, anatomy).values
    ml_per_radian = np.pi * RADIUS_MM**2 * BEND_RADIUS_MM / 1000
    assert [values[f"{name}_ml"] / ml_per_radian for name in REGION_NAMES[1:4]] == pytest.approx(
        [0.3, 0.5, 0.4], rel=0.04
    )


def test_sharpest_angle_and_shape_types_are_recovered():
    corner = np.array([[0.0, 70, 0], [0, 0, 0], [70 * np.sin(1.2), 70 * np.cos(1.2), 0]])
    assert compute_sharpest_angle_deg(corner) == pytest.approx(np.degrees(1.2), abs=2)
    generator = Generator()
    blends = [{"shape_type": value, "type_weight": 0.5} for value in (0, 0.5, 1)]
    for values in [*blends, {"crescentic": 1}]:
        stomach = generator.make(**values, volume_ml=500)
        assert (
            SurfaceMeasurements(stomach.wall, stomach.anatomy).values["shape_type"]
            == stomach.main_type
        )


def test_partial_volumes_sum_to_total_and_have_definitions(example_fit):
    values = example_fit.measurements
    assert sum(values[f"{name}_ml"] for name in REGION_NAMES) == pytest.approx(values["volume_ml"])
    assert sum(value for name, value in values.items() if "third" in name) == pytest.approx(
        values["volume_ml"]
    )
    assert set(values) < set(MEASUREMENT_DEFINITIONS)
    assert set(example_fit.percentiles) == set(values) - {"shape_type"} | {"shape_outlier_score"}


def test_percentiles_and_mode_descriptions_match_stored_statistics(model):
    statistics = model.training_statistics
    percentiles = statistics.compute_percentiles(
        {"volume_ml": statistics.get_quantile("volume_ml", 80)}
    )
    assert percentiles == pytest.approx({"volume_ml": 80})
    assert "model-labelled" in model.provenance["population"]
    descriptions = describe_modes(replace(model, training_statistics=TrainingStatistics()))
    assert descriptions == statistics.mode_descriptions
    assert descriptions[0].startswith("larger")


def test_outlier_score_localizes_bulge_and_ignores_scale(model):
    mean = model.instance()
    enlarged = apply_pose(mean.with_vertices(1.4 * mean.vertices), sample_random_pose(0))
    assert ShapeOutlierScore.from_surface(enlarged, model).score < 0.01
    distances_mm = np.linalg.norm(mean.vertices - mean.vertices[50], axis=1)
    bulged = mean.with_vertices(
        mean.vertices + 20 * np.exp(-((distances_mm / 15) ** 2))[:, None] * mean.normals
    )
    z_scores = ShapeOutlierScore.from_surface(bulged, model).vertex_z_scores
    assert z_scores[50] > 2.5 > 0.5 > np.abs(z_scores[distances_mm > 40]).max()
