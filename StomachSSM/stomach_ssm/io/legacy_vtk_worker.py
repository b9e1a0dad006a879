"""Reads legacy VTK files in a child process, since VTK's reader crashes on many damaged ones.

Each input line is the JSON path of a file. Each reply is a line with a byte count, and an npz
archive of that size. Any failure ends the process, whose memory may by then be corrupt.
"""

import io
import json
import re
import sys
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringArray, vtkStringOutputWindow
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader


def read_arrays(path: str) -> dict[str, Any]:
    """Return an image's `voxels` and `affine`, or the `vertices`, `faces` and `space` of a mesh."""
    output_window, reader = vtkStringOutputWindow(), vtkDataSetReader()
    vtkOutputWindow.SetInstance(output_window)
    reader.SetFileName(path)
    reader.Update()
    # VTK returns bytes if a message quotes content that is not UTF-8.
    if re.search(r"error|premature", str(output_window.GetOutput()), re.IGNORECASE):
        raise ValueError("VTK reported an error")
    dataset = reader.GetOutput()
    return _convert_image(dataset) if dataset.IsA("vtkImageData") else _convert_mesh(dataset)


def _convert_image(image: Any) -> dict[str, Any]:
    point_data = image.GetPointData()
    values = vtk_to_numpy(point_data.GetScalars() or point_data.GetArray(0))
    return {
        "voxels": values.reshape(image.GetDimensions(), order="F"),
        "affine": np.reshape(image.GetIndexToPhysicalMatrix().GetData(), (4, 4)),
    }


def _convert_mesh(dataset: Any) -> dict[str, Any]:
    tag = vtkStringArray.SafeDownCast(dataset.GetFieldData().GetAbstractArray("SPACE"))
    if not dataset.IsA("vtkPolyData"):
        boundary_filter = vtkGeometryFilter()
        boundary_filter.SetInputData(dataset)
        boundary_filter.Update()
        dataset = boundary_filter.GetOutput()
    if not dataset.GetPolys().IsValid() or not dataset.GetStrips().IsValid():
        raise ValueError("the cell list is corrupt")
    if dataset.GetPolys().IsHomogeneous() != 3 or dataset.GetNumberOfStrips():
        triangle_filter = vtkTriangleFilter()
        triangle_filter.SetInputData(dataset)
        triangle_filter.Update()
        dataset = triangle_filter.GetOutput()
    return {
        "vertices": vtk_to_numpy(dataset.GetPoints().GetData()),
        "faces": vtk_to_numpy(dataset.GetPolys().GetConnectivityArray()).reshape(-1, 3),
        "space": str(tag.GetValue(0)) if tag and tag.GetNumberOfValues() else "",
    }


if __name__ == "__main__":
    for line in sys.stdin:
        archive = io.BytesIO()
        np.savez(archive, **read_arrays(json.loads(line)))
        sys.stdout.buffer.write(b"%d\n%b" % (archive.tell(), archive.getvalue()))
        sys.stdout.buffer.flush()
