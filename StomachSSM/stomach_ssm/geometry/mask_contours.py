"""The outlines of a 2D mask."""

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkMarchingSquares, vtkStripper

from ..core.arrays import BoolArray, FloatArray
from .voxels import compute_bounding_box

_SMOOTHING_SD_PX = 1.0
_MARGIN_PX = 3
# The least difference of a pixel from the contour level, which keeps it on its side.
_LEVEL_CLEARANCE = 0.05
_MAX_POINT_COUNT = 100_000


def extract_mask_contours(mask: BoolArray) -> list[FloatArray]:
    """Return smooth closed (N, 2) contours, in indices, that enclose exactly the pixel centers."""
    if not mask.any():
        return []
    box = compute_bounding_box(mask)
    cropped = np.pad(mask[box], _MARGIN_PX)
    field = ndimage.gaussian_filter(cropped - 0.5, _SMOOTHING_SD_PX)
    field = np.where(cropped, field.clip(min=_LEVEL_CLEARANCE), field.clip(max=-_LEVEL_CLEARANCE))
    image, contour_filter, stripper = vtkImageData(), vtkMarchingSquares(), vtkStripper()
    image.SetDimensions(field.shape[0], field.shape[1], 1)
    image.GetPointData().SetScalars(numpy_to_vtk(field.ravel(order="F"), deep=True))
    contour_filter.SetInputData(image)
    contour_filter.SetValue(0, 0)
    stripper.SetInputConnection(contour_filter.GetOutputPort())
    stripper.SetMaximumLength(_MAX_POINT_COUNT)
    stripper.Update()
    lines = stripper.GetOutput().GetLines()
    origin = np.array([span.start - _MARGIN_PX for span in box])
    points = vtk_to_numpy(stripper.GetOutput().GetPoints().GetData())[:, :2] + origin
    offsets = vtk_to_numpy(lines.GetOffsetsArray())[1:-1]
    return [
        points[loop[:-1]] for loop in np.split(vtk_to_numpy(lines.GetConnectivityArray()), offsets)
    ]
