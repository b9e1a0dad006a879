"""Conversion between `Surface` and vtkPolyData."""

from collections.abc import Mapping

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkStaticCleanPolyData, vtkTriangleFilter

from ..core.arrays import FloatArray, IntArray
from .surface import Surface


def convert_polydata_to_surface(polydata: vtkPolyData) -> Surface:
    """Copy `polydata` to a surface, and triangulate its polygons and strips."""
    triangles = polydata
    if polydata.GetPolys().IsHomogeneous() != 3 or polydata.GetNumberOfStrips():
        triangle_filter = vtkTriangleFilter()
        triangle_filter.SetInputData(polydata)
        triangle_filter.Update()
        triangles = triangle_filter.GetOutput()
    if not triangles.GetNumberOfPolys():
        return Surface(np.empty((0, 3)), np.empty((0, 3), int))
    faces = vtk_to_numpy(triangles.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Surface(vtk_to_numpy(triangles.GetPoints().GetData()).copy(), faces.copy())


def convert_surface_to_polydata(
    surface: Surface, arrays: Mapping[str, FloatArray | IntArray] | None = None
) -> vtkPolyData:
    """Copy `surface` to a vtkPolyData, with (V,) or (V, N) `arrays` as point data.

    An array named "Normals" becomes the active normals.
    """
    points, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(surface.vertices, deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(surface.faces.ravel(), deep=True))
    polydata.SetPoints(points)
    polydata.SetPolys(cells)
    for name, values in (arrays or {}).items():
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        polydata.GetPointData().AddArray(array)
    polydata.GetPointData().SetActiveNormals("Normals")
    return polydata


def merge_duplicate_vertices(surface: Surface) -> Surface:
    """Merge coincident vertices, and remove the faces that become degenerate."""
    clean_filter = vtkStaticCleanPolyData()
    clean_filter.SetInputData(convert_surface_to_polydata(surface))
    clean_filter.ConvertPolysToLinesOff()
    clean_filter.Update()
    merged = convert_polydata_to_surface(clean_filter.GetOutput())
    is_valid = (merged.faces != np.roll(merged.faces, 1, axis=1)).all(axis=1)
    return Surface(merged.vertices, merged.faces[is_valid])
