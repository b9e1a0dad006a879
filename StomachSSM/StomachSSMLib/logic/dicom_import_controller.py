"""Loads a DICOM SEG or RTSTRUCT, for which Slicer itself needs extensions."""

from contextlib import suppress
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError, SegmentSelectionError
from stomach_ssm.io.dicom.files import list_dicom_files, read_modality
from stomach_ssm.io.dicom.segmentations import (
    is_segmentation_object,
    read_segmentation_object,
    select_segmentation_object,
)
from stomach_ssm.io.images import read_ct_image

from ..mrml.nodes import add_ct_volume, set_segment_mask
from ..mrml.parameter_node import Node, ParameterStore
from .base_controller import BaseController
from .input_controller import InputController


class DicomImportController(BaseController):
    """Adds a segmentation, and its CT if there is one, to the scene and selects them."""

    def __init__(self, store: ParameterStore, inputs: InputController) -> None:
        super().__init__(store)
        self._inputs = inputs

    @property
    def is_enabled(self) -> bool:
        """Whether the user may change the inputs."""
        return not self._inputs.is_selection_locked

    def load_segmentation(self, path: Path) -> Node:
        """Load a SEG or RTSTRUCT file, or a directory with one such file and perhaps its CT.

        Raises InputError if there is no single readable object, or the CT lacks slices near it.
        """
        paths = list_dicom_files(path) if path.is_dir() else [path]
        if not (object_paths := list(filter(is_segmentation_object, paths))):
            message = _("Choose a SEG or RTSTRUCT file, or a directory with one and its CT.")
            raise InputError(message, code="no_segmentation_object")
        object_path = select_segmentation_object(object_paths)
        ct_path = path if any(read_modality(each) == "CT" for each in paths) else None
        label_map, stomach = read_segmentation_object(object_path, ct_path), None
        with suppress(SegmentSelectionError):
            stomach = label_map.select_stomach_segment()
        if stomach and label_map.slice_gaps:
            label_map.extract_scan(stomach)
        image = read_ct_image(ct_path, segmentation=object_path) if ct_path else None

        scene, stomach_id = self.store.scene, ""
        # File and series names can identify the patient, so the nodes get neither.
        name = scene.GenerateUniqueName(_("DICOM segmentation"))
        node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
        node.CreateDefaultDisplayNodes()
        if image:
            ct = add_ct_volume(image.voxels, image.affine, scene.GenerateUniqueName("CT"))
            node.SetReferenceImageGeometryParameterFromVolumeNode(ct)
        for segment in label_map.segments:
            # Unlike AddEmptySegment, this shares no layer, so that segments may overlap.
            scene_segment, segment_id = slicer.vtkSegment(), f"Segment_{segment.layer + 1}"
            scene_segment.SetName(segment.name or segment_id)
            scene_segment.AddRepresentation("Binary labelmap", slicer.vtkOrientedImageData())
            node.GetSegmentation().AddSegment(scene_segment, segment_id)
            set_segment_mask(node, segment_id, *label_map.extract_mask(segment))
            stomach_id = segment_id if segment == stomach else stomach_id
        self._inputs.select_stomach(node, stomach_id)
        return node
