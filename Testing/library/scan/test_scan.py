"""The truncation and operation state of a scan."""

from dataclasses import replace

import numpy as np
import pytest

from stomach_ssm import Scan
from stomach_ssm.scan.checks import NOT_COMPLETED_FINDING, OPERATED_FINDING
from support.factories import make_ball_mask


@pytest.fixture(scope="module")
def half_ball_mask():
    """A half ball whose flat cap is sagittal, at the edge of the array."""
    return make_ball_mask(20)[22:]


def test_operated_scan_keeps_image_edge_truncation_finding(half_ball_mask):
    scan = Scan.from_mask(half_ball_mask, np.diag([2.0, 2, 2, 1]))
    assert scan.is_truncated_by_scanner
    operated_scan = scan.as_operated()
    assert operated_scan.findings == (OPERATED_FINDING, NOT_COMPLETED_FINDING)
    assert not operated_scan.is_truncated
    assert not operated_scan.is_truncated_by_scanner
    assert operated_scan.original_scan is scan


def test_operated_scan_treats_flat_cap_as_staple_line(half_ball_mask):
    scan = Scan.from_mask(np.pad(half_ball_mask, 2), np.diag([2.0, 2, 2, 1]))
    assert scan.is_truncated
    assert not scan.is_truncated_by_scanner
    assert scan.as_operated().findings == (OPERATED_FINDING,)


def test_scan_state_is_independent_of_findings(half_ball_mask):
    scan = Scan.from_mask(half_ball_mask, np.diag([2.0, 2, 2, 1]))
    assert replace(scan, findings=()).is_truncated_by_scanner
    assert replace(scan.as_operated(), findings=()).is_operated
