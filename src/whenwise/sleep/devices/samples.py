"""The stream of raw samples that every reader gives, a few megabytes at a time.

Devices write *blocks*: runs of evenly spaced samples under one timestamp. Times are seconds since
1970 on the device's own clock.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 4 << 20
USUAL_RANGE_G = 8


class Pause(IntEnum):
    """What a gap before a block means, if there is one."""

    LOST = 0  # nothing is known of that time
    UNEXPLAINED = 1  # the device can sleep, but the file does not say that it did
    IDLE = 2  # the device lay still and stopped sampling, to save its battery


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive blocks of one file. All arrays but `xyz` have one value for each block.

    Attributes:
        start: The time of each block's first sample.
        count: Its number of samples.
        step_s: The time from one sample to the next.
        xyz: Acceleration in g, of shape (3, all samples).
        damaged: The number of blocks that were left out.
    """

    start: NDArray[np.float64]
    count: NDArray[np.int64]
    step_s: float
    xyz: NDArray[np.float32]
    temperature: NDArray[np.float64] | None = None
    light: NDArray[np.float64] | None = None
    pause: NDArray[np.int64] | None = None
    damaged: int = 0

    @classmethod
    def lost(cls, damaged: int) -> "Chunk":
        """A stretch of a file in which nothing could be read."""
        nothing = np.empty((3, 0), np.float32)
        return cls(np.empty(0), np.empty(0, np.int64), 1.0, nothing, damaged=damaged)

    @classmethod
    def marker(cls, time: float, pause: Pause) -> "Chunk":
        """A moment without a sample that belongs to the recording, as the end of a last pause."""
        nothing = np.empty((3, 0), np.float32)
        return cls(np.array([time]), np.array([0]), 1.0, nothing, pause=np.array([pause]))

    def __len__(self) -> int:
        return len(self.start)

    @property
    def end(self) -> NDArray[np.float64]:
        """When the sample after each block's last one is due."""
        return self.start + self.count * self.step_s

    def only(self, keep: NDArray[np.bool_]) -> "Chunk":
        """Return the blocks to keep, counting the others as damaged."""
        if keep.all():
            return self
        return replace(
            self,
            start=self.start[keep],
            count=self.count[keep],
            xyz=np.compress(np.repeat(keep, self.count), self.xyz, axis=1),
            temperature=None if self.temperature is None else self.temperature[keep],
            light=None if self.light is None else self.light[keep],
            pause=None if self.pause is None else self.pause[keep],
            damaged=self.damaged + int((~keep).sum()),
        )


@dataclass(frozen=True)
class RawRecording:
    """An opened file of raw samples.

    Attributes:
        chunks: Each call reads the file anew, in order of time.
        utc_offset: Seconds by which the times are ahead of UTC, where each timestamp says so.
        stated_offset: The same according to a header, which may leave out summer time.
    """

    device: str
    rate_hz: float
    chunks: Callable[[], Iterator[Chunk]]
    range_g: float = USUAL_RANGE_G
    serial: str | None = None
    utc_offset: int | None = None
    stated_offset: int | None = None


def in_order(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Leave out blocks whose time is out of line, so that a wrong timestamp costs one block."""
    latest = -np.inf
    for chunk, following in _with_following_time(chunks):
        before, after = np.r_[latest, chunk.start][:-1], np.r_[chunk.start, following][1:]
        stray = (before < after) & (chunk.start > after)
        reached = np.maximum.accumulate(np.r_[latest, np.where(stray, -np.inf, chunk.start)])
        latest = reached[-1]
        yield chunk.only(~stray & (chunk.start > reached[:-1]))


def _with_following_time(chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, float]]:
    """Pair each chunk with the time of the next block in the file."""
    waiting = None
    for chunk in chunks:
        if not len(chunk):
            yield chunk, np.inf
            continue
        if waiting is not None:
            yield waiting, chunk.start[0]
        waiting = chunk
    if waiting is not None:
        yield waiting, np.inf
