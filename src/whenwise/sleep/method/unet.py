"""A one-dimensional U-Net that reads days of epochs and marks onset and wake-up by the minute.

This is the method of the fourteenth-placed entry in the Detect Sleep States competition. The
network adds to the built-in detector's answer, so it is of use after very little training.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from whenwise.core.windows import cut, stitch, window_starts
from whenwise.learners.network import (
    Schedule,
    fit_network,
    load_weights,
    predicting,
    weights_to_bytes,
)
from whenwise.sleep.method.channels import DECAY, LOGIT_RANGE, N_ANSWERS, Channels, signed_target
from whenwise.sleep.method.members import Claim, Effort, Truth
from whenwise.sleep.method.signals import DAY_MIN
from whenwise.sleep.series import Signal

POOLS = (3, 4, 4)
GRAIN_MIN = int(np.prod(POOLS))
CONTEXT_MIN = 144
WINDOW_MIN = DAY_MIN + 2 * CONTEXT_MIN
BATCH, LEARNING_RATE = 4, 4e-3
# By preset: passes over the labelled days, and the most batches in all.
PASSES = {"fast": (4, 600), "default": (12, 4000), "best": (24, 16000)}
WIDER_FROM_DAYS = 1000
DROPOUT = 0.2


class UNet(nn.Module):
    """Maps ``[day, channel, minute]`` bytes to logits of the target's two signs."""

    def __init__(self, n_channels: int, width: int) -> None:
        super().__init__()
        widths = [width, width * 3 // 2, 2 * width, 2 * width]
        # Each minute's epochs are channels, so this is a convolution with a minute's stride.
        self.stem = nn.Conv1d(n_channels, width, 1)
        self.down = nn.ModuleList(map(_block, [width, *widths[:-1]], widths))
        self.narrow = nn.ModuleList(map(partial(nn.Conv1d, kernel_size=1), widths[1:], widths))
        self.up = nn.ModuleList(map(_block, widths[:-1], widths[:-1]))
        self.head = nn.Conv1d(width, N_ANSWERS, 1)
        for weights in self.head.parameters():
            nn.init.zeros_(weights)

    def forward(self, channels: Tensor) -> Tensor:
        """Return ``[day, onset | wake-up, minute]``."""
        scaled = channels / 255
        levels = [self.down[0](self.stem(4 * scaled - 1))]
        for block, pool in zip(self.down[1:], POOLS, strict=True):
            levels.append(block(functional.avg_pool1d(levels[-1], pool)))
        hidden = levels.pop()
        for depth in reversed(range(len(POOLS))):
            coarse = self.narrow[depth](hidden).repeat_interleave(POOLS[depth], dim=2)
            hidden = self.up[depth](levels[depth] + coarse)
        low, high = LOGIT_RANGE
        return low + (high - low) * scaled[:, :N_ANSWERS] + self.head(hidden)


def _block(n_in: int, n_out: int) -> nn.Module:
    convolution = nn.Conv1d(n_in, n_out, 7, padding=3)
    return nn.Sequential(convolution, nn.BatchNorm1d(n_out), nn.ReLU(), nn.Dropout1d(DROPOUT))


def fit(described: Sequence[Channels], truths: Sequence[Truth], effort: Effort) -> UNet:
    """Train one network on days drawn at random from the labelled stretches."""
    size = min(WINDOW_MIN, _whole_grains(max(map(len, described)) + CONTEXT_MIN))
    known = np.array([truth.known.any(axis=0).sum() for truth in truths]) + 1
    n_days = int(np.maximum(known / DAY_MIN, 1).sum())
    passes, most = PASSES[effort.preset]
    schedule = Schedule(
        1, int(np.clip(passes * n_days / BATCH, 1, most)), learning_rate=LEARNING_RATE
    )
    targets = [signed_target(truth) for truth in truths]

    def batches(random: np.random.Generator) -> Iterator[list[np.ndarray]]:
        for _ in range(schedule.steps_per_epoch):
            drawn = random.choice(len(known), BATCH, p=known / known.sum())
            days = [_draw(described[n], targets[n], truths[n], size, random) for n in drawn]
            yield [np.concatenate(part) for part in zip(*days, strict=True)]

    build = partial(UNet, described[0].shape[1], 16 if n_days < WIDER_FROM_DAYS else 32)
    return fit_network(
        build,
        batches,
        _loss,
        schedule,
        seed=effort.seed,
        device=effort.device,
        deadline=effort.deadline,
    )


def claim(models: Sequence[UNet], described: Channels) -> Claim:
    """Return the mean of the networks' outputs, day by day with context on both sides."""
    size = min(WINDOW_MIN, _whole_grains(len(described) + CONTEXT_MIN))
    starts = window_starts(len(described), size, DAY_MIN)
    days = torch.from_numpy(cut(described, starts, size)).transpose(1, 2)
    with predicting():
        outputs = [
            torch.cat([model(part) for part in days.split(16)]).sigmoid() for model in models
        ]
    mean = torch.stack(outputs).mean(dim=0).transpose(1, 2).numpy()
    return Claim(
        np.ascontiguousarray(stitch(mean, starts, len(described)).T / DECAY.sum(), np.float32)
    )


def to_files(model: UNet) -> dict[str, bytes]:
    """Return the weights as safetensors."""
    return {"weights.safetensors": weights_to_bytes(model)}


def from_files(files: Mapping[str, bytes]) -> UNet:
    """Build a network of the saved shape, and fill it."""
    data = files["weights.safetensors"]
    width, n_channels, _ = safetensors.torch.load(data)["stem.weight"].shape
    return load_weights(lambda: UNet(n_channels, width), data)


def _whole_grains(minutes: int) -> int:
    return -(-minutes // GRAIN_MIN) * GRAIN_MIN


def _draw(
    channels: Channels, target: Signal, truth: Truth, size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Cut a window around a labelled minute, overhanging the series by at most its context."""
    labelled = np.flatnonzero(truth.known[0] | truth.known[1])
    centre = random.choice(labelled) if len(labelled) else 0
    start = np.clip(centre - size // 2, 0, max(0, len(channels) - size))
    starts = np.array([start - random.integers(CONTEXT_MIN)])
    return [cut(part, starts, size) for part in (channels, target, truth.known.T)]


def _loss(network: UNet, channels: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy of each sign of the target, outside unworn and unlabelled stretches."""
    signs = torch.stack([-target, target], dim=1).clamp(min=0)
    logits = network(channels.transpose(1, 2))
    mask = known.transpose(1, 2).float()
    return functional.binary_cross_entropy_with_logits(logits, signs, mask, reduction="sum") / BATCH
