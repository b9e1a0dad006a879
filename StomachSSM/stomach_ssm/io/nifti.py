"""Reading NIfTI images."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import compute_row_norms, normalize_rows
from ..core.findings import Finding
from .label_names import parse_caret_label_names
from .open_image import OpenImage, check_grid, drop_singleton_axes
from .read_errors import DamagedFileError, catch_parser_errors

# A NIfTI description is treated as the tags of layer 0, label 1.
NIFTI_SEGMENT_KEY = (0, 1)
# Tolerances between a header's qform and sform. That of the axes is relative to their length.
_MAX_AXIS_DIFFERENCE = 0.01
_MAX_ORIGIN_DIFFERENCE_MM = 1.0
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_GZIP_MAGIC = b"\x1f\x8b"
# Only a note: if the assumption is wrong, the fit reports a mirrored or rotated stomach.
_NO_ORIENTATION_FINDING = Finding(
    "no_orientation",
    "note",
    "The file's header specifies no orientation. Its axes were assumed to point left, anterior and "
    "superior from the image's centre; another program may show the image at another position.",
)
_TWO_ORIENTATIONS_FINDING = Finding(
    "two_orientations",
    "check",
    "The two orientations in the file's header (its qform and its sform) disagree. The sform was "
    "used. Check that the results align with the CT, or save the file again from Slicer.",
)


@contextmanager
def open_nifti_image(path: Path) -> Iterator[OpenImage]:
    """Open a NIfTI-1 or NIfTI-2 file. Its content, not its suffix, tells if it is compressed."""
    import nibabel  # Slow to import, and meshes do not need it.

    with path.open("rb") as file:
        is_compressed = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    with gzip.open(path) if is_compressed else path.open("rb") as stream:
        with catch_parser_errors():
            prefix = stream.read(nibabel.Nifti2Header.sizeof_hdr)
            stream.seek(0)
        image_classes: tuple[Any, ...] = nibabel.Nifti1Image, nibabel.Nifti2Image
        matches = [each for each in image_classes if each.header_class.may_contain_header(prefix)]
        if not matches:
            raise DamagedFileError("it has no NIfTI header")
        with catch_parser_errors():
            nifti_image = matches[0].from_stream(stream)
        yield _convert_nifti(nifti_image)
        # gzip verifies its checksum only at the end of the stream.
        with catch_parser_errors():
            stream.read(1)


def _convert_nifti(image: Any) -> OpenImage:
    with catch_parser_errors():
        header, image_affine, dtype = image.header, image.affine, image.get_data_dtype()
        spatial_unit = header.get_xyzt_units()[0]
    if not np.issubdtype(dtype, np.number):
        raise DamagedFileError("its voxels are not scalars")
    affine = np.diag([_MM_PER_UNIT.get(spatial_unit, 1.0)] * 3 + [1]) @ image_affine
    shape = drop_singleton_axes(image.shape)
    check_grid(shape, affine, dtype.itemsize)
    findings: tuple[Finding, ...] = ()
    if not header["sform_code"] and not header["qform_code"]:
        findings = (_NO_ORIENTATION_FINDING,)
    elif header["sform_code"] and header["qform_code"] and _has_conflicting_forms(header):
        findings = (_TWO_ORIENTATIONS_FINDING,)
    tags = {NIFTI_SEGMENT_KEY: header["descrip"].item().decode("latin-1")}
    names = parse_caret_label_names(extension.content for extension in header.extensions)
    return OpenImage(
        [image.dataobj],
        shape,
        affine,
        {(0, label): name for label, name in names.items()},
        findings,
        tags,
        quantization_step=abs(image.dataobj.slope) if dtype.kind in "iu" else 0,
    )


def _has_conflicting_forms(header: Any) -> bool:
    with catch_parser_errors():
        sform, qform = header.get_sform(), header.get_qform()
    axes, difference = sform[:3, :3].T, sform - qform
    axis_differences = compute_row_norms(difference[:3, :3].T) / compute_row_norms(axes)
    # A qform cannot represent a shear, so the tolerance grows by the sform's.
    shear = np.abs(np.triu(normalize_rows(axes) @ normalize_rows(axes).T, 1)).max()
    return bool(
        axis_differences.max() > _MAX_AXIS_DIFFERENCE + shear
        or np.linalg.norm(difference[:3, 3]) > _MAX_ORIGIN_DIFFERENCE_MM
    )
