"""Ragged batches against plain SQL and NumPy."""

from pathlib import Path

import jax
import numpy as np
import pytest
from databases import job_of, rows, sql, write_sqlite
from hypothesis import given
from hypothesis import strategies as st

from relnet.batching.packing import Packer
from relnet.batching.walk import Walker
from relnet.network.aggregate import segment_sum_and_max
from relnet.sources.database import open_database

PARENTS = 12
EVERYONE = np.arange(PARENTS)


def three_levels(parents, children):
    tables = {
        "a(id INTEGER PRIMARY KEY, y)": rows(EVERYONE, EVERYONE % 2),
        "b(id INTEGER PRIMARY KEY, a REFERENCES a)": rows(range(len(parents)), parents),
        "c(b REFERENCES b, x REAL)": rows(children, np.arange(len(children)) ** 2 + 0.5),
    }
    job = job_of(path := write_sqlite("t.db", tables), target="a", label="y")
    return path, job


@given(
    st.lists(st.none() | st.integers(0, PARENTS), max_size=30),
    st.lists(st.none() | st.integers(0, 30), max_size=60),
    st.integers(1, PARENTS),
)
def test_batches_hold_exactly_the_rows_of_a_join(parents, children, batch_size):
    path, job = three_levels([0, 0, *parents], [0, 0, *children])
    walker = Walker(job.arrays, job.examples, max_rows=10_000)
    packer = Packer(walker, EVERYONE)
    capacities = packer.capacities(batch_size)
    slots = packer.pack(EVERYONE, capacities)
    assert slots[slots >= 0].tolist() == EVERYONE.tolist()

    _, middle, bottom = walker.walk(slots, capacities).descend()
    step, place = np.nonzero(bottom.rows >= 0)
    segment_ids = slots[
        step, middle.segments.segment_ids[step, bottom.segments.segment_ids[step, place]]
    ]
    values = job.arrays.tables["c"].numbers[bottom.rows[step, place], 0]
    joined = sql(path, "SELECT a.id, x FROM a JOIN b ON b.a = a.id JOIN c ON c.b = b.id")
    assert sorted(rows(segment_ids, values)) == sorted(joined)


def test_a_huge_set_is_sampled_evenly_and_counted_exactly():
    _, job = three_levels([0] * 1000, [0, 0])
    _, middle, _ = Walker(job.arrays, job.examples, 10).walk(EVERYONE[None]).descend()
    assert middle.rows.tolist() == [list(range(50, 1000, 100))]
    assert (middle.segments.n_sampled[0, 0], middle.segments.sizes[0, 0]) == (10, 1000)


def test_pooling_and_its_gradient_match_jax_and_ignore_padding():
    values = np.random.default_rng(0).random((9, 4), np.float32)
    values[1] = values[0]  # equal rows share the gradient of their maximum
    segment_ids = np.array([0, 0, 0, 2, 3, 3, 4, 4, 4])  # 1 is empty, and 4 is padding

    def ours(values):
        total, peak = segment_sum_and_max(values, segment_ids, 4)
        return (total**2 + 3 * peak**2).sum()

    def plain(values):
        sets = [values[:3], values[3:4], values[4:6]]
        return sum((rows.sum(0) ** 2 + 3 * rows.max(0) ** 2).sum() for rows in sets)

    found, expected = (jax.jit(jax.value_and_grad(f))(values) for f in (ours, plain))
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-5)
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-5)


@pytest.mark.slow
def test_columns_of_a_large_table_stay_in_step():
    """DuckDB scans a table of several row groups in parallel, and may return them in any order."""
    query = "SELECT i AS id, 'c' || i % 7 AS kind, 'y' || i % 3 AS y FROM range(600000) t(i)"
    sql("t.duckdb", f"CREATE TABLE t AS {query}")
    job = job_of("t.duckdb", target="t", label="y")
    table, ids = job.arrays.tables["t"], job.examples.keys["id"].to_numpy()
    kinds = table.categories["kind"].values.take(table.categories["kind"].codes[job.examples.rows])
    assert kinds.to_pylist() == [f"c{i}" for i in ids % 7]
    assert np.array_equal(job.examples.labels, ids % 3)
    with open_database(Path("t.duckdb")) as database:
        database.load("t", ["id"])
        (found,) = database.by_row("t", ["id + 0 * (id IN (SELECT id FROM t WHERE id % 2))::INT"])
    assert np.array_equal(found, np.arange(600_000))
