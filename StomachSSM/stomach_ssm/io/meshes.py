"""Reading and writing surface meshes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import (
    vtkLogger,
    vtkOutputWindow,
    vtkStringArray,
    vtkStringOutputWindow,
)
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError, SegmentSelectionError
from ..geometry.polydata import convert_polydata_to_surface, convert_surface_to_polydata
from ..geometry.surface import Surface
from ..scan.label_map import is_stomach_name
from .coordinates import RAS_TO_LPS, get_to_ras_matrix
from .legacy_vtk import read_legacy_vtk
from .read_errors import DamagedFileError, alias_as_utf8, catch_parser_errors, guard_file_read
from .trimesh_files import (
    LPS_TAG,
    STL_FACE_BYTES,
    parse_stl_face_count,
    read_with_trimesh,
    serialize_with_trimesh,
)

_VTK_SUFFIXES = (".vtk", ".vtp")
MESH_SUFFIXES = (".stl", ".obj", ".ply", *_VTK_SUFFIXES)
MAX_MESH_BYTES = 2_000_000_000
MAX_FACES = 10_000_000
# An OBJ file declares no counts. This is the maximum size of a face with its vertices.
_OBJ_FACE_BYTES = 100
# The lengths of the file prefixes that are searched for declared counts and for keywords.
_COUNT_SEARCH_BYTES, _KEYWORD_SEARCH_BYTES = 4096, 1024
_DECLARED_COUNT = re.compile(rb'(?:element \w+|NumberOfP\w+=|POINTS)[ "]+(\d+)')
_MAX_LISTED_OBJECT_COUNT = 20


def read_mesh(path: Path, segment: str | None = None) -> Surface:
    """Return the file's triangles in RAS. As in Slicer, a file with no SPACE tag is LPS.

    Of several named objects, it returns `segment`, or else the stomach, or else all.
    Raises InputError if the file is damaged, has no such triangle, or exceeds a size limit.
    """
    with guard_file_read(path, "a surface mesh"):
        _check_mesh_size(path)
        readers = {".vtk": _read_legacy_vtk_mesh, ".vtp": _read_vtp}
        objects, coordinate_system = readers.get(path.suffix.lower(), _read_trimesh_file)(path)
        surface = _select_objects(objects, segment)
        if not len(surface.faces):
            raise DamagedFileError("it contains no triangle")
        _check_indices(surface.faces, len(surface.vertices))
        return surface.apply_affine(get_to_ras_matrix(coordinate_system))


def serialize_mesh(
    surface: Surface,
    suffix: str,
    arrays: Mapping[str, FloatArray | IntArray] | None = None,
    colors: np.ndarray | None = None,
) -> bytes:
    """Return the RAS `surface` as a file of format `suffix`, in LPS with Slicer's SPACE tag.

    `arrays` have one row per vertex, and only the VTK formats store them. `colors` are (V, 3)
    uint8, and STL omits them. ".glb" uses the axes and the unit of glTF.
    """
    lps_surface = surface.apply_affine(RAS_TO_LPS)
    if suffix not in _VTK_SUFFIXES:
        return serialize_with_trimesh(lps_surface, suffix, colors)
    point_arrays = {"Normals": lps_surface.normals.astype(np.float32), **(arrays or {})}
    if colors is not None:
        point_arrays["RGB"] = colors
    mesh = convert_surface_to_polydata(lps_surface, point_arrays)
    mesh.GetPointData().SetActiveScalars("RGB")
    mesh.GetPoints().SetData(numpy_to_vtk(lps_surface.vertices.astype(np.float32), deep=True))
    mesh.GetPolys().ConvertTo32BitStorage()
    space_tag = vtkStringArray()
    space_tag.SetName("SPACE")
    space_tag.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(space_tag)
    writer: Any = vtkXMLPolyDataWriter() if suffix == ".vtp" else vtkPolyDataWriter()
    if suffix == ".vtp":
        writer.SetCompressionLevel(1)
    else:
        writer.SetHeader(LPS_TAG)
        # Many programs still cannot read version 5.
        writer.SetFileVersion(42)
    writer.SetInputData(mesh)
    # VTK writes to a string, so that a full disk raises instead of truncating the file.
    writer.WriteToOutputStringOn()
    writer.Write()
    return writer.GetOutputString().encode("ascii")


def _select_objects(objects: Mapping[str, Surface], segment: str | None) -> Surface:
    if not objects:
        raise DamagedFileError("it contains no 3D triangle")
    if segment is None:
        names = list(filter(is_stomach_name, objects)) or list(objects)
    elif not (names := [name for name in objects if name.casefold() == segment.casefold()]):
        raise SegmentSelectionError(
            f"The mesh has no object {segment!r}. Omit `segment`, or select one of: "
            f"{', '.join(map(repr, list(objects)[:_MAX_LISTED_OBJECT_COUNT]))}.",
            code="segment_not_found",
            parameters=("segment",),
        )
    return Surface.from_parts(*(objects[name] for name in names))


def _read_trimesh_file(path: Path) -> tuple[dict[str, Surface], str]:
    objects = read_with_trimesh(path)
    for surface in objects.values():
        _check_indices(surface.faces, len(surface.vertices))
    return objects, _read_header_space_tag(path)


def _read_legacy_vtk_mesh(path: Path) -> tuple[dict[str, Surface], str]:
    arrays = read_legacy_vtk(path)
    if "faces" not in arrays:
        raise DamagedFileError("it is an image")
    coordinate_system = str(arrays["space"]) or _read_header_space_tag(path)
    return {"": Surface(arrays["vertices"], arrays["faces"])}, coordinate_system


def _read_vtp(path: Path) -> tuple[dict[str, Surface], str]:
    reader = vtkXMLPolyDataReader()
    with (
        catch_parser_errors(),
        _capture_vtk_messages() as output_window,
        alias_as_utf8(path) as alias,
    ):
        reader.SetFileName(alias)
        reader.Update()
    # VTK returns bytes if a message quotes content that is not UTF-8.
    if re.search(r"error|premature", str(output_window.GetOutput()), re.IGNORECASE):
        raise DamagedFileError("it cannot be read completely as polygon data")
    mesh = reader.GetOutput()
    if not mesh.GetNumberOfPoints():
        raise DamagedFileError("it contains no point")
    # VTK's filters do not validate cells, and crash the process on invalid ones.
    for cells in (mesh.GetVerts(), mesh.GetLines(), mesh.GetPolys(), mesh.GetStrips()):
        if not cells.IsValid():
            raise DamagedFileError("its cell list is corrupt")
        _check_indices(vtk_to_numpy(cells.GetConnectivityArray()), mesh.GetNumberOfPoints())
    tag = vtkStringArray.SafeDownCast(mesh.GetFieldData().GetAbstractArray("SPACE"))
    if tag and not tag.GetNumberOfValues():
        raise DamagedFileError("its SPACE tag is empty")
    coordinate_system = tag.GetValue(0) if tag else _read_header_space_tag(path)
    return {"": convert_polydata_to_surface(mesh)}, coordinate_system


def _check_mesh_size(path: Path) -> None:
    """Check the file size and the declared counts before a parser allocates memory for them."""
    if (byte_count := path.stat().st_size) > MAX_MESH_BYTES:
        raise InputError(
            f"The mesh file has {byte_count:,} bytes, more than the limit of {MAX_MESH_BYTES:,}. "
            "Decimate it first.",
            code="mesh_too_large",
        )
    with path.open("rb") as file:
        prefix = file.read(_COUNT_SEARCH_BYTES)
    counts = list(map(int, _DECLARED_COUNT.findall(prefix)))
    if path.suffix.lower() == ".stl":
        face_count = parse_stl_face_count(prefix)
        # A count that the file is too short for indicates damage, which the parser reports.
        if byte_count >= STL_FACE_BYTES * face_count:
            counts.append(face_count)
    elif path.suffix.lower() == ".obj":
        counts.append(byte_count // _OBJ_FACE_BYTES)
    if max(counts, default=0) > MAX_FACES:
        raise InputError(
            f"The mesh has more than {MAX_FACES:,} faces or points. Decimate it first.",
            code="mesh_too_large",
        )


def _check_indices(indices: IntArray, point_count: int) -> None:
    if ((indices < 0) | (indices >= point_count)).any():
        raise DamagedFileError(f"a face has a vertex index outside 0 to {point_count - 1}")


def _read_header_space_tag(path: Path) -> str:
    with path.open("rb") as file:
        match = re.search(rb"SPACE=(RAS|LPS)", file.read(_KEYWORD_SEARCH_BYTES))
    return match[1].decode() if match else "LPS"


@contextmanager
def _capture_vtk_messages() -> Iterator[vtkStringOutputWindow]:
    """Collect the errors that VTK's readers print instead of raising."""
    previous_window, output_window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    previous_verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    vtkOutputWindow.SetInstance(output_window)
    try:
        yield output_window
    finally:
        vtkOutputWindow.SetInstance(previous_window)
        vtkLogger.SetStderrVerbosity(previous_verbosity)
