"""Selection of the initial pose, and rejection of outliers among the given landmarks."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..core.arrays import FloatArray
from ..core.findings import Finding
from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..model.shape_model import ShapeModel
from ..scan.scan import Scan
from .pose_search import PoseCandidate, search_poses

MAX_LANDMARK_DISTANCE_MM = 20.0
# A landmark beyond a cut plane has no surface to lie on.
_MAX_UNOBSERVED_LANDMARK_DISTANCE_MM = 100.0
# The largest distance from the position that the shape predicts, for a stomach of mean size.
_OUTLIER_DISTANCES_MM = {
    "GEJ": 22,
    "Pylorus": 25,
    "Incisura": 25,
    "Fundus": 40,
    "GreaterCurvature": 45,
}
# Two landmarks are swapped if exchanging them reduces their total distance below this ratio.
_SWAP_DISTANCE_RATIO = 0.6
# Nearly all scans are supine, so a supine pose is preferred up to this ratio to the lowest energy.
_MAX_SUPINE_ENERGY_RATIO = 1.3
# Above this ratio, that preference is reported as an ambiguous pose.
_AMBIGUOUS_ENERGY_RATIO = 1.08
# Landmarks that raise the energy by more than this ratio contradict the shape.
_MAX_GUIDED_ENERGY_RATIO = 1.35


@dataclass(frozen=True, eq=False)
class Initialization:
    """The start of a fit.

    `shape_only_candidate` has the lowest energy without landmarks. `landmarks` are the inliers.
    """

    selected_candidate: PoseCandidate
    shape_only_candidate: PoseCandidate
    landmarks: Landmarks
    findings: tuple[Finding, ...]


def project_landmarks(landmarks: Landmarks, scan: Scan) -> tuple[Landmarks, tuple[Finding, ...]]:
    """Project `landmarks` onto the scan's surface, and replace distant ones by findings.

    A landmark beyond a cut plane keeps its position, as does a distant one that is enforced.
    """
    if not scan.has_enforced_landmarks and _is_in_other_coordinate_system(landmarks, scan):
        message = (
            "The landmarks lie on the stomach only if RAS and LPS are exchanged, and were not "
            "used: the landmark file, or an untagged mesh, states the wrong coordinate system. "
            "Correct it, and fit again."
        )
        return {}, (Finding("landmark_coordinate_system", "check", message),)
    projected_landmarks, findings = {}, []
    for label, position in landmarks.items():
        (distance_mm,), _, (closest_point,) = scan.surface.find_closest_points(position[None])
        is_unobserved = (
            scan.is_truncated and not scan.point_cloud.compute_observed_mask(position[None])[0]
        )
        if is_unobserved and distance_mm < _MAX_UNOBSERVED_LANDMARK_DISTANCE_MM:
            projected_landmarks[label] = position
        elif distance_mm <= MAX_LANDMARK_DISTANCE_MM:
            projected_landmarks[label] = closest_point
        elif scan.has_enforced_landmarks:
            projected_landmarks[label] = position
        else:
            message = (
                f"{label} lies {distance_mm:.0f} mm from the stomach wall and was not used. "
                "Place it again, and check that the landmarks belong to this scan."
            )
            findings.append(Finding("landmark_off_surface", "check", message))
    return projected_landmarks, tuple(findings)


def _is_in_other_coordinate_system(landmarks: Landmarks, scan: Scan) -> bool:
    if not landmarks:
        return False
    points = np.array(list(landmarks.values()))
    stated_mm, exchanged_mm = (
        scan.surface.find_closest_points(points * signs)[0] for signs in ([1, 1, 1], [-1, -1, 1])
    )
    return bool(
        stated_mm.max() > MAX_LANDMARK_DISTANCE_MM > exchanged_mm.max()
        and np.median(exchanged_mm) < min(float(np.median(stated_mm)), MAX_LANDMARK_DISTANCE_MM / 2)
    )


def initialize_pose(
    model: ShapeModel,
    point_cloud: OrientedPointCloud,
    landmarks: Landmarks,
    near: Pose | None = None,
    enforce_landmarks: bool = False,
) -> Initialization:
    """Select the initial pose by shape, and by the `landmarks` that are consistent with it.

    `near` replaces the global search by a single initial rotation. With `enforce_landmarks`, none
    is rejected.
    """
    candidates = search_poses(model, point_cloud, {}, near)
    best_candidate = candidates[0]
    supine_candidates = (
        candidate
        for candidate in candidates
        if candidate.is_supine
        and candidate.energy < _MAX_SUPINE_ENERGY_RATIO * best_candidate.energy
    )
    selected_candidate = next(supine_candidates, best_candidate)
    outliers = find_landmark_outliers(landmarks, selected_candidate)
    if outliers:
        guided_candidate = search_poses(model, point_cloud, landmarks, near)[0]
        is_consistent = guided_candidate.energy < _MAX_GUIDED_ENERGY_RATIO * best_candidate.energy
        if is_consistent or enforce_landmarks:
            return Initialization(guided_candidate, best_candidate, landmarks, ())
    # Two swapped landmarks have the same finding.
    findings = list(dict.fromkeys(outliers.values()))
    inliers = {label: position for label, position in landmarks.items() if label not in outliers}
    if inliers:
        pose = selected_candidate.unscaled_parameters.pose
        selected_candidate = search_poses(model, point_cloud, inliers, pose)[0]
    elif selected_candidate.energy > _AMBIGUOUS_ENERGY_RATIO * best_candidate.energy:
        message = (
            "The shape fits a little better in another position, so its two ends may be confused. "
            "Check the proposed landmarks, or place GEJ and Pylorus."
        )
        findings.append(Finding("ambiguous_pose", "check", message))
    return Initialization(selected_candidate, best_candidate, inliers, tuple(findings))


def find_landmark_outliers(landmarks: Landmarks, candidate: PoseCandidate) -> dict[str, Finding]:
    """Return findings by label for the `landmarks` that are misplaced or swapped.

    The reference positions are those that `candidate` predicts.
    """

    def compute_error_mm(label: str, position: FloatArray) -> float:
        return float(np.linalg.norm(position - candidate.landmarks[label]))

    errors_mm = {label: compute_error_mm(label, position) for label, position in landmarks.items()}
    outliers = {}
    for label, error_mm in errors_mm.items():
        if error_mm > _OUTLIER_DISTANCES_MM[label] * candidate.scale_factor:
            message = (
                f"{label} lies {error_mm:.0f} mm from where this stomach's shape "
                "puts it, and was not used. Check its position and its name, or enforce it."
            )
            outliers[label] = Finding("landmark_misplaced", "check", message)
    for first, second in combinations(landmarks, 2):
        swapped_error_mm = compute_error_mm(first, landmarks[second])
        swapped_error_mm += compute_error_mm(second, landmarks[first])
        if swapped_error_mm < _SWAP_DISTANCE_RATIO * (errors_mm[first] + errors_mm[second]):
            message = f"{first} and {second} look swapped, and were not used. Check their names."
            outliers[first] = outliers[second] = Finding("landmarks_swapped", "check", message)
    return outliers
