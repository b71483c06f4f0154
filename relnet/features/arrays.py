"""Everything that a plan reads from a database, held apart from it."""

from dataclasses import dataclass, replace

from relnet.errors import RelnetError, find_name, suggest
from relnet.features.joins import Children, Parents, join_downward, join_upward
from relnet.features.tables import TableArrays, read_table
from relnet.plan.tree import Edge, Plan
from relnet.schema.columns import respell
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database


@dataclass(frozen=True)
class Arrays:
    plan: Plan
    tables: dict[str, TableArrays]
    edges: dict[Edge, Parents | Children]


def read_arrays(database: Database, plan: Plan) -> Arrays:
    edges = dict.fromkeys(node.edge for node in plan.root.descend() if node.edge)
    return Arrays(
        plan,
        {name: read_table(database, name, table) for name, table in plan.tables.items()},
        {
            edge: join_upward(database, edge.link)
            if edge.upward
            else join_downward(database, edge, plan.tables[edge.table])
            for edge in edges
        },
    )


def load_for_plan(database: Database, plan: Plan, whole_target: bool) -> Plan:
    """Load what a fitted model needs, and return its plan with this database's spellings."""
    needed = {name: [*table.key] for name, table in plan.tables.items()}
    for name, table in plan.tables.items():
        needed[name] += [column.name for column in table.columns if column.kind != "identity"]
    for link in (node.edge.link for node in plan.root.descend() if node.edge):
        needed[link.table] += link.columns
        needed[link.parent] += link.parent_columns
    for name, columns in needed.items():
        _require(name, list(database.tables), f"{database.name} has no table")
        stored = database.table(name)
        for column in columns:
            _require(column, list(stored.types), f"Table {name} has no column")
        columns += stored.types if whole_target and name == plan.target else []
        columns += [ROWID] if stored.has_rowid and not plan.tables[name].key else []
        database.load(name, columns)
    tables = {
        name: replace(table, columns=tuple(respell(database, name, c) for c in table.columns))
        for name, table in plan.tables.items()
    }
    return replace(plan, tables=tables)


def _require(name: str, names: list[str], missing: str) -> None:
    if find_name(name, names) is None:
        raise RelnetError(
            f"{missing} '{name}', which the model needs. {suggest(name, names)} "
            "Restore it under its old name, or fit a new model."
        )
