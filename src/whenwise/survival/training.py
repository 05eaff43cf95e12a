"""`train`: fit the ensemble, and say how well it does on patients that it has not seen."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whenwise.core.errors import listing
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
from whenwise.core.report import Block, Page, Plot, Section, Table, software_sentence
from whenwise.core.result import Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource
from whenwise.survival.cohort import Cohort
from whenwise.survival.explanation import Overview
from whenwise.survival.method.fitting import Fitted, fit_ensemble
from whenwise.survival.method.recipes import Recipe
from whenwise.survival.model import Model, Times, check_times, survival_columns
from whenwise.survival.outputs import plots
from whenwise.survival.outputs.bootstrap import crossfit_widening
from whenwise.survival.outputs.report import Assessed, Assessment, with_interval
from whenwise.survival.outputs.scores import Scores, Timescale, score, usual_horizons
from whenwise.survival.reading.matching import table_fingerprint
from whenwise.survival.reading.outcomes import Codes, Roles, event_codes
from whenwise.survival.reading.study import Choices, Names, Study, read_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS_TO_COMPARE_FOLDS = 300
# What a time limit keeps back for the scores, the explanations and the files.
CLOSING_SECONDS, CLOSING_SECONDS_A_ROW = 3.0, 2e-5


@dataclass(repr=False)
class Training(Assessed):
    """What `train` made. Scores and explanations are worked out when first asked for."""

    model: Model
    study: Study
    fitted: Fitted
    preset: Preset

    @cached_property
    def assessment(self) -> Assessment:
        cohort, fitted, model = self.study.cohort, self.fitted, self.model
        timescale = Timescale.of(cohort, model.horizons, model.ensemble.grid[-1])
        sample = cohort.features.gather_every(-(-len(cohort) // ROWS_TO_COMPARE_FOLDS))
        alone = (replace(model.ensemble, folds=(fold,)) for fold in model.ensemble.folds)
        widening = crossfit_widening(np.array([ensemble.risk(sample) for ensemble in alone]))
        scores = score(
            cohort, fitted.risk, fitted.survival, timescale, fitted.cox_risk, model.seed, widening
        )
        return Assessment(cohort, fitted.risk, scores, model.roles)

    @property
    def scores(self) -> Scores:
        """The cross-validated scores of the `blend`, of its `members` and of a plain Cox model."""
        blend = self.assessment.scores
        return {
            "blend": blend,
            "cox": {"harrell_c": blend["harrell_c"] - blend["gain_over_cox"]},
            "members": self.members.to_dicts(),
            "folds": self._folds,
            "preset": self.preset,
            "seed": self.model.seed,
            "left_out": self.study.predictors.left_out,
        }

    @property
    def members(self) -> pl.DataFrame:
        """Every member that was tried, with its out-of-fold concordance and its weight."""
        table = pl.DataFrame([asdict(member) for member in self.fitted.members])
        table = table.rename({"concordance": "harrell_c"})
        return table.sort("weight", "harrell_c", descending=True, maintain_order=True)

    @property
    def out_of_fold(self) -> pl.DataFrame:
        """Each training patient's predictions from models that did not see them."""
        cohort, horizons = self.study.cohort, self.model.horizons
        return self.study.keys.with_columns(
            pl.Series("fold", self.fitted.fold),
            pl.Series("time", cohort.time),
            pl.Series("event", cohort.event.astype(np.int64)),
            pl.Series("risk", self.fitted.risk),
            *survival_columns(self.fitted.survival(np.array(horizons)), horizons),
        )

    @cached_property
    def overview(self) -> Overview:
        """Which columns matter, and how."""
        return Overview.of(self.model, self.study.cohort.features, max(self.model.horizons))

    @property
    def importance(self) -> pl.DataFrame:
        """The columns, by how far each moves a patient's chance of the event."""
        return self.overview.importance

    def plot_importance(self) -> Figure:
        """The columns that matter most."""
        return self.overview.plot_importance()

    def plot_effects(self) -> Figure:
        """The shape of the effect of the columns that matter most."""
        return self.overview.plot_effects()

    def plot_members(self) -> Figure:
        """The chosen members and their weights, beside the blend and a plain Cox model."""
        scores = self.scores
        return plots.members(self.members, scores["blend"]["harrell_c"], scores["cox"]["harrell_c"])

    def summary(self) -> Summary:
        blend = self.assessment.scores
        first, *rest = self.assessment.findings("Cross-validated concordance")
        found = [
            first,
            f"Trained on {self.study.size}. A plain Cox model reaches "
            f"{self.scores['cox']['harrell_c']:.3f}; the gain over it is "
            f"{with_interval(blend, 'gain_over_cox')}.",
            *rest,
        ]
        notes = [*self.study.notes, *self.fitted.method.notes, *self.assessment.warnings()]
        return Summary(found, notes)

    def write(self, folder: Path) -> None:
        self.model.write(folder / "model")
        write_json(self.scores, folder / "scores.json")
        write_csv(self.out_of_fold, folder / "out_of_fold.csv")
        write_csv(self.importance, folder / "importance.csv")

    def page(self) -> Page:
        summary = self.summary()
        members: list[Block] = [
            Plot.of(
                self.plot_members(),
                "Out-of-fold concordance of the chosen members, with each one's weight. Members "
                "that only rank the early events (pool B) are in the table below.",
            ),
            Section(
                "Every member tried",
                [Table(self.members, "Pool B is scored among patients with an early event only.")],
                folded=True,
            ),
        ]
        cohort: list[Block] = [self.study.description, Table(self.study.predictors.overview())]
        sections = [
            *self.assessment.sections(),
            Section("Columns that matter", self.overview.blocks()),
            Section("Members and weights", members),
            Section("The cohort as it was understood", cohort),
            Section("Methods", [self.methods]),
        ]
        return Page("Survival model", summary.found, summary.attention, sections)

    @property
    def methods(self) -> str:
        """A paragraph for a paper, on what really ran."""
        roles, method = self.model.roles, self.fitted.method
        left_out = [
            name for name in self.study.predictors.left_out if name not in (roles.time, roles.event)
        ]
        widening = self.assessment.scores["bootstrap"]["widening"]
        clusters = self.study.cohort.cluster
        sentences = [
            f"A model of time to event ({roles.time}, {roles.event}) was trained on "
            f"{self.study.size} with the {self.preset} preset.",
            f"Not used as features: {listing(left_out, most=20)}." if left_out else "",
            f"Scores are pooled over the held-out patients of {self._folds}-fold cross-validation.",
            "" if clusters is None else f"None of the {clusters.max() + 1:,} clusters was split.",
            method.paragraph,
            self.assessment.methods(),
            f"Those of concordance, AUC and calibration slope were widened {widening:.2f}-fold for "
            "the dependence between folds, estimated by a jackknife over the folds' models.",
            software_sentence(["NumPy", *method.libraries], self.model.seed),
        ]
        return " ".join(filter(None, sentences))

    @property
    def _folds(self) -> int:
        return int(self.fitted.fold.max()) + 1


