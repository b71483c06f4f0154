"""Which columns of a database have been unpacked into fields, and which are left whole."""

import re

from relnet.schema import names
from relnet.schema.fields import Unpacked, column_of_field, unpack
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Table
from relnet.sources.database import Database

_OBJECT_TYPE = re.compile("JSON|STRUCT|MAP", re.IGNORECASE)
_OBJECT_WORDS = {
    "attributes",
    "data",
    "details",
    "json",
    "meta",
    "metadata",
    "payload",
    "properties",
}


class Unpacking:
    """Unpacks each column once, so that later stages find its fields among the table's columns.

    The fields that the settings name exist from the start, and all others once they are asked for.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._unpacked: dict[str, dict[str, Unpacked]] = {name: {} for name in database.tables}
        # The label, and a column whose kind is stated, are read as they are.
        self._settled: set[tuple[str, str]] = {
            (database.table(name).name, column.casefold())
            for name, setting in settings.tables.items()
            for column in setting.kinds
        }
        if settings.target and settings.label:
            self._settled.add((database.table(settings.target).name, settings.label.casefold()))
        for table, name in _named_columns(database, settings):
            if column := column_of_field(name, database.tables[table].types):
                database.load(table, [column])
                self.unpack(table, [column])

    def unpack(self, table: str, columns: list[str]) -> bool:
        """Unpack those of these loaded columns that hold objects, and tell whether any is new."""
        unseen = [column for column in columns if (table, column.casefold()) not in self._settled]
        unpacked = unpack(self._database, table, unseen)
        self._unpacked[table] |= unpacked
        fields = [field for entry in unpacked.values() for field in entry.fields]
        self._settled.update((table, column.casefold()) for column in unseen + fields)
        return bool(unpacked)

    def of(self, table: str) -> dict[str, Unpacked]:
        """Return the unpacked columns of a table."""
        return self._unpacked[table]

    def with_fields(self, columns: set[tuple[str, str]]) -> set[tuple[str, str]]:
        """Return these (table, column) pairs, together with the fields of the unpacked ones."""
        return columns | {
            (table, field)
            for table, column in columns
            if column in self._unpacked[table]
            for field in self._unpacked[table][column].fields
        }


def may_hold_objects(table: Table) -> bool:
    """Tell, without reading a table, whether the type or the name of a column suggests objects."""
    return any(
        _OBJECT_TYPE.match(type_) or names.words(column)[-1] in _OBJECT_WORDS
        for column, type_ in table.types.items()
    )


def _named_columns(database: Database, settings: Settings) -> list[tuple[str, str]]:
    """Return the columns that the settings name, each after the stored name of its table."""
    named = []
    if settings.target:
        of_target = (settings.label, settings.group, settings.time)
        named += [(settings.target, name) for name in of_target if name]
    for table, setting in settings.tables.items():
        columns = [*as_list(setting.key), *setting.kinds, *as_list(setting.known_in_advance)]
        named += [(table, name) for name in (*columns, setting.time) if name]
    for link in settings.links:
        named += [(link.table, name) for name in as_list(link.columns)]
        named += [(link.parent, name) for name in as_list(link.parent_columns)]
    for full_name in (*as_list(settings.ignore), *as_list(settings.keep), settings.time or ""):
        for table in database.tables:
            if full_name.casefold().startswith(f"{table}.".casefold()):
                named.append((table, full_name[len(table) + 1 :]))
    return [(database.table(table).name, name) for table, name in named]
