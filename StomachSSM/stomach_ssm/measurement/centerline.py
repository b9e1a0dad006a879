"""The centerline, and the partition of the enclosed volume among the surface vertices."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from ..core.arrays import FloatArray, compute_row_norms, dot_rows, normalize_rows
from ..geometry.polylines import (
    compute_arc_lengths,
    interpolate_rows,
    resample_polyline,
    smooth_polyline,
)
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy

CENTERLINE_POINT_COUNT = 64
# A ring is a level set of the longitudinal coordinate. Rings outside this range curl around the
# ends, so the centerline is extrapolated linearly there.
_RING_COORDINATES = np.linspace(0.12, 0.95, 30)
_RING_WIDTH = 0.02
# Each extrapolation ends level with the farthest vertex beyond its coordinate.
_FUNDUS_END_COORDINATE, _PYLORIC_END_COORDINATE = 0.2, 0.9
# Vertices above this quantile of graph distance form the boundary of the harmonic field.
_END_QUANTILE = 0.99
_CENTERLINE_SMOOTHING_SD_POINTS = 1.2
_AREA_SMOOTHING_SD_POINTS = 2.0


@dataclass(frozen=True, eq=False)
class Centerline:
    """The centerline of `surface`.

    `points` are (CENTERLINE_POINT_COUNT, 3), evenly spaced from the fundus to the pyloric end.
    `vertex_arc_lengths_mm` is the (V,) position of each vertex along them.
    """

    surface: Surface
    points: FloatArray
    vertex_arc_lengths_mm: FloatArray

    @classmethod
    def from_surface(cls, surface: Surface, anatomy: Anatomy) -> Self:
        """Compute the centerline of a `surface` whose vertices correspond to `anatomy`."""
        coordinates, ring_weights = _compute_rings(anatomy)
        # Faces are weighted by ring length. Area weights would favor the outside of a bend.
        corners = surface.face_corners
        opposite_edges = np.roll(corners, 1, axis=0) - np.roll(corners, -1, axis=0)
        lengths = compute_row_norms(
            np.einsum("fc,cfi->fi", coordinates[surface.faces], opposite_edges)
        )
        ring_moments = ring_weights @ (lengths[:, None] * surface.face_centers)
        ring_centers = smooth_polyline(
            ring_moments / (ring_weights @ lengths)[:, None], _CENTERLINE_SMOOTHING_SD_POINTS
        )

        end_directions = normalize_rows(ring_centers[[0, -1]] - ring_centers[[3, -3]])
        end_masks = coordinates < _FUNDUS_END_COORDINATE, coordinates > _PYLORIC_END_COORDINATE
        end_points = [
            origin + direction * ((surface.vertices[is_at_end] - origin) @ direction).max()
            for origin, direction, is_at_end in zip(
                ring_centers[[0, -1]], end_directions, end_masks, strict=True
            )
        ]
        polyline = np.vstack([end_points[0], ring_centers, end_points[1]])
        arc_lengths_mm = compute_arc_lengths(polyline)
        vertex_arc_lengths_mm = np.interp(coordinates, [0, *_RING_COORDINATES, 1], arc_lengths_mm)
        # Beyond the outermost rings, vertices are projected onto the extrapolated segments.
        for is_beyond, index, direction, sign in (
            (coordinates < _RING_COORDINATES[0], 1, end_directions[0], -1),
            (coordinates > _RING_COORDINATES[-1], -2, end_directions[1], 1),
        ):
            offsets = surface.vertices[is_beyond] - polyline[index]
            vertex_arc_lengths_mm[is_beyond] = arc_lengths_mm[index] + sign * offsets @ direction
        return cls(
            surface,
            resample_polyline(polyline, CENTERLINE_POINT_COUNT),
            vertex_arc_lengths_mm.clip(0, arc_lengths_mm[-1]),
        )

    @cached_property
    def arc_lengths_mm(self) -> FloatArray:
        """The arc length at each of `points`."""
        return compute_arc_lengths(self.points)

    @cached_property
    def vertex_volumes_ml(self) -> FloatArray:
        """The (V,) volumes swept between each vertex's area and the centerline.

        They sum to the enclosed volume.
        """
        vertices = self.surface.vertices
        radial_offsets = vertices - interpolate_rows(
            self.vertex_arc_lengths_mm, self.arc_lengths_mm, self.points
        )
        # Simpson's rule is exact, since the area vector is quadratic along the sweep.
        mean_area_vectors = sum(
            weight
            * self.surface.with_vertices(vertices - fraction * radial_offsets).vertex_area_vectors
            for weight, fraction in ((1 / 6, 0), (4 / 6, 0.5), (1 / 6, 1))
        )
        volumes = dot_rows(radial_offsets, np.asarray(mean_area_vectors))
        return volumes * self.surface.volume_ml / volumes.sum()

    @cached_property
    def cross_section_areas_cm2(self) -> FloatArray:
        """The volume per unit of arc length at each of `points`."""
        spacing_mm = self.arc_lengths_mm[-1] / (CENTERLINE_POINT_COUNT - 1)
        slab_indices = np.rint(self.vertex_arc_lengths_mm / spacing_mm).astype(int)
        slab_volumes_ml = np.bincount(slab_indices, self.vertex_volumes_ml, CENTERLINE_POINT_COUNT)
        smoothed_ml = ndimage.gaussian_filter1d(slab_volumes_ml, _AREA_SMOOTHING_SD_POINTS)
        return smoothed_ml.clip(0) * 10 / spacing_mm


def get_longitudinal_coordinates(anatomy: Anatomy) -> FloatArray:
    """Return the (V,) vertex coordinates, from 0 at the fundus to 1 at the pyloric end."""
    return _compute_rings(anatomy)[0]


@lru_cache(maxsize=4)
def _compute_rings(anatomy: Anatomy) -> tuple[FloatArray, FloatArray]:
    """Return the (V,) longitudinal coordinates, and the (R, F) weights of the faces in each ring.

    A vertex's coordinate is its normalized rank in a harmonic field between the two ends.
    """
    topology = anatomy.topology
    distances = dijkstra(topology.adjacency, indices=anatomy.landmark_vertices["Pylorus"])
    is_fundus_end = distances >= np.quantile(distances, _END_QUANTILE)
    distances = dijkstra(topology.adjacency, indices=np.flatnonzero(is_fundus_end), min_only=True)
    is_pyloric_end = distances >= np.quantile(distances, _END_QUANTILE)
    system = topology.laplacian + sparse.diags_array((is_fundus_end | is_pyloric_end).astype(float))
    harmonic_field = spsolve(sparse.csc_matrix(system), is_pyloric_end.astype(float))
    coordinates = np.argsort(np.argsort(harmonic_field)) / (len(harmonic_field) - 1)
    ring_offsets = coordinates[anatomy.faces].mean(axis=1) - _RING_COORDINATES[:, None]
    return coordinates, np.exp(-0.5 * (ring_offsets / _RING_WIDTH) ** 2)
