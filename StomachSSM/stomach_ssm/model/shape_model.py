"""The statistical shape model M(β, θ, γ) = R(θ)(mean + Bβ) + γ."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from .anatomy import Anatomy
from .landmark_detector import LandmarkDetector
from .rig import Rig
from .training_statistics import TrainingStatistics


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A linear shape model. `mean` is (V, 3), in mm, oriented as in a supine patient.

    `basis` is (V, 3, K), in mm per SD, with orthogonal modes in descending order of variance.
    `residual_variance_mm2` is the total variance of the discarded modes. `landmark_detectors`
    refine the proposals of the landmarks that had training examples. Only a template has a `rig`.
    """

    mean: FloatArray
    basis: FloatArray
    anatomy: Anatomy
    residual_variance_mm2: float = 0.0
    provenance: Mapping[str, Any] = field(default_factory=dict)
    landmark_detectors: Mapping[str, LandmarkDetector] = field(default_factory=dict)
    rig: Rig | None = None
    training_statistics: TrainingStatistics = field(default_factory=TrainingStatistics)

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", np.ascontiguousarray(self.mean, np.float32))
        object.__setattr__(self, "basis", np.ascontiguousarray(self.basis, np.float32))

    @property
    def component_count(self) -> int:
        """The number of modes, K."""
        return self.basis.shape[2]

    @property
    def basis_matrix(self) -> FloatArray:
        """The basis as a (3V, K) view."""
        return self.basis.reshape(self.mean.size, self.component_count)

    @cached_property
    def variances_mm2(self) -> FloatArray:
        """The (K,) variances of the modes, summed over all vertices."""
        return np.einsum("ik,ik->k", self.basis_matrix, self.basis_matrix, dtype=float)

    @property
    def variance_shares(self) -> FloatArray:
        """The (K,) fractions of the total variance, which includes the residual variance."""
        return self.variances_mm2 / (self.variances_mm2.sum() + self.residual_variance_mm2)

    @cached_property
    def mean_point_cloud(self) -> OrientedPointCloud:
        """The mean shape, with one surfel per face."""
        return OrientedPointCloud.sample_faces(self.instance(), 1)

    @cached_property
    def digest(self) -> str:
        """The hexadecimal SHA-256 hash of the mean, the basis and the faces."""
        arrays = self.mean, self.basis, self.anatomy.faces.astype("<i8")
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def instance(self, beta: ArrayLike = (), pose: Pose | None = None) -> Surface:
        """Return the surface for the coefficients `beta` in SD. Omitted modes are zero.

        Raises InputError unless `beta` is a vector of at most K values.
        """
        coefficients = np.asarray(beta, dtype=np.float32)
        if coefficients.ndim != 1 or len(coefficients) > self.component_count:
            raise InputError(
                f"The coefficients β have shape {coefficients.shape}. "
                f"Pass a list of at most {self.component_count} numbers.",
                code="invalid_beta_shape",
            )
        vertices = self.mean + (self.basis_matrix[:, : len(coefficients)] @ coefficients).reshape(
            -1, 3
        )
        return Surface(pose.apply(vertices) if pose else vertices, self.anatomy.faces)

    def project(self, vertices: FloatArray, pose: Pose | None = None) -> FloatArray:
        """Return the (K,) β of the instance at `pose` that is nearest to (V, 3) `vertices`."""
        offsets = (pose.apply_inverse(vertices) if pose else vertices) - self.mean
        return offsets.ravel().astype(np.float32) @ self.basis_matrix / self.variances_mm2

    def truncate(self, components: int) -> ShapeModel:
        """Return the model with its leading `components` modes. The result is cached.

        Raises InputError unless `components` is between 1 and K.
        """
        if not 1 <= components <= self.component_count:
            raise InputError(
                f"The model has {self.component_count} modes, so {components} cannot be used. "
                f"Set `components` to a value from 1 to {self.component_count}.",
                code="component_count_out_of_range",
                parameters=("components",),
            )
        if components == self.component_count:
            return self
        if components not in self._truncations:
            residual_variance_mm2 = self.residual_variance_mm2 + float(
                self.variances_mm2[components:].sum()
            )
            self._truncations[components] = replace(
                self,
                basis=self.basis[:, :, :components],
                residual_variance_mm2=residual_variance_mm2,
            )
        return self._truncations[components]

    @cached_property
    def _truncations(self) -> dict[int, ShapeModel]:
        return {}

    def limit_components(self, components: int) -> ShapeModel:
        """Like `truncate`, but return the whole model if `components` exceeds K."""
        return self.truncate(min(components, self.component_count))

    def sample(self, rng: np.random.Generator) -> Surface:
        """Return an instance with standard normal β."""
        return self.instance(rng.standard_normal(self.component_count))

    def posterior(
        self, landmarks: Landmarks, noise_mm: float = 1.0, pose: Pose | None = None
    ) -> ShapeModel:
        """Condition the model on `landmarks`, observed at `pose` with an SD of `noise_mm` per axis.

        The result is in the model's frame, so pass `pose` to its `instance` too.
        """
        indices = [self.anatomy.landmark_vertices[label] for label in landmarks]
        positions = np.array(list(landmarks.values()), dtype=float).reshape(-1, 3)
        offsets = (pose.apply_inverse(positions) if pose else positions) - self.mean[indices]
        design_matrix = (
            self.basis[indices].reshape(-1, self.component_count).astype(float) / noise_mm
        )
        covariance = np.linalg.inv(design_matrix.T @ design_matrix + np.eye(self.component_count))
        beta = covariance @ design_matrix.T @ offsets.ravel() / noise_mm
        covariance_root = np.linalg.cholesky(covariance)
        # Rotate the modes to restore their orthogonality.
        rotation = np.linalg.svd(np.sqrt(self.variances_mm2)[:, None] * covariance_root)[2]
        basis = (self.basis_matrix @ (covariance_root @ rotation.T)).reshape(self.basis.shape)
        return replace(self, mean=self.instance(beta).vertices, basis=basis)
