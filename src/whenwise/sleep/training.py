"""``sleep train``: from recordings and labels to a model and its cross-validated scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from whenwise.core.errors import Failure, InputError, counted
from whenwise.core.export import write_csv, write_json
from whenwise.core.files import PathLike
from whenwise.core.options import (
    AS_WRITTEN,
    Deadline,
    Device,
    Notation,
    Preset,
    check_choice,
    check_training_options,
)
from whenwise.core.report import Page, Section, software_sentence
from whenwise.core.result import Summary
from whenwise.core.run import Run, open_run
from whenwise.core.tables import TableSource
from whenwise.sleep.evaluation import Evaluation
from whenwise.sleep.method.fitting import Fitted, Method, fit_detector
from whenwise.sleep.method.signals import cover
from whenwise.sleep.model import Model
from whenwise.sleep.outputs import score_report
from whenwise.sleep.outputs.actogram import make_actogram
from whenwise.sleep.outputs.agreement import agreement_scores, compare
from whenwise.sleep.outputs.nights import ends, find_nights, main_sleeps
from whenwise.sleep.outputs.tables import events_table, numbered
from whenwise.sleep.reading.dating import refuse_misdated, votes_for_a_day_earlier
from whenwise.sleep.reading.inputs import Batch, Recording, Recordings, Source, find_sources
from whenwise.sleep.reading.label_tables import read_labels
from whenwise.sleep.reading.labels import LabelSheet
from whenwise.sleep.reading.shelf import Shelf
from whenwise.sleep.reading.zones import Zones
from whenwise.sleep.series import Labels, Series

DEFAULT_FOLDS = 5
LIBRARIES = {"tuned": "NumPy", "boosted": "LightGBM", "unet": "torch"}
# Under a time limit: the share for reading, and the seconds kept back for scores and the report.
READING_SHARE = 0.3
CLOSING_S, CLOSING_S_A_SERIES, LONGEST_CLOSING_SHARE = 2.0, 0.06, 0.4


@dataclass(repr=False)
class Training(Evaluation):
    """A trained model, and how its folds did on people whom they had not seen.

    Attributes:
        events: The out-of-fold ranked guesses.
        pairs: Each labelled night beside its out-of-fold answer.
        methods: A paragraph on what ran.
    """

    model: Model
    events: pl.DataFrame
    methods: str
    failures: Sequence[Failure]

    def summary(self) -> Summary:
        return score_report.training_summary(self.scores, self.notes)

    def page(self) -> Page:
        summary = self.summary()
        sections = [
            score_report.members_section(self.scores),
            *score_report.agreement_sections(self.scores, self.pairs, self.actograms),
            Section("Methods", [self.methods]),
        ]
        return Page("Sleep: a trained model", summary.found, summary.attention, sections)

    def write(self, folder: Path) -> None:
        self.model.write(folder / "model")
        write_json(self.scores, folder / "scores.json")
        write_csv(self.events, folder / "oof_events.csv")
        write_csv(self.pairs, folder / "oof_nights.csv")


@dataclass(frozen=True)
class _Study:
    """The labelled recordings, and what there is to say about the others."""

    series: Shelf
    labels: Sequence[Labels]
    notes: Sequence[str]
    failures: Sequence[Failure]


def train(
    inputs: Recordings,
    *,
    labels: TableSource,
    method: Method = "blend",
    preset: Preset = "default",
    time_limit: float | None = None,
    folds: int | None = None,
    seed: int = 0,
    timezone: str | None = None,
    device_timezone: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
    notation: Notation = AS_WRITTEN,
) -> Training:
    """Learn to find sleep as the labels have it, with folds that never split a person.

    Args:
        inputs: As for ``predict``.
        labels: Events, a diary or a corrected nights.csv; a path or a table. Give a ``person``
            column if anyone has several recordings, or the scores will be too good.
        method: Boosted trees on candidate times, a U-Net, or their blend.
        timezone: Where the devices were worn. A diary needs it across a clock change.
    """
    check_training_options(preset, time_limit, folds, seed)
    check_choice("--method", method, Method)
    deadline, zones = Deadline.after(time_limit), Zones(timezone, device_timezone)
    with (
        open_run(out, overwrite, [inputs, labels], jobs, device, scheduler) as run,
        _shelf(run) as shelf,
    ):
        sheet = read_labels(labels, notation)
        sources = find_sources(inputs, zones, notation)
        study = _read_study(sources, sheet, shelf, deadline.share(READING_SHARE), run)
        fitted = fit_detector(
            study.series,
            study.labels,
            method=method,
            preset=preset,
            folds=folds or DEFAULT_FOLDS,
            seed=seed,
            deadline=_before_closing(deadline, len(study.series)),
            run=run,
        )
        return run.finish(_assess(study, fitted, seed))


@contextmanager
def _shelf(run: Run) -> Iterator[Shelf]:
    """Keep recordings beside the output if there is one: a cluster's workers can reach that."""
    if run.output:
        yield Shelf(run.output.work / "series")
    else:
        with TemporaryDirectory(prefix="whenwise-") as folder:
            yield Shelf(Path(folder))


