import json

import polars as pl
import pytest

from tests.survival.tables import FLAGS, patients, trained
from whenwise import survival

MARKUP = "=<img src=x>$\\frac$"


def test_from_a_table_to_scores_with_users_text_kept_as_text(cli, tmp_path):
    table = patients().with_columns(
        pl.col("region").replace("north", MARKUP), patient_id=pl.col("patient_id").str.slice(1)
    )
    table = table.rename({"age": MARKUP})
    cohort, new = tmp_path / "cohort.csv", tmp_path / "new.csv"
    table.head(300).write_csv(cohort)
    table.tail(100).write_csv(new)
    model, predicted = tmp_path / "train", tmp_path / "predict"
    roles = ("--id", "patient_id", "--subgroup", "region", "--cluster", "centre")
    commands = {
        "train": (cohort, *FLAGS, *roles, "--preset", "fast", "--folds", 2, "--jobs", 1),
        "predict": (new, "--model", model / "model", "--at", 12),
        "evaluate": (predicted, "--labels", new),
        "explain": (new, "--model", model, "--patient", "0000301"),
    }
    for verb, arguments in commands.items():
        result = cli("survival", verb, *arguments, "--out", tmp_path / verb)
        assert result.exit_code == 0, result.output
        page = (tmp_path / verb / "report.html").read_text()
        assert "&lt;img src=x&gt;" in page
        assert "<img src=x>" not in page

    written = pl.read_csv(predicted / "predictions.csv", infer_schema=False)
    assert written["patient_id"][0] == "0000301"
    assert f"'{MARKUP}" in written["subgroup"]
    scores = json.loads((model / "scores.json").read_text())
    held_out = pl.read_csv(model / "out_of_fold.csv")
    again = survival.concordance(held_out["time"], held_out["event"], held_out["risk"])
    assert scores["blend"]["harrell_c"] == pytest.approx(again)
    assert scores["blend"]["bootstrap"]["resampled"] == "clusters"
    assert sum(member["weight"] for member in scores["members"]) == pytest.approx(1)


def test_the_methods_paragraph_tells_what_ran():
    for fact in ("900 patients", "3-fold", "fast preset", "LightGBM", "seed 0"):
        assert fact in trained().methods


def test_risk_groups_show_their_numbers_at_risk():
    (axes,) = trained().plot_risk_groups().axes
    at_start = [int(text.get_text()) for text in axes.texts if text.get_position()[0] == 0]
    assert len(axes.lines) == 4
    assert sum(at_start) == 900


def test_a_whole_table_is_explained(cli, tmp_path):
    patients().write_parquet(tmp_path / "new.parquet")
    options = ("--model", trained().model.save(tmp_path / "model"), "--out", tmp_path / "out")
    result = cli("survival", "explain", tmp_path / "new.parquet", *options)
    assert "stage:" in result.output
    assert pl.read_csv(tmp_path / "out/importance.csv").height == len(trained().model.schema)


def test_the_demo_scores_new_patients_well(tmp_path):
    *_, evaluated = survival.demo(tmp_path, jobs=1)
    assert evaluated.scores["harrell_c"] > 0.68
    assert (tmp_path / "evaluated/report.html").is_file()