def train(
    table: TableSource,
    *,
    time: str,
    event: str,
    event_value: Codes = (),
    id: str | None = None,
    ignore: Names = (),
    keep: Names = (),
    category: Names = (),
    subgroup: str | None = None,
    cluster: str | None = None,
    at: Times = (),
    recipe: Recipe | None = None,
    preset: Preset = "default",
    time_limit: float | None = None,
    folds: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
    notation: Notation = AS_WRITTEN,
) -> Training:
    """Train on a table with a row for each patient. Every column not named here is a feature.

    Args:
        table: A path, or a pandas or polars table.
        time: The column of follow-up times, in any unit.
        event: The column that says whether follow-up ended in the event.
        event_value: The code or codes of the event, where they are not 1, true, yes or the like.
        id: The column of patient ids, which the predictions then carry.
        ignore: Columns to leave out. Anything recorded after follow-up began belongs here.
        keep: Columns to use although they look like an id or seem to give the outcome away.
        category: Columns to read as categories although they hold numbers.
        subgroup: A column whose groups are also scored one by one. It stays a feature.
        cluster: A column, such as the centre, whose groups are never split between folds.
        at: The times at which to score, and to predict by default.
        recipe: "hct" for the columns of the CIBMTR transplant table.
        folds: Usually 5; 10 with the best preset, and 3 with fast on 5,000 rows or more.
        out: A folder for the model, scores and report; without it nothing is written.
    """
    check_training_options(preset, time_limit, folds, seed)
    if recipe is not None:
        check_choice("--recipe", recipe, Recipe)
    deadline, times = Deadline.after(time_limit), check_times(at)
    with open_run(out, overwrite, [table], jobs, device, scheduler) as run:
        roles = Roles(time, event, id, subgroup, cluster, event_codes(event_value))
        study = read_study(table, roles, Choices.of(ignore, keep, category), notation)
        if obstacle := study.obstacle():
            raise obstacle
        cohort = study.cohort
        fitted = fit_ensemble(
            cohort,
            preset=preset,
            folds=folds,
            seed=seed,
            recipe=recipe,
            deadline=deadline if out is None else _before_closing(deadline, cohort),
            run=run,
        )
        model = Model(
            ensemble=fitted.ensemble,
            schema=study.predictors.schema,
            roles=study.roles,
            horizons=times or usual_horizons(cohort),
            trained_on=table_fingerprint(cohort.features),
            seed=seed,
        )
        return run.finish(Training(model, study, fitted, preset))


def _before_closing(deadline: Deadline, cohort: Cohort) -> Deadline:
    closing = CLOSING_SECONDS + CLOSING_SECONDS_A_ROW * len(cohort)
    return Deadline(deadline.seconds, deadline.ends - closing)