def _before_closing(deadline: Deadline, series: int) -> Deadline:
    closing_s = min(
        CLOSING_S + CLOSING_S_A_SERIES * series, LONGEST_CLOSING_SHARE * deadline.remaining
    )
    return replace(deadline, ends=deadline.ends - closing_s)


def _unpack(recording: Recording) -> tuple[Series, tuple[str, ...]]:
    return recording.series, recording.warnings


def _read_study(
    sources: Sequence[Source], sheet: LabelSheet, shelf: Shelf, deadline: Deadline, run: Run
) -> _Study:
    batch = Batch(sources, _unpack)
    ids: list[str] = []
    labels: list[Labels] = []
    notes = list(sheet.cautions)
    votes: list[int] = []
    for series, warnings in batch.stream(run, "Recordings"):
        if marks := sheet.of(series.series_id):
            _refuse_repeated(series.series_id, ids)
            labels.append(marks.place(series))
            votes += votes_for_a_day_earlier(series, marks)
            shelf.add(series)
            notes += [f"{series.series_id}: {warning}" for warning in warnings]
        ids.append(series.series_id)
        enough = len({one.person for one in labels}) >= DEFAULT_FOLDS
        if deadline.passed and enough and len(ids) < len(sources):
            notes.append(f"The time limit allowed reading only {counted(len(ids), 'recording')}.")
            break
    else:
        notes += [*sheet.account_for(ids), *batch.notes()]
    refuse_misdated(votes, sheet.source)
    return _Study(shelf, labels, notes, batch.failures)


def _refuse_repeated(series_id: str, earlier: Sequence[str]) -> None:
    if series_id in earlier:
        raise InputError(
            f"Two recordings have the id {series_id}, so its labels could belong to either",
            "Give each recording its own series_id",
        )


def _assess(study: _Study, fitted: Fitted, seed: int) -> Training:
    """Treat the out-of-fold periods as ``predict`` would, and compare them with the labels."""
    compared, events, actograms = [], [], {}
    for position, fold, guesses, periods, unworn in zip(
        fitted.used,
        fitted.fold.tolist(),
        fitted.guesses,
        fitted.periods,
        fitted.unworn,
        strict=True,
    ):
        series, labels = study.series[position], study.labels[position]
        absent = cover(*unworn, len(series)) | series.missing
        nights, naps = find_nights(series, periods, absent)
        main = main_sleeps(nights)
        comparison = compare(series, labels, guesses, main)
        compared.append(replace(comparison, pairs=comparison.pairs.with_columns(fold=fold)))
        events.append(events_table(series, guesses).with_columns(fold=fold))
        actograms[series.series_id] = make_actogram(series, main, ends(naps), absent, labels)
    scores = agreement_scores(compared, seed) | fitted.scores
    pairs = pl.concat(comparison.pairs for comparison in compared)
    libraries = [LIBRARIES[name] for name in scores["members"]]
    methods = [
        score_report.data_sentence(scores, (pairs["person"] != pairs["series_id"]).any()),
        *fitted.method,
        software_sentence(libraries, seed),
    ]
    return Training(
        scores,
        pairs,
        actograms,
        [*fitted.notes, *study.notes],
        Model(fitted.detector, seed),
        numbered(events),
        " ".join(methods),
        study.failures,
    )
