"""Global pose search, independent of the scan's position, orientation and scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..model.shape_model import ShapeModel
from .energy import POSE_SEARCH_SCHEDULE
from .gauss_newton import ShapeFitProblem, ShapeParameters

MAX_SUPINE_ANGLE_DEG = 55.0
_OCTAHEDRAL_ROTATIONS = Rotation.create_group("O").as_matrix()
# The number of candidates kept after each round of `POSE_SEARCH_SCHEDULE`.
_BEAM_WIDTHS = (5, 2, 2)
_MIN_DISTINCT_ANGLE_DEG = 30.0
_SURFEL_COUNT = 1200
# The initial center and scale are extrapolated by this multiple of the opening vector. Otherwise,
# half a stomach would be fitted as a small complete one.
_TRUNCATION_EXTRAPOLATION = 2.0


@dataclass(frozen=True, eq=False)
class PoseCandidate:
    """A coarse fit, with its energy after each round.

    `scale_factor` is the scan's size as a multiple of the mean's. `unscaled_parameters` and
    `energies` apply to the scan divided by it, so the energies measure shape and not size.
    """

    model: ShapeModel
    unscaled_parameters: ShapeParameters
    scale_factor: float
    energies: tuple[float, ...]

    @property
    def energy(self) -> float:
        """The energy after the last round."""
        return self.energies[-1]

    @property
    def is_supine(self) -> bool:
        """Whether the rotation from the model's frame is less than `MAX_SUPINE_ANGLE_DEG`."""
        return self.unscaled_parameters.pose.angle_deg < MAX_SUPINE_ANGLE_DEG

    @cached_property
    def shape_parameters(self) -> ShapeParameters:
        """The parameters at the scan's size, with the scale factor absorbed into β."""
        beta, pose = self.unscaled_parameters.beta, self.unscaled_parameters.pose
        scaled_beta = self.model.project(self.scale_factor * self.model.instance(beta).vertices)
        return ShapeParameters(
            scaled_beta.astype(float), Pose(pose.rotation, self.scale_factor * pose.translation)
        )

    @cached_property
    def landmarks(self) -> Landmarks:
        """The predicted landmark positions in the scan's frame."""
        surface = self.model.instance(self.unscaled_parameters.beta, self.unscaled_parameters.pose)
        return self.model.anatomy.get_landmark_positions(self.scale_factor * surface.vertices)


def search_poses(
    model: ShapeModel,
    point_cloud: OrientedPointCloud,
    landmarks: Landmarks,
    near: Pose | None = None,
) -> list[PoseCandidate]:
    """Return the best candidates with distinct rotations, in ascending order of energy.

    `near` gives a single initial rotation. The default is the 24 rotations that align the
    principal axes of the mean with those of the scan, so the result rotates with the scan.
    """
    mean = model.mean_point_cloud
    extrapolation = _TRUNCATION_EXTRAPOLATION * point_cloud.opening_vector
    radius_ratio = point_cloud.rms_radius_mm / mean.rms_radius_mm
    scale_factor = radius_ratio * (1 + float(np.linalg.norm(extrapolation)))
    surfels = point_cloud.downsample_on_grid(_SURFEL_COUNT)
    scan = surfels.apply_linear_transform(np.eye(3) / scale_factor)
    targets = {label: position / scale_factor for label, position in landmarks.items()}

    if near:
        rotations = [near.rotation]
    else:
        rotations = list(scan.principal_axes @ _OCTAHEDRAL_ROTATIONS @ mean.principal_axes.T)
        if len(point_cloud.cut_planes):
            # Truncation changes the principal axes, but the scan is most likely supine.
            rotations.append(np.eye(3))
    center = scan.center + mean.rms_radius_mm * extrapolation
    poses = (Pose(rotation, center - rotation @ mean.center) for rotation in rotations)
    candidates = [
        PoseCandidate(model, ShapeParameters(np.zeros(0), pose), scale_factor, ()) for pose in poses
    ]

    for (mode_count, stage), beam_width in zip(POSE_SEARCH_SCHEDULE, _BEAM_WIDTHS, strict=True):
        truncated_model = model.limit_components(mode_count)
        problem = ShapeFitProblem(truncated_model, scan, targets, stage)
        optimized = []
        for candidate in candidates:
            parameters = problem.minimize_energy(candidate.unscaled_parameters)
            energies = (*candidate.energies, problem.compute_energy(parameters))
            optimized.append(PoseCandidate(truncated_model, parameters, scale_factor, energies))
        candidates = _select_distinct_candidates(optimized, beam_width)
    return candidates


def compute_mirrored_energy(model: ShapeModel, point_cloud: OrientedPointCloud) -> float:
    """Return the lowest energy of a pose search on the left-right reflection of `point_cloud`."""
    surfels = point_cloud.downsample_on_grid(_SURFEL_COUNT)
    return search_poses(model, surfels.apply_linear_transform(np.diag([-1.0, 1, 1])), {})[0].energy


def _select_distinct_candidates(candidates: list[PoseCandidate], count: int) -> list[PoseCandidate]:
    """Return the `count` best with distinct rotations, and the best supine one if none is."""
    # The trace of a rotation matrix is 1 + 2 cos(angle).
    max_trace = 1 + 2 * np.cos(np.radians(_MIN_DISTINCT_ANGLE_DEG))
    selected: list[PoseCandidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.energy):
        rotation = candidate.unscaled_parameters.pose.rotation
        traces = (np.vdot(rotation, other.unscaled_parameters.pose.rotation) for other in selected)
        if all(trace < max_trace for trace in traces):
            selected.append(candidate)
        if len(selected) == count:
            break
    supine_candidates = [candidate for candidate in candidates if candidate.is_supine]
    if supine_candidates and not any(candidate.is_supine for candidate in selected):
        selected.append(min(supine_candidates, key=lambda candidate: candidate.energy))
    return selected
