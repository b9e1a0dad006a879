"""Cohorts of shapes drawn from the model, in memory or as a batch's output."""

import json

import numpy as np

from stomach_ssm import Subject
from stomach_ssm.io.meshes import serialize_mesh
from stomach_ssm.io.tables import serialize_csv


def make_subject(model, surface, findings=()):
    """Return `surface` as a fit, whose measurements are computed on demand."""
    return Subject(surface, model.anatomy, findings, {}, ("", None))


def add_bulge(model, surface, amplitude_mm, vertex_index=50, radius_mm=20):
    """Return `surface` with a Gaussian outward bulge around a vertex of the mean."""
    distances_mm = np.linalg.norm(model.mean - model.mean[vertex_index], axis=1)
    heights_mm = amplitude_mm * np.exp(-((distances_mm / radius_mm) ** 2))
    return surface.with_vertices(surface.vertices + heights_mm[:, None] * surface.normals)


def write_batch(directory, subjects, covariates):
    """Write the files of a batch that an analysis reads. Both mappings are by case name."""
    rows = []
    for name, subject in subjects.items():
        (directory / name).mkdir(parents=True)
        (directory / name / "refined.vtp").write_bytes(serialize_mesh(subject.surface, ".vtp"))
        summary = {
            "format_version": 1,
            "findings": [finding.to_dict() for finding in subject.findings],
            "measurements": subject.measurements,
            "settings": {"refine": True},
            "model": {"sha256": ""},
        }
        (directory / name / "fit.json").write_text(json.dumps(summary))
        row = {"case": name, "verdict": subject.verdict, "folder": name}
        rows.append(row | subject.measurements | covariates.get(name, {}))
    (directory / "results.csv").write_bytes(serialize_csv(rows))
    return directory
