"""Write tables that spreadsheets cannot mistake for formulas, and JSON that any parser reads."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

# Spreadsheets run a cell that starts with one of these; a leading apostrophe keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write `table` as UTF-8 CSV. `read_table` gives the guarded texts back as they were."""
    guarded = table.with_columns(_guard(pl.col(pl.String, pl.Categorical, pl.Enum).cast(str)))
    names = pl.DataFrame({"name": table.columns}, {"name": pl.String})
    guarded.columns = names.select(_guard(pl.col("name"))).to_series().to_list()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        guarded.write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%S")


def _guard(text: pl.Expr) -> pl.Expr:
    guarded = text.str.replace(f"^({_FORMULA})", "'${1}")
    return pl.when(text.str.contains(_PLAIN_NUMBER)).then(text).otherwise(guarded)


def unguard(text: pl.Expr) -> pl.Expr:
    """Undo the guard of `write_csv`."""
    return text.str.replace(f"^'({_FORMULA})", "${1}")


def write_json(data: object, path: Path) -> None:
    """Write `data` as indented JSON."""
    text = json.dumps(to_plain(data), indent=2, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def to_plain(value: Any) -> Any:
    """`value` in JSON's own types: arrays and tables become lists, NaN and infinity null."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    elif isinstance(value, pl.DataFrame):
        value = value.to_dicts()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)
