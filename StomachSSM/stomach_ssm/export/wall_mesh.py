"""A tetrahedral wall inside a fitted surface, whose elements depend only on the template."""

from typing import NamedTuple

import igl
import numpy as np
from scipy.sparse.csgraph import connected_components

from ..core.arrays import BoolArray, FloatArray, IntArray, dot_rows, normalize_rows
from ..core.errors import InputError
from ..geometry.self_intersections import find_intersecting_faces
from ..geometry.shells import find_boundary_edges
from ..geometry.surface import Surface
from ..geometry.topology import MeshTopology
from ..model.anatomy import Anatomy, SurfaceCurve

LAYER_COUNT = 2
# A prism has the corners 0 to 2 and, one layer out, 3 to 5. With the corners in ascending order of
# their vertex index, adjacent prisms divide their common side alike.
_PRISM_TETRAHEDRA = np.array([[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]])
# The least volume of an element, relative to that in a flat wall.
_MIN_RELATIVE_VOLUME = 0.1
# The least depth of an inner node below the whole outer surface, relative to its thickness.
_MIN_RELATIVE_DEPTH = 0.6
_MAX_ITERATION_COUNT, _SMOOTHING_ITERATION_COUNT = 60, 4
_THINNING_FACTOR, _TURN_RATE = 0.85, 0.15


class WallMesh(NamedTuple):
    """(P, 3) `points` in RAS mm, by layer from the outside, and positive (T, 4) `tetrahedra`.

    `regions` has one index per tetrahedron and `thicknesses_mm` one value per point. `boundaries`
    are the outward triangles of "outer", "inner", "inlet" and "outlet".
    """

    points: FloatArray
    tetrahedra: IntArray
    regions: IntArray
    thicknesses_mm: FloatArray
    boundaries: dict[str, IntArray]


