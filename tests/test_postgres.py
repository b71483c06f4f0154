"""Against a real PostgreSQL server, which these tests start on loopback if one is installed."""

import os
import shutil
import socket
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import psycopg
import pytest
from databases import CHURN, job_of, probabilities, shop_tables

import relnet
from relnet.sources.database import open_database
from relnet.sources.locate import find_database

PASSWORD = "s3cret-word"


@pytest.fixture(scope="module")
def server():
    found = [
        *filter(None, [shutil.which("initdb")]),
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, user = Path(found[0]).resolve().parent, "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "me", "--pwfile=password", "--auth=md5", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def postgres(server):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("DROP SCHEMA IF EXISTS public, sales CASCADE; CREATE SCHEMA public")
        connection.execute("CREATE SCHEMA sales; SET search_path = sales, public")
        for definition, records in shop_tables().items():
            connection.execute(f"CREATE TABLE {definition.replace('REAL', 'NUMERIC')}")
            with connection.cursor().copy(f"COPY {definition.split('(')[0]} FROM STDIN") as copy:
                for record in records:
                    copy.write_row(record)
        yield connection


@pytest.mark.slow
def test_the_shop_gives_sqlites_predictions_and_takes_them_back(
    run, server, postgres, shop, shop_model
):
    task = ("--target", "sales.customer", "--class", "churned")
    output = run("fit", server, *task, "--into", "scores").output
    postgres.execute("CREATE VIEW top AS SELECT id FROM scores")
    output += run("predict", server, "--into", "scores").output
    output += run("predict", server, "--into", "scores", "--append").output
    written = postgres.execute(
        "SELECT probability FROM customer JOIN scores USING (id) ORDER BY model_id, id"
    ).fetchall()
    np.testing.assert_allclose(
        np.ravel(written), np.tile(probabilities(shop_model.predict(shop)), 2), atol=1e-6
    )
    assert (
        "relnet did not write it" in run("predict", server, "--into", "orders", fails=True).stderr
    )
    assert PASSWORD not in output
    assert PASSWORD.encode() not in zipfile.ZipFile("model.relnet").read("model.json")


def test_tables_are_read_in_one_snapshot(server, postgres):
    with open_database(find_database(server)) as database:
        database.load("customer", ["id"])
        postgres.execute("DELETE FROM orders")
        database.load("orders", ["id"])
        assert database.row_count("orders") == len(list(shop_tables().values())[2])


def test_postgres_types(server, postgres):
    postgres.execute(
        r"""CREATE TABLE t AS SELECT gen_random_uuid() AS id, (i * 999.5)::numeric::money AS price,
               CASE WHEN i < 40 THEN '2024-01-01 02:00+02'::timestamptz + i * interval '1 day'
                    ELSE 'infinity' END AS "sold % at", '{}'::jsonb AS extra, i % 3 = 0 AS flag,
               (ARRAY[E'two\nlines, "quoted"', '', 'b'])[i % 3 + 1] AS note, i % 2 AS y
           FROM generate_series(1, 40) i"""
    )
    table = job_of(server, target="t", label="y").arrays.tables["t"]
    assert table.numbers[2].tolist() == [2998.5, 1]
    assert table.dates["sold % at"][0].astype("M8[us]") == np.datetime64("2024-01-02")
    assert set(table.categories["note"].values.to_pylist()) == {None, "b", 'two\nlines, "quoted"'}
    relnet.fit(server, target="t", label="y", into="odd % name")
    assert postgres.execute('SELECT count(*) FROM t JOIN "odd % name" USING (id)').fetchone() == (
        40,
    )


@pytest.mark.parametrize("password", ["wrong-s3cret", "with@s3cret"])
def test_no_error_shows_a_password(run, server, password):
    assert "s3cret" not in run("inspect", server.replace(PASSWORD, password), fails=True).output
    in_query = server.replace(f":{PASSWORD}", "") + f"?password={password}"
    assert "s3cret" not in run("inspect", in_query, fails=True).output


def test_the_generic_route_reads_what_the_fast_one_does(shop, shop_model):
    url = f"sqlite+pysqlite:///{shop}"
    assert shop_model.predict(url).equals(shop_model.predict(shop))
    assert job_of(url, **CHURN).arrays.plan == shop_model.artifact.plan
