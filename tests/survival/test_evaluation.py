import json
from dataclasses import replace

import polars as pl
import pytest

from tests.survival.tables import patients, trained
from whenwise import survival
from whenwise.core.errors import InputError
from whenwise.survival.reading.matching import match_by_id

NEW = patients(300, seed=1)
SHUFFLED = NEW.sample(300, shuffle=True, seed=0)


def predicted(table=NEW):
    return survival.predict(table, trained().model, jobs=1)


def concordance(table=NEW):
    risk = trained().model.risk(table)
    return pytest.approx(survival.concordance(table["months"], table["died"], risk))


def test_a_folder_scores_like_the_result_even_after_sorting_its_csv(tmp_path):
    folder = predicted().save(tmp_path / "predicted")
    pl.read_csv(folder / "predictions.csv").sort("risk").write_csv(folder / "predictions.csv")
    labels = SHUFFLED.select("patient_id", "months", "died")
    saved, held = (survival.evaluate(made, labels).scores for made in (folder, predicted()))
    assert saved["harrell_c"] == concordance()
    for name in ("integrated_brier", "calibration_slope", "stratified_c"):
        assert saved[name] == pytest.approx(held[name], abs=1e-5)
    (folder / "curves.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        survival.evaluate(folder, labels)


def test_patients_in_only_one_table_are_counted():
    result = survival.evaluate(predicted(NEW.head(250)), NEW.tail(200))
    assert result.scores["harrell_c"] == concordance(NEW[100:250])
    assert "100 of the predicted patients" in repr(result)
    assert "50 of the patients with an outcome" in repr(result)


def test_without_ids_the_order_is_checked():
    nameless = predicted(NEW.drop("patient_id", "months", "died"))
    assert survival.evaluate(nameless, NEW).scores["harrell_c"] == concordance()
    assert "position alone" in repr(survival.evaluate(nameless, NEW.select("months", "died")))
    numbered = NEW.with_row_index("row").reverse()
    assert survival.evaluate(nameless, numbered).scores["harrell_c"] == concordance()
    with pytest.raises(InputError, match="not the predicted rows in their order"):
        survival.evaluate(nameless, SHUFFLED)
    with pytest.raises(InputError, match="299 rows for 300 predictions"):
        survival.evaluate(nameless, NEW.head(299))


def test_a_plain_id_column_is_used_unasked():
    renamed = {"patient_id": "MRN"}
    result = survival.evaluate(predicted(NEW.rename(renamed)), SHUFFLED.rename(renamed))
    assert result.scores["harrell_c"] == concordance()


def test_unusable_ids_are_refused():
    with pytest.raises(InputError, match="repeated or missing ids"):
        survival.evaluate(predicted(), pl.concat([NEW, NEW.head(1)]))
    with pytest.raises(InputError, match="No id"):
        survival.evaluate(predicted(), NEW.with_columns(pl.col("patient_id") + "x"))


def test_event_codes_are_remembered_and_changed_ones_refused():
    model = trained().model
    roles = replace(model.roles, event_values=("1",), other_values=("2",))
    made = survival.predict(NEW, replace(model, roles=roles))
    recoded = NEW.with_columns(died=2 - pl.col("died"))
    assert survival.evaluate(made, recoded).scores["harrell_c"] == concordance()
    with pytest.raises(InputError, match="which the training table did not"):
        survival.evaluate(made, NEW)
    assert survival.evaluate(made, NEW, event_value=1).scores["harrell_c"] == concordance()


def test_scoring_the_training_patients_warns():
    assert "too good" in repr(survival.evaluate(predicted(patients(900)), patients(900)))


def test_any_models_risks_can_be_scored(cli, reference, tmp_path):
    case = reference("survival_metrics")["cases"][1]
    table = pl.DataFrame({name: case[name] for name in ("time", "event", "risk", "group")})
    table.select("risk").with_row_index("row").reverse().write_csv(tmp_path / "predictions.csv")
    table.drop("risk").write_csv(tmp_path / "labels.csv")
    options = (
        "--labels",
        tmp_path / "labels.csv",
        "--subgroup",
        "group",
        "--out",
        tmp_path / "out",
    )
    assert cli("survival", "evaluate", tmp_path, *options).exit_code == 0
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert scores["harrell_c"] == pytest.approx(case["expected"]["harrell"])
    assert scores["stratified_c"] == pytest.approx(case["expected"]["stratified"])
    assert scores["integrated_brier"] is None


def test_columns_that_cannot_show_the_order_do_not_vouch_for_it():
    table = NEW.drop("patient_id").with_columns(batch=0, tags=pl.lit([1, 2])).sort("sex")
    made = predicted(table.drop("months", "died"))
    assert "position alone" in repr(survival.evaluate(made, table["months", "died", "batch"]))
    with pytest.raises(InputError, match="in their order"):
        survival.evaluate(made, table.sort("sex", "months")["months", "died", "sex", "age"])


def test_ids_that_lost_their_zeros_still_match_unless_that_merges_patients():
    numbered = NEW.with_columns(pl.col("patient_id").str.slice(-3))
    labels = numbered.with_columns(pl.col("patient_id").cast(int)).reverse()
    assert survival.evaluate(predicted(numbered), labels).scores["harrell_c"] == concordance()
    rows = match_by_id(pl.Series(["07", "7"]), pl.Series(["7", "8"]), None)
    assert [side.tolist() for side in rows] == [[1], [0]]


def test_a_patients_rows_are_resampled_together():
    twice = pl.concat([NEW, NEW])
    assert survival.evaluate(predicted(twice), twice).scores["bootstrap"]["resampled"] == "clusters"


def test_a_score_from_a_handful_of_events_says_so():
    assert "every score is uncertain" in repr(survival.evaluate(predicted(), NEW.head(12)))
