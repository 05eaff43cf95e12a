import numpy as np
import polars as pl
import pytest

from tests.survival.tables import FLAGS, OUTCOME, patients, read_as
from whenwise import survival
from whenwise.core.errors import InputError
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.survival.method.fitting import make_folds
from whenwise.survival.reading.outcomes import Roles, event_codes
from whenwise.survival.reading.study import Choices, read_study

ROW = pl.int_range(pl.len())
EVENT = patients()["died"].to_numpy() == 1


def study(table, event="died", event_value=(), notation=AS_WRITTEN, **roles):
    roles = Roles("months", event, event_values=event_codes(event_value), **roles)
    return read_study(table, roles, Choices(), notation)


def coded(censored, event):
    return patients().with_columns(pl.col("died").replace_strict({0: censored, 1: event}))


def spoil(name, value, rows=3):
    """The table with `value` in the first rows of a column."""
    return patients().with_columns(
        pl.when(rows > ROW).then(pl.lit(value)).otherwise(name).alias(name)
    )


@pytest.mark.parametrize(
    "codes",
    [(0.0, 1.0), (False, True), ("no", " Yes"), ("FALSE", "TRUE"), ("0:LIVING", "1:DECEASED")],
)
def test_plain_event_spellings_just_work(codes):
    assert np.array_equal(study(coded(*codes)).cohort.event, EVENT)


@pytest.mark.parametrize("codes", [(1, 2), (2, 1), ("a", "b"), (0.0, 2.0)])
def test_other_codes_need_the_event_value(codes):
    with pytest.raises(InputError, match="--event-value"):
        study(coded(*codes))
    assert np.array_equal(study(coded(*codes), event_value=codes[1]).cohort.event, EVENT)


def test_competing_codes_are_censored_with_a_warning():
    table = spoil("died", 2, rows=50)
    read = study(table, event_value=1)
    assert not read.cohort.event[:50].any()
    assert any("competing" in note for note in read.notes)
    assert study(table, event_value=[1, 2]).cohort.event[:50].all()
    with pytest.raises(InputError, match="never '7'"):
        study(table, event_value=7)


