"""Accuracy and cost of sleep detection.

python -m benchmarks.sleep_detection [builtin] [trained] [predict] [boosted] [unet] [--series N]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, WORK, fresh, record, whenwise
from benchmarks.peers import hdcza
from whenwise import sleep
from whenwise.core.options import AS_WRITTEN
from whenwise.sleep.detection import Guesses
from whenwise.sleep.method import builtin
from whenwise.sleep.method.choosing import judge_periods
from whenwise.sleep.method.fitting import fit_detector
from whenwise.sleep.metrics import event_ap, match_series
from whenwise.sleep.reading.inputs import find_sources, read_source
from whenwise.sleep.reading.label_tables import read_labels
from whenwise.sleep.reading.zones import Zones
from whenwise.sleep.series import EVENTS
from whenwise.sleep.simulate import Study, simulate, simulate_person

SLEEP = DATA / "sleep"
BUILTIN_TARGETS = {"child": 0.65, "psg_nights": 0.40, "diary_weeks": 0.30}
TRAINED_TARGETS = {"psg_nights": 0.48, "diary_weeks": 0.38}
COMPETITION_SERIES, COMPETITION_DAYS = 277, 27
UNET_LIMIT_S = 600


def labelled(name: str) -> list[tuple]:
    """Each series of a data set with its labels."""
    sheet = read_labels(SLEEP / name / "events.csv", AS_WRITTEN)
    sources = find_sources(SLEEP / name / "series.parquet", Zones(None, None), AS_WRITTEN)
    found = [recording.series for source in sources for recording in read_source(source)]
    return [(series, sheet.of(series.series_id).place(series)) for series in found]


def medians(scores: dict) -> dict[str, float]:
    return {f"{event}_min": round(scores[event]["median_error_min"], 1) for event in EVENTS}


def score_windows(pairs: list[tuple], windows: list[np.ndarray]) -> dict[str, float]:
    """Score a peer's sleep windows, ranked by their length."""
    matches, errors = [], {event: [] for event in EVENTS}
    for (series, labels), found in zip(pairs, windows, strict=True):
        lengths = (found[:, 1] - found[:, 0]).astype(float)
        guesses = {event: Guesses(found[:, side], lengths) for side, event in enumerate(EVENTS)}
        matches.append(match_series(labels, guesses, series.epoch_s))
        for event in EVENTS:
            distance = np.abs(labels.indices(event)[:, None] - guesses[event].index)
            errors[event] += list(distance.min(axis=1, initial=len(series)) * series.epoch_s / 60)
    in_minutes = {f"{event}_min": round(float(np.median(errors[event])), 1) for event in EVENTS}
    return {"event_ap": round(event_ap(matches), 3), **in_minutes}


def peers(name: str) -> dict[str, dict[str, float]]:
    """GGIR's rules where there is an angle, and GGIR's own answers where there are some."""
    pairs, found = labelled(name), {}
    if pairs[0][0].kind == "angle":
        for label, threshold in (("HDCZA", None), ("HDCZA at 0.5°", 0.5)):
            found[label] = score_windows(pairs, [hdcza.windows(one, threshold) for one, _ in pairs])
    if (answers := SLEEP / name / "ggir_events.csv").exists():
        steps = pl.read_csv(answers)["step"].to_numpy().reshape(-1, 2)
        found["GGIR's own answers"] = score_windows(pairs, [steps])
    return found


def builtin_accuracy() -> None:
    rows, judged = [], []
    for name, target in BUILTIN_TARGETS.items():
        predicted = sleep.predict(SLEEP / name / "series.parquet", jobs=1)
        scores = sleep.evaluate(predicted, labels=SLEEP / name / "events.csv").scores
        ours = {"event_ap": round(scores["event_ap"], 3), **medians(scores), "target": target}
        ours["answered"] = f"{scores['answered_nights']} of {scores['labelled_nights']} labelled"
        if name == "child":
            statuses = enumerate(predicted.nights["status"], 1)
            ours["no_answer"] = str([night for night, status in statuses if status != "ok"])
        found = {"built-in": ours, **peers(name)}
        rows += [{"data": name, "detector": label, **row} for label, row in found.items()]
        for series, labels in labelled(name):
            judged.append(judge_periods(labels, builtin.detect(series).periods, series.epoch_s))
    record("sleep_builtin", rows)
    record("sleep_builtin_confidence", calibration(np.vstack(judged)))


