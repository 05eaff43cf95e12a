import gzip
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from whenwise import InputError, Notation
from whenwise.core.cells import numbers, refuse_mixed
from whenwise.core.columns import find_column, require_columns
from whenwise.core.export import write_csv
from whenwise.core.tables import read_table
from whenwise.core.text import read_text

CLEAN = """\
id,site,age,dose,treated
007,Zürich,61,1234.5,true
008,"Basel, old town",,0.123456789012,false
010,Genève,45,-2.5,true
"""
TABLE = pl.DataFrame(
    {
        "id": ["007", "008", "010"],
        "site": ["Zürich", "Basel, old town", "Genève"],
        "age": [61, None, 45],
        "dose": [1234.5, 0.123456789012, -2.5],
        "treated": [True, False, True],
    }
)
GERMAN = """\
id;site;age;dose;treated
007;Zürich;61;1.234,5;TRUE
008;Basel, old town;NA;0,123456789012;False
010;Genève;45;−2,5;true
"""
SAVED = {
    "clean": CLEAN.encode(),
    "decimal commas": GERMAN.encode(),
    "tabs": GERMAN.replace(";", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "title": f"Trial export,,,,\nSaved,2024-01-31\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("true\n", "true\n\n,,,,\n  \n").encode(),
    "spaces": CLEAN.replace(",", ", ").replace(",  old", ", old").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "n/a": CLEAN.replace(",,", ",n/a,").encode(),
    "dash": CLEAN.replace(",,", ",-,").encode(),
    "totals": f"{CLEAN}Total,,106,1232.1,\n".encode(),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize("saved", SAVED)
def test_files_as_people_save_them_read_like_the_clean_one(read, saved):
    assert_frame_equal(read(SAVED[saved]), TABLE, check_exact=True)


def test_gzip_and_parquet(read, tmp_path):
    TABLE.write_parquet(tmp_path / "t [1].parquet")
    assert_frame_equal(read(gzip.compress(CLEAN.encode()), "t.CSV.GZ"), TABLE)
    assert_frame_equal(read_table(tmp_path / "t [1].parquet"), TABLE)


@pytest.mark.parametrize("top", [0, 3])
def test_excel_finds_its_sheet_and_header(tmp_path, top):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("notes").write_row(0, 0, ["Read", "me"])
        sheet = book.add_worksheet("data")
        sheet.write(top, 1, "A title")
        for n, row in enumerate([TABLE.columns, *TABLE.rows()]):
            sheet.write_row(top + 2 + n, 1, row)
    table = read_table(tmp_path / "t.xlsx", expect=["age"])
    assert_frame_equal(table, TABLE, check_dtypes=False, check_exact=True)


@pytest.mark.parametrize(("suffix", "writer"), [("sav", "sav"), ("dta", "dta"), ("xpt", "xport")])
def test_spss_stata_and_sas(tmp_path, suffix, writer):
    expected = TABLE.drop("treated").with_columns(site=pl.Series(["a", "b", "c"]))
    getattr(pyreadstat, f"write_{writer}")(
        pd.DataFrame(expected.to_dict()), tmp_path / f"t.{suffix}"
    )
    assert_frame_equal(read_table(tmp_path / f"t.{suffix}"), expected, check_dtypes=False)


def test_codes_become_their_labels_where_all_have_one(tmp_path):
    labels = {"pain": {0: "none at all"}, "status": {0: "dead", 1: "alive"}}
    frame = pd.DataFrame({"pain": [0, 7], "status": [1, 0]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    assert read_table(tmp_path / "t.sav").rows() == [(0, "alive"), (7, "dead")]


def test_pandas_tables_keep_gaps_categories_and_a_named_index():
    frame = pd.DataFrame(
        {
            "age": pd.array([61, None], "Int64"),
            "dose": [np.nan, 2.5],
            "stage": pd.Categorical([1, 2]),
        },
        index=pd.Index(["a", "b"], name="id"),
    )
    assert read_table(frame).rows() == [("a", 61, None, "1"), ("b", None, 2.5, "2")]


def test_ids_stay_text_even_after_passing_through_floats(read):
    assert read("ID,x\n1,1\n20,2\n", text=["id"])["ID"].to_list() == ["1", "20"]
    assert read_table(pl.DataFrame({"id": [1.0, 20.0]}), text=["id"])["id"].to_list() == ["1", "20"]


def test_a_comma_that_could_mean_either_needs_the_option_or_another_column(read):
    unclear = "a;b\n1,234;1\n2,500;2\n"
    with pytest.raises(InputError, match=r"column 'a'.*--decimal"):
        numbers(read(unclear)["a"])
    with pytest.raises(InputError, match="--decimal"):
        refuse_mixed(read(unclear)["a"])
    assert read(unclear, notation=Notation(decimal="comma"))["a"][0] == 1.234
    assert read(unclear, notation=Notation(decimal="point"))["a"][0] == 1234
    assert read("a;b\n1,234;1,5\n")["a"][0] == 1.234
    assert read("a;b\n1,234;1.5\n")["a"][0] == 1234
    assert read("a;b\n1.234;1,5\n")["a"][0] == 1234


def test_numbers_never_turn_silently_into_categories(read):
    spoilt = "crp,x\n7,1\n<5,2\n12.5,-99\n"
    for complain in (refuse_mixed, numbers):
        with pytest.raises(InputError, match=r"'crp'.*'<5'.*--missing"):
            complain(read(spoilt)["crp"])
    settled = read(spoilt, notation=Notation(missing=("<5", "-99")))
    assert settled.rows() == [(7, 1), (None, 2), (12.5, None)]
    with pytest.raises(InputError, match="should hold numbers"):
        refuse_mixed(pl.Series("weight", [f"{n} kg" for n in range(50, 90)]))
    refuse_mixed(pl.Series("age", ["<=20", "20-40", ">40"]))


def test_none_is_an_answer_among_words(read):
    assert read("drug,x\nNone,1\naspirin,None\n").rows() == [("None", 1), ("aspirin", None)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "no rows"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,a\n1,2\n", "More than one column"),
        ("t.csv", "a,b,c\n1,2,3\n4,5,6\nSmith,Jo,7,8\n", "more cells"),
        ("t.csv", "a,b\n" + "1,2\n" * 300 + "Smith,1,2\n", "cannot be read"),
        ("t.xlsx", "Smith", "cannot be read"),
        ("t.parquet", "Smith", "cannot be read"),
        ("t.sav", "Smith", "cannot be read"),
        ("t.csv.gz", "Smith", "archive is damaged"),
    ],
    ids=range(9),
)
def test_bad_files_are_named_and_their_rows_are_not(read, name, content, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(content, name)
    assert name in str(raised.value)
    assert "Smith" not in str(raised.value)


def test_an_archive_that_expands_enormously_is_refused(read):
    with pytest.raises(InputError, match="unpacks to over"):
        read(gzip.compress(b"0" * 2**20) * 200, "t.csv.gz")


def test_columns_are_found_in_any_case_and_absent_ones_named():
    table = pl.DataFrame({"Series ID": [1], "efs_time": [2]})
    assert find_column(table, "id", "series_id") == "Series ID"
    assert require_columns(table, ["series_id"], "t").columns == ["series_id", "efs_time"]
    with pytest.raises(InputError, match=r"t: .*'efs_tim'.*nearest is 'efs_time'"):
        require_columns(table, ["efs_tim"], "t")


def test_text_cannot_become_a_formula_and_reads_back(tmp_path):
    texts = ["=1+1", "+cmd", "-x", "@SUM(A1)", "'=kept", "plain"]
    table = pl.DataFrame({"=name": texts, "value": [-1.5] * 6, "day": [date(2024, 1, 31)] * 6})
    write_csv(table, tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert not [line for line in lines if line[0] in "=+-@"]
    assert lines[-1] == "plain,-1.5,2024-01-31"
    assert read_table(tmp_path / "t.csv")["=name"].to_list() == texts


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_any_numbers_survive_decimal_commas(read, values):
    rows = "".join(f"{value!r};0.5\n".replace(".", ",") for value in values)
    assert read(f"a;b\n{rows}")["a"].to_list() == values


@pytest.mark.parametrize("cell", ["−7", "µ", "№ 4 ✅", "é" * 50])
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, cell):
    (tmp_path / "t.txt").write_text(f"a,b\n1,{cell}\n", encoding="utf-8")
    assert read_text(tmp_path / "t.txt") == f"a,b\n1,{cell}\n"


def test_every_row_keeps_a_patient_with_only_gaps_or_a_total_resection(read):
    content = "surgery,age\npartial,60\nNA,NA\n\n,\ntotal,70\n"
    assert read(content, every_row=True)["age"].to_list() == [60, None, 70]
    assert read_table(pl.DataFrame({"age": [None, 1]}), every_row=True).height == 2
    assert read("id,age\np1,60\nTotal,60\n", every_row=True).height == 1


def test_thousands_of_columns():
    assert read_table(pl.DataFrame(np.ones((2, 2500)))).shape == (2, 2500)


def test_a_name_that_polars_would_take_for_a_pattern_is_refused(read):
    with pytest.raises(InputError, match="cannot be named"):
        read("^a.*$,b\n1,2\n")
