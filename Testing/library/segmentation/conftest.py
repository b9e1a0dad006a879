"""Fixtures of the segmentation tests."""

import pytest

from stomach_ssm.segmentation.example_ct import make_example_ct


@pytest.fixture(scope="session")
def example_ct(model):
    """The example CT and its true mask."""
    return make_example_ct(model)
