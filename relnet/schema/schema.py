"""The schema of an open database. Tables are read and measured only when they are asked about."""

import re
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from relnet.errors import RelnetError, find_name
from relnet.schema import key_names, names
from relnet.schema.columns import Column, judge_columns
from relnet.schema.date_formats import suggests_date
from relnet.schema.date_parts import names_a_part
from relnet.schema.day_counts import with_day_counts
from relnet.schema.declared import selected_names, stated_links, table_settings
from relnet.schema.discovery import Discovery
from relnet.schema.links import LinkCounts, count_link
from relnet.schema.near_links import MAX_SHARE_MISSPELLED, check_spelling
from relnet.schema.profile import count_distinct
from relnet.schema.row_numbers import find_saved_indexes
from relnet.schema.unpacking import Unpacking, may_hold_objects
from relnet.settings import Settings, as_list
from relnet.sources.catalog import ROWID, Link
from relnet.sources.database import Database
from relnet.sources.ownership import holds_predictions

# Undeclared links are sought this far from the target, unless the depth asks for more.
DISCOVERED_HOPS = 5

# A column with no declared type may hold text too, and so may the fields of an object.
_TEXT_TYPE = re.compile("CHAR|TEXT|JSON|STRUCT|MAP|^$", re.IGNORECASE)


