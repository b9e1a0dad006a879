"""The template's skeleton and skinning weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ..core.arrays import FloatArray

SPINE_JOINT_COUNT, CURVATURE_JOINT_COUNT = 14, 8
JOINT_NAMES = (
    *(f"spine {index + 1}" for index in range(SPINE_JOINT_COUNT)),
    *(f"greater curvature {index + 1}" for index in range(CURVATURE_JOINT_COUNT)),
    "cardia",
)


@dataclass(frozen=True, eq=False)
class Rig:
    """A skeleton for linear blend skinning, in mm.

    `spine` is the (N, 3) centerline, evenly spaced from the fundus to the pyloric end. `joints`
    are (23, 3), in the order of `JOINT_NAMES`. `weights` are (V, 23), with values from 0 to 1
    and rows that sum to one.
    """

    spine: FloatArray
    joints: FloatArray
    weights: FloatArray

    @classmethod
    def from_dict(cls, arrays: Mapping[str, FloatArray]) -> Self:
        """Read the arrays of a model file. Raises KeyError if a key of `to_dict` is missing."""
        return cls(arrays["rig_spine"], arrays["rig_joints"], arrays["rig_weights"])

    def to_dict(self) -> dict[str, FloatArray]:
        """Return the arrays by their names in a model file, which begin with `rig_`."""
        return {"rig_spine": self.spine, "rig_joints": self.joints, "rig_weights": self.weights}
