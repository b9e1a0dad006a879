"""The center line of a tubular surface whose anatomy is unknown."""

from __future__ import annotations

from itertools import product

import igl
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from ..core.arrays import BoolArray, FloatArray, compute_row_norms, cross_rows, normalize_rows
from .polylines import compute_polyline_length_mm, resample_polyline, smooth_polyline
from .surface import Surface
from .voxels import keep_largest_component, make_enclosing_grid, voxelize_surface

_VOXEL_COUNT = 25_000
_RAY_COUNT = 24
PATH_SPACING_MM = 1.0


def find_medial_path(surface: Surface) -> FloatArray:
    """Return (N, 3) points along the middle of a closed `surface`, short of its two ends.

    The points are `PATH_SPACING_MM` apart. A compact shape gives its longest principal axis.
    """
    step_mm = float(np.cbrt(1000 * surface.volume_ml / _VOXEL_COUNT))
    shape, affine = make_enclosing_grid(surface, np.full(3, step_mm))
    is_inside = voxelize_surface(surface, shape, affine)
    depths_mm = ndimage.distance_transform_edt(is_inside, step_mm)
    # A stenosis narrower than a voxel must not split the tube.
    vertex_indices = np.rint((surface.vertices - affine[:3, 3]) / step_mm).astype(int)
    if keep_largest_component(is_inside).sum() < 0.99 * is_inside.sum():
        is_inside[tuple(vertex_indices.T)] = True
    is_inside = keep_largest_component(is_inside)
    if not is_inside.any():
        return _compute_principal_path(surface)
    depths_mm = depths_mm[is_inside].clip(step_mm / 4)
    points = np.argwhere(is_inside) * step_mm + affine[:3, 3]
    starts, ends, lengths = _list_voxel_edges(is_inside)

    def search_from(source: int, exponent: float) -> tuple[FloatArray, np.ndarray]:
        costs = lengths / (depths_mm[starts] + depths_mm[ends]) ** exponent
        graph = sparse.csr_matrix((costs, (starts, ends)), (len(points),) * 2)
        return dijkstra(graph, directed=False, indices=source, return_predecessors=True)

    # The ends are the two voxels farthest apart, and the path between them prefers depth.
    first = int(search_from(int(depths_mm.argmax()), 0)[0].argmax())
    last = int(search_from(first, 0)[0].argmax())
    predecessors, indices = search_from(first, 3)[1], [last]
    while indices[-1] != first:
        indices.append(predecessors[indices[-1]])
    path, radii_mm = points[indices], depths_mm[indices]
    # Until the ball that touches an end, the path only climbs from the wall to the middle.
    is_first, is_last = (compute_row_norms(path - end) <= 1.5 * radii_mm for end in path[[0, -1]])
    path = path[np.flatnonzero(is_first)[-1] : np.flatnonzero(is_last)[0] + 1]
    if len(path) < 2 or compute_polyline_length_mm(path) < 2 * radii_mm.max():
        return _compute_principal_path(surface)
    return _smooth_path(path, 4.0)


def cast_sections(surface: Surface, path: FloatArray) -> FloatArray:
    """Return (N, K, 3) offsets from each point of `path` to the wall, in its normal plane."""
    tangents = normalize_rows(np.gradient(path, axis=0))
    first_axes = normalize_rows(cross_rows(tangents, np.eye(3)[np.abs(tangents).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, _RAY_COUNT, endpoint=False)[:, None]
    directions = (
        np.cos(angles) * first_axes[:, None]
        + np.sin(angles) * cross_rows(tangents, first_axes)[:, None]
    )
    tree = igl.AABB()
    tree.init(surface.vertices, surface.faces)
    face_indices, distances_mm, _ = tree.intersect_ray_first(
        surface.vertices, surface.faces, path.repeat(_RAY_COUNT, axis=0), directions.reshape(-1, 3)
    )
    distances_mm = np.where(face_indices >= 0, distances_mm, 0).reshape(len(path), _RAY_COUNT)
    # At a sharp bend a ray can run along the other limb.
    limits_mm = 2.5 * np.median(distances_mm, axis=1, keepdims=True)
    return np.minimum(distances_mm, limits_mm)[..., None] * directions


def center_path(surface: Surface, path: FloatArray) -> FloatArray:
    """Return `path` moved toward the centroids of its sections."""
    for _ in range(2):
        offsets = cast_sections(surface, path)
        areas = np.square(offsets).sum(axis=2, keepdims=True)
        centroids = 2 / 3 * (areas * offsets).sum(axis=1) / areas.sum(axis=1).clip(1e-9)
        # A longer move comes from a section that has reached beyond a bend or a shoulder.
        limits_mm = np.linalg.norm(offsets, axis=2).min(axis=1).clip(0, 6) / 4
        factors = (limits_mm / compute_row_norms(centroids).clip(1e-9)).clip(0, 1)
        path = _smooth_path(path + factors[:, None] * centroids, 3.0)
    return path


def _compute_principal_path(surface: Surface) -> FloatArray:
    covariance = np.cov(surface.face_centers.T, aweights=surface.face_areas)
    variances, axes = np.linalg.eigh(covariance)
    return _smooth_path(surface.center + np.outer([-1, 1], variances[-1] ** 0.5 * axes[:, -1]), 1.0)


def _smooth_path(path: FloatArray, sd_mm: float) -> FloatArray:
    def resample(line: FloatArray) -> FloatArray:
        point_count = round(compute_polyline_length_mm(line) / PATH_SPACING_MM) + 1
        return resample_polyline(line, max(point_count, 2))

    return resample(smooth_polyline(resample(path), sd_mm / PATH_SPACING_MM))


def _list_voxel_edges(mask: BoolArray) -> tuple[np.ndarray, np.ndarray, FloatArray]:
    """Return the ends and lengths of the edges between 26-neighbors. The mask's border is empty."""
    flat_indices = np.flatnonzero(mask)
    node_indices = np.full(mask.size, -1)
    node_indices[flat_indices] = np.arange(len(flat_indices))
    offsets = np.array([offset for offset in product((-1, 0, 1), repeat=3) if offset > (0, 0, 0)])
    strides = mask.shape[1] * mask.shape[2], mask.shape[2], 1
    neighbors = node_indices[flat_indices[:, None] + offsets @ strides]
    starts, directions = np.nonzero(neighbors >= 0)
    return starts, neighbors[starts, directions], np.linalg.norm(offsets, axis=1)[directions]
