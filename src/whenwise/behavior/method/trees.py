"""Boosted trees on each frame's features and on their summaries over the surrounding seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from whenwise.behavior.method.augment import FLIPS, flip
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.examples import Sampler
from whenwise.behavior.method.features import ARENA
from whenwise.behavior.method.members import Lesson, Saved
from whenwise.behavior.method.presets import TreeRecipe
from whenwise.behavior.method.scenes import Layout, Scene, cut_clips
from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.learners import lightgbm
from whenwise.learners.rows import Rows

_EVERY = 4  # frames between rows; probabilities are interpolated between them
# Sideways signs flip with the view, and a part's velocity in one frame is mostly noise.
_LEFT_OUT = re.compile(rf"^{re.escape(ARENA)}|\.y$|^\w+\.\w+\.velocity")
_SUMMARISED = re.compile(
    r"(speed|length|seen|turning|facing\.x|(agent|target)\.velocity\.x|(nose|head)\.clearance)$"
    r"|^pair\.(centre-centre|front-front|rear-rear|nearest|alignment\.x)"
)
# Each is a statistic and its reach to either side, in steps of two frames.
_SUMMARIES = (
    *(("mean", 2), ("mean", 6), ("mean", 20), ("mean", 80)),
    *(("spread", 6), ("spread", 20), ("change", 6)),
)
_MARGIN = 2 * max(reach for _, reach in _SUMMARIES)
_TRAINING_WINDOW = 1000
_PREDICTED_FRAMES = 4000  # at a time, which bounds memory
_MOST_PASSES = 3  # over a small study, each in another view
_ROW_ROUNDS_A_SECOND = 2e6  # a cautious guess; it only matters under a time limit
_FEWEST_ROWS, _FEWEST_ROUNDS, _BOLDEST_RATE = 3000, 20, 0.3
_BOUTS_FOR_HALF_TRUST = 50
_PARAMS = {
    "objective": "binary",
    "num_leaves": 15,
    "feature_fraction": 0.1,
    "extra_trees": True,
    "min_data_in_leaf": 40,
    "max_bin": 31,
    "bin_construct_sample_cnt": 600,
    "enable_bundle": False,
}


@dataclass(frozen=True, eq=False)
class Trees:
    """One booster for each act.

    Attributes:
        boosters: LightGBM's text, or None for an act that had nothing to learn from.
        offsets: Logits that undo the thinning of each act's rows.
        earlier: The trees that training started from; the boosters correct their logits.
    """

    layout: Layout
    boosters: tuple[bytes | None, ...]
    offsets: tuple[float, ...]
    flips: int
    earlier: Trees | None = None

    def predict(self, scene: Scene, device: str) -> Floats:
        """Predict every few frames, averaging the flips, and interpolate; always on the CPU."""
        stack, details = _Stack.of(self), self.layout.read_details([scene])
        pieces = []
        for start in range(0, len(scene), _PREDICTED_FRAMES):
            length = _EVERY * math.ceil(min(_PREDICTED_FRAMES, len(scene) - start) / _EVERY)
            clips = cut_clips([scene], start + np.arange(-_MARGIN, length + _MARGIN)[None])
            views = (flip(clips, self.layout.body, x, y) for x, y in FLIPS[: self.flips])
            tables = (_tabulate(self.layout.read(view), details, stack.columns) for view in views)
            pieces.append(np.mean([stack.logits(table) for table in tables], axis=0))
        known = expit(np.concatenate(pieces))
        frames, rows = np.arange(len(scene)), np.arange(len(known)) * _EVERY + 0.5
        return np.array([np.interp(frames, rows, act) for act in known.T], dtype=np.float32)

    def to_files(self, prefix: str) -> Saved:
        """Save each booster as LightGBM text."""
        texts = {f"{prefix}_{number}.txt": text for number, text in enumerate(self.boosters, 1)}
        files = {name: text for name, text in texts.items() if text}
        names = [name if name in files else None for name in texts]
        content = {"family": "trees", "files": names, "offsets": self.offsets, "flips": self.flips}
        if self.earlier:
            inner, more = self.earlier.to_files(f"{prefix}_earlier")
            content["earlier"] = inner | {"layout": self.earlier.layout.to_plain()}
            files |= more
        return content, files

    @classmethod
    def from_files(
        cls, content: Mapping[str, Any], files: Mapping[str, bytes], layout: Layout
    ) -> Trees:
        """Undo `to_files`."""
        inner = content.get("earlier")
        earlier = (
            cls.from_files(inner, files, Layout.from_plain(inner["layout"])) if inner else None
        )
        boosters = tuple(files[name] if name else None for name in content["files"])
        return cls(layout, boosters, tuple(content["offsets"]), content["flips"], earlier)


@dataclass(frozen=True, eq=False)
class _Columns:
    """Which features a table holds as they are, which it summarises, and all its names."""

    plain: list[int]
    summarised: list[int]
    names: list[str]

    @classmethod
    def of(cls, layout: Layout) -> _Columns:
        features = layout.features
        plain = [index for index, name in enumerate(features) if not _LEFT_OUT.search(name)]
        summarised = [index for index in plain if _SUMMARISED.search(features[index])]
        names = [features[index] for index in plain]
        names += [f"{features[i]}.{kind}{reach}" for kind, reach in _SUMMARIES for i in summarised]
        return cls(plain, summarised, [*names, *layout.details])


@dataclass(frozen=True, eq=False)
class _Stack:
    """Trees that are ready to predict, above those that they started from."""

    actions: tuple[str, ...]
    columns: _Columns
    boosters: list[lightgbm.Booster | None]
    offsets: tuple[float, ...]
    below: _Stack | None

    @classmethod
    def of(cls, trees: Trees) -> _Stack:
        boosters = [lightgbm.load(text) if text else None for text in trees.boosters]
        below = cls.of(trees.earlier) if trees.earlier else None
        return cls(trees.layout.actions, _Columns.of(trees.layout), boosters, trees.offsets, below)

    def logits(self, table: Floats) -> Floats:
        scores = [one.predict(table) if one else np.zeros(len(table)) for one in self.boosters]
        start = self.below.advise(table, self.columns, self.actions) if self.below else 0
        return np.asarray(np.column_stack(scores) + self.offsets + start, dtype=np.float32)

    def advise(self, table: Floats, columns: _Columns, actions: Sequence[str]) -> Floats:
        """Give logits for a later model's table and acts; 0 for an act that these trees lack."""
        position = {name: index for index, name in enumerate(columns.names)}
        taken = np.array([position.get(name, -1) for name in self.columns.names])
        logits = self.logits(np.where(taken < 0, np.nan, table.take(taken, axis=1)))
        known = dict(zip(self.actions, logits.T, strict=True))
        return np.column_stack([known.get(act, np.zeros_like(table[:, 0])) for act in actions])


