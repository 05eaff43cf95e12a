"""What ``sleep evaluate`` and ``sleep train`` say about agreement with labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from whenwise.core.errors import counted
from whenwise.core.report import Block, Html, Plot, Section, Table
from whenwise.core.result import Summary
from whenwise.sleep.outputs import plots
from whenwise.sleep.outputs.actogram import Actogram, actogram_html, key_html
from whenwise.sleep.outputs.agreement import FEWEST_PEOPLE, MEASURES
from whenwise.sleep.outputs.nights import TURNING_HOURS
from whenwise.sleep.outputs.report import MOST_UNFOLDED, time_of_day
from whenwise.sleep.reading.label_tables import USUAL_WINDOW
from whenwise.sleep.series import EVENTS

Scores = Mapping[str, Any]

MEMBER_TITLES = {"tuned": "Built-in, tuned", "boosted": "Boosted trees", "unet": "U-Net"}
OTHER_TITLES = {"blend": "Blend", "builtin": "Built-in, untrained"}
FAR_MIN = 120
MOST_POINTS_AS_SVG = 500
WORST_ERROR = pl.max_horizontal(pl.col(f"{event}_error_min").abs() for event in EVENTS)


def agreement_summary(scores: Scores, notes: Sequence[str]) -> Summary:
    """Sum up agreement in a few sentences."""
    errors = [
        f"{scores[event]['median_error_min']:.1f} min at {MEASURES[event].lower()}"
        for event in EVENTS
        if scores[event]["nights"]
    ]
    nights = counted(scores["answered_nights"], "night")
    found = [
        f"Over {nights}, the median error is {' and '.join(errors)}."
        if errors
        else "No labelled night has a detected sleep to compare it with.",
        f"Event AP is {_estimate(scores, 'event_ap', '.3f', '95% interval ')}, where 1 is perfect.",
    ]
    if "lower_limit_min" in (duration := scores["duration"]):
        found.append(
            f"The sleep window has a bias of {duration['bias_min']:+z.0f} min, with limits of "
            f"agreement from {duration['lower_limit_min']:+z.0f} to "
            f"{duration['upper_limit_min']:+z.0f} min."
        )
    return Summary(found, [*_warnings(scores), *notes])


def training_summary(scores: Scores, notes: Sequence[str]) -> Summary:
    """Sum up cross-validation, beside what the built-in detector does with no training."""
    errors, _, *window = (agreement := agreement_summary(scores, notes)).found
    lead = (
        f"On people it had not seen, the {scores['method']} model has an event AP of "
        f"{_estimate(scores, 'event_ap', '.3f', '95% interval ')}; the built-in detector has "
        f"{scores['builtin']['event_ap']:.3f}, and 1 is perfect."
    )
    return Summary([lead, errors, *window], agreement.attention)


def data_sentence(scores: Scores, people_named: bool) -> str:
    """Begin the methods paragraph."""
    assumption = "" if people_named else "Each recording was taken to be of another person. "
    return (
        "A detector of sleep onset and wake-up was trained on "
        f"{counted(scores['labelled_nights'], 'labelled night')} in "
        f"{counted(scores['series'], 'wrist recording')} of {scores['people']:,} people, and "
        f"assessed by {scores['folds']}-fold cross-validation with folds grouped by person. "
        f"{assumption}The score was event detection average precision at tolerances from 1 to 30 "
        "minutes."
    )


def members_section(scores: Scores) -> Section:
    """Set the model's members beside the built-in detector."""
    teams = {MEMBER_TITLES[name]: member for name, member in scores["members"].items()}
    teams |= {title: scores[name] for name, title in OTHER_TITLES.items() if name in scores}
    figures = {
        "Event AP": "event_ap",
        "Onset": "onset_ap",
        "Wake-up": "wakeup_ap",
        "Weight": "weight",
    }
    rows = [
        {"Detector": title} | {heading: team.get(key) for heading, key in figures.items()}
        for title, team in teams.items()
    ]
    blocks: list[Block] = [Table(pl.DataFrame(rows), "All scores on this page are out of fold.")]
    if candidates := scores.get("candidates"):
        blocks.append(
            f"The trees chose among {counted(candidates['count'], 'candidate time')}. Perfect "
            f"choices would score {candidates['best_ap_before_correction']:.3f}, or "
            f"{candidates['best_ap_after_correction']:.3f} with the candidates' times corrected."
        )
    return Section("Members", blocks)


