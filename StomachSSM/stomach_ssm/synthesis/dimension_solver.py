"""A stomach before scaling, and the solver that gives it the target dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import root

from ..core.arrays import FloatArray, normalize_rows
from ..geometry.surface import Surface
from ..measurement.dimensions import Dimensions
from ..model.anatomy import Anatomy
from .proportions import compute_log_ratios
from .skeleton import Skeleton
from .tube import BODY_SPINE_POSITION, Tube

# The SD of each deformation parameter: the logarithms of the overall girth, the depth, the
# fundus size and the antrum girth, and the bend in radians.
_DEFORMATION_SDS = np.array([0.17, 0.14, 0.12, 0.06, 0.13])
_FINITE_DIFFERENCE_STEP_SD = 0.2
_MAX_DEFORMATION_SD = 8


@dataclass(frozen=True, eq=False)
class UnscaledShape:
    """A skinned `tube`, with (23, 3) `joint_offsets_mm` and (V, 3) `insufflation_mm` applied."""

    skeleton: Skeleton
    anatomy: Anatomy
    tube: Tube
    joint_offsets_mm: FloatArray
    insufflation_mm: FloatArray

    def estimate_deformation_sd(self, target: Dimensions) -> float:
        """Return a fast linear estimate of the deformation, in SD, needed to reach `target`."""
        return float(
            np.linalg.norm(
                self._jacobian_pseudoinverse @ (compute_log_ratios(target) - self._log_ratios)
            )
        )

    def solve_dimensions(self, target: Dimensions) -> tuple[Tube, float]:
        """Return the tube with the proportions of `target`, and the scale factor for its volume."""
        target_log_ratios = compute_log_ratios(target)

        def compute_residual(log_ratio_step: FloatArray) -> FloatArray:
            return (
                compute_log_ratios(
                    self._measure_dimensions(
                        self._deform_tube(self._jacobian_pseudoinverse @ log_ratio_step)
                    )
                )
                - target_log_ratios
            )

        solution = root(
            compute_residual,
            target_log_ratios - self._log_ratios,
            options={"xtol": 1e-3, "eps": 1e-3, "maxfev": 20},
        )
        tube = self._deform_tube(self._jacobian_pseudoinverse @ solution.x)
        return tube, float(np.cbrt(target.volume_ml / self._measure_dimensions(tube).volume_ml))

    def compute_surface(self, tube: Tube) -> Surface:
        """Return the surface for `tube`, with this shape's joint offsets and insufflation."""
        vertices = self.skeleton.skin_vertices(tube, self.joint_offsets_mm) + self.insufflation_mm
        return Surface(vertices, self.anatomy.faces)

    def _measure_dimensions(self, tube: Tube) -> Dimensions:
        measured = Dimensions.from_surface(self.compute_surface(tube), self.anatomy)
        # A diverging solver step can invert the surface, which gives a negative volume.
        return measured._replace(volume_ml=max(measured.volume_ml, 1.0))

    @cached_property
    def _log_ratios(self) -> FloatArray:
        return compute_log_ratios(self._measure_dimensions(self.tube))

    @cached_property
    def _jacobian_pseudoinverse(self) -> FloatArray:
        """The (5, 2) minimum-norm deformation, in SD, that increases each log ratio by 1."""
        perturbed_dimensions = [
            self._measure_dimensions(self._deform_tube(step))
            for step in _FINITE_DIFFERENCE_STEP_SD * np.eye(len(_DEFORMATION_SDS))
        ]
        return np.linalg.pinv(
            (compute_log_ratios(perturbed_dimensions) - self._log_ratios).T
            / _FINITE_DIFFERENCE_STEP_SD
        )

    def _deform_tube(self, deformation_sd: FloatArray) -> Tube:
        tube = self.tube
        overall, depth, fundus, antrum, bend = (
            deformation_sd.clip(-_MAX_DEFORMATION_SD, _MAX_DEFORMATION_SD) * _DEFORMATION_SDS
        )
        fundus_scale = np.exp(fundus * tube.compute_smoothstep(0.45, 0.1))
        girth = fundus_scale * np.exp(overall + antrum * tube.compute_smoothstep(0.4, 0.75))
        bend_axis = normalize_rows(tube.forward_axes)[
            round(BODY_SPINE_POSITION * len(fundus_scale))
        ]
        bent_tube = tube.rotate_sections(
            np.outer(-bend * tube.compute_smoothstep(BODY_SPINE_POSITION, 0.9), bend_axis)
        )
        return bent_tube.scale_sections(fundus_scale, girth, girth * np.exp(depth))
