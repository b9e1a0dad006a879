"""Export to Statismo's HDF5 format, version 0.9, as Scalismo writes it."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType

import numpy as np

from ..core.errors import InputError
from ..core.version import __version__
from ..model.shape_model import ShapeModel
from .atomic import stage_output_files
from .coordinates import RAS_TO_LPS, convert_to_lps

_MAJOR_VERSION, _MINOR_VERSION = 0, 9


def write_statismo(model: ShapeModel, path: Path | str, overwrite: bool = False) -> None:
    """Write `model` in LPS mm. Statismo's coefficients are also in SD, so beta is unchanged.

    Raises InputError if h5py is missing, the write fails, or `path` exists without `overwrite`.
    """
    h5py = _import_h5py()
    path, mean = Path(path), convert_to_lps(model.mean).astype(np.float32)
    directions = RAS_TO_LPS[:3, :3] @ model.basis / np.sqrt(model.variances_mm2)
    timestamp, builder = datetime.now(UTC).ctime(), "modelinfo/modelBuilder-0"
    datasets = {
        "model/mean": mean.ravel(),
        "model/pcaBasis": directions.reshape(mean.size, -1).astype(np.float32),
        "model/pcaVariance": model.variances_mm2.astype(np.float32),
        "model/noiseVariance": np.zeros(1, np.float32),
        "representer/points": mean.T,
        "representer/cells": model.anatomy.faces.T.astype(np.int32),
        "version/majorVersion": np.int32(_MAJOR_VERSION),
        "version/minorVersion": np.int32(_MINOR_VERSION),
        "modelinfo/build-time": _encode_string(timestamp),
        f"{builder}/buildTime": _encode_string(timestamp),
        f"{builder}/builderName": _encode_string(f"stomach-ssm {__version__}"),
        f"{builder}/parameters/sha256": _encode_string(model.digest),
        f"{builder}/parameters/notice": _encode_string(model.provenance.get("notice", "")),
    }
    representer = {
        "name": "itkStandardMeshRepresenter",
        "datasetType": "POLYGON_MESH",
        "version/majorVersion": str(_MAJOR_VERSION),
        "version/minorVersion": str(_MINOR_VERSION),
    }
    with (
        stage_output_files(path.parent, [path.name], overwrite) as staging_directory,
        h5py.File(staging_directory / path.name, "w") as file,
    ):
        file.update(datasets)
        file.create_group(f"{builder}/dataInfo")
        file["representer"].attrs.update(
            {name: _encode_string(value) for name, value in representer.items()}
        )


def _import_h5py() -> ModuleType:
    try:
        import h5py
    except ModuleNotFoundError as error:
        if sys.version_info >= (3, 15):
            raise InputError(
                "Statismo export requires h5py, which has no wheel for Python 3.15 or later. "
                "Run the export on Python 3.12 to 3.14.",
                code="missing_dependency",
            ) from error
        raise InputError(
            "Statismo export requires h5py. Run: pip install h5py", code="missing_dependency"
        ) from error
    return h5py


def _encode_string(text: str) -> np.ndarray:
    """Return `text` as one null-terminated string of fixed length."""
    return np.array([text.encode() + b"\0"])
