"""The three networks, for training. Each maps numbers and codes to rows by members by outputs.

`forward` runs the saved weights, and must change with any layer here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import tabm
import torch
from torch import Tensor, nn


class OneHot(nn.Module):
    """Join the numbers and an indicator for each code. Codes count on across the columns."""

    def __init__(self, n_codes: int) -> None:
        super().__init__()
        self.n_codes = n_codes

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        indicators = numbers.new_zeros(len(codes), self.n_codes).scatter_(1, codes, 1.0)
        return torch.cat([numbers, indicators], dim=1)


class TabM(nn.Module):
    """Several perceptrons that share most weights (Gorishniy, Kotelnikov and Babenko 2024)."""

    def __init__(
        self, n_numbers: int, n_codes: int, outputs: int, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.members, width = settings["members"], settings["width"]
        self.inputs = OneHot(n_codes)
        # The members share the first, widest layer, which is therefore computed only once.
        self.shared = nn.Linear(n_numbers + n_codes, width)
        self.backbone = tabm.make_tabm_backbone(
            d_in=width,
            n_blocks=settings["blocks"],
            d_block=width,
            dropout=settings["dropout"],
            activation="SiLU",
            k=self.members,
            start_scaling_init="random-signs",
            start_scaling_init_chunks=[1] * width,
        )
        self.head = tabm.LinearEnsemble(width, outputs, k=self.members)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        shared = self.shared(self.inputs(numbers, codes))
        scores: Tensor = self.head(self.backbone(shared[:, None].expand(-1, self.members, -1)))
        return scores


class Perceptron(nn.Module):
    """A plain multilayer perceptron."""

    def __init__(
        self, n_numbers: int, n_codes: int, outputs: int, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.inputs = OneHot(n_codes)
        layers: list[nn.Module] = []
        width = n_numbers + n_codes
        for _ in range(settings["blocks"]):
            layers += [
                nn.Linear(width, settings["width"]),
                nn.SiLU(),
                nn.Dropout(settings["dropout"]),
            ]
            width = settings["width"]
        self.layers = nn.Sequential(*layers, nn.Linear(width, outputs))

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        scores: Tensor = self.layers(self.inputs(numbers, codes))[:, None]
        return scores


def sparsemax(logits: Tensor) -> Tensor:
    """Project each row onto the simplex: like softmax, but most weights become exactly zero."""
    with torch.no_grad():
        # Michelot's method: drop what lies below the threshold until nothing more does.
        support = torch.ones_like(logits)
        while True:
            kept = support * (logits > _threshold(logits, support))
            if torch.equal(kept, support):
                break
            support = kept
    return (logits - _threshold(logits, support)) * support


def _threshold(logits: Tensor, support: Tensor) -> Tensor:
    return ((logits * support).sum(-1, keepdim=True) - 1) / support.sum(-1, keepdim=True)


class ObliviousTrees(nn.Module):
    """A layer of soft oblivious decision trees (Popov, Morozov and Babenko 2019)."""

    started: Tensor

    def __init__(self, n_inputs: int, trees: int, depth: int) -> None:
        super().__init__()
        self.choice = nn.Parameter(torch.rand(depth * trees, n_inputs))
        self.threshold = nn.Parameter(torch.zeros(depth * trees, 1))
        self.log_softness = nn.Parameter(torch.zeros(depth * trees, 1))
        self.leaves = nn.Parameter(torch.randn(trees, 2**depth))
        self.register_buffer("started", torch.zeros(()))

    def forward(self, inputs: Tensor) -> Tensor:
        chosen = sparsemax(self.choice) @ inputs.T
        if self.training and not self.started:
            self._start_from(chosen)
        right = (0.5 + 0.5 * (chosen - self.threshold) * torch.exp(-self.log_softness)).clamp(0, 1)
        levels = right.view(-1, len(self.leaves), 1, len(inputs))
        # A leaf's chance is that of its upper half of the path times that of its lower half.
        upper, lower = (
            _path_chances(levels[: len(levels) // 2]),
            _path_chances(levels[len(levels) // 2 :]),
        )
        leaves = self.leaves.view(len(self.leaves), upper.shape[1], lower.shape[1])
        return (upper * (leaves @ lower)).sum(dim=1).T

    @torch.no_grad()
    def _start_from(self, chosen: Tensor) -> None:
        """Put thresholds at random quantiles of the first batch, all of it on the soft slope."""
        rows = torch.randint(chosen.shape[1], (len(chosen), 1), device=chosen.device)
        self.threshold.copy_(chosen.gather(1, rows))
        reach = (chosen - self.threshold).abs().amax(dim=1, keepdim=True)
        self.log_softness.copy_(reach.clamp(min=1e-3).log())
        self.started.fill_(1)


def _path_chances(levels: Tensor) -> Tensor:
    """Return the chance of each path through some levels, as trees by paths by rows."""
    chances = torch.ones_like(levels[0])
    for right in levels:
        chances = torch.cat([chances * (1 - right), chances * right], dim=1)
    return chances


class TreeNetwork(nn.Module):
    """Embeddings, a layer of oblivious trees, batch norm and linear heads."""

    def __init__(
        self,
        n_numbers: int,
        cardinalities: Sequence[int],
        outputs: int,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__()
        embedded, projected, trees = settings["embedding"], settings["width"], settings["trees"]
        self.embedding = nn.Embedding(sum(cardinalities), embedded)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.projection = nn.Sequential(
            nn.Linear(embedded * len(cardinalities), projected), nn.SiLU()
        )
        self.layers = nn.Sequential(
            nn.Dropout(settings["dropout"]),
            ObliviousTrees(projected + n_numbers, trees, settings["depth"]),
            nn.BatchNorm1d(trees),
            nn.Dropout(settings["dropout"]),
            nn.Linear(trees, outputs),
        )

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        categories = self.projection(self.embedding(codes).flatten(1))
        scores: Tensor = self.layers(torch.cat([numbers, categories], dim=1))[:, None]
        return scores


def build(
    learner: str,
    n_numbers: int,
    cardinalities: Sequence[int],
    outputs: int,
    settings: Mapping[str, Any],
) -> nn.Module:
    """Make an untrained network."""
    if learner == "odst":
        return TreeNetwork(n_numbers, cardinalities, outputs, settings)
    kind = TabM if learner == "tabm" else Perceptron
    return kind(n_numbers, sum(cardinalities), outputs, settings)
