"""The user's SQL, for --where and --forecast: checked, and run on columns as relnet reads them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from relnet.errors import RelnetError
from relnet.schema import values
from relnet.schema.columns import Column, column_sql, judge_column
from relnet.sources.database import Database
from relnet.sources.sql import first_line, quote


def typed_rows(database: Database, table: str, known: list[Column], expression: str) -> str:
    """A subquery in which the numbers and dates that `expression` names have their true types."""
    replaced, judged = [], {column.name.casefold(): column for column in known}
    for name in database.table(table).types:
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression, re.IGNORECASE):
            column, type_ = judged.get(name.casefold()), database.stored_type(table, name)
            is_input = column is not None and column.kind in ("number", "date")
            if column is None or not is_input:
                column = judge_column(database, table, name, trusted=True)
            read = column_sql(database, table, column)
            if column.kind == "number" and values.is_textual(type_):
                exact = f"TRY_CAST({quote(name)} AS DECIMAL(38, 9))"  # keys outgrow a float
                is_exact = not is_input and column.format == "plain"
                replaced.append(f"{exact if is_exact else read} AS {quote(name)}")
            elif column.kind == "date" and not values.is_temporal(type_):
                replaced.append(f"make_timestamp({read}) AS {quote(name)}")
    changes = f"REPLACE ({', '.join(replaced)})" if replaced else ""
    return f"(SELECT * {changes} FROM {quote(table)})"


@contextmanager
def blamed_on(flag: str, fix: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise RelnetError(f"{flag} failed: {first_line(error)}. {fix}") from error


def one_expression(text: str) -> str:
    """Parsed alone, so that it can be nothing more."""
    return str(duckdb.SQLExpression(text))


def with_zero_sums(database: Database, expression: str) -> str:
    """SQL's sum of no rows is NULL, which would drop every customer who buys nothing."""

    def parse(text: str) -> Any:
        query = "SELECT json_serialize_sql(?::VARCHAR)"
        return json.loads(database.workspace.execute(query, [f"SELECT {text}"]).fetchall()[0][0])

    (zero_if_null,) = parse("coalesce(NULL, 0)")["statements"][0]["node"]["select_list"]

    def rewrite(node: Any) -> Any:
        if isinstance(node, list):
            return [rewrite(part) for part in node]
        if not isinstance(node, dict):
            return node
        node = {name: rewrite(part) for name, part in node.items()}
        if node.get("class") == "FUNCTION" and node["function_name"].lower() in (
            "sum",
            "count_if",
            "countif",
        ):
            return zero_if_null | {"children": [node, zero_if_null["children"][1]]}
        return node

    tree = json.dumps(rewrite(parse(expression)))
    (text,) = database.workspace.execute("SELECT json_deserialize_sql(?::JSON)", [tree]).fetchall()[
        0
    ]
    return text.removeprefix("SELECT ")
