"""The training loss of the segmentation networks."""

import torch
from torch import Tensor
from torch.nn import functional

from .archive import DUODENUM, OESOPHAGUS, STOMACH
from .batches import Batch

_NEIGHBOR_WEIGHT, _ORGAN_WEIGHT = 0.25, 0.3


def compute_loss(logits: Tensor, organ_logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return cross-entropy plus soft Dice loss, and the soft Dice (3,) of the three classes."""
    is_class = torch.stack([batch.labels == organ for organ in (STOMACH, OESOPHAGUS, DUODENUM)], 1)
    targets = torch.cat([~is_class.any(dim=1, keepdim=True), is_class], dim=1)
    targets = targets & batch.is_observed[:, None]
    log_probabilities = logits.log_softmax(dim=1, dtype=torch.float32)
    cross_entropy = -(log_probabilities * targets).sum() / batch.labels.numel()
    probabilities = log_probabilities[:, 1:].exp() * batch.is_observed[:, None]
    overlaps = (probabilities * is_class).sum(dim=(2, 3, 4))
    totals = probabilities.sum(dim=(2, 3, 4)) + is_class.sum(dim=(2, 3, 4))
    # The stomach's is per patch, so that an empty stomach counts as much as a distended one.
    stomach_dice = ((2 * overlaps[:, :1] + 50) / (totals[:, :1] + 50)).mean(dim=0)
    dice = torch.cat([stomach_dice, 2 * overlaps[:, 1:].sum(0) / (totals[:, 1:].sum(0) + 1)])
    organ_targets = batch.labels[:, 2::4, 2::4, 2::4].long()
    organ_loss = functional.cross_entropy(organ_logits.float(), organ_targets)
    dice_loss = 1 - dice[0] + _NEIGHBOR_WEIGHT * (1 - dice[1:]).sum()
    return 4 * cross_entropy + dice_loss + _ORGAN_WEIGHT * organ_loss, dice.detach()
