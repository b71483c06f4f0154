"""Databases without keys, types or a server-side schema, as people really have them."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from databases import CHURN, inputs_of, job_of, paths_of, plan_of, rows, sql, write_sqlite

import relnet
from relnet import RelnetError


def column_of(values, name="x", **options):
    labels = np.arange(len(values) * 10) % 3
    path = write_sqlite("t.db", {f"t({name}, y)": rows(np.array(values * 10, object), labels)})
    job = job_of(path, target="t", label="y", keep="t", **options)
    return job.arrays.plan.tables["t"].columns[0].kind, job.arrays.tables["t"]


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["1.5", " 2 ", "NA", ""], [1.5, 2, np.nan, np.nan]),
        (["1.234,5", "0,25", "7"], [1234.5, 0.25, 7]),
        (["$1,234.50", "$3"], [1234.5, 3]),
        ([1.5, 2.0, float("inf"), 1e30], [1.5, 2, np.nan, np.nan]),
    ],
)
def test_numbers_however_spelled(values, numbers):
    np.testing.assert_equal(column_of(values)[1].numbers[: len(values), 0], numbers)


@pytest.mark.parametrize(
    "values",
    [
        ["01/31/2024", "02/01/2024 12:30 AM"],
        ["31/01/2024", "01/02/2024 00:30"],
        ["31 Jan 2024", "Feb 1, 2024 00:30"],
        ["2024-01-31", "2024-02-01T02:00:00+01:30"],
        [1706659200, 1706747400],
        [45322, 45323 + 1 / 48],
    ],
)
def test_dates_however_spelled(values):
    timestamps = column_of(values, "sold_at")[1].dates["sold_at"][:2].astype("M8[us]")
    assert timestamps.tolist() == np.array(["2024-01-31", "2024-02-01T00:30"], "M8[us]").tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", ["007", "120"]),
        ("zip", [10115, 80331]),
        ("x", ["1.2.3", "1.10.1"]),
        ("x", ["NA", "EU", "AS"]),
    ],
)
def test_codes_stay_categories(name, values):
    kind, table = column_of(values, name)
    assert (kind, table.categories[name].values.null_count) == ("category", 0)


@pytest.mark.parametrize(
    ("values", "kind"),
    [(["01/02/2024", "03/04/2024"], "date-mdy"), (["1,234", "5,678"], "number-point")],
)
def test_an_ambiguous_spelling_gets_a_question(values, kind):
    with pytest.raises(RelnetError, match=f"t.x is ambiguous.*{kind}"):
        column_of(values)
    found, table = column_of(values, tables={"t": {"kinds": {"x": kind}}})
    first = table.dates["x"].astype("M8[us]")[0] if found == "date" else table.numbers[0, 0]
    assert first == (np.datetime64("2024-01-02") if found == "date" else 1234)


def test_one_category_however_it_is_typed():
    _, table = column_of(["Île", "I\u0302le", " île.", "\uff49le", "ile", "x"])
    category = table.categories["x"]
    assert category.values.take(category.codes[:6]).to_pylist() == ["île"] * 3 + ["ile"] * 2 + ["x"]


def test_stray_text_among_numbers_is_missing_and_reported(caplog):
    assert np.isnan(column_of([*range(0, 120, 10), "unknown"])[1].numbers[12, 0])
    assert "t.x has values such as 'unknown'" in caplog.text


def keyless():
    n = np.arange(60)
    return write_sqlite(
        "t.db",
        {
            "customers(id, boss, y)": rows(n, n // 3 * 3, n % 2),
            "orders(id, CustomerID, quantity, sent_by)": rows(
                n, n // 2, n % 5, [f"ups{i % 6}" for i in n]
            ),
            "carrier(code, speed)": rows([f"ups{i}" for i in range(6)], range(6)),
            "profile(customer_id, height)": rows(n, n % 7),
        },
    )


def test_links_are_inferred_and_doubtful_ones_offered(run):
    inspection = relnet.inspect(keyless())
    assert {str(link) for link in inspection.links if not link.declared} == {
        "orders.CustomerID -> customers.id",
        "orders.sent_by -> carrier.code",
        "profile.customer_id -> customers.id",
    }
    assert list(map(str, inspection.doubtful_links)) == ["customers.boss -> customers.id"]
    assert "(inferred)" in run("inspect", "--target", "customers", "--write-config").stdout

    config = Path("t.relnet.toml")
    config.write_text(config.read_text().replace("  # {", "  {"))
    shown = run("inspect").stdout
    assert "customers[boss]" in shown
    assert "left as it is" in run("inspect", "--write-config", fails=True).stderr


def test_a_target_with_no_links_says_so(shop, caplog):
    job_of(shop, **CHURN, ignore="orders")
    assert "customer has no usable links" in caplog.text


@pytest.mark.slow
def test_a_word_in_linked_reviews_is_learned():
    rng, count = np.random.default_rng(0), 600
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("abcdefgh"), (800, 5))])
    words, product = (
        rng.choice(vocabulary, (count * 3, 15)).astype(object),
        rng.integers(0, count, count * 3),
    )
    is_bad = rng.random(len(words)) < 0.15
    words[is_bad, rng.integers(0, 15, is_bad.sum())] = rng.choice(
        ["Broken!", "broken,"], is_bad.sum()
    )
    tables = {
        "product(id INTEGER PRIMARY KEY, y)": rows(
            range(count), np.bincount(product, is_bad, count) > 0
        ),
        "review(product_id REFERENCES product, body TEXT)": rows(
            product, list(map(" ".join, words))
        ),
    }
    relnet.fit(
        path := write_sqlite("t.db", tables), target="product", label="y", model="model.relnet"
    )
    assert relnet.load().metrics["accuracy"] > 0.97
    sql(path, "INSERT INTO product VALUES (-2, NULL), (-1, NULL)")
    sql(path, "INSERT INTO review VALUES (-2, 'It came BROKEN.'), (-1, 'It came today.')")
    assert relnet.predict(path, where="y IS NULL")["prediction"].to_pylist() == [1, 0]


def test_views_are_targets_and_inputs_only_when_named(shop):
    sql(
        shop,
        "CREATE VIEW adults AS SELECT id AS customer_id, age, churned FROM customer WHERE age > 20",
        "CREATE VIEW fees AS SELECT customer_id, sum(fee) AS total FROM orders GROUP BY 1",
        "CREATE VIEW broken AS SELECT * FROM gone",
    )
    assert "customer/fees" not in paths_of(plan_of(shop, **CHURN))
    assert "fees.total" in inputs_of(plan_of(shop, **CHURN, tables={"fees": {}}))
    plan = job_of(shop, target="adults", label="churned", ignore="customer.churned").arrays.plan
    assert "adults/customer/orders" in paths_of(plan)


def test_a_folders_own_files_are_never_overwritten(run, shop, shop_model):
    Path("shop").mkdir()
    for table in ("customer", "orders", "product"):
        header = ";".join(
            name for (name,) in sql(shop, f"SELECT name FROM pragma_table_info('{table}')")
        )
        lines = [
            ";".join("" if v is None else str(v) for v in row)
            for row in sql(shop, f"SELECT * FROM {table}")
        ]
        Path(f"shop/{table}.csv").write_text(
            "\n".join(["Exported today" + ";" * header.count(";"), header, *lines])
        )
    for _ in range(2):
        scored = relnet.predict("shop", shop_model, out="shop/scores.csv")
    assert scored["probability"].equals(shop_model.predict(shop)["probability"])
    with pytest.raises(RelnetError, match="part of the database"):
        relnet.predict("shop", shop_model, out="shop/orders.csv")
    with pytest.raises(RelnetError, match="Use `out`"):
        relnet.predict("shop", shop_model, into="scores")


@pytest.mark.slow
def test_beside_a_live_writer_reading_works_and_predictions_are_kept(shop, shop_model):
    program = """
