"""Running TotalSegmentator: a mock of its package, and its real code with tiny checkpoints."""

import json
import multiprocessing
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from stomach_ssm.segmentation.methods import select_method
from stomach_ssm.segmentation.total_segmentator import run_total_segmentator
from stomach_ssm.segmentation.volume import Volume
from support.assertions import assert_input_error, compute_dice

MOCK_MODULES = {
    "__init__": "",
    "map_to_binary": "class_map = {'total': {5: 'liver', 6: 'stomach'}}",
    "config": """
from pathlib import Path
settings = {}
setup_totalseg, set_config_key = dict, settings.__setitem__
def get_totalseg_dir():
    return Path(__file__).parent
""",
    "python_api": """
import multiprocessing, time, nibabel, numpy
from .config import get_totalseg_dir, settings
def totalsegmentator(image, *, ml, roi_subset, robust_crop, quiet):
    assert settings["send_usage_stats"] is False and robust_crop
    # Fails if another run is in progress.
    (get_totalseg_dir() / "running").mkdir()
    process = multiprocessing.Process(target=time.sleep, args=(0.5,))
    process.start()
    process.join()
    (get_totalseg_dir() / "running").rmdir()
    return nibabel.Nifti1Image(numpy.uint8(5 + (image.get_fdata() > 300)), image.affine)
""",
}


@pytest.fixture
def block_ct():
    """A CT with one bright block, which both the mock and the checkpoints call stomach."""
    voxels = np.full((50, 44, 30), 20, np.int16)
    voxels[10:30, 12:25, 8:20] = 600
    return Volume(voxels, np.diag([-2.0, 2, 3, 1]))


@pytest.fixture
def mock_package(tmp_path, monkeypatch):
    (tmp_path / "totalsegmentator").mkdir()
    for name, source in MOCK_MODULES.items():
        (tmp_path / "totalsegmentator" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.mark.usefixtures("mock_package")
def test_installed_package_is_default_without_points():
    assert select_method("auto", has_landmarks=False, has_corrections=False) == "totalsegmentator"
    assert select_method("auto", has_landmarks=True, has_corrections=False) != "totalsegmentator"
    with assert_input_error("corrections_unsupported"):
        select_method("totalsegmentator", has_landmarks=False, has_corrections=True)


@pytest.mark.usefixtures("mock_package")
def test_parallel_runs_are_serialized(block_ct):
    with ThreadPoolExecutor() as executor:
        masks = list(executor.map(run_total_segmentator, [block_ct] * 3))
    assert (np.array(masks) == (block_ct.values > 300)).all()


@pytest.mark.usefixtures("mock_package")
def test_daemonic_worker_can_run_it(block_ct):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert (pool.apply(run_total_segmentator, [block_ct]) == (block_ct.values > 300)).all()


@pytest.mark.usefixtures("mock_package")
def test_empty_result_is_rejected(block_ct):
    with assert_input_error("stomach_not_found"):
        run_total_segmentator(Volume(0 * block_ct.values, block_ct.affine))


def test_real_package_runs_with_tiny_checkpoints(block_ct, tmp_path, monkeypatch):
    if not (python := os.environ.get("TOTALSEGMENTATOR_PYTHON")):
        pytest.skip("TOTALSEGMENTATOR_PYTHON does not name a Python that has TotalSegmentator")
    monkeypatch.setenv("TOTALSEG_HOME_DIR", str(tmp_path))
    monkeypatch.delenv("TOTALSEG_WEIGHTS_PATH", raising=False)
    script_path = Path(__file__).parents[2] / "support" / "total_segmentator_checkpoints.py"
    subprocess.run([python, "-P", script_path], check=True)
    assert compute_dice(run_total_segmentator(block_ct, python), block_ct.values > 300) > 0.95
    assert json.loads((tmp_path / "config.json").read_text())["send_usage_stats"] is False
