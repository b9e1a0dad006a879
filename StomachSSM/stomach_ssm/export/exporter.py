"""Writing a result in the format that the output's suffix selects."""

from itertools import chain
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import Finding, compute_verdict
from ..geometry.voxels import make_enclosing_grid
from ..io.atomic import protect_inputs, stage_output_files
from ..io.coordinates import LPS_TO_RAS
from ..io.dicom.derived import LabeledSlices
from ..io.dicom.files import is_dicom_file, read_modality
from ..io.dicom.rtstruct_writer import serialize_rtstruct
from ..io.dicom.seg_writer import serialize_seg
from ..io.dicom.series import select_acquisition
from ..io.filenames import RESULT_FILENAMES
from ..io.images import is_dicom_source, read_image_grid
from ..io.masks import serialize_labels
from ..io.meshes import serialize_mesh
from ..io.model_file import bundled_model
from ..io.plan_files import PART_FILENAMES
from ..io.read_errors import attach_error_path
from ..io.statismo import write_statismo
from ..model.shape_model import ShapeModel
from .formats import DEFAULT_THICKNESS_MM, check_export_options, select_export_format
from .label_volumes import ShapeVoxelizer
from .shapes import Exportable, ExportShape, load_export_shape
from .simulation_files import write_wall_mesh
from .wall_mesh import build_wall_mesh

type Reference = Path | str | tuple[tuple[int, ...], FloatArray]

_MAX_THICKNESS_MM = 10.0


def export_result(
    result: Exportable | None,
    path: Path | str,
    *,
    reference: Reference | None = None,
    acquisition: int | None = None,
    regions: bool = False,
    rtstruct: bool = False,
    thickness_mm: float | None = None,
    model: ShapeModel | None = None,
    overwrite: bool = False,
) -> tuple[Finding, ...]:
    """Write a fit, a plan, the output directory of either, or `model`; see `EXPORT_FORMATS`.

    `reference` is a CT as for `read_ct`, or a grid's shape and affine. `regions` gives each region,
    or each part of a plan, a label. `rtstruct` replaces the SEG, and `thickness_mm` is that of a
    simulation wall. Returns the result's findings, and any of the export.
    Raises InputError if the result has failed, an option does not suit the format, or a file
    cannot be read or written.
    """
    path, model = Path(path), model or bundled_model()
    result = model if result is None else result
    kind = select_export_format(path)[0]
    check_export_options(kind, {"rtstruct": rtstruct, "thickness_mm": thickness_mm})
    _protect_result_files(result, path)
    if kind == "model":
        if not isinstance(result, ShapeModel):
            message = "Statismo stores only a model. Omit the result, or change the suffix."
            raise InputError(message, code="unsupported_output_suffix", path=path)
        write_statismo(result, path, overwrite)
        return ()
    return export_shape(
        load_export_shape(result, model, regions),
        path,
        reference=reference,
        acquisition=acquisition,
        regions=regions,
        rtstruct=rtstruct,
        thickness_mm=thickness_mm,
        overwrite=overwrite,
    )


def export_shape(
    shape: ExportShape,
    path: Path,
    *,
    reference: Reference | None = None,
    acquisition: int | None = None,
    regions: bool = False,
    rtstruct: bool = False,
    thickness_mm: float | None = None,
    overwrite: bool = False,
) -> tuple[Finding, ...]:
    """Implement `export_result` for every format but Statismo, ignoring inapplicable options."""
    kind, suffix = select_export_format(path)
    if isinstance(reference, str | Path):
        # Any CT slice may belong to the reference's series.
        slice_path = path if is_dicom_file(path) and read_modality(path) == "CT" else None
        protect_inputs([reference, slice_path], path.parent, [path.name])
    is_operated = any(finding.code == "operated" for finding in shape.findings)
    if (regions and is_operated) or (kind == "simulation" and not shape.anatomy):
        raise InputError(
            "Regions and simulation meshes need the fit of a whole stomach, whose elements are the "
            "same for all patients. Export this result as a surface or one label.",
            code="no_anatomy",
        )
    with stage_output_files(path.parent, [path.name], overwrite) as staging_directory:
        staged_path = staging_directory / path.name
        if kind == "simulation":
            return shape.findings + _write_wall(shape, thickness_mm, staged_path)
        if kind == "surface":
            content = _serialize_surface(shape, suffix)
        elif kind == "labels":
            content = _serialize_label_map(shape, path.name, reference, acquisition, regions)
        else:
            slices = _label_dicom_slices(shape, reference, acquisition, regions)
            content = serialize_rtstruct(slices) if rtstruct else serialize_seg(slices)
        staged_path.write_bytes(content)
    return shape.findings