import sqlite3
writer = sqlite3.connect("shop.db", isolation_level=None)
writer.execute("PRAGMA journal_mode = WAL")
writer.execute("INSERT INTO customer (id) VALUES (998)")
writer.executescript("BEGIN IMMEDIATE; INSERT INTO customer (id) VALUES (999)")
print(flush=True)
input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(RelnetError, match=r"is locked.*not lost"):
            relnet.predict(shop, shop_model, into="scores")
        writer.communicate(b"\n")
    (rescued,) = Path().glob("predictions-*.parquet")
    assert pyarrow.parquet.read_table(rescued)["id"].to_pylist()[-2:] == [300, 998]


def test_reading_changes_nothing_and_skips_unrelated_tables(shop):
    sql(shop, "CREATE TABLE audit (note)", "INSERT INTO audit VALUES ('x')")
    with closing(sqlite3.connect(shop)) as database:
        ((page,),) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'audit'")
    data = bytearray(shop.read_bytes())
    data[(page - 1) * 4096 : page * 4096] = b"\xff" * 4096  # reading it would fail
    shop.write_bytes(data)
    shop.chmod(0o444)
    assert len(job_of(shop, **CHURN).examples) == 270
    assert shop.read_bytes() == data


def test_too_many_classes_are_refused():
    n = np.arange(6000)
    path = write_sqlite("t.db", {"t(x, y)": rows(n % 7, [f"c{i % 1500}" for i in n])})
    with pytest.raises(RelnetError, match=r"Classes in t.y: 1,500.*at most 1,000"):
        relnet.fit(path, target="t", label="y")


@pytest.mark.parametrize("classes", [["NA", "EMEA", "APAC"], [*map(str, range(12)), "12+"]])
def test_no_class_is_mistaken_for_a_missing_label(classes):
    n = np.arange(len(classes) * 10)
    job = job_of(
        write_sqlite("t.db", {"t(x, y)": rows(n % 7, classes * 10)}), target="t", label="y"
    )
    assert (len(job.examples), set(job.task.classes)) == (len(n), set(classes))


def test_where_compares_keys_and_dates_that_are_stored_as_text():
    n = np.arange(30)
    columns = n.astype(str), [f"{day + 1}.01.2024" for day in n], n % 2
    path = write_sqlite("t.db", {"t(id TEXT PRIMARY KEY, sold TEXT, y)": rows(*columns)})
    job = job_of(path, target="t", label="y", where="ID > 5 AND sold < '2024-01-21'")
    assert job.examples.keys["id"].to_pylist() == n[6:20].astype(str).tolist()
