"""A residual 3D U-Net that convolves at half resolution, for speed on a CPU."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from stomach_ssm.segmentation.network_format import CLASSES, OUTSIDE_HU, POINT_TYPES

from .archive import LABEL_COUNT

WIDTHS = {"locator": (16, 32, 48, 64), "segmenter": (16, 32, 48, 64)}
_POINT_SIGMAS = (2.5, 9.0)
_IMAGE_CHANNEL_COUNT = 3 * 8


class UNet(nn.Module):
    """See `network_format` for the inputs. `widths` has the channel count of each level."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        input_widths = (_IMAGE_CHANNEL_COUNT + len(_POINT_SIGMAS) * len(POINT_TYPES), *widths)
        self.encoders = nn.ModuleList(
            nn.Sequential(
                _build_convolution(input_widths[level], width, stride=2 if level else 1),
                nn.ReLU(inplace=True),
                _ResidualBlock(width),
            )
            for level, width in enumerate(widths)
        )
        self.upsamplers = nn.ModuleList(
            nn.ConvTranspose3d(coarse, fine, 2, stride=2, bias=False)
            for fine, coarse in pairwise(widths)
        )
        self.decoders = nn.ModuleList(_ResidualBlock(width) for width in widths[:-1])
        self.class_head = nn.Conv3d(widths[0], 8 * len(CLASSES), 1)
        # Starting near the class frequencies saves the steps that would learn them.
        self.class_head.bias.data[:8] += 4
        # Predicting all 13 organs during training teaches the anatomical context.
        self.organ_head = nn.Conv3d(widths[1], LABEL_COUNT, 1)

    def forward(self, image: Tensor, points: Tensor, point_types: Tensor) -> tuple[Tensor, Tensor]:
        """Return class logits (B, 4, X, Y, Z) and organ logits (B, 14, X/4, Y/4, Z/4)."""
        batch_size, _, x, y, z = image.shape
        half_shape = (x // 2, y // 2, z // 2)
        with torch.autocast(image.device.type, enabled=False):
            blocks = image.reshape(batch_size, x // 2, 2, y // 2, 2, z // 2, 2)
            blocks = blocks.permute(0, 2, 4, 6, 1, 3, 5).reshape(batch_size, 8, *half_shape)
            channels = [
                (blocks.clamp(-160, 300) - 40) / 100,
                blocks.clamp(-1000, 1000) / 500,
                (blocks < 0.75 * OUTSIDE_HU).float(),
                *(_draw_points(points, point_types, half_shape, sigma) for sigma in _POINT_SIGMAS),
            ]
        features = torch.cat(channels, dim=1)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last_3d)
        levels = []
        for encoder in self.encoders:
            features = encoder(features)
            levels.append(features)
        for level in reversed(range(len(self.decoders))):
            upsampled = self.upsamplers[level](levels[level + 1])
            levels[level] = self.decoders[level](levels[level] + upsampled)
        logits = self.class_head(levels[0]).reshape(batch_size, len(CLASSES), 2, 2, 2, *half_shape)
        logits = logits.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch_size, len(CLASSES), x, y, z)
        return logits, self.organ_head(levels[1])


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _build_convolution(width, width),
            nn.ReLU(inplace=True),
            _build_convolution(width, width),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.layers(features))


def _build_convolution(input_width: int, width: int, stride: int = 1) -> nn.Module:
    # Unlike instance statistics, batch statistics do not depend on a scan's field of view.
    convolution = nn.Conv3d(input_width, width, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(width))


def _draw_points(
    points: Tensor, point_types: Tensor, shape: tuple[int, ...], sigma: float
) -> Tensor:
    """Return one half-resolution channel per type, with a Gaussian of `sigma` voxels per point."""
    x, y, z = (
        torch.exp(
            -0.5 * ((2 * torch.arange(size, device=points.device) + 0.5 - center) / sigma) ** 2
        )
        for size, center in zip(shape, points.split(1, dim=2), strict=True)
    )
    rows = (point_types[..., None] * x[:, :, None]).flatten(2).transpose(1, 2)
    columns = (y[..., None] * z[:, :, None]).flatten(2)
    return 3 * (rows @ columns).reshape(-1, len(POINT_TYPES), *shape).clamp(max=1)
