"""The training loop, bounded by wall-clock time and resumable from its checkpoint."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from stomach_ssm.segmentation.network_format import SPACING_MM

from .batches import Batch, BatchSampler
from .guidance import add_corrections, sample_landmarks
from .loss import compute_loss
from .optimizer import build_optimizers
from .patch_grid import PatchGrid
from .unet import WIDTHS, UNet

PATCH_SHAPES = {"locator": (48, 48, 48), "segmenter": (64, 64, 48)}
_CORRECTION_INTERVAL, _CHECKPOINT_INTERVAL_S, _WARMUP_STEP_COUNT = 4, 30.0, 30
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """`duration_s` is the length of the learning-rate schedule, over all resumed runs."""

    role: str
    duration_s: float
    batch_size: int = 2
    learning_rate: float = 5e-3
    held_out: tuple[str, ...] = ()
    initial_weights: Path | None = None
    seed: int = 0


def train_network(archive: Path, output_directory: Path, settings: TrainingSettings) -> Path:
    """Train on a GPU if there is one, and return the path of the float16 weights, ROLE.pt.

    A run resumes from ROLE.checkpoint if `output_directory` holds it.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(settings.seed)
    network = UNet(WIDTHS[settings.role]).to(device, memory_format=torch.channels_last_3d)
    optimizers = build_optimizers(network)
    weights_path = output_directory / f"{settings.role}.pt"
    checkpoint_path = weights_path.with_suffix(".checkpoint")
    output_directory.mkdir(parents=True, exist_ok=True)
    step, elapsed_s = 0, 0.0
    if checkpoint_path.exists():
        weights, optimizer_states, step, elapsed_s = torch.load(checkpoint_path, device)
        network.load_state_dict(weights)
        for optimizer, state in zip(optimizers, optimizer_states, strict=True):
            optimizer.load_state_dict(state)
    elif settings.initial_weights:
        network.load_state_dict(torch.load(settings.initial_weights, device))
    torch.manual_seed(settings.seed + step)
    shape = PATCH_SHAPES[settings.role]
    rng = np.random.default_rng([settings.seed, step])
    grid = PatchGrid(shape, SPACING_MM[settings.role], device, rng)
    sampler = BatchSampler(archive, settings.role, grid, settings.held_out)
    start_time, saved_s, scores = time.monotonic() - elapsed_s, elapsed_s, []
    while elapsed_s < settings.duration_s:
        step += 1
        decay = min(1.0, 1.5 * (1 - elapsed_s / settings.duration_s))
        warmup = min(1.0, step / _WARMUP_STEP_COUNT)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = settings.learning_rate * warmup * decay
        batch = sampler.sample_batch(settings.batch_size)
        scores.append(_run_step(network, optimizers, grid, batch, step % _CORRECTION_INTERVAL == 0))
        elapsed_s = time.monotonic() - start_time
        if elapsed_s >= min(saved_s + _CHECKPOINT_INTERVAL_S, settings.duration_s):
            dice = torch.stack(scores).mean(dim=0).cpu().numpy().round(3)
            _LOGGER.info("%s: step %d, %.0f s, soft Dice %s", settings.role, step, elapsed_s, dice)
            weights = network.state_dict()
            optimizer_states = [optimizer.state_dict() for optimizer in optimizers]
            _save_atomically((weights, optimizer_states, step, elapsed_s), checkpoint_path)
            # The running statistics can exceed the range of float16.
            halved = {
                key: value.half() if value.ndim > 1 else value for key, value in weights.items()
            }
            _save_atomically(halved, weights_path)
            saved_s, scores = elapsed_s, []
    return weights_path


def _run_step(
    network: UNet,
    optimizers: list[torch.optim.Optimizer],
    grid: PatchGrid,
    batch: Batch,
    with_corrections: bool,
) -> torch.Tensor:
    image, guidance = batch.image_hu[:, None], sample_landmarks(grid, batch.labels)
    autocast = torch.autocast(
        grid.device, torch.bfloat16, enabled=grid.device == "cuda", cache_enabled=False
    )
    if with_corrections:
        with torch.no_grad(), autocast:
            logits = network(image, *guidance)[0]
        is_predicted = (logits[:, 1] >= logits.amax(dim=1)) & batch.is_observed
        guidance = add_corrections(grid, guidance, batch.labels, is_predicted)
    with autocast:
        logits, organ_logits = network(image, *guidance)
    loss, dice = compute_loss(logits, organ_logits, batch)
    network.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
    for optimizer in optimizers:
        optimizer.step()
    return dice


def _save_atomically(state: object, path: Path) -> None:
    temporary_path = path.with_suffix(".partial")
    torch.save(state, temporary_path)
    temporary_path.replace(path)
