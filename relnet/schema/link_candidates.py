"""Propose links from the names of tables and columns, without reading any rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from relnet.schema import key_names, names
from relnet.schema.key_names import NameMatch
from relnet.sources.catalog import Link
from relnet.sources.database import Database

MAX_KEY_COLUMNS = 4

_NUMERIC_TYPE = re.compile("INT|REAL|DOUB|FLOA|NUM|DEC")


@dataclass(frozen=True)
class Candidate:
    """A link that names suggest, and that the values have yet to confirm."""

    link: Link
    match: NameMatch


class LinkCandidates:
    """An index of the tables by the words in their names, which proposes links among them.

    `columns` holds the columns that may be read, and `stated_keys` the primary keys, by table.
    """

    def __init__(
        self,
        database: Database,
        columns: dict[str, list[str]],
        stated_keys: dict[str, tuple[str, ...]],
    ) -> None:
        self._database = database
        self._columns = columns
        self._stated_keys = stated_keys
        self._possible_keys = {table: self._find_possible_keys(table) for table in columns}
        # Only tables that share a word are compared, or thousands of tables would take minutes.
        self._tables_by_word: dict[str, set[str]] = defaultdict(set)
        for table, keys in self._possible_keys.items():
            for name in (table, *keys):
                for word in _search_words(name) - key_names.GENERIC_WORDS:
                    self._tables_by_word[word].add(table)

    def possible_keys(self, table: str) -> list[str]:
        """Return the columns that could each be the table's whole key."""
        return self._possible_keys[table]

    def tables_named(self, name: str) -> list[str]:
        """Return the tables that a name such as `LineItem` stands for, the shortest name first."""
        tables = [table for table in self._columns if key_names.names_table(name, table)]
        return sorted(tables, key=lambda table: (len(table), table))

    def from_table(self, table: str, linked_columns: set[tuple[str, str]]) -> Iterator[Candidate]:
        """Propose links for those columns of a table that are not linked already."""
        unlinked = [name for name in self._columns[table] if (table, name) not in linked_columns]
        all_parents: set[str] = set()
        for column in unlinked:
            parents = self._tables_sharing_a_word(column)
            all_parents |= parents
            yield from self._from_column(table, column, sorted(parents | {table}))
        for parent in sorted(all_parents - {table}):
            link = self._composite_link(table, parent)
            if link and not set(link.columns).isdisjoint(unlinked):
                yield Candidate(link, NameMatch.SAME_KEY)

    def _find_possible_keys(self, table: str) -> list[str]:
        stated_key = self._stated_keys[table]
        if stated_key:
            return list(stated_key) if len(stated_key) == 1 else []
        columns = self._columns[table]
        return [
            column
            for column in columns
            if key_names.is_key_like(column)
            or column == columns[0]
            or key_names.terms(column) == ("name",)
        ]

    def _tables_sharing_a_word(self, column: str) -> set[str]:
        tables: set[str] = set()
        for word in _search_words(column):
            tables.update(self._tables_by_word.get(word, ()))
        return tables

    def _from_column(self, table: str, column: str, parents: list[str]) -> Iterator[Candidate]:
        # A column such as customer.customer_id names its own row, and refers to no other.
        if key_names.names_table(column, table) and key_names.is_key_like(column):
            return
        for parent in parents:
            for key in self._possible_keys[parent]:
                if parent == table and key == column:
                    continue
                match = key_names.name_match(column, table, parent, key)
                if match != NameMatch.NONE:
                    yield Candidate(Link(table, (column,), parent, (key,), declared=False), match)

    def _composite_link(self, table: str, parent: str) -> Link | None:
        """Link on those of the parent's key-like columns that the child has too.

        Unless the parent's key is stated, one of the columns must be named after the parent.
        """
        stated_key = self._stated_keys[parent]
        key_by_column: dict[str, str] = {}
        for key in stated_key or self._columns[parent]:
            column = self._renamed_key(table, parent, key)
            if column is None and (stated_key or self._may_be_part_of_key(parent, key)):
                column = self._same_named_column(table, key)
            if column is not None:
                key_by_column[column] = key

        columns = tuple(key_by_column)
        if not 2 <= len(columns) <= MAX_KEY_COLUMNS or len(columns) < len(stated_key):
            return None
        if not stated_key and not any(_mentions_table(column, parent) for column in columns):
            return None
        return Link(table, columns, parent, tuple(key_by_column.values()), declared=False)

    def _renamed_key(self, table: str, parent: str, key: str) -> str | None:
        """Return the child's column for a generic key, such as `province` for `province.name`."""
        if not key_names.is_generic(key):
            return None
        key_terms = key_names.terms(key)
        for column in self._columns[table]:
            fits_key = "name" in key_terms or key_names.terms(column)[-1] in key_terms
            if fits_key and key_names.names_table(column, parent):
                return column
        return None

    def _same_named_column(self, table: str, key: str) -> str | None:
        key_words = names.words(key)
        for column in self._columns[table]:
            if names.words(column) == key_words and not key_names.is_generic(column):
                return column
        return None

    def _may_be_part_of_key(self, table: str, column: str) -> bool:
        """Accept a key-like name, one that mentions its table, or text named after any table."""
        if key_names.is_key_like(column) or _mentions_table(column, table):
            return True
        if _NUMERIC_TYPE.search(self._database.tables[table].types[column]):
            return False
        similar_tables = self._tables_by_word.get(key_names.stem(column), ())
        return any(key_names.names_table(column, other) for other in similar_tables)


def _search_words(name: str) -> set[str]:
    return {*key_names.terms(name), key_names.stem(name)}


def _mentions_table(column: str, table: str) -> bool:
    return key_names.terms(table)[-1] in key_names.terms(column)
