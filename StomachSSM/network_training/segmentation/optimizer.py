"""Muon for the convolution kernels and AdamW for the other parameters."""

import torch
from torch import Tensor, nn

from ..muon import Muon

_WEIGHT_DECAY = 0.05


def build_optimizers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Return optimizers that together cover the parameters of `network`."""
    kernels: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in network.named_parameters():
        (kernels if parameter.ndim > 1 and "head" not in name else others).append(parameter)
    return [
        Muon(kernels, _WEIGHT_DECAY),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0),
    ]
