"""Small databases, and short cuts into relnet's stages."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from relnet.batching.rows import VisitRows
from relnet.model.architectures import architecture_for
from relnet.plan.planner import make_plan
from relnet.schema.schema import Schema
from relnet.settings import read_settings
from relnet.sources.database import open_database
from relnet.sources.locate import find_database
from relnet.verbs.job import prepare

CUSTOMER = "customer(id INTEGER PRIMARY KEY, email TEXT, region TEXT, age INTEGER, churned INTEGER)"
PRODUCT = "product(id INTEGER PRIMARY KEY, category TEXT, price REAL)"
ORDERS = """orders(id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer(id),
                   product_id INTEGER REFERENCES product(id), status TEXT, fee REAL)"""
CHURN = {"target": "customer", "label": "churned"}


def blocks(page, language):
    text = (Path(__file__).parents[1] / page).read_text()
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def rows(*columns):
    return list(zip(*(np.asarray(column).tolist() for column in columns), strict=True))


def shop_tables(customers=300):
    """A customer has churned when two or more of their orders were returned."""
    rng = np.random.default_rng(0)
    ids = np.arange(1, customers + 1)
    buyers = np.repeat(ids, rng.integers(0, 8, customers))
    status = rng.choice(["sent", "returned", "lost"], len(buyers))
    churned = (np.bincount(buyers, status == "returned", customers + 1)[1:] >= 2).astype(int)
    return {
        CUSTOMER: rows(
            ids,
            [f"c{i}@example.com" for i in ids],
            rng.choice(["north", "south", None], customers),
            rng.integers(18, 80, customers),
            np.where(ids % 10 == 0, None, churned),
        ),
        PRODUCT: rows(range(1, 41), rng.choice(["toys", "food"], 40), rng.random(40).round(2)),
        ORDERS: rows(
            range(1, len(buyers) + 1),
            buyers,
            rng.integers(1, 41, len(buyers)),
            status,
            rng.random(len(buyers)).round(2),
        ),
    }


def bags(count=160):
    """Each positive bag holds one planted instance, whose key is the bag's times 100."""
    rng = np.random.default_rng(0)
    bag = np.repeat(np.arange(count), rng.integers(2, 20, count))
    place = np.arange(len(bag)) - np.searchsorted(bag, bag)
    x = rng.uniform(-1, 1, (len(bag), 2)) + 2.5 * ((place == 0) & (bag % 2 == 1))[:, None]
    tables = {
        "bag(id INTEGER PRIMARY KEY, y TEXT)": rows(range(count), ["no", "yes"] * (count // 2)),
        "item(id INTEGER PRIMARY KEY, bag REFERENCES bag, a, b)": rows(
            bag * 100 + place, bag, *x.T
        ),
    }
    return write_sqlite("bags.db", tables)


def write_sqlite(path, tables):
    """`tables` maps "name(column definitions)" to rows."""
    Path(path).unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        for definition, records in tables.items():
            database.execute(f"CREATE TABLE {definition}")
            if records:
                marks = ", ".join("?" * len(records[0]))
                name = definition.split("(")[0]
                database.executemany(f"INSERT INTO {name} VALUES ({marks})", records)
    return Path(path)


def write_duckdb(path, tables):
    with duckdb.connect(path) as database:
        for definition, records in tables.items():
            database.execute(f"CREATE TABLE {definition.replace('REAL', 'DOUBLE')}")
            columns = {f"c{i}": column for i, column in enumerate(zip(*records, strict=True))}
            database.from_arrow(pa.table(columns)).insert_into(definition.split("(")[0])
    return Path(path)


def sql(path, *statements):
    """Runs statements on a SQLite or DuckDB file, and returns the last one's rows."""
    is_duckdb = Path(path).suffix == ".duckdb"
    database = duckdb.connect(path) if is_duckdb else sqlite3.connect(path, isolation_level=None)
    with closing(database):
        return [database.execute(statement).fetchall() for statement in statements][-1]


def plan_of(path, **options):
    settings = read_settings(options, None)
    with open_database(Path(path)) as database:
        return make_plan(Schema(database, settings), settings, architecture_for(settings))[0]


def job_of(path, split=None, **options):
    return prepare(find_database(path), read_settings(options, None), split)


def numbers_of(arrays, visit):
    """A visit's numeric inputs, as [batches, rows, numbers]."""
    return VisitRows(arrays, visit).numbers().mT


def paths_of(plan):
    return {node.path for node in plan.root.descend()}


def inputs_of(plan):
    return {f"{node.table}.{column}" for node in plan.nodes for column in node.column_names}


def probabilities(table):
    return table["probability"].to_numpy()
