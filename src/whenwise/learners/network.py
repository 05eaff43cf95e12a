"""The one PyTorch training loop, and networks' weights as safetensors."""

import copy
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, cast

import numpy as np
import safetensors.torch
import torch
from torch import nn

from whenwise.core.options import NO_DEADLINE, Deadline

Network = TypeVar("Network", bound=nn.Module)
Batch = Sequence[np.ndarray | torch.Tensor]
Batches = Callable[[np.random.Generator], Iterable[Batch]]
Loss = Callable[..., torch.Tensor]

# PyTorch has one random state for the whole process, so two threads must not draw from it.
_RANDOM_STATE = threading.RLock()


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        steps_per_epoch: about how many batches an epoch has; it paces the learning rate.
        shape: "cosine" decays once. "restarts" decays over `first_period` epochs, then starts
            again with each period twice the one before.
        warmup: the share of training over which the learning rate first rises.
        averaged: the share of training, at its end, over which the weights are averaged.
        patience: epochs without a better validation score before stopping.
    """

    epochs: int
    steps_per_epoch: int
    learning_rate: float = 2e-3
    weight_decay: float = 1e-2
    shape: Literal["cosine", "restarts", "constant"] = "cosine"
    first_period: float = 1.0
    warmup: float = 0.05
    averaged: float = 0.0
    patience: int | None = None
    clip_norm: float | None = 1.0

    def rate_at(self, progress: float) -> float:
        """The learning rate when the share `progress` of training is done."""
        phase = 0.0 if self.shape == "constant" else progress
        if self.shape == "restarts":
            periods = progress * self.epochs / self.first_period + 1
            phase = periods / 2 ** math.floor(math.log2(periods)) - 1
        rise = min(1.0, 0.1 + 0.9 * progress / self.warmup) if self.warmup else 1.0
        return self.learning_rate * rise * (1 + math.cos(math.pi * phase)) / 2


def fit_network(
    build: Callable[[], Network],
    batches: Batches,
    loss: Loss,
    schedule: Schedule,
    *,
    validate: Callable[[Network], float] | None = None,
    seed: int = 0,
    device: str = "cpu",
    deadline: Deadline = NO_DEADLINE,
) -> Network:
    """Train a network with AdamW, and return it on the CPU, ready to predict.

    Args:
        build: makes the network, new or a copy of one to tune; it is called under the seed.
        batches: yields one epoch's batches, each a tuple of arrays, from the generator given.
        loss: `loss(network, *batch)`, with the batch as tensors on `device`.
        validate: scores the network after each epoch, higher being better; the best one is kept.
        deadline: when it is near, the schedule is hurried so that it still ends in decay.
    """
    with _RANDOM_STATE, torch.random.fork_rng(devices=[]), _one_thread():
        torch.manual_seed(seed)
        generator = np.random.default_rng(seed)
        trainer = _Trainer(build().to(device), loss, schedule, device, deadline)
        best, best_score, stale = None, -math.inf, 0
        for _ in range(schedule.epochs):
            trainer.train_epoch(batches(generator))
            if validate is not None:
                with predicting():
                    score = validate(trainer.current())
                stale = 0 if score > best_score else stale + 1
                if not stale:
                    best, best_score = copy.deepcopy(trainer.current()), score
            if deadline.passed or stale == schedule.patience:
                break
        return (trainer.current() if best is None else best).cpu()


class _Trainer(Generic[Network]):
    def __init__(
        self, network: Network, loss: Loss, schedule: Schedule, device: str, deadline: Deadline
    ) -> None:
        self.network, self.loss, self.schedule = network, loss, schedule
        self.device, self.deadline = device, deadline
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        self.average: torch.optim.swa_utils.AveragedModel | None = None
        self.steps = 0
        self.started, self.allowed = time.time(), deadline.remaining

    @property
    def progress(self) -> float:
        by_steps = self.steps / (self.schedule.epochs * self.schedule.steps_per_epoch)
        by_clock = (time.time() - self.started) / max(self.allowed, 1e-9)
        return min(max(by_steps, by_clock if self.steps else 0.0), 1 - 1e-9)

    def train_epoch(self, batches: Iterable[Batch]) -> None:
        self.network.train()
        for batch in batches:
            self._step([torch.as_tensor(part, device=self.device) for part in batch])
            if self.deadline.passed:
                break
        if self.schedule.averaged and self.progress > 1 - self.schedule.averaged:
            if self.average is None:
                self.average = torch.optim.swa_utils.AveragedModel(self.network, use_buffers=True)
            self.average.update_parameters(self.network)

    def current(self) -> Network:
        return (self.network if self.average is None else cast(Network, self.average.module)).eval()

    def _step(self, batch: list[torch.Tensor]) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.rate_at(self.progress)
        self.steps += 1
        self.optimizer.zero_grad()
        loss = self.loss(self.network, *batch)
        if not torch.isfinite(loss):  # a batch with nothing to learn from must not spoil the rest
            return
        loss.backward()
        if self.schedule.clip_norm:
            nn.utils.clip_grad_norm_(self.weights, self.schedule.clip_norm, foreach=True)
        self.optimizer.step()


@contextmanager
def _one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def predicting() -> Iterator[None]:
    """Run networks without gradients and on one thread, so results never depend on `--jobs`."""
    with torch.no_grad(), _one_thread():
        yield


def weights_to_bytes(network: nn.Module) -> bytes:
    """A network's weights as safetensors, which load on any device."""
    weights = network.state_dict().items()
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in weights})


def load_weights(build: Callable[[], Network], data: bytes) -> Network:
    """Build a network and fill it with saved weights, ready to predict."""
    with _RANDOM_STATE, torch.random.fork_rng(devices=[]):
        network = build()
    network.load_state_dict(safetensors.torch.load(data))
    return network.eval()
