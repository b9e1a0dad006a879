"""The model file: a NumPy archive of numeric arrays and one JSON header."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.landmarks import LANDMARK_LABELS
from ..model.anatomy import CURVE_NAMES, REGION_NAMES, Anatomy, SurfaceCurve
from ..model.landmark_detector import FEATURE_COUNT, LandmarkDetector
from ..model.rig import JOINT_NAMES, Rig
from ..model.shape_model import ShapeModel
from ..model.training_statistics import TrainingStatistics
from .atomic import stage_output_files
from .npz import get_array, get_index_array, read_npz_arrays, read_uncompressed_size
from .read_errors import (
    DamagedFileError,
    catch_document_errors,
    check_format_version,
    get_field,
    guard_file_read,
    parse_json,
)

FORMAT_NAME = "stomach-ssm model"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 500_000_000
_DATA_DIRECTORY = Path(__file__).parents[1] / "data"


@cache
def bundled_model() -> ShapeModel:
    """Return the model that is distributed with the package. It is read once."""
    return read_model(_DATA_DIRECTORY / "model.npz")


@cache
def load_bundled_template() -> ShapeModel:
    """Return the template that is distributed with the package. It is read once."""
    return read_model(_DATA_DIRECTORY / "template.npz")


def is_bundled_path(path: Path) -> bool:
    """Return whether `path` is inside the package's data directory."""
    return _DATA_DIRECTORY.resolve() in path.resolve().parents


def load_model_or_default(path: Path | str | None) -> ShapeModel:
    """Return the model at `path`, or the bundled one. Raises InputError if it has no modes."""
    model = read_model(path) if path else bundled_model()
    if not model.component_count:
        raise InputError(
            "The file is a template, which has no modes. Build a model and give that file.",
            code="model_has_no_modes",
            path=path,
        )
    return model


def load_template_or_default(path: Path | str | None) -> ShapeModel:
    """Return the template or model at `path`, or the bundled template."""
    return read_model(path) if path else load_bundled_template()


def convert_model_to_arrays(model: ShapeModel) -> dict[str, Any]:
    """Return the arrays of the model file by name, in RAS mm. The names belong to the format."""
    anatomy = model.anatomy
    header = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "space": "RAS",
        "landmark_vertices": dict(anatomy.landmark_vertices),
        "residual_variance_mm2": model.residual_variance_mm2,
        "provenance": dict(model.provenance),
        "training": model.training_statistics.to_dict(),
    }
    arrays: dict[str, Any] = {
        "header": np.array(json.dumps(header)),
        "mean": model.mean,
        "basis": model.basis,
        "faces": anatomy.faces.astype(np.int32),
        "regions": anatomy.regions.astype(np.uint8),
    }
    for name, curve in anatomy.curves.items():
        arrays[f"{name}_vertices"] = curve.vertex_indices.astype(np.int32)
        arrays[f"{name}_weights"] = curve.weights
    for label, detector in model.landmark_detectors.items():
        arrays[f"{label}_detector"] = detector.fourier_parameters
    if model.rig:
        arrays.update(model.rig.to_dict())
    return arrays


def write_model(model: ShapeModel, path: Path | str, overwrite: bool = False) -> None:
    """Write a model file. Raises InputError if that fails, or `path` exists without `overwrite`."""
    path = Path(path)
    with (
        stage_output_files(path.parent, [path.name], overwrite) as staging_directory,
        (staging_directory / path.name).open("wb") as file,
    ):
        np.savez(file, **convert_model_to_arrays(model))


def read_model(path: Path | str) -> ShapeModel:
    """Read a model file. Raises InputError if it is damaged, too large or of a newer format."""
    path = Path(path)
    with guard_file_read(path, "a StomachSSM model"):
        if (byte_count := read_uncompressed_size(path)) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The model needs {byte_count:,} bytes uncompressed, more than the limit of "
                f"{MAX_UNPACKED_BYTES:,}. Build it with fewer modes.",
                code="model_too_large",
            )
        return convert_arrays_to_model(read_npz_arrays(path))


def convert_arrays_to_model(arrays: Mapping[str, np.ndarray]) -> ShapeModel:
    """Invert `convert_model_to_arrays`.

    Raises DamagedFileError if the arrays are invalid, and InputError if their format is newer.
    """
    header = parse_json(str(get_field(arrays, "header", (np.ndarray, str))))
    check_format_version(get_field(header, "format_version", int), FORMAT_VERSION)
    mean = get_array(arrays, "mean", (None, 3))
    vertex_count = len(mean)
    detectors = {
        label: LandmarkDetector(get_array(arrays, name, (FEATURE_COUNT + 2, None)))
        for label in LANDMARK_LABELS
        if (name := f"{label}_detector") in arrays
    }
    with catch_document_errors():
        training_statistics = TrainingStatistics.from_dict(get_field(header, "training", dict, {}))
    model = ShapeModel(
        mean,
        get_array(arrays, "basis", (vertex_count, 3, None)),
        _parse_anatomy(arrays, header, vertex_count),
        float(get_field(header, "residual_variance_mm2", (int, float))),
        get_field(header, "provenance", dict),
        detectors,
        _parse_rig(arrays, vertex_count) if "rig_spine" in arrays else None,
        training_statistics,
    )
    if not (model.variances_mm2 > 0).all():
        raise DamagedFileError("a mode has zero variance")
    return model


def _parse_anatomy(
    arrays: Mapping[str, np.ndarray], header: Mapping[str, Any], vertex_count: int
) -> Anatomy:
    # Euler's formula for a closed triangle mesh of genus 0.
    faces = get_index_array(arrays, "faces", (2 * vertex_count - 4, 3), vertex_count)
    stored_vertices = get_field(header, "landmark_vertices", dict)
    landmark_vertices = {label: get_field(stored_vertices, label, int) for label in LANDMARK_LABELS}
    if not all(0 <= index < vertex_count for index in landmark_vertices.values()):
        raise DamagedFileError(f"a landmark's vertex index is outside 0 to {vertex_count - 1}")
    curves = {}
    for name in CURVE_NAMES:
        indices = get_index_array(arrays, f"{name}_vertices", (None, None), vertex_count)
        curves[name] = SurfaceCurve(indices, get_array(arrays, f"{name}_weights", indices.shape))
    regions = get_index_array(arrays, "regions", (vertex_count,), len(REGION_NAMES))
    return Anatomy(faces.astype(np.int64), landmark_vertices, curves, regions)


def _parse_rig(arrays: Mapping[str, np.ndarray], vertex_count: int) -> Rig:
    joint_count = len(JOINT_NAMES)
    return Rig.from_dict(
        {
            "rig_spine": get_array(arrays, "rig_spine", (None, 3)),
            "rig_joints": get_array(arrays, "rig_joints", (joint_count, 3)),
            "rig_weights": get_array(arrays, "rig_weights", (vertex_count, joint_count)),
        }
    )