def _protect_result_files(result: Exportable, path: Path) -> None:
    if isinstance(result, str | Path):
        directory = Path(result) if Path(result).is_dir() else Path(result).parent
        filenames = chain(RESULT_FILENAMES, *PART_FILENAMES.values())
        protect_inputs((directory / name for name in filenames), path.parent, [path.name])


def _serialize_surface(shape: ExportShape, suffix: str) -> bytes:
    segments, indices = shape.get_vertex_labels()
    colors = np.array([segment.color for segment in segments], np.uint8)[indices]
    arrays = {"region" if shape.anatomy else "part": indices.astype(np.int32)}
    return serialize_mesh(shape.surface, suffix, arrays, colors)


def _serialize_label_map(
    shape: ExportShape,
    filename: str,
    reference: Reference | None,
    acquisition: int | None,
    has_regions: bool,
) -> bytes:
    if isinstance(reference, str | Path):
        with attach_error_path(Path(reference)):
            reference = read_image_grid(Path(reference), acquisition)
    grid_shape, affine = reference or make_enclosing_grid(shape.surface, np.ones(3))
    voxelizer = ShapeVoxelizer(shape, has_regions)
    voxelizer.check_coverage(grid_shape, affine)
    labels = voxelizer.compute_labels(grid_shape, affine)
    return serialize_labels(labels, affine, filename, voxelizer.segments)


def _label_dicom_slices(
    shape: ExportShape, reference: Reference | None, acquisition: int | None, has_regions: bool
) -> LabeledSlices:
    if not shape.is_in_patient:
        message = "The model belongs to no patient. Export a fit or a plan as DICOM."
        raise InputError(message, code="no_patient_result")
    if not isinstance(reference, str | Path) or not is_dicom_source(Path(reference)):
        raise InputError(
            "A DICOM object references its CT. Set `reference` to that series, in DICOM.",
            code="missing_dicom_reference",
            parameters=("reference",),
        )
    with attach_error_path(Path(reference)):
        ct = select_acquisition(Path(reference), acquisition)
    voxelizer = ShapeVoxelizer(shape, has_regions)
    voxelizer.check_coverage(ct.grid.shape, ct.grid.affine)
    labels_by_index, lps_affine = {}, ct.grid.lps_affine.copy()
    # Each slice has its own origin, which differs from the even grid's in an uneven series.
    for index, origin in enumerate(ct.origins):
        lps_affine[:3, 3] = origin
        labels = voxelizer.compute_labels((*ct.grid.shape[:2], 1), LPS_TO_RAS @ lps_affine)
        if labels.any():
            labels_by_index[index] = labels[:, :, 0].T
    if not labels_by_index:
        message = "No slice of the reference passes through the stomach. Use the complete series."
        raise InputError(message, code="reference_mismatch")
    remark = " (to be checked)" * (compute_verdict(shape.findings) != "good")
    return LabeledSlices(ct, labels_by_index, voxelizer.segments, f"StomachSSM, research{remark}")


def _write_wall(shape: ExportShape, thickness_mm: float | None, path: Path) -> tuple[Finding, ...]:
    thickness_mm = DEFAULT_THICKNESS_MM if thickness_mm is None else thickness_mm
    if not 0 < thickness_mm <= _MAX_THICKNESS_MM:
        raise InputError(
            f"`thickness_mm` is {thickness_mm:g}. Give more than 0 and at most "
            f"{_MAX_THICKNESS_MM:g} mm.",
            code="invalid_thickness",
            parameters=("thickness_mm",),
        )
    assert shape.anatomy
    wall = build_wall_mesh(shape.surface, shape.anatomy, thickness_mm)
    write_wall_mesh(wall, path)
    is_thinned = wall.thicknesses_mm < thickness_mm
    message = (
        f"The wall is {thickness_mm:g} mm thick, except at {is_thinned.mean():.1%} of its nodes, "
        "where the stomach is too narrow or curved. The minimum is "
        f"{wall.thicknesses_mm.min():.1f} mm."
    )
    return (Finding("wall_thinned", "note", message),) if is_thinned.any() else ()