class Schema:
    """The keys, links and column kinds of a database, as stated or else as inferred."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self._unpacking = Unpacking(database, settings)
        self.stated = with_day_counts(database, settings, table_settings(database, settings))
        self._settings = settings
        self.row_numbers: set[tuple[str, str]] = set()
        self._select_names()
        self._stated_links = stated_links(database, settings, self.stated)
        self._named_tables = _tables_named_in(settings, database)
        self._target = database.table(settings.target).name if settings.target else None
        self._label = settings.label or ""
        self._discovered_hops = max(DISCOVERED_HOPS, settings.depth or 0)
        self._columns: dict[str, dict[str, Column]] = {}
        self._counts: dict[Link, LinkCounts] = {}
        self._loaded: set[str] = set()
        self._keys: dict[str, tuple[str, ...]] = {}
        self._checked_links: set[Link] = set()
        self._cutoff = settings.time
        in_use = [table for name, table in database.tables.items() if not self.exclusion(name)]
        indexes = find_saved_indexes(database, in_use, self._has_stated_role, self.load)
        self.row_numbers = indexes.row_numbers
        self._select_names()
        self._stated_links += indexes.links

    @cached_property
    def links(self) -> list[Link]:
        """Return the stated and inferred links, sorted so that the database's order is no input."""
        links = self._discovery.links(
            self._stated_links, self._target, self._label, self._discovered_hops
        )
        for link in links:
            if link.versions and not self.stated[link.parent].time:
                # A version is known from its start, however evenly the versions divide time.
                start = link.versions.start.name
                self.stated[link.parent] = replace(self.stated[link.parent], time=start)
        return sorted(links, key=lambda link: (link.table, link.parent, link.columns))

    def unconfirmed_links(self, name: str) -> list[Link]:
        """Return the links to or from a table that were likely, and that do not hold."""
        taken = self.links
        touching = [
            link for link in self._discovery.unconfirmed if name in (link.table, link.parent)
        ]
        return [
            link
            for link in touching
            if link not in taken
            and not any(self.is_label(link.table, column) for column in link.columns)
            and not any(self._is_ignored(link.table, column) for column in link.columns)
        ]

    def check_link(self, link: Link) -> None:
        """Fail if a fault in the data cuts a link that a task reaches, or many of its rows."""
        if link in self._checked_links:
            return
        if link not in self.links:
            self._discovery.check_unconfirmed(link)
        elif self.counts(link).unlinked_share > MAX_SHARE_MISSPELLED:
            check_spelling(self.database, link)
        self._checked_links.add(link)

    def version_endings(self, name: str) -> list[str]:
        """Return the columns of a table of versions that are written when a version ends."""
        for link in self.links:
            if link.parent == name and link.versions:
                return self._discovery.versions.later_columns(link)
        return []

    def is_target(self, name: str) -> bool:
        """Tell whether the task's examples are rows of this table."""
        return name == self._target

    def doubtful_links(self) -> list[Link]:
        """Return the links that only values suggest. They are not used until they are stated."""
        return self._discovery.doubtful(self.links)

    def exclusion(self, name: str) -> str | None:
        """Return why a table is never an input, where its declaration already tells."""
        table = self.database.tables[name]
        if name in self.ignored_tables:
            return "ignored"
        if holds_predictions(table):
            return "holds relnet's predictions"
        if table.is_view and name not in self._named_tables:
            return "a view that the settings do not name"
        return None

    def is_kept(self, table: str, column: str | None = None) -> bool:
        """Tell whether the user vouches for a column, or for a whole table, with `keep`."""
        return table in self._kept.tables or (table, column) in self._kept.columns

    def is_label(self, table: str, column: str) -> bool:
        """Tell whether a column is the one to predict."""
        return table == self._target and column.casefold() == self._label.casefold()

    def load(self, name: str) -> None:
        """Make the columns that are needed from a table readable in the workspace."""
        if name in self._loaded:
            return
        table = self.database.tables[name]
        stated_key = self._stated_key(name)
        needed = set(stated_key)
        for link in self._stated_links:
            if link.table == name:
                needed.update(link.columns)
            if link.parent == name:
                needed.update(link.parent_columns)
        if name == self._target:
            # Options such as `where` may name any column of the target.
            needed.update(table.types)
            if not stated_key and table.has_rowid:
                needed.add(ROWID)
        else:
            for column in table.types:
                if not self._is_opaque(name, column) and self._is_read(name, column):
                    needed.add(column)
        self.database.load(name, needed)
        loaded = [column for column in table.types if column in needed]
        if self._unpacking.unpack(name, loaded):
            self._select_names()
        self._loaded.add(name)

    def link_columns(self, name: str) -> set[str]:
        """Return the columns of a table that refer to other rows."""
        return {column for link in self.links if link.table == name for column in link.columns}

    def key(self, name: str) -> tuple[str, ...]:
        """Return the stated key, else what links refer to, else a unique column named like a key.

        The result is empty if the table has no key.
        """
        if name not in self._keys:
            self._keys[name] = self._stated_key(name) or self._infer_key(name)
        return self._keys[name]

    def attributes(self, name: str) -> list[str]:
        """Return the columns that describe a row, rather than identify it or another row."""
        key = self.key(name)
        identifying = self.link_columns(name)
        if len(key) == 1:
            identifying.update(key)
        for link in self.links:
            if link.parent == name and len(link.parent_columns) == 1:
                identifying.update(link.parent_columns)
        return [column for column in self.database.tables[name].types if column not in identifying]

    def columns(self, name: str) -> dict[str, Column]:
        """Return the attributes of a table that are read, with their kinds."""
        if name not in self._columns:
            self._columns[name] = self._judge_attributes(name)
        return self._columns[name]

    def split_column(self, name: str) -> str | None:
        """Return the column that assigns a table's rows to train and test, if it has one."""
        for column in self.columns(name).values():
            if column.kind == "split":
                return column.name
        return None

    def may_date(self, name: str, column: str) -> bool:
        """Tell whether a column's name, its type or the settings suggest that it dates its row."""
        is_suggested = suggests_date(self.database.tables[name], column) or names_a_part(column)
        return is_suggested or column == self.stated[name].time

    def counts(self, link: Link) -> LinkCounts:
        """Return how many rows a link connects, loading its tables if need be."""
        if link not in self._counts:
            self.load(link.table)
            self.load(link.parent)
            self._counts[link] = count_link(self.database, link)
        return self._counts[link]

    def is_junction(self, name: str) -> bool:
        """Tell whether a table exists to connect others, and says little of its own."""
        key = self.key(name)
        n_links = len({link.columns for link in self.links if link.table == name})
        is_keyed_by_links = len(key) > 1 and set(key) <= self.link_columns(name)
        if n_links >= 2 and is_keyed_by_links:
            return True
        is_referenced = any(link.parent == name for link in self.links)
        return n_links == 2 and len(self.attributes(name)) <= 1 and not is_referenced

    @cached_property
    def _discovery(self) -> Discovery:
        # A table that is read now offers its fields as links too. Without declared links, all are.
        declares_links = any(table.links for table in self.database.tables.values())
        for name, table in list(self.database.tables.items()):
            if (not declares_links or may_hold_objects(table)) and not self.exclusion(name):
                with suppress(RelnetError):
                    self.load(name)
        columns = {}
        for name, table in self.database.tables.items():
            if not self.exclusion(name):
                columns[name] = [
                    column
                    for column in table.types
                    if not self._is_opaque(name, column) and not self._is_ignored(name, column)
                ]
        stated = dict(self.stated)
        if self._target and self._cutoff:
            # An example's version is the one in force at its cutoff.
            wanted = self._cutoff.removeprefix(f"{self._target}.")
            if cutoff := find_name(wanted, self.database.tables[self._target].types):
                stated[self._target] = replace(stated[self._target], time=cutoff)
        return Discovery(self.database, columns, stated, self.load)

    def _is_opaque(self, name: str, column: str) -> bool:
        """Tell whether a column holds bytes that are no key, and that may be large."""
        if self.database.tables[name].types[column] != "BLOB" or key_names.is_key_like(column):
            return False
        return not any(key_names.names_table(column, table) for table in self.database.tables)

    def _select_names(self) -> None:
        """Resolve `ignore` and `keep`, which also cover the fields that are known so far."""
        ignored = selected_names(self.database, "ignore", as_list(self._settings.ignore))
        kept = selected_names(self.database, "keep", as_list(self._settings.keep))
        self.ignored_tables = ignored.tables
        self.ignored_columns = self._unpacking.with_fields(ignored.columns) | self.row_numbers
        self._kept = kept._replace(columns=self._unpacking.with_fields(kept.columns))

    def _stated_key(self, name: str) -> tuple[str, ...]:
        return tuple(as_list(self.stated[name].key))

    def _has_stated_role(self, name: str, column: str) -> bool:
        """Tell whether the database or the settings already say what a column is for."""
        stated = self.stated[name]
        columns = {*self._stated_key(name), *stated.kinds, stated.time}
        for link in self._stated_links:
            columns.update(link.columns if link.table == name else ())
            columns.update(link.parent_columns if link.parent == name else ())
        is_chosen = self.is_label(name, column) or (name, column) in self._kept.columns
        return column in columns or is_chosen or self._is_ignored(name, column)

    def _is_ignored(self, name: str, column: str) -> bool:
        return (name, column) in self.ignored_columns

    def _is_read(self, name: str, column: str) -> bool:
        """Tell whether a column's values are looked at, as those of some ignored columns are.

        Ignoring a column must not hide when a row was made, or that its table holds labels.
        """
        if not self._is_ignored(name, column) or self.may_date(name, column):
            return True
        is_text = bool(_TEXT_TYPE.search(self.database.tables[name].types[column]))
        return is_text and not names.names_prose(column)

    def _judge_attributes(self, name: str) -> dict[str, Column]:
        self.load(name)
        key = self.key(name)
        attributes = [column for column in self.attributes(name) if self._is_read(name, column)]
        objects = self._unpacking.of(name)
        required = []
        optional = []  # These are read only in case one is a split column.
        for column in attributes:
            if self.database.tables[name].types[column] == "BLOB" or column in objects:
                continue
            if self._is_ignored(name, column) and not self.may_date(name, column):
                optional.append(column)
            else:
                required.append(column)

        stated_kinds: dict[str, str] = dict(self.stated[name].kinds)
        trusted = key if len(key) > 1 else ()
        # The label is judged alone, so that it never becomes a part of a date among the inputs.
        labels = [column for column in required if self.is_label(name, column)]
        inputs = [column for column in required if column not in labels]
        judged = judge_columns(self.database, name, inputs, stated_kinds, trusted)
        judged |= judge_columns(self.database, name, labels, stated_kinds, trusted)
        judged |= {column: Column(column, entry.kind) for column, entry in objects.items()}
        for column in optional:
            # Ignoring a column is a fair answer to the error that it is ambiguous.
            with suppress(RelnetError):
                judged |= judge_columns(self.database, name, [column], stated_kinds)
        return {column: judged.get(column, Column(column, "unsupported")) for column in attributes}

    def _infer_key(self, name: str) -> tuple[str, ...]:
        self.load(name)
        for key in self._possible_keys(name):
            if count_distinct(self.database, name, key) == self.database.row_count(name):
                return key
        return ()

    def _possible_keys(self, name: str) -> list[tuple[str, ...]]:
        """Return what could be the key of a table that states none, the likeliest first."""
        columns = self.database.tables[name].types
        keys = [link.parent_columns for link in self.links if link.parent == name]
        for link in self.links:
            if link.parent == name and link.versions:
                keys.append((*link.parent_columns, link.versions.start.name))
        for column in columns:
            if names.words(column)[-1] in names.ID_WORDS and not self._is_ignored(name, column):
                keys.append((column,))

        # Failing those, the key may be a junction's links, or a link and a line number.
        link_columns = self.link_columns(name)
        if link_columns:
            all_links = tuple(column for column in columns if column in link_columns)
            keys.append(all_links)
            for column in columns:
                is_line_number = column not in link_columns and names.names_a_numbering(column)
                if is_line_number and self._is_read(name, column):
                    keys.append((*all_links, column))
        return keys


def _tables_named_in(settings: Settings, database: Database) -> set[str]:
    """Return the stored names of the tables that the settings mention."""
    mentioned = [settings.target, *settings.tables]
    for link in settings.links:
        mentioned += [link.table, link.parent]
    tables = {database.table(name).name for name in mentioned if name}
    # `over` may be a path, so it is no error if it names no table.
    tables.update(name for name in database.tables if find_name(name, [settings.over or ""]))
    return tables
