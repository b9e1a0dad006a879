"""Filters and random fields on one training patch. None of them waits for the GPU."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional


class PatchGrid:
    """An isotropic grid with RAS axes, centered on zero, and the generator of its random values."""

    def __init__(
        self, shape: tuple[int, ...], spacing_mm: float, device: str, rng: np.random.Generator
    ) -> None:
        self.shape, self.spacing_mm, self.device, self.rng = shape, spacing_mm, device, rng
        axes = [(torch.arange(size, device=device) - (size - 1) / 2) * spacing_mm for size in shape]
        self.positions_mm = torch.stack(torch.meshgrid(*axes, indexing="ij"))

    def to_tensor(self, values: ArrayLike) -> Tensor:
        """Copy `values` to the device as float32."""
        return torch.from_numpy(np.array(values, np.float32)).to(self.device, non_blocking=True)

    def sample_event(self, probability: float) -> bool:
        """Return True with `probability`."""
        return bool(self.rng.random() < probability)

    def sample_field(self, scale_mm: float, channel_count: int = 1) -> Tensor:
        """Return noise of about unit SD that varies over `scale_mm`, shape ([C,] X, Y, Z)."""
        shape = [int(size * self.spacing_mm / scale_mm) + 2 for size in self.shape]
        noise = 1.8 * torch.randn(channel_count, 1, *shape, device=self.device)
        field = functional.interpolate(noise, self.shape, mode="trilinear", align_corners=True)
        return field[:, 0].squeeze(0)

    def blur(self, values: Tensor, sigma_mm: float) -> Tensor:
        """Apply an isotropic Gaussian filter to `values` (..., X, Y, Z)."""
        return blur_volume(values, round(sigma_mm / self.spacing_mm, 1))

    def thicken_slices(self, values: Tensor, thickness_mm: float) -> Tensor:
        """Average `values` (X, Y, Z) into axial slices and interpolate them back linearly."""
        indices, step = np.arange(self.shape[2]), max(thickness_mm / self.spacing_mm, 1)
        centers = np.arange(-step * self.rng.random(), self.shape[2] + step, step)
        distances = np.abs(indices[:, None] - centers)
        averaging = ((step + 1) / 2 - distances).clip(1e-6, 1)
        interpolation = (1 - distances / step).clip(0)
        return values @ self.to_tensor(averaging / averaging.sum(axis=0) @ interpolation.T)


def blur_volume(values: Tensor, sigma: float) -> Tensor:
    """Apply a Gaussian filter of `sigma` voxels to the last three axes of `values`."""
    # Dense matrix products are faster on a GPU than single-channel convolutions.
    x, y, z = (_build_blur_matrix(size, sigma, values.device) for size in values.shape[-3:])
    return (x @ (y @ (values @ z.T)).flatten(-2)).view(values.shape)


@lru_cache(maxsize=4096)
def _build_blur_matrix(size: int, sigma: float, device: torch.device) -> Tensor:
    indices = torch.arange(size, device=device)
    weights = torch.exp(-0.5 * ((indices[:, None] - indices) / max(sigma, 0.1)) ** 2)
    weights = weights * (weights > 1e-6)
    return weights / weights.sum(dim=1, keepdim=True)
