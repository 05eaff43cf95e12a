"""Read HDF5 files from strangers: no code is run, and no other file is opened."""

from __future__ import annotations

import pickletools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.formats.points import MOST_POSITIONS
from whenwise.core.errors import InputError

if TYPE_CHECKING:
    import h5py

MOST_BYTES = MOST_POSITIONS * 3 * 8
MOST_NAMES = 100_000

_SCALARS = ("INT", "LONG", "LONG1", "UNICODE", "UNICODE8", "STRING", "INT1", "INT2", "NONE")
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@contextmanager
def open_hdf(path: Path) -> Iterator[h5py.File]:
    """Open a self-contained HDF5 file, and turn the library's errors into plain ones."""
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            _refuse_outside_data(file)
            yield file
    except (OSError, KeyError) as error:
        raise InputError(
            "The file is damaged, cut short, or not the HDF5 file that its name says",
            "Copy it again, or export the poses as CSV",
        ) from error


def _refuse_outside_data(file: h5py.File) -> None:
    import h5py

    def leads_outside(name: str, link: object) -> bool | None:
        if not isinstance(link, h5py.HardLink):
            return isinstance(link, h5py.ExternalLink) or None
        item = file[name]
        return (isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)) or None

    if file.visititems_links(leads_outside):
        raise InputError(
            "The file keeps data in other files, which are not opened",
            "Export it as one self-contained file",
        )


def refuse_huge(dataset: h5py.Dataset) -> None:
    """Refuse a dataset that would expand past the size limit, however small its file."""
    if dataset.nbytes > MOST_BYTES:
        raise InputError(
            f"It holds an array of {dataset.nbytes / 1e9:,.0f} GB, "
            f"and the limit is {MOST_BYTES / 1e9:.1f} GB",
            "Check the file, or split the video",
        )


def read_array(dataset: h5py.Dataset) -> NDArray[Any]:
    """Read a whole dataset that is within the size limit."""
    refuse_huge(dataset)
    return np.asarray(dataset[()])


def as_text(value: object) -> str:
    """Give the text of a string attribute or cell."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_texts(dataset: h5py.Dataset) -> list[str]:
    """Read a dataset of names."""
    if dataset.size > MOST_NAMES:
        raise InputError(f"It lists over {MOST_NAMES:,} names", "Check the file")
    return [as_text(value) for value in read_array(dataset).ravel()]


def plain_containers(pickled: bytes) -> Any:
    """Rebuild nested lists of names and numbers from an attribute that pandas pickled.

    The instructions are only listed, never run: any that is not about a list, a tuple, a string
    or an integer is refused.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    try:
        for instruction, argument, _ in pickletools.genops(pickled):
            name = instruction.name.replace("SHORT_", "").replace("LONG_", "").replace("BIN", "")
            _follow(name, argument, stack, marks, memo)
        return stack.pop()
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(
            "Its column names are stored as Python objects, which could run code when read",
            "Export the poses as CSV",
        ) from error


def _follow(
    name: str, argument: object, stack: list[Any], marks: list[int], memo: dict[Any, Any]
) -> None:
    def take(start: int) -> list[Any]:
        taken, stack[start:] = stack[start:], []
        return taken

    if name in _SCALARS:
        stack.append(argument)
    elif name == "MARK":
        marks.append(len(stack))
    elif name in ("LIST", "TUPLE"):
        stack.append(take(marks.pop()))
    elif name == "EMPTY_LIST" or name in _TUPLE_SIZES:
        stack.append(take(len(stack) - _TUPLE_SIZES.get(name, 0)))
    elif name in ("APPEND", "APPENDS"):
        items = take(marks.pop() if name == "APPENDS" else len(stack) - 1)
        stack[-1].extend(items)
    elif name in ("PUT", "MEMOIZE"):
        memo[len(memo) if argument is None else argument] = stack[-1]
    elif name == "GET":
        stack.append(memo[argument])
    elif name not in ("PROTO", "FRAME", "STOP"):
        raise ValueError(name)
