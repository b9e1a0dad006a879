"""What a SEG and an RTSTRUCT that are derived from a CT have in common."""

import io
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from ...core.version import __version__
from ..masks import SegmentDescription
from ..read_errors import guard_file_read
from .acquisitions import Acquisition, CtFrame
from .files import catch_dicom_errors, read_dataset, write_dataset
from .frames import get_frame_count

SOFTWARE_NAME = "StomachSSM"
# An archive files the object by these. They are written empty if the CT lacks them.
_INHERITED_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator"),
)
_OPTIONAL_INHERITED_KEYWORDS = ("IssuerOfPatientID", "StudyDescription")
_SERIES_NUMBER = 900


class LabeledSlices(NamedTuple):
    """The (rows, columns) labels of the non-empty slices of `ct`, by ascending index.

    Label n is `segments[n - 1]`. `description` becomes the series description.
    """

    ct: Acquisition
    labels_by_index: dict[int, np.ndarray]
    segments: list[SegmentDescription]
    description: str


class DerivedInstance:
    """A new `dataset` in the patient, the study and the frame of reference of a CT."""

    def __init__(self, slices: LabeledSlices, sop_class_uid: str, modality: str) -> None:
        from pydicom.uid import generate_uid

        path, now = slices.ct.frames[0].path, datetime.now()
        with guard_file_read(path, "a CT"), catch_dicom_errors():
            source = read_dataset(path, is_header_only=True)
            keywords = *_INHERITED_KEYWORDS, *filter(source.get, _OPTIONAL_INHERITED_KEYWORDS)
            self.dataset = make_item(**{name: str(source.get(name) or "") for name in keywords})
            self._source_class_uid = source.get("SOPClassUID", "1.2.840.10008.5.1.4.1.1.2")
            self._is_multi_frame = get_frame_count(source) > 1
        self.date, self.time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
        self.dataset.update(
            make_item(
                SpecificCharacterSet="ISO_IR 192",
                SOPClassUID=sop_class_uid,
                SOPInstanceUID=generate_uid(None),
                StudyInstanceUID=self.dataset.StudyInstanceUID or generate_uid(None),
                FrameOfReferenceUID=self.dataset.FrameOfReferenceUID or generate_uid(None),
                SeriesInstanceUID=generate_uid(None),
                Modality=modality,
                SeriesNumber=_SERIES_NUMBER,
                SeriesDescription=slices.description,
                SeriesDate=self.date,
                SeriesTime=self.time,
                InstanceNumber=1,
                Manufacturer=SOFTWARE_NAME,
                ManufacturerModelName=SOFTWARE_NAME,
                DeviceSerialNumber="0",
                SoftwareVersions=__version__,
            )
        )

    def make_reference(self, frame: CtFrame, is_whole_instance: bool = False) -> Any:
        """Return an item that references a CT slice, or the instance that contains it."""
        item = make_item(
            ReferencedSOPClassUID=self._source_class_uid,
            ReferencedSOPInstanceUID=frame.instance_uid,
        )
        if self._is_multi_frame and not is_whole_instance:
            item.ReferencedFrameNumber = frame.frame_index + 1
        return item

    def list_series_references(self, ct: Acquisition) -> dict[str, list[Any]]:
        """Return the references to the instances of `ct`, by series UID."""
        references: dict[str, list[Any]] = {}
        for frame in {frame.instance_uid: frame for frame in ct.frames}.values():
            references.setdefault(frame.series_uid, []).append(self.make_reference(frame, True))
        return references

    def to_bytes(self, transfer_syntax: str) -> bytes:
        """Return the DICOM file."""
        stream = io.BytesIO()
        write_dataset(self.dataset, transfer_syntax, stream)
        return stream.getvalue()


def make_item(**attributes: Any) -> Any:
    """Return a pydicom dataset with `attributes`, by keyword."""
    from pydicom import Dataset

    item: Any = Dataset()
    item.update(attributes)
    return item


def make_code_sequence(value: str, meaning: str, scheme: str = "SCT") -> list[Any]:
    """Return a sequence of one coded concept."""
    return [make_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def format_decimals(values: Any) -> list[str]:
    """Return the flattened `values` as decimal strings, which have at most 16 characters."""
    return [f"{value:.9g}" for value in np.ravel(values).tolist()]
