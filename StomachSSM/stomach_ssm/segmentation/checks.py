"""The checks that decide the verdict of a segmentation. They need only the mask and the CT."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.findings import Finding
from ..core.landmarks import Landmarks
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..geometry.voxels import compute_voxel_volume_ml, voxelize_surface
from ..inference.mlp import load_bundled_network
from ..inference.onnx_model import is_runtime_installed
from ..io.model_file import bundled_model
from ..model.shape_model import ShapeModel
from ..quality import thresholds
from ..quality.checks import check_volume_range
from ..scan.checks import TRUNCATION_CODE
from .initialization import map_template_onto
from .network import predict_stomach
from .preprocessing import PreprocessedCT
from .profiles import compute_boundary_confidence
from .volume import Volume

# docs/figures.md gives the detection rates of these two limits.
MIN_NETWORK_DICE = 0.85
MAX_NETWORK_VOLUME_DIFFERENCE = 0.15
_EDGE_TOLERANCE_VOXELS = 0.25
_MIN_CUT_AREA_MM2 = 1000.0
_TRUNCATION_FINDING = Finding(
    TRUNCATION_CODE, "check", "The stomach reaches the edge of the CT, so part of it is missing."
)


class NetworkAgreement(NamedTuple):
    """A mask's soft Dice with the network's probabilities, and its volume over the network's."""

    dice: float
    volume_ratio: float


def check_mask_surface(ct: Volume, surface: Surface) -> tuple[Finding, ...]:
    """Check the `surface` of a mask of any origin against `ct`, a result of `prepare_ct`."""
    model = bundled_model()
    stomach = (predict_stomach(ct) or ct.make_empty()) if is_runtime_installed() else None
    template_surface = map_template_onto(model, surface)
    return tuple(check_surface_against_ct(ct, surface, stomach, template_surface, model))


def check_surface_against_ct(
    ct: Volume,
    surface: Surface,
    stomach_probabilities: Volume | None,
    template_surface: Surface,
    model: ShapeModel,
) -> Iterator[Finding]:
    """Report a wall that the image or the network does not support, a cut, and an atypical volume.

    `template_surface` is `surface` with the vertices of `model`. `stomach_probabilities` is None
    if the network cannot run.
    """
    is_at_edge = ct.compute_edge_depths(surface.face_centers) < _EDGE_TOLERANCE_VOXELS
    if surface.face_areas[is_at_edge].sum() > _MIN_CUT_AREA_MM2:
        yield _TRUNCATION_FINDING
    confidence = measure_boundary_confidence(ct, template_surface, model)
    if confidence < thresholds.MIN_BOUNDARY_CONFIDENCE:
        message = (
            f"The image shows a clear wall over only {confidence:.0%} of this "
            "segmentation. Inspect it on the slices, and correct it."
        )
        yield Finding("weak_support", "check", message)
    if stomach_probabilities:
        dice, volume_ratio = measure_network_agreement(ct, surface, stomach_probabilities)
        if dice < MIN_NETWORK_DICE or abs(volume_ratio - 1) > MAX_NETWORK_VOLUME_DIFFERENCE:
            voxel_ml = compute_voxel_volume_ml(stomach_probabilities.affine)
            network_ml = voxel_ml * int((stomach_probabilities.values > 0.5).sum())
            message = (
                f"This segmentation ({surface.volume_ml:.0f} ml) has a Dice of {dice:.2f} with the "
                f"network's own estimate ({network_ml:.0f} ml). Inspect it on the slices, and "
                "correct it."
            )
            yield Finding("network_disagrees", "check", message)
    for finding in check_volume_range(surface.volume_ml):
        yield replace(finding, severity="check")


def measure_boundary_confidence(ct: Volume, template_surface: Surface, model: ShapeModel) -> float:
    """Return `compute_boundary_confidence` for a surface with the vertices of `model`."""
    image = PreprocessedCT.from_region(ct, template_surface.vertices)
    network = load_bundled_network("wall")
    return compute_boundary_confidence(network, image, template_surface, model.anatomy.topology)


def measure_network_agreement(ct: Volume, surface: Surface, stomach: Volume) -> NetworkAgreement:
    """Compare the part of `surface` inside `ct` with the network's probabilities `stomach`."""
    shape, affine = ct.crop(np.vstack([surface.vertices, stomach.bounds_mm]), 0).grid
    probabilities = np.multiply(*stomach.resample(shape, affine))
    mask = voxelize_surface(surface, shape, affine)
    voxel_count = int(mask.sum())
    dice = 2 * probabilities[mask].sum() / max(float(probabilities.sum()) + voxel_count, 1)
    volume_ratio = voxel_count / max(int((probabilities > 0.5).sum()), 1)
    return NetworkAgreement(float(dice), volume_ratio)


def check_landmark_agreement(
    model: ShapeModel, template_surface: Surface, pose: Pose, landmarks: Landmarks
) -> Iterator[Finding]:
    """Report `landmarks` that contradict the surface, and an orientation that is not supine."""
    model_landmarks = model.anatomy.get_landmark_positions(template_surface.vertices)
    for label, position in landmarks.items():
        surface_distance_mm = template_surface.find_closest_points(position[None])[0][0]
        vertex_distance_mm = np.linalg.norm(position - model_landmarks[label])
        if (
            surface_distance_mm > thresholds.MAX_SEGMENTATION_LANDMARK_TO_SURFACE_MM
            or vertex_distance_mm > thresholds.MAX_SEGMENTATION_LANDMARK_TO_VERTEX_MM
        ):
            message = f"The segmentation does not agree with {label}. Check its position and name."
            yield Finding("landmark_misplaced", "check", message)
    if pose.angle_deg > thresholds.MAX_SEGMENTATION_ROTATION_DEG:
        message = "The stomach does not lie as in a supine patient. Check any landmarks' names."
        yield Finding("turned", "check", message)
