"""Which date a table's rows are known from, beside honest look-alikes that keep theirs."""

import numpy as np
import pandas as pd
import pytest
from businesses import BAD_LOAN, CHURN_FORECAST, START, TODAY, as_sqlite, days, history, loans
from databases import plan_of

from relnet.features.arrays import read_arrays
from relnet.features.examples import examples_to_score
from relnet.features.loading import load_for_plan
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import read_settings
from relnet.sources.database import open_database

CUSTOMER, ORDERS, _ = history(120)
LOAN, EVENT = loans(60)
OWNER = LOAN.set_index("id").loc[EVENT.loan_id].reset_index()


def lags(low, high, count):
    return days(np.random.default_rng(1).integers(low, high, count))


def dated_by(plan, table):
    edge = next(edge for edge in plan.edges if edge.table == table)
    return [f"{source} {source.shift}".strip() for source in edge.time_sources]


def churn_plan(rows, **options):
    path = as_sqlite(customer=CUSTOMER, orders=ORDERS, t=rows)
    return plan_of(path, **CHURN_FORECAST, depth=1, **options)


def summary(frequency):
    """`a` is the first day of each period and `b` its last."""
    periods = ORDERS.placed.dt.to_period(frequency).rename("period")
    rows = ORDERS.groupby(["customer_id", periods]).amount.agg(x="sum").reset_index()
    period = rows.pop("period").dt
    return rows.assign(a=period.start_time, b=period.end_time.dt.normalize())


