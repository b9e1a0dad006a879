"""Telling Hounsfield units from stored values and from MR images."""

import numpy as np
import pytest

from stomach_ssm.segmentation.preprocessing import prepare_ct
from support.assertions import assert_input_error


@pytest.mark.parametrize("padding", [None, -2000, 0, 63536])
def test_stored_values_are_converted_and_flagged(padding, example_ct):
    ct = example_ct[0]
    stored = ct.values.astype(np.int32) + 1024
    if padding is not None:
        stored[:4], stored[-4:] = padding, padding
    actual, findings = prepare_ct(stored, ct.affine)
    assert [(finding.code, finding.severity) for finding in findings] == [
        ("stored_values", "check")
    ]
    assert (actual.values[4:-4] == ct.values[4:-4].clip(-1024)).all()


@pytest.mark.parametrize("padding", [-2048, -3024, np.nan])
def test_padded_hounsfield_units_are_accepted(padding, example_ct):
    ct = example_ct[0]
    padded = np.pad(np.float32(ct.values), ((40, 40), (0, 0), (0, 0)), constant_values=padding)
    actual, findings = prepare_ct(padded, ct.affine)
    assert (findings, actual.values.min()) == ((), -1024)


@pytest.mark.parametrize("fat_signal", [250, 900, 1500, 3000])
def test_mr_image_is_rejected(fat_signal, example_ct):
    ct, rng = example_ct[0], np.random.default_rng(0)
    signal = fat_signal * np.interp(ct.values, [-900, -100, 15, 110, 400], [0, 1, 0.2, 0.5, 0.1])
    magnitude = np.hypot(signal, rng.normal(0, 0.02 * fat_signal, signal.shape))
    with assert_input_error("not_hounsfield_units"):
        prepare_ct(magnitude, ct.affine)
