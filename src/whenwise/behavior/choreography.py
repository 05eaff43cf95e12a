"""What simulated animals do: where each one is, how it holds itself, and the true bouts.

Positions are complex numbers, in body lengths. Every act has an unscored look-alike (a hunch for a
rear, a shared run for a chase, lingering for a sniff), and a vigour between 0 and 1; the weaker a
bout, the more it resembles its look-alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ARENA = 5.5  # side of the square floor, in body lengths
WALL = 0.5  # centres keep this far from its edge
MEETING_CHANCE = 0.22
SETTLE_S = 0.2  # how fast an animal takes up a new place or heading

Path = NDArray[np.complex128]
Curve = NDArray[np.float64]


@dataclass(frozen=True)
class TrueBout:
    """One act as it really happened; `target` is None for a self act."""

    agent: int
    target: int | None
    action: str
    start: int
    stop: int
    vigour: float


class Stage:
    """The animals' state on every frame, written one episode at a time."""

    def __init__(self, n_animals: int, n_frames: int, fps: float, rng: np.random.Generator) -> None:
        shape = (n_frames, n_animals)
        self.fps, self.rng, self.n_frames = fps, rng, n_frames
        self.centre = np.zeros(shape, np.complex128)
        self.heading = np.zeros(shape)
        self.stretch = np.ones(shape)  # body length as seen from above
        self.nod = np.zeros(shape)  # the head's angle to the body
        self.bouts: list[TrueBout] = []
        self.cursor = [1] * n_animals  # each animal's first frame not yet written
        self.centre[0] = rng.uniform(WALL, ARENA - WALL, (n_animals, 2)) @ np.array([1, 1j])
        self.heading[0] = rng.uniform(-np.pi, np.pi, n_animals)

    def clock(self, seconds: float) -> Curve:
        """Return the times of an episode's frames."""
        return np.arange(1, max(2, round(seconds * self.fps)) + 1) / self.fps

    def episode(self, typical_s: float) -> Curve:
        """Return the times of an episode of random length."""
        return self.clock(typical_s * self.rng.lognormal(0, 0.45))

    def now(self, animal: int) -> tuple[complex, float]:
        """Return an animal's latest place and heading."""
        frame = min(self.cursor[animal], self.n_frames) - 1
        return complex(self.centre[frame, animal]), float(self.heading[frame, animal])

    def sway(self, time: Curve, hertz: float) -> Curve:
        """Return an irregular oscillation of about unit size."""
        rates = hertz * self.rng.uniform(0.7, 1.3, 2)
        phases = self.rng.uniform(0, 2 * np.pi, 2)
        return np.asarray(np.sin(2 * np.pi * rates * time[:, None] + phases) @ [0.8, 0.4])

    def move(
        self,
        animal: int,
        time: Curve,
        centre: Path | complex,
        heading: Curve | float,
        stretch: Curve | float = 1.0,
        nod: Curve | float = 0.0,
    ) -> None:
        """Write an episode, easing into it from where the animal is."""
        place, facing = self.now(animal)
        path, turns = centre + np.zeros(len(time)), np.unwrap(heading + np.zeros(len(time)))
        turns += 2 * np.pi * np.round((facing - turns[0]) / (2 * np.pi))
        fading = np.exp(-time / SETTLE_S)
        start = self.cursor[animal]
        kept = max(0, min(len(time), self.n_frames - start))
        frames = slice(start, start + kept)
        self.centre[frames, animal] = (path + (place - path[0]) * fading)[:kept]
        self.heading[frames, animal] = (turns + (facing - turns[0]) * fading)[:kept]
        self.stretch[frames, animal] = (stretch + np.zeros(len(time)))[:kept]
        self.nod[frames, animal] = (nod + np.zeros(len(time)))[:kept]
        self.cursor[animal] += len(time)

    def begin(self, agent: int, target: int | None, action: str, time: Curve) -> float:
        """Note that the agent's next episode is a bout, and return its vigour."""
        start, vigour = self.cursor[agent], float(self.rng.uniform())
        stop = min(start + len(time), self.n_frames)
        if start < stop:
            self.bouts.append(TrueBout(agent, target, action, start, stop, vigour))
        return vigour


