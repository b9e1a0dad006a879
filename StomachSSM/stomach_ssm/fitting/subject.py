"""The part of a fit that planning and comparison need, from a `Fit` or its output directory."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NoReturn, Self

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding, Verdict, compute_verdict
from ..geometry.surface import Surface
from ..io.filenames import FIT_FORMAT_VERSION
from ..io.meshes import read_mesh
from ..io.plan_files import find_planned_operations
from ..io.read_errors import check_format_version, translate_read_errors
from ..measurement.calibre import CalibreProfile
from ..measurement.surface_measurements import MeasurementValues, SurfaceMeasurements
from ..model.anatomy import Anatomy
from .result import Fit, has_valid_anatomy
from .stored_plan import read_planned_remnant

_SUMMARY_FILENAME = "fit.json"
# What the measurements depend on: the model's digest, and the mode count unless it was refined.
type MethodKey = tuple[str, int | None]


@dataclass(frozen=True, eq=False)
class Subject:
    """A fitted stomach. `surface` is in RAS mm, and is the refined surface if there is one.

    Only an operated stomach has a `calibre`. A planned remnant has no `method_key`.
    """

    surface: Surface
    anatomy: Anatomy
    findings: tuple[Finding, ...]
    recorded_measurements: MeasurementValues
    method_key: MethodKey | None
    calibre: CalibreProfile | None = None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """Return the subject of a fit in memory."""
        return cls(
            fit.measured_surface,
            fit.model.anatomy,
            fit.findings,
            fit.measurements,
            (fit.source_model_digest, None if fit.refined else len(fit.beta)),
            fit.remnant_measurements.calibre if fit.remnant_measurements else None,
        )

    @classmethod
    def from_directory(cls, directory: Path, anatomy: Anatomy) -> Self:
        """Read the output of `write_results` or `write_plan`. `directory` may be a fit.json.

        Raises InputError if a file is missing or damaged, or if its mesh does not match `anatomy`.
        """
        if directory.name == _SUMMARY_FILENAME:
            directory = directory.parent
        if not (directory / _SUMMARY_FILENAME).is_file():
            if find_planned_operations(directory):
                remnant, findings = read_planned_remnant(directory)
                return cls(
                    remnant.surface, anatomy, findings, remnant.values, None, remnant.calibre
                )
            raise InputError(
                f"The directory has no {_SUMMARY_FILENAME}. Provide the output directory of a fit.",
                code="missing_fit_summary",
                path=directory,
            )
        summary = _read_summary(directory / _SUMMARY_FILENAME)
        mesh_path = directory / summary.mesh_filename
        surface = read_mesh(mesh_path)
        has_template_faces = np.array_equal(surface.faces, anatomy.faces)
        if not has_template_faces or not np.isfinite(surface.vertices).all():
            raise InputError(
                "The mesh was modified, or its model has a different template. Fit again, or set "
                "`model` to the model of that fit.",
                code="template_mismatch",
                path=mesh_path,
                parameters=("model",),
            )
        # Sharing the faces halves the memory of a cohort.
        surface = Surface(surface.vertices, anatomy.faces)
        return cls(
            surface,
            anatomy,
            summary.findings,
            summary.measurements,
            summary.method_key,
            summary.calibre,
        )

    @property
    def verdict(self) -> Verdict:
        """The highest severity among `findings`."""
        return compute_verdict(self.findings)

    @property
    def has_valid_anatomy(self) -> bool:
        """Whether the model's regions and curves apply: not failed, and not operated."""
        return has_valid_anatomy(self.findings)

    @cached_property
    def surface_measurements(self) -> SurfaceMeasurements:
        """The measurements and curves of `surface`; meaningful only with valid anatomy."""
        return SurfaceMeasurements(self.surface, self.anatomy)

    @cached_property
    def measurements(self) -> MeasurementValues:
        """The recorded values. Those that an older version did not record are measured now."""
        if not self.has_valid_anatomy:
            return self.recorded_measurements
        return {**self.surface_measurements.values, **self.recorded_measurements}

    def get_measurement(self, name: str) -> float:
        """Return one of `measurements`, without measuring the surface if it was recorded."""
        recorded = self.recorded_measurements
        return recorded[name] if name in recorded else self.measurements[name]


class _FitSummary(NamedTuple):
    findings: tuple[Finding, ...]
    measurements: MeasurementValues
    mesh_filename: str
    method_key: MethodKey
    calibre: CalibreProfile | None


def _read_summary(path: Path) -> _FitSummary:
    with translate_read_errors(path, "a fit's summary", "Fit again."):
        document = json.loads(path.read_bytes(), parse_constant=_reject_json_constant)
        check_format_version(document["format_version"], FIT_FORMAT_VERSION)
        settings = document["settings"]
        return _FitSummary(
            tuple(map(Finding.from_dict, document["findings"])),
            dict(document["measurements"]),
            "refined.vtp" if settings["refine"] else "model.vtp",
            (document["model"]["sha256"], None if settings["refine"] else settings["components"]),
            CalibreProfile.from_dict(document["calibre"]) if document.get("calibre") else None,
        )


def _reject_json_constant(constant: str) -> NoReturn:
    raise ValueError(f"it contains {constant}")
