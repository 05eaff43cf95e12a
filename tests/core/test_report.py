import json

import polars as pl

from whenwise.core.errors import attempt
from whenwise.core.plots import new_figure, plain
from whenwise.core.report import (
    Bullets,
    Page,
    Plot,
    Section,
    Table,
    Tiles,
    embed_json,
    format_column,
)
from whenwise.core.result import Check

HOSTILE = '</script><img src=x onerror="alert(1)"> $\\frac$'


def test_users_text_stays_text_in_every_block():
    figure, axes = new_figure()
    axes.set_title(plain(HOSTILE, longest=99))
    table = Table(pl.DataFrame({HOSTILE: [HOSTILE]}), HOSTILE)
    blocks = [
        HOSTILE,
        Bullets([HOSTILE]),
        Tiles({HOSTILE: HOSTILE}),
        table,
        Plot.of(figure, HOSTILE),
    ]
    html = Page(HOSTILE, [HOSTILE], [HOSTILE], [Section(HOSTILE, blocks)]).render()
    for markup in (html, Check([HOSTILE], [HOSTILE])._repr_html_()):
        assert "<img src=x" not in markup
        assert "&lt;img src=x" in markup
    assert "<" not in embed_json([HOSTILE])
    assert json.loads(embed_json([HOSTILE])) == [HOSTILE]


def test_a_column_has_one_number_of_decimals():
    assert format_column(pl.Series([0.71234, None, -0.00001])) == ["0.712", "–", "0.000"]
    assert format_column(pl.Series([480.25, 7.0])) == ["480.2", "7.0"]


def test_a_failure_is_listed_without_the_text_of_a_librarys_error(tmp_path):
    failure = attempt(int, "Smith, born 1950", "b.csv")
    Check(["Done."], failures=[failure]).save(tmp_path)
    for name in ("failures.csv", "report.html"):
        assert "b.csv" in (tmp_path / name).read_text()
        assert "Smith" not in (tmp_path / name).read_text()
