"""Ways of storing the shop."""

from __future__ import annotations

import csv
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from awkward.changes import plain
from awkward.shop import Shop, Table


def quote(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def create_table(name: str, table: Table, real: str, prefix: str = "") -> str:
    parts = [f"{quote(n)} {real if c.type == 'REAL' else c.type}" for n, c in table.columns.items()]
    if table.key:
        parts.append(f"PRIMARY KEY ({quote(*table.key)})")
    for link in table.links:
        named = f" ({quote(*link.parent_columns)})" if link.parent_columns else ""
        parent = f"{prefix}{quote(link.parent)}{named}"
        parts.append(f"FOREIGN KEY ({quote(*link.columns)}) REFERENCES {parent}")
    return f"CREATE TABLE {prefix}{quote(name)} ({', '.join(parts)})"


def to_sqlite(shop: Shop, path: Path, extra: str = "") -> None:
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        for name, table in shop.items():
            db.execute(create_table(name, table, real="REAL"))
            marks = ", ".join("?" * len(table.columns))
            rows = ([plain(v) for v in row] for row in table.rows())
            db.executemany(f"INSERT INTO {quote(name)} VALUES ({marks})", rows)
        db.commit()
        db.executescript(extra)


def connect_duckdb(path: Path | str) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(str(path), config={"autoinstall_known_extensions": False})


def fill_duckdb(shop: Shop, db: duckdb.DuckDBPyConnection, schema: str = "main") -> None:
    prefix = quote(schema) + "."
    for name, table in shop.items():
        db.execute(create_table(name, table, real="DOUBLE", prefix=prefix))
        texts = [
            json.dumps([None if v is None else str(plain(v)) for v in column.values])
            for column in table.columns.values()
        ]
        select = ", ".join(["""unnest(from_json(?, '["VARCHAR"]'))"""] * len(texts))
        db.execute(f"INSERT INTO {prefix}{quote(name)} SELECT {select}", texts)


def to_duckdb(shop: Shop, path: Path, schema: str = "main") -> None:
    path.unlink(missing_ok=True)
    with connect_duckdb(path) as db:
        db.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}")
        fill_duckdb(shop, db, schema)


def to_parquet(shop: Shop, path: Path) -> None:
    path.mkdir(exist_ok=True)
    with connect_duckdb(":memory:") as db:
        fill_duckdb(shop, db)
        for name in shop:
            db.table(name).write_parquet(str(path / f"{name}.parquet"))


def to_csv(shop: Shop, path: Path, delimiter: str = ",", point: str = ".") -> None:
    def cell(value: Any) -> Any:
        return str(value).replace(".", point) if isinstance(value, float) else plain(value)

    path.mkdir(exist_ok=True)
    for name, table in shop.items():
        with (path / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerow(table.columns)
            writer.writerows([cell(v) for v in row] for row in table.rows())


def cut_short(write: Callable[[Shop, Path], None], shop: Shop, path: Path) -> None:
    write(shop, path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])


def to_web_page(shop: Shop, path: Path) -> None:
    path.write_text("<!DOCTYPE html>\n<title>Sign in to download this file</title>\n" * 40, "utf-8")


def to_nothing(shop: Shop, path: Path) -> None:
    path.write_bytes(b"")


SEARCH_INDEX = """
CREATE VIRTUAL TABLE product_search USING fts5(product_id, category);
INSERT INTO product_search SELECT product_id, category FROM product;
"""
