"""The segmentation methods and the choice of a default. `--help` imports it, so no NumPy."""

from importlib.util import find_spec
from typing import Literal, get_args

from ..core.errors import InputError
from ..inference.onnx_model import is_runtime_installed

Method = Literal["auto", "network", "landmarks", "totalsegmentator"]
METHOD_NAMES: tuple[Method, ...] = get_args(Method)
METHOD_DESCRIPTIONS = {
    "network": "the built-in network and the shape model",
    "landmarks": "the five landmarks and the shape model",
    "totalsegmentator": "TotalSegmentator",
}


def select_method(method: str, has_landmarks: bool, has_corrections: bool) -> Method:
    """Resolve "auto". Raises InputError if the method is unknown or cannot run here."""
    if method not in METHOD_NAMES:
        raise InputError(
            f"`method` is {method!r}. Use one of {', '.join(METHOD_NAMES)}.",
            code="unknown_method",
            parameters=("method",),
        )
    # TotalSegmentator cannot use points.
    is_guided = has_landmarks or has_corrections
    if method == "totalsegmentator" or (
        method == "auto" and not is_guided and is_total_segmentator_installed()
    ):
        _check_total_segmentator(has_corrections)
        return "totalsegmentator"
    if method != "landmarks" and is_runtime_installed():
        return "network"
    if method == "landmarks" or (method == "auto" and has_landmarks):
        return "landmarks"
    raise InputError(
        "The built-in network needs onnxruntime, which is not installed and has no build for "
        "Python 3.15: use Python 3.12 to 3.14, or give all five `landmarks`.",
        code="onnxruntime_not_installed",
        parameters=("landmarks",),
    )


def is_total_segmentator_installed() -> bool:
    """Return whether TotalSegmentator can be imported, without importing it."""
    return find_spec("totalsegmentator") is not None


def _check_total_segmentator(has_corrections: bool) -> None:
    if has_corrections:
        raise InputError(
            "TotalSegmentator cannot use `corrections`. Omit them, or set `method` to network.",
            code="corrections_unsupported",
            parameters=("corrections", "method"),
        )
    if not is_total_segmentator_installed():
        raise InputError(
            "TotalSegmentator is not installed. In a clone of stomach-ssm, run pip install "
            '".[totalsegmentator]", or omit `method`.',
            code="total_segmentator_not_installed",
            parameters=("method",),
        )
