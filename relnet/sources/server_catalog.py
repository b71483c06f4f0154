"""What a server holds, and the names under which relnet knows its tables and columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from relnet.errors import RelnetError, find_name, listing, option
from relnet.sources.catalog import Link, QualifiedName, Table, short_names
from relnet.sources.ownership import holds_predictions
from relnet.sources.server_types import ServerType, catalog_type

Key = TypeVar("Key")


class ForeignKey(NamedTuple):
    """A foreign key, in the server's names."""

    columns: tuple[str, ...]
    parent: QualifiedName
    parent_columns: tuple[str, ...]


@dataclass
class ServerTable:
    """A table or view, in the server's names and types."""

    name: QualifiedName
    columns: dict[str, ServerType] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    is_view: bool = False
    comment: str = ""
    forbidden_columns: list[str] = field(default_factory=list)

    def column_names(self) -> dict[str, str]:
        """Return relnet's name for each column that can be read."""
        names = _distinct_names({column: column for column in self.columns})
        return {column: names[column] for column in self.columns if self.can_read([column])}

    def declaration(self) -> Table:
        """Describe the table in the server's names, as the rules of ownership need it."""
        types = {column: catalog_type(type_) for column, type_ in self.columns.items()}
        return Table(self.name.table, types, is_view=self.is_view, comment=self.comment)

    def can_read(self, columns: Iterable[str]) -> bool:
        """Tell whether the role may read all of these columns."""
        return all(name in self.columns and name not in self.forbidden_columns for name in columns)


@dataclass
class Contents:
    """The tables of a server. `left_out` gives the reason for each one that is not read."""

    current_schema: str
    schemas: list[str]
    tables: dict[QualifiedName, ServerTable]
    left_out: dict[QualifiedName, str] = field(default_factory=dict)


class ServerCatalog:
    """The contents of a server, under names that stay apart when letter case is ignored."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._names = _distinct_names(_table_names(contents))
        self._readable = {
            name: table for name, table in contents.tables.items() if name not in contents.left_out
        }
        self.by_name = {self._names[name]: table for name, table in self._readable.items()}

    def tables(self) -> list[Table]:
        """Describe the tables that are read."""
        return [self._describe(table) for table in self._readable.values()]

    def unread(self) -> dict[str, str]:
        """Return the reason for each table and column that is not read."""
        unread = {self._names[name]: reason for name, reason in self._contents.left_out.items()}
        for name, table in self.by_name.items():
            for column in table.forbidden_columns:
                unread[f"{name}.{column}"] = "the role may not read this column"
        return unread

    def destination(self, wanted: str) -> QualifiedName:
        """Return the table that a write means. A name without a schema is in the current one."""
        schema, table = self._contents.current_schema, wanted
        if "." in wanted and QualifiedName(schema, wanted) not in self._contents.tables:
            prefix, table = (part.strip('"') for part in wanted.split(".", 1))
            schema = find_name(prefix, self._contents.schemas) or ""
        if not schema:
            raise RelnetError(
                f"There is no schema to hold '{wanted}'. Give {option('into', 'SCHEMA.TABLE')} "
                f"with one of: {listing(self._contents.schemas)}."
            )
        neighbours = [name.table for name in self._contents.tables if name.schema == schema]
        name = QualifiedName(schema, find_name(table, neighbours) or table.strip('"'))
        if name in self._contents.left_out:
            raise RelnetError(
                f"{schema}.{name.table} exists and is left as it is: "
                f"{self._contents.left_out[name]}. Give {option('into')} a new name."
            )
        namesake = self.by_name.get(find_name(wanted, self.by_name) or "")
        is_new = name not in self._contents.tables
        if is_new and namesake and not holds_predictions(namesake.declaration()):
            # On a search path, the new table would hide the other one from the user's queries.
            raise RelnetError(
                f"{'.'.join(namesake.name)} exists and relnet did not write it. Give "
                f"{option('into')} a new name, or say {option('into', '.'.join(name))}."
            )
        return name

    def get(self, name: QualifiedName) -> ServerTable | None:
        """Return the table of this name, if there is one that is read."""
        return self._readable.get(name)

    def _describe(self, table: ServerTable) -> Table:
        name = self._names[table.name]
        columns = table.column_names()
        links = []
        for key in dict.fromkeys(table.foreign_keys):
            parent = self.get(key.parent)
            if parent and parent.can_read(key.parent_columns) and table.can_read(key.columns):
                parent_columns = parent.column_names()
                links.append(
                    Link(
                        name,
                        tuple(columns[column] for column in key.columns),
                        self._names[key.parent],
                        tuple(parent_columns[column] for column in key.parent_columns),
                    )
                )
        return Table(
            name,
            types={known: catalog_type(table.columns[stored]) for stored, known in columns.items()},
            key=tuple(columns[column] for column in table.key) if table.can_read(table.key) else (),
            links=tuple(links),
            is_view=table.is_view,
            comment=table.comment,
            schema=table.name.schema,
        )


def _table_names(contents: Contents) -> dict[QualifiedName, str]:
    """Name all tables, even those left out, or one in another schema would pass for them.

    A table of predictions takes no name from the user's tables, which models know by name.
    """
    names = short_names(sorted(contents.tables), contents.current_schema)
    inputs = [name for name in names if not holds_predictions(contents.tables[name].declaration())]
    input_names = short_names(inputs, contents.current_schema)
    taken = {name.casefold() for name in input_names.values()}
    for name in names.keys() - input_names.keys():
        if names[name].casefold() in taken:
            names[name] = f"{name.schema}.{name.table}"
    return names | input_names


def _distinct_names(names: dict[Key, str]) -> dict[Key, str]:
    """Put names in quotes where only letter case, which DuckDB ignores, would tell them apart.

    The name in lower case stays bare, as it does in the server's SQL: orders and "Orders".
    """
    distinct = {}
    taken = set()
    for key in sorted(names, key=names.__getitem__, reverse=True):
        name = names[key]
        while name.casefold() in taken:
            name = f'"{name}"'
        taken.add(name.casefold())
        distinct[key] = name
    return distinct
