"""What the training and the evaluation reports share: scores in words, tables and plots."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whenwise.core.errors import InputError, listing
from whenwise.core.report import Plot, Section, Table, Tiles
from whenwise.core.result import Result
from whenwise.survival.cohort import Cohort, Floats
from whenwise.survival.metrics import kaplan_meier
from whenwise.survival.outputs import plots
from whenwise.survival.outputs.scores import Scores, equal_groups
from whenwise.survival.reading.outcomes import NO_SUBGROUP, Roles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RISK_GROUPS = {
    1: ("all",),
    2: ("lower risk", "higher risk"),
    3: ("low risk", "middle", "high risk"),
    4: ("lowest risk", "lower", "higher", "highest risk"),
}
EVENTS_A_RISK_GROUP = 20
FEW_EVENTS = 20
SUSPICIOUS_CONCORDANCE = 0.93
WELL_CALIBRATED = (0.9, 1.1)


@dataclass(frozen=True, repr=False)
class Assessment:
    """Risks beside what happened, and their scores."""

    cohort: Cohort
    risk: Floats
    scores: Scores
    roles: Roles

    def findings(self, name: str) -> list[str]:
        """The conclusions, starting with the concordance under the given name."""
        scores = self.scores
        if math.isnan(scores["harrell_c"]):
            return ["No event comes before another patient's follow-up ends, so there is no score."]
        concordance = with_interval(scores, "harrell_c", label="95% interval ")
        found = [f"{name} is {concordance}; 0.5 is chance and 1 is perfect."]
        if not math.isnan(scores["integrated_brier"]):
            found.append(
                f"The integrated Brier score is {scores['integrated_brier']:.3f}, against "
                f"{scores['brier_without_model']:.3f} without a model; lower is better."
            )
        ranked = sorted(
            (group for group in self._strata if not math.isnan(group["harrell_c"])),
            key=lambda group: group["harrell_c"],
        )
        if len(ranked) > 1:
            low, high = (f"{g['harrell_c']:.3f} ({g['name']})" for g in (ranked[0], ranked[-1]))
            found.append(
                f"By {self.roles.subgroup}, concordance runs from {low} to {high}; the stratified "
                f"C is {scores['stratified_c']:.3f}."
            )
        return found

    def warnings(self) -> list[str]:
        """What the scores give reason to doubt."""
        scores, notes = self.scores, []
        if scores["harrell_c_interval"][0] <= 0.5:
            notes.append("The interval reaches 0.5, so the risks may be no better than chance.")
        if scores["harrell_c"] >= SUSPICIOUS_CONCORDANCE and scores["events"] >= FEW_EVENTS:
            notes.append(
                "So high a concordance is rare. Was any column recorded after follow-up began?"
            )
        low, high = scores["observed_over_expected_interval"]
        if high < WELL_CALIBRATED[0] or low > WELL_CALIBRATED[1]:
            notes.append(
                f"By {self._calibration_time} there were {scores['observed_over_expected']:.2f} "
                "times as many events as predicted, so the curves do not fit these patients."
            )
        if small := [g["name"] for g in self._strata if g["events"] < FEW_EVENTS]:
            notes.append(
                f"Subgroups with under {FEW_EVENTS} events have unsteady scores: {listing(small)}."
            )
        return notes

    def sections(self) -> list[Section]:
        """The scores, the risk groups, and calibration and subgroups where there are any."""
        groups = (
            "Kaplan-Meier curves of equally large groups by predicted risk, with numbers at risk."
        )
        sections = [
            Section("Scores", [self._tiles(), Table(self._score_table(), "Intervals are 95%.")]),
            Section("Risk groups", [Plot.of(self.plot_risk_groups(), groups)]),
        ]
        if self.scores["calibration"]:
            caption = (
                f"Predicted and observed chance of the event by {self._calibration_time}, with 95% "
                "intervals. On the diagonal, the chances can be taken at their word."
            )
            sections.append(Section("Calibration", [Plot.of(self.plot_calibration(), caption)]))
        if "subgroups" in self.scores:
            forest = Plot.of(
                self.plot_subgroups(), "Concordance within each subgroup, with 95% intervals."
            )
            sections.append(
                Section(
                    f"By {self.roles.subgroup}",
                    [forest, Table(self._subgroup_table(), "scores.json has every interval.")],
                )
            )
        return sections

    def methods(self) -> str:
        """Sentences for a methods paragraph on how the scores were made."""
        uno, at = self.scores["uno_up_to"], self.scores["calibration_time"]
        bootstrap, (first, last) = self.scores["bootstrap"], self.scores["brier_span"]
        return (
            f"Discrimination was measured by Harrell's C, Uno's C up to {uno:.5g} "
            "and the cumulative/dynamic AUC, and the curves by the Brier score integrated from "
            f"{first:.5g} to {last:.5g} and by calibration at {at:g}. "
            "Censoring weights came from the reverse Kaplan-Meier curve. Intervals (95%) are from "
            f"{bootstrap['replicates']} bootstrap replicates of {bootstrap['resampled']}, with "
            "predictions and censoring weights held fixed."
        )

    def plot_risk_groups(self) -> Figure:
        """Kaplan-Meier curves by predicted risk, with numbers at risk."""
        time, event = self.cohort.time, self.cohort.event
        group = equal_groups(self.risk, int(np.clip(event.sum() // EVENTS_A_RISK_GROUP, 2, 4)))
        rows = {name: group == n for n, name in enumerate(RISK_GROUPS[int(group.max()) + 1])}
        curves = {
            name: kaplan_meier(time[members], event[members]) for name, members in rows.items()
        }
        return plots.risk_groups(
            curves, [time[members] for members in rows.values()], self.roles.time
        )

    def plot_calibration(self) -> Figure:
        """Observed against predicted chances of the event."""
        if not self.scores["calibration"]:
            raise InputError("These predictions have no curves", "Give all that `predict` wrote")
        return plots.calibration(pl.DataFrame(self.scores["calibration"]))

    def plot_subgroups(self) -> Figure:
        """A forest plot of the concordance in each subgroup and overall."""
        return plots.forest(
            [*self.scores.get("subgroups", []), {"name": "all patients", **self.scores}]
        )

    @property
    def _strata(self) -> list[Scores]:
        return [group for group in self.scores.get("subgroups", []) if group["name"] != NO_SUBGROUP]

    @property
    def _calibration_time(self) -> str:
        return f"{self.roles.time} = {self.scores['calibration_time']:g}"

    def _tiles(self) -> Tiles:
        scores = self.scores
        return Tiles(
            {
                "Patients": f"{scores['patients']:,}",
                "Events": f"{scores['events']:,}",
                "Concordance": _number(scores["harrell_c"]),
                "Integrated Brier": _number(scores["integrated_brier"]),
            }
        )

    def _score_table(self) -> pl.DataFrame:
        scores, time = self.scores, self.roles.time
        named = {
            "harrell_c": (
                "Harrell's C",
                "Share of pairs in which the earlier event had the higher risk",
            ),
            "uno_c": (
                "Uno's C",
                f"The same, corrected for censoring, up to {time} = {scores['uno_up_to']:.5g}",
            ),
            "stratified_c": (
                "Stratified C",
                "Mean C of the subgroups, less its standard deviation",
            ),
            "integrated_brier": (
                "Integrated Brier",
                "Mean squared error of the curves; 0 is perfect",
            ),
            "observed_over_expected": (
                "Observed / expected",
                f"Events by {self._calibration_time} for each one predicted; 1 is right",
            ),
            "calibration_slope": (
                "Calibration slope",
                "1 is right; below 1 the chances are too extreme",
            ),
        }
        rows = [
            (name, with_interval(scores, key), meaning)
            for key, (name, meaning) in named.items()
            if key in scores
        ]
        rows += [
            (
                f"AUC at {auc['time']:g}",
                with_interval(auc, "auc"),
                "Ranking of those with an event by then above those without",
            )
            for auc in scores["time_dependent_auc"]
        ]
        return pl.DataFrame(rows, ["score", "value", "meaning"], orient="row")

    def _subgroup_table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "subgroup": group["name"],
                "patients": group["patients"],
                "events": group["events"],
                "Harrell's C": with_interval(group, "harrell_c"),
                "Uno's C": _number(group["uno_c"]),
                "Brier": _number(group["integrated_brier"]),
                "observed / expected": with_interval(group, "observed_over_expected", digits=2),
            }
            for group in self.scores["subgroups"]
        )


class Assessed(Result):
    """A result that holds risks beside outcomes, and so can draw how well they agree."""

    @property
    @abstractmethod
    def assessment(self) -> Assessment:
        """The risks, the outcomes and the scores."""

    def plot_risk_groups(self) -> Figure:
        """Kaplan-Meier curves by predicted risk, with numbers at risk."""
        return self.assessment.plot_risk_groups()

    def plot_calibration(self) -> Figure:
        """Observed against predicted chances of the event."""
        return self.assessment.plot_calibration()

    def plot_subgroups(self) -> Figure:
        """A forest plot of the concordance in each subgroup and overall."""
        return self.assessment.plot_subgroups()


def with_interval(scores: Scores, name: str, label: str = "", digits: int = 3) -> str:
    """A score as "0.712 (0.701 to 0.724)", without the parts that are unknown."""
    low, high = scores[f"{name}_interval"]
    span = "" if math.isnan(low) else f" ({label}{low:z.{digits}f} to {high:z.{digits}f})"
    return _number(scores[name], digits) + span


def _number(value: float, digits: int = 3) -> str:
    return "–" if math.isnan(value) else f"{value:z.{digits}f}"
