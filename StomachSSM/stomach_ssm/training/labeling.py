"""Computing the template's landmarks, curves and regions from its two openings."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray, compute_row_norms, normalize_rows
from ..geometry.polylines import compute_polyline_length_mm, resample_polyline
from ..geometry.surface import Surface
from ..model.anatomy import REGION_NAMES, Anatomy, SurfaceCurve

_CURVE_POINT_COUNT = 96
_RING_POINT_COUNT = 32
_OESOPHAGEAL_RADIUS_MM = 10.0
_PYLORIC_RADIUS_MM = 8.0
_CARDIA_RADIUS_MM = 25.0
_PYLORUS_REGION_RADIUS_MM = 35.0


def label_anatomy(surface: Surface, gej: int, pylorus: int) -> Anatomy:
    """Return the anatomy of a RAS `surface`, given the vertex indices of its two openings."""
    vertices = surface.vertices
    # A stomach is nearly planar; its silhouette along the plane's normal is the two curvatures.
    plane_normal = np.linalg.svd(vertices - surface.center, full_matrices=False)[2][2]
    lesser, greater = _extract_curvatures(surface, plane_normal, gej, pylorus)

    tangents = normalize_rows(np.diff(lesser, axis=0))
    half_window, margin = 6, _CURVE_POINT_COUNT // 4
    curvatures = compute_row_norms(tangents[2 * half_window :] - tangents[: -2 * half_window])
    incisura_index = margin + int(curvatures[margin - half_window : -margin].argmax())
    incisura_tangent = normalize_rows(
        lesser[[incisura_index + half_window]] - lesser[[incisura_index - half_window]]
    )[0]
    distal_offsets_mm = (greater - lesser[incisura_index]) @ incisura_tangent
    greater_curvature_point = greater[np.flatnonzero(distal_offsets_mm < 0)[-1]]

    gej_distances_mm, pylorus_distances_mm = (
        surface.compute_geodesic_distances(gej),
        surface.compute_geodesic_distances(pylorus),
    )
    body_axis = normalize_rows(lesser[[incisura_index]] - lesser[[0]])[0]
    regions = np.full(len(vertices), REGION_NAMES.index("body"))
    regions[(vertices - vertices[gej]) @ body_axis < 0] = REGION_NAMES.index("fundus")
    regions[(vertices - lesser[incisura_index]) @ incisura_tangent > 0] = REGION_NAMES.index(
        "antrum"
    )
    regions[gej_distances_mm < _CARDIA_RADIUS_MM] = REGION_NAMES.index("cardia")
    regions[pylorus_distances_mm < _PYLORUS_REGION_RADIUS_MM] = REGION_NAMES.index("pylorus")

    fundus_heights_mm = np.where(regions == REGION_NAMES.index("fundus"), vertices[:, 2], -np.inf)
    landmarks = {
        "GEJ": gej,
        "Fundus": int(fundus_heights_mm.argmax()),
        "GreaterCurvature": int(compute_row_norms(vertices - greater_curvature_point).argmin()),
        "Incisura": int(compute_row_norms(vertices - lesser[incisura_index]).argmin()),
        "Pylorus": pylorus,
    }
    curves = {
        "greater_curvature": greater,
        "lesser_curvature": lesser,
        "oesophageal_opening": resample_polyline(
            surface.extract_longest_isoline(gej_distances_mm, _OESOPHAGEAL_RADIUS_MM),
            _RING_POINT_COUNT,
        ),
        "pyloric_opening": resample_polyline(
            surface.extract_longest_isoline(pylorus_distances_mm, _PYLORIC_RADIUS_MM),
            _RING_POINT_COUNT,
        ),
    }
    return Anatomy(
        surface.faces,
        landmarks,
        {name: _attach_curve(surface, curve) for name, curve in curves.items()},
        regions,
    )


def _extract_curvatures(
    surface: Surface, plane_normal: FloatArray, gej: int, pylorus: int
) -> list[FloatArray]:
    """Return the lesser and the greater curvature, each from the GEJ to the pylorus."""
    endpoints = surface.vertices[[gej, pylorus]]
    silhouette = surface.extract_longest_isoline(surface.normals @ plane_normal, 0.0)[:-1]
    silhouette = np.roll(
        silhouette, -int(compute_row_norms(silhouette - endpoints[0]).argmin()), axis=0
    )
    pylorus_index = int(compute_row_norms(silhouette - endpoints[1]).argmin())
    curves = []
    for arc in (silhouette[: pylorus_index + 1], silhouette[pylorus_index:][::-1]):
        curve = resample_polyline(arc, _CURVE_POINT_COUNT)
        # The openings are slightly off the silhouette, so blend the curve's ends toward them.
        blend_weights = np.exp(-np.arange(_CURVE_POINT_COUNT) / 10.0)[:, None]
        curve += blend_weights * (endpoints[0] - curve[0]) + blend_weights[::-1] * (
            endpoints[1] - curve[-1]
        )
        for _ in range(5):
            curve = ndimage.gaussian_filter1d(curve, 1.0, axis=0, mode="nearest")
            curve[[0, -1]] = endpoints
            curve = surface.find_closest_points(resample_polyline(curve, _CURVE_POINT_COUNT))[2]
        curves.append(curve)
    return sorted(curves, key=compute_polyline_length_mm)


def _attach_curve(surface: Surface, points: FloatArray) -> SurfaceCurve:
    _, faces, closest_points = surface.find_closest_points(points)
    return SurfaceCurve(
        surface.faces[faces], surface.compute_barycentric_weights(faces, closest_points)
    )
