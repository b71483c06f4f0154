"""Which columns of each table the network may see."""

from relnet.plan.tree import LeftOut, Node, TablePlan
from relnet.schema.columns import Column
from relnet.schema.schema import Schema
from relnet.settings import as_list

IDENTITY_USES = 10
IDENTITY_ROWS = 1000  # in a larger table, a row's other columns describe it better

REASONS = {
    "identifier": "names its rows",
    "split": "train/test split",
    "constant": "constant or empty",
    "unsupported": "type not supported",
}


def plan_table(
    schema: Schema, root: Node, table: str, hidden: dict[str, str]
) -> tuple[TablePlan, list[LeftOut]]:
    """`hidden` gives the reason for each column of this table that the task itself rules out."""
    judged = schema.columns(table)
    reasons = {c.name: REASONS[c.kind] for c in judged.values() if c.kind in REASONS}
    reasons |= {column: "ignored" for owner, column in schema.ignored_columns if owner == table}
    reasons |= hidden
    columns = [column for column in judged.values() if column.name not in reasons]
    key = schema.key(table)
    # The target's own identity would only let the network look labels up.
    if key and table != root.table and reasons.keys().isdisjoint(key):
        rows = schema.database.row_count(table)
        if _most_uses(schema, root, table) >= IDENTITY_USES and (
            rows <= IDENTITY_ROWS or not columns
        ):
            columns.append(Column("+".join(key), "identity", distinct=rows))
    left_out = [
        LeftOut("column", f"{table}.{column}", reasons[column])
        for column in schema.database.tables[table].types
        if column in reasons
    ]
    links = [node.edge.link for node in root.descend() if node.edge]
    references = sorted(
        {column for link in links if link.table == table for column in link.columns}
    )
    known = tuple(as_list(schema.stated[table].known_in_advance))
    return TablePlan(key, tuple(columns), tuple(references), known), left_out


def _most_uses(schema: Schema, root: Node, table: str) -> float:
    edges = [node.edge for node in root.descend() if node.table == table and node.edge]
    return max((schema.counts(edge.link).mean_set for edge in edges if edge.upward), default=0)
