"""The optimizer that implements each solver."""

from collections.abc import Sequence
from functools import cache

from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from . import gauss_newton, refinement
from .energy import AnnealingStage
from .gauss_newton import ShapeParameters
from .optimizer_interface import Optimizer, RefinementTask, ShapeTask
from .settings import Solver
from .torch_optimizer import TorchOptimizer


class GaussNewtonOptimizer:
    """The default `Optimizer`, which runs in this process on NumPy and SciPy."""

    def optimize_shapes(
        self, model: ShapeModel, tasks: Sequence[ShapeTask], schedule: Sequence[AnnealingStage]
    ) -> list[ShapeParameters]:
        """Optimize β and the pose of each of `tasks`."""
        return [gauss_newton.optimize_shape(model, *task, schedule) for task in tasks]

    def refine_surfaces(
        self, anatomy: Anatomy, tasks: Sequence[RefinementTask], schedule: Sequence[AnnealingStage]
    ) -> list[Surface]:
        """Optimize every vertex of each of `tasks`."""
        return [
            refinement.refine_surface(
                task.model_surface, anatomy, task.point_cloud, task.landmarks, schedule
            )
            for task in tasks
        ]


@cache
def get_optimizer(solver: Solver) -> Optimizer:
    """Return the optimizer for `solver`. It is cached, so that PyTorch3D starts only once."""
    return TorchOptimizer(solver) if solver.name == "pytorch3d" else GaussNewtonOptimizer()
