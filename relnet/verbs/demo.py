"""Write an example database."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from relnet.demos.family import family_generations
from relnet.demos.musk import musk_tables
from relnet.errors import RelnetError, resolve_name
from relnet.settings import config_beside
from relnet.sources.output_files import check_destination, replacing

# Each demo's schema and settings are bundled in schemas/, under this name.
SCHEMA_BY_DEMO = {"family": "family", "musk1": "musk", "musk2": "musk"}


class _Insert(NamedTuple):
    table: str
    rows: pa.Table


def demo(name: str, file: str | Path | None = None) -> Path:
    """Write an example database, with its TOML file of settings beside it.

    Parameters
    ----------
    name : {'family', 'musk1', 'musk2'}
        The example: a family tree with six concepts to learn, or one of the two Musk data sets
        of molecules and their conformations.
    file : str or Path, default: NAME.db
        The file to write, which must not exist. It is DuckDB if it ends in .duckdb, and
        otherwise SQLite.

    Returns
    -------
    Path
        The path of the database.

    Examples
    --------
    >>> print(relnet.demo("musk1"))
    musk1.db
    """
    name = resolve_name(name, SCHEMA_BY_DEMO, "There is no demo called")
    schema_name = SCHEMA_BY_DEMO[name]
    path = Path(file or f"{name}.db")
    if path.exists():
        raise RelnetError(f"{path} exists, and is left as it is. Delete it, or name another file.")
    check_destination(path, "the demo")

    config = config_beside(path)
    settings = _bundled(f"schemas/{schema_name}.relnet.toml").read_bytes()
    if config.exists() and config.read_bytes() != settings:
        raise RelnetError(f"{config} holds other settings. Move it, or name another file.")

    ddl = _bundled(f"schemas/{schema_name}.sql").read_text()
    inserts = _inserts(name)
    write = _write_duckdb if path.suffix == ".duckdb" else _write_sqlite
    with replacing(path) as draft:
        write(draft, ddl, inserts)
        config.write_bytes(settings)
    return path


def _inserts(name: str) -> list[_Insert]:
    """Return the demo's rows, with each row after those that it refers to."""
    if name == "family":
        return [_Insert("person", generation) for generation in family_generations()]
    molecules, conformations = musk_tables(_bundled(f"data/{name}.csv.gz"))
    return [_Insert("molecule", molecules), _Insert("conformation", conformations)]


def _bundled(name: str) -> Path:
    """Find a file that is inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    root = package if (package / "schemas").is_dir() else package.parent
    return root / name


def _write_sqlite(path: Path, ddl: str, inserts: list[_Insert]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(ddl)
        for table, rows in inserts:
            placeholders = ", ".join(["?"] * rows.num_columns)
            records = zip(*rows.to_pydict().values(), strict=True)
            database.executemany(f"INSERT INTO {table} VALUES ({placeholders})", records)


def _write_duckdb(path: Path, ddl: str, inserts: list[_Insert]) -> None:
    # The old storage version lets older DuckDB clients open the file.
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}) as database:
        database.execute(ddl)
        for table, rows in inserts:
            database.from_arrow(rows).insert_into(table)
