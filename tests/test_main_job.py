"""From a database to predictions, as a user goes."""

import json
import subprocess
import sys

import duckdb
import jax
import numpy as np
import pyarrow.parquet
import pytest
from databases import CHURN, probabilities, rows, shop_tables, sql, write_duckdb, write_sqlite

import relnet


@pytest.mark.slow
def test_family_from_the_command_line(run):
    assert "relnet fit family.db" in run("demo", "family").stdout
    fitted = run("fit", "--target", "person", "--class", "C3", "--json")
    assert json.loads(fitted.stdout)["metrics"]["accuracy"] > 0.995
    assert "family.relnet.toml" in fitted.stderr
    run("predict", "--into", "predictions")
    agreeing = "SELECT avg(prediction = C3) FROM person JOIN predictions USING (id)"
    assert sql("family.db", agreeing) == [(1.0,)]


def test_family_concepts_match_their_definitions():
    relnet.demo("family", "family.duckdb")
    wrong = sql(
        "family.duckdb",
        """WITH counted AS (
               SELECT p.*, count(c.id) FILTER (c.gender = 'M') AS sons,
                      count(c.id) FILTER (c.gender = 'F') AS daughters, max(c.C1) AS below
               FROM person p LEFT JOIN person c ON p.id IN (c.father, c.mother) GROUP BY ALL)
           SELECT count(*) FROM counted
           WHERE [C1, C2, C3, C4, C5, C6] != [sons > 0, sons + daughters = 2, sons = 2,
               sons = 1 AND daughters = 1, sons = 1 OR daughters = 2, coalesce(below, 0) = 1]::INT[]
        """,
    )
    assert wrong == [(0,)]


@pytest.mark.parametrize(("name", "counts"), [("musk1", (92, 47, 476)), ("musk2", (102, 39, 6598))])
def test_musk_demos_have_the_published_sizes(name, counts):
    query = "SELECT count(*), sum(is_musk), (SELECT count(*) FROM conformation) FROM molecule"
    assert sql(relnet.demo(name), query) == [counts]


