"""Writing a wall mesh for ParaView, Abaqus and Gmsh, in LPS mm."""

from pathlib import Path
from typing import Any

import numpy as np

from ..io.coordinates import convert_to_lps
from ..model.anatomy import REGION_NAMES
from .wall_mesh import WallMesh


def write_wall_mesh(wall: WallMesh, path: Path) -> None:
    """Write .vtu, .inp or .msh, with the regions and boundaries named as each format allows."""
    import meshio  # Slow to import.

    suffix = path.suffix.lower()
    cells: list[Any] = [("tetra", wall.tetrahedra)]
    element_masks = {name: wall.regions == index for index, name in enumerate(REGION_NAMES)}
    node_indices = {name: np.unique(triangles) for name, triangles in wall.boundaries.items()}
    content: dict[str, Any]
    if suffix == ".inp":
        element_sets = {name: [np.flatnonzero(mask)] for name, mask in element_masks.items()}
        element_sets["wall"] = [np.arange(len(wall.tetrahedra))]
        content = {"cell_sets": element_sets, "point_sets": node_indices}
    elif suffix == ".vtu":
        all_nodes = np.arange(len(wall.points))
        node_flags = {
            name: np.isin(all_nodes, indices).astype(np.uint8)
            for name, indices in node_indices.items()
        }
        element_flags = {name: [mask.astype(np.uint8)] for name, mask in element_masks.items()}
        content = {
            "cell_data": {"region": [wall.regions.astype(np.int32)], **element_flags},
            "point_data": {"thickness_mm": wall.thicknesses_mm, **node_flags},
        }
    else:
        # Gmsh numbers its physical groups from 1, and gives each a dimension.
        groups = {name: [index + 1, 3] for index, name in enumerate(REGION_NAMES)}
        tags = [wall.regions.astype(np.int32) + 1]
        for name, triangles in wall.boundaries.items():
            groups[name] = [len(groups) + 1, 2]
            cells.append(("triangle", triangles))
            tags.append(np.full(len(triangles), groups[name][0], np.int32))
        content = {
            "cell_data": {"gmsh:physical": tags, "gmsh:geometrical": tags},
            "field_data": groups,
        }
    mesh = meshio.Mesh(convert_to_lps(wall.points), cells, **content)
    # CalculiX reads at most 20 characters of a number, and most programs read Gmsh 2.2 as text.
    options: dict[str, Any] = {
        ".inp": {"file_format": "abaqus", "float_fmt": ".10e"},
        ".msh": {"file_format": "gmsh22", "binary": False},
        ".vtu": {"file_format": "vtu"},
    }
    meshio.write(path, mesh, **options[suffix])
