"""A dict of pandas, Polars or Arrow tables as a database. DuckDB reads all three in place."""

from collections.abc import Mapping
from typing import Any

import duckdb

from relnet.errors import RelnetError, find_name
from relnet.sources.catalog import OnRelation, Table
from relnet.sources.sql import first_line, quote, quote_all


class Frames:
    def __init__(self, frames: Mapping[str, Any], workspace: duckdb.DuckDBPyConnection) -> None:
        self._tables: dict[str, Table] = {}
        for name, frame in frames.items():
            if other := find_name(name, self._tables):
                raise RelnetError(f"{other} and {name} are one table's name. Rename one.")
            # pandas keeps a key in the index as often as in a column.
            if hasattr(frame, "reset_index") and {*frame.index.names} - {None, *frame.columns}:
                frame = frame.reset_index()
            try:
                workspace.register(_view(name), frame)
                relation = workspace.sql(f"FROM {quote(_view(name))}")
            except duckdb.Error as error:
                raise RelnetError(
                    f"Cannot read the table {name}: {first_line(error)}. "
                    "Give a pandas, Polars or Arrow table."
                ) from error
            types = dict(zip(relation.columns, map(str, relation.types), strict=True))
            self._tables[name] = Table(name, types)

    def close(self) -> None:
        pass

    def catalog(self) -> list[Table]:
        return list(self._tables.values())

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        keep(f"(SELECT {quote_all(columns)} FROM {quote(_view(table.name))})")


def _view(name: str) -> str:
    return f"#frame {name}"
