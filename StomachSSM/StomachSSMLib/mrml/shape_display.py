"""The model nodes of the fit and of the manual shape, with heatmap, legend and outline."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.fitting.result import SURFACE_STATUS_NAMES, Fit
from stomach_ssm.geometry.polydata import convert_polydata_to_surface, convert_surface_to_polydata
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.model.anatomy import REGION_NAMES, Anatomy
from stomach_ssm.rendering.color_scales import (
    SURFACE_STATUS_COLORS,
    UNCERTAINTY_SCALE,
    Z_SCORE_SCALE,
    ColorScale,
)

from .landmark_spheres import LANDMARK_SPHERES_ROLE
from .nodes import get_or_create_color_table, set_scalar_coloring, show_surface
from .parameter_node import Node, ParameterStore
from .settings import DisplaySettings

FIT_ROLE, REFINED_ROLE, MANUAL_SHAPE_ROLE, SCAN_ROLE = "Fit", "Refined", "ByHand", "Scan"
REPAIR_ROLE = "Repair"
REMNANT_ROLE = "Remnant"
RESECTED_ROLE = "Resected"
COMPARISON_FIRST_ROLE = "Compared"
COMPARISON_SECOND_ROLE = "ComparedWith"
DISPLAY_ROLES = (
    FIT_ROLE,
    REFINED_ROLE,
    MANUAL_SHAPE_ROLE,
    SCAN_ROLE,
    REPAIR_ROLE,
    LANDMARK_SPHERES_ROLE,
    REMNANT_ROLE,
    RESECTED_ROLE,
    COMPARISON_FIRST_ROLE,
    COMPARISON_SECOND_ROLE,
)

_REGION_COLORS = np.array(
    [[240, 120, 110], [190, 150, 230], [240, 200, 160], [150, 210, 150], [120, 190, 240]]
)
_UNOBSERVED_COLOR = (0.75, 0.75, 0.75)
FIT_COLOR, _MANUAL_SHAPE_COLOR = (0.93, 0.62, 0.55), (0.6, 0.65, 0.8)
_DECIMATED_VERTEX_COUNT = 3000


@dataclass(frozen=True, eq=False)
class DisplayState:
    """Everything that determines the model nodes."""

    anatomy: Anatomy
    fit: Fit | None
    is_out_of_date: bool
    manual_shape: Surface | None
    settings: DisplaySettings
    # Whether a sleeve plan or a comparison replaces the fit in the 3D view.
    has_overlay: bool = False


def update_shape_nodes(store: ParameterStore, display_state: DisplayState) -> None:
    """Create, update or remove the model nodes to match `display_state`.

    The fit and the manual shape have separate nodes, so that neither is mistaken for the other.
    """
    fit, settings = display_state.fit, display_state.settings
    surfaces = {}
    if fit:
        flags = [] if fit.verdict == "good" else [fit.verdict]
        flags += [_("out of date")] if display_state.is_out_of_date else []
        suffix = f" ({', '.join(flags)})" if flags else ""
        surfaces[FIT_ROLE] = _("Stomach fit") + suffix, fit.surface
        if fit.refined:
            surfaces[REFINED_ROLE] = _("Stomach fit, refined") + suffix, fit.refined
    if display_state.manual_shape:
        surfaces[MANUAL_SHAPE_ROLE] = _("Stomach shape moved by hand"), display_state.manual_shape
        visible_role = MANUAL_SHAPE_ROLE
    elif settings.refined and REFINED_ROLE in surfaces:
        visible_role = REFINED_ROLE
    else:
        visible_role = FIT_ROLE
    is_scan_colored = fit is not None and settings.coloring == "scan_to_model"
    is_repair_colored = (
        settings.coloring == "repair"
        and bool(fit and fit.completion)
        and not display_state.manual_shape
    )
    is_replaced = is_scan_colored or is_repair_colored or display_state.has_overlay
    store.remove_nodes(
        *({FIT_ROLE, REFINED_ROLE, MANUAL_SHAPE_ROLE} - surfaces.keys()),
        *([] if is_scan_colored else [SCAN_ROLE]),
        *([] if is_repair_colored else [REPAIR_ROLE]),
    )

    for role, (name, surface) in surfaces.items():
        node = store.get_node(role)
        # Hidden surfaces are not rebuilt while a slider moves.
        if role == visible_role or not node or not display_state.manual_shape:
            node = _update_surface_node(
                store,
                role,
                name,
                surface,
                display_state,
                compute_distances=role == visible_role and not is_scan_colored,
            )
        node.SetName(name)
        set_node_visibility(
            node,
            in_3d_views=role == visible_role and not is_replaced,
            in_slice_views=role == visible_role and settings.outline,
        )
    if fit and is_repair_colored:
        node = _show_repair(store, fit)
        set_node_visibility(node, in_3d_views=not display_state.has_overlay, in_slice_views=False)
    if fit and is_scan_colored:
        scan = _decimate_scan(fit.scan.surface)
        node = _show_distances(
            store,
            SCAN_ROLE,
            _("Stomach scan"),
            scan,
            surfaces[visible_role][1].compute_signed_distances(scan.vertices),
            settings,
            {},
        )
        node.GetDisplayNode().SetBackfaceCulling(False)
        set_node_visibility(node, in_3d_views=not display_state.has_overlay, in_slice_views=False)


def _show_repair(store: ParameterStore, fit: Fit) -> Node:
    surface, statuses = fit.repair_map
    arrays = {"status": statuses.astype(np.uint8)}
    node = show_surface(store, REPAIR_ROLE, _("Stomach repair"), surface, arrays)
    table = get_or_create_color_table(
        store, "RepairColours", SURFACE_STATUS_COLORS, SURFACE_STATUS_NAMES
    )
    set_scalar_coloring(node.GetDisplayNode(), "status", table, (0, len(SURFACE_STATUS_NAMES) - 1))
    node.GetDisplayNode().SetBackfaceCulling(False)
    _configure_legend(node, _("Repair"), use_color_names=True)
    return node


def _update_surface_node(
    store: ParameterStore,
    role: str,
    name: str,
    surface: Surface,
    display_state: DisplayState,
    compute_distances: bool,
) -> Node:
    arrays, settings, fit = (
        {"region": display_state.anatomy.regions},
        display_state.settings,
        display_state.fit,
    )
    if compute_distances and fit and settings.coloring == "model_to_scan":
        signed_distances_mm = fit.scan.surface.compute_signed_distances(surface.vertices)
        # Completed vertices have no distance.
        is_observed = fit.compute_observed_mask(surface.vertices)
        signed_distances_mm = np.where(is_observed, signed_distances_mm, np.nan)
        return _show_distances(store, role, name, surface, signed_distances_mm, settings, arrays)
    if (
        fit
        and role != MANUAL_SHAPE_ROLE
        and (values := get_vertex_scalars(fit, settings.coloring)) is not None
    ):
        node = show_surface(store, role, name, surface, {**arrays, settings.coloring: values})
        scale, title = (
            (Z_SCORE_SCALE, _("SD"))
            if settings.coloring == "unusual_sd"
            else (UNCERTAINTY_SCALE, _("SD, mm"))
        )
        apply_color_scale(store, node, settings.coloring, scale, title)
        return node
    node = show_surface(store, role, name, surface, arrays)
    node.GetDisplayNode().SetColor(_MANUAL_SHAPE_COLOR if role == MANUAL_SHAPE_ROLE else FIT_COLOR)
    if settings.coloring == "regions" and (
        role == MANUAL_SHAPE_ROLE or (fit and fit.surface_measurements)
    ):
        apply_region_colors(store, node)
    else:
        node.GetDisplayNode().SetScalarVisibility(False)
    return node


def get_vertex_scalars(fit: Fit, coloring: str) -> FloatArray | None:
    """Return the uncertainty (mm) or z-score map, shape (V,), or None if the fit lacks it."""
    if coloring == "uncertainty" and fit.completion:
        return fit.completion.uncertainty_mm
    if coloring == "unusual_sd" and fit.shape_outlier:
        return fit.shape_outlier.vertex_z_scores
    return None


def apply_region_colors(store: ParameterStore, node: Node) -> None:
    """Color `node` by its "region" array and add a legend."""
    table = get_or_create_color_table(store, "RegionColours", _REGION_COLORS, REGION_NAMES)
    set_scalar_coloring(node.GetDisplayNode(), "region", table, (0, len(REGION_NAMES) - 1))
    _configure_legend(node, _("Region"), use_color_names=True)


def apply_color_scale(
    store: ParameterStore, node: Node, array_name: str, scale: ColorScale, title: str
) -> None:
    """Color `node` by a point array on `scale`, and add a legend with `title`."""
    tick_values = scale.compute_tick_values(256)
    table = get_or_create_color_table(
        store,
        "SignedColours" if scale.is_signed else "DistanceColours",
        scale.map_to_colors(tick_values),
    )
    table.GetLookupTable().SetNanColor(*_UNOBSERVED_COLOR, 1)
    set_scalar_coloring(node.GetDisplayNode(), array_name, table, (tick_values[0], tick_values[-1]))
    _configure_legend(node, title, use_color_names=False)


def _show_distances(
    store: ParameterStore,
    role: str,
    name: str,
    surface: Surface,
    signed_distances_mm: FloatArray,
    settings: DisplaySettings,
    arrays: dict[str, np.ndarray],
) -> Node:
    signed_distances_mm = signed_distances_mm.astype(np.float32)
    node = show_surface(
        store,
        role,
        name,
        surface,
        {**arrays, "distance": np.abs(signed_distances_mm), "signed_distance": signed_distances_mm},
    )
    array_name = "signed_distance" if settings.signed else "distance"
    scale = ColorScale(settings.clip_mm, is_signed=settings.signed)
    apply_color_scale(
        store, node, array_name, scale, _("mm to model") if role == SCAN_ROLE else _("mm to scan")
    )
    return node


def _configure_legend(node: Node, title: str, use_color_names: bool) -> None:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText(title)
    legend.SetUseColorNamesForLabels(use_color_names)
    legend.SetMaxNumberOfColors(len(REGION_NAMES) if use_color_names else 256)
    legend.SetLabelFormat(legend.GetDefaultTextLabelFormat() if use_color_names else "%.1f")
    legend.SetSize(0.15 if use_color_names else 0.1, 0.5)
    legend.SetVisibility2D(False)


def set_node_visibility(node: Node, in_3d_views: bool, in_slice_views: bool) -> None:
    """Set the visibility of a model node and of its legend."""
    display = node.GetDisplayNode()
    display.SetVisibility(in_3d_views or in_slice_views)
    display.SetVisibility3D(in_3d_views)
    display.SetVisibility2D(in_slice_views)
    display.SetSliceIntersectionThickness(2)
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node):
        legend.SetVisibility(in_3d_views and bool(display.GetScalarVisibility()))


@lru_cache(maxsize=1)
def _decimate_scan(scan: Surface) -> Surface:
    """Keep a subset of the vertices, so that the heatmap updates at interactive rates."""
    clustering = vtk.vtkQuadricClustering()
    clustering.SetInputData(convert_surface_to_polydata(scan))
    clustering.SetDivisionSpacing([np.sqrt(scan.area_mm2 / _DECIMATED_VERTEX_COUNT)] * 3)
    clustering.UseInputPointsOn()
    clustering.Update()
    return convert_polydata_to_surface(clustering.GetOutput())
