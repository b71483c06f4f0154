"""Scores and baselines mean what a user takes them to mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from businesses import CHURN_FORECAST, START, days, history, numbered
from databases import job_of
from sklearn.metrics import roc_auc_score

from relnet.reporting.baseline import target_alone
from relnet.reporting.charts import _mean_curve, _precision_at, _recall_at, _Scored
from relnet.schema.values import DAY
from relnet.tasks.classification import Binary
from relnet.tasks.regression import Regression
from relnet.training.folds import Fold, walk_forward
from relnet.training.held_out import HeldOut, ScoredSplit
from relnet.verbs.scores import summarise


def as_probabilities(positive):
    return np.stack([1 - positive, positive], axis=1)


def test_telling_a_busy_month_from_a_quiet_one_earns_nothing():
    rng = np.random.default_rng(0)
    moments = np.concatenate([30 * m + rng.uniform(0, 30, 500 if m % 2 else 40) for m in range(12)])
    buyers = rng.integers(200, size=len(moments)) + 1
    tables = {
        "customer": pd.DataFrame({"id": np.arange(200) + 1, "age": rng.integers(18, 80, 200)}),
        "orders": numbered(pd.DataFrame({"customer_id": buyers, "placed": START + days(moments)})),
    }
    job = job_of(tables, **CHURN_FORECAST)
    folds = walk_forward(job.examples, 2, 30 * DAY)
    tested = np.concatenate([fold.test for fold in folds])
    labels, dates = job.examples.labels[tested], job.examples.cutoffs[tested]
    rates = pd.Series(labels).groupby(dates).transform("mean").to_numpy()
    predictions = as_probabilities(0.9 * rates + 0.1 * rng.random(len(rates)))
    assert roc_auc_score(labels, predictions[:, 1]) > 0.8

    summary = summarise(job, 1, "examples", folds, predictions)
    by_date = [roc_auc_score(labels[dates == d], predictions[dates == d, 1]) for d in set(dates)]
    assert summary.metrics["auroc"] == pytest.approx(np.mean(by_date), abs=1e-3)
    assert sorted(d.metrics["auroc"] for d in summary.by_date) == pytest.approx(sorted(by_date))
    assert summary.trivial["auroc"] == 0.5
    assert "relnet does not beat the trivial guess" in str(summary)
    assert summary.by_date[-1].date in str(summary)
    assert not replace(summary, metrics={"auroc": 0.9}).unbeaten

    for curve, name in ((_recall_at, "auroc"), (_precision_at, "average_precision")):
        _, heights = _mean_curve(_Scored(labels, predictions, dates), curve)
        assert heights.mean() == pytest.approx(summary.metrics[name], abs=0.005)


@pytest.mark.parametrize("horizon", [30, 100])
def test_the_last_window_is_the_horizon_before_the_cutoff(horizon):
    customer, orders, _ = history(40)
    forecast = {"forecast": "sum(amount)", "horizon": f"{horizon}d"}
    job = job_of({"customer": customer, "orders": orders}, **CHURN_FORECAST | forecast)
    examples = job.examples
    ages = examples.cutoffs.astype("M8[us]")[:, None] - orders["placed"].to_numpy()
    is_customers = examples.keys["id"].to_numpy()[:, None] == orders["customer_id"].to_numpy()
    is_recent = (ages > np.timedelta64(0)) & (ages <= np.timedelta64(horizon, "D"))
    expected = (is_customers & is_recent) @ orders["amount"].to_numpy()
    np.testing.assert_allclose(examples.last_labels, expected)


def test_the_last_window_gives_the_rates_that_followed_it():
    last = np.repeat([0.0, 1.0], 100)
    labels = np.repeat([0.0, 1.0, 0.0, 1.0], [90, 10, 30, 70])
    shares = Binary("y", (0, 1)).predict_as_last(last, labels, np.array([0, 1, np.nan]))
    np.testing.assert_allclose(shares[:, 1], [0.1, 0.7, 0.4], atol=0.01)


def test_each_fold_has_its_own_trivial_guess():
    job = job_of({"t": pd.DataFrame({"id": range(40), "x": [1, 2] * 20, "y": np.arange(40) / 2})},
                 target="t", label="y")  # fmt: skip
    rows = np.arange(40)
    folds = [Fold(rows[:11], rows[11:12]), Fold(rows[:31], rows[31:32])]
    summary = summarise(job, 1, "rows", folds, np.zeros((2, 3)))
    assert summary.trivial["mae"] == pytest.approx((3 + 8) / 2)


def test_the_target_alone_learns_and_is_tested_where_the_model_was():
    """The rule turns round in the scored rows, which trees that learned from those would know."""
    x = np.tile([0.0, 1.0], 50)
    labels = np.where(np.arange(100) < 60, x, 1 - x)
    job = job_of(
        {"t": pd.DataFrame({"id": range(100), "x": x, "y": labels})}, target="t", label="y"
    )
    training, test = np.split(job.examples.fingerprints, [60])
    zeros = np.zeros(100, int)
    mask = np.ones((1, 60), bool)
    split = ScoredSplit(test, zeros[60:], zeros[60:], training, zeros[:60], labels[:60], mask)
    held_out = HeldOut(None, [], labels[60:], None, split)
    assert target_alone(job.arrays, job.examples, Regression("y"), held_out, None)["mae"] == 1
