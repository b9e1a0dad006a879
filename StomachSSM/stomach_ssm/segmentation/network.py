"""Running the two CT networks: a locator on the whole scan, then a segmenter on the stomach."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray
from ..geometry.voxels import compute_voxel_volume_ml, keep_largest_component
from ..inference.onnx_model import run_onnx_model
from .network_format import CLASSES, GRID_MULTIPLE, OUTSIDE_HU, POINT_TYPES, SPACING_MM
from .volume import Volume

_DATA_DIRECTORY = Path(__file__).parents[1] / "data"
_MARGIN_MM = 30.0
# Smaller grids than these differ too much from the training patches.
_MIN_SHAPES = {"locator": (48, 48, 48), "segmenter": (64, 64, 48)}
# The first pass corrects the locator's box; at another scale, its errors are partly independent.
_FIRST_SCALE_FACTOR = 1.15
_CANDIDATE_PROBABILITY = 0.2
# Another of the locator's components is examined too if its score is this fraction of the best.
_MAX_CANDIDATE_COUNT, _MIN_RELATIVE_SCORE = 3, 0.15
_CONFIDENT_PROBABILITY, _MIN_CONFIDENT_ML = 0.9, 15.0

type GuidePoint = tuple[str, FloatArray]
"""One of `POINT_TYPES`, and a position in RAS mm."""


def predict_stomach(ct: Volume, points: Sequence[GuidePoint] = ()) -> Volume | None:
    """Return the probability of stomach around it in `ct`, in HU, or None if there is none."""
    positions = np.reshape([position for _, position in points], (-1, 3))
    overview = _run_network("locator", ct, ct.bounds_mm, points)
    candidates = [
        _run_network("segmenter", ct, bounds_mm, points, _FIRST_SCALE_FACTOR)
        for bounds_mm in _propose_regions(overview, positions)
    ]
    first = max(candidates, key=_compute_confident_volume_ml, default=None)
    if not (first and (regions := _propose_regions(first, positions))):
        return None
    stomach = _average_volumes(first, _run_network("segmenter", ct, regions[0], points))
    if _compute_confident_volume_ml(stomach) < _MIN_CONFIDENT_ML:
        return None
    # The segmenter has seen little but stomachs, and can take a distended colon for one.
    positions = stomach.to_positions(np.argwhere(stomach.values > 0.5))
    return stomach if overview.interpolate(positions).mean() > _CANDIDATE_PROBABILITY else None


def _compute_confident_volume_ml(stomach: Volume) -> float:
    voxel_count = np.count_nonzero(keep_largest_component(stomach.values > _CONFIDENT_PROBABILITY))
    return float(voxel_count * compute_voxel_volume_ml(stomach.affine))


def _run_network(
    role: str,
    ct: Volume,
    bounds_mm: FloatArray,
    points: Sequence[GuidePoint],
    scale_factor: float = 1.0,
) -> Volume:
    spacing_mm = SPACING_MM[role] * scale_factor
    sizes = np.ceil(np.ptp(bounds_mm, axis=0) / spacing_mm / GRID_MULTIPLE) * GRID_MULTIPLE
    sizes = np.maximum(sizes, _MIN_SHAPES[role]).astype(int)
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = bounds_mm.mean(axis=0) - spacing_mm * (sizes - 1) / 2
    # The training images were interpolated from finer grids, or filtered for the locator.
    source = ct.downsample(spacing_mm) if role == "locator" else ct
    image_hu, is_observed = source.resample(tuple(sizes), affine)
    # One more point, of no type, keeps the inputs from being empty.
    point_types, positions = zip(*points, ("", affine[:3, 3]), strict=True)
    inputs = {
        "image": np.where(is_observed, image_hu, OUTSIDE_HU)[None, None],
        "points": (np.array([positions]) - affine[:3, 3]) / spacing_mm,
        "point_types": np.array([point_types])[..., None] == np.array(POINT_TYPES),
    }
    inputs = {name: values.astype(np.float32) for name, values in inputs.items()}
    probabilities = run_onnx_model(_DATA_DIRECTORY / f"ct_{role}.onnx", inputs)[0]
    return Volume(probabilities[CLASSES.index("stomach")] * is_observed, affine)


def _propose_regions(stomach: Volume, positions: FloatArray) -> list[FloatArray]:
    """Return RAS boxes (2, 3) around `positions` (N, 3) and each likely component, best first."""
    components = ndimage.label(stomach.values > _CANDIDATE_PROBABILITY, np.ones((3, 3, 3)))[0]
    scores = np.bincount(components.ravel(), stomach.values.ravel() ** 2)[1:]
    point_sets = [
        np.vstack([positions, stomach.to_positions(np.argwhere(components == index + 1))])
        for index in np.argsort(-scores)[:_MAX_CANDIDATE_COUNT]
        if scores[index] >= _MIN_RELATIVE_SCORE * scores.max()
    ]
    return [
        np.array([points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM])
        for points in point_sets or [positions]
        if len(points)
    ]


def _average_volumes(first: Volume, second: Volume) -> Volume:
    """Return the mean on the grid of `second`, which alone counts where `first` does not reach."""
    values, is_covered = first.resample(second.values.shape, second.affine)
    return Volume(np.where(is_covered, (values + second.values) / 2, second.values), second.affine)
