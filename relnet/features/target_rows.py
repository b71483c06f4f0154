"""Select the target table's rows that become examples, and copy them to a scratch table."""

from relnet.features.expression import blamed_on, one_expression, typed_rows
from relnet.features.joins import row_order
from relnet.features.keys import key_columns, portable_key_sql
from relnet.features.tables import key_text
from relnet.plan.tree import Plan
from relnet.schema.columns import Column, column_sql
from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

# This scratch table holds the selected rows, in key order.
CHOSEN = "#chosen"
# This scratch table holds the numbers of the rows that meet the user's condition.
KEPT = "#kept"


def select_target_rows(
    database: Database,
    plan: Plan,
    known_columns: list[Column],
    where: str | None,
    time_source: TimeSource | None,
    columns_by_alias: dict[str, str] | None = None,
) -> None:
    """Create the table CHOSEN from the target's rows that meet the condition `where`.

    Its columns are `target_row`, `fingerprint`, and `key0`, `key1` and so on for the parts of the
    key. Each of `columns_by_alias` is copied under its alias. With a time source there is also
    `cutoff`, which is POS_INF_TIME for a row that has no date.
    """
    target = plan.target
    rows = _filtered_rows(database, target, known_columns, where) if where else quote(target)

    key = key_columns(database, plan, target)
    identity = _identity(database, plan, key)
    selected = [f"t.{ROW} AS target_row", f"md5_number_lower({identity}) AS fingerprint"]
    for position, column in enumerate(key):
        selected.append(f"t.{portable_key_sql(database, target, column)} AS key{position}")
    for alias, column in (columns_by_alias or {}).items():
        selected.append(f"t.{quote(column)} AS {alias}")

    joins = ""
    if time_source:
        joins, timestamp = timestamp_sql(database, (time_source,), "t", as_seen=False)
        selected.append(f"coalesce({timestamp}, {POS_INF_TIME}) AS cutoff")

    order = row_order(database, target, plan.tables[target], "t")
    database.create_table(
        CHOSEN, f"(SELECT {', '.join(selected)} FROM {rows} t {joins} ORDER BY {order})"
    )


def _identity(database: Database, plan: Plan, key: tuple[str, ...]) -> str:
    """Return SQL for the text by which a model knows the target's row `t` again."""
    target = plan.target
    table = plan.tables[target]
    parts = [key_text(database, target, key, "t") if key else f"t.{ROW}::VARCHAR"]
    if not table.key and plan.fingerprints_values:
        # Any other table has a first row too, so a row's number alone does not name it.
        for column in table.of_kind("number", "category", "date"):
            value = column_sql(database, target, column, "t")
            parts.append(f"TRY_CAST({value} AS FLOAT)" if column.kind == "number" else value)
        parts += [key_text(database, target, (column,), "t") for column in table.references]
    return f"concat_ws('|', {', '.join(parts)})"


def _filtered_rows(database: Database, table: str, known_columns: list[Column], where: str) -> str:
    """Return a subquery for the rows that meet a condition, with their columns as stored."""
    typed = typed_rows(database, table, known_columns, where)
    fix = f"Write one SQL condition on the columns of {table}, with text in single quotes."
    with blamed_on("where", fix):
        condition = one_expression(database, where)
        database.create_table(
            KEPT, f"(SELECT {ROW} AS kept FROM {typed} {quote(table)} WHERE {condition})"
        )
    return f"(FROM {quote(table)} WHERE {ROW} IN (SELECT kept FROM {quote(KEPT)}))"
