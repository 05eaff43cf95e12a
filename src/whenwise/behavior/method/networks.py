"""The two networks: dilated convolutions, and a bidirectional LSTM.

Both read [windows, features, frames] and give logits as [windows, acts, frames]. Their stem joins
each two frames into one step, which halves the cost of all that follows.
"""

from __future__ import annotations

import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from whenwise.behavior.method.details import LAB
from whenwise.behavior.method.features import ARENA
from whenwise.behavior.method.presets import NetworkRecipe
from whenwise.behavior.method.scenes import Layout

DILATIONS = (1, 2, 4, 8, 16, 32, 1, 2)
_DROPOUT = 0.1
_BEYOND_TRUNK = re.compile(r"tail_(?!base)|clearance$")
_LARGEST_INPUT = 5.0  # standard deviations
_SMALLEST_SPREAD = 0.01


class Pointwise(nn.Linear):
    """A convolution of width 1. As a matrix product it is quicker on a CPU than `nn.Conv1d`."""

    def forward(self, steps: Tensor) -> Tensor:
        """Mix the channels of each step."""
        return torch.baddbmm(self.bias[:, None], self.weight.expand(len(steps), -1, -1), steps)


class Inputs(nn.Module):
    """Standardises named inputs and embeds them. One that is lacking counts as average."""

    mean: Tensor
    scale: Tensor

    def __init__(self, count: int, width: int, dropout: float) -> None:
        """Make room for `count` inputs, which may be none."""
        super().__init__()
        self.register_buffer("mean", torch.zeros(count, 1))
        self.register_buffer("scale", torch.ones(count, 1))
        self.weight = nn.Parameter(torch.randn(width, count) / (3 * max(count, 1)) ** 0.5)
        self.dropout = dropout

    def measure(self, sample: Tensor) -> None:
        """Set the mean and scale from [windows, inputs, frames]. A constant is never read."""
        mean = sample.nanmean(dim=(0, 2))[:, None]
        spread = (sample - mean).square().nanmean(dim=(0, 2)).sqrt()[:, None]
        self.mean = mean.nan_to_num()
        self.scale = torch.where(spread > 1e-4, 1 / (spread + _SMALLEST_SPREAD), 0)

    def inherit(self, earlier: Inputs, own: list[int], theirs: list[int]) -> None:
        """Take over the inputs that an earlier network knew; new ones start with no effect."""
        read = earlier.scale[theirs] > 0
        self.weight.data.zero_()
        self.weight.data[:, own] = earlier.weight.data[:, theirs] * read.T
        self.mean[own] = torch.where(read, earlier.mean[theirs], self.mean[own])
        self.scale[own] = torch.where(read, earlier.scale[theirs], self.scale[own])

    def forward(self, values: Tensor) -> Tensor:
        """Embed [windows, inputs, frames]."""
        values = torch.addcmul(-self.mean * self.scale, values, self.scale)
        values.nan_to_num_(0).clamp_(-_LARGEST_INPUT, _LARGEST_INPUT)
        kept = functional.dropout(torch.ones_like(values[..., 0]), self.dropout, self.training)
        return torch.bmm(self.weight * kept[:, None], values)


class DilatedBlock(nn.Module):
    """A residual block: depthwise separable convolution, GroupNorm and GELU."""

    def __init__(self, width: int, dilation: int) -> None:
        """Look `dilation` steps back and ahead."""
        super().__init__()
        self.dilation = dilation
        self.taps = nn.Parameter(torch.randn(3, width, 1) / 2)
        norm = nn.GroupNorm(1, width)
        nn.init.constant_(norm.weight, 0.5)
        self.mix = nn.Sequential(Pointwise(width, width), norm, nn.GELU(), nn.Dropout1d(_DROPOUT))

    def forward(self, steps: Tensor) -> Tensor:
        """Apply the block. Three shifted products train faster than a grouped `nn.Conv1d`."""
        padded, reach = functional.pad(steps, (self.dilation, self.dilation)), 2 * self.dilation
        spread = torch.addcmul(steps * self.taps[1], padded[..., :-reach], self.taps[0])
        return steps + self.mix(torch.addcmul(spread, padded[..., reach:], self.taps[2]))