def billing_cycles():
    """Each customer's periods of 30 days start on a day of their own."""
    first = START + days(ORDERS.customer_id % 30 - 30)
    start = (first + days((ORDERS.placed - first).dt.days // 30 * 30)).rename("a")
    rows = ORDERS.groupby(["customer_id", start]).amount.agg(x="sum").reset_index()
    return rows.assign(b=rows.a + days(29))


def spells(length, start=None):
    start = ORDERS.placed.dt.normalize() if start is None else start
    return ORDERS[["customer_id", "amount"]].assign(a=start, b=start + length)


def versions():
    rows = spells(days(0)).drop_duplicates(["customer_id", "a"]).sort_values("a")
    return rows.assign(b=rows.groupby("customer_id").a.shift(-1))


MONTHS, WEEKS, N = summary("M"), summary("W"), len(ORDERS)
NOISE = np.random.default_rng(2).random
FIRSTS = ORDERS.placed.dt.to_period("M").dt.start_time
SHAPES = {
    "quarters": (summary("Q"), "t.b"),
    "months that end at the next": (MONTHS.assign(b=MONTHS.b + days(1)), "t.b -1 day"),
    "weeks with no details": (WEEKS.assign(x=NOISE(len(WEEKS))), "t.b"),
    "an end named like a stamp": (MONTHS.rename(columns={"b": "last_day"}), "t.last_day"),
    "billing cycles": (billing_cycles(), "t.b"),
    "a quarter's start": (summary("Q").drop(columns="b"), "t.a 3 months -1 day"),
    "a month's start": (MONTHS.drop(columns="b").assign(x=1.0), "t.a 1 month -1 day"),
    "a month's start in Paris": (
        MONTHS.drop(columns="b").assign(a=MONTHS.a - days(1 / 24)),
        "t.a 1 month -1 day",
    ),
    "a month and a due date": (
        MONTHS.assign(b=MONTHS.b + lags(5, 40, len(MONTHS))),
        "t.a 1 month -1 day",
    ),
    "a week's start": (WEEKS.drop(columns="b"), "t.a 7 days -1 day"),
    "a week's end": (WEEKS.drop(columns="a"), "t.b"),
    "a month's end": (MONTHS.drop(columns="a"), "t.b"),
    "the day after a month": (MONTHS.drop(columns="a").assign(b=MONTHS.b + days(1)), "t.b"),
    "mondays that add up nothing": (WEEKS.drop(columns="b").assign(x=NOISE(len(WEEKS))), "t.a"),
    "shipments": (spells(lags(1, 9, N)), "t.a"),
    "shipments on the next day": (spells(days(1)), "t.a"),
    "subscriptions": (spells(days(30)), "t.a"),
    "renewals": (billing_cycles().assign(x=lambda rows: rows.customer_id % 3 + 0.5), "t.a"),
    "contracts from a first": (spells(lags(90, 700, N), FIRSTS).iloc[::8], "t.a"),
    "versions": (versions(), "t.a"),
    "mortgages": (spells(lags(3650, 10950, N)), "t.a"),
    "repaid loans": (spells(lags(1000, 2000, N), ORDERS.placed - days(4000)), "t.a"),
    "bookings": (spells(lags(1, 90, N)).assign(c=lambda rows: rows.b + days(7)), "t.a"),
    "a birth": (spells(days(0)).assign(a=START - lags(7000, 25000, N)), "t.b"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_summary_is_known_at_its_end_and_other_rows_at_their_start(shape):
    rows, expected = SHAPES[shape]
    plan = churn_plan(rows)
    assert dated_by(plan, "t") == [expected]
    assert dated_by(plan, "orders") == ["orders.placed"]
    is_summary = plan.edges[1].time_sources[0].ends_period
    assert ("covers a period" in plan.timing) == is_summary


def test_a_stated_time_column_is_taken_as_it_stands():
    assert dated_by(churn_plan(MONTHS, tables={"t": {"time": "a"}}), "t") == ["t.a"]


@pytest.mark.parametrize("dropped", [[], ["b"]])
def test_a_period_that_is_still_open_is_hidden_from_a_row_with_no_cutoff(dropped):
    asked = np.where(CUSTOMER.id == 1, None, "2022-08-01")
    customer = CUSTOMER.assign(asked=asked, y=CUSTOMER.id % 2)
    path = as_sqlite(customer=customer, orders=ORDERS, t=MONTHS.drop(columns=dropped))
    plan = plan_of(path, target="customer", label="y", time="asked")
    with open_database(path) as database:
        plan = load_for_plan(database, plan, whole_target=True)
        (cutoff,) = examples_to_score(database, plan, "id = 1", None).cutoffs
        known = read_arrays(database, plan).edges[plan.edges[1]].timestamps[:-1]
    assert cutoff <= TODAY.value // 1000
    assert (known < cutoff).sum() == (MONTHS.b < TODAY).sum() < len(MONTHS)


def test_the_label_of_a_period_is_predicted_at_its_start():
    path = as_sqlite(customer=CUSTOMER, orders=ORDERS, t=MONTHS.assign(y=MONTHS.index % 2))
    plan = plan_of(path, target="t", label="y")
    assert (str(plan.cutoff), plan.cutoff.shift) == ("t.a", "")
    assert dated_by(plan, "t") == ["t.b"]


@pytest.mark.parametrize("name", ["paid_at", "updated_at"])
@pytest.mark.parametrize("earlier", [(200, 900), (0, 1)])
def test_a_date_that_is_copied_from_the_target_dates_nothing(name, earlier):
    first = EVENT.groupby("loan_id").paid_at.transform("min")
    event = EVENT.assign(a=first - lags(*earlier, len(LOAN))[EVENT.loan_id - 1])
    plan = plan_of(as_sqlite(loan=LOAN, event=event.rename(columns={"paid_at": name})), **BAD_LOAN)
    assert dated_by(plan, "event") == [f"event.{name}"]
    assert "event.a does not date its rows" in plan.timing


ITEMS = ORDERS.loc[ORDERS.index.repeat(3)].reset_index(drop=True)
PRODUCT = pd.DataFrame({"id": range(40), "launched": START - lags(1, 600, 40), "y": [0, 1] * 20})
LATER = ITEMS.placed + lags(1, 20, len(ITEMS))
LAUNCHED = PRODUCT.launched[ITEMS.index % 40].to_numpy()


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ({"a": ITEMS.placed}, "item.a"),
        ({"a": ITEMS.placed, "b": LATER}, "item.a"),
        ({"a": ITEMS.placed, "b": LAUNCHED}, "item.a"),
        ({"a": ITEMS.placed, "b": LAUNCHED + days(1500)}, "item.a"),
        ({"a": LAUNCHED}, "orders.placed"),
        ({"updated_at": LATER}, "orders.placed"),
    ],
)
def test_an_item_is_as_old_as_its_order(dates, expected):
    item = pd.DataFrame({"order_id": ITEMS.id, "product_id": ITEMS.index % 40, **dates})
    path = as_sqlite(product=PRODUCT, orders=ORDERS.drop(columns="customer_id"), item=item)
    task = CHURN_FORECAST | {"target": "product", "over": "item"}
    plan = plan_of(path, **task, depth=1)
    assert dated_by(plan, "item") == [expected]
    assert expected in map(str, plan.forecast.time_sources)


def test_an_audit_stamp_is_better_than_no_date():
    event = EVENT.rename(columns={"paid_at": "updated_at"})
    plan = plan_of(as_sqlite(loan=LOAN, event=event), **BAD_LOAN)
    assert str(plan.cutoff) == "loan.decided_at"
    assert dated_by(plan, "event") == ["event.updated_at"]
    assert "event.updated_at is an audit stamp" in plan.timing
    assert not plan.undated_tables


@pytest.mark.parametrize("stamps", [TODAY, OWNER.decided_at + days(3)])
def test_a_stamp_that_tells_no_rows_apart_dates_nothing(stamps):
    event = EVENT.drop(columns="paid_at").assign(updated_at=stamps)
    assert plan_of(as_sqlite(loan=LOAN, event=event), **BAD_LOAN).undated_tables == ("event",)


def test_a_stamp_dates_no_parent_and_a_barred_column_no_row():
    orders = ORDERS.rename(columns={"placed": "updated_at"})
    with open_database(as_sqlite(customer=CUSTOMER, orders=orders)) as database:
        schema = Schema(database, read_settings({}, None))
        (link,) = schema.links
        times = Times(schema, [link])
        assert str(times.audit_stamp(link)) == "orders.updated_at"
        assert times.column("orders") is times.reliable("orders") is None
        barred = frozenset({("orders", "updated_at"), ("customer", "signup_date")})
        assert Times(schema, [link], barred).time_sources("orders", owner=link) == ()
