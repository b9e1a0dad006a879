"""The findings that tell where a segmentation is damaged, and by how much."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.findings import Finding
from ..core.landmarks import OPENING_LABELS
from ..geometry.surface import Surface
from ..model.anatomy import REGION_NAMES, Anatomy
from ..scan.checks import LOST_GEOMETRY_CODE, TRUNCATION_CODE
from . import thresholds
from .assessment import Assessment
from .calibration import Interval

MISSING_CODE, EXTRANEOUS_CODE, SUSPECTED_CODE = "missing_part", "attached", "suspected_damage"


def check_repair(
    assessment: Assessment, surface: Surface, is_observed: BoolArray, anatomy: Anatomy
) -> Iterator[Finding]:
    """Report what was added and removed. `is_observed` is (V,), for the fitted `surface`."""
    scan, repair = assessment.scan, assessment.repair
    if scan.is_truncated:
        added_ml = surface.volume_ml - scan.surface.volume_ml
        region = _find_main_region(anatomy, ~is_observed)
        cause = (
            "The stomach reaches the edge of the image"
            if scan.is_truncated_at_image_edge
            else "The stomach ends in a large flat face, from a cut or from unlabelled gas"
        )
        yield Finding(TRUNCATION_CODE, "check", f"{cause}. {_describe_loss(added_ml, region)}")
    if not repair:
        return
    is_outside = scan.surface.compute_signed_distances(surface.vertices) > 0
    if repair.added_ml:
        region = _find_main_region(anatomy, ~is_observed & is_outside)
        cause = "The CT shows gas that is not labelled. " if scan.surface_with_gas else ""
        yield Finding(MISSING_CODE, "check", cause + _describe_loss(repair.added_ml, region))
    if repair.removed_ml:
        region = _find_main_region(anatomy, ~is_observed & ~is_outside)
        message = (
            f"About {_format_volume(repair.removed_ml)} attached at the {region} is not stomach. "
            "It was left out, so the surface there and the volume are estimates."
        )
        yield Finding(EXTRANEOUS_CODE, "check", message)


def check_suspected_damage(
    assessment: Assessment, surface: Surface, anatomy: Anatomy, volume_interval_ml: Interval
) -> Iterator[Finding]:
    """Report damage that is too probable for the verdict "good", but too uncertain to repair."""
    prediction = assessment.prediction
    if not prediction or assessment.repair or assessment.scan.is_truncated:
        return
    if prediction.class_probabilities["flattened"] > thresholds.MIN_FLATTENED_PROBABILITY:
        message = (
            "The stomach is flattened from head to foot, as when a file has lost its slice "
            "spacing. Check the voxel size in its header; every measurement depends on it."
        )
        yield Finding(LOST_GEOMETRY_CODE, "check", message)
    elif prediction.damage_probabilities.max() > thresholds.MIN_SUSPECTED_DAMAGE_PROBABILITY:
        kind = int(prediction.damage_probabilities.argmax())
        faces = surface.faces[surface.find_closest_points(prediction.locate_damage(kind))[1]]
        region = _find_main_region(anatomy, np.isin(np.arange(len(surface.vertices)), faces))
        problem = ("Part of the {} may be missing", "Other tissue may be attached at the {}")[kind]
        message = (
            f"{problem.format(region)}; nothing was repaired. The whole stomach holds "
            "{:.0f} to {:.0f} ml. Inspect the segmentation there.".format(*volume_interval_ml)
        )
        yield Finding(SUSPECTED_CODE, "check", message)


def check_landmark_radii(radii_mm: Mapping[str, float]) -> Iterator[Finding]:
    """Ask for each proposed opening whose 90% radius is too large."""
    for label in OPENING_LABELS:
        if radii_mm.get(label, 0) > thresholds.MAX_LANDMARK_RADIUS_MM:
            message = (
                f"The proposed {label} may be up to {radii_mm[label]:.0f} mm off. "
                f"Place {label} and fit again."
            )
            yield Finding("landmark_uncertain", "check", message)


def is_repair_distal(coordinates: FloatArray, is_observed: BoolArray) -> bool:
    """Return whether the unobserved vertices have longitudinal `coordinates` nearer to 1."""
    return bool((coordinates[~is_observed] - 0.5).sum() > 0)


def _find_main_region(anatomy: Anatomy, is_selected: BoolArray) -> str:
    """Name the region with most selected vertices."""
    if not is_selected.any():
        return "stomach"
    return REGION_NAMES[np.bincount(anatomy.regions[is_selected]).argmax()]


def _describe_loss(volume_ml: float, region: str) -> str:
    return (
        f"About {_format_volume(volume_ml)} is missing, mainly at the {region}. "
        "It was completed, so that part and the whole volume are estimates."
    )


def _format_volume(volume_ml: float) -> str:
    step_ml = 10 if volume_ml > 50 else 5 if volume_ml > 10 else 1
    return f"{step_ml * max(round(volume_ml / step_ml), 1)} ml"
