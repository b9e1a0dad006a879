"""The archive from which the CT networks are trained."""

import numpy as np
import pytest

from network_training.segmentation.archive import STOMACH, read_volumes, write_archive
from support.files import write_nifti


def test_archive_keeps_soft_tissue_and_stomach_volume(example_ct, tmp_path):
    ct, mask = example_ct
    ct_path = write_nifti(tmp_path / "a_ct.nii", ct.values, ct.affine)
    labels_path = write_nifti(tmp_path / "a_labels.nii", np.uint8(STOMACH * mask), ct.affine)
    write_archive(tmp_path / "archive.npz", [ct_path], [labels_path])
    for group, name in (("locator", "a"), ("segmenter", "a"), ("donor", "a_labels")):
        volume = read_volumes(tmp_path / "archive.npz", group)[name]
        actual_mm3 = np.count_nonzero(volume.labels == STOMACH) * volume.spacing_mm.prod()
        assert actual_mm3 == pytest.approx(mask.sum() * ct.spacing_mm.prod(), rel=0.03)
    volume = read_volumes(tmp_path / "archive.npz", "segmenter")["a"]
    errors_hu = volume.image_hu[volume.labels == STOMACH] - ct.values[mask]
    assert np.abs(errors_hu[np.abs(ct.values[mask]) < 150]).max() <= 4
