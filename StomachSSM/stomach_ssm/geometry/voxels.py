"""Voxel grids, and conversion between masks and surfaces.

An `affine` is the (4, 4) matrix from voxel indices to RAS mm.
"""

from itertools import product

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from ..core.arrays import BoolArray, FloatArray, normalize_rows
from .polydata import convert_polydata_to_surface, convert_surface_to_polydata
from .surface import Surface

type Box = tuple[slice, ...]
"""An index range for each axis of an array."""


def compute_bounding_box(mask: BoolArray) -> Box:
    """Return the smallest box that contains a non-empty `mask`."""
    axes = range(mask.ndim)
    occupied_indices = (np.flatnonzero(mask.any(axis=tuple(set(axes) - {axis}))) for axis in axes)
    return tuple(slice(int(indices[0]), int(indices[-1]) + 1) for indices in occupied_indices)


def keep_largest_component(mask: BoolArray) -> BoolArray:
    """Return `mask` with only its largest connected component."""
    labels = ndimage.label(mask)[0]
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def translate_affine(affine: FloatArray, offset: list[int]) -> FloatArray:
    """Return the affine of the grid whose origin is the voxel `offset` in the grid of `affine`."""
    translated = affine.copy()
    translated[:, 3] = affine @ [*offset, 1]
    return translated


def extract_isosurface(
    field: FloatArray | BoolArray, affine: FloatArray, level: float = 0.5
) -> Surface:
    """Return the closed surface around the voxels with `field` > `level`, for a `level` > 0."""
    padded = np.pad(field, 1)
    values = padded.view(np.uint8) if padded.dtype == bool else padded
    image = vtkImageData()
    image.SetDimensions(*padded.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel(order="F")))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    return convert_polydata_to_surface(contour.GetOutput()).apply_affine(
        translate_affine(affine, [-1, -1, -1])
    )


def voxelize_surface(surface: Surface, shape: tuple[int, ...], affine: FloatArray) -> BoolArray:
    """Return the mask of the voxels whose centers lie inside a closed `surface`."""
    from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

    stencil = vtkPolyDataToImageStencil()
    stencil.SetInputData(convert_surface_to_polydata(surface.apply_affine(np.linalg.inv(affine))))
    stencil.SetOutputWholeExtent([end for size in shape for end in (0, size - 1)])
    image = vtkImageStencilToImage()
    image.SetInputConnection(stencil.GetOutputPort())
    image.SetOutputScalarTypeToUnsignedChar()
    image.Update()
    return vtk_to_numpy(image.GetOutput().GetPointData().GetScalars()).reshape(shape, order="F") > 0


def compute_enclosing_box(
    points: FloatArray, affine: FloatArray, shape: tuple[int, ...], margin_mm: float = 0
) -> Box:
    """Return the box around (N, 3) RAS `points` and `margin_mm`, clipped to the grid."""
    inverse = np.linalg.inv(affine)
    indices = points @ inverse[:3, :3].T + inverse[:3, 3]
    margins = margin_mm * np.linalg.norm(inverse[:3, :3], axis=1) + 1
    bounds = np.rint([indices.min(axis=0) - margins, indices.max(axis=0) + margins + 1]).clip(
        0, shape
    )
    return tuple(slice(int(first), int(last)) for first, last in bounds.T)


def voxelize_in_box(
    surface: Surface, affine: FloatArray, shape: tuple[int, ...], margin_mm: float = 0
) -> tuple[Box, BoolArray]:
    """Return the box around `surface` and `margin_mm`, and the voxelized surface in that box."""
    box = compute_enclosing_box(surface.vertices, affine, shape, margin_mm)
    return box, voxelize_surface(
        surface, tuple(span.stop - span.start for span in box), compute_box_affine(affine, box)
    )


def compute_box_affine(affine: FloatArray, box: Box) -> FloatArray:
    """Return the affine of the array that is cropped to `box`."""
    return translate_affine(affine, [span.start for span in box])


def is_sheared(affine: FloatArray) -> bool:
    """Return whether the grid's axes are not orthogonal, as in a CT with a tilted gantry."""
    axes = normalize_rows(affine[:3, :3].T)
    return not np.allclose(axes @ axes.T, np.eye(3), rtol=0, atol=1e-5)


def resample_to_orthogonal_grid(
    mask: BoolArray, affine: FloatArray
) -> tuple[BoolArray, FloatArray]:
    """Return `mask` on the orthogonal grid that has the same slice planes, and its affine."""
    rotation, triangular = np.linalg.qr(affine[:3, :3])
    orthogonal_affine = affine.copy()
    orthogonal_affine[:3, :3] = rotation * np.diag(triangular)
    to_orthogonal = triangular / np.diag(triangular)[:, None]
    corners = np.array(list(product(*((0, size - 1) for size in mask.shape)))) @ to_orthogonal.T
    first, last = np.rint(corners.min(axis=0)), np.rint(corners.max(axis=0))
    orthogonal_affine = translate_affine(orthogonal_affine, list(first))
    resampled = ndimage.affine_transform(
        mask.view(np.uint8),
        np.linalg.inv(affine) @ orthogonal_affine,
        output_shape=tuple((last - first + 1).astype(int)),
        order=0,
        mode="grid-constant",
    )
    return resampled.view(bool), orthogonal_affine


def make_enclosing_grid(
    surface: Surface, spacing_mm: FloatArray
) -> tuple[tuple[int, ...], FloatArray]:
    """Return the shape and affine of an RAS-aligned grid around `surface`, with a margin."""
    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    affine = np.diag([*spacing_mm, 1.0])
    affine[:3, 3] = low - 3.5 * spacing_mm
    return tuple(int(size) + 8 for size in (high - low) / spacing_mm), affine


def compute_voxel_volume_ml(affine: FloatArray) -> float:
    """Return the volume of one voxel."""
    return float(abs(np.linalg.det(affine[:3, :3]))) / 1000
