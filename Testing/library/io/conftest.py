"""One real stomach and its fit, as the reference for other encodings of it."""

import numpy as np
import pytest

from stomach_ssm import Scan, fit
from stomach_ssm.geometry.voxels import translate_affine
from support.files import read_stomach_mask


@pytest.fixture(scope="module")
def label_map_path(data_directory):
    return data_directory / "validation/flare22_0005.nii.gz"


@pytest.fixture(scope="module")
def real_mask(label_map_path):
    mask, affine = read_stomach_mask(label_map_path)
    return np.pad(mask, 3), translate_affine(affine, [-3] * 3)


@pytest.fixture(scope="module")
def reference_fit(real_mask):
    return fit(Scan.from_mask(*real_mask))
