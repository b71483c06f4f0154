"""Nothing that the network or a choice sees may give the label away."""

import re

import numpy as np
import pandas as pd
import pytest
from businesses import BAD_LOAN, START, as_files, days, loans, numbered
from businesses import shop as shop_frames
from databases import (
    CHURN,
    inputs_of,
    job_of,
    paths_of,
    plan_of,
    probabilities,
    rows,
    sql,
    write_sqlite,
)

import relnet
from relnet.errors import RelnetError, command_line_wording
from relnet.tasks.classification import Binary
from relnet.training.fitting import Training
from relnet.training.folds import Fold, Holdout, hold_out, random_folds
from relnet.training.stopping import EarlyStopping


def test_the_label_is_hidden_on_paths_back_to_the_target():
    plan = plan_of(relnet.demo("family"), target="person", label="C3")
    assert "person/person(father)/person[father]" in paths_of(plan)
    assert inputs_of(plan) == {f"person.{c}" for c in ("gender", "C1", "C2", "C4", "C5", "C6")}


def test_a_label_that_is_a_link_is_cut(shop):
    job = job_of(shop, target="orders", label="product_id")
    assert "product" not in job.arrays.plan.tables
    assert job.task.kind == "multiclass"


def test_keys_and_identifiers_are_not_inputs():
    n = np.arange(100)
    table = """t(id INTEGER PRIMARY KEY, name TEXT, last_name TEXT, account_no INTEGER,
                 line INTEGER, amount INTEGER, shop_id INTEGER, y INTEGER)"""
    names = [f"{'MUSK' if i < 50 else 'NON'}-{i}" for i in n]
    columns = n, names, [f"n{i % 7}" for i in n], n * 977, n + 5, n * n, n % 3, n < 50
    plan = plan_of(write_sqlite("t.db", {table: rows(*columns)}), target="t", label="y")
    kinds = {column.name: column.kind for column in plan.tables["t"].columns}
    assert kinds == {"amount": "number", "shop_id": "category"}


def test_parts_of_a_composite_key_and_much_used_parents_are_inputs():
    n = np.arange(60)
    path = write_sqlite(
        "t.db",
        {
            "genre(id INTEGER PRIMARY KEY, name TEXT)": [(0, "rock"), (1, "jazz")],
            "song(id INTEGER PRIMARY KEY, genre_id REFERENCES genre, y)": rows(n, n % 2, n % 3),
            "lyric(song_id REFERENCES song, word TEXT, PRIMARY KEY (song_id, word))": rows(
                n // 2, [f"w{i}" for i in n]
            ),
        },
    )
    assert inputs_of(plan_of(path, target="song", label="y")) == {"genre.id", "lyric.word"}


@pytest.mark.parametrize("ignore", [[], ["other_task.part"]])
def test_predictions_splits_and_other_tasks_are_not_inputs(shop, shop_model, ignore):
    clean = inputs_of(plan_of(shop, **CHURN))
    relnet.predict(shop, shop_model, into="scores")
    sql(
        shop,
        "ALTER TABLE customer ADD COLUMN part",
        "UPDATE customer SET part = iif(churned, 'Train', 'test')",
        "CREATE TABLE other_task (customer_id REFERENCES customer, part, label)",
        "INSERT INTO other_task SELECT id, part, churned FROM customer",
    )
    links = [{"table": "scores", "columns": "id", "parent": "customer"}]
    assert inputs_of(plan_of(shop, **CHURN, links=links, ignore=ignore)) == clean


@pytest.mark.slow
def test_test_rows_have_no_say_in_the_model(shop):
    def fitted():
        job = job_of(shop, **CHURN)
        is_test = job.examples.keys["id"].to_numpy() > 200
        fold = Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))
        training = Training(job.arrays, job.examples, job.task, job.architecture, [fold], seed=0)
        return training.fit(0).ensemble

    before = fitted()
    sql(
        shop,
        "UPDATE customer SET churned = 1 - churned, age = age * 50, region = NULL WHERE id > 200",
        "UPDATE orders SET fee = fee - 99, status = 'lost' WHERE customer_id > 200",
    )
    after = fitted()
    assert after.task == before.task
    np.testing.assert_equal(after.encoders, before.encoders)
    np.testing.assert_equal(after.members, before.members)


