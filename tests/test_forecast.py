"""Forecasts: labels against plain SQL, backtests, and nightly runs."""

import numpy as np
import pyarrow as pa
import pytest
from databases import job_of, probabilities, rows, sql, write_duckdb, write_sqlite

import relnet
from relnet.model.outputs import with_run
from relnet.schema.values import DAY
from relnet.sources.database import write_table
from relnet.training.folds import Fold, hold_out, walk_forward

CHURN = {"target": "customer", "forecast": "count(*) = 0", "over": "orders", "horizon": "30d"}


@pytest.fixture
def history():
    """Customers order about weekly until they leave for good."""
    rng, count = np.random.default_rng(0), 150
    joined, left = rng.integers(0, 300, count), rng.integers(200, 900, count)
    buyer, day = np.nonzero(rng.random((count, 600)) < 0.15)
    buyer, day = (part[(joined[buyer] <= day) & (day < left[buyer])] for part in (buyer, day))
    start, n = np.datetime64("2022-01-01T00:00:00"), np.arange(len(day))
    placed = np.char.replace((start + day * 86400 + n % 3 * 30000).astype(str), "T", " ")
    tables = {
        "customer(id INTEGER PRIMARY KEY, signup DATE)": rows(
            range(count), (start.astype("M8[D]") + joined).astype(str)
        ),
        "orders(id INTEGER PRIMARY KEY, customer_id REFERENCES customer, placed, status)": rows(
            n, buyer, placed, rng.choice(["sent", "returned"], len(n))
        ),
        "item(order_id REFERENCES orders, amount TEXT)": rows(
            np.repeat(n, 2), rng.integers(1, 99, 2 * len(n))
        ),
    }
    return write_sqlite("shop.db", tables)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("forecast", "over", "plain", "horizon"),
    [
        ("count(*) = 0", "orders", "count(*) = 0", 30),
        (
            "count(*) FILTER (status = 'returned') > 0",
            "orders",
            "total(status = 'returned') > 0",
            140,
        ),
        ("sum(amount)", "item", "total(amount)", 45),
        ("max(item.amount)", "item", "max(amount + 0)", 30),
    ],
)
def test_labels_equal_plain_sql(history, forecast, over, plain, horizon):
    job = job_of(history, **CHURN | {"forecast": forecast, "over": over, "horizon": f"{horizon}d"})
    cutoffs = job.examples.cutoffs.astype("M8[us]").astype("M8[D]").astype(str)
    listed = ", ".join(f"('{cutoff}')" for cutoff in np.unique(cutoffs))
    # The plus signs strip the keys of their type, without which SQLite would not use the indexes.
    expected = sql(
        history,
        "CREATE INDEX by_order ON item (order_id)",
        "CREATE INDEX by_customer ON orders (customer_id)",
        f"""WITH cutoffs(at) AS (VALUES {listed}), labelled AS (
                SELECT c.id, at, (SELECT {plain} FROM orders JOIN item ON order_id = +orders.id
                    WHERE customer_id = +c.id AND placed >= at
                      AND placed < date(at, '+{horizon} days')
                ) AS label FROM customer c, cutoffs WHERE signup < at)
            SELECT * FROM labelled WHERE label NOT NULL ORDER BY id, at""",
    )
    assert rows(job.examples.keys["id"], cutoffs, job.examples.labels) == expected
    ((last_order,),) = sql(history, "SELECT date(max(placed), '+1 day') FROM orders")
    assert np.datetime64(max(cutoffs)) + horizon <= np.datetime64(last_order)


def test_validation_and_backtests_learn_only_from_closed_windows(history):
    job, horizon = job_of(history, **CHURN | {"horizon": "100d"}), 100 * DAY
    cutoffs, everyone = job.examples.cutoffs, np.arange(len(job.examples))
    assert np.diff(np.unique(cutoffs)).max() < horizon
    holdout = hold_out(job.examples, Fold(everyone, everyone[:0]), job.task, 5, 0, horizon)
    latest = cutoffs[holdout.by_member[0]]
    assert latest.max() == cutoffs.max()
    assert cutoffs[holdout.train_mask[0]].max() + horizon <= latest.min()
    assert holdout.train_mask.any(axis=0).all()
    for fold in walk_forward(job.examples, 3, horizon):
        assert cutoffs[fold.training].max() + horizon <= cutoffs[fold.test].min()


