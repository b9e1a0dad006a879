import sys

import numpy as np
import pytest

from support.files import write_nifti, write_vtp

pytest.importorskip("slicer", reason="slicer-core is not installed; it needs Python 3.12 or 3.13")

from slicer_host import core

core.start_core()


@pytest.fixture
def scene():
    import slicer

    yield slicer.mrmlScene
    slicer.mrmlScene.Clear(0)


@pytest.fixture(scope="session")
def _session_logic():
    import slicer

    from StomachSSMLib.logic.module_logic import StomachSSMLogic

    logic = StomachSSMLogic(slicer.mrmlScene)
    yield logic
    logic.close()


@pytest.fixture
def logic(scene, _session_logic, capfd):
    """The logic is shared by all tests, as in Slicer, so that its worker starts only once."""
    yield _session_logic
    scene.Clear(0)
    stderr = capfd.readouterr().err
    assert "ERR|" not in stderr, stderr


@pytest.fixture
def example_logic(logic):
    logic.inputs.load_example()
    logic.update_scene()
    return logic


@pytest.fixture
def host(scene, monkeypatch):
    """A function that opens a module in the mock application, and the dialog recorder."""
    pytest.importorskip(
        "PySide6.QtWidgets", reason="Qt's system libraries are missing", exc_type=ImportError
    )
    from slicer_host import application

    application.start_application()
    # Qt would print an exception in a slot and continue.
    exceptions = []
    monkeypatch.setattr(
        sys, "excepthook", lambda _exception_type, error, _traceback: exceptions.append(error)
    )
    dialogs, opened_modules = application.DialogRecorder(), []

    def open_module(*name):
        # Entering would start the worker early, at a cost of seconds; a job starts it on demand.
        with monkeypatch.context() as patch:
            patch.setattr("StomachSSMLib.jobs.job_runner.JobRunner.start_worker", lambda self: None)
            opened_modules.append(application.open_module(*name))
        return opened_modules[-1]

    yield open_module, dialogs
    for _module, widget in opened_modules:
        widget.cleanup()
        widget.parent.close()
    if exceptions:
        raise exceptions[0]


@pytest.fixture
def cases_directory(example_mask, example_surface, tmp_path):
    write_nifti(tmp_path / "a_stomach.nii", *example_mask)
    write_nifti(
        tmp_path / "a_ct.nii", np.where(example_mask[0], 70, -100).astype(np.int16), example_mask[1]
    )
    write_vtp(example_surface, tmp_path / "b.vtp")
    return tmp_path