def perform(n_animals: int, n_frames: int, fps: float, rng: np.random.Generator) -> Stage:
    """Let the animals roam and meet until every frame is filled."""
    stage = Stage(n_animals, n_frames, fps, rng)
    while min(stage.cursor) < n_frames:
        animal = int(np.argmin(stage.cursor))
        if n_animals > 1 and rng.uniform() < MEETING_CHANCE:
            _meet(stage, animal, (animal + int(rng.integers(1, n_animals))) % n_animals)
        else:
            ALONE[rng.integers(len(ALONE))](stage, animal)
    return stage


def _route(stage: Stage, animal: int, time: Curve, speed: float) -> tuple[Path, Curve]:
    """Return a winding path from where the animal is, turned back at the walls."""
    place, facing = stage.now(animal)
    course = facing + stage.rng.normal(0, 0.6) + 0.9 * stage.sway(time, 0.3) * np.minimum(time, 1)
    free = place + np.cumsum(np.exp(1j * course)) * speed / stage.fps
    path = _fold(free.real) + 1j * _fold(free.imag)
    return path, np.angle(np.gradient(path))


def _fold(coordinate: Curve) -> Curve:
    side = ARENA - 2 * WALL
    return WALL + side - np.abs((coordinate - WALL) % (2 * side) - side)


def _rest(stage: Stage, animal: int, time: Curve | None = None) -> None:
    time = stage.episode(1.5) if time is None else time
    place, facing = stage.now(animal)
    looking = stage.rng.uniform(0, 0.3) * stage.sway(time, 0.8)
    stage.move(animal, time, place, facing + 0.15 * stage.sway(time, 0.2), nod=looking)


def _walk(stage: Stage, animal: int, time: Curve | None = None) -> None:
    time = stage.episode(1.8) if time is None else time
    path, course = _route(stage, animal, time, stage.rng.lognormal(0.2, 0.5))
    stage.move(animal, time, path, course, stretch=1.05, nod=0.1 * stage.sway(time, 1.5))


def _hunch(stage: Stage, animal: int) -> None:
    time = stage.episode(1.5)
    nod = stage.rng.uniform(0, 0.2) * stage.sway(time, 1.5)
    stage.move(animal, time, *stage.now(animal), stretch=stage.rng.uniform(0.74, 0.92), nod=nod)


def _rear(stage: Stage, animal: int) -> None:
    time = stage.episode(1.4)
    vigour = stage.begin(animal, None, "rear", time)
    rise = np.sin(np.pi * time / (time[-1] + time[0])) ** 0.4
    stretch = 1 - (0.22 + 0.3 * vigour) * rise
    stage.move(animal, time, *stage.now(animal), stretch=stretch, nod=0.2 * stage.sway(time, 0.8))


def _groom(stage: Stage, animal: int) -> None:
    time = stage.episode(2.2)
    vigour = stage.begin(animal, None, "selfgroom", time)
    nod = stage.rng.normal(0, 0.3) + (0.12 + 0.4 * vigour) * stage.sway(time, 3.5)
    stage.move(animal, time, *stage.now(animal), stretch=stage.rng.uniform(0.76, 0.9), nod=nod)


def _meet(stage: Stage, agent: int, target: int) -> None:
    """Wait until the target is free, go to it, and do one to three things."""
    wait = stage.cursor[target] - stage.cursor[agent]
    if wait > 0:
        (_walk if wait > 1 else _rest)(stage, agent, np.arange(1, wait + 1) / stage.fps)
    _approach(stage, agent, target)
    for _ in range(stage.rng.integers(1, 4)):
        TOGETHER[stage.rng.integers(len(TOGETHER))](stage, agent, target)
        if stage.rng.uniform() < 0.25:
            agent, target = target, agent


