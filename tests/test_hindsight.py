"""Values written after the cutoff are left out, whatever their names, and honest ones stay."""

import numpy as np
import pandas as pd
import pytest
from businesses import (
    BAD_LOAN,
    CHURN_FORECAST,
    START,
    TODAY,
    as_sqlite,
    days,
    history,
    loans,
    numbered,
)
from databases import inputs_of, paths_of, plan_of

import relnet


def blamed(path, **options):
    """The names that are left out for what they know of the future."""
    left_out = relnet.inspect(path, **options).left_out
    return {item.name for item in left_out if "cutoff" in item.reason or "overwr" in item.reason}


def disguised(columns, prefix):
    """The columns under names that say nothing, and what each name stands for."""
    names = {
        f"{prefix}{chr(97 + i // 26)}{chr(97 + i % 26)}": name for i, name in enumerate(columns)
    }
    return {new: columns[old] for new, old in names.items()}, names


def check(tables, task, leaky, honest):
    """`leaky` and `honest` map a table to further columns."""
    meanings, expected = {}, set()
    for table in leaky | honest:
        columns, names = disguised(leaky.get(table, {}) | honest.get(table, {}), "x")
        tables[table] = tables[table].assign(**columns)
        meanings |= {f"{table}.{new}": old for new, old in names.items()}
        expected |= set(leaky.get(table, {}))
    assert {meanings.get(name, name) for name in blamed(as_sqlite(**tables), **task)} == expected


def busy_shop(seed, mean_orders):
    """Each customer's rate of orders and size of basket are fixed traits."""
    rng, count = np.random.default_rng(seed), 1200
    rate, basket = rng.gamma(1.5, mean_orders / 1.5, count), rng.lognormal(3, 0.7, count)
    joined = rng.uniform(-300, 250, count)
    owner = np.repeat(np.arange(count), rng.poisson(rate))
    orders = pd.DataFrame(
        {
            "customer_id": owner + 1,
            "placed": START + days(rng.uniform(0, 360, len(owner))),
            "units": rng.integers(1, 6, len(owner)),
            "price": (basket[owner] * rng.lognormal(0, 0.3, len(owner))).round(2),
            "kind": rng.choice(["web", "shop", "phone"], len(owner)),
        }
    )
    customer = pd.DataFrame(
        {"id": np.arange(count) + 1, "signup_date": (START + days(joined)).date}
    )
    orders = numbered(orders[orders.placed > START + days(joined[owner] + 1)])
    return customer, orders.sort_values("placed", ignore_index=True), rate, basket, rng


def fifths(values):
    return pd.qcut(values.fillna(999).rank(method="first"), 5, labels=False).astype(str)


def assert_customer_columns(seed, mean_orders):
    customer, orders, rate, basket, rng = busy_shop(seed, mean_orders)
    by_customer = orders.assign(total=orders.units * orders.price).groupby("customer_id")

    def each(values):
        return customer.id.map(values)

    last, count = each(by_customer.placed.max()), each(by_customer.size()).fillna(0)
    idle = (TODAY - last).dt.days
    web = orders[orders.kind == "web"].groupby("customer_id")
    signup = pd.to_datetime(customer.signup_date)
    leaky = {
        "last order": last,
        "audit stamp": last.fillna(signup),
        "last login": pd.Series(TODAY - days(rng.exponential(200 / (1 + rate)))).clip(lower=signup),
        "count": count,
        "count of a week ago": each(
            orders[orders.placed < TODAY - days(4)].groupby("customer_id").size()
        ),
        "revenue": each(by_customer.total.sum()).round(2),
        "mean price": each(by_customer.price.mean()),
        "web spending": each(web.price.sum()).fillna(0),
        "recent count": each(
            orders[orders.placed > TODAY - days(90)].groupby("customer_id").size()
        ).fillna(0),
        "days idle": idle,
        "status": np.where(idle < 300 / mean_orders, "active", "lapsed"),
        "tier": pd.qcut(each(by_customer.total.sum()), 3, labels=list("cba")).astype(object),
        "first kind, before there is one": each(by_customer.kind.first()),
        "latest kind": each(by_customer.kind.last()),
        "spread of prices": each(by_customer.price.std()),
        "code of recency and frequency": "R" + fifths(idle) + "F" + fifths(count),
    }
    honest = {
        "rate": rate,
        "rate's class": np.where(rate > np.median(rate), "high", "low"),
        "basket": basket,
        "renewal": signup + days(730),
        "noise": rng.normal(size=len(customer)),
        "first order": each(by_customer.placed.min()),
        "birthday": signup - days(rng.integers(7000, 25000, len(customer))),
        "left": (signup + days(rng.exponential(900, len(customer)))).where(lambda t: t < TODAY),
    }
    check(
        {"customer": customer, "orders": orders},
        CHURN_FORECAST,
        {"customer": leaky},
        {"customer": honest},
    )


@pytest.mark.slow
@pytest.mark.parametrize("mean_orders", [3, 30])
def test_a_customers_totals_go_and_their_traits_stay(mean_orders):
    assert_customer_columns(0, mean_orders)


