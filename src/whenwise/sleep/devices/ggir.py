"""The time series that GGIR's part 5 exports (`meta/ms5.outraw`).

Its part 2 export (`meta/csv`) has the columns of an ordinary epoch table, and is read as one.
"""

from dataclasses import replace

import numpy as np

from whenwise.core.columns import find_column
from whenwise.core.options import Notation
from whenwise.core.text import count_named
from whenwise.sleep.devices.grid import on_grid
from whenwise.sleep.devices.limits import no_samples
from whenwise.sleep.devices.recording import DeviceEpochs
from whenwise.sleep.devices.text_table import TextTable, read_numbers

COLUMNS = ("timenum", "angle", "ACC", "invalidepoch")


def header_line(table: TextTable) -> int | None:
    """Return which line names the columns of GGIR's time series, if one does."""
    named = (count_named(row, COLUMNS) == len(COLUMNS) for row in table.rows)
    return next((line for line, found in enumerate(named) if found), None)


def read_ggir(table: TextTable, line: int, notation: Notation) -> DeviceEpochs:
    """Read the angle and the acceleration. Epochs that GGIR found invalid count as non-wear."""
    header = table.rows[line]
    columns = {name: header.index(find_column(header, name) or name) for name in COLUMNS}
    batches = [read_numbers(batch, COLUMNS, notation) for batch in table.batches(line + 1, columns)]
    if not batches:
        raise no_samples()
    time, anglez, milli_g, invalid = np.hstack(batches)
    signals = {"anglez": anglez, "enmo": milli_g / 1000, "invalid": invalid}
    epochs = on_grid(time, signals, {"device": "GGIR time series"})
    return replace(
        epochs,
        signals={name: epochs.signals[name] for name in ("anglez", "enmo")},
        nonwear=epochs.signals["invalid"] > 0,
        utc_offset=0,
    )
