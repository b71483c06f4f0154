"""`predict` refuses a database that a failed load has broken, and takes growth and drift."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from databases import job_of, sql

import relnet
from relnet import RelnetError
from relnet.batching.encoders import fit_encoders
from relnet.batching.packing import Packer
from relnet.batching.walk import Walker
from relnet.inference.reading import read_for_scoring
from relnet.model.changes import Comparison
from relnet.model.profile import profile_of, vocabularies_of

RELEASED = Path(__file__).parent / "models/format1"
START = pd.Timestamp("2022-01-01")


def store(count=200, orders_each=12, first_id=1, first_day=0):
    rng = np.random.default_rng(first_id)
    ids = first_id + np.arange(count)
    n_orders = int(count * orders_each)
    days = first_day + rng.integers(0, 300, n_orders)
    return {
        "customer": pd.DataFrame(
            {
                "id": ids,
                "asked": START + pd.to_timedelta(first_day + 300 + ids % 30, "D"),
                "weight": rng.normal(70, 10, count),
                "points": rng.integers(1, 2000, count),
                "good": rng.integers(0, 2, count),
            }
        ),
        "product": pd.DataFrame({"id": range(1, 6), "price": [1.5, 2.5, 4.0, 7.5, 9.0]}),
        "orders": pd.DataFrame(
            {
                "customer_id": rng.choice(ids, n_orders),
                "product_id": rng.integers(1, 6, n_orders),
                "placed": START + pd.to_timedelta(days, "D"),
                "amount": rng.lognormal(3, 1, n_orders),
                "status": rng.choice(["sent", "lost"], n_orders),
            }
        ),
    }


def read(tables, plan):
    return read_for_scoring(tables, plan, where=None, at=None, with_keys=False, memory_limit=None)


@pytest.fixture(scope="module")
def changes_in():
    return comparer(store())


def comparer(fitted_tables):
    """Compares tables with the profile of these, for which no network needs training."""
    job = job_of(fitted_tables, target="customer", label="good", time="asked")
    plan = job.arrays.plan
    walker = Walker(job.arrays, job.examples, 100)
    examples = np.arange(len(job.examples))
    n_bins = {node.path: 0 for node in plan.nodes}
    encoders = fit_encoders(walker, examples, Packer(walker, examples), n_bins)
    profile = profile_of(job.arrays, encoders, {})

    def compare(tables, has_same_rows):
        arrays = read(tables, plan).arrays
        comparison = Comparison(profile, arrays, vocabularies_of(plan, encoders), has_same_rows)
        return [change.text for change in comparison.changes()]

    return compare


def changed(table, tables=None, **columns):
    tables = tables or store()
    return tables | {table: tables[table].assign(**columns)}


def cut(table, n_rows):
    return store() | {table: store()[table][:n_rows]}


def with_later_orders(**columns):
    later = store(orders_each=0.5, first_day=301)["orders"].assign(**columns)
    return store() | {"orders": pd.concat([store()["orders"], later], ignore_index=True)}


BROKEN = {
    "orders has 0 rows, and had 2,400": cut("orders", 0),
    "orders has 200 rows, and had 2,400": cut("orders", 200),
    "product has 0 rows, and had 5": cut("product", 0),
    "customer_id matches a row of customer in 0% of the rows, and 100% did": changed(
        "orders", customer_id=lambda t: t.customer_id + 10**6
    ),
    "customer_id matches a row of customer in 50%": changed(
        "orders", customer_id=lambda t: t.customer_id + t.index % 2 * 10**6
    ),
    "product_id matches a row of product in 0%": changed("orders", product_id=np.nan),
    "amount is NULL in 100% of the rows, and was in 0%": changed("orders", amount=np.nan),
    "0% of the rows of orders have a date": changed("orders", placed=pd.NaT),
    "amount is 0 in 100%": changed("orders", amount=0),
    "price is typically about 400, and was about 4": changed(
        "product", price=lambda t: t.price * 100
    ),
    "amount is typically about 0.0": changed("orders", amount=lambda t: t.amount / 1000),
    "weight is typically about 160": changed("customer", weight=lambda t: t.weight * 2.2),
    "status has new values, such as l, s": changed("orders", status=lambda t: t.status.str[0]),
    "amount, in the rows dated after the fit, is typ": with_later_orders(
        amount=lambda t: t.amount * 100
    ),
    "amount, in the rows dated after the fit, is NULL": with_later_orders(amount=np.nan),
}
SAME_ROWS = {
    "nothing": store(),
    "growth": store(1000, 30),
    "inflation": changed("orders", amount=lambda t: t.amount * 2.5),
    "a new status": changed("orders", status=lambda t: t.status.where(t.index % 3 > 0, "held")),
    "some NULLs": changed("orders", amount=lambda t: t.amount.where(t.index % 2 > 0)),
    "later orders": with_later_orders(status="open"),
    "an archive": cut("orders", 1000),
}
OTHER_ROWS = {
    "short histories": changed("customer", store(200, 0.3, 5000), points=lambda t: t.points // 20),
    "a later year": store(first_id=5000, first_day=700),
    "three without orders": store(3, 0, 5000),
    "three who spend much": changed("orders", store(3, 40), amount=lambda t: t.amount * 7),
    "some customers with all orders": cut("customer", 30),
}


@pytest.mark.parametrize("text", BROKEN)
def test_a_broken_input_is_named_with_both_figures(changes_in, text):
    assert text in "\n".join(changes_in(BROKEN[text], has_same_rows=True))


@pytest.mark.parametrize("name", [*SAME_ROWS, *OTHER_ROWS])
def test_growth_drift_and_other_rows_pass(changes_in, name):
    assert changes_in((SAME_ROWS | OTHER_ROWS)[name], name in SAME_ROWS) == []


@pytest.mark.slow
def test_nothing_is_written_until_the_changes_are_accepted(run, shop, shop_model):
    shop_model.save("model.relnet")
    run("predict", shop, "--into", "scores")
    good_scores = sql(shop, "SELECT * FROM scores")
    sql(shop, "DELETE FROM orders")
    refusal = run("predict", shop, "--into", "scores", "--out", "scores.csv", fails=True).stderr
    assert "orders has 0 rows" in refusal
    assert "--accept-changes" in refusal
    assert sql(shop, "SELECT * FROM scores") == good_scores
    assert not Path("scores.csv").exists()
    run("predict", shop, "--into", "scores", "--accept-changes")
    assert sql(shop, "SELECT * FROM scores") != good_scores


@pytest.mark.slow
def test_only_a_column_that_the_network_uses_stops_it(shop, shop_model):
    sql(shop, "UPDATE customer SET age = NULL")
    assert len(shop_model.predict(shop)) == 300
    sql(shop, "UPDATE orders SET status = 'is ' || status")
    with pytest.raises(
        RelnetError, match=r"learned from:\n  orders.status has new values.*\nRepair"
    ):
        shop_model.predict(shop)

    classifier = relnet.Classifier(shop)
    classifier.model_ = shop_model
    with pytest.raises(RelnetError, match="accept_changes=True"):
        classifier.predict_proba([1])
    assert len(classifier.set_params(accept_changes=True).predict_proba([1])) == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM customer", "customer has 0 rows, and had 300"),
        (
            "INSERT INTO customer SELECT * FROM customer WHERE id = 7",
            "customer.id .* duplicate values, such as 7",
        ),
    ],
)
def test_a_target_that_is_empty_or_repeats_a_key_is_refused(shop, shop_model, statement, message):
    sql(shop, "ALTER TABLE customer RENAME TO old", "CREATE TABLE customer AS SELECT * FROM old")
    sql(shop, statement)
    with pytest.raises(RelnetError, match=message):
        shop_model.predict(shop)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "statement", "message"),
    [
        ("binary", "DELETE FROM orders", "orders has 0 rows, and had some"),
        ("binary", "UPDATE orders SET customer_id = -customer_id", "customer_id matches a row"),
        ("binary", "UPDATE orders SET status = NULL", "status is NULL in 100%"),
        ("binary", "UPDATE orders SET status = 'is ' || status", "status has new values"),
        ("regression", "UPDATE orders SET meter = meter * 100", "meter is typically"),
    ],
)
def test_a_released_model_is_checked_without_a_profile(name, statement, message):
    database = shutil.copyfile(RELEASED / "shop.sqlite", "shop.db")
    sql(database, statement)
    with pytest.raises(RelnetError, match=message):
        relnet.load(RELEASED / f"{name}.relnet").open(database)


def test_a_repeated_key_below_the_target_is_named():
    tables = changed("orders", store(40, 2), id=lambda t: t.index + 1)
    tables["line"] = pd.DataFrame({"order_id": [*range(1, 81)] * 2, "size": [0.5, 1.5] * 80})
    plan = job_of(tables, target="customer", label="good", time="none").arrays.plan
    with pytest.raises(RelnetError, match=r"orders.id .* duplicate values, such as 1"):
        read(tables | {"orders": tables["orders"].iloc[[0, *range(80)]]}, plan)


def test_new_rows_of_a_table_without_a_key_are_not_taken_for_training_rows():
    old, new = (store(40, first_id=first)["customer"][["weight", "good"]] for first in (1, 2))
    job = job_of({"person": old}, target="person", label="good")

    def are_known(rows, plan=job.arrays.plan):
        fingerprints = read({"person": rows}, plan).examples.fingerprints
        return np.isin(fingerprints, job.examples.fingerprints).sum()

    assert are_known(new) == 0
    assert are_known(pd.concat([old, new, old], ignore_index=True)) == 40
    assert are_known(old.astype(str)) == 40
    assert not relnet.load(RELEASED / "binary.relnet").artifact.plan.fingerprints_values


def with_lists_and_types(tags=("red", "blue", "pink"), unit=1, n_on_products=300):
    tables, rng = store(), np.random.default_rng(0)
    kinds = np.repeat(["Customer", "Product"], [600, n_on_products])
    owners = np.append(rng.integers(1, 201, 600), rng.integers(1, 6, n_on_products))
    tables["note"] = pd.DataFrame({"about_type": kinds, "about_id": owners})
    tables["note"]["stars"] = np.arange(len(kinds)) % 7
    return changed(
        "customer",
        tables,
        tags=[rng.choice(tags, 1 + i % 3, replace=False).tolist() for i in range(200)],
        readings=[(unit * rng.normal(20, 2, 1 + i % 3)).tolist() for i in range(200)],
    )


@pytest.mark.slow
def test_lists_are_compared_too_and_a_typed_link_only_within_its_type():
    changes_in = comparer(with_lists_and_types())
    (text,) = changes_in(with_lists_and_types(tags=("a", "b", "c")), True)
    assert "customer.tags has new words or tags" in text
    (text,) = changes_in(with_lists_and_types(unit=100), True)
    assert "customer.readings is typically about 2000" in text
    assert changes_in(with_lists_and_types(n_on_products=5000), True) == []