@pytest.mark.slow
def test_a_churn_forecast_from_fit_to_nightly_runs(run, history):
    model = relnet.fit(history, **CHURN, ignore="item", model="model.relnet", into="churn")
    assert model.metrics["auroc"] > 0.9
    assert "latest" in model.summary.scored_on
    run("predict", "--into", "churn", "--append")
    run("predict", "--into", "churn", "--append", "--at", "2022-06-01")
    runs = "SELECT as_of, model_id, count(*), max(in_training) FROM churn GROUP BY scored_at"
    ((existing,),) = sql(history, "SELECT count(*) FROM customer WHERE signup < '2022-06-01'")
    assert sql(history, runs) == [
        ("2023-08-24 00:00:00", None, 150, 0),
        ("2023-08-24 00:00:00", model.id, 150, 0),
        ("2022-06-01 00:00:00", model.id, existing, 1),
    ]
    assert "Add --append" in run("predict", "--into", "churn", fails=True).stderr
    assert "Cannot read --at" in run("predict", "--at", "June", fails=True).stderr

    then = probabilities(model.predict(history, at="2022-06-01"))
    sql(history, "DELETE FROM orders WHERE placed >= '2022-06-01'")
    np.testing.assert_allclose(
        probabilities(model.predict(history, at="2022-06-01")), then, atol=1e-6
    )


@pytest.mark.slow
def test_a_backtest_reports_each_examples_date(history):
    evaluation = relnet.evaluate(history, **CHURN, ignore="item", folds=2)
    assert "walk-forward" in evaluation.summary.scored_on
    assert evaluation.metrics["auroc"] > 0.9
    assert len(evaluation.predictions["as_of"].unique()) > 2


def test_appending_to_a_duckdb_table():
    path, scores = write_duckdb("t.duckdb", {"t(a INTEGER)": [(1,)]}), pa.table({"id": [1, 2]})
    write_table(path, "scores", scores)
    for model in "ab":
        write_table(path, "scores", with_run(scores, model), append=True)
    assert sql(path, "SELECT count(*), count(scored_at), max(model_id) FROM scores") == [
        (6, 4, "b")
    ]
    with pytest.raises(relnet.RelnetError, match="Cannot append"):
        write_table(path, "scores", with_run(scores.rename_columns(["key"]), "c"), append=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": "900d"}, "Shorten `horizon`"),
        ({"horizon": "3m"}, "Give hours, days or weeks"),
        ({"horizon": None}, "takes `forecast`, `over` and `horizon`"),
        ({"forecast": "sum(amuont)"}, "`forecast` failed.*amuont"),
        ({"forecast": "count(*"}, "`forecast` failed"),
        ({"forecast": "status = 'sent'"}, "not an aggregate"),
        ({"over": "order"}, "Did you mean orders"),
        ({"target": "item", "over": "customer"}, "No to-many path"),
    ],
)
def test_a_bad_forecast_is_explained(history, change, message):
    with pytest.raises(relnet.RelnetError, match=message):
        relnet.fit(history, **CHURN | change)


def test_stray_dates_do_not_move_the_end_of_the_data(history):
    before = job_of(history, **CHURN).examples.cutoffs.max()
    sql(history, "UPDATE orders SET placed = iif(id, '9999-12-31', '2025-03-01') WHERE id < 200")
    assert job_of(history, **CHURN).examples.cutoffs.max() == before


def test_a_row_does_not_exist_through_its_parents_history(history):
    sql(
        history,
        "CREATE TABLE card (id INTEGER PRIMARY KEY, customer_id REFERENCES customer, issued DATE)",
        "INSERT INTO card SELECT id, id, date('2022-11-01', id || ' days') FROM customer",
    )
    cutoffs = job_of(history, **CHURN | {"target": "card"}).examples.cutoffs
    assert cutoffs.min().astype("M8[us]") > np.datetime64("2022-11-01")


def test_a_single_row_can_be_forecast(history):
    job = job_of(history, **CHURN | {"forecast": "count(*)", "horizon": "7d"}, where="id = 5")
    everyone = np.arange(len(job.examples))
    holdout = hold_out(job.examples, Fold(everyone, everyone[:0]), job.task, 5, 0, 7 * DAY)
    assert len(holdout.by_member) == 5
