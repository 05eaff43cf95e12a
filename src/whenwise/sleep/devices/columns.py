"""The names that exports give to the columns for time and acceleration."""

import re
from collections.abc import Sequence

from whenwise.core.columns import find_column, fold_name

TIME_NAMES = ("timestamp", "date_time", "header_timestamp", "time", "epoch", "t")
_UNIT = re.compile(r"[(\[].*[)\]]$|[-.]")
_AXIS = re.compile(r"(?:a|acc|accel|acceleration|accelerometer)?([xyz])(?:axis)?(?:acc\w*|m?g)?")


def time_columns(header: Sequence[str]) -> dict[str, int]:
    """Return where `time` stands, and `date` if that has its own column; empty without a time."""
    names = [_UNIT.sub("", name) for name in header]
    time = find_column(names, *TIME_NAMES)
    if time is None:
        return {}
    date = find_column(names, "date") if fold_name(time) in ("time", "epoch") else None
    return {"time": names.index(time)} | ({} if date is None else {"date": names.index(date)})


def axis_columns(header: Sequence[str]) -> dict[str, int]:
    """Return where `x`, `y` and `z` stand; empty unless each does so once."""
    found = [(_AXIS.fullmatch(fold_name(_UNIT.sub("", name))), n) for n, name in enumerate(header)]
    axes = sorted((axis[1], n) for axis, n in found if axis)
    return dict(axes) if [axis for axis, _ in axes] == ["x", "y", "z"] else {}
