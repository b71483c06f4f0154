"""What a database declares about itself, and the interface of every kind of source."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa

from relnet.errors import resolve_name

# SQLite and DuckDB give this name to the hidden column that numbers a table's rows.
ROWID = "rowid"


@dataclass(frozen=True)
class TypeFilter:
    """The rows for which a link holds: those whose type column has one of these values."""

    column: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class DateColumn:
    """A column of dates, and the format in which it is written."""

    name: str
    format: str


@dataclass(frozen=True)
class Versions:
    """How a link picks one of the parent's rows that share a key: the one in force on a date."""

    start: DateColumn
    end: DateColumn
    gap: int  # A version lasts this many microseconds beyond its end: a day if that is inclusive.
    at: DateColumn  # This is the child's date, or that of the row to which `via` leads from it.
    via: "Link | None" = None


@dataclass(frozen=True)
class Link:
    """A foreign key: `columns` of `table` name a row of `parent`."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    declared: bool = True
    of_type: TypeFilter | None = None
    versions: Versions | None = None

    @property
    def deciding_columns(self) -> tuple[str, ...]:
        """The other columns of `table` that have a say in which row the link names."""
        if self.of_type:
            return (self.of_type.column,)
        if self.versions:
            return self.versions.via.columns if self.versions.via else (self.versions.at.name,)
        return ()

    def __str__(self) -> str:
        columns = "+".join(self.columns)
        parent_columns = "+".join(self.parent_columns)
        text = f"{self.table}.{columns} -> {self.parent}.{parent_columns}"
        if self.of_type:
            text += f" where {self.of_type.column} is {' or '.join(self.of_type.values)}"
        if self.versions:
            dated = self.versions.via.parent if self.versions.via else self.table
            text += f" as of {dated}.{self.versions.at.name}"
        return text


@dataclass(frozen=True)
class Table:
    """A table or view, as the database declares it.

    Attributes:
        name: The name by which relnet knows it. See `short_names`.
        types: The declared type of each column, in the order of the columns.
        key: The columns of the primary key, if there is one.
        links: The foreign keys. Their names may be misspelled and their parent columns absent.
        is_view: Whether it is a view.
        has_rowid: Whether the hidden column `rowid` can be read.
        comment: The text in which relnet marks the tables that it wrote. SQLite keeps comments
            only inside the CREATE statement, so there it is that whole statement.
        schema: The schema that holds it.
    """

    name: str
    types: dict[str, str]
    key: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    is_view: bool = False
    has_rowid: bool = False
    comment: str = ""
    schema: str = "main"

    def column(self, wanted: str) -> str:
        """Return a column's name as it is stored, or fail and suggest the closest ones."""
        return resolve_name(wanted, self.types, f"Table {self.name} has no column")


class QualifiedName(NamedTuple):
    """The name of a table together with that of its schema."""

    schema: str
    table: str


def short_names(names: list[QualifiedName], default_schema: str) -> dict[QualifiedName, str]:
    """Name each table without its schema, unless another schema has a table of that name too."""
    name_counts = Counter(name.table.casefold() for name in names)
    shortened = {}
    for name in names:
        if name.schema == default_schema or name_counts[name.table.casefold()] == 1:
            shortened[name] = name.table
        else:
            shortened[name] = f"{name.schema}.{name.table}"
    return shortened


@dataclass(frozen=True)
class InPlace:
    """A query that numbers its own rows and is quick to run again, so that it needs no copy."""

    query: str
    row_count: int


# Rows come as Arrow batches, as the SQL of a relation that DuckDB can scan itself, or in place.
Relation: TypeAlias = pa.RecordBatchReader | str | InPlace
OnRelation = Callable[[Relation], None]


class Source(Protocol):
    """One consistent, read-only view of a database."""

    def catalog(self) -> list[Table]:
        """Describe every table and view."""

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass these columns of the table to `on_relation`, which must consume them at once.

        Rows are read only as they are consumed. A callback lets the source explain an error that
        comes up on the way, or start again with a second call.
        """

    def close(self) -> None:
        """Release the database."""


@runtime_checkable
class PartlyRead(Protocol):
    """A source that may hold things which are not read. `unread` gives the reason for each."""

    unread: dict[str, str]


class Sink(Protocol):
    """A database that can hold relnet's tables."""

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """Write the rows in one transaction, as `ownership.plan_write` decides.

        `target` is the table whose key the rows start with.
        """


@runtime_checkable
class ChecksWrites(Protocol):
    """A sink that has rules of its own about the names that can be written."""

    def check_write(self, name: str, append: bool) -> None:
        """Refuse, before there are any rows, a name that `write` would refuse."""
