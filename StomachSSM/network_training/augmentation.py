"""Augmentations of stomach masks and surfaces, for training and for tests."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

from stomach_ssm import Pose, Scan
from stomach_ssm.core.arrays import BoolArray, FloatArray
from stomach_ssm.geometry.polydata import convert_polydata_to_surface, convert_surface_to_polydata
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface

_INFLATION_SPACING_MM = 2.5


def sample_random_pose(seed: int) -> Pose:
    """Return a uniformly random rotation, with a translation of up to 2000 mm on each axis."""
    rng = np.random.default_rng(seed)
    return Pose(Rotation.random(random_state=rng).as_matrix(), rng.uniform(-2000, 2000, 3))


def apply_pose(surface: Surface, pose: Pose) -> Surface:
    """Return `surface`, rigidly transformed by `pose`."""
    return surface.with_vertices(pose.apply(surface.vertices))


def mirror_surface(surface: Surface, axis: int) -> Surface:
    """Return `surface` with the coordinate `axis` negated."""
    return surface.apply_affine(np.diag(np.where(np.arange(4) == axis, -1.0, 1)))


def scale_to_volume(surface: Surface, volume_ml: float) -> Surface:
    """Return `surface`, scaled uniformly about the origin to enclose `volume_ml`."""
    return surface.with_vertices(surface.vertices * np.cbrt(volume_ml / surface.volume_ml))


def truncate_mask(
    mask: BoolArray,
    affine: FloatArray,
    removed_fraction: float,
    direction: tuple[int, int, int] = (0, 0, 1),
) -> BoolArray:
    """Return a 3D mask without the fraction of its volume that is farthest in a RAS direction."""
    indices = np.argwhere(mask)
    heights = (indices @ affine[:3, :3].T @ direction).round(2)
    levels, counts = np.unique(heights, return_counts=True)
    cut_level = levels[np.abs(np.cumsum(counts) / len(heights) - (1 - removed_fraction)).argmin()]
    truncated_mask = mask.copy()
    truncated_mask[tuple(indices[heights > cut_level].T)] = False
    return truncated_mask


def reslice_surface(surface: Surface, slice_thickness_mm: float) -> Scan:
    """Return the scan of `surface`, voxelized with 1 mm pixels and the given axial thickness."""
    shape, affine = make_enclosing_grid(surface, np.array([1.0, 1.0, slice_thickness_mm]))
    return Scan.from_mask(voxelize_surface(surface, shape, affine), affine)


def inflate_surface(surface: Surface, volume_ml: float) -> Scan:
    """Return the scan of `surface`, dilated by a uniform distance to enclose `volume_ml`."""
    enlarged = surface.with_vertices(surface.center + 2.2 * (surface.vertices - surface.center))
    shape, affine = make_enclosing_grid(enlarged, np.full(3, _INFLATION_SPACING_MM))
    distances = ndimage.distance_transform_edt(~voxelize_surface(surface, shape, affine))
    voxel_count = int(volume_ml * 1000 / _INFLATION_SPACING_MM**3)
    max_distance = np.sort(distances, axis=None)[voxel_count]
    return Scan.from_mask(distances <= max_distance, affine)


def smooth_surface(surface: Surface) -> Surface:
    """Smooth as a segment export does, so that sleeves are not the only smooth examples."""
    smoother: Any = vtkWindowedSincPolyDataFilter(
        input_data=convert_surface_to_polydata(surface),
        number_of_iterations=30,
        pass_band=0.005,
        normalize_coordinates=True,
    )
    return convert_polydata_to_surface(smoother.update().output)
