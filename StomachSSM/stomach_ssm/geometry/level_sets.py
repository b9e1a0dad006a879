"""Solids as depth fields: signed distances in mm on a grid, positive inside."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import FloatArray, dot_rows, normalize_rows
from .surface import Surface
from .voxels import extract_isosurface

_RELAXATION_COUNT = 4


@dataclass(frozen=True, eq=False)
class LatticeBox:
    """The voxels from index `start` up to `stop` of the lattice with points at k * `step_mm`."""

    start: np.ndarray
    stop: np.ndarray
    step_mm: float

    @classmethod
    def from_points(cls, points: FloatArray, step_mm: float, margin_mm: float) -> Self:
        """Return the box that holds (N, 3) `points` with `margin_mm` on every side."""
        start = np.floor((points.min(axis=0) - margin_mm) / step_mm).astype(int)
        stop = np.ceil((points.max(axis=0) + margin_mm) / step_mm).astype(int) + 1
        return cls(start, stop, step_mm)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of voxels along each axis."""
        return tuple((self.stop - self.start).tolist())

    @property
    def affine(self) -> FloatArray:
        """The (4, 4) index-to-RAS matrix."""
        affine = np.diag([self.step_mm] * 3 + [1.0])
        affine[:3, 3] = self.start * self.step_mm
        return affine

    def compute_offsets(self, point: FloatArray) -> tuple[FloatArray, ...]:
        """Return the voxels' x, y and z relative to `point`, as arrays that broadcast."""
        return np.ix_(
            *(
                (np.arange(start, stop) * self.step_mm - coordinate).astype(np.float32)
                for start, stop, coordinate in zip(self.start, self.stop, point, strict=True)
            )
        )

    def crop_field(self, field: FloatArray, source: LatticeBox) -> FloatArray:
        """Return `field`, which fills `source`, on this box. Its border values extend outward."""
        for axis, offset in enumerate(source.start):
            indices = np.arange(self.start[axis], self.stop[axis]) - offset
            field = field.take(indices, axis=axis, mode="clip")
        return field


def intersect_rounded(first: FloatArray, second: FloatArray, radius_mm: float) -> FloatArray:
    """Return the intersection of two depth fields, its edge rounded with `radius_mm`."""
    first_gap, second_gap = np.maximum(radius_mm - first, 0), np.maximum(radius_mm - second, 0)
    inner = np.maximum(np.minimum(first, second), radius_mm)
    return inner - np.sqrt(first_gap * first_gap + second_gap * second_gap)


def unite_rounded(first: FloatArray, second: FloatArray, radius_mm: float) -> FloatArray:
    """Return the union of two depth fields, with a fillet of `radius_mm` where they meet."""
    return -intersect_rounded(-first, -second, radius_mm)


def compute_tube_depths(
    box: LatticeBox, centers: FloatArray, radii_mm: FloatArray, band_mm: float
) -> FloatArray:
    """Return the depth field of the balls at (N, 3) `centers`, exact to `band_mm` outside them."""
    depths_mm = np.full(box.shape, -band_mm, np.float32)
    positions = centers / box.step_mm - box.start
    extents = (radii_mm[:, None] + band_mm) / box.step_mm
    starts = np.ceil(positions - extents).clip(0).astype(int).tolist()
    stops = np.ceil(positions + extents).clip(0).astype(int).tolist()
    squares = [
        np.square(coordinates.ravel() - centers[:, [axis]]).astype(np.float32)
        for axis, coordinates in enumerate(box.compute_offsets(centers[0] * 0))
    ]
    for radius_mm, start, stop, x, y, z in zip(
        radii_mm.tolist(), starts, stops, *squares, strict=True
    ):
        i, j, k = map(slice, start, stop)
        block = depths_mm[i, j, k]
        np.maximum(block, radius_mm - np.sqrt(x[i, None, None] + y[j, None] + z[k]), out=block)
    return depths_mm


def extract_zero_surface(depths_mm: FloatArray, box: LatticeBox) -> Surface:
    """Return the closed boundary of a depth field as marching cubes gives it, slivers included."""
    # Transposed, because VTK takes Fortran order. The level is 1, so that zero padding is outside.
    values = (1 + depths_mm.T / np.float32(2 * box.step_mm)).clip(0)
    return extract_isosurface(values, box.affine[:, [2, 1, 0, 3]], 1 + 1e-6)


def regularize_surface(surface: Surface) -> Surface:
    """Return the largest component of a marching cubes mesh, with well-shaped triangles.

    Each vertex moves in its tangent plane toward the mean of its neighbors.
    """
    rows, columns = surface.faces.ravel(), surface.faces[:, [1, 2, 0]].ravel()
    valences = np.bincount(rows)
    averaging = sparse.csr_matrix((1 / valences[rows], (rows, columns)))
    vertices = surface.vertices
    normals = normalize_rows(averaging @ surface.normals + surface.normals)
    for _ in range(_RELAXATION_COUNT):
        moves = 0.8 * (averaging @ vertices - vertices)
        vertices = vertices + moves - dot_rows(moves, normals)[:, None] * normals
    component_count, labels = connected_components(averaging, connection="strong")
    if component_count == 1:
        return surface.with_vertices(vertices)
    is_kept = labels == np.bincount(labels).argmax()
    faces = surface.faces[is_kept[surface.faces[:, 0]]]
    return Surface(vertices[is_kept], (np.cumsum(is_kept) - 1)[faces])
