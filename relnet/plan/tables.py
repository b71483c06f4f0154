"""Which columns of each table are read, and why the others are not."""

from relnet.plan.tree import LeftOut, Node, TablePlan
from relnet.schema.columns import Column
from relnet.schema.schema import Schema

# A row's identity is an input once this many other rows share it, on average.
IDENTITY_USES = 10
# In a larger table, a row's other columns describe it better than its identity does.
IDENTITY_ROWS = 1000

ROW_NUMBERS = "saved row numbers"
REASONS = {
    "identifier": "names its rows",
    "split": "train/test split",
    "constant": "constant or empty",
    "part": "read as a part of a date",
    "object": "read as a column for each of its fields",
    "wide_object": "read as a column for each of its common fields, without rare or dated ones",
    "unsupported": "type not supported, or a list of dates",
}


def plan_table(
    schema: Schema, root: Node, table: str, hidden: dict[str, str]
) -> tuple[TablePlan, list[LeftOut]]:
    """Choose a table's columns. `hidden` has the reason for each one that the task rules out."""
    judged = schema.columns(table).values()
    reasons = {column.name: REASONS[column.kind] for column in judged if column.kind in REASONS}
    reasons |= {column: "ignored" for owner, column in schema.ignored_columns if owner == table}
    reasons |= {column: ROW_NUMBERS for owner, column in schema.row_numbers if owner == table}
    reasons |= dict.fromkeys(schema.version_endings(table), "written when a version ends")
    reasons |= hidden
    columns = [column for column in judged if column.name not in reasons]

    key = schema.key(table)
    # The target's own identity would only let the network look labels up.
    if key and table != root.table and reasons.keys().isdisjoint(key):
        n_rows = schema.database.row_count(table)
        is_shared = _most_uses(schema, root, table) >= IDENTITY_USES
        if is_shared and (n_rows <= IDENTITY_ROWS or not columns):
            columns.append(Column("+".join(key), "identity", distinct=n_rows))

    left_out = [
        LeftOut("column", f"{table}.{column}", reasons[column])
        for column in schema.database.tables[table].types
        if column in reasons
    ]
    links = [node.edge.link for node in root.descend() if node.edge]
    references = {column for link in links if link.table == table for column in link.columns}
    return TablePlan(key, tuple(columns), tuple(sorted(references))), left_out


def _most_uses(schema: Schema, root: Node, table: str) -> float:
    edges = [node.edge for node in root.descend() if node.table == table and node.edge]
    return max((schema.counts(edge.link).mean_set for edge in edges if edge.upward), default=0)
