"""Segmentation nodes and the tags of their segments."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import vtk

from stomach_ssm.core.errors import InputError
from stomach_ssm.io.images import NIFTI_SUFFIXES, has_unconfirmed_flag
from stomach_ssm.io.read_errors import match_suffix
from stomach_ssm.scan.confirmation import CONFIRMATION_TAG, STATUS_UNCONFIRMED
from stomach_ssm.scan.label_map import is_stomach_name

from .parameter_node import Node


def create_segmentation_node(
    scene: Any, name: str, ct: Node, segment_name: str = "Stomach"
) -> tuple[Node, str]:
    """Add a segmentation with one empty segment, on the grid of `ct` if given.

    Return the node and the segment's ID.
    """
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    if ct:
        node.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    return node, node.GetSegmentation().AddEmptySegment("", segment_name, [0.85, 0.52, 0.41])


def get_segments(node: Node) -> dict[str, Node]:
    """Return the segments by ID, or {} if `node` is not a segmentation."""
    if not node or not node.IsA("vtkMRMLSegmentationNode"):
        return {}
    segmentation = node.GetSegmentation()
    return {
        segment_id: segmentation.GetSegment(segment_id)
        for segment_id in segmentation.GetSegmentIDs()
    }


def is_stomach_segment(segment: Node) -> bool:
    """Return whether the segment's name or terminology identifies the stomach."""
    terminology_entry = vtk.reference("")
    segment.GetTag("TerminologyEntry", terminology_entry)
    return is_stomach_name(segment.GetName() or "", str(terminology_entry))


def is_unconfirmed_segment(segment: Node, node: Node) -> bool:
    """Return whether the segment or its file is flagged for review. A file's flag becomes a tag."""
    if segment.GetTag(CONFIRMATION_TAG, flag := vtk.reference("")):
        return str(flag) == STATUS_UNCONFIRMED
    # Slicer drops a NIfTI file's description, so the flag is read from the file.
    storage = node.GetStorageNode()
    if is_flagged := bool(storage) and _is_file_flagged(
        storage.GetFileName() or "", storage.GetMTime()
    ):
        segment.SetTag(CONFIRMATION_TAG, STATUS_UNCONFIRMED)
    return is_flagged


@lru_cache(maxsize=8)
def _is_file_flagged(name: str, _storage_mtime: int) -> bool:
    with suppress(InputError):
        return bool(match_suffix(Path(name), NIFTI_SUFFIXES)) and has_unconfirmed_flag(Path(name))
    return False
