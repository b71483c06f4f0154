"""SQL in a setting or in a view reaches no file."""

from pathlib import Path

import duckdb
import pytest
from businesses import as_sqlite, loans

import relnet
from relnet.sources.database import open_database

READS = [
    "(SELECT content::INT FROM read_text('{}'))",
    "(SELECT max(secret::INT) FROM '{}')",
    "(FROM query('SELECT content::INT FROM read_text(''{}'')'))",
    "1); COPY (SELECT 1) TO '{}'; SELECT (1",
]


@pytest.fixture
def private():
    """A file beside the tables of a folder database."""
    loan, event = loans()
    Path("bank").mkdir()
    loan.to_parquet("bank/loan.parquet")
    event.to_parquet("bank/event.parquet")
    file = Path("bank/.private.csv").resolve()
    file.write_text("secret\nxyzzy\n")
    return file


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("keyword", ["where", "forecast"])
def test_a_setting_neither_reads_nor_writes_a_file(private, read, keyword):
    value = read.format(private)
    task = {"label": "bad", "time": "decided_at", "where": f"id > {value}"}
    if keyword == "forecast":
        task = {"forecast": f"count(*) > {value}", "over": "event", "horizon": "30d"}
    with pytest.raises(relnet.RelnetError, match=r"may read only the rows|failed") as error:
        relnet.inspect("bank", target="loan", **task)
    assert "xyzzy" not in str(error.value)
    assert private.read_text() == "secret\nxyzzy\n"


def test_a_settings_file_beside_the_database_reads_no_file(private):
    loan, event = loans()
    path = Path(as_sqlite(loan=loan, event=event))
    path.with_suffix(".relnet.toml").write_text(f'where = "id > {READS[0].format(private)}"')
    with pytest.raises(relnet.RelnetError, match="uses read_text, but may read only the rows"):
        relnet.inspect(path, target="loan", label="bad", time="decided_at")


def test_a_view_reads_no_file(private):
    with duckdb.connect("bank.duckdb") as connection:
        connection.execute(f"CREATE VIEW outside AS FROM read_csv('{private}', header = true)")
    with (
        open_database(Path("bank.duckdb")) as database,
        pytest.raises(relnet.RelnetError, match="reads a file outside the database"),
    ):
        database.load("outside", ["secret"])


@pytest.mark.parametrize("name", ["plain", "odd [1] *"])
def test_a_folder_of_symbolic_links_is_read(private, name):
    Path(name).mkdir()
    Path(name, "loan.parquet").symlink_to(private.with_name("loan.parquet"))
    Path(name, "small.csv").write_text("a,b\n1,2\n")
    with open_database(Path("bank/..", name)) as database:
        database.load("loan", ["id"])
        database.load("small", ["a"])
        assert database.row_count("loan") == len(loans()[0])
        with pytest.raises(duckdb.PermissionException):
            database.row("FROM read_text(?)", [str(private)])
