"""Positions on the stomach's wall in the terms that surgeons use, measured along the surface."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray, cross_rows, normalize_rows
from ..geometry.geodesics import GeodesicGraph
from ..geometry.polylines import (
    compute_arc_lengths,
    compute_polyline_length_mm,
    resample_polyline,
    smooth_polyline,
)
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy

# The radii of the template's openings.
GEJ_RADIUS_MM, PYLORUS_RADIUS_MM = 10.0, 8.0
_SPACING_MM = 1.5
_NORMAL_SMOOTHING_MM = 7.0


class WallCoordinates:
    """`lesser` and `greater` are the curvatures from GEJ to pylorus, sampled evenly.

    A level is a distance along the lesser curvature from the GEJ. Arrays that end in `_mm` and
    are not named after a curve have one value per vertex.
    """

    def __init__(self, surface: Surface, anatomy: Anatomy) -> None:
        self.surface, self.anatomy = surface, anatomy
        self.graph = GeodesicGraph(surface, anatomy.topology)
        self.landmarks = anatomy.get_landmark_positions(surface.vertices)
        self.lesser, self.greater = map(
            self._sample_curve, ("lesser_curvature", "greater_curvature")
        )
        self.lesser_levels_mm = compute_arc_lengths(self.lesser)
        self.lesser_length_mm = float(self.lesser_levels_mm[-1])
        self.lesser_distances_mm, nearest_indices = self.graph.compute_distances(self.lesser)
        # Graph paths have few directions, which makes the nearest index noisy.
        self.levels_mm = anatomy.topology.smooth_vertex_values(
            self.lesser_levels_mm[nearest_indices, None], 2.0
        )[:, 0]
        self.greater_distances_mm = self.graph.compute_distances(self.greater)[0]
        self.gej_distances_mm = self.graph.compute_distances(self.lesser[:1])[0]
        self.pylorus_distances_mm = self.graph.compute_distances(self.lesser[-1:])[0]

    @cached_property
    def lesser_normals(self) -> FloatArray:
        """(N, 3) smoothed outward normals along `lesser`, perpendicular to it."""
        normals = self.graph.interpolate_values(self.surface.normals, self.lesser)
        sd_points = _NORMAL_SMOOTHING_MM / _SPACING_MM
        normals = ndimage.gaussian_filter1d(normals, sd_points, axis=0, mode="nearest")
        tangents = np.gradient(smooth_polyline(self.lesser, sd_points), axis=0)
        return normalize_rows(cross_rows(tangents, cross_rows(normals, tangents)))

    @cached_property
    def is_anterior(self) -> BoolArray:
        """Whether each vertex lies on the anterior side of the curvatures."""
        outline = np.vstack([self.lesser, self.greater[::-1]])
        normals = self.graph.interpolate_values(self.surface.normals, outline)
        # The outline runs anticlockwise around the anterior wall.
        leftward = normalize_rows(cross_rows(normals, np.gradient(outline, axis=0)))
        sources = np.vstack([outline + leftward, outline - leftward])
        return self.graph.compute_distances(sources)[1] < len(outline)

    @cached_property
    def incisura_level_mm(self) -> float:
        """The level of the incisura."""
        return float(self.levels_mm[self.anatomy.landmark_vertices["Incisura"]])

    def interpolate_at(self, vertex_values: FloatArray, point: FloatArray) -> float:
        """Return (V,) `vertex_values` at the closest surface point to `point`."""
        return float(self.graph.interpolate_values(vertex_values, point[None])[0])

    def compute_area_mm2(self, vertex_values: FloatArray) -> float:
        """Return the area on which (V,) `vertex_values`, linear on each face, are positive."""
        low, middle, high = np.sort(vertex_values[self.surface.faces], axis=1).T
        span = np.maximum(high - low, 1e-9)
        fractions = np.where(
            middle > 0,
            1 - np.minimum(low, 0) ** 2 / (span * np.maximum(middle - low, 1e-9)),
            np.maximum(high, 0) ** 2 / (span * np.maximum(high - middle, 1e-9)),
        )
        return float(fractions @ self.surface.face_areas)

    def extract_line(self, vertex_values: FloatArray) -> FloatArray:
        """Return the longest closed (N, 3) line on which (V,) `vertex_values` are zero."""
        is_positive = vertex_values[self.surface.faces] > 0
        faces = self.surface.faces[is_positive.any(axis=1) & ~is_positive.all(axis=1)]
        return Surface(self.surface.vertices, faces).extract_longest_isoline(vertex_values, 0.0)

    def _sample_curve(self, name: str) -> FloatArray:
        curve = self.anatomy.curves[name].on(self.surface.vertices)
        return resample_polyline(curve, round(compute_polyline_length_mm(curve) / _SPACING_MM))
