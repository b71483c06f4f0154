"""Cutoffs: how they are found, and that nothing at or after one reaches a prediction."""

import numpy as np
import pytest
from databases import job_of, numbers_of, paths_of, plan_of, probabilities, rows, sql, write_sqlite
from hypothesis import given, settings
from hypothesis import strategies as st

import relnet
from relnet.batching.walk import Walker
from relnet.features.arrays import read_arrays
from relnet.features.examples import examples_to_score
from relnet.features.joins import ChildIndex
from relnet.features.loading import load_for_plan
from relnet.features.running import running_totals
from relnet.features.store import Store
from relnet.plan.node_inputs import SUMMARIES
from relnet.sources.database import open_database
from relnet.training.folds import Fold, hold_out

LOAN = {"target": "loan", "label": "bad"}


def days(numbers):
    return (np.datetime64("2020-01-01") + np.asarray(numbers)).astype(str)


def seen_by(path, plan, where=None):
    """Every value that a network would be given, as relnet reads it at `predict`."""
    with open_database(path) as database:
        plan = load_for_plan(database, plan, whole_target=True)
        examples = examples_to_score(database, plan, where, None)
        arrays = read_arrays(database, plan)
    walk = Walker(arrays, examples, max_rows=5).walk(np.arange(len(examples))[None])
    return {
        visit.node.path: (
            numbers_of(arrays, visit)[0],
            [
                np.append(category.values.to_pylist(), None)[category.codes[visit.rows[0]]]
                for category in arrays.tables[visit.node.table].categories.values()
            ],
        )
        for visit in walk.descend()
    }


@st.composite
def random_schemas(draw):
    """Tables t1.. that each link to one or two earlier ones; t0 is the target."""
    count = draw(st.integers(2, 4))
    parents = [draw(st.sets(st.integers(0, i), min_size=1, max_size=2)) for i in range(count)]
    dated = [True, *(draw(st.booleans()) for _ in range(count - 1))]
    return parents, dated, draw(st.integers(0, 10**6))


