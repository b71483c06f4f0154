"""Write an example database."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa

from relnet.demos.family import family_generations
from relnet.demos.musk import musk_tables
from relnet.errors import RelnetError, resolve_name
from relnet.settings import config_beside
from relnet.sources.output_files import check_destination, replacing

DEMOS = {"family": "family", "musk1": "musk", "musk2": "musk"}  # and the schema of each


def demo(name: str, file: str | Path | None = None) -> Path:
    """Write the database family, musk1 or musk2, with its settings beside it; return its path.

    The file is NAME.db unless given. It is DuckDB if it ends in .duckdb, and otherwise SQLite.
    """
    name = resolve_name(name, DEMOS, "There is no demo called")
    path = Path(file or f"{name}.db")
    if path.exists():
        raise RelnetError(f"{path} exists, and is left as it is. Delete it, or name another file.")
    check_destination(path, "the demo")
    config, settings = (
        config_beside(path),
        _bundled(f"schemas/{DEMOS[name]}.relnet.toml").read_bytes(),
    )
    if config.exists() and config.read_bytes() != settings:
        raise RelnetError(f"{config} holds other settings. Move it, or name another file.")
    if name == "family":
        inserts = [("person", generation) for generation in family_generations()]
    else:
        tables = musk_tables(_bundled(f"data/{name}.csv.gz"))
        inserts = list(zip(("molecule", "conformation"), tables, strict=True))
    write = _write_duckdb if path.suffix == ".duckdb" else _write_sqlite
    with replacing(path) as draft:
        write(draft, _bundled(f"schemas/{DEMOS[name]}.sql").read_text(), inserts)
        config.write_bytes(settings)
    return path


def _bundled(name: str) -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package if (package / "schemas").is_dir() else package.parent) / name


def _write_sqlite(path: Path, ddl: str, inserts: list[tuple[str, pa.Table]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(ddl)
        for table, rows in inserts:
            marks = ", ".join("?" * rows.num_columns)
            records = zip(*rows.to_pydict().values(), strict=True)
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", records)


def _write_duckdb(path: Path, ddl: str, inserts: list[tuple[str, pa.Table]]) -> None:
    # The old storage version lets older DuckDB clients open the file.
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}) as database:
        database.execute(ddl)
        for table, rows in inserts:
            database.from_arrow(rows).insert_into(table)
