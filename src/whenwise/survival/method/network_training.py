"""Fit networks to one fold's training rows, for a fixed number of epochs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from whenwise.core.options import Deadline
from whenwise.learners.network import Schedule, fit_network, weights_to_bytes
from whenwise.survival.method import networks, targets
from whenwise.survival.method.architectures import build
from whenwise.survival.method.fold import Training
from whenwise.survival.method.member import Member
from whenwise.survival.method.networks import Networks, network_inputs
from whenwise.survival.metrics import ranks

MAX_ROWS, MAX_CELLS = 200_000, 10_000_000  # beyond either, each fold takes a sample of its own
STEPS_PER_EPOCH = 24  # at least, so that a small cohort gets as many steps as a middling one
MIN_BATCH = 16
A_WEIGHT, B_WEIGHT = 0.3, 0.1  # beside the hazard, which says more and overfits less
MAX_LOG_RATIO = 10.0
PAIR_OUTPUTS = 2  # the risk, and a side head on log time
MARGIN = 0.26
FAIRNESS_WEIGHT = 0.1
SIDE_WEIGHT = 0.27


def fit_networks(member: Member, training: Training, device: str, deadline: Deadline) -> Networks:
    """Fit `member.bags` networks from different seeds."""
    training = training.head(min(MAX_ROWS, MAX_CELLS // training.matrix.shape[1]))
    numbers, codes, sizes = network_inputs(training.encoder, training.matrix)
    heads = member.target.kind == "heads"
    outcomes = _head_targets(training) if heads else _pair_targets(training)
    arrays: list[np.ndarray] = [numbers, codes, *outcomes]
    horizon = targets.horizon(training.time, training.event) if heads else None
    outputs = PAIR_OUTPUTS if horizon is None else networks.INTERVALS + len(horizon.baseline)
    schedule = _schedule(member, len(numbers))
    weights: list[bytes] = []
    for bag in range(member.bags):
        if weights and deadline.passed:
            break
        network = fit_network(
            partial(build, member.learner, numbers.shape[1], sizes, outputs, member.settings),
            partial(_batches, arrays, schedule.steps_per_epoch),
            _heads_loss if heads else _pairs_loss,
            schedule,
            seed=training.seed + bag,
            device=device,
            deadline=deadline.share(1 / (member.bags - bag)),
        )
        weights.append(weights_to_bytes(network))
    return Networks(member.learner, horizon, tuple(weights))


def _schedule(member: Member, rows: int) -> Schedule:
    steps = max(rows // member.settings["batch"], min(STEPS_PER_EPOCH, rows // MIN_BATCH), 1)
    return Schedule(
        member.rounds,
        steps,
        learning_rate=member.settings["learning_rate"],
        weight_decay=member.settings["weight_decay"],
        shape=member.settings["schedule"],
        first_period=member.rounds / 7,  # periods of 1, 2 and 4 sevenths end with the last epoch
        averaged=member.settings["averaged"],
    )


def _batches(
    arrays: list[np.ndarray], steps: int, generator: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    for rows in np.array_split(generator.permutation(len(arrays[0])), steps):
        yield [array[rows] for array in arrays]


def _head_targets(training: Training) -> list[np.ndarray]:
    time, event = training.time, training.event
    early, known = targets.early_events(time, event)
    columns = [*targets.exposures(time, event), early, known, targets.rank_logits(time, early)]
    return [column.astype(np.float32)[:, None] for column in columns]


def _heads_loss(network: nn.Module, numbers: Tensor, codes: Tensor, *outcomes: Tensor) -> Tensor:
    """The mean of the members' own losses on the hazard, A and B."""
    exposure, happened, early, known, rank = outcomes
    outputs = network(numbers, codes)
    a, b = outputs[..., networks.A], outputs[..., networks.B]
    ratios = networks.log_ratios(outputs).clamp(max=MAX_LOG_RATIO)
    hazard = (exposure * ratios.exp() - happened * ratios).sum(dim=-1).mean()
    chance = binary_cross_entropy_with_logits(a, early.expand_as(a), known)
    loss: Tensor = hazard + A_WEIGHT * chance + B_WEIGHT * (early * (b - rank) ** 2).mean()
    return loss


def _pair_targets(training: Training) -> list[np.ndarray]:
    time, event = training.time, training.event
    # An event precedes a censoring at the same time.
    order = 2 * ranks(time) + ~event
    log_time = np.log(time + (time[time > 0].min() if time.any() else 1.0))
    scaled = (log_time - log_time[event].mean()) / (log_time.std() or 1.0)
    return [order, event.astype(np.float32), scaled.astype(np.float32), training.subgroup]


def _pairs_loss(network: nn.Module, numbers: Tensor, codes: Tensor, *outcomes: Tensor) -> Tensor:
    """A hinge over the comparable pairs, its deviation across subgroups, and the side head."""
    order, event, log_time, subgroup = outcomes
    risk, side = network(numbers, codes)[:, 0].unbind(dim=1)
    comparable = (order[:, None] < order) * event[:, None]
    hinge = (MARGIN - risk[:, None] + risk).relu() * comparable
    side_error = (event * (side - log_time) ** 2).sum() / event.sum().clamp(min=1)
    loss: Tensor = hinge.sum() / comparable.sum().clamp(min=1) + SIDE_WEIGHT * side_error
    if subgroup.any():
        members = one_hot(subgroup).to(risk.dtype)
        hinges, pairs = (((part @ members) * members).sum(dim=0) for part in (hinge, comparable))
        losses = hinges[pairs > 0] / pairs[pairs > 0]
        if len(losses) > 1:
            loss = loss + FAIRNESS_WEIGHT * (losses.var(correction=0) + 1e-8).sqrt()
    return loss
