"""Writing a binary DICOM Segmentation."""

from typing import Any

import numpy as np

from ...core.arrays import compute_row_norms, normalize_rows
from ..masks import SegmentDescription
from .acquisitions import CtFrame
from .derived import (
    SOFTWARE_NAME,
    DerivedInstance,
    LabeledSlices,
    format_decimals,
    make_code_sequence,
    make_item,
)
from .slice_grid import SliceGrid

_SRGB_TO_XYZ_D50 = np.array(
    [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7142]]
)


def serialize_seg(slices: LabeledSlices) -> bytes:
    """Return a SEG file with one frame for each segment on each slice where it occurs."""
    from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage

    instance, ct = DerivedInstance(slices, SegmentationStorage, "SEG"), slices.ct
    frame_groups, masks = [], []
    for number in range(1, len(slices.segments) + 1):
        for position_index, (index, labels) in enumerate(slices.labels_by_index.items(), 1):
            if (mask := labels == number).any():
                frame_groups.append(_make_frame(instance, ct.frames[index], number, position_index))
                masks.append(mask)
    pixel_data = np.packbits(masks, bitorder="little").tobytes()
    attributes = make_item(
        ImageType=["DERIVED", "PRIMARY"],
        ContentDate=instance.date,
        ContentTime=instance.time,
        ContentLabel="STOMACH",
        ContentDescription=slices.description,
        ContentCreatorName="",
        SegmentationType="BINARY",
        SegmentsOverlap="NO",
        SegmentSequence=[_make_segment(*entry) for entry in enumerate(slices.segments, 1)],
        ReferencedSeriesSequence=[
            make_item(SeriesInstanceUID=uid, ReferencedInstanceSequence=references)
            for uid, references in instance.list_series_references(ct).items()
        ],
        SharedFunctionalGroupsSequence=[_make_shared_groups(ct.grid)],
        PerFrameFunctionalGroupsSequence=frame_groups,
        NumberOfFrames=len(frame_groups),
        Columns=ct.grid.shape[0],
        Rows=ct.grid.shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=0,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        LossyImageCompression="00",
        **_make_dimensions(),
    )
    instance.dataset.update(attributes)
    instance.dataset.add_new("PixelData", "OB", pixel_data + bytes(len(pixel_data) % 2))
    return instance.to_bytes(ExplicitVRLittleEndian)


def _make_segment(number: int, segment: SegmentDescription) -> Any:
    return make_item(
        SegmentNumber=number,
        SegmentLabel=segment.name,
        SegmentAlgorithmType="SEMIAUTOMATIC",
        SegmentAlgorithmName=SOFTWARE_NAME,
        SegmentedPropertyCategoryCodeSequence=make_code_sequence(
            "91723000", "Anatomical Structure"
        ),
        SegmentedPropertyTypeCodeSequence=make_code_sequence(segment.code, segment.code_meaning),
        RecommendedDisplayCIELabValue=_convert_to_dicom_lab(segment.color),
    )


def _make_shared_groups(grid: SliceGrid) -> Any:
    axes, (step,) = grid.lps_affine[:3, :2].T, format_decimals(grid.step_mm)
    measures = make_item(
        PixelSpacing=format_decimals(compute_row_norms(axes)[::-1]),
        SliceThickness=step,
        SpacingBetweenSlices=step,
    )
    orientation = make_item(ImageOrientationPatient=format_decimals(normalize_rows(axes)))
    return make_item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _make_frame(instance: DerivedInstance, frame: CtFrame, number: int, position_index: int) -> Any:
    source = instance.make_reference(frame)
    source.SpatialLocationsPreserved = "YES"
    source.PurposeOfReferenceCodeSequence = make_code_sequence(
        "121322", "Source image for image processing operation", "DCM"
    )
    derivation = make_item(
        DerivationCodeSequence=make_code_sequence("113076", "Segmentation", "DCM"),
        SourceImageSequence=[source],
    )
    position = make_item(ImagePositionPatient=format_decimals(frame.geometry.origin))
    return make_item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[make_item(DimensionIndexValues=[number, position_index])],
        PlanePositionSequence=[position],
        SegmentIdentificationSequence=[make_item(ReferencedSegmentNumber=number)],
    )


def _make_dimensions() -> dict[str, Any]:
    """Return the attributes that index the frames by segment, then by position."""
    from pydicom.tag import Tag
    from pydicom.uid import generate_uid

    uid = generate_uid(None)
    return {
        "DimensionOrganizationSequence": [make_item(DimensionOrganizationUID=uid)],
        "DimensionIndexSequence": [
            make_item(
                DimensionOrganizationUID=uid,
                DimensionIndexPointer=Tag(keyword),
                FunctionalGroupPointer=Tag(sequence),
                DimensionDescriptionLabel=keyword,
            )
            for sequence, keyword in (
                ("SegmentIdentificationSequence", "ReferencedSegmentNumber"),
                ("PlanePositionSequence", "ImagePositionPatient"),
            )
        ],
    }


def _convert_to_dicom_lab(color: tuple[int, ...]) -> list[int]:
    """Convert a light sRGB color to CIELab, scaled to 16 bits."""
    xyz = _SRGB_TO_XYZ_D50 @ ((np.array(color) / 255 + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(xyz / _SRGB_TO_XYZ_D50.sum(axis=1))
    fractions = (1.16 * y - 0.16), (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255
    return [round(0xFFFF * fraction) for fraction in fractions]
