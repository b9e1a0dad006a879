"""Writing DICOM inputs, with pydicom 2 or 3. Each object identifies its patient as "Secret"."""

import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from stomach_ssm.io.coordinates import RAS_TO_LPS
from stomach_ssm.io.dicom.files import write_dataset

STUDY_UID, FRAME_OF_REFERENCE_UID = "1.2.3.1", "1.2.3.2"


def make_item(**attributes):
    """Return a dataset with `attributes`."""
    item = pydicom.Dataset()
    item.update(attributes)
    return item


def make_instance(sop_class_uid, modality, **attributes):
    """Return a dataset of the one study that the tests use."""
    return make_item(
        SOPClassUID=sop_class_uid,
        SOPInstanceUID=generate_uid(),
        Modality=modality,
        StudyInstanceUID=STUDY_UID,
        FrameOfReferenceUID=FRAME_OF_REFERENCE_UID,
        SpecificCharacterSet="ISO_IR 100",
        PatientName="Secret^Jürgen",
        PatientID="Secret7",
        **attributes,
    )


def make_pixel_attributes(shape, bit_count):
    """Return the attributes of unsigned pixels in slices of `shape` (columns, rows, ...)."""
    return {
        **{"Columns": shape[0], "Rows": shape[1], "SamplesPerPixel": 1, "PixelRepresentation": 0},
        **{"BitsAllocated": bit_count, "BitsStored": bit_count, "HighBit": bit_count - 1},
        "PhotometricInterpretation": "MONOCHROME2",
    }


def compute_slice_geometry(affine, slice_index):
    """Return the position, orientation and pixel spacing of a slice of the RAS `affine`."""
    to_lps = RAS_TO_LPS @ affine
    spacing = np.linalg.norm(to_lps[:3, :2], axis=0)
    return (
        (to_lps @ [0, 0, slice_index, 1])[:3].round(4).tolist(),
        (to_lps[:3, :2] / spacing).T.round(6).ravel().tolist(),
        spacing[::-1].round(6).tolist(),
    )


def make_ct_slices(voxels, affine, **attributes):
    """Return one dataset per slice of the (I, J, K) `voxels` in HU."""
    slices, series_uid = [], generate_uid()
    for index in range(voxels.shape[2]):
        position, orientation, spacing = compute_slice_geometry(affine, index)
        image = make_instance(
            CTImageStorage,
            "CT",
            SeriesInstanceUID=series_uid,
            InstanceNumber=index + 1,
            ImagePositionPatient=position,
            ImageOrientationPatient=orientation,
            PixelSpacing=spacing,
            RescaleIntercept=-1024,
            RescaleSlope=1,
            **make_pixel_attributes(voxels.shape, 16),
        )
        image.add_new("PixelData", "OW", (voxels[:, :, index].T + 1024.0).astype("<u2").tobytes())
        image.update(attributes)
        slices.append(image)
    return slices


def make_frame_groups(affine, slice_indices):
    """Return the shared and the per-frame functional groups of a multi-frame image."""
    _, orientation, spacing = compute_slice_geometry(affine, 0)
    shared_groups = make_item(
        PlaneOrientationSequence=[make_item(ImageOrientationPatient=orientation)],
        PixelMeasuresSequence=[make_item(PixelSpacing=spacing, SpacingBetweenSlices=0.5)],
    )
    positions = (compute_slice_geometry(affine, index)[0] for index in slice_indices)
    return {
        "NumberOfFrames": len(slice_indices),
        "SharedFunctionalGroupsSequence": [shared_groups],
        "PerFrameFunctionalGroupsSequence": [
            make_item(PlanePositionSequence=[make_item(ImagePositionPatient=position)])
            for position in positions
        ],
    }


def make_code_sequence(value, scheme="SCT"):
    """Return a sequence of one code."""
    return [make_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning="Organ")]


def make_seg(masks, affine, segmentation_type="BINARY", slice_indices=None):
    """Return a SEG of `masks` by name, in descending order and without its empty frames."""
    shape = next(iter(masks.values())).shape
    volumes = list(masks.values())
    if segmentation_type == "LABELMAP":
        volumes = [sum(number * mask for number, mask in enumerate(volumes, 1))]
    keys = [
        (number, index)
        for number, volume in enumerate(volumes, 1)
        for index in reversed(slice_indices or range(shape[2]))
        if volume[:, :, index].any()
    ]
    frames = np.array([volumes[number - 1][:, :, index].T for number, index in keys], np.uint8)
    dataset = make_instance(
        f"1.2.840.10008.5.1.4.1.1.66.{7 if segmentation_type == 'LABELMAP' else 4}",
        "SEG",
        SegmentationType=segmentation_type,
        SegmentSequence=[
            make_item(SegmentNumber=number, SegmentLabel=name)
            for number, name in enumerate(masks, 1)
        ],
        **make_pixel_attributes(shape, 1 if segmentation_type == "BINARY" else 8),
        **make_frame_groups(affine, [index for _, index in keys]),
    )
    for frame, (number, _) in zip(dataset.PerFrameFunctionalGroupsSequence, keys, strict=True):
        frame.SegmentIdentificationSequence = [make_item(ReferencedSegmentNumber=number)]
    if segmentation_type == "FRACTIONAL":
        dataset.MaximumFractionalValue, frames = 100, 40 + 20 * frames
    elif segmentation_type == "BINARY":
        frames = np.packbits(frames, bitorder="little")
    dataset.add_new("PixelData", "OB", frames.tobytes() + bytes(frames.size % 2))
    return dataset


def make_rtstruct(contours_by_name, contour_type="CLOSED_PLANAR"):
    """Return an RTSTRUCT of (N, 3) contours in LPS mm."""
    dataset = make_instance("1.2.840.10008.5.1.4.1.1.481.3", "RTSTRUCT")
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, contours) in enumerate(contours_by_name.items(), 1):
        items = [
            make_item(
                ContourGeometricType=contour_type, ContourData=points.round(3).ravel().tolist()
            )
            for points in contours
        ]
        dataset.StructureSetROISequence.append(make_item(ROINumber=number, ROIName=name))
        dataset.ROIContourSequence.append(
            make_item(ReferencedROINumber=number, ContourSequence=items)
        )
    return dataset


def save_instance(dataset, path):
    """Write `dataset` and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_dataset(dataset, ExplicitVRLittleEndian, path)
    return path


def save_series(slices, directory):
    """Write `slices` under shuffled names, and return `directory`."""
    for dataset, index in zip(slices, np.random.default_rng(0).permutation(999), strict=False):
        save_instance(dataset, directory / f"Secret{index}")
    return directory
