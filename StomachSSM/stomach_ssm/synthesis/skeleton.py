"""Linear blend skinning of the template, with joints attached to a tube."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import FloatArray, normalize_rows
from ..model.rig import Rig
from .tube import BODY_SPINE_POSITION, Tube


class Skeleton:
    """A skinned rig. The rows of `upright_axes` are frontal, vertical and sagittal, in RAS."""

    def __init__(self, vertices: FloatArray, rig: Rig) -> None:
        anterior_axis = np.linalg.svd(vertices - vertices.mean(axis=0), full_matrices=False)[2][2]
        # In the anterior view, the spine curves clockwise.
        bend_normal = np.cross(
            rig.spine[len(rig.spine) // 2] - rig.spine[0], rig.spine[-1] - rig.spine[0]
        )
        anterior_axis = anterior_axis.astype(float) * -np.sign(bend_normal @ anterior_axis)
        self.rest_tube = rest_tube = Tube.from_spine(rig.spine, anterior_axis)
        body_index = round(0.7 * BODY_SPINE_POSITION * len(rig.spine))
        self.upright_axes = np.array(
            [
                rest_tube.outward_axes[body_index],
                -normalize_rows(rest_tube.tangents)[body_index],
                rest_tube.forward_axes[body_index],
            ]
        )
        self.joint_spine_indices = KDTree(rest_tube.centers[1:-1]).query(rig.joints)[1] + 1
        axes = np.stack(
            [rest_tube.tangents, rest_tube.outward_axes, rest_tube.forward_axes], axis=2
        )[self.joint_spine_indices]
        offsets = rig.joints - rest_tube.centers[self.joint_spine_indices]
        self._joint_coordinates = np.linalg.solve(axes, offsets[:, :, None])[:, :, 0].T[:, :, None]
        to_local = np.linalg.inv(self._compute_joint_frames(rest_tube)[:, :3])
        local = np.einsum("vji,jik->vjk", vertices[:, None] - rig.joints, to_local)
        local = np.dstack([local, np.ones(local.shape[:2])]) * rig.weights[:, :, None]
        self._skinning_matrix = local.reshape(len(vertices), -1).astype(np.float32)

    def compute_joint_positions(self, tube: Tube, joint_offsets_mm: FloatArray) -> FloatArray:
        """Return the (23, 3) joint positions in RAS mm for `tube` and `joint_offsets_mm`."""
        return self._compute_joint_frames(tube)[:, 3] + self._transform_joint_offsets(
            tube, joint_offsets_mm
        )

    def skin_vertices(self, tube: Tube, joint_offsets_mm: FloatArray) -> FloatArray:
        """Return (V, 3) vertices. `joint_offsets_mm` is (23, 3): tangent, outward and forward."""
        frames = self._compute_joint_frames(tube)
        frames[:, 3] += self._transform_joint_offsets(tube, joint_offsets_mm)
        return self._skinning_matrix @ frames.reshape(-1, 3).astype(np.float32)

    def _transform_joint_offsets(self, tube: Tube, joint_offsets_mm: FloatArray) -> FloatArray:
        axes = (
            normalize_rows(tube.tangents[self.joint_spine_indices]),
            tube.outward_axes[self.joint_spine_indices],
            tube.forward_axes[self.joint_spine_indices],
        )
        return np.einsum("jk,kji->ji", joint_offsets_mm, axes)

    def _compute_joint_frames(self, tube: Tube) -> FloatArray:
        """Return (23, 4, 3) frames: the tube's three derivatives and the position, per joint."""
        spine_indices = self.joint_spine_indices + np.array([[-1], [0], [1]])
        tangential, outward, forward = self._joint_coordinates
        preceding, positions, following = (
            tube.centers[spine_indices]
            + tangential * tube.tangents[spine_indices]
            + outward * tube.outward_axes[spine_indices]
            + forward * tube.forward_axes[spine_indices]
        )
        lateral_axes = (
            tube.outward_axes[self.joint_spine_indices],
            tube.forward_axes[self.joint_spine_indices],
        )
        return np.stack([(following - preceding) / 2, *lateral_axes, positions], axis=1)
