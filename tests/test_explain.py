"""Explanations name the true causes, and their effects are those of really deleting a row."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from databases import bags, job_of, numbers_of, probabilities, rows, shop_tables, sql, write_sqlite
from hypothesis import given
from hypothesis import strategies as st

import relnet
from relnet import RelnetError
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Walker
from relnet.explaining.removal import without
from relnet.tasks.classification import Multiclass

TWO_RETURNS = """SELECT customer_id, min(id), max(id) FROM orders WHERE status = 'returned'
                 GROUP BY 1 HAVING count(*) = 2"""


def test_importance_and_selection_name_the_cause(run, shop, shop_model):
    shop_model.save("model.relnet")
    found = json.loads(run("explain", "--json").stdout)
    first, second, *_ = found["importance"]
    assert (first["path"], first["table"], first["column"]) == (
        "customer/orders",
        "orders",
        "status",
    )
    assert first["score"] > 20 * second["score"]
    assert found["paths"][0]["path"] == "customer/orders"
    kind = found["selection"][0]
    assert (kind["condition"], kind["effect"] > 0.2) == ("status = returned", True)


@pytest.mark.slow
def test_a_rows_effects_are_those_of_deleting_what_it_names(shop, shop_model):
    customer, *returns = sql(shop, TWO_RETURNS)[0]
    row = shop_model.explain(shop, row=customer).row
    assert {r.text for r in row.reasons[:2]} == {f"orders {i}: status = returned" for i in returns}
    sql(shop, f"DELETE FROM orders WHERE id = {row.reasons[0].key}")
    (after,) = probabilities(shop_model.predict(shop, where=f"id = {customer}"))
    assert row.reasons[0].effect == pytest.approx(row.prediction["probability"] - after, abs=1e-3)
    assert row.reasons[0].effect > 0.5


@pytest.mark.slow
def test_reasons_for_a_whole_table(shop, shop_model):
    table = relnet.predict(shop, shop_model, reasons=2, into="why")
    assert table.column_names[-4:] == ["reason_1", "effect_1", "reason_2", "effect_2"]
    named = f"""SELECT avg(reason_1 LIKE '%status = returned%')
                FROM why JOIN ({TWO_RETURNS}) ON id = customer_id"""
    assert sql(shop, named) == [(1.0,)]
    assert len(shop_model.predict(shop, where="id < 0", reasons=1)) == 0


@pytest.mark.slow
@pytest.mark.parametrize("network", ["option2", "bpmip"])
def test_the_planted_instance_ranks_first_in_the_papers_networks(network):
    model = relnet.fit(path := bags(), target="bag", label="y", network=network)
    found = model.predict(path, where="y = 'yes'", reasons=1).to_pandas()
    assert (
        np.mean(found["reason_1"].str.extract(r"item (\d+)00\b")[0] == found["id"].astype(str))
        > 0.95
    )
    assert model.explain(path).importance[0].score > 0.05


def three_levels(name, parents, children):
    tables = {
        "a(id INTEGER PRIMARY KEY, y)": rows(range(10), np.arange(10) % 2),
        "b(id INTEGER PRIMARY KEY, a REFERENCES a, x REAL)": [(i, a, i + 0.5) for i, a in parents],
        "c(id INTEGER PRIMARY KEY, b REFERENCES b, x REAL)": [(i, b, i + 0.5) for i, b in children],
    }
    job = job_of(write_sqlite(name, tables), target="a", label="y")
    return job.arrays, Walker(job.arrays, job.examples, 1000).walk(np.arange(10)[None])


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=12),
    st.lists(st.tuples(st.integers(0, 13), st.booleans()), max_size=30),
)
def test_removing_rows_from_a_walk_equals_deleting_them(parents, children):
    levels = [[(0, False), (0, False), *level] for level in (parents, children)]
    arrays, walk = three_levels("all.db", *([(i, k) for i, (k, _) in enumerate(v)] for v in levels))
    gone = {
        visit.node.path: np.array([is_gone for _, is_gone in level])[visit.rows]
        for visit, level in zip(list(walk.descend())[1:], levels, strict=True)
    }
    kept = ([(i, k) for i, (k, is_gone) in enumerate(level) if not is_gone] for level in levels)
    fewer, expected = three_levels("fewer.db", *kept)
    for ours, theirs in zip(without(walk, gone).descend(), expected.descend(), strict=True):
        present = ours.rows >= 0
        np.testing.assert_equal(numbers_of(arrays, ours)[present], numbers_of(fewer, theirs)[0])
        assert not ours.segments or np.array_equal(
            ours.segments.segment_ids[present], theirs.segments.segment_ids[0]
        )


def test_importance_refuses_another_database_with_the_same_keys(shop, shop_model):
    sql(shop, "UPDATE orders SET customer_id = 301 - customer_id")
    with pytest.raises(RelnetError, match="Give the database that it was fitted on"):
        shop_model.explain(shop)
    with pytest.raises(RelnetError, match="no key 999 among the rows of customer"):
        shop_model.explain(shop, row="999")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses = [], "", []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [v for name, v in attributes if re.search("src|href", name)]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_a_dated_regression_is_explained_before_its_cutoff_and_markup_stays_text(run):
    rng, n = np.random.default_rng(0), np.arange(1500)
    day, kind = rng.integers(0, 60, 1500), rng.choice(["<script>$x$", "b"], 1500)
    dates = (np.datetime64("2020-01-01") + day).astype(str)
    total = np.bincount(n % 250, (day < 40) & (kind != "b")) + rng.random(250)
    tables = {
        "t(id INTEGER PRIMARY KEY, at DATE, x REAL, y REAL)": rows(
            n[:250], ["2020-02-10"] * 250, rng.random(250), total
        ),
        '"<script>"(id INTEGER PRIMARY KEY, t REFERENCES t, at DATE, "<b>" TEXT)': rows(
            n, n % 250, dates, kind
        ),
    }
    model = relnet.fit(
        write_sqlite("t.db", tables), target="t", label="y", time="at", model="model.relnet"
    )
    named = [
        int(r.key)
        for r in model.explain(row=3).row.reasons
        if r.table == "<script>" and r.path != "t"
    ]
    assert set(np.flatnonzero((n % 250 == 3) & (day < 40) & (kind != "b"))) <= set(named)
    assert (day[named] < 40).all()
    run("report", "--out", "r.html")
    page = Page("r.html")
    assert "script" not in page.tags
    assert "<script> with <b> = <script>$x$" in page.text
    assert page.tags.count("svg") == 5
    assert all(address.startswith("#") for address in page.addresses)


@pytest.mark.slow
def test_a_report_shows_scores_baselines_and_leaks():
    path = write_sqlite("shop.db", shop_tables())
    sql(path, "ALTER TABLE customer ADD tier", "UPDATE customer SET tier = 't' || (id % 3)",
        "ALTER TABLE customer ADD echo",
        "UPDATE customer SET echo = iif(id % 25, upper(tier), 'T0')")  # fmt: skip
    model = relnet.fit(path, target="customer", label="tier", depth=0)
    text = Page(relnet.report(path, model)).text
    for part in (
        "customer alone",
        "trivial guess",
        "Confusion",
        "ignore='customer.echo'",
        "customer.email",
    ):
        assert part in text
    with pytest.raises(RelnetError, match="is a database, and is left as it is"):
        relnet.report(path, model, out=path)


def test_an_effect_among_two_classes_without_a_positive_one_is_on_the_predicted_class():
    task, predictions = Multiclass("y", ("a", "b")), np.array([[0.8, 0.2], [0.3, 0.7]])
    assert task.explained_column(predictions).tolist() == [0, 1]
    assert np.sign(task.output_direction(predictions)).tolist() == [[-1], [1]]


def test_a_value_that_is_stored_with_an_offset_shows_no_false_digits():
    values = 1_000_000.12337495 + np.arange(20) * 1.7123456
    path = write_sqlite("t.db", {"t(x REAL, y)": rows(values, np.arange(20) % 2)})
    job = job_of(path, target="t", label="y")
    visit = Walker(job.arrays, job.examples, 10).walk(np.arange(20)[None])
    (number,) = visit.node.numeric_inputs
    shown = number.texts(VisitRows(job.arrays, visit), np.nonzero(visit.rows == 10))
    assert number.origin
    assert shown.to_pylist() == [f"{values[10]:.4f}"]
