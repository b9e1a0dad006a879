"""Commands protect their inputs and other jobs' output, and check output names."""

import os
import subprocess
import sys

import pytest

from stomach_ssm import write_model
from stomach_ssm.io.locks import lock_output_directory, lock_output_file
from support.commands import run_command
from support.files import write_markups, write_vtp


@pytest.fixture
def workspace(example_surface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    write_vtp(example_surface, tmp_path / "in/a.vtp")
    return tmp_path


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        "batch in -o out",
        "generate -n 1 -o out",
        "sample -n 1 -o out",
        "evaluate -o out",
        "build in -o m.npz",
        "template in -o m.npz",
        "segment in/a.vtp -o m.nii",
    ],
)
def test_concurrent_job_on_same_output_is_rejected(command, workspace, capsys):
    output = workspace / command.split()[-1]
    lock_output = lock_output_file if output.suffix else lock_output_directory
    with lock_output(output):
        assert run_command(*command.split()) == 2
    assert "Another job is writing" in capsys.readouterr().err
    assert [path.name for path in workspace.iterdir()] == ["in"]


def test_kill_releases_lock(workspace):
    program = (
        "from pathlib import Path; from stomach_ssm.io.locks import lock_output_directory\n"
        "with lock_output_directory(Path('out')): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        assert run_command("sample", "-n", 1, "-o", "out", "--jobs", 1) == 2
        process.kill()
    assert run_command("sample", "-n", 1, "-o", "out", "--jobs", 1) == 0


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
@pytest.mark.parametrize(
    "command",
    [
        "fit in/a.vtp --landmarks in/../in/landmarks.mrk.json -o in",
        "build in --extend m.npz -o m.npz",
        "build in --template m.npz -o m.npz",
        "batch out/results.csv -o out",
    ],
)
def test_output_never_replaces_input(command, flags, workspace, model, true_landmarks, capsys):
    write_markups(true_landmarks, true_landmarks, workspace / "in/landmarks.mrk.json")
    write_model(model.truncate(2), "m.npz")
    (workspace / "out").mkdir()
    (workspace / "out/results.csv").write_text("input\n../in/a.vtp\n")
    before = read_tree(workspace)
    assert run_command(*command.split(), *flags) == 2
    message = capsys.readouterr().err
    assert "would replace this input" in message
    assert "--overwrite" not in message
    assert read_tree(workspace) == before


@pytest.mark.parametrize(("command", "suffix"), [("export", ".h5"), ("build", ".npz")])
def test_wrong_output_suffix_is_rejected(command, suffix, workspace, capsys):
    assert run_command(command, "-o", "m.txt") == 2
    assert suffix in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    ["batch in -o {}", "sample -o {}/a", "build -o {}.npz", "segment in -o {}.nii", "demo -o {}"],
)
def test_overlong_output_name_is_rejected(command, workspace, capsys):
    assert run_command(*command.format("x" * 300).split()) == 2
    assert "255" in capsys.readouterr().err


def test_unencodable_name_is_escaped_on_console(tmp_path):
    (tmp_path / "Łukasz.stl").write_bytes(b"x")
    process = subprocess.run(
        [sys.executable, "-m", "stomach_ssm", "batch", tmp_path, "-o", tmp_path / "out"],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (process.returncode, b"Failed \\u0141ukasz" in process.stdout) == (1, True)