def test_a_held_out_row_does_not_choose_its_own_round_or_calibration():
    rng = np.random.default_rng(0)
    holdout = Holdout([np.arange(30), np.arange(30, 60)], np.ones((2, 60), bool))
    labels, rounds = rng.integers(0, 2, 60), rng.normal(size=(20, 60, 1))

    def predicted(labels):
        stopping = EarlyStopping(Binary("y", (0, 1), (-0.7, -0.7)), holdout, labels)
        for outputs in rounds:
            stopping.record(outputs)
        return stopping.held_out_predictions()

    flipped = np.concatenate([1 - labels[:30], labels[30:]])
    # Only the sharpness by which rounds are compared is shared.
    assert np.array_equal(predicted(labels)[:30], predicted(flipped)[:30])
    assert not np.array_equal(predicted(labels)[30:], predicted(flipped)[30:])


def test_a_group_stays_in_one_fold_and_every_row_trains_some_member(shop):
    job = job_of(shop, target="orders", label="status", group="customer_id")
    groups = job.examples.groups
    for fold in random_folds(job.examples, job.task, 4, 1, seed=0):
        assert not set(groups[fold.test]) & set(groups[fold.training])
        holdout = hold_out(job.examples, fold, job.task, 5, seed=0)
        assert np.array_equal(np.flatnonzero(holdout.train_mask.any(axis=0)), fold.training)
        for held, trains in zip(holdout.by_member, holdout.train_mask, strict=True):
            assert not set(groups[held]) & set(groups[trains])


def churners(count=600, rate=0.25):
    """Customers whose label is a coin toss, their orders, and the label as a mask."""
    customer, orders = shop_frames(count)
    churned = np.random.default_rng(1).random(count) < rate
    return customer.drop(columns="good").assign(churned=1 * churned), orders, churned


def stored(**tables):
    return as_files(".parquet", **tables)


def refused(path, **options):
    """The names at which a fit stops."""
    with command_line_wording(), pytest.raises(RelnetError, match="given away") as error:
        job_of(path, **options)
    names = re.findall(r"--ignore (\S+)", str(error.value))
    assert names == re.findall(r"--keep (\S+)", str(error.value))
    return set(names)


def check_both_choices(path, names, caplog, **options):
    assert refused(path, **options) == names
    for choice in ("ignore", "keep"):
        assert not job_of(path, **options, **{choice: list(names)}).suspected_leaks
    assert "label away" not in caplog.text