def build_wall_mesh(surface: Surface, anatomy: Anatomy, thickness_mm: float) -> WallMesh:
    """Extrude `surface` inward, open at the oesophagus and the pylorus.

    The wall is thinned where `thickness_mm` would invert an element or cross the opposite wall.
    Raises InputError if `surface` is so folded that no wall is valid.
    """
    is_inlet, is_outlet = (
        _find_opening_faces(anatomy, anatomy.curves[name])
        for name in ("oesophageal_opening", "pyloric_opening")
    )
    template_faces = anatomy.faces[~is_inlet & ~is_outlet]
    vertices, faces, _, vertex_indices = igl.remove_unreferenced(surface.vertices, template_faces)
    outer = Surface(vertices, faces)
    tetrahedra = _divide_prisms(outer.faces, len(vertices))
    points, thicknesses_mm = _extrude(outer, tetrahedra, thickness_mm)
    # The median is the region of two of the three corners.
    face_regions = np.sort(anatomy.regions[template_faces], axis=1)[:, 1]
    triangles = _find_boundary_triangles(tetrahedra)
    layers, corners = np.divmod(triangles, len(vertices))
    is_rim = np.ptp(layers, axis=1) > 0
    is_at_inlet = np.isin(vertex_indices[corners[:, 0]], anatomy.faces[is_inlet])
    boundaries = {
        "outer": triangles[~is_rim & (layers[:, 0] == 0)],
        "inner": triangles[~is_rim & (layers[:, 0] > 0)],
        "inlet": triangles[is_rim & is_at_inlet],
        "outlet": triangles[is_rim & ~is_at_inlet],
    }
    regions = face_regions.repeat(len(tetrahedra) // len(faces))
    return WallMesh(
        points, tetrahedra, regions, np.tile(thicknesses_mm, LAYER_COUNT + 1), boundaries
    )


def _find_opening_faces(anatomy: Anatomy, curve: SurfaceCurve) -> BoolArray:
    """Return the faces within a closed `curve`, as a disc without single protruding triangles."""
    topology = anatomy.topology
    is_off_curve = ~np.isin(np.arange(len(anatomy.regions)), curve.vertex_indices)
    components = connected_components(topology.adjacency[is_off_curve][:, is_off_curve])[1]
    is_inside = np.zeros_like(is_off_curve)
    is_inside[is_off_curve] = components != np.bincount(components).argmax()
    is_opening = is_inside[anatomy.faces].any(axis=1)
    for _ in range(_SMOOTHING_ITERATION_COUNT):
        is_opening |= is_opening[topology.face_neighbors].sum(axis=1) > 1
    if len(find_boundary_edges(anatomy.faces[is_opening])) < 3:
        message = "The model's openings are smaller than its faces. Use a finer template."
        raise InputError(message, code="no_wall_mesh")
    return is_opening


def _divide_prisms(faces: IntArray, vertex_count: int) -> IntArray:
    """Return the tetrahedra of each face in turn, for all layers."""
    ascending = np.sort(faces, axis=1)
    prisms = np.hstack([ascending + vertex_count, ascending])
    tetrahedra = prisms[:, _PRISM_TETRAHEDRA]
    # Sorting reverses a face unless it only rotates it, which leaves two ascending edges.
    is_reversed = (np.roll(faces, -1, axis=1) > faces).sum(axis=1) == 1
    tetrahedra[is_reversed] = tetrahedra[is_reversed][..., [1, 0, 2, 3]]
    offsets = vertex_count * np.arange(LAYER_COUNT)[:, None, None]
    return (tetrahedra[:, None] + offsets).reshape(-1, 4)


def _extrude(
    outer: Surface, tetrahedra: IntArray, thickness_mm: float
) -> tuple[FloatArray, FloatArray]:
    """Return the points of all layers, and the (V,) thicknesses."""
    topology, vertex_count = MeshTopology(outer.faces), len(outer.vertices)
    average_neighbors = topology.neighbor_mean_operator
    directions = normalize_rows(outer.normals + average_neighbors @ outer.normals)
    thicknesses_mm = np.full(vertex_count, thickness_mm)
    fractions = np.linspace(0, 1, LAYER_COUNT + 1)
    element_count = len(tetrahedra) // len(outer.faces)
    for iteration in range(_MAX_ITERATION_COUNT):
        offsets = np.multiply.outer(fractions, thicknesses_mm[:, None] * directions)
        points = (outer.vertices - offsets).reshape(-1, 3)
        inner = outer.with_vertices(points[-vertex_count:])
        flat_volumes = outer.face_areas * thicknesses_mm[outer.faces].min(axis=1) / element_count
        volumes = igl.volume(points, tetrahedra).reshape(-1, element_count).min(axis=1)
        is_invalid_face = ~(volumes > _MIN_RELATIVE_VOLUME * flat_volumes)
        crossing_faces = find_intersecting_faces(Surface.from_parts(inner, outer))
        is_invalid_face[crossing_faces[crossing_faces < len(inner.faces)]] = True
        depths_mm = outer.find_closest_points(inner.vertices)[0]
        is_invalid = depths_mm < _MIN_RELATIVE_DEPTH * thicknesses_mm
        # No depth is reached within a sharp crease, however thin the wall.
        is_invalid &= thicknesses_mm > _MIN_RELATIVE_DEPTH * thickness_mm
        is_invalid[outer.faces[is_invalid_face]] = True
        if not is_invalid.any():
            return points, thicknesses_mm
        if iteration < _SMOOTHING_ITERATION_COUNT:
            # Parallel directions do not cross, so smoothing often preserves the thickness.
            is_near = is_invalid | (topology.adjacency @ is_invalid > 0)
            targets = average_neighbors @ directions
        else:
            is_near, targets = is_invalid, _TURN_RATE * _find_corrections(outer, directions)
            thicknesses_mm[is_invalid] *= _THINNING_FACTOR
        directions[is_near] = normalize_rows(directions + targets)[is_near]
    raise InputError(
        "The fitted surface folds or intersects itself, so no wall inside it is valid. Correct "
        "the segmentation, or fit without refinement.",
        code="no_wall_mesh",
    )


def _find_corrections(outer: Surface, directions: FloatArray) -> FloatArray:
    """Return for each vertex the unit normal of the adjacent face least aligned with it."""
    corners, normals = outer.faces.ravel(), normalize_rows(outer.area_vectors).repeat(3, axis=0)
    order = np.lexsort([dot_rows(directions[corners], normals), corners])
    return normals[order[np.searchsorted(corners[order], np.arange(len(directions)))]]


def _find_boundary_triangles(tetrahedra: IntArray) -> IntArray:
    triangles = tetrahedra[:, [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]].reshape(-1, 3)
    keys = np.ravel_multi_index(tuple(np.sort(triangles, axis=1).T), (tetrahedra.max() + 1,) * 3)
    _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return triangles[indices[counts == 1]]
