"""Reads the evidence about a stomach from the scene: its neighboring segments and the CT."""

from contextlib import suppress

import numpy as np
import slicer

from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.voxels import compute_box_affine, compute_enclosing_box
from stomach_ssm.scan.evidence import GAS_SEARCH_MARGIN_MM, match_neighbor_name

from .parameter_node import Node
from .segments import get_segments
from .stomach_input import StomachInput
from .transforms import get_index_to_world_matrix


def read_evidence_arrays(stomach: StomachInput, ct: Node) -> dict[str, np.ndarray]:
    """Return `<name>_voxels` and `<name>_affine` (to world RAS) for each neighbor.

    The name "gas" is the `ct` around the stomach, unless that is None.
    Empty segments, and anything under a non-linear transform, are left out.
    """
    arrays: dict[str, np.ndarray] = {}
    for segment_id, segment in get_segments(stomach.node).items():
        if name := match_neighbor_name(segment.GetName() or ""):
            with suppress(InputError):
                organ = StomachInput.from_node(stomach.node, segment_id, None).to_arrays()
                if "mask" in organ:
                    arrays |= {f"{name}_voxels": organ["mask"], f"{name}_affine": organ["affine"]}
    if ct and ct.GetImageData() and (affine := get_index_to_world_matrix(ct)) is not None:
        voxels = slicer.util.arrayFromVolume(ct).T
        box = compute_enclosing_box(
            stomach.compute_probe_points(), affine, voxels.shape, GAS_SEARCH_MARGIN_MM
        )
        arrays |= {"gas_voxels": voxels[box], "gas_affine": compute_box_affine(affine, box)}
    return arrays