def test_copies_of_the_label_stop_a_fit(caplog):
    rng = np.random.default_rng(2)
    customer, orders, churned = churners()
    n = len(customer)
    nearly = churned != (np.arange(n) % 100 == 0)
    customer = customer.assign(
        a=np.where(churned, "closed", "open"),
        b=np.where(nearly, rng.choice(["p", "q"], n), rng.choice(["r", "s", "t"], n)),
        c=rng.uniform(0, 90, n) + 90 * nearly,
        d=rng.uniform(0, 1, n) + np.where(churned, 1, rng.choice([0, 2], n)),
        e=START + days(rng.uniform(0, 90, n) + 90 * churned),
        stage_id=rng.integers(1, 3, n) + 2 * churned,
    )
    path = stored(
        customer=customer,
        orders=orders.assign(f=7.5 * churned[orders.customer_id - 1]),
        profile=pd.DataFrame({"customer_id": customer.id, "g": ~churned})[: n // 2],
        stage=pd.DataFrame({"id": [1, 2, 3, 4], "h": [0.1, 0.2, 0.3, 0.4]}),
    )
    names = {f"customer.{column}" for column in [*"abcde", "stage_id"]} | {"orders.f", "profile.g"}
    check_both_choices(path, names, caplog, **CHURN, time="none")


def test_consequences_of_the_label_stop_a_fit(caplog):
    rng = np.random.default_rng(2)
    customer, orders, churned = churners()
    n = len(customer)
    has_left = churned & (rng.random(n) < 0.6) | (np.arange(n) % 200 == 0)
    words = rng.choice(["too", "dear", "slow", "late", "rude", "far"], (n, 6))
    only_for_leavers = pd.DataFrame(
        {
            "a": rng.choice(["price", "moved"], n),
            "b": START + days(rng.uniform(0, 90, n)),
            "c": [" ".join(text) for text in words],
            "agent_id": pd.array(rng.integers(1, 41, n), "Int64"),
        }
    )[has_left]
    customer = customer.join(only_for_leavers).assign(
        d=rng.uniform(1, 9, n) * has_left, e=np.where(has_left, rng.choice(["x", "y"], n), "ok")
    )
    refunded = orders.id[has_left[orders.customer_id - 1]][::2]
    path = stored(
        customer=customer,
        orders=orders,
        agent=pd.DataFrame({"id": np.arange(40) + 1, "grade": np.arange(40) % 5}),
        cancellation=pd.DataFrame({"customer_id": customer.id, "fee": rng.random(n)})[has_left],
        renewal=pd.DataFrame({"customer_id": customer.id, "fee": rng.random(n)})[~churned],
        refund=pd.DataFrame({"orders_id": refunded, "fee": rng.random(len(refunded))}),
    )
    names = {f"customer.{column}" for column in [*"abcde", "agent_id"]}
    names |= {"cancellation", "renewal", "refund"}
    check_both_choices(path, names, caplog, **CHURN, time="none")


def test_a_rare_class_is_given_away_too():
    n = np.arange(30_000)
    customer = pd.DataFrame({"id": n, "churned": n % 1500 == 7, "age": n % 61})
    customer = customer.assign(a=customer.churned * 2 + n % 2, b=n % 3 == 1)
    path = stored(customer=customer, chargeback=pd.DataFrame({"customer_id": n[7::3000], "x": 1}))
    assert refused(path, **CHURN) == {"customer.a", "chargeback"}


def test_a_rescaled_number_stops_a_regression_and_last_years_value_does_not():
    rng = np.random.default_rng(0)
    price = rng.lognormal(5, 1, 500)
    house = pd.DataFrame(
        {
            "price": price,
            "a": (price * 1.19).round(2) * (np.arange(500) % 100 > 0),
            "b": -np.log(price),
            "last_year": price * rng.lognormal(0, 0.06, 500),
        }
    )
    assert refused(stored(house=house), target="house", label="price") == {"house.a", "house.b"}


def test_a_parent_that_aggregates_the_label_stops_a_fit():
    rng = np.random.default_rng(0)
    risk, owner = rng.beta(2, 6, 150), rng.integers(150, size=900)
    sale = pd.DataFrame({"product_id": owner + 1, "back": 1 * (rng.random(900) < risk[owner])})
    by_product = sale.groupby("product_id").back
    product = by_product.agg(a="sum", b="mean", n_sold="size").round(2).rename_axis("id")
    product = product.assign(last_year=risk[product.index - 1]).reset_index()
    path = stored(product=product, sale=numbered(sale.assign(c=100 * by_product.transform("mean"))))
    assert refused(path, target="sale", label="back") == {"product.a", "product.b", "sale.c"}


def test_merely_strong_signals_go_on_with_a_notice(caplog):
    rng = np.random.default_rng(2)
    customer, orders, churned = churners(rate=0.5)
    n = len(customer)
    customer = customer.assign(
        flag=churned != (np.arange(n) % 35 == 0),
        score=rng.normal(size=n) + 3.8 * churned,
        model=[f"m{i}" for i in 2 * rng.integers(20, size=n) + churned],
        optional=np.where(rng.random(n) < np.where(churned, 0.7, 0.1), rng.random(n), np.nan),
        suffices=churned & (rng.random(n) < 0.4),
    )
    was_returned = churned[orders.customer_id - 1] & ~orders.customer_id.duplicated()
    path = stored(customer=customer, orders=orders.assign(was_returned=was_returned))
    named = {leak.name for leak in job_of(path, **CHURN).suspected_leaks}
    assert named >= {"customer.flag", "customer.score", "customer.model"}
    assert "ignore='customer.flag'" in caplog.text


def test_twin_links_are_judged_together():
    n = np.arange(200)
    tables = {
        "person(id INTEGER PRIMARY KEY, is_male)": rows(n, n % 2),
        "birth(father REFERENCES person, mother REFERENCES person, weight)": rows(
            n | 1, n & ~1, n % 7
        ),
    }
    job_of(write_sqlite("t.db", tables), target="person", label="is_male")


def test_a_cutoff_vouches_only_for_what_it_guards():
    loan, event = loans(300)
    # Later events give the label away, and `write_off` would be left out for repeating them.
    event = event[event.paid_at < loan.decided_at[event.loan_id - 1].to_numpy()]
    warned = loan[loan.bad == 1]
    path = stored(
        loan=loan.assign(warned_at=warned.decided_at - days(9)),
        event=event.assign(grade=loan.bad[event.loan_id - 1].to_numpy()),
        warning=pd.DataFrame({"loan_id": warned.id, "sent_at": warned.decided_at - days(9)}),
        write_off=pd.DataFrame({"loan_id": warned.id, "amount": warned.term}),
    )
    assert refused(path, **BAD_LOAN, time="decided_at") == {"write_off"}


def test_an_estimator_passes_keep(shop, monkeypatch):
    sql(shop, "UPDATE customer SET region = iif(churned, 'gone', 'here')")
    keys, labels = np.array(sql(shop, "SELECT id, churned FROM customer WHERE churned >= 0")).T
    monkeypatch.setattr("relnet.verbs.estimators.fit_job", lambda job, deadline: job)
    classifier = relnet.Classifier(shop, **CHURN)
    with pytest.raises(RelnetError, match=r"keep='customer\.region'"):
        classifier.fit(keys, labels)
    classifier.set_params(keep="customer.region").fit(keys, labels)


def with_calls(is_early):
    """Loans with calls to the bad ones, which come after the cutoff unless `is_early` says so."""
    loan, event = loans(300)
    bad = pd.concat([loan[loan.bad == 1]] * 2, ignore_index=True)
    call = pd.DataFrame(
        {
            "loan_id": bad.id,
            "agent_id": (bad.id % 51).replace(0, None).astype("Int64"),
            "called_at": bad.decided_at + days(np.where(is_early(bad.index), -9, 60)),
        }
    )
    agent = pd.DataFrame({"id": range(1, 51), "grade": np.arange(50) % 5})
    return stored(loan=loan, event=event, agent=agent, call=numbered(call))


def test_a_set_is_left_out_only_if_no_example_has_a_row_in_it():
    job = job_of(with_calls(lambda call: call < 0), **BAD_LOAN)
    assert set(job.arrays.plan.tables) == {"loan", "event"}
    assert {"call", "agent"} <= {item.name for item in job.task_summary.left_out}
    assert "call" in job_of(with_calls(lambda call: call == 1), **BAD_LOAN).arrays.plan.tables


@pytest.mark.slow
def test_a_fit_names_the_columns_behind_its_score_and_never_reads_an_empty_set(caplog):
    rng = np.random.default_rng(0)
    n = np.arange(600)
    planned, delay = rng.uniform(0, 200, 600), rng.normal(15, 30, 600)
    flight = pd.DataFrame({"id": n, "planned": planned, "actual": planned + delay, "km": n % 7})
    flight["late"] = pd.Series(1 * (delay > 15)).where(n >= 20)
    # Only unlabelled flights have a note, or a bag with a claim. Bags have no key.
    bag = pd.DataFrame({"flight_id": n.repeat(2), "weight": rng.random(1200)})
    bag["claim_id"] = (bag.flight_id % 9).astype("Int64")[bag.flight_id < 20]
    claim = pd.DataFrame({"id": n[:9], "value": n[:9] % 4})
    note = pd.DataFrame({"flight_id": n[:60] % 20, "length": n[:60] % 11})
    path = stored(flight=flight, bag=bag, claim=claim, note=note)
    model = relnet.fit(path, target="flight", label="late", model="model.relnet")

    (notice,) = [message for message in caplog.messages if "nearly perfect" in message]
    assert set(re.findall(r"flight\.(\w+)", notice)) == {"planned", "actual"}
    assert "claim, note: no example has a row" in str(model.summary)
    before = probabilities(model.predict(path))
    stored(note=note.assign(flight_id=note.flight_id + 50))
    assert np.array_equal(probabilities(relnet.predict(path, "model.relnet")), before)