def fit_trees(lesson: Lesson, recipe: TreeRecipe, earlier: Trees | None) -> Trees:
    """Fit a booster for each act where it was scored, on top of what `earlier` says of it."""
    random = np.random.default_rng(lesson.seed)
    columns, actions = _Columns.of(lesson.layout), lesson.layout.actions
    recipe = _affordable(recipe, lesson.deadline.remaining / len(actions))
    table, labels, scored = _sample_rows(lesson, columns, recipe.rows, random)
    known = set(earlier.layout.actions) & set(actions) if earlier else set()
    advice = _Stack.of(earlier).advise(table, columns, actions) if earlier and known else None
    boosters, offsets = [], []
    for act, action in enumerate(actions):
        chosen, offset = _thin(labels[:, act], scored[:, act], recipe.rows, random)
        start = advice[chosen, act] - offset if advice is not None and action in known else None
        rows = Rows(table[chosen], labels[chosen, act], offset=start)
        deadline = lesson.deadline.share(1 / (len(actions) - act))
        own = _cautious(recipe, lesson.count_bouts(action)) if action in known else recipe
        boosters.append(_boost(rows, own, lesson.seed, deadline) if len(chosen) else None)
        offsets.append(0.0 if action in known else offset)
    return Trees(
        lesson.layout, tuple(boosters), tuple(offsets), recipe.flips, earlier if known else None
    )


def _cautious(recipe: TreeRecipe, bouts: int) -> TreeRecipe:
    """Correct earlier trees only as far as the new bouts warrant; a handful would mislead."""
    trust = (bouts + 1) / (bouts + _BOUTS_FOR_HALF_TRUST)
    return replace(recipe, learning_rate=trust * recipe.learning_rate)


def _affordable(recipe: TreeRecipe, seconds: float) -> TreeRecipe:
    """Take fewer rows and fewer, bolder rounds when an act has too few seconds for the recipe."""
    share = math.sqrt(min(seconds * _ROW_ROUNDS_A_SECOND / (recipe.rows * recipe.rounds), 1))
    rounds = max(int(share * recipe.rounds), _FEWEST_ROUNDS)
    rate = min(recipe.learning_rate * (recipe.rounds / rounds), _BOLDEST_RATE)
    rows = max(int(share * recipe.rows), _FEWEST_ROWS)
    return replace(recipe, rounds=rounds, learning_rate=rate, rows=rows)


