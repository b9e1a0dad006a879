"""The model nodes of a synthetic stomach, with its regions, landmarks, joints and tract."""

from __future__ import annotations

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.model.anatomy import Anatomy
from stomach_ssm.synthesis.tract import TRACT_COLORS, Tract
from StomachSSMLib.mrml.landmark_spheres import (
    LANDMARK_SPHERES_ROLE,
    make_sphere_surface,
    show_landmark_spheres,
)
from StomachSSMLib.mrml.nodes import get_or_create_color_table, set_scalar_coloring, show_surface
from StomachSSMLib.mrml.parameter_node import ParameterStore
from StomachSSMLib.mrml.shape_display import FIT_COLOR, apply_region_colors, set_node_visibility

from .settings import PreviewSettings

SURFACE_ROLE, JOINTS_ROLE, TRACT_ROLE = "Wall", "Joints", "Tract"
_INVALID_COLOR = (0.6, 0.6, 0.6)
_JOINT_RADIUS_MM = 2.5


def show_preview_surface(
    store: ParameterStore, name: str, surface: Surface, anatomy: Anatomy, is_valid: bool
) -> None:
    """Show `surface` as `PreviewSettings` specify. An invalid one is gray."""
    settings = store.get_settings(PreviewSettings)
    node = show_surface(store, SURFACE_ROLE, name, surface, {"region": anatomy.regions})
    node.GetDisplayNode().SetColor(FIT_COLOR if is_valid else _INVALID_COLOR)
    if settings.regions:
        apply_region_colors(store, node)
    else:
        node.GetDisplayNode().SetScalarVisibility(False)
    set_node_visibility(node, in_3d_views=True, in_slice_views=False)
    if settings.landmarks:
        show_landmark_spheres(store, anatomy.get_landmark_positions(surface.vertices))
    else:
        store.remove_nodes(LANDMARK_SPHERES_ROLE)


def show_joints(store: ParameterStore, joints: FloatArray | None) -> None:
    """Show `joints`, shape (J, 3), in mm, and make the surface translucent. None removes them."""
    store.get_node(SURFACE_ROLE).GetDisplayNode().SetOpacity(1.0 if joints is None else 0.4)
    if joints is None:
        return store.remove_nodes(JOINTS_ROLE)
    node = show_surface(
        store, JOINTS_ROLE, _("Synthetic joints"), make_sphere_surface(joints, _JOINT_RADIUS_MM), {}
    )
    node.GetDisplayNode().SetColor(0.1, 0.35, 0.15)


def show_tract(store: ParameterStore, tract: Tract | None) -> None:
    """Show the schematic tract, colored by part. None removes it."""
    if tract is None:
        return store.remove_nodes(TRACT_ROLE)
    node = show_surface(
        store, TRACT_ROLE, _("Schematic tract"), tract.surface, {"part": tract.part_indices}
    )
    colors = np.array(list(TRACT_COLORS.values()))
    table = get_or_create_color_table(store, "TractColours", colors, tuple(TRACT_COLORS))
    set_scalar_coloring(node.GetDisplayNode(), "part", table, (-0.5, len(colors) - 0.5))
    node.GetDisplayNode().SetBackfaceCulling(False)


def remove_preview_nodes(store: ParameterStore) -> None:
    """Remove the surface, the landmarks, the joints and the tract from the scene."""
    store.remove_nodes(SURFACE_ROLE, LANDMARK_SPHERES_ROLE, JOINTS_ROLE, TRACT_ROLE)
