"""Find the links that a database does not declare.

Small integers contain each other, so values alone prove little: a number needs a matching name
too. Only repeating text is accepted on its values.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from relnet.schema import names, naming, values
from relnet.schema.links import grouped_by_key, key_pairs
from relnet.schema.profile import count_distinct, profile_numbers
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote

NAMED_SHARE, UNNAMED_SHARE = 0.8, 0.95  # of a column's values that the parent must hold
FEWEST_UNNAMED_VALUES = 5
WIDEST_KEY = 4


class Discovery:
    def __init__(
        self,
        database: Database,
        columns: dict[str, list[str]],
        keys: dict[str, tuple[str, ...]],
        load: Callable[[str], None],
    ) -> None:
        """`columns` are those that may be read, and `keys` the stated primary keys, by table."""
        self._database, self._columns, self._keys, self._load = database, columns, keys, load
        self._distinct = cache(self._count_distinct)
        self._is_wordy, self._range = cache(self._find_wordy), cache(self._find_range)
        self._single_keys = {table: self._key_candidates(table) for table in columns}
        # Only tables that share a word are compared, or thousands of tables would take minutes.
        self._by_word: dict[str, set[str]] = {}
        for table, keys_ in self._single_keys.items():
            for name in (table, *keys_):
                for word in {*naming.terms(name), naming.stem(name)} - naming.GENERIC:
                    self._by_word.setdefault(word, set()).add(table)

    def links(self, stated: list[Link], start: str | None, hops: int) -> list[Link]:
        """Among the tables within `hops` of `start`, or among all."""
        taken = {(link.table, column) for link in stated for column in link.columns}
        named = [c for table in self._columns for c in self._named(table, taken)]
        near = (
            _within([*stated, *(link for _, link in named)], start, hops)
            if start
            else self._columns
        )
        best: dict[tuple[str, tuple[str, ...]], tuple[tuple[int, ...], Link]] = {}
        for score, link in sorted(named, key=lambda found: -found[0]):
            place = link.table, link.columns
            if (
                link.table in near
                and score >= best.get(place, ((0,),))[0][0]
                and self._holds(link, NAMED_SHARE)
            ):
                rank = (score, *self._standing(link.parent, link.parent_columns))
                best[place] = max(
                    best.get(place, (rank, link)), (rank, link), key=lambda found: found[0]
                )
        found = [link for _, link in best.values()]
        # A part of a composite link needs no link of its own: the parent leads on.
        parts = {(k.table, column) for k in found if len(k.columns) > 1 for column in k.columns}
        found = [k for k in found if len(k.columns) > 1 or (k.table, k.columns[0]) not in parts]
        if not any(table.links for table in self._database.tables.values()):
            taken |= {(link.table, column) for link in found for column in link.columns}
            found += self._unnamed(taken, found + stated, self._is_repeating_text)
        return found

    def doubtful(self, links: list[Link]) -> list[Link]:
        """Columns whose values fit a key, though no name says so: `father`, `ReportsTo`."""
        taken = {(link.table, column) for link in links for column in link.columns}
        return self._unnamed(taken, links, self._spans_its_parent)

    def _key_candidates(self, table: str) -> list[str]:
        if key := self._keys[table]:
            return [key[0]] if len(key) == 1 else []
        columns = self._columns[table]
        return [
            c
            for c in columns
            if naming.is_key_like(c) or c == columns[0] or naming.terms(c) == ("name",)
        ]

    def _named(self, table: str, taken: set[tuple[str, str]]) -> Iterator[tuple[int, Link]]:
        free = [column for column in self._columns[table] if (table, column) not in taken]
        parents = {table}
        for column in free:
            shared = {*naming.terms(column), naming.stem(column)}
            near = {table}.union(*(self._by_word.get(word, ()) for word in shared))
            parents |= near
            for parent in sorted(near):
                for key in self._single_keys[parent]:
                    is_own_id = naming.names_table(column, table) and naming.is_key_like(column)
                    if (
                        not is_own_id
                        and (parent, key) != (table, column)
                        and (score := naming.name_match(column, table, parent, key))
                    ):
                        yield score, Link(table, (column,), parent, (key,), declared=False)
        for parent in sorted(parents - {table}):
            if (link := self._composite(table, parent)) and not set(link.columns).isdisjoint(free):
                yield 3, link

    def _composite(self, table: str, parent: str) -> Link | None:
        """The parent's key-like columns that the child has too, one of them named after it."""
        stated, own, pairs = self._keys[parent], self._columns[table], {}
        parent_word = naming.terms(parent)[-1]
        for key in stated or self._columns[parent]:
            renamed = [
                c
                for c in own
                if naming.is_generic(key)
                and naming.names_table(c, parent)
                and {*naming.terms(c)[-1:], "name"} & {*naming.terms(key)}
            ]
            same = [
                c for c in own if names.words(c) == names.words(key) and not naming.is_generic(c)
            ]
            is_naming = (
                stated or renamed or naming.is_key_like(key) or parent_word in naming.terms(key)
            )
            is_naming = is_naming or any(
                naming.names_table(key, t)
                for t in self._by_word.get(naming.stem(key), ())
                if self._is_text(parent, key)
            )
            if is_naming and (matches := renamed or same):
                pairs[matches[0]] = key
        points_there = stated or any(parent_word in naming.terms(column) for column in pairs)
        if points_there and 2 <= len(pairs) <= WIDEST_KEY and len(pairs) >= len(stated):
            return Link(table, tuple(pairs), parent, tuple(pairs.values()), declared=False)
        return None

    def _is_text(self, table: str, column: str) -> bool:
        return not re.search(
            "INT|REAL|DOUB|FLOA|NUM|DEC", self._database.tables[table].types[column]
        )

    def _unnamed(
        self, taken: set[tuple[str, str]], links: list[Link], is_likely: Callable[[Link], bool]
    ) -> list[Link]:
        for table in self._columns:
            self._load(table)
        referenced = {link.parent: link.parent_columns for link in links}
        keys = []
        for table in sorted(self._columns, key=self._database.row_count):
            named = [
                (c,)
                for c in self._single_keys[table]
                if (table, c) not in taken and (self._keys[table] or naming.is_key_like(c))
            ]
            key = referenced.get(table) or next((k for k in named if self._is_unique(table, k)), ())
            keys += [(table, key)] if len(key) == 1 else []
        found: list[Link] = []
        for table, columns in self._columns.items():
            for column in columns:
                if (table, column) not in taken and (table, (column,)) not in keys:
                    choices = (
                        Link(table, (column,), parent, key, declared=False) for parent, key in keys
                    )
                    found += islice(
                        (k for k in choices if is_likely(k) and self._holds(k, UNNAMED_SHARE)), 1
                    )
        return found

    def _is_repeating_text(self, link: Link) -> bool:
        if not self._is_wordy(link.parent, link.parent_columns[0]):
            return False
        distinct = self._is_wordy(link.table, link.columns[0]) and self._distinct(
            link.table, link.columns
        )
        return FEWEST_UNNAMED_VALUES <= distinct < self._database.row_count(link.table)

    def _spans_its_parent(self, link: Link) -> bool:
        """References reach well into their parent's keys. A quantity only fits their start."""
        own, parent = (
            self._range(link.table, link.columns[0]),
            self._range(link.parent, link.parent_columns[0]),
        )
        if not (own and parent):
            return self._is_repeating_text(link)
        is_inside = parent[0] <= own[0] < own[1] <= parent[1]
        return (
            is_inside and 2 * own[1] >= sum(parent) and not names.names_a_measure(link.columns[0])
        )

    def _find_range(self, table: str, column: str) -> tuple[float, float] | None:
        number = values.as_number(quote(column), type_ := self._database.stored_type(table, column))
        if not (values.is_numeric(type_) or type_ == "VARCHAR") or self._is_wordy(table, column):
            return None
        (profile,) = profile_numbers(self._database, table, [number])
        return (profile.low, profile.high) if profile.whole else None

    def _find_wordy(self, table: str, column: str) -> bool:
        """Text that is neither numbers nor dates."""
        if not values.is_textual(self._database.stored_type(table, column)):
            return False
        some = self._database.rows(
            f"""SELECT {quote(column)}::VARCHAR AS "#v" FROM {quote(table)}
                WHERE NOT {values.is_missing('"#v"')} LIMIT 100"""
        )
        return 2 * sum(bool(re.search(r"[^\W\dTZ]", value)) for (value,) in some) > len(some)

    def _holds(self, link: Link, share: float) -> bool:
        if not self._is_unique(link.parent, link.parent_columns):
            return False
        # Of two tables that are one-to-one, only one is the parent.
        is_named_owner = naming.names_table(link.columns[0], link.parent)
        if (
            not is_named_owner
            and link.table != link.parent
            and self._is_unique(link.table, link.columns)
            and (
                (self._standing(link.table, link.columns), link.table)
                > (self._standing(link.parent, link.parent_columns), link.parent)
            )
        ):
            return False
        self._load(link.table)
        child, parent = zip(*key_pairs(self._database, link), strict=True)
        filled = " AND ".join(
            f"k{i} IS NOT NULL"
            if values.is_integer(self._database.stored_type(link.table, column))
            else f"NOT {values.is_missing(f'k{i}::VARCHAR')}"
            for i, column in enumerate(link.columns)
        )
        by_value, by_row = self._database.row(
            f"""SELECT avg((p.n IS NOT NULL)::INTEGER), sum(c.n * p.n) / sum(c.n)
                FROM {grouped_by_key(link.table, "child", child)} c
                LEFT JOIN {grouped_by_key(link.parent, "parent", parent)} p
                USING ({", ".join(f"k{i}" for i in range(len(child)))}) WHERE {filled}"""
        )
        may_dangle = share == NAMED_SHARE and naming.is_key_like(link.columns[0])
        return max(by_value or 0, by_row or 0 if may_dangle else 0) >= share

    def _standing(self, table: str, key: tuple[str, ...]) -> tuple[int, ...]:
        """The likelier parent is named like the key, then longer, then says more of its own."""
        attributes = sum(not naming.is_key_like(column) for column in self._columns[table])
        return naming.names_table(key[0], table), self._database.row_count(table), attributes

    def _is_unique(self, table: str, columns: tuple[str, ...]) -> bool:
        return 0 < self._distinct(table, columns) == self._database.row_count(table)

    def _count_distinct(self, table: str, columns: tuple[str, ...]) -> int:
        self._load(table)
        return count_distinct(self._database, table, columns)


def _within(links: list[Link], start: str, hops: int) -> set[str]:
    near = {start}
    for _ in range(hops):
        near |= {end for k in links if near & {k.table, k.parent} for end in (k.table, k.parent)}
    return near
