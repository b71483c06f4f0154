"""Give a view the links of the keys that it carries.

No database says where a view's columns come from in a way that all share, so the values tell.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from relnet.errors import RelnetError, find_name, listing
from relnet.schema import key_names
from relnet.schema.link_checks import MIN_SHARE_WITH_NAME, LinkChecks
from relnet.schema.links import join_condition, key_pairs
from relnet.schema.samples import sampled_rows_sql
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote


class ViewLinks:
    """The links of views. `columns` holds the columns that may be read, by table."""

    def __init__(
        self, database: Database, columns: dict[str, list[str]], checks: LinkChecks
    ) -> None:
        self._database = database
        self._columns = columns
        self._checks = checks

    def of_input(self, view: str, links: list[Link]) -> list[Link]:
        """Return the links, with those from a view to what its foreign keys and its key name."""
        links = links + self._carried_references(view, links)
        if not any(link.table == view for link in links):
            origins = self._origins(view, links)
            links += origins if len(origins) == 1 else []
        return links

    def of_target(self, view: str, label: str, links: list[Link], stated: list[Link]) -> list[Link]:
        """Return the links, with a view in the place of the table whose rows it selects.

        That table is then out of reach, because it holds the label or what the label is made of.
        """
        links = links + self._carried_references(view, links)
        if any(view in (link.table, link.parent) for link in stated):
            return links
        origins = self._origins(view, links)
        if len(origins) > 1 and not any(view in (link.table, link.parent) for link in links):
            raise RelnetError(
                f"The view {view} may carry the key of any of "
                f"{listing(origin.parent for origin in origins)}. Name the column after its table "
                f"in the view, as in {origins[0].parent}_id, or state the link under `links` in "
                "the TOML."
            )
        if len(origins) != 1:
            return links
        (origin,) = origins
        table = origin.parent
        if origin in links and not find_name(label, self._columns[table]):
            # The view is a table of labels, which reaches all that its table does.
            return links

        moved = []
        for link in links:
            if link == origin or (link.table, link.parent) == (table, view):
                continue
            if link.parent == table:
                key = self._carried_key(origin, link.parent_columns)
                link = replace(link, parent=view, parent_columns=key, declared=False)
            if link.parent_columns:
                moved.append(link)
        return [link for link in dict.fromkeys(moved) if link.table != table]

    def _carried_key(self, origin: Link, key: tuple[str, ...]) -> tuple[str, ...]:
        """Return the view's columns for a key of its table, or none if it lacks any."""
        if key == origin.parent_columns:
            return origin.columns
        return self._same_named(origin.table, key)

    def _same_named(self, view: str, columns: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(filter(None, (find_name(name, self._columns[view]) for name in columns)))
        return names if len(names) == len(columns) else ()

    def _carried_references(self, view: str, links: list[Link]) -> list[Link]:
        """Copy the links of other tables whose columns the view has, by name and by value."""
        linked = {link.columns for link in links if link.table == view}
        copies: dict[object, Link] = {}
        for link in links:
            columns = self._same_named(view, link.columns)
            if not columns or columns in linked or link.parent == view:
                continue
            is_conditional = link.of_type or link.versions
            if is_conditional or link.parent not in self._columns:
                continue
            copy = replace(link, table=view, columns=columns, declared=False)
            is_generic = all(map(key_names.is_generic, columns))
            if not is_generic and self._checks.finds_parents(copy, MIN_SHARE_WITH_NAME):
                copies.setdefault(columns, copy)
        return list(copies.values())

    def _origins(self, view: str, links: list[Link]) -> list[Link]:
        """Return the link to the table of which a view's rows are rows, or several in a tie."""
        evidence = {
            origin: self._evidence(origin)
            for origin in dict.fromkeys(self._possible_origins(view, links))
            if self._is_one_to_one(origin)
        }
        return [origin for origin in evidence if evidence[origin] == max(evidence.values())]

    def _possible_origins(self, view: str, links: list[Link]) -> Iterator[Link]:
        for table, columns in self._columns.items():
            if self._database.tables[table].is_view:
                continue
            keys = [link.parent_columns for link in links if link.parent == table]
            keys.append(self._database.tables[table].key)
            keys += [(name,) for name in columns if key_names.is_key_of(name, table)]
            for key in keys:
                if carried := self._same_named(view, key):
                    yield Link(view, carried, table, key, declared=False)
                elif len(key) == 1:
                    yield from self._renamed_origins(view, table, key)
        for link in links:
            is_plain = not link.of_type and not link.versions
            if link.table == view and is_plain and link.parent in self._columns:
                yield link

    def _renamed_origins(self, view: str, table: str, key: tuple[str, ...]) -> Iterator[Link]:
        """Yield the links from a key under another name, along which the view copies a column."""
        if not any(find_name(name, self._columns[table]) for name in self._columns[view]):
            return
        for column in filter(key_names.is_key_like, self._columns[view]):
            origin = Link(view, (column,), table, key, declared=False)
            if self._is_one_to_one(origin) and self._n_copied_columns(origin):
                yield origin

    def _is_one_to_one(self, origin: Link) -> bool:
        """Tell whether each row of the view names a row of the table that no other names."""
        return (
            self._checks.is_unique(origin.table, origin.columns)
            and self._checks.is_unique(origin.parent, origin.parent_columns)
            and self._checks.finds_parents(origin, min_share=1)
        )

    def _evidence(self, origin: Link) -> tuple[int, bool, bool, bool]:
        """Rate a table as a view's origin. Earlier fields outweigh later ones."""
        database = self._database
        view, table = origin.table, origin.parent
        # SQLite's catalog has the definition of a view in place of a comment.
        is_selected = re.search(
            rf"\b(FROM|JOIN)\W+{re.escape(table)}\b", database.tables[view].comment, re.IGNORECASE
        )
        return (
            self._n_copied_columns(origin),
            bool(is_selected),
            key_names.stem(table) in key_names.terms(view) + key_names.terms(origin.columns[0]),
            database.row_count(view) == database.row_count(table),
        )

    def _n_copied_columns(self, origin: Link) -> int:
        """Count the other columns that have the same name and values in the view and the table."""
        view, table = origin.table, origin.parent
        shared = [
            name
            for name in self._columns[view]
            if name not in origin.columns and find_name(name, self._columns[table])
        ]
        if not shared:
            return 0
        pairs = key_pairs(self._database, Link(view, tuple(shared), table, tuple(shared)))
        tests = [f"bool_and({pair.child} IS NOT DISTINCT FROM {pair.parent})" for pair in pairs]
        are_copies = self._database.row(
            f"""SELECT {", ".join(tests)}
                FROM {sampled_rows_sql(self._database, view)} child JOIN {quote(table)} parent
                ON {join_condition(self._database, origin, "child", "parent")}"""
        )
        return are_copies.count(True)
