"""A synthetic example stomach. It is no patient's, and the model cannot represent it exactly."""

import numpy as np

from ..core.arrays import BoolArray, FloatArray, compute_row_norms
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..geometry.voxels import make_enclosing_grid, voxelize_surface
from .shape_model import ShapeModel

_SPACING_MM = np.array([1.0, 1.0, 2.0])
_POSE = Pose.from_parameters(np.array([-0.3, 0.05, 0.1]), np.array([-45.0, 20.0, -120.0]))
_BUMP_COUNT = 14


def make_example_surface(model: ShapeModel, seed: int = 0) -> Surface:
    """Return a random instance of `model`, with Gaussian bumps that are finer than its modes."""
    rng = np.random.default_rng(seed)
    surface = model.instance(0.7 * rng.standard_normal(min(model.component_count, 30)), _POSE)
    displacements_mm = np.zeros(len(surface.vertices))
    for center in rng.choice(surface.vertices, _BUMP_COUNT, replace=False):
        relative_distances = compute_row_norms(surface.vertices - center) / rng.uniform(8, 14)
        amplitude_mm = rng.choice([-1, 1]) * rng.uniform(3, 6)
        displacements_mm += amplitude_mm * np.exp(-(relative_distances**2))
    return surface.with_vertices(surface.vertices + displacements_mm[:, None] * surface.normals)


def make_example_mask(model: ShapeModel, seed: int = 0) -> tuple[BoolArray, FloatArray]:
    """Return the voxelized example surface, and its (4, 4) index-to-RAS affine."""
    surface = make_example_surface(model, seed)
    shape, affine = make_enclosing_grid(surface, _SPACING_MM)
    return voxelize_surface(surface, shape, affine), affine
