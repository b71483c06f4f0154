"""What the tests of the database servers share."""

import socket
from datetime import datetime

import pyarrow as pa

from relnet.model.outputs import with_run
from relnet.sources.database import open_database, write_table
from relnet.sources.locate import find_database
from relnet.sources.sql import quote, quote_all

PASSWORD = "s3cret-word"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def opened(url):
    return open_database(find_database(url))


def rows_of(database, name):
    table = database.table(name)
    database.load(table.name, table.types)
    return database.rows(f"SELECT {quote_all(table.types)} FROM {quote(table.name)}")


def scores(ids=(1, 2), prediction=1, **columns):
    columns = {"prediction": prediction, "in_training": False, **columns}
    return pa.table({"id": ids, **{name: [value] * len(ids) for name, value in columns.items()}})


def write(url, name, rows, append=False, target=None):
    write_table(find_database(url), name, rows, append, target)


def append_forecasts(url, name):
    """Append runs that leave six rows, whose predictions add up to seven."""
    for ids, prediction, model, day in [
        ((1, 2, None), 1, "a", 1),
        ((2, None), 2, "a", 1),
        ((1, 2), 1, "a", 2),
        ((1,), 0, "b", 1),
    ]:
        rows = scores(ids, prediction, as_of=datetime(2024, 1, day, 0, 0, 0, 5))
        write(url, name, with_run(rows, model), append=True)