def _approach(stage: Stage, agent: int, target: int) -> None:
    place, goal = stage.now(agent)[0], stage.now(target)[0]
    distance, course = abs(goal - place) - 1, float(np.angle(goal - place))
    if distance < 0.5:
        return
    time = stage.clock(distance / stage.rng.uniform(1.2, 2.8))
    stage.begin(agent, target, "approach", time)
    path = place + np.exp(1j * course) * distance * time / time[-1]
    stage.move(agent, time, path, course + 0.15 * stage.sway(time, 0.7), stretch=1.05)
    _rest(stage, target, time)


def _nose_near(stage: Stage, agent: int, target: int, time: Curve, gap: float, bob: float) -> None:
    """Hold the agent's nose at a distance from the target's flank or rump."""
    goal, facing = stage.now(target)
    spot = goal - np.exp(1j * facing) * stage.rng.uniform(-0.1, 0.5)
    side = np.angle(stage.now(agent)[0] - spot) + 0.3 * stage.sway(time, 0.2)
    path = spot + np.exp(1j * side) * (0.55 + gap)
    stage.move(agent, time, path, side + np.pi, nod=bob * stage.sway(time, 2.5))
    _rest(stage, target, time)


def _sniff(stage: Stage, agent: int, target: int) -> None:
    time = stage.episode(1.6)
    vigour = stage.begin(agent, target, "sniff", time)
    _nose_near(stage, agent, target, time, gap=0.3 * (1 - vigour), bob=0.1 + 0.15 * vigour)


def _linger(stage: Stage, agent: int, target: int) -> None:
    gap, bob = stage.rng.uniform(0.25, 0.7), stage.rng.uniform(0, 0.12)
    _nose_near(stage, agent, target, stage.episode(1.3), gap, bob)


def _attack(stage: Stage, agent: int, target: int) -> None:
    time = stage.episode(1.3)
    force = 0.25 + 0.75 * stage.begin(agent, target, "attack", time)
    path, _ = _route(stage, target, time, 1.2 * force)
    spin = stage.rng.normal(0, 2) * force * time
    side = np.angle(stage.now(agent)[0] - path[0]) + spin
    lunge = 0.6 + 0.16 * force * stage.sway(time, 3)
    flinch = stage.now(target)[1] + spin + 0.6 * force * stage.sway(time, 2)
    stage.move(agent, time, path + np.exp(1j * side) * lunge, side + np.pi, stretch=0.95)
    stage.move(target, time, path, flinch, stretch=0.88, nod=0.5 * force * stage.sway(time, 2))


def _mount(stage: Stage, agent: int, target: int) -> None:
    time = stage.episode(2.0)
    vigour = stage.begin(agent, target, "mount", time)
    goal, facing = stage.now(target)
    askew = facing + stage.rng.normal(0, 0.35)
    behind = 0.75 - 0.35 * vigour + 0.05 * vigour * stage.sway(time, 4)
    stage.move(agent, time, goal - np.exp(1j * askew) * behind, askew, stretch=0.95 - 0.15 * vigour)
    _rest(stage, target, time)


def _chase(stage: Stage, agent: int, target: int) -> None:
    time = stage.episode(1.6)
    speed = 1.8 + 2.2 * stage.begin(agent, target, "chase", time)
    path, course = _route(stage, target, time, speed)
    behind = np.maximum(np.arange(len(time)) - round(1.2 / speed * stage.fps), 0)
    trail = np.where(behind > 0, path[behind], path - 1.2 * np.exp(1j * course))
    stage.move(agent, time, trail, np.angle(path - trail), stretch=1.1)
    stage.move(target, time, path, course, stretch=1.1)


def _scatter(stage: Stage, agent: int, target: int) -> None:
    time = stage.episode(1.0)
    for animal in (agent, target):
        path, course = _route(stage, animal, time, stage.rng.uniform(1.2, 3.2))
        stage.move(animal, time, path, course, stretch=1.1)


# An entry that appears twice is twice as likely.
ALONE: tuple[Callable[[Stage, int], None], ...] = (
    _walk, _walk, _walk, _rest, _rest, _hunch, _rear, _groom,
)  # fmt: skip
TOGETHER: tuple[Callable[[Stage, int, int], None], ...] = (
    _sniff, _sniff, _sniff, _linger, _linger, _attack, _attack, _mount, _chase, _scatter,
)  # fmt: skip