class Recurrent(nn.Module):
    """Two bidirectional LSTM layers, with a path around them."""

    def __init__(self, width: int) -> None:
        """Give each direction half the width."""
        super().__init__()
        self.entry = nn.Sequential(nn.Dropout1d(_DROPOUT), nn.GELU())
        self.lstm = nn.LSTM(width, width // 2, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        """Apply the layers. Their output is doubled, being much the smaller at the start."""
        return steps + 2 * self.lstm(self.entry(steps).transpose(1, 2))[0].transpose(1, 2)


class Network(nn.Module):
    """A stem, a trunk of either kind, and a head with one logit for each act."""

    def __init__(self, recipe: NetworkRecipe, layout: Layout) -> None:
        """Build an untrained network."""
        super().__init__()
        self.recipe, self.layout, width = recipe, layout, recipe.width
        self.features = Inputs(len(layout.features), width, recipe.input_dropout)
        self.details = Inputs(len(layout.details), width, recipe.input_dropout)
        self.bias = nn.Parameter(torch.zeros(width, 1))
        self.stem = Pointwise(2 * width, width)
        self.trunk: nn.Module = (
            nn.Sequential(*(DilatedBlock(width, dilation) for dilation in DILATIONS))
            if recipe.kind == "cnn"
            else Recurrent(width)
        )
        self.dropout = nn.Dropout1d(_DROPOUT)
        self.head = Pointwise(width, len(layout.actions))

    def start(self, features: Tensor, details: Tensor, rates: Tensor) -> None:
        """Adapt the inputs to a sample of windows, and start each act at its usual rate.

        The lab stays hidden: the first stage serves unknown labs, and the second tunes to each.
        """
        self.features.measure(features)
        self.details.measure(details[..., None])
        self.details.weight.data.zero_()  # a detail has to earn its effect
        self.details.scale[[name.startswith(LAB) for name in self.layout.details]] = 0
        self.features.scale[[self._ignores(name) for name in self.layout.features]] = 0
        self.head.bias.data = rates.logit()

    def inherit(self, earlier: Network) -> None:
        """Take over what a network of the same recipe learned, matching inputs and acts by name."""
        old, new = earlier.layout, self.layout
        self.features.inherit(earlier.features, *_shared(new.features, old.features))
        self.details.inherit(earlier.details, *_shared(list(new.details), list(old.details)))
        self.bias.data.copy_(earlier.bias.data)
        self.stem.load_state_dict(earlier.stem.state_dict())
        self.trunk.load_state_dict(earlier.trunk.state_dict())
        own, theirs = _shared(list(new.actions), list(old.actions))
        self.head.weight.data[own] = earlier.head.weight.data[theirs]
        self.head.bias.data[own] = earlier.head.bias.data[theirs]

    def _ignores(self, feature: str) -> bool:
        if feature.startswith(ARENA):
            return not self.recipe.arena
        return self.recipe.trunk_only and _BEYOND_TRUNK.search(feature) is not None

    def forward(self, features: Tensor, details: Tensor) -> Tensor:
        """Give the logits of windows with an even number of frames."""
        constant = self.details(details[..., None]) + self.bias
        frames = functional.gelu(self.features(features) + constant)
        steps = self.stem(torch.cat([frames[..., ::2], frames[..., 1::2]], dim=1))
        logits = self.head(self.dropout(self.trunk(steps)))
        return functional.interpolate(logits, scale_factor=2, mode="linear")


def masked_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Average each act's binary cross-entropy over the frames that the mask keeps."""
    losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return (losses * mask).sum() / mask.sum().clamp(min=1)


def _shared(own: list[str], theirs: list[str]) -> tuple[list[int], list[int]]:
    common = [name for name in own if name in theirs]
    return [own.index(name) for name in common], [theirs.index(name) for name in common]
