"""The surface that is exported, and its named parts, from each kind of result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.findings import Finding, compute_verdict
from ..fitting.result import Fit
from ..fitting.subject import Subject
from ..geometry.polylines import interpolate_rows
from ..geometry.surface import Surface
from ..io.filenames import SUMMARY_FORMAT_VERSION
from ..io.masks import SegmentDescription
from ..io.meshes import read_mesh
from ..io.plan_files import PART_FILENAMES, find_planned_operations
from ..io.read_errors import check_format_version, parse_json, translate_read_errors
from ..measurement.centerline import Centerline
from ..model.anatomy import REGION_NAMES, Anatomy
from ..model.shape_model import ShapeModel
from ..planning.plan import Plan
from ..rendering.color_scales import REMNANT_COLOR, RESECTED_COLOR

type Exportable = Fit | Subject | Plan | ShapeModel | Path | str

_REGIONS_BY_NAME = {
    "cardia": SegmentDescription("Cardia", (240, 120, 110), "362138004", "Cardia of stomach"),
    "fundus": SegmentDescription("Fundus", (190, 150, 230), "414003", "Gastric fundus"),
    "body": SegmentDescription("Body", (240, 200, 160), "68560004", "Body of stomach"),
    "antrum": SegmentDescription("Antrum", (150, 210, 150), "66051006", "Pyloric antrum"),
    "pylorus": SegmentDescription("Pylorus", (120, 190, 240), "280119005", "Pylorus"),
}
REGION_SEGMENTS = [_REGIONS_BY_NAME[name] for name in REGION_NAMES]
# The fractions of the way from each vertex to the centerline at which its region is sampled.
_REGION_SAMPLE_FRACTIONS = np.linspace(0, 0.9, 7)


@dataclass(frozen=True, eq=False)
class ExportShape:
    """Closed surfaces in RAS mm, by description. `anatomy` applies to a single whole stomach.

    `is_in_patient` is false for the model's mean.
    """

    parts: dict[SegmentDescription, Surface]
    findings: tuple[Finding, ...] = ()
    anatomy: Anatomy | None = None
    is_in_patient: bool = True

    @property
    def surface(self) -> Surface:
        """All parts as one surface."""
        return Surface.from_parts(*self.parts.values())

    def apply_affine(self, affine: FloatArray) -> Self:
        """Return the shape with each part transformed by the (4, 4) `affine`."""
        parts = {segment: part.apply_affine(affine) for segment, part in self.parts.items()}
        return replace(self, parts=parts)

    def get_vertex_labels(self) -> tuple[list[SegmentDescription], IntArray]:
        """Return the regions or else the parts, and each vertex's index into them."""
        if self.anatomy:
            return REGION_SEGMENTS, self.anatomy.regions
        vertex_counts = [len(part.vertices) for part in self.parts.values()]
        return list(self.parts), np.repeat(np.arange(len(self.parts)), vertex_counts)

    def sample_regions(self) -> tuple[FloatArray, IntArray]:
        """Return (N, 3) interior points and their regions, divided as the measurements are."""
        assert self.anatomy
        centerline = Centerline.from_surface(surface := self.surface, self.anatomy)
        centers = interpolate_rows(
            centerline.vertex_arc_lengths_mm, centerline.arc_lengths_mm, centerline.points
        )
        offsets = np.multiply.outer(_REGION_SAMPLE_FRACTIONS, centers - surface.vertices)
        regions = np.tile(self.anatomy.regions, len(offsets))
        return (surface.vertices + offsets).reshape(-1, 3), regions


def load_export_shape(result: Exportable, model: ShapeModel, has_regions: bool) -> ExportShape:
    """Return a fit's measured surface, a model's mean, or a plan's remnant.

    With `has_regions` a plan also gives its other part. A path is a result directory or its
    summary, and `model` has its template. Raises InputError if the result is unreadable or failed.
    """
    if isinstance(result, str | Path):
        shape = _read_shape(Path(result), model, has_regions)
    elif isinstance(result, ShapeModel):
        mean = Surface(result.mean, result.anatomy.faces)
        shape = ExportShape({SegmentDescription(): mean}, (), result.anatomy, is_in_patient=False)
    elif isinstance(result, Plan):
        surfaces = result.remnant, result.resected
        shape = _make_plan_shape(result.operation, surfaces, result.findings, has_regions)
    else:
        shape = _make_fit_shape(Subject.of(result) if isinstance(result, Fit) else result)
    if compute_verdict(shape.findings) == "failed":
        raise InputError("A failed result is not exported. Read its findings.", code="failed_fit")
    return shape


def _make_fit_shape(subject: Subject) -> ExportShape:
    anatomy = subject.anatomy if subject.has_valid_anatomy else None
    return ExportShape({SegmentDescription(): subject.surface}, subject.findings, anatomy)


def _make_plan_shape(
    operation: str,
    surfaces: tuple[Surface | None, ...],
    findings: tuple[Finding, ...],
    has_regions: bool,
) -> ExportShape:
    segments = (
        SegmentDescription(f"Planned {Path(filename).stem}", color)
        for filename, color in zip(
            PART_FILENAMES[operation], (REMNANT_COLOR, RESECTED_COLOR), strict=True
        )
    )
    pairs = list(zip(segments, surfaces, strict=True))[: None if has_regions else 1]
    if not (parts := {segment: surface for segment, surface in pairs if surface}):
        raise InputError(
            "The plan leaves no remnant. Set `regions` to export the resected stomach.",
            code="no_remnant",
            parameters=("regions",),
        )
    return ExportShape(parts, findings)


def _read_shape(path: Path, model: ShapeModel, has_regions: bool) -> ExportShape:
    directory = path.parent if path.suffix == ".json" else path
    names = find_planned_operations(directory) + ["fit"] * (directory / "fit.json").is_file()
    names = [name for name in names if directory == path or name == path.stem]
    if len(names) != 1:
        raise InputError(
            f"This holds {len(names)} results. Give the output directory of one fit or plan, or "
            "its summary, such as fit.json or sleeve.json.",
            code="ambiguous_result" if names else "missing_fit_summary",
            path=path,
        )
    if names == ["fit"]:
        return _make_fit_shape(Subject.from_directory(directory, model.anatomy))
    summary_path = directory / f"{names[0]}.json"
    with translate_read_errors(summary_path, "a plan's summary", "Plan again."):
        document = parse_json(summary_path.read_text("utf-8"))
        check_format_version(document["format_version"], SUMMARY_FORMAT_VERSION)
        findings = tuple(map(Finding.from_dict, document["findings"]))
    mesh_paths = (directory / filename for filename in PART_FILENAMES[names[0]])
    surfaces = tuple(read_mesh(each) if each.exists() else None for each in mesh_paths)
    return _make_plan_shape(names[0], surfaces, findings, has_regions)
