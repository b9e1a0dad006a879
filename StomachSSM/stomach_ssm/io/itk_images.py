"""Reading MetaImage and legacy VTK images, which ITK writes in LPS."""

from pathlib import Path

import numpy as np

from ..core.findings import Finding
from .coordinates import LPS_TO_RAS
from .legacy_vtk import read_legacy_vtk, read_vtk_image_shape
from .open_image import OpenImage, check_grid, drop_singleton_axes
from .read_errors import DamagedFileError, catch_parser_errors

_NO_ORIENTATION_FINDING = Finding(
    "no_orientation",
    "note",
    "A .vtk image stores no orientation. As in Slicer, its axes were assumed to point left, "
    "posterior and superior.",
)


def read_vtk_image(path: Path) -> OpenImage:
    """Read structured points. Raises DamagedFileError, and InputError for an unusable grid."""
    check_grid(read_vtk_image_shape(path), np.eye(4), 1)
    arrays = read_legacy_vtk(path)
    voxels, affine = arrays["voxels"], LPS_TO_RAS @ arrays["affine"]
    check_grid(voxels.shape, affine, voxels.itemsize)
    return OpenImage([voxels], voxels.shape, affine, findings=(_NO_ORIENTATION_FINDING,))


def read_metaimage(path: Path) -> OpenImage:
    """Read .mha or .mhd. Raises DamagedFileError, and InputError for an unusable grid."""
    from SimpleITK import GetArrayFromImage, Image, ImageFileReader

    reader = ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    with catch_parser_errors():
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        single_voxel = Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
        bytes_per_voxel = GetArrayFromImage(single_voxel).nbytes
    shape, dimension = drop_singleton_axes(reader.GetSize()), reader.GetDimension()
    affine = np.eye(4)
    if dimension >= 3:
        axes = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
        affine[:3] = np.column_stack([axes[:3, :3], reader.GetOrigin()[:3]])
    check_grid(shape, affine, bytes_per_voxel)
    if reader.GetNumberOfComponents() != 1:
        raise DamagedFileError("its voxels are not scalars")
    with catch_parser_errors():
        voxels = GetArrayFromImage(reader.Execute())
    return OpenImage([voxels.T.reshape(shape)], shape, LPS_TO_RAS @ affine)
