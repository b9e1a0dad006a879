"""The laws of correction points, whatever the segmentation that they guide."""

import numpy as np
import pytest

from stomach_ssm.segmentation.active_shape_model import CorrectionPoint
from stomach_ssm.segmentation.corrections import (
    INFLUENCE_RADII_MM,
    ONE_WAY_RADIUS_MM,
    merge_corrections,
)


def offset_surface(surface, distance_mm):
    return surface.with_vertices(surface.vertices + distance_mm * surface.normals)


@pytest.mark.parametrize("guided_offset_mm", [-4, 4])
@pytest.mark.parametrize(
    ("correction_type", "height_mm"), [("inside", 7), ("outside", -7), ("wall", 9), ("wall", -9)]
)
def test_wall_moves_locally_and_towards_point(
    correction_type, height_mm, guided_offset_mm, example_surface
):
    position = offset_surface(example_surface, height_mm).vertices[40]
    guided = offset_surface(example_surface, guided_offset_mm)
    actual = merge_corrections(
        example_surface, guided, [CorrectionPoint(correction_type, position)]
    )
    moves_mm = np.sign(height_mm) * example_surface.compute_signed_distances(actual.vertices)
    distances_mm = np.linalg.norm(actual.vertices - position, axis=1)
    assert moves_mm[distances_mm < ONE_WAY_RADIUS_MM - 2].min() > -0.7
    assert np.abs(moves_mm[distances_mm > INFLUENCE_RADII_MM[1] + 2]).max() < 0.7
    remaining_mm = np.sign(height_mm) * actual.compute_signed_distances(position[None])[0]
    assert remaining_mm < (3.5 if correction_type == "wall" else 0)


@pytest.mark.parametrize(
    ("correction_type", "height_mm"), [("inside", -5), ("outside", 5), ("wall", 2)]
)
def test_satisfied_point_changes_nothing(correction_type, height_mm, example_surface):
    point = CorrectionPoint(
        correction_type, offset_surface(example_surface, height_mm).vertices[40]
    )
    guided = offset_surface(example_surface, 4)
    assert merge_corrections(example_surface, guided, [point]) is example_surface
