"""Creates and updates MRML nodes from the library's arrays."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from stomach_ssm.core.arrays import BoolArray, FloatArray
from stomach_ssm.geometry.polydata import convert_surface_to_polydata
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.rendering.rasterizer import ANTEROSUPERIOR_VIEW_AXES

from .parameter_node import Node, ParameterStore, get_nodes_by_class

_SOFT_TISSUE_WINDOW_LEVEL_HU = (400, 40)
_VIEWING_DISTANCE_MM = 440.0


def add_ct_volume(voxels: np.ndarray, affine: FloatArray, name: str) -> Node:
    """Add a volume node. `voxels` has shape (I, J, K), and the (4, 4) `affine` maps IJK to RAS."""
    ct = slicer.util.addVolumeFromArray(voxels.T, affine, name)
    ct.GetDisplayNode().SetAutoWindowLevel(False)
    ct.GetDisplayNode().SetWindowLevel(*_SOFT_TISSUE_WINDOW_LEVEL_HU)
    return ct


def set_segment_mask(node: Node, segment_id: str, mask: BoolArray, affine: FloatArray) -> None:
    """Replace a segment by `mask`, shape (I, J, K), whose (4, 4) `affine` maps IJK to RAS."""
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(*mask.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(mask.ravel(order="F").astype(np.uint8), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(affine))
    slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(image, node, segment_id)


def show_surface(
    store: ParameterStore, role: str, name: str, surface: Surface, arrays: Mapping[str, np.ndarray]
) -> Node:
    """Set the name, mesh and per-vertex `arrays` of the model node for `role`, and return it."""
    node = store.get_or_create_node(role, "vtkMRMLModelNode", name)
    node.SetName(name)
    normals = surface.normals.astype(np.float32)
    node.SetAndObservePolyData(convert_surface_to_polydata(surface, {"Normals": normals, **arrays}))
    node.CreateDefaultDisplayNodes()
    return node


def get_or_create_color_table(
    store: ParameterStore, role: str, colors: np.ndarray, names: tuple[str, ...] = ()
) -> Node:
    """Return the color table for `role`. `colors` has shape (N, 3), from 0 to 255."""
    if table := store.get_node(role):
        return table
    table = store.get_or_create_node(role, "vtkMRMLColorTableNode", f"StomachSSM {role}")
    table.SetTypeToUser()
    table.SetNumberOfColors(len(colors))
    for index, color in enumerate(colors / 255):
        table.SetColor(index, names[index] if names else str(index), *color, 1.0)
    return table


def set_scalar_coloring(
    display: Node, array_name: str, table: Node, value_range: tuple[float, float]
) -> None:
    """Color by the point array `array_name`, with `value_range` mapped onto `table`."""
    display.SetActiveScalar(array_name, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetAndObserveColorNodeID(table.GetID())
    display.SetScalarRangeFlag(slicer.vtkMRMLDisplayNode.UseManualScalarRange)
    display.SetScalarRange(*value_range)
    display.SetScalarVisibility(True)


def center_3d_views(scene: Node, center: FloatArray) -> None:
    """Aim every 3D camera at a stomach at `center` (RAS, mm), and hide the view's bounding box."""
    for camera in get_nodes_by_class(scene, "vtkMRMLCameraNode"):
        camera.SetFocalPoint(*center)
        camera.SetPosition(*(center + _VIEWING_DISTANCE_MM * ANTEROSUPERIOR_VIEW_AXES[2]))
        camera.SetViewUp(*ANTEROSUPERIOR_VIEW_AXES[1])
        camera.SetParallelScale(_VIEWING_DISTANCE_MM / 4)
        camera.ResetClippingRange()
    for view in get_nodes_by_class(scene, "vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeAxes)
        view.SetOrientationMarkerSize(view.OrientationMarkerSizeSmall)


def get_interaction_node(scene: Node) -> Node:
    """Return the singleton that holds the mouse mode."""
    return scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def get_selection_node(scene: Node) -> Node:
    """Return the singleton that holds the active place node."""
    return scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")


def is_place_mode_active(scene: Node) -> bool:
    """Return whether a click in a view places a point."""
    interaction = get_interaction_node(scene)
    return interaction.GetCurrentInteractionMode() == interaction.Place


def start_place_mode(points: Node, persistent: bool = False) -> None:
    """Make the next click in a view, or with `persistent` every click, add to the node `points`."""
    selection = get_selection_node(points.GetScene())
    selection.SetReferenceActivePlaceNodeClassName(points.GetClassName())
    selection.SetActivePlaceNodeID(points.GetID())
    interaction = get_interaction_node(points.GetScene())
    if persistent:
        interaction.SwitchToPersistentPlaceMode()
    else:
        interaction.SwitchToSinglePlaceMode()


def show_table(store: ParameterStore, role: str, name: str, rows: list[list[str]]) -> None:
    """Set the name and the text of the table node for `role`. The first row is the header."""
    table = vtk.vtkTable()
    for heading, *cells in zip(*rows, strict=True):
        column = vtk.vtkStringArray()
        column.SetName(heading)
        for cell in cells:
            column.InsertNextValue(cell)
        table.AddColumn(column)
    node = store.get_or_create_node(role, "vtkMRMLTableNode", name)
    node.SetName(name)
    node.SetAndObserveTable(table)


def show_curve(
    store: ParameterStore,
    role: str,
    name: str,
    points: FloatArray,
    color: tuple[float, ...],
    is_closed: bool = False,
) -> None:
    """Show `points`, shape (N, 3), RAS in mm, as a locked polyline in the node for `role`."""
    class_name = "vtkMRMLMarkupsClosedCurveNode" if is_closed else "vtkMRMLMarkupsCurveNode"
    node = store.get_or_create_node(role, class_name, name)
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        node.SetName(name)
        node.SetLocked(True)
        node.SetCurveTypeToLinear()
        node.SetNumberOfPointsPerInterpolatingSegment(1)
        slicer.util.updateMarkupsControlPointsFromArray(node, np.ascontiguousarray(points))
    display = node.GetDisplayNode()
    display.SetSelectedColor(color)
    display.SetGlyphScale(0.8)
    display.SetLineThickness(1.0)
    display.SetPropertiesLabelVisibility(False)
    display.SetOccludedVisibility(True)
    display.SetVisibility2D(False)
