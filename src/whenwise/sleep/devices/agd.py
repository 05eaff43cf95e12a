"""ActiGraph `.agd` files: SQLite databases with a table of `settings` and one of counts, `data`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from whenwise.core.errors import InputError
from whenwise.sleep.devices.grid import on_grid, vector_magnitude
from whenwise.sleep.devices.headers import header_number
from whenwise.sleep.devices.limits import no_samples
from whenwise.sleep.devices.recording import DeviceEpochs
from whenwise.sleep.devices.times import SECONDS_FROM_YEAR_1_TO_1970, TICKS_PER_SECOND

AXES = ("axis1", "axis2", "axis3")
BATCH_ROWS = 1 << 16


def read_agd(path: Path) -> DeviceEpochs:
    """Read the counts, and the light if it was recorded."""
    try:
        # As immutable, SQLite leaves no journal or lock beside the user's file.
        address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            settings, columns = _read_tables(database)
    except (sqlite3.Error, ValueError) as error:
        raise InputError(
            "It is damaged, or is not an ActiGraph .agd database", "Export it from ActiLife again"
        ) from error
    known = {name: values for name, values in columns.items() if np.isfinite(values).any()}
    if "axis1" not in known:
        raise no_samples()
    activity, counts = vector_magnitude(np.array([known[axis] for axis in AXES if axis in known]))
    light = {"light": known["lux"]} if "lux" in known and known["lux"].any() else {}
    facts = {
        "device": f"ActiGraph {settings.get('devicename', '')}".strip(),
        "serial": settings.get("deviceserial"),
        "counts": counts,
    }
    time = columns["datatimestamp"] / TICKS_PER_SECOND - SECONDS_FROM_YEAR_1_TO_1970
    epoch_s = round(header_number(settings, "epochlength", default=0))
    return on_grid(time, {"activity": activity, **light}, facts, epoch_s)


def _read_tables(database: sqlite3.Connection) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    # A view could make rows without end, so only stored tables will do.
    tables = database.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'table'")
    if not {("settings",), ("data",)} <= set(tables):
        raise sqlite3.DatabaseError
    pairs = database.execute("SELECT settingName, settingValue FROM settings")
    settings = {str(name).lower(): str(value) for name, value in pairs}
    present = {row[1].lower() for row in database.execute("PRAGMA table_info(data)")}
    names = ["datatimestamp", *(name for name in (*AXES, "lux") if name in present)]
    rows = database.execute(f"SELECT {', '.join(names)} FROM data")
    batches = [
        np.array(batch, np.float64) for batch in iter(lambda: rows.fetchmany(BATCH_ROWS), [])
    ]
    values = np.concatenate([np.empty((0, len(names))), *batches])
    return settings, dict(zip(names, values.T, strict=True))
