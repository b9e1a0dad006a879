"""Loading a DICOM SEG into the scene."""

import numpy as np

from stomach_ssm import Scan
from StomachSSMLib.logic.dicom_import_controller import DicomImportController
from StomachSSMLib.mrml.parameter_node import CT_ROLE
from support.assertions import assert_surfaces_close
from support.dicom import make_ct_slices, make_seg, save_instance, save_series


def test_overlapping_segments_and_their_ct_are_loaded(logic, example_mask, scan, tmp_path):
    mask, affine = example_mask
    masks = {"Lower": np.roll(mask, -3, 2), "Stomach": mask, "Body": np.ones_like(mask)}
    save_instance(make_seg(masks, affine), tmp_path / "seg.dcm")
    save_series(make_ct_slices(mask, affine), tmp_path / "ct")
    DicomImportController(logic.store, logic.inputs).load_segmentation(tmp_path)
    assert list(logic.inputs.get_segment_names().values()) == list(masks)
    assert logic.store.get_node(CT_ROLE).GetImageData().GetDimensions() == mask.shape
    actual = Scan.from_mask(**logic.inputs.read_input().to_arrays())
    assert_surfaces_close(actual.surface, scan.surface)
    assert not actual.findings
