"""Models and tables that a released relnet wrote still open, and mean what they meant.

The files in models/format1 were written by commit 15354ef, and must never be written again.
models.json holds the options of each fit, the model's id, and its reasons for the row with key 3.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from databases import sql

import relnet

FOLDER = Path(__file__).parent / "models/format1"
MODELS = json.loads((FOLDER / "models.json").read_text(encoding="utf-8"))
SHOP = FOLDER / "shop.sqlite"


def assert_predicts_as_saved(model, name, database=SHOP):
    predictions = model.predict(database).to_pandas()
    saved = pd.read_csv(FOLDER / f"{name}.csv", parse_dates=["as_of"] if name == "forecast" else [])
    pd.testing.assert_frame_equal(predictions, saved, check_dtype=False, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_predicts_and_explains_as_it_did(name):
    model = relnet.load(FOLDER / f"{name}.relnet")
    assert model.id == MODELS[name]["id"]
    assert_predicts_as_saved(model, name)
    effects = [reason.effect for reason in model.explain(SHOP, row=3).row.reasons]
    saved_effects = [effect for _, effect in MODELS[name]["reasons"]]
    assert effects == pytest.approx(saved_effects, rel=2e-3, abs=1e-5)


def test_a_released_model_over_nested_sets_predicts_as_it_did():
    assert_predicts_as_saved(relnet.load(FOLDER / "store.relnet"), "store", FOLDER / "store.sqlite")


@pytest.mark.parametrize("file", ["written.sqlite", "written.duckdb"])
def test_released_tables_are_replaced_and_appended_to(file):
    database = shutil.copyfile(FOLDER / file, file)
    model = relnet.load(FOLDER / "learned_category.relnet")
    relnet.predict(database, model, into="scores", where="id <= 5")
    assert sql(database, "SELECT count(*) FROM scores") == [(5,)]
    relnet.predict(database, model, into="history", append=True)
    runs = "SELECT model_id, count(*), count(DISTINCT scored_at) FROM history GROUP BY 1"
    assert sql(database, runs) == [(model.id, 40, 2)]


@pytest.mark.parametrize("name", MODELS)
def test_a_migrated_model_is_saved_whole_in_the_current_format(name):
    migrated = relnet.load(FOLDER / f"{name}.relnet")
    migrated.save("saved.relnet")
    saved = relnet.load("saved.relnet")
    assert (saved.id, saved.summary) == (migrated.id, migrated.summary)
    for part in ("plan", "architecture", "config", "trained_until"):
        assert getattr(saved.artifact, part) == getattr(migrated.artifact, part)
    np.testing.assert_equal(vars(saved.artifact.ensemble), vars(migrated.artifact.ensemble))


def test_a_released_model_still_measures_importance():
    explanation = relnet.load(FOLDER / "binary.relnet").explain(SHOP)
    assert explanation.importance[0].column == "status"


def test_a_sum_of_numbers_that_are_stored_with_an_offset_is_shown_whole():
    model = relnet.load(FOLDER / "regression.relnet")
    name, value = model.explain(SHOP, row=3).row.reasons[0].text.split(" = ")
    ((true_sum,),) = sql(
        shutil.copyfile(SHOP, "shop.db"),
        """SELECT sum(meter) FROM orders JOIN customer c ON c.id = customer_id
           WHERE c.id = 3 AND placed < asked""",
    )
    assert name == "sum of orders.meter"
    assert float(value) == pytest.approx(true_sum, abs=0.06)
    assert true_sum > 10**6
