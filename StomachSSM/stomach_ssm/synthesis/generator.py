"""The procedural generator. It applies shape type, jitter, insufflation and dimensions in order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.landmarks import Landmarks
from ..geometry.surface import Surface
from ..io.model_file import load_bundled_template
from ..measurement.dimensions import Dimensions
from ..measurement.type_profiles import SHAPE_TYPES
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from .dimension_solver import UnscaledShape
from .insufflation import compute_insufflation_mm
from .jitter import apply_jitter, compute_joint_offsets_mm
from .parameters import (
    DIMENSION_PARAMETERS,
    NEUTRAL_VALUES,
    ParameterValues,
    check_parameter_values,
)
from .proportions import (
    MAX_MAHALANOBIS_DISTANCE,
    compute_feasible_volume_range_ml,
    compute_mahalanobis_distance,
)
from .rigging import ensure_rig
from .shape_types import TypeBlender, compute_type_weights
from .skeleton import Skeleton
from .tube import Tube
from .validation import RejectionCause, find_rejection_cause

# Beyond this deformation, a shape no longer resembles a stomach.
_MAX_DEFORMATION_SD = 5.0


@dataclass(frozen=True, eq=False)
class SyntheticStomach:
    """A generated shape. `fault` is None if it is valid. `joints` is (23, 3), in RAS mm."""

    parameters: ParameterValues
    wall: Surface
    anatomy: Anatomy
    joints: FloatArray
    tube: Tube
    fault: RejectionCause | None

    @property
    def dimensions(self) -> Dimensions:
        """The measured curvature lengths and volume."""
        return Dimensions.from_surface(self.wall, self.anatomy)

    @property
    def landmarks(self) -> Landmarks:
        """The landmark positions by label, in RAS mm."""
        return self.anatomy.get_landmark_positions(self.wall.vertices)

    @property
    def main_type(self) -> str:
        """The shape type with the largest blend weight."""
        return SHAPE_TYPES[compute_type_weights(self.parameters).argmax()]


class Generator:
    """Generates stomachs by posing a rigged template, by default the bundled one."""

    def __init__(self, template: ShapeModel | None = None) -> None:
        self.template = ensure_rig(template or load_bundled_template())
        assert self.template.rig
        self.skeleton = Skeleton(self.template.mean, self.template.rig)
        self._type_blender = TypeBlender(self.skeleton.rest_tube)

    def make(self, **parameters: float) -> SyntheticStomach:
        """Generate one stomach. Omitted parameters are neutral; omitted dimensions are inferred.

        Raises InputError for an unknown or out-of-range parameter, or for infeasible dimensions.
        Any other defect is recorded in the result's `fault`.
        """
        for name, value in parameters.items():
            check_parameter_values(name, value)
        values = {**NEUTRAL_VALUES, **parameters}
        unscaled_shape = self.make_unscaled_shape(values)
        measured = Dimensions.from_surface(
            unscaled_shape.compute_surface(unscaled_shape.tube), unscaled_shape.anatomy
        )
        values = {**_infer_dimensions(measured, parameters).to_dict(), **values}
        if DIMENSION_PARAMETERS.keys() & parameters.keys():
            _check_dimensions_feasible(get_target_dimensions(values))
        return self.scale_to_dimensions(unscaled_shape, values)

    def make_unscaled_shape(self, values: ParameterValues) -> UnscaledShape:
        """Apply the shape type, jitter and insufflation in `values`, but not the dimensions."""
        anatomy, joint_offsets_mm = self.template.anatomy, compute_joint_offsets_mm(values)
        tube = apply_jitter(
            self._type_blender.blend_types(compute_type_weights(values)),
            values,
            self.skeleton.upright_axes,
        )
        surface = Surface(self.skeleton.skin_vertices(tube, joint_offsets_mm), anatomy.faces)
        insufflation_mm = compute_insufflation_mm(surface, anatomy.topology, values["insufflation"])
        return UnscaledShape(self.skeleton, anatomy, tube, joint_offsets_mm, insufflation_mm)

    def scale_to_dimensions(
        self, unscaled_shape: UnscaledShape, values: ParameterValues
    ) -> SyntheticStomach:
        """Deform and scale `unscaled_shape` to the dimensions in `values`, and validate it."""
        target = get_target_dimensions(values)
        tube, scale_factor = unscaled_shape.solve_dimensions(target)
        # Round to float32, as in the files, so that the validated vertices are the written ones.
        surface = Surface(
            (scale_factor * unscaled_shape.compute_surface(tube).vertices).astype(np.float32),
            unscaled_shape.anatomy.faces,
        )
        fault: RejectionCause | None
        if unscaled_shape.estimate_deformation_sd(target) > _MAX_DEFORMATION_SD:
            fault = "out_of_reach"
        else:
            fault = find_rejection_cause(surface, unscaled_shape.anatomy, target)
        joints = scale_factor * self.skeleton.compute_joint_positions(
            tube, unscaled_shape.joint_offsets_mm
        )
        return SyntheticStomach(values, surface, unscaled_shape.anatomy, joints, tube, fault)


def get_target_dimensions(values: ParameterValues) -> Dimensions:
    """Return the three dimension parameters of `values`."""
    return Dimensions(
        values["greater_curvature_cm"], values["lesser_curvature_cm"], values["volume_ml"]
    )


def _infer_dimensions(measured: Dimensions, parameters: ParameterValues) -> Dimensions:
    """Return `measured` scaled by the mean linear ratio to the dimensions in `parameters`."""
    powers = np.array([1, 1, 3])
    scale_factors = [
        (parameters[name] / value) ** (1 / power)
        for (name, value), power in zip(measured.to_dict().items(), powers, strict=True)
        if name in parameters
    ]
    return Dimensions(*(measured * np.mean(scale_factors or [np.float64(1)]) ** powers).tolist())


def _check_dimensions_feasible(target: Dimensions) -> None:
    if compute_mahalanobis_distance(target) <= MAX_MAHALANOBIS_DISTANCE:
        return
    greater_cm, lesser_cm, volume_ml = target
    volume_range_ml = compute_feasible_volume_range_ml(greater_cm, lesser_cm)
    remedy = (
        "With those lengths, choose {:.0f} to {:.0f} ml.".format(*volume_range_ml)
        if volume_range_ml
        else "Make the lesser curvature about two fifths of the greater."
    )
    raise InputError(
        f"No stomach has a greater curvature of {greater_cm:.3g} cm, a lesser curvature of "
        f"{lesser_cm:.3g} cm and a volume of {volume_ml:.0f} ml. {remedy}",
        code="infeasible_dimensions",
    )
