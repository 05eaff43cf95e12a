"""From the files that watches and their makers' programs write, to epochs.

Each reader of raw samples gives a `RawRecording`, which `raw.to_epochs` calibrates and measures.
Readers of counts give epochs directly. Compiled code loads only when raw samples are read.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from whenwise.core.errors import InputError, listing
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.tables import PARQUET_SUFFIXES, TEXT_SUFFIXES
from whenwise.sleep.devices import actilife, ggir, xyz_table
from whenwise.sleep.devices.recording import DeviceEpochs
from whenwise.sleep.devices.samples import RawRecording
from whenwise.sleep.devices.text_table import TextTable

__all__ = ["SUFFIXES", "DeviceEpochs", "is_device_file", "read_device"]

# For each suffix that only a device writes, the module and the function that open it.
_OPENERS = {
    ".cwa": ("axivity", "open_cwa"),
    ".bin": ("geneactiv", "open_bin"),
    ".gt3x": ("gt3x", "open_gt3x"),
    ".agd": ("agd", "read_agd"),
}
SUFFIXES = tuple(_OPENERS)

Opener = Callable[[Notation], RawRecording | DeviceEpochs]


def is_device_file(path: Path) -> bool:
    """Say whether a file is a device's own, an ActiLife or GGIR export, or a table of samples."""
    return path.suffix.lower() in SUFFIXES or _table_opener(path) is not None


def read_device(path: Path, notation: Notation = AS_WRITTEN) -> DeviceEpochs:
    """Read any such file into epochs."""
    try:
        opened = open_device(path, notation)
        if isinstance(opened, DeviceEpochs):
            return opened
        from whenwise.sleep.devices.raw import to_epochs

        return to_epochs(opened)
    except InputError as error:
        raise InputError(error.cause, error.remedy, path) from error.__cause__


def open_device(path: Path, notation: Notation = AS_WRITTEN) -> RawRecording | DeviceEpochs:
    """Open a file's raw samples, or read its epochs if that is all it has."""
    if path.suffix.lower() in SUFFIXES:
        module, function = _OPENERS[path.suffix.lower()]
        return getattr(import_module(f"{__name__}.{module}"), function)(path)
    if opener := _table_opener(path):
        return opener(notation)
    raise InputError(
        "It is not a device's file",
        f"Give {listing(SUFFIXES)} files, ActiLife's CSV, or a table of time, x, y and z",
    )


def _table_opener(path: Path) -> Opener | None:
    """Tell a table's kind from its first lines."""
    batches = None
    if path.suffix.lower() in PARQUET_SUFFIXES:
        batches = xyz_table.parquet_batches(path)
    elif path.name.lower().endswith(TEXT_SUFFIXES) and (table := TextTable.open(path)):
        if actilife.is_actilife(table):
            return partial(actilife.open_actilife, table)
        if (line := ggir.header_line(table)) is not None:
            return partial(ggir.read_ggir, table, line)
        batches = xyz_table.text_batches(table)
    return partial(xyz_table.open_table, batches) if batches else None
