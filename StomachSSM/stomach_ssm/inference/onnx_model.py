"""The only module that imports onnxruntime, and only when a network is first run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import SetupError

if TYPE_CHECKING:
    import numpy as np


def is_runtime_installed() -> bool:
    """Return whether onnxruntime can be imported, without importing it."""
    return find_spec("onnxruntime") is not None


def run_onnx_model(path: Path, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the first output of the model at `path`. Raises SetupError without a runtime."""
    output: np.ndarray = _load_session(path).run(None, dict(inputs))[0]
    return output


@lru_cache(maxsize=4)
def _load_session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            f"onnxruntime cannot be imported ({error}). Install it again with pip.",
            code="onnxruntime_unavailable",
        ) from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A batch runs one process per CPU.
    options.intra_op_num_threads = 1
    # The arena would keep the peak memory of a pass allocated during the fit that follows.
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
