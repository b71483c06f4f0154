"""A model that is fitted on a database as it stands scores next month about what it printed."""

import numpy as np
import pandas as pd
import pytest
from businesses import CHURN_FORECAST, START, TODAY, as_sqlite, days, numbered
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import relnet

CUSTOMERS = 1500
# An application keeps these up to date for each customer, from that customer's orders so far.
CUSTOMER_COLUMNS = {
    "count": lambda orders: orders.size(),
    "total": lambda orders: orders.amount.sum(),
    "last date": lambda orders: orders.placed.max(),
    "days idle": lambda orders: (TODAY - orders.placed.max()).dt.days,
    "status": lambda orders: (orders.placed.max() > TODAY - days(60)).map({True: "a", False: "b"}),
}
# And it goes back to fill these in on earlier orders.
ORDER_COLUMNS = {
    "days to next": lambda orders: -orders.placed.diff(-1).dt.days,
    "is latest": lambda orders: 1 * (orders.cumcount(ascending=False) == 0),
    "customer's count": lambda orders: orders.amount.transform("size"),
}
DATE_FORMATS = ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y, %I:%M %p", "%d-%b-%y"]

schemas = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "mean_orders": st.integers(4, 16),
        "on_customer": st.lists(st.sampled_from(list(CUSTOMER_COLUMNS)), min_size=1, unique=True),
        "in_own_table": st.lists(st.sampled_from(list(CUSTOMER_COLUMNS)), unique=True),
        "on_order": st.lists(st.sampled_from(list(ORDER_COLUMNS)), unique=True),
        "has_signup": st.booleans(),
        "has_items": st.booleans(),
        "date_format": st.sampled_from(DATE_FORMATS),
    }
)


def business(
    seed, mean_orders, on_customer, in_own_table, on_order, has_signup, has_items, date_format
):
    """The tables as they stand today, and the customers who order in the next 30 days."""
    rng, ids = np.random.default_rng(seed), np.arange(CUSTOMERS) + 1
    rate = rng.gamma(1, mean_orders, CUSTOMERS)
    buyers = np.repeat(ids, rng.poisson(rate))
    placed = START + days(rng.uniform(0, 390, len(buyers)))
    amount = rng.lognormal(3.5, 1, len(buyers)).round(2)
    orders = numbered(pd.DataFrame({"customer_id": buyers, "placed": placed, "amount": amount}))
    returning = orders.customer_id[orders.placed >= TODAY]
    orders = orders[orders.placed < TODAY].sort_values("placed")
    by_customer = orders.groupby("customer_id")

    customer = pd.DataFrame({"id": ids, "trait": rate * rng.lognormal(0, 1, CUSTOMERS)})
    if has_signup:
        customer["signup_date"] = (START - days(rng.integers(1, 300, CUSTOMERS))).date
    else:
        customer = customer[customer.id.isin(orders.customer_id)]
    for letter, name in zip("abcde", on_customer, strict=False):
        customer[letter] = customer.id.map(CUSTOMER_COLUMNS[name](by_customer))
    more = {
        letter: ORDER_COLUMNS[name](by_customer)
        for letter, name in zip("fgh", on_order, strict=False)
    }
    tables = {
        "customer": customer,
        "orders": orders.assign(**more, placed=orders.placed.dt.strftime(date_format)),
    }
    if in_own_table:
        columns = [CUSTOMER_COLUMNS[name](by_customer) for name in in_own_table]
        tables["extra"] = pd.DataFrame(dict(zip("ijklm", columns, strict=False))).reset_index()
    if has_items:
        items = pd.DataFrame({"order_id": orders.id.repeat(rng.integers(1, 3, len(orders)))})
        tables["item"] = numbered(items.assign(units=rng.integers(1, 5, len(items))))
    return tables, returning


def printed_and_real(schema):
    """The printed and the real AUROC, and by how much the share who leave is misjudged."""
    tables, returning = business(**schema)
    model = relnet.fit(path := as_sqlite(**tables), **CHURN_FORECAST)
    predictions = model.predict(path).to_pandas()
    has_left = ~predictions.id.isin(returning)
    real = roc_auc_score(has_left, predictions.probability)
    return model.metrics["auroc"], real, predictions.probability.mean() - has_left.mean()


@pytest.mark.slow
@settings(max_examples=2)
@given(schemas)
def test_the_printed_score_is_the_one_that_the_next_window_gives(schema):
    printed, real, misjudged = printed_and_real(schema)
    assert real > 0.65
    assert abs(printed - real) < 0.06
    assert abs(misjudged) < 0.06
