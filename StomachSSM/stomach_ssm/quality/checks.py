"""The individual quality checks of a fit. Each yields the findings for one aspect of it.

`scale_factor` is the size of the scan as a multiple of the mean stomach. Distance thresholds grow
with it, so that distension alone never causes a finding.
"""

from collections.abc import Iterator

import numpy as np

from ..core.arrays import FloatArray
from ..core.findings import Finding
from ..core.landmarks import Landmarks
from ..geometry.self_intersections import find_defective_faces
from ..geometry.surface import Surface
from ..measurement.distances import SurfaceDistances
from ..model.anatomy import REGION_NAMES, Anatomy
from ..model.shape_model import ShapeModel
from ..registration.initialization import Initialization
from ..scan.scan import Scan
from . import thresholds
from .features import ShapeFeatures
from .organ_classifier import OrganClass

NOT_A_STOMACH_FINDING = Finding(
    "not_a_stomach",
    "failed",
    "This is not shaped like a stomach. Check that the right label or segment is selected.",
)
UNUSUAL_SHAPE_FINDING = Finding(
    "unusual_shape",
    "check",
    "The shape is unusual for a stomach. Check that the segmentation holds the whole "
    "stomach and nothing else; another organ, or an operated stomach, also gives this.",
)
_UNIT_LENGTHS_MM = {"centimetres": 10.0, "metres": 1000.0, "micrometres": 0.001}
_DISTANCE_SURFEL_COUNT = 1500


def check_volume_range(volume_ml: float, is_operated: bool = False) -> Iterator[Finding]:
    """Report an implausible volume, or an atypical one if the stomach is not operated."""
    remedy = (
        "Check that the file is in millimetres, and that it holds the whole stomach and no more."
    )
    volume_text = np.format_float_positional(volume_ml, 3, fractional=False, trim="-")
    if not _is_in_range(volume_ml, thresholds.PLAUSIBLE_VOLUME_RANGE_ML):
        unit_hint = "".join(
            f" Its size would be right in {unit}: scale it to millimetres."
            for unit, length_mm in _UNIT_LENGTHS_MM.items()
            if _is_in_range(volume_ml * length_mm**3, thresholds.TYPICAL_VOLUME_RANGE_ML)
        )
        message = f"No stomach holds {volume_text} ml.{unit_hint} {remedy}"
        yield Finding("wrong_size", "failed", message)
    elif not is_operated and not _is_in_range(volume_ml, thresholds.TYPICAL_VOLUME_RANGE_ML):
        message = f"{volume_text} ml is unusual for an adult stomach. {remedy}"
        yield Finding("wrong_size", "check", message)


def has_non_stomach_energy(initialization: Initialization) -> bool:
    """Return whether both final energies of the pose search are too high for a stomach."""
    energies = np.array(initialization.shape_only_candidate.energies[-2:])
    return bool((energies > thresholds.NON_STOMACH_ENERGY_THRESHOLDS).all())


def check_shape_plausibility(
    features: ShapeFeatures, organ_class: OrganClass, is_supine: bool
) -> Iterator[Finding]:
    """Report a shape that is not a stomach, or that is atypical, mirrored or rotated.

    It is not called mirrored if it `is_supine` by other evidence, or has the liver on its right.
    """
    initialization, mirrored_energy = features.initialization, features.mirrored_energy
    if organ_class == "other" or (
        has_non_stomach_energy(initialization)
        and mirrored_energy > thresholds.ATYPICAL_ENERGY_THRESHOLDS[-1]
    ):
        yield NOT_A_STOMACH_FINDING
        return
    energies = np.array(initialization.shape_only_candidate.energies[-2:])
    if organ_class == "uncertain" or (energies > thresholds.ATYPICAL_ENERGY_THRESHOLDS).any():
        yield UNUSUAL_SHAPE_FINDING
    is_unmirrored = (is_supine or _has_liver_on_right(features.scan)) and (
        initialization.selected_candidate.is_supine
    )
    if not is_unmirrored:
        yield from _check_orientation(initialization, mirrored_energy)


def _has_liver_on_right(scan: Scan) -> bool:
    liver = scan.neighbors.get("liver")
    return liver is not None and bool(liver.points[:, 0].mean() > scan.surface.center[0])


def _check_orientation(initialization: Initialization, mirrored_energy: float) -> Iterator[Finding]:
    angle_deg = initialization.selected_candidate.unscaled_parameters.pose.angle_deg
    if angle_deg > thresholds.MAX_TYPICAL_ROTATION_DEG:
        energy_ratio = thresholds.MIRRORED_ENERGY_RATIO
    else:
        energy_ratio = thresholds.STRICT_MIRRORED_ENERGY_RATIO
    if mirrored_energy < energy_ratio * initialization.shape_only_candidate.energy:
        message = (
            "The mirror image of this stomach fits better than the stomach itself. Either an axis "
            "is flipped in the file's header, or the patient has situs inversus."
        )
        yield Finding("mirrored", "check", message)
    elif not initialization.selected_candidate.is_supine:
        message = (
            f"The stomach is rotated by {angle_deg:.0f}° from its usual orientation. Check the "
            "proposed landmarks, and the file's orientation: RAS taken for LPS, or a mirrored axis."
        )
        yield Finding("turned", "check", message)


