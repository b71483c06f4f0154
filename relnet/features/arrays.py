"""Everything that a plan reads from a database, held apart from it."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from relnet.errors import RelnetError, find_name, suggest
from relnet.features.examples import Examples
from relnet.features.joins import ChildIndex, ParentIndex, join_downward, join_upward
from relnet.features.running import RunningTotals, running_totals
from relnet.features.store import Store
from relnet.features.tables import TableArrays, read_table
from relnet.plan.tree import Edge, Node, Plan
from relnet.schema.columns import Column, redetect_format
from relnet.schema.times import POS_INF_TIME, TimeSource
from relnet.schema.words import split_words
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class Arrays:
    plan: Plan
    tables: dict[str, TableArrays]
    edges: dict[Edge, ParentIndex | ChildIndex]
    running: dict[Edge, RunningTotals]  # for the sets that are summarised

    def digest(self, examples: Examples, *others: object) -> str:
        """Tells these data, with anything else that can be printed, from any others."""
        parts = [a for t in self.tables.values() for a in (t.numbers, t.codes, *t.dates)]
        parts += [a for link in self.edges.values() for a in vars(link).values() if a is not None]
        parts += [part for part in vars(examples).values() if isinstance(part, np.ndarray)]
        sums = [zlib.crc32(part.ravel().data) for part in parts]
        sums += [
            zlib.crc32(str(v.to_pylist()).encode()) for t in self.tables.values() for v in t.values
        ]
        return hashlib.sha256(repr((sums, self.plan, others)).encode()).hexdigest()

    def rows_without_date(self) -> dict[str, int]:
        """By table, the linked rows that no cutoff shows."""
        counts = {
            edge.table: int(np.count_nonzero(link.timestamps[:-1] == POS_INF_TIME))
            for edge, link in self.edges.items()
            if isinstance(link, ChildIndex) and link.timestamps is not None
        }
        return {table: count for table, count in counts.items() if count}


def read_arrays(database: Database, plan: Plan) -> Arrays:
    store = Store(database.memory)
    tables = {name: read_table(database, store, name, t) for name, t in plan.tables.items()}
    edges: dict[Edge, ParentIndex | ChildIndex] = {}
    summarised, running = {node.edge for node in plan.sets if node.is_summarised}, {}
    for edge in plan.edges:
        if edge.upward:
            edges[edge] = join_upward(database, store, edge)
            continue
        table = plan.tables[edge.table]
        edges[edge] = link = join_downward(database, store, edge, table, plan.is_timed)
        if edge in summarised:
            running[edge] = running_totals(store, tables[edge.table].numbers, link)
    return Arrays(plan, tables, edges, running)


def load_for_plan(database: Database, plan: Plan, whole_target: bool) -> Plan:
    """Load what a fitted model needs, and return its plan with this database's spellings."""
    needed = defaultdict(list, {name: [*table.key] for name, table in plan.tables.items()})
    for name, table in plan.tables.items():
        needed[name] += [column.name for column in table.columns if column.kind != "identity"]
    time_sources = [clock for edge in plan.edges for clock in edge.time_sources]
    time_sources += filter(None, [plan.cutoff, plan.forecast.beginning if plan.forecast else None])
    time_sources += plan.forecast.time_sources if plan.forecast else ()
    for clock in time_sources:
        needed[clock.table].append(clock.column.name)
    for link in [edge.link for edge in plan.edges] + [
        k for clock in time_sources for k in clock.links
    ]:
        needed[link.table] += link.columns
        needed[link.parent] += [column for column in link.parent_columns if quote(column) != ROW]
    for name, columns in needed.items():
        if name in plan.tables and plan.tables[name].is_words:
            continue
        _require(name, list(database.tables), f"{database.name} has no table")
        stored = database.table(name)
        for column in columns:
            _require(column, list(stored.types), f"Table {name} has no column")
        columns += stored.types if whole_target and name == plan.target else []
        if stored.has_rowid and name in plan.tables and not plan.tables[name].key:
            columns.append(ROWID)
        database.load(name, columns)
    for name, table in plan.tables.items():
        for text in table.of_kind("text"):
            split_words(database, name, text.name)
    return _respelled(plan, cache(partial(redetect_format, database)))


def _respelled(plan: Plan, spell: Callable[[str, Column], Column]) -> Plan:
    def clock(old: TimeSource) -> TimeSource:
        return replace(old, column=spell(old.table, old.column))

    def node(old: Node) -> Node:
        edge = old.edge and replace(old.edge, time_sources=tuple(map(clock, old.edge.time_sources)))
        return replace(old, edge=edge, children=tuple(map(node, old.children)))

    if forecast := plan.forecast:
        beginning = forecast.beginning and clock(forecast.beginning)
        forecast = replace(
            forecast, time_sources=tuple(map(clock, forecast.time_sources)), beginning=beginning
        )
    tables = {
        name: replace(table, columns=tuple(spell(name, column) for column in table.columns))
        for name, table in plan.tables.items()
    }
    cutoff = plan.cutoff and clock(plan.cutoff)
    return replace(plan, root=node(plan.root), tables=tables, cutoff=cutoff, forecast=forecast)


def _require(name: str, names: list[str], missing: str) -> None:
    if find_name(name, names) is None:
        raise RelnetError(
            f"{missing} '{name}', which the model needs. {suggest(name, names)} "
            "Restore it under its old name, or fit a new model."
        )
