"""The label names that networks store in or beside a label map."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from ..core.errors import InputError
from .read_errors import DamagedFileError, get_field, parse_json, read_text_file

NNUNET_LABEL_DIRECTORIES = ("labelsTr", "labelsTs")
_NNUNET_FILENAME = "dataset.json"


def parse_caret_label_names(extensions: Iterable[bytes]) -> dict[int, str]:
    """Return the names by label in NIfTI header `extensions`, as TotalSegmentator writes them."""
    for content in extensions:
        if b"<LabelTable" in content and b"<!ENTITY" not in content:
            with suppress(ElementTree.ParseError, LookupError, ValueError):
                labels = ElementTree.fromstring(content.strip(b"\0 \r\n")).iter("Label")
                return {int(label.attrib["Key"]): (label.text or "").strip() for label in labels}
    return {}


def serialize_caret_label_names(names: Iterable[str]) -> bytes:
    """Return a NIfTI header extension with the `names` of the labels from 1."""
    root = ElementTree.Element("CaretExtension")
    table = ElementTree.SubElement(ElementTree.SubElement(root, "VolumeInformation"), "LabelTable")
    for label, name in enumerate(names, 1):
        ElementTree.SubElement(table, "Label", Key=str(label)).text = name
    return ElementTree.tostring(root)


def read_nnunet_label_names(path: Path) -> dict[int, str]:
    """Return the names by label in the dataset.json that describes the label map `path`, or {}.

    nnU-Net keeps that file above its training labels, and beside its predictions.
    """
    directory = path.absolute().parent
    if directory.name in NNUNET_LABEL_DIRECTORIES:
        directory = directory.parent
    with suppress(DamagedFileError, InputError, OSError):
        document = parse_json(read_text_file(directory / _NNUNET_FILENAME))
        # Version 1 maps labels to names, and version 2 names to labels or to lists of labels.
        pairs = (
            (key, value) if key.isdecimal() else (str(value), key)
            for key, value in get_field(document, "labels", dict).items()
        )
        return {int(label): str(name) for label, name in pairs if label.isdecimal()}
    return {}
