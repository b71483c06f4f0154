"""What a database declares about itself, and the interface of every kind of source."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import pyarrow as pa

from relnet.errors import resolve_name

ROWID = "rowid"


@dataclass(frozen=True)
class Link:
    """A foreign key: `columns` of `table` name a row of `parent`."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    declared: bool = True

    def __str__(self) -> str:
        child, parent = "+".join(self.columns), "+".join(self.parent_columns)
        return f"{self.table}.{child} -> {self.parent}.{parent}"


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, str]  # declared type of each column
    key: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()  # as declared: names may be misspelled, parent columns absent
    is_view: bool = False
    has_rowid: bool = False
    remark: str = ""  # where relnet marks the tables that it wrote
    schema: str = "main"

    def column(self, wanted: str) -> str:
        return resolve_name(wanted, self.types, f"Table {self.name} has no column")


def short_names(places: list[tuple[str, str]], default_schema: str) -> dict[tuple[str, str], str]:
    """Name each (schema, table) by its table alone, unless another schema has that name too."""
    uses = Counter(table.casefold() for _, table in places)
    return {
        (schema, table): table
        if schema == default_schema or uses[table.casefold()] == 1
        else f"{schema}.{table}"
        for schema, table in places
    }


@dataclass(frozen=True)
class InPlace:
    """A query that numbers its own rows and is quick to run again, so that it needs no copy."""

    query: str
    rows: int


# Arrow batches, or the SQL of a relation that DuckDB can scan itself.
Relation: TypeAlias = pa.RecordBatchReader | str | InPlace
OnRelation = Callable[[Relation], None]


class Source(Protocol):
    """One consistent, read-only view of a database."""

    def catalog(self) -> list[Table]: ...

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None: ...

    def close(self) -> None: ...


class Sink(Protocol):
    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """`target` is the table whose key the rows start with."""
