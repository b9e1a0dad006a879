"""Reads a tumour from a point list, a segment or a model."""

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.geometry.voxels import extract_isosurface
from stomach_ssm.planning.tumor import Tumor

from .parameter_node import Node
from .plan_nodes import PlanSelection
from .segments import get_segments
from .stomach_input import StomachInput, get_content_mtime
from .transforms import transform_to_world

TUMOR_ROLE = "Tumour"


def is_point_list(node: Node) -> bool:
    """Return whether `node`, which may be None, is a markups node."""
    return node is not None and bool(node.IsA("vtkMRMLMarkupsNode"))


def compute_tumor_key(node: Node, selection: PlanSelection) -> object:
    """Return a value that changes whenever the result of `read_tumor_node` may."""
    if is_point_list(node):
        return _list_placed_points(node), selection.tumor_radius_mm
    if not _has_surface(node, selection):
        return None
    probe_points = transform_to_world(node, 100 * np.eye(4, 3)).tolist()
    segment_id = selection.tumor_segment_id
    return node, segment_id, get_content_mtime(node, segment_id), probe_points


def read_tumor_node(node: Node, selection: PlanSelection) -> Tumor:
    """Return the tumour in world coordinates. Raises InputError if `node` holds none."""
    if is_point_list(node) and len(points := _list_placed_points(node)) == 1:
        return Tumor.from_point(points[0], selection.tumor_radius_mm)
    message = _("Place one point on the tumour, or choose a segment or model that is not empty.")
    if is_point_list(node) or not _has_surface(node, selection):
        raise InputError(message, code="no_tumour")
    try:
        arrays = StomachInput.from_node(node, selection.tumor_segment_id, None).to_arrays()
    except InputError as error:
        raise InputError(message, code="no_tumour") from error
    if "mask" in arrays:
        return Tumor.from_surface(extract_isosurface(arrays["mask"], arrays["affine"]))
    return Tumor.from_surface(Surface(arrays["vertices"], arrays["faces"]))


def _has_surface(node: Node, selection: PlanSelection) -> bool:
    return node is not None and (
        node.IsA("vtkMRMLModelNode") or selection.tumor_segment_id in get_segments(node)
    )


def _list_placed_points(node: Node) -> list[tuple[float, ...]]:
    return [
        tuple(node.GetNthControlPointPositionWorld(index))
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