@pytest.mark.slow
@settings(max_examples=8)
@given(random_schemas())
def test_rows_at_or_after_the_cutoff_change_nothing(schema):
    parents, dated, seed = schema
    rng, n, cutoff = np.random.default_rng(seed), 40, 50
    made = [np.append(cutoff, rng.integers(0, 40, 11))]
    tables = {
        "t0(id INTEGER PRIMARY KEY, at DATE, y)": rows(range(12), days(made[0]), np.arange(12) % 2)
    }
    # `late` is each row's day: its own, or that of the latest dated row it belongs to.
    late = [np.where(np.arange(12) == 0, -1, made[0])]
    for number, (above, is_dated) in enumerate(zip(parents, dated, strict=True), start=1):
        keys = [rng.integers(0, len(late[p]), n) // (3 if p == 0 else 1) for p in above]
        inherited = np.max([late[p][k] for p, k in zip(above, keys, strict=True)], axis=0)
        late.append(np.maximum(inherited, rng.integers(44, 54, n)) if is_dated else inherited)
        links = "".join(f", to{p} REFERENCES t{p}" for p in above)
        dates = [days(late[-1]), days(late[-1] + rng.integers(0, 9, n))] if is_dated else []
        definition = f"t{number}(id INTEGER PRIMARY KEY, x REAL, kind TEXT{links}"
        definition += ", at DATE, shipped DATE)" if is_dated else ")"
        tables[definition] = rows(range(n), rng.random(n), rng.choice(["a", "b"], n), *keys, *dates)
    path = write_sqlite("t.db", tables)
    plan = plan_of(path, target="t0", label="y", time="at")
    before = seen_by(path, plan, "id = 0")
    for number, is_dated in enumerate(dated, start=1):
        future = ", ".join(map(str, np.flatnonzero(late[number] >= cutoff)))
        sql(path, f"UPDATE t{number} SET x = 1e15, kind = 'z' WHERE id IN ({future})")
        sql(path, f"DELETE FROM t{number} WHERE id IN ({future}) AND id % 2")
        if is_dated:
            sql(
                path,
                f"UPDATE t{number} SET shipped = '2031-05-05' WHERE shipped >= '{days(cutoff)}'",
            )
    np.testing.assert_equal(seen_by(path, plan, "id = 0"), before)


def bank(**extra):
    n = np.arange(12)
    tables = {
        "loan(id INTEGER PRIMARY KEY, date TIMESTAMP, bad)": rows(
            n, [f"{d} 12:00:00" for d in days(10 + n)], n % 2
        ),
        "refund(id INTEGER PRIMARY KEY, at DATE, x REAL)": [
            (1, "2020-01-03", 1.5),
            (2, "2020-02-01", 2.5),
        ],
        """payment(id INTEGER PRIMARY KEY, loan_id REFERENCES loan, x REAL, at, due DATE,
                   refund_id REFERENCES refund)""": [
            (1, 0, 1.5, "2020-01-02", "2020-01-05", 1),
            (2, 0, 2.5, "2020-01-11 11:59:59", "2020-03-01", 2),
            (3, 0, 3.5, "2020-01-11 12:00:00", "2020-03-01", None),
            (4, 0, 4.5, "2020-01-11", "2020-03-01", None),
            (5, 0, 5.5, None, "2020-03-01", None),
            (6, 1, 6.5, "2020-01-02", "2020-03-01", None),
        ],
        "paper(loan_id REFERENCES loan, x REAL)": [(0, 1.5), (0, 2.5)],
    }
    return write_sqlite("bank.db", tables | extra)


def test_what_an_example_sees(caplog):
    path = bank()
    seen = seen_by(path, job_of(path, **LOAN).arrays.plan, "id = 0")
    payments, due = seen["loan/payment"][0], 5
    # Not the row at the cutoff, nor the one dated only by that day, nor the undated one.
    assert payments[:, 0].tolist() == [1.5, 2.5]
    assert "1 rows of payment have no date" in caplog.text
    assert np.isnan(payments[:, due]).tolist() == [False, True]
    np.testing.assert_equal(seen["loan/payment/refund"][0][:, 0], [1.5, np.nan])
    assert len(seen["loan/paper"][0]) == 2

    known = plan_of(path, **LOAN, tables={"payment": {"known_in_advance": ["due"]}})
    assert seen_by(path, known, "id = 0")["loan/payment"][0][1, due] < 0
    ignoring = plan_of(path, **LOAN, ignore="payment.at")
    assert len(seen_by(path, ignoring, "id = 0")["loan/payment"][0]) == 2


def test_an_undated_row_is_as_late_as_its_order_and_an_undated_target_takes_its_date():
    n = np.arange(20)
    tables = {
        "product(id INTEGER PRIMARY KEY, launched DATE)": rows(range(40), days(-np.arange(1, 41))),
        "orders(id INTEGER PRIMARY KEY, placed DATE)": rows(n, days(n)),
        "item(id INTEGER PRIMARY KEY, o REFERENCES orders, p REFERENCES product, x REAL, y)": rows(
            n, n, n % 2, n + 0.5, n % 2
        ),
    }
    plan = plan_of(path := write_sqlite("t.db", tables), target="item", label="y")
    assert str(plan.cutoff) == "orders.placed"
    assert seen_by(path, plan, "id = 6")["item/product/item"][0][:, 0].tolist() == [0.5, 2.5, 4.5]


def history(target_date, child_dates="at DATE", offset=5):
    n = np.arange(30)
    extra = [days(n * 0 - 99), days(n - 50), days(n + offset + 3)][: child_dates.count(",")]
    tables = {
        f"loan(id INTEGER PRIMARY KEY, {target_date} DATE, bad)": rows(n, days(n), n % 2),
        f"event(loan_id REFERENCES loan, {child_dates})": rows(
            n // 2, *extra, days(n // 2 + offset)
        ),
    }
    return write_sqlite("t.db", tables)


@pytest.mark.parametrize(
    ("name", "offset", "cutoff"),
    [("date", -5, "loan.date"), ("signup_date", 5, None), ("HireDate", 5, None),
     ("last_update", -5, None), ("BirthDate", -5, None)],
)  # fmt: skip
def test_the_cutoff_is_found_where_it_is_clear(name, offset, cutoff):
    assert relnet.inspect(history(name, offset=offset), **LOAN).cutoff == cutoff


def test_a_decision_followed_only_by_its_consequences_gets_a_question(run):
    path, task = history("date"), ("--target", "loan", "--class", "bad")
    question = run("fit", *task, fails=True).stderr
    assert "--time date" in question
    assert "--time none" in question
    assert "loan.date, as asked" in run("inspect", *task, "--time", "DATE").stdout
    assert not plan_of(path, **LOAN, time="none").is_timed
    assert "Did you mean date" in run("inspect", *task, "--time", "dat", fails=True).stderr


def test_a_tables_time_is_its_earliest_date_that_is_no_stamp():
    path = history("date", "imported_once DATE, last_update DATE, closed DATE, opened DATE")
    sql(path, "ALTER TABLE event RENAME imported_once TO snapshot")
    plan = plan_of(path, **LOAN, time="date")
    assert paths_of(plan) == {"loan", "loan/event"}
    assert [str(clock) for clock in plan.edges[0].time_sources] == ["event.opened"]


def test_the_first_member_is_scored_on_the_latest_rows_and_learns_from_earlier_ones():
    job = job_of(history("date", offset=-5), **LOAN)
    everyone = np.arange(30)
    holdout = hold_out(job.examples, Fold(everyone, everyone[:0]), job.task, 5, seed=0)
    assert holdout.by_member[0].tolist() == list(range(24, 30))
    assert np.flatnonzero(holdout.train_mask[0]).tolist() == list(range(24))
    assert holdout.train_mask.any(axis=0).all()


@given(st.lists(st.lists(st.none() | st.integers(-9, 9), max_size=40), min_size=1, max_size=4))
def test_summaries_match_numpy(sets):
    sizes = np.array([len(values) for values in sets])
    numbers = np.array([*(v for values in sets for v in values), None], np.float32)[:, None]
    ends = np.cumsum(sizes)
    visible = ends - sizes // 3
    link = ChildIndex(ends - sizes, ends, np.arange(len(numbers)))
    totals = running_totals(Store(10**9), numbers, link)
    found = np.hstack([totals.statistic(name, ends - sizes, visible, n) for name, n in SUMMARIES])
    for summaries, start, end in zip(found, ends - sizes, visible, strict=True):
        x = np.ma.masked_invalid(np.append(np.nan, numbers[start:end, 0]))
        expected = [
            x.filled(0).sum(),
            x.min(),
            x.max(),
            x.mean(),
            *(x[-k:].mean() for k in (1, 4, 16)),
        ]
        np.testing.assert_allclose(
            summaries, [np.ma.filled(e, np.nan) for e in expected], atol=1e-5
        )


@pytest.mark.slow
@pytest.mark.parametrize("time", ["asked", "none"])
def test_a_label_that_depends_on_order_is_learned(time):
    rng, count, size = np.random.default_rng(0), 1500, 8
    asked = rng.integers(400, 800, count)
    when = asked[:, None] - 1 - np.argsort(rng.random((count, 300)))[:, :size]
    tables = {
        "visit(id INTEGER PRIMARY KEY, asked DATE, y)": rows(
            range(count), days(asked), when[:, 0] < when[:, 1]
        ),
        "event(visit_id REFERENCES visit, at DATE, kind TEXT)": rows(
            np.repeat(range(count), size), days(when.ravel()), list("ABCDCDCD") * count
        ),
    }
    path = write_sqlite("t.db", tables)
    model = relnet.fit(path, target="visit", label="y", time=time)
    assert model.metrics["accuracy"] > 0.97
    if time != "none":
        assert "undated" not in str(model)
        before = probabilities(model.predict(path))
        sql(path, "INSERT INTO event SELECT id, asked, 'A' FROM visit")
        np.testing.assert_allclose(probabilities(model.predict(path)), before, atol=1e-6)


def test_items_are_dated_by_their_orders_despite_gaps_and_rare_dates():
    n = np.arange(40)
    tables = {
        "product(id INTEGER PRIMARY KEY, asked DATE, y)": rows(n, days(n + 20), n % 2),
        "orders(id INTEGER PRIMARY KEY, placed DATE)": rows(n, np.where(n % 5, days(n), None)),
        "item(o REFERENCES orders, p REFERENCES product, returned_at DATE)": rows(
            n, n // 2, np.where(n % 10, None, days(n + 9))
        ),
    }
    plan = plan_of(write_sqlite("t.db", tables), target="product", label="y", time="asked")
    assert [str(clock) for clock in plan.edges[0].time_sources] == ["orders.placed"]


@pytest.mark.parametrize("name", ["booked", "changed_at"])
def test_an_ignored_or_oddly_named_date_still_dates_its_rows(name):
    plan = plan_of(history("date", f"{name} TEXT", offset=-5), **LOAN, ignore=f"event.{name}")
    assert [str(clock) for clock in plan.edges[0].time_sources] == [f"event.{name}"]


def test_replies_to_a_dated_post_get_a_question():
    n = np.arange(30)
    table = "post(id INTEGER PRIMARY KEY, created DATE, parent REFERENCES post, y)"
    path = write_sqlite("t.db", {table: rows(n, days(n), n // 3, n % 2)})
    with pytest.raises(relnet.RelnetError, match="time='created'"):
        plan_of(path, target="post", label="y")


@pytest.mark.parametrize(("name", "cutoff"), [("opened", "t.opened"), ("signup_date", None)])
def test_a_single_table_of_events_is_cut_off_at_their_dates(name, cutoff):
    n = np.arange(30)
    table = f"t(id INTEGER PRIMARY KEY, {name} DATE, closed DATE, y)"
    path = write_sqlite("t.db", {table: rows(n, days(n), days(n + 1 + n % 2 * 9), n % 2)})
    plan = plan_of(path, target="t", label="y")
    assert (plan.cutoff and str(plan.cutoff)) == cutoff
    is_hidden = np.isnan(seen_by(path, plan)["t"][0][:, 3])
    assert is_hidden.tolist() == [cutoff is not None] * 30
