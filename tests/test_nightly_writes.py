"""A job that runs again repeats no forecast, and loses nothing that the user built on its table."""

import shutil
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from databases import sql, write_duckdb, write_sqlite

from relnet import RelnetError
from relnet.model.outputs import with_columns, with_run
from relnet.sources.database import write_table

SCORES = pa.table({"id": [1, 2], "prediction": ["no", "yes"], "probability": [0.25, 0.75]})
WITH_REASONS = SCORES.append_column("reason_1", [["a", "b"]])


@pytest.fixture(params=["sqlite", "duckdb"])
def either(request):
    write = write_sqlite if request.param == "sqlite" else write_duckdb
    return write(f"shop.{request.param}", {"log(n INTEGER)": [(0,)]})


def forecast(keys, day, model, prediction=0.5):
    count = len(next(iter(keys.values())))
    columns = {"prediction": [prediction] * count, "as_of": [datetime(2024, 1, day)] * count}
    return with_run(with_columns(pa.table(keys), columns), model)


def test_a_forecast_for_the_same_row_model_and_date_is_there_once(either):
    for rows in [
        forecast({"id": [1, 2, None]}, 1, "a"),
        forecast({"id": [1]}, 2, "a"),
        forecast({"id": [1]}, 1, "b"),
        forecast({"id": [2, 3, None]}, 1, "a", 0.75),
    ]:
        write_table(either, "churn", rows, append=True)
    kept = "SELECT coalesce(id, 0), prediction FROM churn ORDER BY model_id, as_of, 1"
    assert sql(either, kept) == [(0, 0.75), (1, 0.5), (2, 0.75), (3, 0.75), (1, 0.5), (1, 0.5)]


def test_a_key_may_have_the_names_of_relnets_columns(either):
    keys = {"model_id": ["x", "x"], "as_of": [1, 2]}
    write_table(either, "churn", forecast(keys, 1, "a").select(range(4)))
    for model in "aab":
        write_table(either, "churn", forecast(keys, 1, model), append=True)
    assert sql(either, "SELECT count(*), count(model_id_) FROM churn") == [(6, 4)]


def test_an_append_that_fails_deletes_nothing(either):
    write_table(either, "churn", forecast({"id": [1, 2]}, 1, "a"), append=True)
    sql(either, "CREATE UNIQUE INDEX one_each ON churn(id)")
    write_table(either, "churn", forecast({"id": [1, 2]}, 1, "a"), append=True)
    with pytest.raises(RelnetError):
        write_table(either, "churn", forecast({"id": [1, 1]}, 1, "a", 0.75), append=True)
    assert sql(either, "SELECT id, prediction FROM churn ORDER BY id") == [(1, 0.5), (2, 0.5)]


def add_trigger(database, counted="1"):
    body = f"INSERT INTO log SELECT {counted} FROM scores LIMIT 1"
    body = f"FOR EACH STATEMENT {body}" if database.suffix == ".duckdb" else f"BEGIN {body}; END"
    sql(database, f"CREATE TRIGGER logged AFTER INSERT ON scores {body}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SCORES, SCORES),
        (SCORES, WITH_REASONS),
        (WITH_REASONS, SCORES),
        (SCORES, SCORES.set_column(1, "prediction", [[0, 1]])),
    ],
)
def test_a_replaced_table_keeps_its_indexes_triggers_and_views(either, before, after):
    write_table(either, "scores", before.slice(1))
    add_trigger(either)
    sql(
        either,
        "CREATE UNIQUE INDEX by_id ON scores(id)",
        "CREATE VIEW top AS SELECT id FROM scores WHERE probability > 0.5",
    )
    for _ in range(2):
        write_table(either, "SCORES", after)
    assert sql(either, "SELECT * FROM scores") == [tuple(r.values()) for r in after.to_pylist()]
    assert sql(either, "SELECT * FROM top") == [(2,)]
    assert sql(either, "SELECT max(n) FROM log") == [(1,)]
    sql(either, "DROP INDEX by_id")


@pytest.mark.parametrize(
    ("dependent", "name"),
    [
        ('CREATE INDEX by_reason ON scores("reason_1")', "by_reason"),
        ('CREATE VIEW why AS SELECT "reason_1" FROM scores', "why"),
        (None, "logged"),
    ],
)
def test_a_column_in_use_is_not_dropped(either, dependent, name):
    write_table(either, "scores", WITH_REASONS)
    sql(either, dependent) if dependent else add_trigger(either, "length(reason_1)")
    with pytest.raises(RelnetError, match=f"left as it is.*{name}"):
        write_table(either, "scores", SCORES)
    assert sql(either, "SELECT reason_1 FROM scores") == [("a",), ("b",)]


def test_a_view_that_was_broken_already_stops_nothing(either):
    write_table(either, "scores", WITH_REASONS)
    sql(either, "CREATE VIEW stale AS SELECT * FROM log", "DROP TABLE log")
    write_table(either, "scores", SCORES)


def test_a_table_in_another_schema_of_an_open_connection_keeps_its_index():
    connection = duckdb.connect()
    write_table(connection, "scores", SCORES)
    ((mark,),) = connection.sql("SELECT comment FROM duckdb_tables()").fetchall()
    connection.execute(
        f"""CREATE SCHEMA s; CREATE TABLE s.moved AS FROM scores; CREATE INDEX i ON s.moved(id);
            COMMENT ON TABLE s.moved IS '{mark}'"""
    )
    write_table(connection, "moved", WITH_REASONS)
    assert connection.sql("SELECT table_name FROM duckdb_indexes()").fetchall() == [("moved",)]
    assert len(connection.sql("SELECT reason_1 FROM s.moved").fetchall()) == 2


@pytest.mark.parametrize("file", ["written.sqlite", "written.duckdb"])
def test_a_table_that_the_released_version_wrote_keeps_its_index(file):
    database = shutil.copyfile(Path(__file__).parent / "models/format1" / file, file)
    sql(database, "CREATE INDEX by_probability ON scores(probability)")
    write_table(Path(database), "scores", SCORES.append_column("in_training", [[True, False]]))
    sql(database, "DROP INDEX by_probability")