def check_landmarks(
    given_landmarks: Landmarks, model_landmarks: Landmarks, scale_factor: float
) -> Iterator[Finding]:
    """Report each given landmark that is far from its vertex on the fitted model."""
    for label, position in given_landmarks.items():
        distance_mm = np.linalg.norm(position - model_landmarks[label])
        if distance_mm > thresholds.MAX_LANDMARK_DISTANCE_MM * max(scale_factor, 1):
            message = (
                f"The fit ends {distance_mm:.0f} mm from the given {label}. Check its position."
            )
            yield Finding("landmark_misplaced", "check", message)


def check_surface_distances(
    distances: SurfaceDistances, full_model_surface: Surface, scan: Scan, scale_factor: float
) -> Iterator[Finding]:
    """Report the most severe distance between the fit and the scan, if any exceeds its threshold.

    `distances` belong to the fit with the selected modes; `full_model_surface` has all modes.
    """
    scale_factor = max(scale_factor, 1)
    cloud = scan.point_cloud.downsample_on_grid(_DISTANCE_SURFEL_COUNT)
    distances_mm = full_model_surface.find_closest_points(cloud.points)[0]
    is_unmatched = distances_mm > thresholds.UNMATCHED_DISTANCE_MM * scale_factor
    unmatched_fraction = cloud.weights[is_unmatched].sum()
    mean_text = f"The model lies {distances.symmetric_mean_mm:.1f} mm from the scan on average."
    if distances_mm @ cloud.weights > thresholds.FAILED_MEAN_DISTANCE_MM * scale_factor:
        yield Finding("poor_fit", "failed", f"{mean_text} Check the segmentation.")
    elif unmatched_fraction > thresholds.MAX_UNMATCHED_AREA_FRACTION:
        message = (
            f"The model does not match {unmatched_fraction:.0%} of the scan's surface. "
            "Inspect the heatmap for attached bowel or a missing part."
        )
        yield Finding("poor_fit", "check", message)
    elif distances.symmetric_mean_mm > thresholds.POOR_MEAN_DISTANCE_MM * scale_factor:
        yield Finding("poor_fit", "check", f"{mean_text} Inspect the heatmap, or use more modes.")


def check_volume_agreement(surface: Surface, scan: Scan) -> Iterator[Finding]:
    """Report a volume mismatch between a complete scan and its most accurate fitted `surface`."""
    if scan.is_truncated:
        return
    if abs(surface.volume_ml / scan.surface.volume_ml - 1) > thresholds.MAX_RELATIVE_VOLUME_ERROR:
        message = (
            f"The fit holds {surface.volume_ml:.0f} ml and the scan {scan.surface.volume_ml:.0f} "
            "ml. Inspect the heatmap, and check any landmarks that were given."
        )
        yield Finding("volume_mismatch", "check", message)


def check_beta_range(model: ShapeModel, beta: FloatArray, scale_factor: float) -> Iterator[Finding]:
    """Report (K,) mode coefficients, in SD, that are extreme after scaling to the mean size."""
    normalized_vertices = model.instance(beta).vertices / scale_factor
    normalized_beta = model.project(normalized_vertices)[: thresholds.CHECKED_MODE_COUNT]
    mode_index = int(np.abs(normalized_beta).argmax())
    if (
        abs(normalized_beta[mode_index]) > thresholds.MAX_BETA_SD
        or np.linalg.norm(normalized_beta) > thresholds.MAX_BETA_NORM
    ):
        message = (
            "Even allowing for its size, the fitted shape is far from the model's training "
            f"stomachs (mode {mode_index + 1} is at {normalized_beta[mode_index]:+.1f} SD). "
            "Check the segmentation."
        )
        yield Finding("implausible_beta", "check", message)


def check_self_intersections(
    anatomy: Anatomy, model_surface: Surface, refined_surface: Surface | None
) -> Iterator[Finding]:
    """Report each surface with folded or intersecting faces, and the region with most of them."""
    for name, surface in (("model", model_surface), ("refined", refined_surface)):
        if surface and len(face_indices := find_defective_faces(surface, anatomy.topology)):
            region_indices = anatomy.regions[anatomy.faces[face_indices]].ravel()
            region = REGION_NAMES[np.bincount(region_indices).argmax()]
            message = (
                f"The {name} surface folds or intersects itself at the {region}. Inspect it there."
            )
            yield Finding("self_intersection", "check", message)


def _is_in_range(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] < value < limits[1]
