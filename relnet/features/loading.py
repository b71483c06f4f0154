"""Load what a fitted model needs from a database that it may never have seen."""

from collections import defaultdict
from dataclasses import replace

from relnet.errors import RelnetError, find_name, suggest
from relnet.plan.tree import Node, Plan
from relnet.schema.columns import Column, redetect_format
from relnet.schema.fields import column_of_field, restore_fields
from relnet.schema.links import columns_of
from relnet.schema.times import TimeSource
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database


def load_for_plan(database: Database, plan: Plan, whole_target: bool) -> Plan:
    """Load a plan's columns, and return the plan with the formats that they have in this database.

    With `whole_target`, all columns of the target are loaded, since a condition may name any.
    """
    for name, columns in _needed_columns(plan).items():
        _require(name, list(database.tables), f"{database.name} has no table")
        table = database.table(name)
        stored = [column_of_field(column, table.types) or column for column in columns]
        for column in stored:
            _require(column, list(table.types), f"Table {name} has no column")
        if whole_target and name == plan.target:
            stored += table.types
        if table.has_rowid and name in plan.tables and not plan.tables[name].key:
            stored.append(ROWID)
        database.load(name, stored)
        restore_fields(database, table.name, columns)
        for column in set(columns).difference(stored):
            _require(column, list(database.table(name).types), f"Table {name} has no column")
    return _Formats(database).of_plan(plan)


def _needed_columns(plan: Plan) -> dict[str, list[str]]:
    stored_tables = {name: table for name, table in plan.tables.items() if not table.is_words}
    needed: dict[str, list[str]] = defaultdict(list)
    for name, table in stored_tables.items():
        # Rows are sorted by their key, or else by their references and inputs.
        needed[name] += table.key or table.references
        for column in table.columns:
            if column.kind != "identity":
                needed[name] += column.parts or [column.name]

    time_sources = [source for edge in plan.edges for source in edge.time_sources]
    if plan.cutoff:
        time_sources.append(plan.cutoff)
    if plan.forecast:
        time_sources += plan.forecast.time_sources
    if plan.forecast and plan.forecast.beginning:
        time_sources.append(plan.forecast.beginning)

    links = [edge.link for edge in plan.edges if edge.link.table in stored_tables]
    for source in time_sources:
        needed[source.table] += source.column.parts or [source.column.name]
        links += source.links
    for link in links:
        for name, column_name in columns_of(link):
            needed[name].append(column_name)
    return needed


def _require(name: str, names: list[str], missing: str) -> None:
    if find_name(name, names) is None:
        raise RelnetError(
            f"{missing} '{name}', which the model needs. {suggest(name, names)} "
            "Restore it under its old name, or fit a new model."
        )


class _Formats:
    """A number or a date may be written in another way than where the model was fitted."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._detected: dict[tuple[str, Column], Column] = {}

    def of_plan(self, plan: Plan) -> Plan:
        tables = dict(plan.tables)
        for name, table in plan.tables.items():
            if table.is_words:
                continue
            columns = tuple(self._of_column(name, column) for column in table.columns)
            tables[name] = replace(table, columns=columns)
        forecast = plan.forecast
        if forecast:
            forecast = replace(
                forecast,
                time_sources=tuple(map(self._of_source, forecast.time_sources)),
                beginning=self._of_source(forecast.beginning) if forecast.beginning else None,
            )
        cutoff = self._of_source(plan.cutoff) if plan.cutoff else None
        root = self._of_node(plan.root)
        return replace(plan, root=root, tables=tables, cutoff=cutoff, forecast=forecast)

    def _of_node(self, node: Node) -> Node:
        edge = node.edge
        if edge:
            edge = replace(edge, time_sources=tuple(map(self._of_source, edge.time_sources)))
        return replace(node, edge=edge, children=tuple(map(self._of_node, node.children)))

    def _of_source(self, source: TimeSource) -> TimeSource:
        return replace(source, column=self._of_column(source.table, source.column))

    def _of_column(self, table: str, column: Column) -> Column:
        if (table, column) not in self._detected:
            self._detected[table, column] = redetect_format(self._database, table, column)
        return self._detected[table, column]