@pytest.mark.slow
def test_musk1_is_learned_with_one_compilation_for_all_folds():
    compiled = []

    def listen(event, _seconds, fun_name="", **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            compiled.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        evaluation = relnet.evaluate(relnet.demo("musk1"), folds=4)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert evaluation.metrics["auroc"] > 0.85
    assert sorted(compiled) == ["jit(forward)", "jit(run_steps)"]


@pytest.mark.slow
def test_a_random_label_scores_as_chance():
    musk = relnet.demo("musk1")
    sql(musk, "UPDATE molecule SET is_musk = (id * id * 7919 + id * 31) % 101 % 2")
    assert abs(relnet.evaluate(musk, folds=4).metrics["auroc"] - 0.5) < 0.17
    assert abs(relnet.fit(musk).metrics["auroc"] - 0.5) < 0.17


def test_unlabelled_rows_are_scored_and_marked(shop, shop_model):
    predictions = shop_model.predict(shop)
    assert predictions.column_names == ["id", "prediction", "probability", "in_training"]
    truth = sql(
        shop,
        """SELECT churned IS NOT NULL, (SELECT count(*) >= 2 FROM orders
           WHERE customer_id = customer.id AND status = 'returned') FROM customer ORDER BY id""",
    )
    labelled, churned = np.array(truth).T
    assert predictions["in_training"].to_pylist() == labelled.astype(bool).tolist()
    assert (
        np.mean(predictions["prediction"].to_numpy()[labelled == 0] == churned[labelled == 0]) > 0.9
    )


def test_a_saved_model_scores_a_duckdb_copy_alike(shop, shop_model):
    shop_model.save("model.relnet")
    copy = write_duckdb("copy.duckdb", shop_tables())
    predictions = relnet.predict(copy, into="scores", out="scores.parquet")
    assert predictions.to_pylist() == shop_model.predict(shop).to_pylist()
    assert pyarrow.parquet.read_table("scores.parquet").equals(predictions)
    assert sql(copy, "FROM scores") == [tuple(row.values()) for row in predictions.to_pylist()]
    assert relnet.load().summary == shop_model.summary


def test_where_and_threshold(shop, shop_model):
    chosen = shop_model.predict(shop, where="id <= 20", threshold=0)
    assert chosen["id"].to_pylist() == list(range(1, 21))
    assert set(chosen["prediction"].to_pylist()) == {1}
    assert len(relnet.predict(shop, shop_model, where="id < 0", into="nothing")) == 0


@pytest.mark.slow
def test_evaluate_writes_held_out_rows_and_scores_the_target_alone(run, shop):
    result = run("evaluate", *("--target", "customer", "--class", "churned"), "--folds", 2,
                 "--repeats", 2, "--baseline", "--out", "held.csv", "--json")  # fmt: skip
    summary = json.loads(result.stdout)
    assert summary["metrics"]["auroc"] > 0.95 > 0.65 > summary["target_only"]["auroc"]
    held = duckdb.sql("SELECT count(*), count(DISTINCT id), bool_or(in_training) FROM 'held.csv'")
    assert held.fetchall() == [(540, 270, False)]
    labels = duckdb.sql("SELECT DISTINCT id, label FROM 'held.csv' ORDER BY id").fetchall()
    assert labels == sql(shop, "SELECT id, churned FROM customer WHERE churned NOT NULL")


@pytest.mark.slow
def test_regression_with_intervals_from_numbers_dates_booleans_and_nulls():
    rng, count = np.random.default_rng(1), 1500
    size, flag, day = rng.random(count), rng.random(count) < 0.5, rng.integers(0, 700, count)
    known = rng.random(count) < 0.8
    price = 100 * np.where(known, size, 2) + 50 * flag + day / 10 + rng.normal(0, 5, count)
    dates = (np.datetime64("2020-01-01") + day).astype(str)
    split = np.where(np.arange(count) % 3, "train", "test")
    table = (
        "house(id INTEGER PRIMARY KEY, size REAL, flag BOOLEAN, built DATE, split TEXT, price REAL)"
    )
    path = write_sqlite(
        "h.db", {table: rows(range(count), np.where(known, size, None), flag, dates, split, price)}
    )
    evaluation = relnet.evaluate(path, target="house", label="price", split="split")
    assert evaluation.predictions.column_names == [
        "id",
        "prediction",
        "lower",
        "upper",
        "in_training",
        "label",
    ]
    assert evaluation.metrics["mae"] < 5.5
    assert 0.86 < evaluation.metrics["interval_coverage"] < 0.95


@pytest.mark.slow
def test_multiclass_from_thousands_of_categories():
    rng = np.random.default_rng(2)
    codes = rng.integers(0, 2000, 20_000)
    colours = rng.choice(["red", "Green", "=blue"], 2000)[codes]
    table = "item(id INTEGER PRIMARY KEY, model TEXT, colour TEXT)"
    path = write_sqlite("i.db", {table: rows(range(len(codes)), [f"m{c}" for c in codes], colours)})
    model = relnet.fit(path, target="item", label="colour")
    assert model.metrics["accuracy"] > 0.97
    predictions = relnet.predict(path, model, out="out.csv")
    assert set(predictions["prediction"].to_pylist()) == {"red", "Green", "=blue"}
    shares = [predictions[f"probability_{c}"].to_numpy() for c in ("red", "Green", "=blue")]
    np.testing.assert_allclose(sum(shares), 1)
    written = duckdb.sql("SELECT DISTINCT prediction FROM 'out.csv'").fetchall()
    assert set(written) == {("red",), ("Green",), ("'=blue",)}


@pytest.mark.slow
def test_probabilities_are_calibrated():
    rng, count = np.random.default_rng(3), 6000
    x = rng.normal(size=(count, 3))
    chance = 1 / (1 + np.exp(1 - x[:, 0]))
    table = "t(id INTEGER PRIMARY KEY, a REAL, b REAL, c REAL, y INTEGER)"
    path = write_sqlite("t.db", {table: rows(range(count), *x.T, rng.random(count) < chance)})
    predicted = probabilities(relnet.fit(path, target="t", label="y").predict(path))
    assert np.abs(predicted - chance).mean() < 0.03


@pytest.mark.slow
def test_the_recurrent_network_learns_to_count(shop):
    assert relnet.fit(shop, **CHURN, network="option2", cell="elman").metrics["auroc"] > 0.95


@pytest.mark.slow
def test_help_and_inspect_do_not_import_jax(shop):
    program = "import sys, relnet.cli.commands; assert 'duckdb' not in sys.modules;"
    program += "relnet.inspect(target='customer', label='churned'); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
