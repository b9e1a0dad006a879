"""Application settings, which belong to this computer and are not saved with a scene."""

import qt

MODEL_PATH_KEY = "StomachSSM/Model"
# Never stored in a scene, since an untrusted scene could then name any program to run.
SOLVER_PYTHON_KEY = "StomachSSM/SolverPython"


def read_preference(key: str) -> str:
    """Return the value of `key`, or "" if it is unset."""
    return qt.QSettings().value(key) or ""


def write_preference(key: str, text: str) -> None:
    """Set the value of `key`."""
    qt.QSettings().setValue(key, text)
