"""Assertions, and the quantities that tests compare."""

import numpy as np
import pytest

from stomach_ssm import InputError, fit


def assert_input_error(code, match=None):
    """Return a `pytest.raises` context for an InputError with `code`."""
    return pytest.raises(InputError, match=match, check=lambda error: error.code == code)


def get_finding_codes(result):
    """Return the set of codes in `result.findings`."""
    return {finding.code for finding in result.findings}


def compute_max_distance(first, second):
    """Return the largest distance between corresponding (..., 3) points."""
    return np.linalg.norm(np.asarray(first) - np.asarray(second), axis=-1).max()


def assert_surfaces_close(first, second, tolerance_mm=1e-3):
    """Assert equal volumes, and that sampled vertices of `first` lie on `second`."""
    assert second.find_closest_points(first.vertices[::20])[0].max() < tolerance_mm
    assert np.isclose(first.volume_ml, second.volume_ml, rtol=1e-3)


def compute_dice(first, second):
    """Return the Dice coefficient of two boolean masks."""
    overlap_count = np.count_nonzero(first & second)
    return 2 * overlap_count / (np.count_nonzero(first) + np.count_nonzero(second))


def assert_matches_reference(scan, reference_fit, tolerance_mm=0.3):
    """Assert that `scan` fits as `good`, with the surface and openings of `reference_fit`."""
    result = fit(scan)
    assert result.verdict == "good", result.findings
    assert (
        reference_fit.refined.find_closest_points(result.refined.vertices)[0].mean() < tolerance_mm
    )
    for label in ("GEJ", "Pylorus"):
        assert (
            compute_max_distance(result.landmarks[label], reference_fit.landmarks[label])
            < 3 + 6 * tolerance_mm
        )
