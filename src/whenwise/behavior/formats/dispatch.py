"""Choose the reader for a file by what it holds."""

from __future__ import annotations

import unicodedata
from pathlib import Path

from whenwise.behavior.formats import annotators, boris, bout_table, deeplabcut, mabe
from whenwise.behavior.formats.hdf import open_hdf, refuse_huge
from whenwise.behavior.formats.points import Points
from whenwise.behavior.formats.scoring import Scoring
from whenwise.behavior.reading.names import name_key
from whenwise.core.errors import InputError, listing
from whenwise.core.options import Notation
from whenwise.core.tables import EXCEL_SUFFIXES, PARQUET_SUFFIXES, TABLE_SUFFIXES
from whenwise.core.text import find_separator, read_text, split_rows

HDF_SUFFIXES = (".h5", ".hdf5", ".nwb")
POSE_SUFFIXES = (*HDF_SUFFIXES, ".slp", ".parquet", ".csv", ".csv.gz")
LABEL_SUFFIXES = (*TABLE_SUFFIXES, ".boris", ".boris.gz", ".annot")

_HEAD_BYTES = 2**16
_SIDE_COLUMNS = frozenset(map(name_key, (*bout_table.ACTION, *bout_table.VIDEO, "means")))


def read_points(path: Path) -> Points:
    """Read a pose file of any format."""
    try:
        return _read_points(path)
    except InputError:
        suffix = path.suffix.lower()
        if suffix == ".boris" or (suffix in LABEL_SUFFIXES and content_of(path) == "labels"):
            raise InputError("It holds labels, not poses", "Give it as --labels") from None
        raise


def _read_points(path: Path) -> Points:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return mabe.read_tracking(path)
    if suffix in (*HDF_SUFFIXES, ".slp"):
        return _read_hdf(path)
    if suffix in (".csv", ".gz", ".tsv", ".txt"):
        return deeplabcut.read_csv(path)
    raise InputError("This is not a pose file", f"Give one of {listing(POSE_SUFFIXES)}")


def _read_hdf(path: Path) -> Points:
    from whenwise.behavior.formats import nwb, sleap  # they load h5py

    with open_hdf(path) as file:
        if "nwb_version" in file.attrs:
            return nwb.read_nwb(file)
        if sleap.is_analysis(file):
            return sleap.read_analysis(file)
        if "instances" not in file:
            return deeplabcut.read_hdf(file)
        for table in sleap.PROJECT_TABLES:
            refuse_huge(file[table])
    return sleap.read_project(path)


def read_scorings(path: Path, notation: Notation) -> list[Scoring]:
    """Read a label file of any format, which may cover several videos."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return bout_table.read_bout_table(path, notation)
    if path.suffix.lower() in EXCEL_SUFFIXES:
        rows = _sheet_rows(path)
    else:
        text = unicodedata.normalize("NFC", read_text(path)).replace("\xa0", " ")
        if path.name.lower().endswith((".boris", ".boris.gz")):
            return boris.read_project(path, text)
        if annotators.is_bento(text):
            return [annotators.read_bento(path, text)]
        if annotators.is_caltech(text):
            return [annotators.read_caltech(path, text)]
        rows = split_rows(text, find_separator(text), most=None)
    header = boris.header_position(rows)
    if header is None:
        return bout_table.read_bout_table(path, notation)
    return boris.read_export(path, rows, header)


def _sheet_rows(path: Path) -> list[list[str]]:
    import fastexcel

    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, dtypes="string")
    return [list(row) for row in sheet.to_polars().fill_null("").iter_rows()]


def content_of(path: Path) -> str:
    """Tell from a table's top whether it holds "poses", "labels" or "other" facts on videos.

    Labs keep all three in one folder. The answer is empty for a file that is none of them.
    """
    if path.suffix.lower() == ".parquet":
        cells = set(map(name_key, mabe.column_names(path)))
    else:
        with path.open("rb") as file:
            top = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
        if annotators.is_caltech(top) or annotators.is_bento(top):
            return "labels"
        rows = split_rows(top, find_separator(top))
        if deeplabcut.has_header(rows):
            return "poses"
        cells = {name_key(cell) for row in rows for cell in row}
    if "bodypart" in cells:
        return "poses"
    if cells.intersection(bout_table.ACTION) and "means" not in cells:
        return "labels"
    return "other" if cells & _SIDE_COLUMNS or path.suffix.lower() == ".txt" else ""
