"""Against a real MariaDB server, which these tests start on loopback if one is installed."""

import os
import shutil
import subprocess
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pymysql
import pytest
from databases import CHURN, job_of, probabilities, shop_tables
from pymysql.constants import CLIENT
from servers import PASSWORD, append_forecasts, free_port, opened, rows_of, scores, write

import relnet
from relnet import RelnetError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def port():
    daemon = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not daemon:
        pytest.skip("MariaDB is not installed")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        options += ["--innodb-buffer-pool-size=16M", "--debug-no-sync"]
        options += ["--innodb-flush-method=nosync", "--innodb-file-per-table=0"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run(
            ["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True
        )
        Path(folder, "init.sql").write_text(
            f"GRANT ALL ON *.* TO me@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;"
        )
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        options += [f"--init-file={folder}/init.sql", "--skip-name-resolve"]
        with subprocess.Popen([daemon, *options], stderr=subprocess.DEVNULL) as process:
            # The server opens its socket after its port, and answers once the file has run.
            while process.poll() is None and not Path(folder, "socket").exists():
                time.sleep(0.02)
            yield port
            process.kill()


@pytest.fixture
def server(port):
    return f"mysql://me:{PASSWORD}@127.0.0.1:{port}/shop"


@pytest.fixture
def sql(port):
    """Runs statements in an empty database, and returns the rows of the last."""
    login = {"host": "127.0.0.1", "port": port, "user": "me", "password": PASSWORD}
    with pymysql.connect(**login, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS) as client:

        def execute(statements, records=None):
            cursor = client.cursor()
            if records:
                cursor.executemany(statements, records)
                return None
            cursor.execute(statements)
            while cursor.nextset():
                pass
            return list(cursor.fetchall())

        execute("CREATE DATABASE other; CREATE DATABASE shop; USE shop")
        execute(f"CREATE USER analyst@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
        yield execute
        execute("SET foreign_key_checks = 0; DROP DATABASE other; DROP DATABASE shop")
        execute("DROP USER analyst@'127.0.0.1'")


def test_the_shop_gives_sqlites_predictions_and_takes_them_back(server, sql, shop, shop_model):
    for definition, records in shop_tables().items():
        sql(f"CREATE TABLE {definition}")
        marks = ", ".join(["%s"] * len(records[0]))
        sql(f"INSERT INTO {definition.split('(')[0]} VALUES ({marks})", records)
    sql("CREATE TABLE other.visit (customer_id int REFERENCES shop.customer (id), n int)")
    assert (
        job_of(server, **CHURN).arrays.plan.tables.keys() == shop_model.artifact.plan.tables.keys()
    )
    relnet.predict(server, shop_model, into="scores")
    relnet.predict(server.replace("mysql", "mariadb"), shop_model, into="shop.scores", append=True)
    written = sql("SELECT probability FROM customer JOIN scores USING (id) ORDER BY model_id, id")
    expected = np.tile(probabilities(shop_model.predict(shop)), 2)
    np.testing.assert_allclose(np.ravel(written), expected, atol=1e-6)
    for name, message in [("orders", "did not write it"), ("other.scores", "no schema")]:
        with pytest.raises(RelnetError, match=message):
            relnet.predict(server, shop_model, into=name)


def test_one_database_is_read_in_one_snapshot(server, sql):
    sql("CREATE TABLE a SELECT 1 AS id; CREATE TABLE b SELECT 1 AS id; CREATE TABLE other.c LIKE a")
    with opened(server) as database:
        sql("DELETE FROM a; TRUNCATE b; INSERT INTO b VALUES (1)")
        assert database.tables.keys() == {"a", "b"}
        assert rows_of(database, "a") == [(1,)]
        with pytest.raises(RelnetError, match="reloading a table"):
            rows_of(database, "b")
    with pytest.raises(RelnetError, match="names no database"), opened(server.removesuffix("shop")):
        pass


def test_mysql_types(server, sql):
    sql(
        f"""CREATE TABLE t (id bigint unsigned PRIMARY KEY, a double, b float(7, 2),
                c decimal(9, 2), d bit(9), e time, f datetime, g year, `h %` enum('1', 'é'),
                i binary(2), j bool, k uuid, l point, m timestamp(3) NULL, n mediumblob,
                o set('p', 'q'), p date);
            INSERT INTO t VALUES ({2**64 - 1}, 0.1, 0.5, 1.25, 257, '-100:00:00', '0000-00-00',
                2024, 'é', X'ff00', true, NULL, NULL, from_unixtime(86400), X'ff', 'p,q',
                '2024-01-02')"""
    )
    with opened(server) as database:
        (row,) = rows_of(database, "t")
    assert row[:6] == (2**64 - 1, 0.1, 0.5, "1.25", 257, timedelta(hours=-100))
    assert row[6:13] == (None, "2024", "é", b"\xff\x00", 1, None, None)
    assert row[13:] == ("1970-01-02 00:00:00.000", b"\xff", "p,q", "2024-01-02")
    write(server, "odd %", scores(pa.array([2**64 - 1], pa.uint64()), "日本"), target="t")
    assert sql("SELECT prediction FROM t JOIN `odd %` USING (id)") == [("日本",)]


def test_keys_and_names_are_those_that_the_user_may_read(server, sql):
    sql(
        """CREATE TABLE person (id int PRIMARY KEY, ssn text); CREATE TABLE salary (id int);
           CREATE TABLE orders (id int PRIMARY KEY, buyer int REFERENCES person (id));
           CREATE TABLE Orders SELECT 7 AS id; INSERT INTO person VALUES (1, 'x');
           GRANT SELECT (id), UPDATE (ssn) ON person TO analyst@'127.0.0.1';
           GRANT SELECT ON orders TO analyst@'127.0.0.1';
           GRANT SELECT ON Orders TO analyst@'127.0.0.1';
           GRANT INSERT ON salary TO analyst@'127.0.0.1'"""
    )
    with opened(server.replace("//me", "//analyst")) as database:
        assert database.unread.keys() == {"salary", "person.ssn"}
        assert [rows_of(database, name) for name in ("person", "Orders")] == [[(1,)], [(7,)]]
        assert database.table("orders").key == ("id",)
        assert list(map(str, database.table("orders").links)) == ["orders.buyer -> person.id"]


def test_a_replaced_table_keeps_what_the_user_built_on_it(server, sql):
    write(server, "scores", scores(probability=0.5))
    sql(
        """CREATE UNIQUE INDEX by_probability ON scores (id, probability);
           GRANT SELECT ON scores TO analyst@'127.0.0.1';
           CREATE VIEW top AS SELECT id, in_training FROM scores"""
    )
    write(server, "scores", scores([3], "yes", probability=0.5, **{"é" * 70: 1.0}))
    with pytest.raises(RelnetError, match="index by_probability"):
        write(server, "scores", scores([5]))
    with pytest.raises(RelnetError, match="view top"):
        write(server, "scores", scores(probability=0.5).drop_columns("in_training"))
    with pytest.raises(RelnetError, match="Duplicate"):
        write(server, "scores", scores([5, 5], probability=0.5))
    assert sql("SHOW TABLES") == [("scores",), ("top",)]
    assert sql("SELECT id FROM top") == [(3,)]
    write(server, "scores", scores(probability=0.5))
    sql("CREATE TRIGGER shift BEFORE INSERT ON scores FOR EACH ROW SET NEW.id = NEW.id + 10")
    write(server, "scores", scores([4], probability=0.5))
    with pytest.raises(RelnetError, match="Duplicate"):
        write(server, "scores", scores([5, 5], probability=0.5))
    with pytest.raises(RelnetError, match="trigger shift"):
        write(server, "scores", scores(probability=0.5, reason_1="age"))
    with opened(server.replace("//me", "//analyst")) as database:
        assert rows_of(database, "scores") == [(14, 1, 0, 0.5)]


def test_a_forecast_appended_twice_is_there_once(server, sql):
    append_forecasts(server, "churn")
    assert sql("SELECT count(*), sum(prediction) FROM churn") == [(6, 7)]


@pytest.mark.parametrize("ending", ["", "?password=wrong-s3cret", "?pwd=s3cret", "?read_timeout=x"])
def test_no_error_shows_a_password(run, server, ending):
    url = server.replace(PASSWORD, "wrong-s3cret") + ending
    assert "s3cret" not in run("inspect", url, fails=True).output