def assert_order_columns(seed, mean_orders):
    customer, orders, _, basket, rng = busy_shop(seed, mean_orders)
    by_customer, n = orders.groupby("customer_id"), len(orders)

    def until_today(dates):
        return dates.where(dates < TODAY)

    is_posted = rng.random(n) < 0.6
    shipped = until_today((orders.placed + days(rng.uniform(2, 20, n))).where(is_posted))
    refunded = until_today((orders.placed + days(rng.uniform(5, 60, n))).where(rng.random(n) < 0.1))
    terms = rng.choice([14, 30, 60], n)
    leaky = {
        "days to next": (by_customer.placed.shift(-1) - orders.placed).dt.days,
        "is latest": 1 * by_customer.placed.shift(-1).isna(),
        "next price": by_customer.price.shift(-1),
        "orders to come": by_customer.cumcount(ascending=False),
        "customer's count": by_customer.placed.transform("size"),
        "share of the way": by_customer.placed.rank(pct=True),
        "others' total": by_customer.price.transform("sum") - orders.price,
        "above the mean": orders.price - by_customer.price.transform("mean"),
        "is refunded": 1 * refunded.notna(),
        "refund": orders.price.where(refunded.notna(), 0),
        "state": np.where(refunded.notna(), "refunded", np.where(shipped.notna(), "sent", "open")),
        "days to ship": (shipped - orders.placed).dt.days,
    }
    honest = {
        "days since previous": (orders.placed - by_customer.placed.shift()).dt.days,
        "previous order": by_customer.placed.shift(),
        "spent so far": by_customer.price.cumsum(),
        "is first": 1 * (by_customer.cumcount() == 0),
        "customer's basket": basket[orders.customer_id - 1],
        "shipped": shipped,
        "refunded": refunded,
        "is posted": 1 * is_posted,
        "terms": terms,
        "due": orders.placed + days(terms),
    }
    check(
        {"customer": customer, "orders": orders},
        CHURN_FORECAST,
        {"orders": leaky},
        {"orders": honest},
    )


@pytest.mark.slow
@pytest.mark.parametrize("mean_orders", [3, 30])
def test_an_orders_view_of_later_events_goes_and_its_past_stays(mean_orders):
    assert_order_columns(0, mean_orders)


def test_look_aheads_go_where_dates_have_lost_their_time_of_day():
    customer, orders, *_ = busy_shop(0, 25)
    gaps = -orders.groupby("customer_id").placed.diff(-1).dt.days
    leaky = {"days to next": gaps, "is latest": 1 * gaps.isna()}
    tables = {"customer": customer, "orders": orders.assign(placed=orders.placed.dt.date)}
    check(tables, CHURN_FORECAST, {"orders": leaky}, {})


def test_totals_beside_a_label_count_only_if_they_reach_past_the_cutoff():
    loan, event = loans()
    event = event.sample(frac=0.7, random_state=0)
    is_earlier = event.paid_at < event.loan_id.map(loan.set_index("id").decided_at)
    leaky = {"all paid": loan.id.map(event.groupby("loan_id").amount.sum())}
    honest = {"paid before": loan.id.map(event[is_earlier].groupby("loan_id").amount.sum())}
    check({"loan": loan, "event": event}, BAD_LOAN, {"loan": leaky}, {"loan": honest})


@pytest.mark.slow
def test_totals_over_two_tables_or_two_links_go():
    customer, orders, rate, _, rng = busy_shop(0, 8)
    paid = orders.sample(frac=0.8, random_state=0)
    paid = paid.assign(paid_at=paid.placed + days(rng.uniform(1, 30, len(paid))))
    paid = paid[paid.paid_at < TODAY]
    payment = numbered(paid[["customer_id", "paid_at", "price"]])
    refund = numbered(paid[::3][["id", "paid_at"]].rename(columns={"id": "order_id"}))

    def total(rows):
        return customer.id.map(rows.groupby("customer_id").price.sum()).fillna(0)

    leaky = {
        "balance": (total(orders) - total(payment)).round(2),
        "refunds": total(paid[::3].assign(price=1)),
    }
    tables = {"customer": customer, "orders": orders, "payment": payment, "refund": refund}
    check(tables, CHURN_FORECAST, {"customer": leaky}, {"customer": {"rate": rate}})


@pytest.mark.slow
def test_a_customers_totals_on_their_loans_go_unless_they_stop_at_the_cutoff():
    customer, orders, rate, _, rng = busy_shop(0, 8)
    loan = pd.DataFrame({"customer_id": rng.choice(customer.id, 1500)})
    loan = numbered(loan.assign(decided_at=START + days(rng.uniform(100, 350, 1500))))
    loan["bad"] = rng.integers(0, 2, 1500)
    pairs = loan.merge(orders, on="customer_id", suffixes=("", "_order"))
    lag = (pairs.placed - pairs.decided_at) / pd.Timedelta(days=1)

    def count(rows):
        return loan.id.map(rows.groupby("id").size()).fillna(0)

    leaky = {
        "all orders": count(pairs),
        "days idle today": (TODAY - loan.id.map(pairs.groupby("id").placed.max())).dt.days,
        "orders in the next quarter": count(pairs[lag.between(0, 90)]),
    }
    honest = {"orders before": count(pairs[lag < 0]), "rate": rate[loan.customer_id - 1]}
    tables = {"customer": customer, "orders": orders, "loan": loan}
    check(tables, BAD_LOAN, {"loan": leaky}, {"loan": honest})


