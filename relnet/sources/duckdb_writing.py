"""The statements that write one of relnet's tables in DuckDB, and keep what users built on it."""

import duckdb

from relnet.sources.catalog import Table
from relnet.sources.ownership import Append, Create, Replace, WritePlan, in_use_error
from relnet.sources.sql import first_line, literal, quote

# The rows that are being written go by this name.
NEW_ROWS = "relnet_rows"


def carry_out(connection: duckdb.DuckDBPyConnection, plan: WritePlan, name: str) -> None:
    """Write NEW_ROWS to the table `name` of the current schema, in the caller's transaction."""
    if isinstance(plan, Create):
        connection.execute(f"CREATE TABLE {quote(name)} AS FROM {NEW_ROWS} LIMIT 0")
    elif isinstance(plan, Replace):
        _empty(connection, plan.table, name)
    else:
        _make_room(connection, plan, name)
    connection.execute(f"COMMENT ON TABLE {quote(name)} IS {literal(plan.mark)}")
    connection.execute(f"INSERT INTO {quote(name)} FROM {NEW_ROWS}")


def _make_room(connection: duckdb.DuckDBPyConnection, plan: Append, name: str) -> None:
    """Add the columns that the table lacks, and delete the forecasts that the new rows repeat."""
    for column in plan.added_columns:
        (type_,) = connection.table(NEW_ROWS).select(quote(column)).types
        connection.execute(f"ALTER TABLE {quote(name)} ADD {quote(column)} {type_}")
    if plan.forecast_key:
        columns = map(quote, plan.forecast_key)
        is_same = " AND ".join(f"n.{column} IS NOT DISTINCT FROM o.{column}" for column in columns)
        connection.execute(
            f"DELETE FROM {quote(name)} o WHERE EXISTS (FROM {NEW_ROWS} n WHERE {is_same})"
        )


def _empty(connection: duckdb.DuckDBPyConnection, table: Table, name: str) -> None:
    """Leave the table empty, with the columns of the new rows and all that the user built on it."""
    new_rows = connection.table(NEW_ROWS)
    columns = new_rows.columns
    if list(table.types.items()) == list(zip(columns, map(str, new_rows.types), strict=True)):
        connection.execute(f"DELETE FROM {quote(name)}")
        return

    of_table = """database_name = current_database() AND schema_name = current_schema()
                  AND table_name = $1"""
    constraints = f"SELECT constraint_text FROM duckdb_constraints() WHERE {of_table}"
    if constraint := connection.execute(constraints, [name]).fetchone():
        raise in_use_error(table, columns, f"the constraint {constraint[0]}")
    dependents = connection.execute(
        f"""SELECT 'the index ' || index_name, sql FROM duckdb_indexes() WHERE {of_table}
            UNION ALL SELECT 'the trigger ' || trigger_name, sql FROM duckdb_triggers()
            WHERE {of_table}""",
        [name],
    ).fetchall()
    view_checks = _checks_of_working_views(connection)

    connection.execute(f"CREATE OR REPLACE TABLE {quote(name)} AS FROM {NEW_ROWS} LIMIT 0")
    for dependent, statement in dependents + view_checks:
        try:
            connection.execute(statement)
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            raise in_use_error(table, columns, f"{dependent} ({first_line(error)})") from error


def _checks_of_working_views(connection: duckdb.DuckDBPyConnection) -> list[tuple[str, str]]:
    """Return each view that works now, with a statement that fails once it no longer does."""
    views = connection.execute(
        """SELECT schema_name, view_name FROM duckdb_views()
           WHERE database_name = current_database() AND NOT internal"""
    ).fetchall()
    checks = []
    for schema, view in views:
        statement = f"FROM {quote(schema)}.{quote(view)} LIMIT 0"
        try:
            # This binds the query without running it, so a failure leaves the transaction whole.
            connection.sql(statement)
        except duckdb.Error:
            continue
        checks.append((f"the view {view}", statement))
    return checks
