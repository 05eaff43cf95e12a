"""Reports: a page is sections of plain blocks, rendered to one HTML file that needs nothing else.

All text is escaped, except in an `Html` block.
"""

from __future__ import annotations

import base64
import io
import json
import math
import platform
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from whenwise import __version__
from whenwise.core.errors import listing
from whenwise.core.export import to_plain
from whenwise.core.store import library_versions

if TYPE_CHECKING:
    import jinja2
    from matplotlib.figure import Figure

RASTER_DPI = 130
CSS_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Tiles:
    """A few headline figures, each under its label."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """The first `limit` rows of a table. A long one gets a search box; headers sort it."""

    frame: pl.DataFrame
    caption: str = ""
    limit: int = 200

    def cells(self) -> list[list[str]]:
        """The rows shown, as text."""
        columns = [format_column(column) for column in self.frame.head(self.limit)]
        return [list(row) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Plot:
    """A drawn figure. It is plain text, so a worker can draw it and send it back."""

    uri: str
    caption: str
    width: int

    @classmethod
    def of(cls, figure: Figure, caption: str, raster: bool = False) -> Plot:
        """Draw as SVG, or with `raster` as PNG, which is smaller for thousands of marks."""
        from matplotlib import rc_context

        image = io.BytesIO()
        with warnings.catch_warnings(), rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a script that the font lacks
            if raster:
                figure.savefig(image, format="png", dpi=RASTER_DPI, metadata={"Software": None})
            else:
                figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        kind = "png" if raster else "svg+xml"
        uri = f"data:image/{kind};base64,{base64.b64encode(image.getvalue()).decode()}"
        return cls(uri, caption, round(figure.get_figwidth() * CSS_PIXELS_PER_INCH))


@dataclass(frozen=True)
class Html:
    """Our own markup, inserted as it is. Users' text may enter it only through `embed_json`."""

    markup: str


@dataclass(frozen=True)
class Section:
    """A heading and its blocks; a plain string is a paragraph. A `folded` one starts closed."""

    title: str
    blocks: Sequence[str | Bullets | Tiles | Table | Plot | Html | Section]
    folded: bool = False


Block = str | Bullets | Tiles | Table | Plot | Html | Section


@dataclass(frozen=True)
class Page:
    """A report: the conclusion (`lead`), then what needs `attention`, then the evidence."""

    title: str
    lead: Sequence[str]
    attention: Sequence[str] = ()
    sections: Sequence[Section] = ()

    def leading_with(self, warning: str, section: Section) -> Page:
        """The same page with one more warning, and its section first."""
        return replace(
            self, attention=[warning, *self.attention], sections=[section, *self.sections]
        )

    def render(self) -> str:
        """The whole HTML file."""
        return _templates().get_template("report.html").render(page=self, version=__version__)


def render_summary(found: Sequence[str], attention: Sequence[str]) -> str:
    """A result's summary for a notebook."""
    return _templates().get_template("summary.html").render(found=found, attention=attention)


def embed_json(data: object) -> str:
    """JSON that is safe inside a script element."""
    return json.dumps(to_plain(data), separators=(",", ":")).replace("<", "\\u003c")


def software_sentence(libraries: Sequence[str], seed: int) -> str:
    """The end of a methods paragraph: the versions of the `libraries` that ran, and the seed."""
    versions = library_versions()
    used = [f"{name} {versions[name.lower()]}" for name in libraries if name.lower() in versions]
    software = listing([f"Python {platform.python_version()}", *used])
    return f"The analysis used whenwise {__version__} with {software}, and random seed {seed}."


def format_column(column: pl.Series) -> list[str]:
    """A column's cells as a reader wants them, with one number of decimals throughout."""
    decimals = 0
    if column.dtype.is_float():
        sizes = column.filter(column.is_finite()).abs()
        if (sizes != sizes.floor()).any():
            largest = max(sizes)
            decimals = 3 if largest < 10 else 1 if largest < 1000 else 0
    return [_format_cell(value, decimals) for value in column]


def _format_cell(value: object, decimals: int) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z,.{decimals}f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return f"{value:,}" if isinstance(value, int) and abs(value) >= 10_000 else str(value)


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("whenwise.core"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
