"""Conversion between node and world coordinates, through all parent transforms."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from stomach_ssm.core.arrays import FloatArray

from .parameter_node import Node


def get_node_to_world_matrix(node: Node) -> FloatArray | None:
    """Return the (4, 4) matrix, or None if a parent transform is non-linear."""
    parent, matrix = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and not parent.IsTransformToWorldLinear():
        return None
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def get_index_to_world_matrix(volume: Node) -> FloatArray | None:
    """Return the (4, 4) IJK-to-world matrix, or None if a parent transform is non-linear."""
    matrix, parent = vtk.vtkMatrix4x4(), get_node_to_world_matrix(volume)
    volume.GetIJKToRASMatrix(matrix)
    return None if parent is None else parent @ slicer.util.arrayFromVTKMatrix(matrix)


def transform_to_world(node: Node, points: FloatArray) -> FloatArray:
    """Map `points`, shape (N, 3), from the coordinates of `node` to world coordinates."""
    return _transform_points(node.GetParentTransformNode(), None, points)


def transform_from_world(node: Node, points: FloatArray) -> FloatArray:
    """Map `points`, shape (N, 3), from world coordinates to those of `node`."""
    return _transform_points(None, node.GetParentTransformNode(), points)


def _transform_points(source: Node, target: Node, points: FloatArray) -> FloatArray:
    if source is target:
        return points
    transform, source_points, target_points = (
        vtk.vtkGeneralTransform(),
        vtk.vtkPoints(),
        vtk.vtkPoints(),
    )
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    source_points.SetData(numpy_to_vtk(np.ascontiguousarray(points, float), deep=True))
    target_points.SetDataTypeToDouble()
    transform.TransformPoints(source_points, target_points)
    return vtk_to_numpy(target_points.GetData()).copy()