def test_a_censoring_flag_is_not_taken_for_the_event():
    table = coded(1, 0).rename({"died": "CNSR"})
    with pytest.raises(InputError, match="--event-value"):
        study(table, event="CNSR")
    assert np.array_equal(study(table, event="CNSR", event_value=0).cohort.event, EVENT)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (spoil("months", -1.0), "3 negative times"),
        (spoil("months", None, rows=2), "2 missing times"),
        (spoil("died", None), "empty in 3 rows"),
        (coded(0, 0), "no events"),
        (spoil("age", float("inf")), "3 infinite numbers"),
        (patients().head(10), "too few"),
        (patients().select("patient_id", "months", "died"), "No column is left"),
        (patients().with_columns(months=1), "same follow-up"),
        (patients().drop("died"), "no column named 'died'"),
    ],
)
def test_unusable_tables_are_refused_without_output(cli, tmp_path, table, message):
    table.write_csv(tmp_path / "cohort.csv")
    result = cli("survival", "train", tmp_path / "cohort.csv", *FLAGS, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.output
    assert "cohort.csv" in result.output
    assert not (tmp_path / "out").exists()


def test_ids_are_left_out_and_named_but_measurements_are_not():
    generator = np.random.default_rng(0)
    table = patients().with_columns(
        serial=pl.Series(generator.permutation(1000)[:400]),
        chart=pl.Series(generator.integers(10**7, 10**8, 400)),
        comment=pl.format("seen by the nurse on day {}", ROW),
        platelets=pl.Series(generator.lognormal(12, 1, 400).round()),
        site_id=ROW % 12,
    )
    kinds = read_as(table)
    assert {kinds[name] for name in ("patient_id", "serial", "chart", "comment")} == {"no feature"}
    assert {kinds[name] for name in ("platelets", "site_id", "noise_1")} == {"number"}
    assert "patient_id, serial, chart and comment" in survival.check(table, **OUTCOME).attention[0]
    assert read_as(table, keep="serial")["serial"] == "number"


def test_numbers_never_turn_into_categories_unasked():
    table = patients().with_columns(
        pl.when(ROW < 4)
        .then(pl.lit("<5"))
        .otherwise(pl.col("comorbidities").cast(str))
        .alias("crp")
    )
    with pytest.raises(InputError, match=r"'crp'.*'<5'.*--missing.*--category"):
        read_as(table)
    assert read_as(table, notation=Notation(missing=("<5",)))["crp"] == "number"
    assert read_as(table, category="crp")["crp"] == "category"
    assert read_as(patients(), subgroup="comorbidities")["comorbidities"] == "number"


def test_dates_become_years_and_doubtful_ones_are_refused():
    table = patients().with_columns(seen=pl.format("0{}/07/2019", ROW % 2 + 1))
    with pytest.raises(InputError, match="--date-order"):
        study(table)
    years = study(table, notation=Notation(date_order="dmy")).cohort.features["seen"]
    assert years.to_numpy() == pytest.approx(2019.5, abs=0.01)


def test_letter_case_is_merged_except_in_genotypes():
    table = spoil("sex", "MALE").with_columns(gene=pl.Series(["AA", "Aa", "aa", "AA"] * 100))
    features = study(table).cohort.features
    assert set(features["sex"]) == {"male", "female"}
    assert features["gene"].n_unique() == 3


@pytest.mark.parametrize(
    ("table", "roles", "together"),
    [
        (patients(), {"cluster": "centre"}, "centre"),
        (patients().with_columns(patient_id=ROW // 2), {}, "patient_id"),
        (patients().with_columns(study_id=ROW // 3), {}, "study_id"),
        (patients().with_columns(Name=pl.format("Doe {}", ROW // 5)), {}, "Name"),
        (patients().with_columns(code=ROW // 2), {"id": "code", "cluster": "centre"}, "code"),
        (pl.concat([patients()] * 2).drop("patient_id"), {}, ["age", "months"]),
    ],
)
def test_related_rows_share_a_fold(table, roles, together):
    if "id" in roles:
        table = table.with_columns(centre=(ROW + 1) // 41)
    fold = make_folds(study(table, **roles).cohort, 3, 0, None).fold
    spans = table.with_columns(fold=fold).group_by(together).agg(pl.n_unique("fold"))
    assert spans["fold"].max() == 1
    assert len(set(fold)) == 3


def test_a_spreadsheet_export_reads_like_the_clean_table(tmp_path):
    text = coded("no", "yes").write_csv(separator=";", decimal_comma=True, null_value="NA")
    saved = "Registry export\n\n" + text.replace("months", "Months ")
    (tmp_path / "cohort.csv").write_text(saved, encoding="utf-16", newline="\r\n")
    messy, clean = study(tmp_path / "cohort.csv").cohort, study(patients()).cohort
    assert messy.features.equals(clean.features)
    assert np.array_equal(messy.time, clean.time)


def test_check_describes_columns_without_an_outcome(cli, tmp_path):
    patients().write_csv(tmp_path / "cohort.csv")
    result = cli("survival", "check", tmp_path / "cohort.csv")
    assert result.exit_code == 0
    assert "400 rows" in result.output
    assert "P0000001" not in result.output


def test_patients_who_are_alike_by_chance_are_no_cluster():
    coarse = patients().select("sex", "stage", "died", pl.col("months") // 12)
    assert study(coarse).cohort.cluster is None


def test_text_that_only_looks_like_dates_can_be_a_category():
    table = patients().with_columns(
        season=pl.format("20{}-{}", 10 + ROW % 3, 11 + ROW % 3),
        regimen=pl.format("{}-3-14", 7 + 30 * (ROW % 3 == 0)),
    )
    with pytest.raises(InputError, match="--category or --ignore for 'regimen'"):
        read_as(table)
    kinds = read_as(table, category="regimen")
    assert kinds["season"] == kinds["regimen"] == "category"


def test_one_column_in_two_spellings_is_refused():
    with pytest.raises(InputError, match="two spellings"):
        read_as(patients(), subgroup="Sex", ignore="sex")
