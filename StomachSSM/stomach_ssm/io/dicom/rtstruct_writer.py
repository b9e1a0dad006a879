"""Writing an RT Structure Set."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...geometry.mask_contours import extract_mask_contours
from .derived import DerivedInstance, LabeledSlices, format_decimals, make_code_sequence, make_item

_STUDY_SOP_CLASS_UID = "1.2.840.10008.3.1.2.3.1"


def serialize_rtstruct(slices: LabeledSlices) -> bytes:
    """Return an RTSTRUCT file with closed contours on the CT's slices; an inner one is a hole."""
    from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

    instance = DerivedInstance(slices, RTStructureSetStorage, "RTSTRUCT")
    dataset = instance.dataset
    study = make_item(
        ReferencedSOPClassUID=_STUDY_SOP_CLASS_UID,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[
            make_item(SeriesInstanceUID=uid, ContourImageSequence=references)
            for uid, references in instance.list_series_references(slices.ct).items()
        ],
    )
    frame_uid = dataset.FrameOfReferenceUID
    attributes = make_item(
        OperatorsName="",
        StructureSetLabel="Stomach",
        StructureSetName=slices.description,
        StructureSetDate=instance.date,
        StructureSetTime=instance.time,
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            make_item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    dataset.update(attributes)
    for number, segment in enumerate(slices.segments, 1):
        roi = make_item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=frame_uid,
            ROIName=segment.name,
            ROIGenerationAlgorithm="SEMIAUTOMATIC",
        )
        roi_contour = make_item(ReferencedROINumber=number, ROIDisplayColor=list(segment.color))
        if contours := list(_make_contours(instance, slices, number)):
            roi_contour.ContourSequence = contours
        observation = make_item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIIdentificationCodeSequence=make_code_sequence(segment.code, segment.code_meaning),
            RTROIInterpretedType="ORGAN",
            ROIInterpreter="",
        )
        dataset.StructureSetROISequence.append(roi)
        dataset.ROIContourSequence.append(roi_contour)
        dataset.RTROIObservationsSequence.append(observation)
    # An explicit value representation limits a contour to 64 kB.
    return instance.to_bytes(ImplicitVRLittleEndian)


def _make_contours(instance: DerivedInstance, slices: LabeledSlices, number: int) -> Iterator[Any]:
    for index, labels in slices.labels_by_index.items():
        frame = slices.ct.frames[index]
        for pixels in extract_mask_contours((labels == number).T):
            points = frame.geometry.origin + pixels @ frame.geometry.pixel_steps.T
            yield make_item(
                ContourImageSequence=[instance.make_reference(frame)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=format_decimals(np.round(points, 4)),
            )
