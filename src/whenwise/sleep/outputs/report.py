"""What ``sleep predict`` says: the conclusion, then the doubtful, then every recording."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from whenwise.core.errors import counted, listing
from whenwise.core.report import Block, Bullets, Html, Page, Section, Table, Tiles
from whenwise.core.result import Summary
from whenwise.sleep.clock import Clock, clock_text
from whenwise.sleep.outputs.actogram import actogram_html, key_html
from whenwise.sleep.outputs.nights import OK
from whenwise.sleep.outputs.recordings import mean_time

if TYPE_CHECKING:
    from whenwise.sleep.prediction import Prediction

MOST_UNFOLDED = 3
MOST_NAMED = 5
MOST_ROWS = 2000

NEEDS_A_LOOK = (pl.col("status") != OK) | pl.col("doubt").is_not_null()
TERMS = (
    "Onset and wake-up bound the night's longest sleep. A night is dated by its evening.",
    "Awake is the time awake between the two (WASO); efficiency is the share of it spent asleep.",
    "Confidence estimates the chance that both times are within half an hour of the truth.",
    "Sleep regularity runs up to 100, for the same sleep times every day. Social jet lag is how "
    "much later the middle of sleep falls on Friday and Saturday nights.",
    "Sleep is inferred from stillness, so lying awake without moving counts as sleep.",
)


def time_of_day(column: str) -> pl.Expr:
    """Cut ISO 8601 timestamps down to hours and minutes."""
    return pl.col(column).str.slice(len("2024-01-31T"), len("23:59"))


def study_summary(study: Prediction) -> Summary:
    """Sum up a prediction in a few sentences."""
    valid = study.nights.filter(status=OK)
    recordings = counted(study.recordings.height, "recording")
    found = [
        f"Sleep was measured on {valid.height:,} of {counted(study.nights.height, 'night')} "
        f"in {recordings}, by {study.detector}."
        if study.nights.height
        else f"There is no night to measure in {recordings}."
    ]
    if valid.height:
        means = _means(valid)
        found.append(
            f"On average it ran from {means['Onset']} to {means['Wake-up']}, with "
            f"{means['Asleep']} asleep. Naps and second sleeps: {study.naps.height:,}."
        )
    found.append(clock_sentence(study.recordings["clock"].unique(maintain_order=True).to_list()))
    attention = [*_recording_warnings(study.recordings), *_night_warnings(study.nights)]
    return Summary(found, [*attention, *study.notes])


def clock_sentence(clocks: list[str]) -> str:
    """Say what kind of time is reported."""
    unzoned = {Clock().description, "UTC"} & set(clocks)
    advice = " Give --timezone for local times across clock changes." if unzoned else ""
    return f"Times follow {' or '.join(clocks)}.{advice}"


def study_page(study: Prediction) -> Page:
    """Lay out the report, with whatever needs a look ahead of the rest."""
    summary = study.summary()
    recordings = _worst_first(study)
    valid = study.nights.filter(status=OK)
    sections = [Section("The average night", [Tiles(_means(valid))])] if valid.height else []
    if recordings.height > 1:
        if (doubtful := study.nights.filter(NEEDS_A_LOOK)).height:
            sections.append(_nights_to_check(doubtful))
        caption = "Recordings with the largest share of nights to check come first."
        sections.append(Section("Recordings", [Table(_overview(recordings), caption, MOST_ROWS)]))
    sections.append(Section("Night by night", list(_each_recording(study, recordings))))
    sections.append(Section("What the terms mean", [Bullets(TERMS)]))
    return Page("Sleep", summary.found, summary.attention, sections)


def _hours(column: str) -> pl.Expr:
    minutes = pl.col(column).round().cast(pl.Int64)
    return pl.format("{} h {} min", minutes // 60, (minutes % 60).cast(pl.String).str.zfill(2))


def _means(valid: pl.DataFrame) -> dict[str, str]:
    means = valid.select(pl.col("sleep_min", "waso_min", "efficiency").mean())
    asleep, awake, efficiency = means.with_columns(sleep_min=_hours("sleep_min")).row(0)
    return {
        "Onset": str(clock_text(mean_time(valid, "onset"))),
        "Wake-up": str(clock_text(mean_time(valid, "wakeup"))),
        "Asleep": asleep,
        "Awake after onset": f"{awake:.0f} min",
        "Efficiency": f"{efficiency:.0%}",
    }


def _recording_warnings(recordings: pl.DataFrame) -> Iterator[str]:
    empty = recordings.filter(pl.col("status") != OK)
    for (status,), alike in empty.group_by("status", maintain_order=True):
        yield f"No result for {listing(alike['series_id'], MOST_NAMED)} ({status})."
    warned = recordings.drop_nulls("warnings").partition_by("warnings")
    for alike in warned[:MOST_NAMED]:
        yield f"{listing(alike['series_id'], MOST_NAMED)}: {alike['warnings'][0]}"
    if more := sum(alike.height for alike in warned[MOST_NAMED:]):
        yield f"recordings.csv has warnings for {counted(more, 'more recording')}."


def _night_warnings(nights: pl.DataFrame) -> Iterator[str]:
    reasons = nights.filter(pl.col("status") != OK).group_by("status", maintain_order=True).len()
    if total := int(reasons["len"].sum()):
        causes = "; ".join(f"{status} ({count:,})" for status, count in reasons.iter_rows())
        yield f"{counted(total, 'night has', 'nights have')} no answer: {causes}."
    if doubtful := nights["doubt"].count():
        yield f"{counted(doubtful, 'night is', 'nights are')} doubtful: see 'doubt' in nights.csv."


def _worst_first(study: Prediction) -> pl.DataFrame:
    counts = study.nights.group_by("series_id").agg(to_check=NEEDS_A_LOOK.sum())
    joined = study.recordings.join(counts, on="series_id", how="left", maintain_order="left")
    return joined.with_columns(pl.col("to_check").fill_null(0)).sort(
        pl.col("status") != OK,
        pl.col("warnings").is_not_null(),
        pl.col("to_check") / pl.col("nights").clip(1),
        descending=True,
        maintain_order=True,
    )


def _nightly(nights: pl.DataFrame) -> pl.DataFrame:
    return nights.select(
        pl.col("series_id").alias("Recording"),
        pl.col("night").dt.to_string("%F %a").alias("Night"),
        time_of_day("onset").alias("Onset"),
        time_of_day("wakeup").alias("Wake-up"),
        _hours("sleep_min").alias("Asleep"),
        pl.col("waso_min").round().alias("Awake (min)"),
        (pl.col("efficiency") * 100).round().alias("Efficiency (%)"),
        (pl.col("confidence") * 100).round().alias("Confidence (%)"),
        pl.coalesce("doubt", pl.col("status").replace(OK, "")).alias("Note"),
    )


def _nights_to_check(doubtful: pl.DataFrame) -> Section:
    table = _nightly(doubtful.sort("confidence", nulls_last=True, maintain_order=True))
    advice = (
        "Compare these with their actograms. To correct one, edit onset and wakeup in a copy of "
        "nights.csv, which can then serve as labels for training."
    )
    shown = table.select("Recording", "Night", "Note", "Onset", "Wake-up", "Confidence (%)")
    return Section("Nights to check", [advice, Table(shown, "The least certain come first.", 500)])


def _overview(recordings: pl.DataFrame) -> pl.DataFrame:
    remark = pl.concat_str(
        pl.col("status").replace(OK, None), pl.col("warnings"), separator=". ", ignore_nulls=True
    )
    table = recordings.select(
        pl.col("series_id").alias("Recording"),
        pl.col("nights").alias("Nights"),
        pl.col("valid_nights").alias("Measured"),
        pl.col("to_check").alias("To check"),
        pl.col("mean_onset").alias("Onset"),
        pl.col("mean_wakeup").alias("Wake-up"),
        _hours("mean_sleep_min").alias("Asleep"),
        (pl.col("mean_efficiency") * 100).round().alias("Efficiency (%)"),
        remark.alias("Note"),
    )
    return _without_empty_notes(table)


def _without_empty_notes(table: pl.DataFrame) -> pl.DataFrame:
    return table if (table["Note"] != "").any() else table.drop("Note")


def _each_recording(study: Prediction, recordings: pl.DataFrame) -> Iterator[Block]:
    yield Html(key_html(labelled=False))
    nightly = _nightly(study.nights).partition_by("Recording", as_dict=True, include_key=False)
    for place, row in enumerate(recordings.iter_rows(named=True)):
        series_id = row["series_id"]
        blocks: list[Block] = [Html(actogram_html(study.actograms[series_id]))]
        if (series_id,) in nightly:
            blocks.append(Table(_without_empty_notes(nightly[series_id,]), limit=MOST_ROWS))
        blocks += [text for text in (_about(row), row["warnings"]) if text]
        state = f"{row['valid_nights']} of {counted(row['nights'], 'night')} measured"
        title = f"{series_id}: {state if row['nights'] else row['status']}"
        yield Section(title, blocks, folded=place >= MOST_UNFOLDED)


def _about(row: dict[str, Any]) -> str:
    templates = {
        "sleep_regularity_index": "Sleep regularity {:.0f}.",
        "social_jet_lag_min": "Social jet lag {:.0f} min.",
        "l5_start": "Least active five hours from {}.",
        "m10_start": "Most active ten hours from {}.",
        "worn_days": "Worn for {:.1f} days.",
        "device": "Device: {}.",
        "calibration": "Calibration {}.",
    }
    return " ".join(
        text.format(row[name]) for name, text in templates.items() if row.get(name) is not None
    )