def test_a_flag_beside_a_soft_delete_goes():
    loan, event = loans()
    decided = event.loan_id.map(loan.set_index("id").decided_at)
    is_gone = np.random.default_rng(1).random(len(event)) < 0.25
    event = event.assign(deleted_at=(decided + days(40)).where(is_gone), is_deleted=1 * is_gone)
    path = as_sqlite(loan=loan, event=event[event.paid_at < decided])
    assert blamed(path, **BAD_LOAN) == {"event.is_deleted"}


def test_a_parents_count_of_labels_goes():
    loan, event = loans()
    loan["agent_id"] = loan.id % 200
    agent = loan.groupby("agent_id").bad.sum().rename("x").rename_axis("id").reset_index()
    assert blamed(as_sqlite(loan=loan, event=event, agent=agent), **BAD_LOAN) == {"agent.x"}


def test_a_total_over_items_and_their_prices_goes():
    (customer, orders, _), rng = history(600), np.random.default_rng(0)
    product = pd.DataFrame({"id": range(60), "price": rng.lognormal(2, 1, 60).round(2)})
    item = pd.DataFrame({"order_id": orders.id.repeat(2).to_numpy()})
    item = item.assign(
        product_id=rng.integers(60, size=len(item)), units=rng.integers(1, 9, len(item))
    )
    buyers = item.order_id.map(orders.set_index("id").customer_id)
    customer["x"] = customer.id.map(
        (item.units * item.product_id.map(product.price)).groupby(buyers).sum()
    )
    product["y"] = product.id.map(item.groupby("product_id").units.sum())
    path = as_sqlite(customer=customer, orders=orders, item=numbered(item), product=product)
    assert blamed(path, **CHURN_FORECAST) == {"customer.x", "product.y"}


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_table_of_statistics_goes_and_a_profile_stays(is_dated):
    customer, orders, _ = history(600)
    statistics = orders.groupby("customer_id").agg(a=("amount", "size"), b=("placed", "max"))
    statistics = statistics.reset_index().drop(columns=[] if is_dated else "b")
    profile = pd.DataFrame({"customer_id": customer.id, "age": customer.id * 7 % 60})
    profile["x"] = customer.id.map(orders.groupby("customer_id").amount.sum())
    path = as_sqlite(customer=customer, orders=orders, extra=statistics, profile=profile)
    plan = plan_of(path, **CHURN_FORECAST)
    assert "extra" not in plan.tables
    assert {name for name in inputs_of(plan) if "profile" in name} == {"profile.age"}


def test_a_customers_only_date_does_not_date_them_if_it_is_their_last_orders():
    customer, orders, _ = history(600)
    customer["x"] = customer.id.map(orders.groupby("customer_id").placed.max())
    plan = plan_of(
        as_sqlite(customer=customer.drop(columns="signup_date"), orders=orders), **CHURN_FORECAST
    )
    assert "customer.x" not in inputs_of(plan)
    assert plan.forecast.beginning is None


def test_a_key_to_the_last_order_is_cut_and_one_to_the_first_is_hidden_until_then():
    customer, orders, _ = history(600)
    by_customer = orders.sort_values("placed").groupby("customer_id").id
    customer = customer[customer.id.isin(orders.customer_id)]
    customer = customer.assign(
        a=customer.id.map(by_customer.last()), b=customer.id.map(by_customer.first())
    )
    links = [
        {"table": "customer", "columns": column, "parent": "orders", "parent_columns": "id"}
        for column in "ab"
    ]
    plan = plan_of(as_sqlite(customer=customer, orders=orders), **CHURN_FORECAST, links=links)
    pointers = [edge for edge in plan.edges if edge.link.table == "customer"]
    assert {edge.link.columns for edge in pointers} == {("b",)}
    assert all(edge.time_sources for edge in pointers if edge.upward)


def test_keep_overrules_and_the_command_line_says_so(run):
    customer, orders, _ = history(600)
    customer["x"] = customer.id.map(orders.groupby("customer_id").size())
    path = as_sqlite(customer=customer, orders=orders)
    flags = [word for name, value in CHURN_FORECAST.items() for word in (f"--{name}", value)]
    shown = run("inspect", *flags)
    assert "customer.x: computed from rows of orders after the cutoff" in shown.stdout
    assert "--keep customer.x" in shown.stderr
    for keep in ("customer.x", "customer", "*.x"):
        plan = plan_of(path, **CHURN_FORECAST, keep=keep)
        assert "customer.x" in inputs_of(plan)
        assert "customer/orders" in paths_of(plan)
