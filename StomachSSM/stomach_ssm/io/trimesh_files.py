"""STL, OBJ, PLY and glTF, through trimesh. VTK's PLY reader crashes on a damaged file."""

import codecs
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.surface import Surface
from .read_errors import catch_parser_errors

_STL_COMMENT_BYTES, _STL_HEADER_BYTES, STL_FACE_BYTES = 80, 84, 50
_KEYWORD_SEARCH_BYTES = 1024
LPS_TAG = "SPACE=LPS"
# glTF is in metres, with y up and z toward the viewer.
_LPS_TO_GLTF = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1000]]) / 1000


def read_with_trimesh(path: Path) -> dict[str, Surface]:
    """Return the objects by name, in the file's coordinates. Raises DamagedFileError."""
    import trimesh  # Slow to import, and label maps do not need it.

    file_type, content = path.suffix.lower()[1:], path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if file_type == "stl" and (face_count := parse_stl_face_count(content)):
        # Some programs pad the file.
        content = content[: _STL_HEADER_BYTES + STL_FACE_BYTES * face_count]
    elif file_type == "ply":
        header, separator, body = content.partition(b"end_header")
        body = body.replace(b",", b".") if b"format ascii" in header else body
        content = header.decode("ascii", "ignore").encode() + separator + body
    else:
        # Programs that follow the locale write decimal commas.
        content = content.replace(b",", b".")
    if file_type == "obj" and not re.search(rb"(?m)^o ", content):
        content = content.replace(b"\ng ", b"\no ")
    with catch_parser_errors():
        scene = trimesh.load_scene(
            io.BytesIO(content),
            file_type,
            process=False,
            skip_materials=True,
            split_objects=True,
            group_material=False,
        )
    return {
        str(name): Surface(mesh.vertices, mesh.faces)
        for name, mesh in scene.geometry.items()
        if isinstance(mesh, trimesh.Trimesh) and mesh.vertices.shape[1:] == mesh.faces.shape[1:]
    }


def parse_stl_face_count(content: bytes) -> int:
    """Return the count in a binary STL header, or 0 for text. Both may begin with "solid"."""
    prefix = content[:_KEYWORD_SEARCH_BYTES]
    if b"facet" in prefix and b"\0" not in prefix:
        return 0
    return int.from_bytes(prefix[_STL_COMMENT_BYTES:_STL_HEADER_BYTES], "little")


def serialize_with_trimesh(surface: Surface, suffix: str, colors: np.ndarray | None) -> bytes:
    """Return the LPS `surface`, with optional (V, 3) uint8 `colors`, in the format `suffix`."""
    import trimesh

    if suffix == ".glb":
        surface = surface.apply_affine(_LPS_TO_GLTF)
        # glTF's vertex colors are linear.
        colors = None if colors is None else (255 * (colors / 255) ** 2.2).astype(np.uint8)
    mesh: Any = trimesh.Trimesh(
        surface.vertices, surface.faces, vertex_colors=colors, process=False
    )
    if suffix == ".glb":
        mesh.vertex_normals = surface.normals
        return mesh.export(file_type="glb", include_normals=True, tree_postprocessor=_add_material)
    if suffix == ".obj":
        return mesh.export(file_type="obj", header=LPS_TAG, digits=6).encode()
    if suffix == ".stl":
        comment = LPS_TAG.encode().ljust(_STL_COMMENT_BYTES)
        return comment + mesh.export(file_type="stl")[_STL_COMMENT_BYTES:]
    return re.sub(
        b"comment .*", f"comment {LPS_TAG}".encode(), mesh.export(file_type="ply"), count=1
    )


def _add_material(document: dict[str, Any]) -> None:
    """Replace glTF's default material, which is metal and looks black in many viewers."""
    document["materials"] = [
        {"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.6}}
    ]
    document["meshes"][0]["primitives"][0]["material"] = 0
