"""Seeded businesses as data frames, whose true signal is known, and ways to store them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2022-01-01")
TODAY = pd.Timestamp("2022-12-27")
CHURN_FORECAST = {
    "target": "customer",
    "forecast": "count(*) = 0",
    "over": "orders",
    "horizon": "30d",
}
BAD_LOAN = {"target": "loan", "label": "bad"}
GOOD_CUSTOMER = {"target": "customer", "label": "good"}


def as_sqlite(path="data.db", **tables):
    Path(path).unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        for name, rows in tables.items():
            rows.to_sql(name, database, index=False)
    return Path(path)


def as_files(ending, **tables):
    """A name may hold folders, as in `**{"orders/part-0": rows}`."""
    for name, rows in tables.items():
        path = Path("data", name + ending)
        path.parent.mkdir(parents=True, exist_ok=True)
        (rows.to_csv if ending == ".csv" else rows.to_parquet)(path, index=False)
    return Path("data")


def days(count):
    return pd.to_timedelta(np.round(np.asarray(count, float) * 86400), unit="s")


def numbered(rows):
    rows = rows.sample(frac=1, random_state=0, ignore_index=True)
    rows.insert(0, "id", rows.index + 1)
    return rows


def shop(count=1000):
    """`good` is a high mean amount: an AUROC of 0.99 if all is read, and 0.5 if not."""
    rng = np.random.default_rng(0)
    level, owner = rng.normal(size=count), np.repeat(np.arange(count), rng.integers(3, 8, count))
    customer = pd.DataFrame(
        {"id": np.arange(count) + 1, "age": rng.integers(18, 80, count), "good": 1 * (level > 0)}
    )
    amount = (100 + 20 * level[owner] + 4 * rng.normal(size=len(owner))).round(2)
    return customer, numbered(pd.DataFrame({"customer_id": owner + 1, "amount": amount}))


def loans(count=1000, soonest=35, latest=180):
    """Earlier events give an AUROC near 0.87. Those `soonest` to `latest` days after give 1."""
    rng = np.random.default_rng(0)
    risk, decided = rng.normal(size=count), START + days(rng.uniform(200, 900, count))
    bad = 1 * (risk + 0.9 * rng.normal(size=count) > 0)
    loan = pd.DataFrame(
        {
            "id": np.arange(count) + 1,
            "decided_at": decided,
            "term": rng.integers(6, 60, count),
            "bad": bad,
        }
    )
    gaps = np.hstack(
        [-rng.uniform(35, 180, (count, 4)), rng.uniform(soonest, latest, (count, 2))]
    ).ravel()
    owner = np.repeat(np.arange(count), 6)
    kind = np.where(
        (gaps > 0) & (bad[owner] == 1), "chase", rng.choice(["card", "cash"], len(owner))
    )
    amount = (100 + 20 * risk[owner] + 4 * rng.normal(size=len(owner))).round(2)
    return loan, numbered(
        pd.DataFrame(
            {
                "loan_id": owner + 1,
                "paid_at": decided[owner] + days(gaps),
                "kind": kind,
                "amount": amount,
            }
        )
    )


def history(count=1500):
    """Customers, their orders up to TODAY, and those of the 30 days after it."""
    rng = np.random.default_rng(0)
    owner = np.repeat(np.arange(count), rng.poisson(rng.gamma(1, 8, count)))
    customer = pd.DataFrame(
        {
            "id": np.arange(count) + 1,
            "region": rng.choice(list("NSEW"), count),
            "signup_date": (START - days(rng.integers(1, 300, count))).date,
        }
    )
    orders = numbered(
        pd.DataFrame(
            {
                "customer_id": owner + 1,
                "placed": START + days(rng.uniform(0, 390, len(owner))),
                "amount": rng.lognormal(3.5, 1, len(owner)).round(2),
            }
        )
    )
    return customer, orders[orders.placed < TODAY], orders[orders.placed >= TODAY]
