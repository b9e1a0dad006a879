"""The decision, before a fit, whether a segmentation is whole, and how to repair it if not."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.findings import compute_verdict
from ..core.landmarks import OPENING_LABELS
from ..geometry.point_cloud import OrientedPointCloud
from ..model.shape_model import ShapeModel
from ..registration.pose_search import search_poses
from ..scan.scan import Scan
from . import thresholds
from .prediction import DamagePrediction, load_bundled_network, predict_damage
from .repair import Repair, repair_segmentation

_MIN_AXIAL_COSINE = 0.85
_MIRROR = np.diag([-1.0, 1.0, 1.0])
# A given landmark outside this credible region is more likely misplaced than informative.
_PLAUSIBLE_LANDMARK_PROBABILITY = 0.995


@dataclass(frozen=True, eq=False)
class Assessment:
    """`scan` is the input, less any cut planes that the network does not confirm.

    `prediction` is None for a shape that is not assessed, such as an operated stomach. It
    describes `assessed_ml`: the scan's volume, with any gas that the CT shows to be unlabeled.
    """

    scan: Scan
    prediction: DamagePrediction | None = None
    assessed_ml: float = 0.0
    repair: Repair | None = None

    def make_target_scan(self) -> Scan:
        """Return the scan to which the model is fitted."""
        return replace(self.scan, surface=self.repair.surface) if self.repair else self.scan

    def get_landmark_prediction(self) -> DamagePrediction | None:
        """Return `prediction` if it takes the shape for a stomach, so that its openings apply."""
        is_valid = self.prediction and self.prediction.class_probabilities["supine"] > 0.5
        return self.prediction if is_valid else None

    def is_confidently_supine(self) -> bool:
        """Whether the network takes the shape for a stomach in its usual orientation."""
        if not self.prediction or not np.array_equal(self.prediction.frame.axes, np.eye(3)):
            return False
        return self.prediction.class_probabilities["supine"] > thresholds.SURE_SUPINE_PROBABILITY


def assess_scan(scan: Scan, model: ShapeModel, is_stomach: Callable[[Scan], bool]) -> Assessment:
    """Judge `scan` with the damage network, and repair it if the damage is certain enough.

    `model` finds the axes of a turned stomach. `is_stomach` is the slower second opinion on a
    shape that may be a sleeve or another organ, neither of which may be repaired.
    """
    if scan.has_lost_geometry:
        return Assessment(scan.without_cut_planes())
    low_ml, high_ml = thresholds.PLAUSIBLE_VOLUME_RANGE_ML
    is_refused = scan.is_operated or compute_verdict(scan.findings) == "failed"
    if is_refused or not low_ml < scan.surface.volume_ml < high_ml:
        return Assessment(scan)
    repair, assessed = None, scan
    if scan.surface_with_gas:
        gas_ml = scan.surface_with_gas.volume_ml - scan.surface.volume_ml
        repair = Repair(scan.surface_with_gas, gas_ml, 0.0)
        assessed = replace(scan, surface=repair.surface)
    prediction = _predict_in_best_frame(assessed, model)
    if not prediction:
        return Assessment(scan)
    assessment = Assessment(scan, prediction, assessed.surface.volume_ml)
    classes, probabilities = prediction.class_probabilities, prediction.damage_probabilities
    if classes["supine"] < 0.5 and not repair:
        return assessment
    is_cut = (
        scan.is_truncated
        and not repair
        and probabilities[0] > thresholds.MIN_CUT_PROBABILITY[scan.has_evident_cut]
    )
    is_repairable = bool((probabilities > thresholds.MIN_REPAIR_PROBABILITIES).any())
    if is_cut and (not is_repairable or _is_cut_by_scanner(scan, prediction)):
        return assessment
    if is_repairable:
        foreign_probability = classes["sleeve"] + classes["other_organ"]
        is_ambiguous = is_cut or foreign_probability > thresholds.MAX_FOREIGN_PROBABILITY
        is_small = scan.surface.volume_ml < thresholds.MAX_SLEEVE_VOLUME_ML
        if (is_ambiguous or is_small) and not is_stomach(scan):
            return assessment
        gas_ml = repair.added_ml if repair else 0.0
        repair = _repair_scan(assessed, prediction)
        repair = replace(repair, added_ml=repair.added_ml + gas_ml)
    return replace(assessment, scan=scan.without_cut_planes(), repair=repair)


def _is_cut_by_scanner(scan: Scan, prediction: DamagePrediction) -> bool:
    """Whether the only damage is an axial cut, beyond which the shape model completes best."""
    cosines = np.abs(scan.cut_planes[:, :3] @ prediction.frame.axes[:, 2])
    is_axial = scan.is_truncated_at_image_edge or bool((cosines > _MIN_AXIAL_COSINE).all())
    return is_axial and prediction.damage_probabilities[1] < thresholds.MIN_REPAIR_PROBABILITIES[1]


def _repair_scan(scan: Scan, prediction: DamagePrediction) -> Repair:
    log_ratio, *fractions = prediction.medians
    amounts_ml = scan.surface.volume_ml * np.exp(log_ratio) * np.clip(fractions, 0.01, 0.6)
    missing_ml, extraneous_ml = np.where(prediction.damage_probabilities > 0.5, amounts_ml, 0.0)
    return repair_segmentation(prediction, scan.full_point_cloud, missing_ml, extraneous_ml)


def _predict_in_best_frame(scan: Scan, model: ShapeModel) -> DamagePrediction | None:
    cloud = scan.full_point_cloud
    neighbors = {
        label: scan.neighbors[name]
        for label, name in zip(OPENING_LABELS, ("oesophagus", "duodenum"), strict=True)
        if name in scan.neighbors
    }

    def predict(axes: FloatArray, labels: list[str]) -> DamagePrediction | None:
        landmarks = {label: scan.landmarks[label] for label in labels}
        return predict_damage(load_bundled_network(), cloud, axes, neighbors, landmarks)

    if not (prediction := predict(np.eye(3), [])):
        return None
    if prediction.class_probabilities["supine"] < thresholds.SURE_SUPINE_PROBABILITY:
        alternatives = [predict(axes, []) for axes in _find_turned_axes(cloud, model, prediction)]
        prediction = max(
            [prediction, *filter(None, alternatives)], key=lambda p: p.class_probabilities["supine"]
        )
    labels = [
        label
        for label, estimate in prediction.landmarks.items()
        if label in scan.landmarks
        and (
            scan.has_enforced_landmarks
            or np.linalg.norm(scan.landmarks[label] - estimate.position)
            < estimate.compute_radius_mm(estimate.position, _PLAUSIBLE_LANDMARK_PROBABILITY)
        )
    ]
    if labels and prediction.damage_probabilities.max() > thresholds.MIN_CUT_PROBABILITY[False]:
        return predict(prediction.frame.axes, labels)
    return prediction


def _find_turned_axes(
    cloud: OrientedPointCloud, model: ShapeModel, prediction: DamagePrediction
) -> list[FloatArray]:
    """Return the axes of the best poses of the shape and its mirror image, unless supine."""
    classes = prediction.class_probabilities
    if classes["turned"] + classes["mirrored"] < thresholds.MAX_FOREIGN_PROBABILITY:
        return []
    axes = []
    for reflection in (np.eye(3), _MIRROR):
        candidate = search_poses(model, cloud.apply_linear_transform(reflection), {})[0]
        axes.append((candidate.energy, reflection, candidate.unscaled_parameters.pose))
    _, reflection, pose = min(axes, key=lambda entry: entry[0])
    is_usual = reflection is not _MIRROR and pose.angle_deg < thresholds.MAX_TYPICAL_ROTATION_DEG
    return [] if is_usual else [reflection @ pose.rotation]
