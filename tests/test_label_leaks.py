"""Nothing that the network or a choice sees may give the label away."""

import numpy as np
import pytest
from databases import CHURN, inputs_of, job_of, paths_of, plan_of, rows, sql, write_sqlite

import relnet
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


@pytest.mark.parametrize(
    ("statements", "named"),
    [
        ([], []),
        (["UPDATE customer SET region = iif(churned, 'gone', 'here')"], ["customer.region"]),
        (["UPDATE customer SET age = age / 100.0 + (churned != (id = 7))"], ["customer.age"]),
        (
            ["UPDATE orders SET fee = (SELECT churned FROM customer WHERE id = customer_id)"],
            ["orders.fee"],
        ),
        (
            [
                "CREATE TABLE exit (customer_id REFERENCES customer)",
                "INSERT INTO exit SELECT id FROM customer WHERE churned",
            ],
            ["exit.customer_id"],
        ),
    ],
)
def test_a_giveaway_is_named_but_not_dropped(shop, caplog, statements, named):
    sql(shop, *statements, "SELECT 1")
    job = job_of(shop, **CHURN)
    assert [found.name for found in job.suspected_leaks] == named
    for name in named:
        assert f"ignore={name!r}" in caplog.text
        assert name.split(".")[0] in job.arrays.plan.tables
        assert not job_of(shop, **CHURN, ignore=name).suspected_leaks
