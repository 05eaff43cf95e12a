"""Training recordings, read once and then kept where they cost little memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from whenwise.core.checkpoints import fingerprint
from whenwise.sleep.series import Series

# The shelf is sent to a worker with each task, so only a small study stays in memory.
MOST_BYTES_HELD = 32 * 2**20


@dataclass
class Shelf(Sequence[Series]):
    """A list of series whose signals, past the first few, wait in files in ``folder``."""

    folder: Path
    _entries: list[tuple[Series, str | None]] = field(default_factory=list)
    _bytes_seen: int = 0

    def add(self, series: Series) -> None:
        """Put a series at the end."""
        self._bytes_seen += sum(values.nbytes for values in series.signals.values())
        if self._bytes_seen <= MOST_BYTES_HELD:
            self._entries.append((series, None))
            return
        # Named by content, so that a resumed run never takes changed data for the same.
        name = f"{fingerprint(dict(series.signals))}.npz"
        arrays: dict[str, Any] = dict(series.signals)
        self.folder.mkdir(exist_ok=True)
        np.savez(self.folder / name, **arrays)
        self._entries.append((replace(series, signals={}), name))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, position: Any) -> Any:
        series, name = self._entries[position]
        if name is None:
            return series
        with np.load(self.folder / name) as signals:
            return replace(series, signals=dict(signals))
