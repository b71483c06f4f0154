"""A dict of pandas, Polars or Arrow tables as a database. DuckDB scans all three itself."""

from collections.abc import Mapping
from typing import Any

import duckdb

from relnet.errors import RelnetError, find_name
from relnet.sources.catalog import OnRelation, Table
from relnet.sources.sql import first_line, quote, quote_all


class Frames:
    """Tables in memory, each of which is registered with the workspace as a view."""

    def __init__(self, frames: Mapping[str, Any], workspace: duckdb.DuckDBPyConnection) -> None:
        self._tables: dict[str, Table] = {}
        for name, frame in frames.items():
            if other := find_name(name, self._tables):
                raise RelnetError(f"{other} and {name} are one table's name. Rename one.")
            self._tables[name] = _register(name, _with_index_as_columns(frame), workspace)

    def close(self) -> None:
        """Do nothing, because the views go with the workspace."""

    def catalog(self) -> list[Table]:
        """Describe every table. Frames declare no keys."""
        return list(self._tables.values())

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns as a query over the table's view."""
        on_relation(f"(SELECT {quote_all(columns)} FROM {quote(_view_name(table.name))})")


def _with_index_as_columns(frame: Any) -> Any:
    """Turn a named pandas index into columns. It holds the key as often as a column does."""
    if not hasattr(frame, "reset_index"):
        return frame
    index_names = {name for name in frame.index.names if name is not None}
    if index_names <= set(frame.columns):
        return frame
    return frame.reset_index()


def _register(name: str, frame: Any, workspace: duckdb.DuckDBPyConnection) -> Table:
    """Make the frame a view in the workspace, and describe it."""
    try:
        workspace.register(_view_name(name), frame)
        view = workspace.sql(f"FROM {quote(_view_name(name))}")
    except duckdb.Error as error:
        raise RelnetError(
            f"Cannot read the table {name}: {first_line(error)}. "
            "Give a pandas, Polars or Arrow table."
        ) from error
    types = {column: str(type_) for column, type_ in zip(view.columns, view.types, strict=True)}
    return Table(name, types)


def _view_name(table: str) -> str:
    return f"#frame {table}"
