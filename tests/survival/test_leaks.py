from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.survival.tables import FLAGS, OUTCOME, patients
from whenwise import survival
from whenwise.core.errors import InputError

SIZE = 600
generator = np.random.default_rng(1)
died, months = pl.col("died") == 1, pl.col("months")
noise, chance = (
    pl.lit(pl.Series(v)) for v in (generator.normal(size=SIZE), generator.random(SIZE))
)
cause = pl.lit(pl.Series(generator.choice(["relapse", "infection", "heart"], SIZE)))
entry_day = (pl.col("entry_year") - 2012 + chance) * 365


def day(days):
    return (pl.lit(date(2012, 1, 1)) + pl.duration(days=days.cast(int))).cast(str)


LEAKS = {
    "cause, empty for the living": pl.when(died).then(cause),
    "cause, or alive": pl.when(died).then(cause).otherwise(pl.lit("none")),
    "cause, known for half": pl.when(died & (chance < 0.5)).then(cause),
    "one cause as a flag": (died & (chance < 0.4)).cast(int),
    "event with a few errors": (died ^ (chance < 0.02)).cast(int),
    "event with noise": died.cast(float) + 0.1 * noise,
    "a number for the dead alone": pl.when(died).then(noise),
    "time in days": months * 30.4,
    "time with noise": months.log() + 0.15 * noise,
    "time in whole years": months // 12,
    "time as bands": pl.when(months > 24).then(pl.lit("long")).otherwise(pl.lit("short")),
    "age at the end": pl.col("age") + months / 12,
    "date of last contact": day(entry_day + months * 30.4),
    "date of death": pl.when(died).then(day(entry_day + months * 30.4)),
}
HONEST = {
    "date of entry": day(entry_day),
    "a strong predictor": months.log() + 0.9 * noise,
    "many small centres": pl.format("c{}", (chance * 120).cast(int)),
    "mostly gaps": pl.when(chance < 0.05).then(noise),
}


def stops(table, **options):
    attention = survival.check(table, **OUTCOME | options).attention
    return [line for line in attention if "gives the outcome away" in line]


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_found_whatever_its_name(kind):
    (line,) = stops(patients(SIZE).with_columns(LEAKS[kind].alias("x")))
    assert line.count("--ignore") == 1
    assert '--ignore "x"' in line


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_column_passes(kind):
    assert not stops(patients(SIZE).with_columns(HONEST[kind].alias("x")))


def test_entry_date_passes_where_it_all_but_fixes_the_follow_up():
    entry, waited = generator.uniform(0, 60, 3000), generator.exponential(900, 3000)
    columns = {"months": np.minimum(waited, 70 - entry), "died": waited < 70 - entry, "x": entry}
    assert not stops(pl.DataFrame(columns).with_columns(x=day(pl.col("x") * 30.4)))


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("x", lambda days: day(days).str.replace_all("-", "").cast(int)),
        ("x", lambda days: day(days).str.head(7)),
        ("x", lambda days: day(days).str.to_date().dt.strftime("%B %Y")),
        ("exit", lambda days: days.round() + 40_909),
        ("year_seen", lambda days: 2012 + days // 365),
    ],
)
def test_last_contact_stops_and_entry_passes_in_any_spelling(name, spell):
    # As in a registry with no closing date, where the censored leave at any time.
    table = patients(SIZE).drop("entry_year")
    assert stops(table.with_columns(spell(3000 * chance + months * 30.4).alias(name)))
    assert not stops(table.with_columns(spell(3000 * chance).alias(name)))


@pytest.mark.parametrize("name", ["LastContactDate", "causeofdeath", "lost_to_follow_up"])
def test_a_telling_name_is_enough(name):
    assert stops(patients(SIZE).with_columns(noise.alias(name)))


def test_training_stops_until_the_column_is_ignored_or_kept(cli, tmp_path):
    table = patients(SIZE).with_columns(why=LEAKS["cause, or alive"])
    table.write_csv(tmp_path / "cohort.csv")
    result = cli("survival", "train", tmp_path / "cohort.csv", *FLAGS, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert all(text in result.output for text in ("cohort.csv", '--ignore "why"', "--keep"))
    assert not (tmp_path / "out").exists()
    assert not stops(table, ignore="why")
    assert "kept at your word" in survival.check(table, **OUTCOME, keep="why").attention[0]
    with pytest.raises(InputError, match="both ignored and kept"):
        survival.check(table, **OUTCOME, keep="why", ignore="why")


def test_real_cohorts_lose_no_column(shared):
    paths = sorted((shared / "data/survival").glob("*.csv.gz"))
    assert paths
    for path in paths:
        checked = survival.check(path)
        assert not checked.attention, path.name
