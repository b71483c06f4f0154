"""A user's mistake gets its cause and its fix, and no traceback."""

import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from databases import shop_tables, sql, write_duckdb

TASK = ("--target", "customer", "--class", "churned")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "shpo.db", *TASK), "Did you mean shop.db?"),
        (("fit",), "with --target: customer, orders, product"),
        (("fit", "--target", "customer"), "with --class: id, email"),
        (("fit", "--target", "custmer", "--class", "churned"), "Did you mean customer?"),
        (("fit", "--target", "customer", "--class", "churn"), "Did you mean churned?"),
        (("fit", "--target", "customer", "--class", "email"), "too few each"),
        (("fit", *TASK, "--ignore", "status"), "Did you mean orders.status?"),
        (("fit", *TASK, "--positive", "maybe"), "is never 'maybe'"),
        (("fit", *TASK, "--where", "agee > 3"), "--where failed"),
        (("fit", *TASK, "--where", "true; DROP TABLE customer"), "--where failed"),
        (("fit", *TASK, "--where", "age > 200"), "--where keeps no row"),
        (("fit", *TASK, "--where", "churned = 1"), "only one class"),
        (("fit", *TASK, "--where", "churned IS NULL"), "is NULL in every row"),
        (("fit", *TASK, "--into", "customer"), "relnet did not write it"),
        (("fit", *TASK, "--model", "nowhere/m.relnet"), "There is no folder nowhere"),
        (("fit", *TASK, "--cell", "jordan"), "--network option1 or option2"),
        (("fit", *TASK, "--config", "none.toml"), "Cannot read none.toml"),
        (("fit", *TASK, "--ignore", "orders", "--ignore", "customer.*"), "nothing to learn from"),
        (("evaluate", *TASK, "--split", "region"), "must hold train and test"),
        (("evaluate", *TASK, "--folds", "1000"), "Lower --folds"),
        (("predict",), "Run relnet fit first"),
        (("predict", "--out", "scores.xlsx"), ".csv or .parquet"),
        (("demo", "musk"), "Did you mean musk"),
    ],
)
def test_wrong_arguments(run, shop, arguments, message):
    assert message in run(*arguments, fails=True).stderr


def test_which_database_is_meant(run, shop, monkeypatch):
    Path("other.sqlite").write_bytes(shop.read_bytes())
    assert "other.sqlite, shop.db" in run("inspect", fails=True).stderr
    monkeypatch.setenv("RELNET_DB", "other.sqlite")
    assert "customer" in run("inspect").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("target = ", "not valid TOML"),
        ("traget = 'customer'", "Did you mean target"),
        ("depth = 'deep'", "$.depth"),
        ("[tables.orders]\nkinds = {staus = 'category'}", "Did you mean status?"),
    ],
)
def test_wrong_settings(run, shop, text, message):
    Path("shop.relnet.toml").write_text(text)
    assert message in run("inspect", fails=True).stderr


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_truncated_database(run, shop, kind):
    path = shop if kind == "sqlite" else write_duckdb("shop.duckdb", shop_tables())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "truncated or damaged" in run("fit", path, *TASK, fails=True).stderr


def test_a_database_damaged_in_the_middle(run, shop):
    data = bytearray(shop.read_bytes())
    data[-8192:-4096] = b"\xff" * 4096
    shop.write_bytes(data)
    assert "truncated or damaged" in run("fit", *TASK, fails=True).stderr


def test_a_damaged_or_newer_model(run, shop, shop_model):
    shop_model.save(model := Path("model.relnet"))
    whole = model.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"\xff" * 400 + whole[middle + 400 :]):
        model.write_bytes(damaged)
        assert "is damaged" in run("predict", fails=True).stderr
    with zipfile.ZipFile(model, "w") as archive:
        archive.writestr("model.json", '{"format": 99}')
    assert "Upgrade relnet" in run("predict", fails=True).stderr


@pytest.mark.slow
def test_a_locked_sqlite_file(run, shop):
    with closing(sqlite3.connect(shop)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        command = [sys.executable, "-m", "relnet", "inspect"]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "is locked by another program" in result.stderr


def test_a_locked_duckdb_file(run):
    path = write_duckdb("shop.duckdb", shop_tables(20))
    program = "import duckdb; held = duckdb.connect('shop.duckdb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as holder:
        holder.stdout.readline()
        assert "is locked by another program" in run("inspect", fails=True).stderr
        holder.communicate(b"\n")
    assert sql(path, "SELECT count(*) FROM customer") == [(20,)]
