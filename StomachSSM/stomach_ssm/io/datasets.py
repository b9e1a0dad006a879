"""The files of a dataset: shapes with a template's topology, and the journal that lists them."""

from __future__ import annotations

import io
import json
import math
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..geometry.surface import Surface
from .atomic import compute_checksum, stage_output_files, translate_write_errors
from .coordinates import convert_to_lps
from .filenames import DATASET_ARRAY_FILENAME, DATASET_JOURNAL_FILENAME
from .meshes import MESH_SUFFIXES, read_mesh
from .npz import get_array, read_npz_arrays
from .read_errors import DamagedFileError, catch_parser_errors, guard_file_read, match_suffix

_ARRAY_FILE_DESCRIPTION = "a dataset's array file"
_REMEDY = "Run the command that made the dataset again: it regenerates only the damaged files."
_READ_CHUNK_SIZE = 32
_VERTEX_DTYPE = np.dtype("<f4")


def read_journal(directory: Path) -> dict[int, dict[str, Any]]:
    """Return the entries by shape index. Each has `row`, `rejected`, and `checksums` by file."""
    path = directory / DATASET_JOURNAL_FILENAME
    entries = {}
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                # A killed process can leave a truncated line.
                with suppress(ValueError):
                    entry = json.loads(line)
                    entries[entry["row"]["index"]] = entry
    return entries


def append_journal_entry(directory: Path, entry: dict[str, Any]) -> None:
    """Append `entry` as one JSON line. Raises InputError if the write fails."""
    with (
        translate_write_errors(directory),
        (directory / DATASET_JOURNAL_FILENAME).open("a", encoding="ascii") as journal,
    ):
        journal.write("\n" + json.dumps(entry))


def serialize_vertices(vertices: FloatArray) -> bytes:
    """Return (V, 3) RAS `vertices` as a float32 LPS .npy file, for `write_shape_array`."""
    stream = io.BytesIO()
    np.save(stream, convert_to_lps(vertices).astype(np.float32))
    return stream.getvalue()


def write_shape_array(vertex_paths: list[Path], faces: IntArray, directory: Path) -> None:
    """Merge the files of `serialize_vertices`, and the (F, 3) `faces`, into the array file."""
    vertices = np.empty((len(vertex_paths), faces.max() + 1, 3), np.float32)
    for index, path in enumerate(vertex_paths):
        vertices[index] = np.load(path)
    with stage_output_files(
        directory, [DATASET_ARRAY_FILENAME], overwrite=True
    ) as staging_directory:
        np.savez(
            staging_directory / DATASET_ARRAY_FILENAME,
            vertices=vertices,
            faces=faces.astype(np.int32),
            space="LPS",
        )


def read_shapes(directory: Path, faces: IntArray, executor: TaskExecutor) -> FloatArray:
    """Return the (N, V, 3) RAS vertices of all shapes in a dataset.

    Raises InputError if the dataset is missing or damaged, or its template has other `faces`.
    """
    if (directory / DATASET_ARRAY_FILENAME).exists():
        return read_shape_array(directory / DATASET_ARRAY_FILENAME, faces)
    if not (paths := list_mesh_paths(directory)):
        raise InputError(
            "The directory contains no complete dataset. Generate one first.",
            code="dataset_not_found",
            path=directory,
        )
    checksums = {
        filename: checksum
        for entry in read_journal(directory).values()
        for filename, checksum in entry["checksums"].items()
    }
    items = [(path, checksums.get(path.name)) for path in paths]
    shapes = executor.stream_results(
        partial(_read_mesh_vertices, faces), items, "Reading shapes", _READ_CHUNK_SIZE
    )
    return np.fromiter(shapes, np.dtype((np.float32, (faces.max() + 1, 3))))


def read_shape(directory: Path, row: dict[str, Any], faces: IntArray) -> FloatArray:
    """Return the (V, 3) RAS vertices of the shape in a journal `row`, reading no other shape.

    Raises InputError if its file is missing or damaged.
    """
    if row["file"] != DATASET_ARRAY_FILENAME:
        return _read_mesh_vertices(faces, (directory / row["file"], None))
    path, shape_index = directory / DATASET_ARRAY_FILENAME, row["index"]
    with guard_file_read(path, _ARRAY_FILE_DESCRIPTION, _REMEDY):
        with (
            catch_parser_errors(),
            zipfile.ZipFile(path) as archive,
            archive.open("vertices.npy") as stream,
        ):
            np.lib.format.read_magic(stream)
            array_shape = np.lib.format.read_array_header_1_0(stream)[0]
            byte_count = _VERTEX_DTYPE.itemsize * math.prod(array_shape[1:])
            stream.seek(shape_index * byte_count, io.SEEK_CUR)
            content = stream.read(byte_count)
        if array_shape[2:] != (3,) or len(content) != byte_count:
            raise DamagedFileError(f"shape {shape_index} is missing")
    return convert_to_lps(np.frombuffer(content, _VERTEX_DTYPE).reshape(-1, 3))


def list_mesh_paths(directory: Path) -> list[Path]:
    """Return the sorted paths of the non-hidden mesh files in `directory`."""
    return [path for path in sorted(directory.glob("[!.]*")) if match_suffix(path, MESH_SUFFIXES)]


def read_shape_array(path: Path, faces: IntArray) -> FloatArray:
    """Return the (N, V, 3) RAS vertices in an array file.

    Raises InputError if the file is damaged, or its template has other `faces`.
    """
    with guard_file_read(path, _ARRAY_FILE_DESCRIPTION, _REMEDY):
        arrays = read_npz_arrays(path)
        if not np.array_equal(get_array(arrays, "faces", (None, 3)), faces):
            raise InputError(
                "The dataset was made from another template. Set `template` to that one.",
                code="template_mismatch",
                parameters=("template",),
            )
        shapes = get_array(arrays, "vertices", (None, faces.max() + 1, 3))
    # In place, since a second copy of a large dataset may not fit in memory.
    for vertices in shapes:
        vertices[:] = convert_to_lps(vertices)
    return shapes


def _read_mesh_vertices(faces: IntArray, path_and_checksum: tuple[Path, int | None]) -> FloatArray:
    path, expected_checksum = path_and_checksum
    with guard_file_read(path, "a dataset's mesh", _REMEDY):
        if expected_checksum not in (None, compute_checksum(path.read_bytes())):
            raise DamagedFileError("its checksum differs from the journal's")
    mesh = read_mesh(path)
    # An STL file preserves the order of the faces, but not that of the vertices.
    vertices = np.zeros((faces.max() + 1, 3))
    if mesh.faces.shape == faces.shape:
        vertices[faces] = mesh.vertices[mesh.faces]
        if np.array_equal(Surface(vertices, faces).face_corners, mesh.face_corners):
            return vertices.astype(np.float32)
    raise InputError(
        "The mesh is damaged, or does not have the template's faces. Remove it, or set `template` "
        "to the one that it was made from.",
        code="template_mismatch",
        path=path,
        parameters=("template",),
    )
