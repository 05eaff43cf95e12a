"""Remember finished tasks, so that a killed command goes on where it stopped."""

import hashlib
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib

from whenwise import __version__
from whenwise.core.files import RECORD_NAME, walk
from whenwise.core.options import Deadline


class Checkpoints:
    """Task results in `folder`, found again only by the same task on the same input files."""

    def __init__(self, folder: Path, inputs: Iterable[Path]) -> None:
        self._memory = joblib.Memory(folder, verbose=0).cache(_kept, ignore=["result"])
        files = [file for path in inputs for file in _files_of(path)]
        stamps = [(str(file), *_stamp(file)) for file in files if file.exists()]
        # The inode ties results to this very folder, so one copied from elsewhere is never read.
        self._origin = fingerprint((__version__, folder.stat().st_ino, stamps))

    def keys(self, work: object, items: Iterable[object]) -> list[str]:
        """One key for each item, which changes with the inputs, the work and its options."""
        task = fingerprint((self._origin, work))
        return [fingerprint((task, item)) for item in items]

    def __contains__(self, key: str) -> bool:
        return bool(self._memory.check_call_in_cache(key, None))

    def load(self, key: str) -> tuple[Any] | None:
        """The result kept under `key` as a tuple of one, or None if its file is damaged."""
        return self._memory(key, None)

    def save(self, key: str, result: object) -> None:
        """Keep `result`; joblib writes it under another name first, so a kill leaves no half."""
        self._memory.call(key, (result,))


def _kept(key: str, result: object) -> object:
    return result


def _files_of(path: Path) -> list[Path]:
    # `walk` passes over earlier results, such as a model; their record changes when they do.
    return [*walk(path), path / RECORD_NAME] if path.is_dir() else [path]


def _stamp(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fingerprint(value: object) -> str:
    """A hash of any picklable value that is the same in another process."""
    digest = _Digest()
    pickler = _StablePickler(digest, protocol=5)
    pickler.fast = True  # equal values must hash alike whether or not they are one object
    pickler.dump(value)
    return digest.hash.hexdigest()


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> None:
        self.hash.update(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class _StablePickler(pickle.Pickler):
    def persistent_id(self, obj: object) -> object:
        if isinstance(obj, Deadline):
            return ("deadline", obj.seconds)  # its end moves with every start
        if isinstance(obj, set | frozenset):
            return sorted(map(repr, obj))  # the order of a set differs between processes
        return None
