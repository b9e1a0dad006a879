"""Serialization of a `Fit` with its scan and its modes, independent of their source files."""

import io
import json

import numpy as np

from ..core.findings import Finding
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..io.model_file import convert_arrays_to_model, convert_model_to_arrays
from ..io.read_errors import check_format_version
from ..measurement.distances import SurfaceDistances
from ..measurement.outlier_score import ShapeOutlierScore
from ..quality.calibration import FitUncertainty
from ..quality.repair import Repair
from ..registration.completion import CompletionUncertainty
from ..registration.settings import DEFAULT_SOLVER
from ..scan.scan import Scan
from .result import Fit

# Version 2 adds the repair, without which a reader would show the fit as if it were observed.
FORMAT_VERSION = 2


def serialize_fit(fit: Fit) -> bytes:
    """Return an .npz archive of `fit`. Its keys and array names belong to `FORMAT_VERSION`."""
    metadata = {
        "format_version": FORMAT_VERSION,
        "source": [fit.source_model_digest, fit.source_component_count],
        "distances": [
            distances.to_dict() for distances in (fit.distances, fit.refined_distances) if distances
        ],
        "landmarks": {label: position.tolist() for label, position in fit.landmarks.items()},
        "solver": fit.solver,
        "volume_interval_ml": fit.completion.volume_interval_ml if fit.completion else None,
        "outlier_score": fit.shape_outlier.score if fit.shape_outlier else None,
        "given": list(fit.scan.landmarks),
        "findings": [finding.to_dict() for finding in fit.findings],
        "enforced": fit.scan.has_enforced_landmarks,
        "calibrated": fit.uncertainty.to_dict(),
        "repair_ml": [fit.repair.added_ml, fit.repair.removed_ml] if fit.repair else None,
    }
    arrays = {
        **convert_model_to_arrays(fit.model),
        "fit": np.array(json.dumps(metadata)),
        "beta": fit.beta,
        "rotation": fit.pose.rotation,
        "translation": fit.pose.translation,
        "refined": fit.refined.vertices if fit.refined else np.empty((0, 3)),
        "scan_vertices": fit.scan.surface.vertices.astype(np.float32),
        "scan_cuts": fit.scan.cut_planes,
        "uncertainty": fit.completion.uncertainty_mm if fit.completion else np.empty(0),
        "unusual_sd": fit.shape_outlier.vertex_z_scores if fit.shape_outlier else np.empty(0),
        "scan_faces": fit.scan.surface.faces.astype(np.int32),
    }
    if fit.repair:
        arrays["repaired_vertices"] = fit.repair.surface.vertices.astype(np.float32)
        arrays["repaired_faces"] = fit.repair.surface.faces.astype(np.int32)
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def deserialize_fit(archive: bytes) -> Fit:
    """Invert `serialize_fit`. The scan is restored with its landmarks and cut planes only.

    Raises InputError for a newer format version, and the exceptions of `np.load` and `json.loads`,
    or KeyError, for a damaged archive.
    """
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        metadata = json.loads(str(arrays["fit"]))
        check_format_version(metadata["format_version"], FORMAT_VERSION)
        model = convert_arrays_to_model(arrays)
        pose = Pose(arrays["rotation"], arrays["translation"])
        surface = model.instance(arrays["beta"], pose)
        landmarks = {label: np.array(position) for label, position in metadata["landmarks"].items()}
        scan = Scan(
            Surface(arrays["scan_vertices"], arrays["scan_faces"]),
            {label: landmarks[label] for label in metadata["given"]},
            cut_planes=arrays.get("scan_cuts", np.empty((0, 4))),
            has_enforced_landmarks=metadata.get("enforced", False),
        )
        distances, *refined_distances = map(SurfaceDistances.from_dict, metadata["distances"])
        completion, shape_outlier = None, None
        if volume_interval_ml := metadata.get("volume_interval_ml"):
            completion = CompletionUncertainty(arrays["uncertainty"], tuple(volume_interval_ml))
        if outlier_score := metadata.get("outlier_score"):
            shape_outlier = ShapeOutlierScore(outlier_score, arrays["unusual_sd"])
        repair, uncertainty = None, FitUncertainty()
        if repair_ml := metadata.get("repair_ml"):
            repaired = Surface(arrays["repaired_vertices"], arrays["repaired_faces"])
            repair = Repair(repaired, *repair_ml)
        if "calibrated" in metadata:
            uncertainty = FitUncertainty.from_dict(metadata["calibrated"])
        return Fit(
            scan=scan,
            model=model,
            source_model_digest=metadata["source"][0],
            source_component_count=metadata["source"][1],
            beta=arrays["beta"],
            pose=pose,
            surface=surface,
            distances=distances,
            refined=surface.with_vertices(arrays["refined"]) if refined_distances else None,
            refined_distances=refined_distances[0] if refined_distances else None,
            landmarks=landmarks,
            findings=tuple(map(Finding.from_dict, metadata["findings"])),
            solver=metadata.get("solver", DEFAULT_SOLVER.name),
            completion=completion,
            shape_outlier=shape_outlier,
            repair=repair,
            uncertainty=uncertainty,
        )
