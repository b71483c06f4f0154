"""The schema of an open database. Tables are read and measured only when they are asked about."""

import re
from contextlib import suppress
from functools import cached_property, partial

from relnet.errors import RelnetError, find_name
from relnet.schema import names
from relnet.schema.columns import Column, judge_columns, suggests_date
from relnet.schema.declared import ignored_names, stated_links, table_settings
from relnet.schema.discovery import Discovery
from relnet.schema.links import LinkCounts, count_link
from relnet.schema.profile import count_distinct
from relnet.settings import Settings, as_list
from relnet.sources.catalog import ROWID, Link
from relnet.sources.database import Database
from relnet.sources.ownership import holds_predictions

DISCOVERED_HOPS = 5


class Schema:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.stated = table_settings(database, settings)
        self.ignored_tables, self.ignored_columns = ignored_names(
            database, as_list(settings.ignore)
        )
        self._stated_links = stated_links(database, settings, self.stated)
        self._named = {database.table(n).name for n in (settings.target, *settings.tables) if n}
        self._named |= {database.table(n).name for k in settings.links for n in (k.table, k.parent)}
        self._named |= {name for name in database.tables if find_name(name, [settings.over or ""])}
        self._target = database.table(settings.target).name if settings.target else None
        self._reach = max(DISCOVERED_HOPS, settings.depth or 0)
        self._columns: dict[str, dict[str, Column]] = {}
        self._counts: dict[Link, LinkCounts] = {}
        self._keys: dict[str, tuple[str, ...]] = {}

    @cached_property
    def links(self) -> list[Link]:
        """Stated and inferred, in an order that does not depend on how the database lists them."""
        inferred = self._discovery.links(self._stated_links, self._target, self._reach)
        return sorted(self._stated_links + inferred, key=lambda k: (k.table, k.parent, k.columns))

    def doubtful_links(self) -> list[Link]:
        return self._discovery.doubtful(self.links)

    @cached_property
    def _discovery(self) -> Discovery:
        columns = {
            name: [
                c
                for c, type_ in table.types.items()
                if type_ != "BLOB" and (name, c) not in self.ignored_columns
            ]
            for name, table in self.database.tables.items()
            if not self.exclusion(name)
        }
        keys = {name: tuple(as_list(stated.key)) for name, stated in self.stated.items()}
        return Discovery(self.database, columns, keys, self.load)

    def exclusion(self, name: str) -> str | None:
        """Why a table is never an input, where its declaration already tells."""
        table = self.database.tables[name]
        if name in self.ignored_tables:
            return "ignored"
        if holds_predictions(table):
            return "holds relnet's predictions"
        if table.is_view and name not in self._named:
            return "a view that the settings do not name"
        return None

    def load(self, name: str) -> None:
        table = self.database.tables[name]
        needed = set(as_list(self.stated[name].key))
        for link in self._stated_links:
            needed.update(
                link.columns * (link.table == name), link.parent_columns * (link.parent == name)
            )
        needed |= {
            column
            for column, type_ in table.types.items()
            # Options such as --where may name any column of the target.
            if name == self._target or (self._is_read(name, column) and type_ != "BLOB")
        }
        if name == self._target and not self.stated[name].key and table.has_rowid:
            needed.add(ROWID)
        self.database.load(name, needed)

    def link_columns(self, name: str) -> set[str]:
        return {column for link in self.links if link.table == name for column in link.columns}

    def key(self, name: str) -> tuple[str, ...]:
        """The stated key, else what links refer to, else a unique column named like a key."""
        if name not in self._keys:
            self._keys[name] = tuple(as_list(self.stated[name].key)) or self._likely_key(name)
        return self._keys[name]

    def attributes(self, name: str) -> list[str]:
        """Columns that say something about a row, rather than name it or another row."""
        key = self.key(name)
        naming = self.link_columns(name) | {*(key if len(key) == 1 else ())}
        naming |= {
            k.parent_columns[0] for k in self.links if k.parent == name and len(k.columns) == 1
        }
        return [column for column in self.database.tables[name].types if column not in naming]

    def columns(self, name: str) -> dict[str, Column]:
        """The attributes that are read, with their kinds."""
        if name not in self._columns:
            self.load(name)
            table, key = self.database.tables[name], self.key(name)
            wanted = [c for c in self.attributes(name) if self._is_read(name, c)]
            readable = [column for column in wanted if table.types[column] != "BLOB"]
            probed = [
                c
                for c in readable
                if (name, c) in self.ignored_columns and not self.may_date(name, c)
            ]
            judge = partial(
                judge_columns, self.database, name, stated=dict(self.stated[name].kinds)
            )
            judged = judge(
                [c for c in readable if c not in probed], trusted=key if len(key) > 1 else ()
            )
            for column in probed:
                with suppress(RelnetError):  # --ignore is a fair answer to an ambiguous column
                    judged |= judge([column])
            self._columns[name] = {c: judged.get(c, Column(c, "unsupported")) for c in wanted}
        return self._columns[name]

    def split_column(self, name: str) -> str | None:
        return next((c.name for c in self.columns(name).values() if c.kind == "split"), None)

    def may_date(self, name: str, column: str) -> bool:
        return suggests_date(self.database.tables[name], column) or column == self.stated[name].time

    def counts(self, link: Link) -> LinkCounts:
        if link not in self._counts:
            self.load(link.table)
            self.load(link.parent)
            self._counts[link] = count_link(self.database, link)
        return self._counts[link]

    def is_junction(self, name: str) -> bool:
        """A table that exists to connect two others, and says little of its own."""
        key = self.key(name)
        keyed_by_links = len(key) > 1 and set(key) <= self.link_columns(name)
        links = sum(link.table == name for link in self.links)
        is_referenced = any(link.parent == name for link in self.links)
        is_bare = len(self.attributes(name)) <= 1 and not is_referenced
        return (links >= 2 and keyed_by_links) or (links == 2 and is_bare)

    def _is_read(self, name: str, column: str) -> bool:
        """Ignoring a column must not hide that its table holds labels, or when a row was made."""
        is_text = re.search("CHAR|TEXT|^$", self.database.tables[name].types[column], re.IGNORECASE)
        guards = self.may_date(name, column) or bool(is_text and not names.names_prose(column))
        return guards or (name, column) not in self.ignored_columns

    def _likely_key(self, name: str) -> tuple[str, ...]:
        self.load(name)
        candidates = [link.parent_columns for link in self.links if link.parent == name]
        candidates += [
            (column,)
            for column in self.database.tables[name].types
            if names.words(column)[-1] in names.ID_WORDS
            and (name, column) not in self.ignored_columns
        ]
        # Failing those: a junction's links, or a link and a line number.
        if linking := tuple(
            c for c in self.database.tables[name].types if c in self.link_columns(name)
        ):
            numbers = [
                c
                for c in self.database.tables[name].types
                if names.names_a_numbering(c) and self._is_read(name, c)
            ]
            candidates += [linking, *((*linking, c) for c in numbers if c not in linking)]
        rows = self.database.row_count(name)
        unique = (c for c in candidates if count_distinct(self.database, name, c) == rows)
        return next(unique, ())