def _sample_rows(
    lesson: Lesson, columns: _Columns, rows: int, random: np.random.Generator
) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """Give about `rows` augmented rows, their labels, and which acts were scored in each."""
    sampler = Sampler(lesson.examples, lesson.allowed, lesson.layout, _TRAINING_WINDOW)
    wanted = math.ceil(rows * _EVERY / (_TRAINING_WINDOW - 2 * _MARGIN))
    chosen = sampler.choose(min(wanted, max(_MOST_PASSES * len(sampler), 24)), random)
    tables, labels, masks = [], [], []
    for batch in np.array_split(chosen, math.ceil(len(chosen) / 8)):
        windows = sampler.cut(batch, random)
        tables.append(_tabulate(windows.features, windows.details, columns))
        labels.append(_flags_by_row(windows.labels))
        masks.append(_flags_by_row(windows.mask))
    return np.concatenate(tables), np.concatenate(labels), np.concatenate(masks)


def _flags_by_row(values: Floats) -> NDArray[np.bool_]:
    return np.concatenate(values[..., _MARGIN:-_MARGIN:_EVERY].swapaxes(1, 2)) > 0.5


def _thin(
    labels: NDArray[np.bool_], scored: NDArray[np.bool_], rows: int, random: np.random.Generator
) -> tuple[NDArray[np.intp], float]:
    """Keep a bounded number of each class, and give the logit that restores their odds."""
    inside, outside = np.flatnonzero(scored & labels), np.flatnonzero(scored & ~labels)
    if not len(inside) or not len(outside):
        return inside[:0], 10.0 if len(inside) else -10.0
    kept = [random.permutation(inside)[: rows // 5], random.permutation(outside)[: rows // 3]]
    offset = math.log(len(inside) / len(kept[0]) * len(kept[1]) / len(outside))
    return np.sort(np.concatenate(kept)), offset


def _boost(rows: Rows, recipe: TreeRecipe, seed: int, deadline: Deadline) -> bytes:
    # Neighbouring rows are nearly copies, so leaves need a stronger pull to zero than usual.
    pull = 1 + len(rows.target) / 400
    params = _PARAMS | {"learning_rate": recipe.learning_rate, "lambda_l2": pull}
    if recipe.rounds == _FEWEST_ROUNDS:  # stopping any sooner would leave nothing usable
        deadline = NO_DEADLINE
    booster = lightgbm.fit(
        rows.features,
        rows.target,
        params,
        recipe.rounds,
        offset=rows.offset,
        seed=seed,
        deadline=deadline,
    )
    return booster.to_bytes()


def _tabulate(features: Floats, details: Floats, columns: _Columns) -> Floats:
    """Turn [clips, features, frames] into a row for every few frames inside the margins."""
    steps = (features[..., ::2] + features[..., 1::2]) / 2
    signals = steps[:, columns.summarised]
    lacking = np.isnan(signals[..., :1])
    signals = np.pad(np.where(lacking, 0, signals), ((0, 0), (0, 0), (1, 0)))
    sums, squares = signals.cumsum(-1, np.float64), np.square(signals).cumsum(-1, np.float64)
    first, stop = _MARGIN // 2, steps.shape[-1] - _MARGIN // 2

    def at(values: np.ndarray, shift: int = 0) -> np.ndarray:
        return values[..., first + shift : stop + shift : _EVERY // 2]

    def mean(totals: np.ndarray, back: int, ahead: int) -> np.ndarray:
        return (at(totals, ahead + 1) - at(totals, -back)) / (back + ahead + 1)

    blocks = [at(steps)[:, columns.plain]]
    for kind, reach in _SUMMARIES:
        if kind == "change":
            summary = mean(sums, 0, reach) - mean(sums, reach, 0)
        else:
            summary = mean(sums, reach, reach)
        if kind == "spread":
            summary = np.sqrt(np.maximum(mean(squares, reach, reach) - summary**2, 0))
        blocks.append(np.where(lacking, np.nan, summary))
    blocks.append(np.repeat(details[..., None], blocks[0].shape[-1], axis=-1))
    return np.concatenate(np.concatenate(blocks, axis=1, dtype=np.float32).swapaxes(1, 2))
