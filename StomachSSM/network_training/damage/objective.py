"""The training objectives of the damage network's two stages."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from stomach_ssm.inference.point_network import Layers
from stomach_ssm.quality import network_format as grid
from stomach_ssm.quality.damage_network import judge_points, label_cells, label_points

_TERM_WEIGHTS = {
    "labels": 4.0,
    "cells": 1.5,
    "landmarks": 0.06,
    "classes": 0.25,
    "damage": 0.2,
    "volumes": 3.0,
}


def compute_first_objective(layers: Layers, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the cross entropy of the point labels."""
    logits = label_points(torch, layers, batch["features"])
    return {"labels": _compute_cross_entropy(logits, batch["labels"]).mean()}


def compute_second_objective(layers: Layers, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the weighted terms. Only the class term covers shapes that are no supine stomach."""
    output, volumes = judge_points(torch, layers, batch["features"]), batch["volumes"]
    errors = volumes[:, :, None] - output.summary[:, grid.QUANTILES].unflatten(1, (3, -1))
    levels = torch.tensor(grid.QUANTILE_LEVELS)
    is_damaged = (volumes[:, 1:] > torch.tensor(grid.MIN_DAMAGE_FRACTIONS)).float()
    cell_logits = label_cells(layers, batch["cell_features"], output.shared)
    occupancy, positives = batch["cell_labels"][..., :1], batch["cell_labels"][..., 1:]
    # Tissue can be missing only outside the mask, and extraneous only inside it. The cells are
    # consulted only for damage that is present.
    support = torch.cat([1 - occupancy, occupancy], dim=2)
    cell_entropy = support * functional.softplus(cell_logits) - positives * cell_logits
    per_example = {
        "labels": _compute_cross_entropy(output.labels, batch["labels"]),
        "cells": (cell_entropy.mean(1) * is_damaged).sum(1),
        "landmarks": _compute_landmark_term(output.landmarks, batch),
        "damage": _compute_cross_entropy(output.summary[:, grid.DAMAGE_LOGITS], is_damaged),
        "volumes": torch.maximum(levels * errors, (levels - 1) * errors).mean(2).sum(1),
    }
    classes = batch["classes"].long()
    terms = {name: (values * (classes == 0)).mean() for name, values in per_example.items()}
    terms["classes"] = functional.cross_entropy(output.summary[:, grid.CLASS_LOGITS], classes)
    return {name: _TERM_WEIGHTS[name] * term for name, term in terms.items()}


def _compute_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return 2 * entropy.flatten(1).mean(1)


def _compute_landmark_term(outputs: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    """The negative log likelihood of both openings under their Gaussian mixtures."""
    outputs = outputs.unflatten(2, (2, 5))
    means = batch["positions"][:, :, None] + grid.LANDMARK_OFFSET_SCALE * outputs[..., 1:4]
    sds = grid.LANDMARK_MIN_SD + grid.LANDMARK_SD_SCALE * outputs[..., 4].clamp(max=3).exp()
    squared = (means - batch["landmarks"][:, None]).square().sum(3)
    log_densities = outputs[..., 0].log_softmax(1) - squared / (2 * sds**2) - 3 * sds.log()
    return -log_densities.logsumexp(1).sum(1)
