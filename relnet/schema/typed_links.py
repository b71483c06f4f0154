"""Keys that point into several tables, with a type column beside them that says which.

Rails and Laravel store the name of a class there, and Django the id of a row that names a model.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from relnet.errors import find_name
from relnet.schema import key_names, values
from relnet.schema.link_candidates import LinkCandidates
from relnet.sources.catalog import Link, TypeFilter
from relnet.sources.database import Database
from relnet.sources.sql import quote

TYPE_WORDS = {"type", "kind", "class", "model", "table"}
# A column with more values than this names no tables.
MAX_TYPES = 1000
DJANGO_TYPES = "django_content_type"

_DJANGO_COLUMNS = ("id", "app_label", "model")
_DJANGO_TYPE_COLUMN = re.compile(r"(.*?)_?(?:content_type|ct)(?:_id)?", re.IGNORECASE)
# This parts a class from its modules, as in `Admin::User` and `App\Models\User`.
_NAMESPACE = re.compile(r"::|[\\.]")


class TypedLinks:
    """Proposes one link for each table that a type column names. It reads only type columns.

    `columns` holds the columns that may be read, by table.
    """

    def __init__(
        self, database: Database, columns: dict[str, list[str]], candidates: LinkCandidates
    ) -> None:
        self._database = database
        self._columns = columns
        self._candidates = candidates

    def proposals(
        self, stated: set[tuple[str, str]], named: set[tuple[str, str]]
    ) -> Iterator[Link]:
        """Propose the links of each key that has a type column.

        The (table, column) pairs in `stated` have a link, and those in `named` suggest a table.
        """
        for table, columns in self._columns.items():
            keys = [
                name
                for name in columns
                if key_names.terms(name)[-1] in key_names.KEY_WORDS
                and not key_names.is_key_of(name, table)
                and (table, name) not in stated
            ]
            spare_keys = [name for name in keys if (table, name) not in named]
            # To ignore a type column hides it from the network, and does not merge the types.
            for type_column in self._database.tables[table].types:
                yield from self._by_type_column(table, type_column, keys, spare_keys)

    def _by_type_column(
        self, table: str, type_column: str, keys: list[str], spare_keys: list[str]
    ) -> list[Link]:
        if column := self._django_key(type_column, keys):
            return list(self._links(table, column, type_column, self._django_models()))
        terms = key_names.terms(type_column)
        if TYPE_WORDS.isdisjoint(terms) or key_names.is_key_like(type_column):
            return []
        twins = [name for name in keys if key_names.terms(name)[:-1] == terms[:-1]]
        if len(twins or spare_keys) != 1:
            return []
        (column,) = twins or spare_keys
        links = list(self._links(table, column, type_column, self._classes(table, type_column)))
        # Where names do not pair the columns, as in `table_name` and `row_id`, one table is chance.
        return links if twins or len(links) > 1 else []

    def _django_key(self, type_column: str, keys: list[str]) -> str | None:
        match = _DJANGO_TYPE_COLUMN.fullmatch(type_column)
        if not match or DJANGO_TYPES not in self._database.tables:
            return None
        if not set(_DJANGO_COLUMNS) <= self._database.tables[DJANGO_TYPES].types.keys():
            return None
        for ending in ("object_id", "object_pk", "id"):
            name = f"{match[1]}_{ending}".removeprefix("_")
            if column := find_name(name, keys):
                return column
        return None

    def _django_models(self) -> dict[str, list[str]]:
        """Return the app and the model for which each content type stands."""
        self._database.load(DJANGO_TYPES, _DJANGO_COLUMNS)
        type_id = values.as_key("id", self._database.stored_type(DJANGO_TYPES, "id"))
        rows = self._database.rows(
            f"""SELECT {type_id}, [app_label::VARCHAR, model::VARCHAR] FROM {DJANGO_TYPES}
                WHERE COLUMNS(*) IS NOT NULL"""
        )
        return dict(rows)

    def _classes(self, table: str, type_column: str) -> dict[str, list[str]]:
        """Return the modules and the class that each value of a type column names."""
        self._database.load(table, [type_column])
        text = values.as_key(quote(type_column), self._database.stored_type(table, type_column))
        rows = self._database.rows(
            f"""SELECT DISTINCT {text} FROM (SELECT DISTINCT {quote(type_column)}
                FROM {quote(table)} LIMIT {MAX_TYPES + 1})"""
        )
        if len(rows) > MAX_TYPES:
            return {}
        return {name: _NAMESPACE.split(name) for (name,) in rows if name}

    def _links(
        self, table: str, column: str, type_column: str, names_by_type: dict[str, list[str]]
    ) -> Iterator[Link]:
        types_by_parent = defaultdict(list)
        for type_, name_parts in sorted(names_by_type.items()):
            if parent := self._table_named(name_parts):
                types_by_parent[parent].append(type_)
        for parent, types in types_by_parent.items():
            if key := self._key(parent):
                of_type = TypeFilter(type_column, tuple(types))
                yield Link(table, (column,), parent, (key,), declared=False, of_type=of_type)

    def _table_named(self, name_parts: list[str]) -> str | None:
        """Return the table that is named after a class with its modules, or with fewer of them."""
        for first in range(len(name_parts)):
            if tables := self._candidates.tables_named("_".join(name_parts[first:])):
                return tables[0]
        return None

    def _key(self, table: str) -> str | None:
        keys = self._candidates.possible_keys(table)
        for key in keys:
            if key_names.is_key_like(key) and key_names.is_key_of(key, table):
                return key
        return keys[0] if keys else None
