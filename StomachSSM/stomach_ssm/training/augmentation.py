"""Augmentation by smooth random deformation, for the modes that a small cohort cannot estimate."""

import math

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.random_fields import compute_random_field_basis
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from .pca import compute_pca_model

_COARSE_MODE_COUNT = 8
_DISTENDED_FRACTION = 0.04
_UNCHANGED_FRACTION = 0.3


def augment_shapes(
    shapes: FloatArray, anatomy: Anatomy, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return at least `count` copies of aligned (N, V, 3) `shapes`, grouped by shape.

    Each shape has the same number of copies, of which `_UNCHANGED_FRACTION` are not deformed.
    """
    coarse_model = compute_pca_model(shapes, anatomy, _COARSE_MODE_COUNT)
    gain_basis = compute_random_field_basis(coarse_model.mean, {80.0: 1.0}, 40)
    normal_basis = compute_random_field_basis(coarse_model.mean, {30.0: 1.8, 15.0: 0.9}, 150)
    displacement_basis = compute_random_field_basis(coarse_model.mean, {50.0: 2.5, 25.0: 0.8}, 80)

    def sample_field(basis: FloatArray, channel_count: int = 1) -> FloatArray:
        return basis @ rng.standard_normal((basis.shape[1], channel_count), dtype=np.float32)

    copies = np.empty(
        (len(shapes), math.ceil(count / len(shapes)), *coarse_model.mean.shape), np.float32
    )
    for shape, shape_copies in zip(shapes, copies, strict=True):
        coarse_vertices = coarse_model.instance(coarse_model.project(shape)).vertices
        unchanged_count = math.ceil(_UNCHANGED_FRACTION * len(shape_copies))
        shape_copies[:unchanged_count] = shape
        for copy in shape_copies[unchanged_count:]:
            # Fine detail is weakly correlated between regions, so its gain varies spatially.
            surface = Surface(
                coarse_vertices + sample_field(gain_basis) * (shape - coarse_vertices),
                anatomy.faces,
            )
            distension = rng.random() if rng.random() < _DISTENDED_FRACTION else 0.0
            vertices = (
                surface.vertices + (sample_field(normal_basis) + 10 * distension) * surface.normals
            )
            copy[:] = (vertices + sample_field(displacement_basis, 3)) * np.exp(
                rng.normal(0.15 * distension, 0.05)
            )
    return copies.reshape(-1, *coarse_model.mean.shape)
