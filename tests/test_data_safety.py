"""relnet replaces only its own tables, in one transaction, and predictions are stable."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from databases import CHURN, probabilities, shop_tables, sql, write_duckdb, write_sqlite

import relnet
from relnet import RelnetError
from relnet.sources.database import write_table

ROWS = pa.table({"id": [1, 2], "score": [0.5, 0.25]})


@pytest.fixture(params=["sqlite", "duckdb"])
def either(request):
    write = write_sqlite if request.param == "sqlite" else write_duckdb
    return write(f"shop.{request.param}", shop_tables(20))


@pytest.mark.parametrize("name", ["orders", "ORDERS", "recent"])
def test_a_users_table_or_view_is_never_replaced(either, name):
    sql(either, "CREATE VIEW recent AS SELECT * FROM orders")
    before = sql(either, f"SELECT * FROM {name}")
    with pytest.raises(RelnetError, match="relnet did not write it"):
        write_table(either, name, ROWS)
    assert sql(either, f"SELECT * FROM {name}") == before


def test_its_own_table_is_replaced_even_under_a_view(either):
    name = 'odd "name"; --'
    write_table(either, name, ROWS)
    sql(either, 'CREATE VIEW top AS SELECT id FROM "odd ""name""; --"')
    write_table(either, name, ROWS.slice(1))
    assert sql(either, "SELECT * FROM top") == [(2,)]


@pytest.mark.parametrize(
    "change",
    [
        ("DROP TABLE scores", "CREATE TABLE scores (id INTEGER, score DOUBLE)"),
        ("ALTER TABLE scores ADD COLUMN notes TEXT",),
    ],
)
def test_a_table_that_the_user_took_over_is_theirs(either, change):
    write_table(either, "scores", ROWS)
    sql(either, *change)
    with pytest.raises(RelnetError, match="left as it is"):
        write_table(either, "scores", ROWS)


@pytest.mark.slow
def test_killing_a_write_leaves_the_old_table_whole(either):
    write_table(either, "scores", ROWS)

    def bytes_on_disk():
        return sum(file.stat().st_size for file in Path().glob(f"{either}*"))

    before = bytes_on_disk()
    program = f"""
import numpy as np, pathlib, pyarrow as pa
from relnet.sources.database import write_table
scores = np.random.default_rng(0).random(20_000_000)
write_table(pathlib.Path("{either}"), "scores", pa.table(dict(id=scores, score=scores)))"""
    with subprocess.Popen([sys.executable, "-c", program]) as writer:
        while writer.poll() is None and bytes_on_disk() < before + 3_000_000:
            time.sleep(0.002)
        writer.kill()
    assert writer.returncode == -signal.SIGKILL
    assert relnet.inspect(either).tables  # a reader gets past the unfinished write
    assert sql(either, "SELECT * FROM scores") == [(1, 0.5), (2, 0.25)]


def test_no_output_overwrites_a_database(run, shop, shop_model):
    shop_model.save("model.relnet")
    Path("data.csv").write_bytes(before := shop.read_bytes())
    task = ("--target", "customer", "--class", "churned")
    for command in [
        ("demo", "family", "data.csv"),
        ("fit", shop, *task, "--model", "data.csv"),
        ("predict", shop, "--out", "data.csv"),
        ("evaluate", shop, *task, "--out", "data.csv"),
    ]:
        assert "left as it is" in run(*command, fails=True).stderr
    assert Path("data.csv").read_bytes() == before


@pytest.mark.slow
def test_a_prediction_depends_on_no_other_row(shop, shop_model):
    together = probabilities(shop_model.predict(shop))
    sql(shop, """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
                 INSERT INTO orders SELECT 10000 + i, 1, 1, 'sent', 1e9 FROM n""")  # fmt: skip
    np.testing.assert_allclose(probabilities(shop_model.predict(shop))[1:], together[1:], atol=1e-5)
    alone = probabilities(shop_model.predict(shop, where="id = 77"))
    np.testing.assert_allclose(alone, together[76:77], atol=1e-5)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file_whatever_the_storage_order(shop, shop_model):
    # Under INT, unlike INTEGER, SQLite stores rows as they come.
    backwards = {d.replace("INTEGER", "INT"): r[::-1] for d, r in shop_tables().items()}
    shop_model.save("first.relnet")
    relnet.fit(write_sqlite("backwards.db", backwards), **CHURN, model="second.relnet")
    assert Path("first.relnet").read_bytes() == Path("second.relnet").read_bytes()
    assert relnet.fit(shop, **CHURN, seed=1).summary.curve != shop_model.summary.curve


def test_predict_refuses_a_missing_column(shop, shop_model):
    sql(shop, "ALTER TABLE orders RENAME status TO state")
    with pytest.raises(RelnetError, match=r"no column 'status'.*Did you mean state"):
        shop_model.predict(shop)


def test_predict_refuses_a_link_that_became_to_many(shop):
    sql(
        shop,
        "CREATE TABLE card (owner REFERENCES customer, tier)",
        "INSERT INTO card VALUES (1, 2)",
    )
    model = relnet.fit(shop, **CHURN, ignore="orders")
    sql(shop, "INSERT INTO card VALUES (1, 3)")
    with pytest.raises(RelnetError, match=r"was one-to-one.*now has 2 rows in card"):
        model.predict(shop)


def test_predict_takes_new_categories_rows_and_columns_and_needs_no_label(shop, shop_model):
    before = probabilities(shop_model.predict(shop))
    sql(
        shop,
        "INSERT INTO customer VALUES (999, 'x', 'moon', NULL, NULL)",
        "INSERT INTO orders VALUES (9999, 999, 12345, 'teleported', NULL)",
        "ALTER TABLE orders ADD COLUMN gift",
        "ALTER TABLE customer DROP COLUMN churned",
    )
    after = probabilities(shop_model.predict(shop))
    np.testing.assert_allclose(after[:-1], before, atol=1e-5)
    assert 0 < after[-1] < 0.5
