"""Conversion between the LPS and RAS coordinate systems."""

import numpy as np

from ..core.arrays import FloatArray
from .read_errors import DamagedFileError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
RAS_TO_LPS = LPS_TO_RAS


def get_to_ras_matrix(coordinate_system: str) -> FloatArray:
    """Return the (4, 4) matrix to RAS. Raises DamagedFileError unless given "LPS" or "RAS"."""
    if coordinate_system not in ("LPS", "RAS"):
        raise DamagedFileError(f"the coordinate system {coordinate_system!r} is not LPS or RAS")
    return LPS_TO_RAS if coordinate_system == "LPS" else np.eye(4)


def convert_to_lps(ras: FloatArray) -> FloatArray:
    """Convert (..., 3) RAS points or directions to LPS. The conversion is its own inverse."""
    return ras @ RAS_TO_LPS[:3, :3]
