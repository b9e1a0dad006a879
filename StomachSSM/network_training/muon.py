"""The Muon optimizer in float32. torch's own takes only matrices, and is slow on most CPUs."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
# The quintic iteration of Jordan et al., "Muon" (2024).
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 4


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates, for matrices and convolution kernels."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0})
        self._weight_decay = weight_decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        """Update each weight from its gradient."""
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalize(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This scale gives the update the RMS of AdamW's, so that one learning rate serves both.
            scale = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * self._weight_decay)
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * scale)


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
