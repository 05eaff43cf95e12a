"""Device files to epochs."""

from pathlib import Path

from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.sleep.devices.recording import DeviceEpochs

SUFFIXES = (".cwa", ".bin", ".gt3x")


def is_device_file(path: Path) -> bool:
    """Say whether `read_device` is the reader for this file."""
    return path.suffix.lower() in SUFFIXES


def read_device(path: Path, notation: Notation = AS_WRITTEN) -> DeviceEpochs:
    """Read a device's file."""
    from whenwise.sleep.devices import axivity, geneactiv, gt3x, raw

    opener = {".cwa": axivity.open_cwa, ".bin": geneactiv.open_bin, ".gt3x": gt3x.open_gt3x}
    return raw.to_epochs(opener[path.suffix.lower()](path))