def calibration(judged: np.ndarray) -> list[dict[str, float]]:
    """By thirds of confidence, the share of nights with both ends within half an hour."""
    return [
        {
            "nights": len(third),
            "mean_confidence": round(third[:, 0].mean(), 2),
            "share_right": round(third[:, 1].mean(), 2),
        }
        for third in np.array_split(judged[judged[:, 0].argsort()], 3)
    ]


def train(inputs: Path, labels: Path, *options: object) -> tuple[dict, dict[str, float]]:
    """Run `sleep train`; return its scores and its costs."""
    out = fresh("sleep_trained") / "out"
    cost = whenwise("sleep", "train", inputs, "--labels", labels, "--out", out, *options)
    return json.loads((out / "scores.json").read_text()), cost.figures()


def trained_accuracy(seeds: int, jobs: int) -> None:
    """A member's score in a blend is its score alone: same folds, same fits, its own tricks."""
    rows = []
    for name, target in TRAINED_TARGETS.items():
        files = SLEEP / name / "series.parquet", SLEEP / name / "events.csv"
        for seed in range(seeds):
            scores, cost = train(*files, "--seed", seed, "--jobs", jobs)
            alone = {member: round(s["event_ap"], 3) for member, s in scores["members"].items()}
            blend = {"blend": round(scores["event_ap"], 3), "target": target}
            rows.append({"data": name, "seed": seed, **blend, **alone, **medians(scores), **cost})
    record("sleep_trained", rows)


def prediction_speed() -> None:
    people = simulate(10, Study(imputed=True))
    blend = fit_detector([one.series for one in people], [one.labels for one in people]).detector
    series, rows = simulate_person(10, Study(days=23, imputed=True)).series, []
    for name, detect, target in (("built-in", builtin.detect, 0.5), ("blend", blend.detect, 3)):
        seconds = []
        for _ in range(4):
            started = time.perf_counter()
            detect(series)
            seconds.append(time.perf_counter() - started)
        rows.append(
            {"detector": name, "wall_s": round(np.median(seconds[1:]), 3), "target": target}
        )
    record("sleep_23_days", rows)


def competition_files(n_series: int) -> Path:
    """Simulate a study in the competition's layout, unless it is there already."""
    name = f"sleep_competition_{n_series}"
    if (WORK / name / "events.csv").exists():
        return WORK / name
    folder, events = fresh(name), []
    for number in range(n_series):
        person = simulate_person(number, Study(days=COMPETITION_DAYS, imputed=True))
        series = person.series
        clock = pl.Series(series.device_time()).dt.strftime("%Y-%m-%dT%H:%M:%S-0400")
        columns = {"step": np.arange(len(series), dtype=np.uint32), "timestamp": clock}
        table = pl.DataFrame({"series_id": series.series_id, **columns, **series.signals})
        table.write_parquet(folder / f"part{number:04d}.parquet", compression="lz4")
        for night, ends in enumerate(person.labels.nights, 1):
            events += [(series.series_id, night, event, getattr(ends, event)) for event in EVENTS]
    parts = sorted(folder.glob("part*"))
    pl.scan_parquet(parts).sink_parquet(folder / "series.parquet", compression="snappy")
    for part in parts:
        part.unlink()
    schema = {"series_id": pl.String, "night": pl.Int64, "event": pl.String, "step": pl.Int64}
    pl.DataFrame(events, schema, orient="row").write_csv(folder / "events.csv")
    return folder


def competition_size(method: str, n_series: int, jobs: int) -> None:
    folder = competition_files(n_series)
    limit = round(UNET_LIMIT_S * n_series / COMPETITION_SERIES) if method == "unet" else None
    options = ["--method", method, "--jobs", jobs, *(["--time-limit", limit] if limit else [])]
    scores, cost = train(folder / "series.parquet", folder / "events.csv", *options)
    row = {
        "series": n_series,
        "series_used": scores["series"],
        "rows": n_series * COMPETITION_DAYS * 17280,
        "time_limit_s": limit,
        "event_ap": round(scores["event_ap"], 3),
        "builtin_ap": round(scores["builtin"]["event_ap"], 3),
    }
    record(f"sleep_competition_{method}", [{**row, **cost}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all of them, if none is named")
    parser.add_argument("--series", type=int, default=COMPETITION_SERIES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    parts = {
        "builtin": builtin_accuracy,
        "trained": lambda: trained_accuracy(options.seeds, options.jobs),
        "predict": prediction_speed,
        "boosted": lambda: competition_size("boosted", options.series, options.jobs),
        "unet": lambda: competition_size("unet", options.series, options.jobs),
    }
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
