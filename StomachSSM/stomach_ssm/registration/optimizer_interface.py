"""The interface of an optimizer, which processes a batch of tasks per call."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from .energy import AnnealingStage
from .gauss_newton import ShapeParameters


class ShapeTask(NamedTuple):
    """The inputs of one shape-space fit."""

    point_cloud: OrientedPointCloud
    landmarks: Landmarks
    initial_parameters: ShapeParameters


class RefinementTask(NamedTuple):
    """The inputs of one model-free refinement. `model_surface` is the shape-space fit."""

    point_cloud: OrientedPointCloud
    landmarks: Landmarks
    model_surface: Surface


class Optimizer(Protocol):
    """A minimizer of both energies. Results are in the order of `tasks`."""

    def optimize_shapes(
        self, model: ShapeModel, tasks: Sequence[ShapeTask], schedule: Sequence[AnnealingStage]
    ) -> list[ShapeParameters]:
        """Minimize the paper's equation 6 over β and the pose."""

    def refine_surfaces(
        self, anatomy: Anatomy, tasks: Sequence[RefinementTask], schedule: Sequence[AnnealingStage]
    ) -> list[Surface]:
        """Minimize the paper's equations 3 to 5 over every vertex."""
