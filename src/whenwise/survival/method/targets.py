"""Ways to put a censored outcome to a learner that knows nothing of censoring.

Each is computed from the training rows of one fold. Higher always means an earlier event.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from whenwise.survival.cohort import Flags, Floats, Integers
from whenwise.survival.method.hazard import Horizon
from whenwise.survival.method.member import Target
from whenwise.survival.metrics import censoring_curve, kaplan_meier, nelson_aalen

Loss = Literal["squared", "binary", "poisson", "cox"]

RANK_MARGIN = 0.03  # ranks spread over 0.03 to 0.97, which keeps their logits moderate
MIN_EARLY_SHARE = 0.5  # of all events, for the tipping point to be of use
INTERVALS = 8
EVENTS_PER_INTERVAL = 25


@dataclass(frozen=True)
class Task:
    """Examples for a learner. A patient may give none, one or several.

    Attributes:
        rows: The patient behind each example.
        offset: A known part of the score, which the learner adds to.
        setting: One more input, which is not a patient's column: the interval of follow-up, or
            whether the time is an event's.
    """

    loss: Loss
    rows: Integers
    target: Floats
    weight: Floats | None = None
    offset: Floats | None = None
    setting: Integers | None = None


def make_task(target: Target, time: Floats, event: Flags) -> Task:
    """Return the examples that `target` stands for."""
    everyone = np.arange(len(time))
    match target.kind:
        case "hazard" | "cox-hazard":
            return _person_periods(time, event)
        case "cox":
            # XGBoost's convention; ranks, because a time of zero cannot carry a sign.
            rank = np.unique(time, return_inverse=True)[1] + 1.0
            return Task("cox", everyone, np.where(event, rank, -rank - 0.5))
        case "nelson-aalen":
            return Task("squared", everyone, *nelson_aalen_target(target, time, event))
        case "event":
            return Task("binary", everyone, event.astype(np.float64))
        case "early":
            early, known = early_events(time, event)
            return Task("binary", everyone[known], early[known].astype(np.float64))
        case "early-rank":
            early = early_events(time, event)[0]
            return Task("squared", everyone[early], rank_logits(time, early)[early])
        case "event-rank":
            return Task("squared", everyone[event], rank_logits(time, event)[event])
        case "padded-rank":
            early = early_events(time, event)[0]
            return Task("squared", everyone, rank_logits(time, early), early.astype(np.float64))
        case "joint-rank":
            ranks = rank_logits(time, event) + rank_logits(time, ~event)
            weight = np.where(event, 1.0, target.weight)
            return Task("squared", everyone, ranks, weight, setting=event.astype(np.int64))
    raise ValueError(f"trees cannot be fitted to the target {target.kind!r}")


def tipping_point(time: Floats, event: Flags) -> float:
    """Return the time that leaves the fewest rows on the wrong side.

    An event belongs at or before it, and a censored row after it. Where events are rare, that
    time collapses to the start of follow-up; there is then no tipping point, and infinity says so.
    """
    times, slot = np.unique(time, return_inverse=True)
    gain = np.cumsum(np.bincount(slot, weights=np.where(event, 1, -1)))
    best = float(times[np.argmax(gain)])
    usable = (event & (time <= best)).sum() >= MIN_EARLY_SHARE * event.sum() and gain.max() > 0
    return best if usable else np.inf


def early_events(time: Floats, event: Flags) -> tuple[Flags, Flags]:
    """Say who had the event by the tipping point, and of whom that is known.

    Without a tipping point this is the plain event flag, which is known of everyone.
    """
    split = tipping_point(time, event)
    if np.isinf(split):
        return event, np.ones_like(event)
    return event & (time <= split), event | (time >= split)


def rank_logits(time: Floats, among: Flags) -> Floats:
    """Return the logit of each time's rank `among` some rows, earliest highest; 0 for the rest."""
    times = np.sort(time[among])
    rank = (np.searchsorted(times, time, "left") + np.searchsorted(times, time, "right") - 1) / 2
    share = np.clip(rank / max(len(times) - 1, 1), 0, 1)
    spread = 1 - RANK_MARGIN - (1 - 2 * RANK_MARGIN) * share
    return np.where(among, np.log(spread / (1 - spread)), 0.0)


def nelson_aalen_target(target: Target, time: Floats, event: Flags) -> tuple[Floats, Floats]:
    """Return one less the cumulative hazard, lowered for censored rows, and the rows' weights.

    A row censored early says little, so its weight grows with the hazard that it lived through.
    """
    hazard = nelson_aalen(time, event)(time)
    value = np.where(event, 1 - hazard, (1 - hazard) * target.multiplier - target.shift)
    return value, np.where(event, 1.0, hazard * target.weight)


def interval_ends(time: Floats, event: Flags) -> Floats:
    """Cut follow-up into intervals with equal numbers of events; return where each ends."""
    count = int(np.clip(event.sum() // EVENTS_PER_INTERVAL, 1, INTERVALS))
    shares = np.arange(1, count + 1) / count
    return np.unique(np.quantile(time[event], shares, method="higher"))


def exposures(time: Floats, event: Flags) -> tuple[Floats, Flags]:
    """Return, by patient and interval, the events expected of an average patient, and those seen.

    Exposure is counted in the cohort's cumulative hazard in place of time. That makes the
    baseline flat, so a learner spends nothing on it, and the unit of time cannot matter.
    """
    ends, hazard = interval_ends(time, event), nelson_aalen(time, event)
    edges = np.append(0.0, hazard(ends))
    exposure = np.clip(hazard(time)[:, None] - edges[:-1], 0, np.diff(edges))
    return exposure, event[:, None] & (np.searchsorted(ends, time)[:, None] == np.arange(len(ends)))


def horizon(time: Floats, event: Flags) -> Horizon:
    """Return what turns the hazards of the intervals into one risk.

    A patient's expected net wins over the cohort, in the pairs that concordance counts, are a
    weighted sum of the chances of having had the event by each interval's end.
    """
    ends = interval_ends(time, event)
    free = np.append(1.0, kaplan_meier(time, event)(ends))
    middles = (np.append(0.0, ends[:-1]) + ends) / 2
    both_followed = censoring_curve(time, event).before(middles) ** 2
    wins = both_followed * (free[:-1] + free[1:]) / 2
    losses = both_followed * (free[:-1] - free[1:]) / 2
    weights = wins - np.append(wins[1:], 0.0) + losses + np.append(losses[1:], 0.0)
    baseline = np.diff(nelson_aalen(time, event)(ends), prepend=0.0)
    return Horizon(baseline.tolist(), (weights / weights.sum()).tolist())


def _person_periods(time: Floats, event: Flags) -> Task:
    exposure, happened = exposures(time, event)
    rows, interval = np.nonzero(exposure > 0)
    target, offset = happened[rows, interval].astype(np.float64), np.log(exposure[rows, interval])
    return Task("poisson", rows, target, offset=offset, setting=interval)
