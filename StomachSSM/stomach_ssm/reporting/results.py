"""The output files of a fit."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..core.blas_threads import limit_blas_threads
from ..core.version import __version__
from ..fitting.result import Fit
from ..geometry.surface import Surface
from ..io.atomic import stage_output_files, write_files
from ..io.coordinates import RAS_TO_LPS, convert_to_lps
from ..io.filenames import FIT_FORMAT_VERSION, RESULT_FILENAMES
from ..io.markups import serialize_curves, serialize_landmarks
from ..io.meshes import serialize_mesh
from ..measurement.centerline import Centerline
from ..measurement.outlier_score import OUTLIER_SCORE_KEY, get_population_name
from .html import render_fit_report


def write_results(fit: Fit, output_directory: Path | str, overwrite: bool = False) -> None:
    """Write all of `RESULT_FILENAMES` that apply to `fit`, or none.

    Raises InputError if the directory is not writable, or if a file exists and not `overwrite`.
    """
    with stage_output_files(
        Path(output_directory), RESULT_FILENAMES, overwrite
    ) as temporary_directory:
        write_files(serialize_result_files(fit), temporary_directory)


@limit_blas_threads()
def serialize_result_files(fit: Fit) -> dict[str, bytes]:
    """Return the contents of each output file, by filename."""
    files = {"model.vtp": _serialize_surface(fit, fit.surface)}
    if fit.refined:
        files["refined.vtp"] = _serialize_surface(fit, fit.refined)
    files["landmarks.mrk.json"] = serialize_landmarks(fit.landmarks, fit.scan.landmarks).encode()
    if fit.curves:
        files["curves.mrk.json"] = serialize_curves(fit.curves).encode()
    files["report.html"] = render_fit_report(fit).encode()
    files["fit.json"] = json.dumps(build_fit_summary(fit), indent=2).encode()
    return files


def build_fit_summary(fit: Fit) -> dict[str, Any]:
    """Return the contents of fit.json, in LPS. Its keys belong to `FIT_FORMAT_VERSION`."""
    model_to_ras = np.eye(4)
    model_to_ras[:3] = np.column_stack([fit.pose.rotation, fit.pose.translation])
    return {
        "format_version": FIT_FORMAT_VERSION,
        "verdict": fit.verdict,
        "findings": [finding.to_dict() for finding in fit.findings],
        "beta": fit.beta.tolist(),
        "pose": {
            "space": "LPS",
            "theta_rad": convert_to_lps(fit.pose.theta).tolist(),
            "gamma_mm": convert_to_lps(fit.pose.translation).tolist(),
            "model_to_lps": (RAS_TO_LPS @ model_to_ras).tolist(),
        },
        "distances": {
            "model": fit.distances.to_dict(),
            "refined": fit.refined_distances.to_dict() if fit.refined_distances else None,
        },
        "measurements": fit.measurements,
        "uncertainty": fit.uncertainty.to_dict(),
        "repair": {"added_ml": fit.repair.added_ml, "removed_ml": fit.repair.removed_ml}
        if fit.repair
        else None,
        "cross_sections": _build_cross_section_summary(fit.surface_measurements.centerline)
        if fit.surface_measurements
        else None,
        "calibre": fit.remnant_measurements and fit.remnant_measurements.calibre.to_dict(),
        "population": _build_population_summary(fit) if fit.percentiles else None,
        "settings": {
            "components": len(fit.beta),
            "refine": fit.refined is not None,
            "solver": fit.solver,
            "given_landmarks": list(fit.scan.landmarks),
            "enforce_landmarks": fit.scan.has_enforced_landmarks,
        },
        "model": {"sha256": fit.source_model_digest, "components": fit.source_component_count},
        "stomach_ssm_version": __version__,
    }


def _build_cross_section_summary(centerline: Centerline) -> dict[str, list[float]]:
    return {
        "along_mm": centerline.arc_lengths_mm.round(2).tolist(),
        "area_cm2": centerline.cross_section_areas_cm2.round(2).tolist(),
    }


def _build_population_summary(fit: Fit) -> dict[str, Any]:
    return {
        "name": get_population_name(fit.model),
        OUTLIER_SCORE_KEY: fit.shape_outlier.score if fit.shape_outlier else None,
        "percentiles": fit.percentiles,
    }


def _serialize_surface(fit: Fit, surface: Surface) -> bytes:
    signed_distances_mm = fit.scan.surface.compute_signed_distances(surface.vertices).astype(
        np.float32
    )
    arrays: dict[str, np.ndarray] = {
        "distance": np.abs(signed_distances_mm),
        "signed_distance": signed_distances_mm,
        "region": fit.model.anatomy.regions,
    }
    if fit.shape_outlier:
        arrays["unusual_sd"] = fit.shape_outlier.vertex_z_scores.astype(np.float32)
    if fit.completion:
        arrays["uncertainty"] = fit.completion.uncertainty_mm.astype(np.float32)
        arrays["seen"] = fit.compute_observed_mask(surface.vertices).astype(np.uint8)
    return serialize_mesh(surface, ".vtp", arrays)
