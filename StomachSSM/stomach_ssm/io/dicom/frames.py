"""The attributes and the pixels of the frames in a single-frame or multi-frame file."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ..read_errors import DamagedFileError
from .files import get_first_item, write_dataset

_PIXEL_KEYWORDS = (
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
)
_MULTI_FRAME_SECONDARY_CAPTURE_UID = "1.2.840.10008.5.1.4.1.1.7.3"


class FrameGeometry(NamedTuple):
    """The (3,) origin and the (3, 2) steps of the column and the row index, in LPS mm."""

    origin: FloatArray
    pixel_steps: FloatArray


def get_frame_count(dataset: Any) -> int:
    """Return the number of frames, which single-frame files omit."""
    return int(dataset.get("NumberOfFrames") or 1)


def get_frame_values(dataset: Any, sequence: str, keyword: str) -> list[Any]:
    """Return an attribute for each frame, or None: its own, the shared or the file's value."""
    shared_item = get_first_item(
        get_first_item(dataset, "SharedFunctionalGroupsSequence"), sequence
    )
    default = shared_item.get(keyword, dataset.get(keyword))
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or []
    if len(frames) != get_frame_count(dataset) or sequence not in frames[0]:
        return [default] * get_frame_count(dataset)
    return [get_first_item(frame, sequence).get(keyword, default) for frame in frames]


def read_frame_geometries(dataset: Any) -> list[FrameGeometry]:
    """Return the geometry of each frame, or [] unless each has its own valid position."""
    origins, orientations, spacings = (
        get_frame_values(dataset, sequence, keyword)
        for sequence, keyword in (
            ("PlanePositionSequence", "ImagePositionPatient"),
            ("PlaneOrientationSequence", "ImageOrientationPatient"),
            ("PixelMeasuresSequence", "PixelSpacing"),
        )
    )
    has_one_position = len(origins) > 1 and origins[0] is origins[1]
    if has_one_position or not all((*origins, *orientations, *spacings)):
        return []
    positions = np.array([list(origin) for origin in origins], float).reshape(len(origins), 3)
    directions = np.array([list(orientation) for orientation in orientations], float)
    lengths_mm = np.array([list(spacing) for spacing in spacings], float)
    steps = directions.reshape(len(origins), 2, 3) * lengths_mm[:, ::-1, None]
    pixel_areas = np.linalg.norm(np.cross(steps[:, 0], steps[:, 1]), axis=1)
    if not np.isfinite([*positions.ravel(), *pixel_areas]).all() or not pixel_areas.all():
        return []
    return list(map(FrameGeometry, positions, steps.transpose(0, 2, 1)))


def is_compressed(dataset: Any) -> bool:
    """Return whether the pixel data is encapsulated."""
    return bool(dataset["PixelData"].is_undefined_length)


def decode_frames(dataset: Any) -> np.ndarray:
    """Return the (N, rows, columns) stored values. Call it inside `catch_dicom_errors`."""
    if is_compressed(dataset):
        pixels = _decode_with_gdcm(dataset)
    else:
        if not dataset.file_meta.get("TransferSyntaxUID"):
            dataset.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2"
        pixels = dataset.pixel_array
    # pydicom 2 leaves the bits above BitsStored as they are.
    unused_bit_count = dataset.BitsAllocated - dataset.BitsStored
    if unused_bit_count > 0 and pixels.dtype.kind in "iu":
        pixels = (pixels << unused_bit_count) >> unused_bit_count
    return pixels.reshape(get_frame_count(dataset), dataset.Rows, dataset.Columns)


def _decode_with_gdcm(dataset: Any) -> np.ndarray:
    """Decode a copy with only the pixels: GDCM rejects or misreads many other attributes."""
    import pydicom
    from SimpleITK import GetArrayFromImage, ProcessObject, ReadImage

    ProcessObject.SetGlobalWarningDisplay(False)
    image = pydicom.Dataset()
    image.SOPClassUID, image.SOPInstanceUID = _MULTI_FRAME_SECONDARY_CAPTURE_UID, "1.2"
    for keyword in filter(dataset.__contains__, _PIXEL_KEYWORDS):
        image[keyword] = dataset[keyword]
    image.add_new("PhotometricInterpretation", "CS", "MONOCHROME2")
    if dataset.BitsAllocated == 1:
        image.add_new("BitsAllocated", "US", 8)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "pixels.dcm"
        write_dataset(image, dataset.file_meta.TransferSyntaxUID, path)
        try:
            return GetArrayFromImage(ReadImage(str(path), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise DamagedFileError("its compressed pixels cannot be decoded") from error
