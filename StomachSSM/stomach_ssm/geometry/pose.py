"""Rigid transforms."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Pose:
    """The rigid transform x -> rotation @ x + translation: the paper's R(θ), and γ in mm."""

    rotation: FloatArray = field(default_factory=lambda: np.eye(3))
    translation: FloatArray = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def from_parameters(cls, theta: FloatArray, gamma: FloatArray) -> Pose:
        """Build a pose from a rotation vector `theta` in radians and a translation `gamma`."""
        return cls(Rotation.from_rotvec(theta).as_matrix(), np.asarray(gamma, dtype=float))

    @classmethod
    def from_point_pairs(cls, source: FloatArray, target: FloatArray) -> Pose:
        """Return the least-squares transform from (N, 3) `source` to (N, 3) `target` points."""
        source_center, target_center = source.mean(axis=0), target.mean(axis=0)
        rotation = Rotation.align_vectors(target - target_center, source - source_center)[0]
        return cls(rotation.as_matrix(), target_center - rotation.apply(source_center))

    @property
    def theta(self) -> FloatArray:
        """The (3,) rotation vector in radians."""
        return Rotation.from_matrix(self.rotation).as_rotvec()

    @property
    def angle_deg(self) -> float:
        """The rotation angle, from 0 to 180."""
        return float(np.degrees(np.linalg.norm(self.theta)))

    def apply(self, points: FloatArray) -> FloatArray:
        """Transform (..., 3) `points`."""
        return points @ self.rotation.T + self.translation

    def apply_inverse(self, points: FloatArray) -> FloatArray:
        """Transform (..., 3) `points` by the inverse of this pose."""
        return (points - self.translation) @ self.rotation

    def compose_with(self, first: Pose) -> Pose:
        """Return the pose that applies `first`, then this pose."""
        return Pose(self.rotation @ first.rotation, self.apply(first.translation))
