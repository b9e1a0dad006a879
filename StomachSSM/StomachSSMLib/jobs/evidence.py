"""Applies the evidence that `mrml.evidence` read from the scene to a scan, in the worker."""

from collections.abc import Mapping

import numpy as np

from stomach_ssm.scan.evidence import NEIGHBOR_PATTERNS
from stomach_ssm.scan.scan import Scan


def add_scene_evidence(scan: Scan, arrays: Mapping[str, np.ndarray]) -> Scan:
    """Return `scan` with the neighbors and the CT that `arrays` hold."""
    for name in NEIGHBOR_PATTERNS:
        if f"{name}_voxels" in arrays:
            scan = scan.with_neighbor(name, arrays[f"{name}_voxels"], arrays[f"{name}_affine"])
    if "gas_voxels" in arrays:
        scan = scan.with_ct(arrays["gas_voxels"], arrays["gas_affine"])
    return scan
