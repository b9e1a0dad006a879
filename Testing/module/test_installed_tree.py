import subprocess
import sys
from pathlib import Path

import cmake
import pytest

from slicer_host.core import MODULE_DIRECTORY

ROOT = MODULE_DIRECTORY.parent
CMAKE = Path(cmake.CMAKE_BIN_DIR) / "cmake"
# Removes the checkout, which an editable install adds, from the import path.
OPEN_BOTH_PANELS = """
import runpy, sys
root, modules = sys.argv[1:]
sys.path.insert(0, root + "/Testing")
from slicer_host import application
application.start_application()
sys.path[:] = [modules, *(p for p in sys.path if not p.startswith(root + "/StomachSSM"))]
for name in ("StomachSSM", "StomachSSMGenerator"):
    application.open_module(name, modules)[1].cleanup()
paths = [m.__file__ for name, m in sys.modules.items() if name.lower().startswith("stomach")]
assert len(paths) > 50 and all(file.startswith(modules) for file in paths), paths
"""


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("installed")
    mock_slicer_directory = ROOT / "Testing" / "slicer_host" / "cmake"
    for arguments in (
        ["-S", ROOT, "-B", build, f"-DSlicer_DIR={mock_slicer_directory}"],
        ["--install", build, "--prefix", prefix],
    ):
        subprocess.run([CMAKE, *arguments], check=True, capture_output=True)
    return prefix / "lib" / "Slicer"


def test_all_module_files_are_installed(install_directory):
    def list_files(pattern, directory):
        paths = (path for path in directory.glob(pattern) if path.is_file())
        return sorted(str(Path(*path.relative_to(directory).parts[1:])) for path in paths)

    sources = list_files("StomachSSM*/**/*", ROOT)
    excluded = ("__pycache__", "CMakeLists.txt", "network_training")
    expected = [name for name in sources if not any(part in name for part in excluded)]
    assert list_files("*/**/*", install_directory) == expected


def test_modules_open_from_installed_tree(install_directory, host):
    arguments = ["-B", "-c", OPEN_BOTH_PANELS, ROOT, install_directory / "qt-scripted-modules"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_cli_runs_from_installed_tree(install_directory, cases_directory):
    script = install_directory / "cli-modules" / "StomachSSMBatch.py"
    # A mask is checked against its CT, and this painted image would flag it.
    (cases_directory / "a_ct.nii").unlink()
    arguments = [
        "-B",
        "-v",
        script,
        "--casesFolder",
        cases_directory,
        "--outputFolder",
        cases_directory / "results",
    ]
    result = subprocess.run(
        [sys.executable, *arguments, "--jobs", "1"], capture_output=True, text=True
    )
    assert "2 cases: 2 good" in result.stdout
    assert str(MODULE_DIRECTORY / "stomach_ssm") not in result.stderr
