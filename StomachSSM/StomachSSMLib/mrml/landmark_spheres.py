"""Spheres that show the paper's landmark colors, since a markups node has only one color."""

import igl
import numpy as np

from stomach_ssm.core.arrays import FloatArray, normalize_rows
from stomach_ssm.core.landmarks import LANDMARK_COLORS, LANDMARK_LABELS, Landmarks
from stomach_ssm.geometry.surface import Surface

from .landmark_points import LandmarkPoints
from .nodes import get_or_create_color_table, set_scalar_coloring, show_surface
from .parameter_node import ParameterStore

LANDMARK_SPHERES_ROLE = "Spheres"
_RADIUS_MM = 4.0


def update_landmark_spheres(
    store: ParameterStore, points: LandmarkPoints | None, previous_cache_key: object
) -> object:
    """Move the spheres to the visible points. Return the cache key for the next call."""
    is_visible = points and points.node.GetDisplayVisibility()
    positions = points.get_positions() if points and is_visible else {}
    cache_key = [(label, position.tolist()) for label, position in positions.items()]
    if not cache_key:
        store.remove_nodes(LANDMARK_SPHERES_ROLE)
    elif cache_key != previous_cache_key or not store.get_node(LANDMARK_SPHERES_ROLE):
        show_landmark_spheres(store, positions)
    return cache_key


def show_landmark_spheres(store: ParameterStore, positions: Landmarks) -> None:
    """Show one colored sphere at each position. `positions` must not be empty."""
    surface = make_sphere_surface(np.array(list(positions.values())), _RADIUS_MM)
    label_indices = np.array([LANDMARK_LABELS.index(label) for label in positions], np.uint8)
    arrays = {"landmark": np.repeat(label_indices, len(surface.vertices) // len(label_indices))}
    node = show_surface(store, LANDMARK_SPHERES_ROLE, "Stomach landmark colours", surface, arrays)
    node.SetSelectable(False)
    colors = np.array([LANDMARK_COLORS[label] for label in LANDMARK_LABELS])
    table = get_or_create_color_table(store, "LandmarkColours", colors, LANDMARK_LABELS)
    set_scalar_coloring(node.GetDisplayNode(), "landmark", table, (-0.5, len(colors) - 0.5))
    node.GetDisplayNode().SetVisibility2D(True)
    node.GetDisplayNode().SetSliceIntersectionThickness(3)


def make_sphere_surface(centers: FloatArray, radius_mm: float) -> Surface:
    """Return one mesh with a sphere at each of `centers`, shape (N, 3), in mm."""
    vertices, faces = igl.upsample(*igl.icosahedron(), 2)
    vertex_offsets = len(vertices) * np.arange(len(centers))[:, None, None]
    points = centers[:, None] + radius_mm * normalize_rows(vertices)
    return Surface(points.reshape(-1, 3), (faces + vertex_offsets).reshape(-1, 3))
