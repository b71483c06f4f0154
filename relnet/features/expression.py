"""Check the user's SQL for a filter or a forecast, and run it on columns as relnet reads them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from relnet.errors import RelnetError, option
from relnet.schema import values
from relnet.schema.columns import Column, column_sql, judge_column
from relnet.sources.database import Database
from relnet.sources.sql import first_line, quote

# DuckDB gives NULL for these aggregates over no rows, where a user expects zero.
HARMLESS_TABLE_FUNCTIONS = ("generate_series", "range", "unnest")
SUMMING_FUNCTIONS = ("sum", "count_if", "countif")


def typed_rows(database: Database, table: str, known: list[Column], expression: str) -> str:
    """Return a subquery in which the numbers and dates that `expression` names have true types.

    `known` holds the columns whose kind has been judged already. Any other is judged here.
    A month, a count of days and a part of a date are compared as they are stored.
    """
    known_by_name = {column.name.casefold(): column for column in known}
    replacements = []
    for name in database.table(table).types:
        if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression, re.IGNORECASE):
            continue
        conversion = _conversion_sql(database, table, name, known_by_name.get(name.casefold()))
        if conversion is not None:
            replacements.append(f"{conversion} AS {quote(name)}")
    replace_clause = f"REPLACE ({', '.join(replacements)})" if replacements else ""
    return f"(SELECT * {replace_clause} FROM {quote(table)})"


def _conversion_sql(database: Database, table: str, name: str, known: Column | None) -> str | None:
    """Return SQL that gives a column its true type, or None if it is stored with that type."""
    stored_type = database.stored_type(table, name)
    if known is not None and (known.kind == "number" or known.is_plain_date):
        column = known
        is_input = True
    else:
        column = judge_column(database, table, name, trusted=True)
        is_input = False

    if column.format == "yyyymm" and values.is_textual(stored_type):
        return f"TRY_CAST({quote(name)} AS INTEGER)"
    if column.kind == "number" and values.is_textual(stored_type):
        if not is_input and column.format == "plain":
            # This may be a key, and a key can have more digits than a float holds.
            return f"TRY_CAST({quote(name)} AS DECIMAL(38, 9))"
        return column_sql(database, table, column)
    if column.is_plain_date and not values.is_temporal(stored_type):
        return f"make_timestamp({column_sql(database, table, column)})"
    return None


@contextmanager
def blamed_on(keyword: str, fix: str) -> Iterator[None]:
    """Report a DuckDB error within this block as the user's mistake in the option `keyword`."""
    try:
        yield
    except duckdb.Error as error:
        if "Cannot extract field" in str(error):
            fix = 'Put the whole name of a field in double quotes, as in "details.amount".'
        raise RelnetError(f"{option(keyword)} failed: {first_line(error)}. {fix}") from error


def one_expression(database: Database, text: str) -> str:
    """Parse the text by itself and write it out again, so that it is one expression and no more.

    It may not name a file, not even one that relnet itself has to read.
    """
    expression = str(duckdb.SQLExpression(text))
    for node in _nodes(_parse(database, expression)):
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"]["function_name"]
            is_allowed = name.lower() in HARMLESS_TABLE_FUNCTIONS
        elif node.get("type") == "BASE_TABLE":
            # DuckDB takes the name of a table that it does not know for that of a file.
            name = ".".join(filter(None, (node["schema_name"], node["table_name"])))
            is_allowed = "." not in name or name in database.tables
        else:
            continue
        if not is_allowed:
            raise RelnetError(
                f"The SQL {text} uses {name}, but may read only the rows of the database. "
                "Write the values that it needs into the SQL itself."
            )
    return expression


def with_zero_sums(database: Database, expression: str) -> str:
    """Return the expression with every sum wrapped in `coalesce(..., 0)`.

    SQL's sum of no rows is NULL, which would drop every customer who buys nothing.
    """
    template = _parse(database, "coalesce(NULL, 0)")
    (coalesce,) = template["statements"][0]["node"]["select_list"]
    tree = _wrap_sums(_parse(database, expression), coalesce)
    statement = _call(database, "json_deserialize_sql(?::JSON)", json.dumps(tree))
    return statement.removeprefix("SELECT ")


def _parse(database: Database, expression: str) -> Any:
    """Return DuckDB's syntax tree for a statement that selects the expression."""
    return json.loads(_call(database, "json_serialize_sql(?::VARCHAR)", f"SELECT {expression}"))


def _call(database: Database, function: str, argument: str) -> str:
    """Return the result of a SQL function call that has one placeholder."""
    (result,) = database.row(f"SELECT {function}", [argument])
    return result


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Yield every node of a syntax tree."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)


def _wrap_sums(node: Any, coalesce: dict[str, Any]) -> Any:
    """Copy a syntax tree, and make each sum the first argument of a copy of `coalesce`."""
    if isinstance(node, list):
        return [_wrap_sums(child, coalesce) for child in node]
    if not isinstance(node, dict):
        return node
    node = {name: _wrap_sums(child, coalesce) for name, child in node.items()}
    if node.get("class") == "FUNCTION" and node["function_name"].lower() in SUMMING_FUNCTIONS:
        _, zero = coalesce["children"]
        return coalesce | {"children": [node, zero]}
    return node
