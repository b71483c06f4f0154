"""Against a real PostgreSQL server, which these tests start on loopback if one is installed."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import psycopg
import pytest
from databases import CHURN, inputs_of, job_of, probabilities, shop_tables
from servers import PASSWORD, append_forecasts, free_port, opened, rows_of, scores, write

import relnet
from relnet import RelnetError
from relnet.sources.database import open_database
from relnet.sources.locate import find_database


@pytest.fixture(scope="module")
def server():
    found = [
        *filter(None, [shutil.which("initdb")]),
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, user = Path(found[0]).resolve().parent, "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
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
def empty(server):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("DROP SCHEMA IF EXISTS public, sales CASCADE; CREATE SCHEMA public")
        connection.execute("CREATE SCHEMA sales; DROP ROLE IF EXISTS analyst")
        connection.execute(f"CREATE ROLE analyst LOGIN PASSWORD '{PASSWORD}'")
        yield connection


@pytest.fixture
def postgres(empty):
    empty.execute("SET search_path = sales, public")
    for definition, records in shop_tables().items():
        empty.execute(f"CREATE TABLE {definition.replace('REAL', 'NUMERIC')}")
        with empty.cursor().copy(f"COPY {definition.split('(')[0]} FROM STDIN") as copy:
            for record in records:
                copy.write_row(record)
    return empty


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


@pytest.mark.slow
def test_other_dialects_are_not_written(shop):
    with pytest.raises(RelnetError, match="writes only to PostgreSQL, MySQL and MariaDB"):
        relnet.fit(f"sqlite+pysqlite:///{shop}", **CHURN, into="scores")


PARTITIONED = """
    CREATE TABLE shop (id int PRIMARY KEY);
    CREATE TABLE t (id int PRIMARY KEY, shop int, x float8, y int) PARTITION BY RANGE (id);
    CREATE TABLE sales.a PARTITION OF t FOR VALUES FROM (0) TO (50);
    CREATE TABLE b PARTITION OF t FOR VALUES FROM (50) TO (200) PARTITION BY HASH (id);
    CREATE TABLE c PARTITION OF b FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    ALTER TABLE c ADD FOREIGN KEY (shop) REFERENCES shop;
    CREATE TABLE note (about int REFERENCES t);
    INSERT INTO shop VALUES (1);
    INSERT INTO t SELECT i, 1, sin(i), (i / 3) % 2 FROM generate_series(1, 100) i"""


@pytest.mark.slow
def test_partitions_are_read_once_in_their_parent(server, empty):
    empty.execute(PARTITIONED)
    with opened(server) as database:
        links = {str(link) for table in database.tables.values() for link in table.links}
        assert links == {"t.shop -> shop.id", "note.about -> t.id"}
        assert database.unread.keys() == {"a", "b", "c"}
        assert len(rows_of(database, "t")) == 100
        with pytest.raises(RelnetError, match="its rows are read in t"):
            database.table("a")
    assert inputs_of(job_of(server, target="t", label="y").arrays.plan) == {"t.x", "shop.id"}


def test_heirs_are_read_in_their_parent_unless_it_is_a_template(server, empty):
    empty.execute(
        """CREATE TABLE log (id int); CREATE TABLE old () INHERITS (log);
           CREATE TABLE city (id int); CREATE TABLE capital (state text) INHERITS (city);
           CREATE TABLE "base %" (id int); CREATE TABLE person (age int) INHERITS ("base %");
           INSERT INTO city VALUES (1); INSERT INTO person VALUES (1, 30)"""
    )
    with opened(server) as database:
        assert database.tables.keys() == {"log", "city", "person"}
        assert database.unread.keys() == {"old", "capital", "base %"}


def test_arrays_and_objects_arrive_as_json(server, empty):
    empty.execute("CREATE TABLE t AS SELECT ARRAY['a b', NULL] AS tags, '{}'::jsonb AS extra")
    with opened(server) as database:
        assert rows_of(database, "t") == [('["a b",null]', "{}")]


@pytest.mark.slow
def test_a_name_means_the_current_schema_unless_it_states_another(server, empty):
    in_sales = f"{server}?options=-csearch_path%3Dsales,public"
    write(server, "scores", scores([1]))
    write(in_sales, "scores", scores([2]))
    assert empty.execute("SELECT id FROM public.scores").fetchall() == [(1,)]
    write(in_sales, "public.scores", scores([3]))
    empty.execute("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE sales.c (p int REFERENCES p)")
    empty.execute("CREATE TABLE sales.p (id int PRIMARY KEY)")
    with opened(in_sales) as database:
        names = ["scores", "sales.scores", "public.scores"]
        assert [rows_of(database, name)[0][0] for name in names] == [2, 2, 3]
        assert database.table("c").links[0].parent == "public.p"
    with pytest.raises(RelnetError, match="no schema to hold"):
        write(server, "sale.scores", scores())
    with pytest.raises(RelnetError, match="no schema to hold 'scores'"):
        write(f"{server}?options=-csearch_path%3Dnone", "scores", scores())


@pytest.mark.slow
def test_predictions_take_no_name_from_a_table_of_the_user(server, empty):
    empty.execute("CREATE TABLE sales.risk AS SELECT 7 AS id")
    with pytest.raises(RelnetError, match=r"say into='public\.risk'"):
        write(server, "risk", scores())
    write(server, "public.risk", scores())
    with opened(server) as database:
        assert rows_of(database, "risk") == [(7,)]
        assert len(rows_of(database, "public.risk")) == 2


def test_what_the_role_may_not_read_is_left_out_and_named(server, empty):
    empty.execute(
        """CREATE TABLE salary (id int PRIMARY KEY); CREATE TABLE sales.deal (id int);
           CREATE TABLE person (id int PRIMARY KEY, pay int REFERENCES salary, ssn text);
           CREATE TABLE diary (id int); ALTER TABLE diary ENABLE ROW LEVEL SECURITY;
           INSERT INTO person VALUES (1, NULL, 'x'); GRANT USAGE ON SCHEMA public TO analyst;
           GRANT SELECT (id, pay) ON person TO analyst;
           GRANT SELECT ON sales.deal, diary TO analyst"""
    )
    with opened(server.replace("//me", "//analyst")) as database:
        assert database.unread.keys() == {"salary", "deal", "diary", "person.ssn"}
        assert rows_of(database, "person") == [(1, None)]


@pytest.mark.slow
def test_names_that_differ_in_case_stay_apart(server, empty):
    empty.execute(
        """CREATE TABLE t AS SELECT i AS id, (i / 3) % 2 AS y FROM generate_series(1, 60) i;
           ALTER TABLE t ADD PRIMARY KEY (id);
           CREATE TABLE orders (t int REFERENCES t, x float8, "X" float8);
           CREATE TABLE "Orders" (t int REFERENCES t, z float8);
           INSERT INTO orders SELECT id, sin(id), cos(id) FROM t, generate_series(1, 2);
           INSERT INTO "Orders" SELECT id, sin(id * i) FROM t, generate_series(1, 3) i"""
    )
    with opened(server) as database:
        names = ["orders", "Orders", '"Orders"', "public.Orders", "public.orders"]
        assert [len(rows_of(database, name)) for name in names] == [120, 180, 180, 180, 120]
    plan = job_of(server, target="t", label="y").arrays.plan
    assert inputs_of(plan) == {"orders.x", 'orders."X"', '"Orders".z'}
    plan = job_of(server, target="t", label="y", ignore=["Orders", "orders.X"]).arrays.plan
    assert inputs_of(plan) == {"orders.x"}


def test_intervals_are_numbers(server, empty):
    empty.execute(
        """CREATE DOMAIN wait AS interval;
           CREATE TABLE t AS SELECT i AS id, i % 2 AS y, i * interval '-400 days +02:00:00.5' AS a,
               (i * interval '1 hour')::wait AS b FROM generate_series(1, 40) i"""
    )
    numbers = job_of(server, target="t", label="y").arrays.tables["t"].numbers
    seconds = timedelta(days=-400, hours=2, seconds=0.5).total_seconds()
    np.testing.assert_allclose(numbers[0], [seconds, 3600], rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "reload"),
    [
        ("note", "TRUNCATE note; INSERT INTO note VALUES (1)"),
        ("t", "TRUNCATE sales.a, note"),
        ("t", "DROP TABLE sales.a CASCADE"),
        ("v", "TRUNCATE note; INSERT INTO note VALUES (1)"),
        ("note", "DROP TABLE note CASCADE; CREATE TABLE note AS SELECT 1 AS about"),
        ("note", "ALTER TABLE note RENAME TO old; ALTER TABLE staged RENAME TO note"),
    ],
)
def test_a_reload_during_the_read_is_no_empty_table(server, empty, table, reload):
    empty.execute(f"{PARTITIONED}; CREATE VIEW v AS TABLE note; CREATE TABLE staged (about int)")
    with opened(server) as database:
        empty.execute(f"{reload}; CREATE INDEX ON shop (id); ANALYZE shop")
        assert rows_of(database, "shop") == [(1,)]
        with pytest.raises(RelnetError, match="truncated, rewritten or replaced"):
            rows_of(database, table)


def test_long_column_names_fit_and_stay_apart(server, empty):
    rows = scores(**{f"probability_{'é' * 30}{i}": i / 2 for i in (1, 2)})
    write(server, "scores", rows)
    write(server, "scores", rows)
    assert empty.execute("TABLE scores").fetchall() == [(i, 1, False, 0.5, 1) for i in (1, 2)]


@pytest.mark.slow
def test_a_replaced_table_keeps_what_the_user_built_on_it(server, empty):
    write(server, "scores", scores(probability=0.5))
    empty.execute(
        """CREATE INDEX by_probability ON scores (probability); GRANT SELECT ON scores TO analyst;
           CREATE VIEW top AS SELECT id FROM scores;
           CREATE TRIGGER quiet BEFORE UPDATE ON scores FOR EACH ROW
               EXECUTE FUNCTION suppress_redundant_updates_trigger()"""
    )
    write(server, "scores", scores([3], "yes", reason_1="age", probability=0.5))
    write(server, "scores", scores([4], "no", probability=0.5))
    with pytest.raises(RelnetError, match="index by_probability"):
        write(server, "scores", scores([5]))
    assert empty.execute(
        """SELECT id, has_table_privilege('analyst', 'scores', 'SELECT')
           FROM top, pg_trigger, pg_class WHERE tgname = 'quiet' AND relname = 'by_probability'"""
    ).fetchall() == [(4, True)]
    empty.execute(
        """ALTER TABLE scores ADD PRIMARY KEY (id);
           CREATE TABLE calls (id bigint REFERENCES scores ON DELETE CASCADE)"""
    )
    with pytest.raises(RelnetError, match="would change calls"):
        write(server, "scores", scores([4], "no", probability=0.5))


@pytest.mark.slow
def test_a_forecast_appended_twice_is_there_once(server, empty):
    append_forecasts(server, "sales.churn")
    assert empty.execute("SELECT count(*), sum(prediction) FROM sales.churn").fetchone() == (6, 7)
