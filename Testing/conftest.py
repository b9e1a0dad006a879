"""Command-line options and the fixtures that all tests share."""

import os
import runpy
import sys
from pathlib import Path

import pytest

import stomach_ssm
from stomach_ssm.model.example import make_example_mask, make_example_surface

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"
# For `network_training`. It is appended, so that an installed wheel takes precedence.
sys.path.append(str(Path(__file__).parents[1] / "StomachSSM"))


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="report each skip as a failure")


def convert_skip_to_failure(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"--fail-on-skip: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # The real stomachs are not in the repository, so a clone may lack them.
    is_data_missing = (
        "data_directory" in item.fixturenames and not (SHARED_DIRECTORY / "data").is_dir()
    )
    return report if is_data_missing else convert_skip_to_failure(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return convert_skip_to_failure((yield), collector.config)


@pytest.fixture(scope="session")
def h5py():
    return pytest.importorskip("h5py", reason="h5py is not installed; it has no wheel for 3.15")


@pytest.fixture(scope="session")
def data_directory():
    if not (SHARED_DIRECTORY / "data").is_dir():
        pytest.skip("the real stomachs are missing from ../shared/data")
    return SHARED_DIRECTORY / "data"


@pytest.fixture(scope="session")
def score_surface(data_directory):
    """The scoring function of an implementation that is independent of the library."""
    return runpy.run_path(str(SHARED_DIRECTORY / "tools" / "score.py"))["score"]


@pytest.fixture(scope="session")
def torch_python():
    if not (python_path := os.environ.get("PYTORCH3D_PYTHON")):
        pytest.skip("PYTORCH3D_PYTHON is not set to a Python with PyTorch3D")
    return python_path


@pytest.fixture(scope="session")
def model():
    return stomach_ssm.bundled_model()


@pytest.fixture(scope="session")
def example_surface(model):
    return make_example_surface(model)


@pytest.fixture(scope="session")
def true_landmarks(model, example_surface):
    return model.anatomy.get_landmark_positions(example_surface.vertices)


@pytest.fixture(scope="session")
def example_mask(model):
    return make_example_mask(model)


@pytest.fixture(scope="session")
def scan(example_mask):
    return stomach_ssm.Scan.from_mask(*example_mask)


@pytest.fixture(scope="session")
def example_fit(scan):
    return stomach_ssm.fit(scan)