def _warnings(scores: Scores) -> Iterator[str]:
    if missed := scores["labelled_nights"] - scores["answered_nights"]:
        yield (
            f"{counted(missed, 'labelled night has', 'labelled nights have')} no answer, and so "
            "no part in the errors and limits."
        )
    if any(scores[event].get("median_error_min", 0) > FAR_MIN for event in EVENTS):
        yield "Errors this large suggest that labels and recordings keep different clocks or dates."
    if scores["people"] < FEWEST_PEOPLE:
        yield (
            f"With {counted(scores['people'], 'person', 'people')} only, intervals come from "
            "resampling nights, and say nothing about other people."
        )


def _estimate(scores: Scores, name: str, style: str, prefix: str = "") -> str:
    if scores.get(name) is None:
        return "–"
    text = format(scores[name], style)
    if interval := scores.get(f"{name}_interval"):
        text += f" ({prefix}{interval[0]:{style}} to {interval[1]:{style}})"
    return text


def agreement_sections(
    scores: Scores, pairs: pl.DataFrame, actograms: Mapping[str, Actogram]
) -> list[Section]:
    """Lay out the evidence: errors, ranked guesses, the worst nights and the actograms."""
    bland_altman = Plot.of(
        plots.bland_altman(pairs, scores),
        "Bland-Altman plots, with a point for each night. The solid line is the bias; about 95% "
        "of nights lie between the dashed limits of agreement.",
        raster=pairs.height > MOST_POINTS_AS_SVG,
    )
    precision = Plot.of(
        plots.precision(scores),
        "A guess is right if it is closer to a label than the tolerance. Average precision is "
        "high when right guesses outrank wrong ones; event AP is the mean of these points. "
        "Guesses where a label is missing count as wrong, so unlabelled nights lower it.",
    )
    worst_first = pairs.sort(WORST_ERROR, descending=True, maintain_order=True)
    return [
        Section("Errors", [_error_table(scores), bland_altman]),
        Section("Ranked guesses", [precision]),
        Section("Labelled nights", [_pair_table(worst_first)]),
        Section("Actograms", list(_actograms(worst_first, actograms))),
    ]


def _error_table(scores: Scores) -> Table:
    columns = {
        "Median error": ("median_error_min", ".1f"),
        "Bias": ("bias_min", "+z.1f"),
        "Lower limit": ("lower_limit_min", "+z.0f"),
        "Upper limit": ("upper_limit_min", "+z.0f"),
    }
    rows = [
        {"Measure": title, "Nights": scores[measure]["nights"]}
        | {heading: _estimate(scores[measure], *how) for heading, how in columns.items()}
        for measure, title in MEASURES.items()
    ]
    return Table(
        pl.DataFrame(rows),
        "Minutes, detected minus labelled; the median error ignores the sign. In brackets are 95% "
        f"intervals from resampling {scores['intervals_resample']}.",
    )


def _pair_table(pairs: pl.DataFrame) -> Table:
    onset, wakeup = (
        pl.col(f"labelled_{event}").str.to_datetime("%FT%T", exact=False) for event in EVENTS
    )
    midpoint = pl.coalesce(
        onset + (wakeup - onset) / 2, onset + USUAL_WINDOW / 2, wakeup - USUAL_WINDOW / 2
    )
    evening = (midpoint - pl.duration(hours=TURNING_HOURS[0])).dt.to_string("%F")
    columns = [pl.col("series_id").alias("Recording"), evening.alias("Night")]
    for event in EVENTS:
        name = MEASURES[event]
        columns += [
            time_of_day(f"labelled_{event}").alias(f"{name}, labelled"),
            time_of_day(f"detected_{event}").alias(f"{name}, detected"),
            pl.col(f"{event}_error_min").round().alias(f"{name} error (min)"),
        ]
    return Table(
        pairs.select(columns), "Nights with no answer come first, then the largest errors."
    )


def _actograms(worst_first: pl.DataFrame, actograms: Mapping[str, Actogram]) -> Iterator[Block]:
    yield Html(key_html(labelled=True))
    for place, series_id in enumerate(worst_first["series_id"].unique(maintain_order=True)):
        picture = Html(actogram_html(actograms[series_id]))
        yield Section(series_id, [picture], folded=place >= MOST_UNFOLDED)
