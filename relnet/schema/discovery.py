"""Find the links that a database does not declare.

Small integers contain each other, so values alone prove little: a number needs a matching name
too. Only repeating text is accepted on its values.
"""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from relnet.errors import RelnetError
from relnet.schema import key_names
from relnet.schema.key_names import NameMatch
from relnet.schema.link_candidates import Candidate, LinkCandidates
from relnet.schema.link_checks import LinkChecks, ParentRank
from relnet.sources.catalog import Link
from relnet.sources.database import Database

# The parent must hold this share of a column's values if the names suggest the link.
MIN_SHARE_WITH_NAME = 0.8
# It must hold this share if they do not.
MIN_SHARE_WITHOUT_NAME = 0.95

log = logging.getLogger("relnet")


class _Rank(NamedTuple):
    """Of several links from the same columns, the one of the greatest rank is kept."""

    match: NameMatch
    parent: ParentRank


class Discovery:
    """The search for undeclared links: names propose them, and values confirm them.

    `columns` holds the columns that may be read, and `stated_keys` the primary keys, by table.
    `load` makes a table readable.
    """

    def __init__(
        self,
        database: Database,
        columns: dict[str, list[str]],
        stated_keys: dict[str, tuple[str, ...]],
        load: Callable[[str], None],
    ) -> None:
        self._database = database
        self._columns = columns
        self._stated_keys = stated_keys
        self._load = load
        self._candidates = LinkCandidates(database, columns, stated_keys)
        self._checks = LinkChecks(database, columns, load)

    def links(self, stated: list[Link], start: str | None, hops: int) -> list[Link]:
        """Infer the links of the tables within `hops` of `start`, or of all if it is None."""
        linked_columns = _child_columns(stated)
        candidates: list[Candidate] = []
        for table in self._columns:
            candidates.extend(self._candidates.from_table(table, linked_columns))
        if start:
            proposed = [candidate.link for candidate in candidates]
            nearby = _tables_within(stated + proposed, start, hops)
            candidates = [candidate for candidate in candidates if candidate.link.table in nearby]

        inferred = _without_parts_of_composites(self._best_confirmed(candidates))
        declares_links = any(table.links for table in self._database.tables.values())
        if not declares_links:
            inferred += self._links_by_values(inferred + stated, self._checks.is_repeating_text)
        return inferred

    def doubtful(self, links: list[Link]) -> list[Link]:
        """Find columns such as `father` or `ReportsTo`, whose values alone suggest a link."""
        return self._links_by_values(links, self._checks.looks_like_reference)

    def _best_confirmed(self, candidates: list[Candidate]) -> list[Link]:
        """Keep, for each choice of a child's columns, the best link that the values confirm."""
        best_links: dict[tuple[str, tuple[str, ...]], Link] = {}
        best_ranks: dict[tuple[str, tuple[str, ...]], _Rank] = {}
        # The strongest names come first, so that their weaker rivals need no query.
        for candidate in sorted(candidates, key=lambda candidate: candidate.match, reverse=True):
            link = candidate.link
            child = (link.table, link.columns)
            best_rank = best_ranks.get(child)
            if best_rank is not None and candidate.match < best_rank.match:
                continue
            may_dangle = key_names.is_key_like(link.columns[0])
            if not self._checks.holds(link, MIN_SHARE_WITH_NAME, may_dangle):
                continue
            if candidate.match == NameMatch.QUALIFIED and self._checks.fits_only_first_keys(link):
                continue
            parent_rank = self._checks.parent_rank(link.parent, link.parent_columns)
            rank = _Rank(candidate.match, parent_rank)
            if best_rank is None or rank > best_rank:
                best_links[child] = link
                best_ranks[child] = rank
        return list(best_links.values())

    def _links_by_values(self, known: list[Link], is_likely: Callable[[Link], bool]) -> list[Link]:
        """Link each column that no known link uses to the smallest table whose key it fits."""
        for table in list(self._columns):
            try:
                self._load(table)
            except RelnetError as error:
                # The error comes up again if a declared or a named link leads to the table.
                log.warning("No link to %s can be found by its values. %s", table, error)
                del self._columns[table]
        linked_columns = _child_columns(known)
        key_by_table = self._single_column_keys(known)
        links = []
        for table, columns in self._columns.items():
            for column in columns:
                if (table, column) in linked_columns or key_by_table.get(table) == column:
                    continue
                for parent, key in key_by_table.items():
                    link = Link(table, (column,), parent, (key,), declared=False)
                    if is_likely(link) and self._checks.holds(link, MIN_SHARE_WITHOUT_NAME):
                        links.append(link)
                        break
        return links

    def _single_column_keys(self, known: list[Link]) -> dict[str, str]:
        """Return the key of each table that has one of a single column, smallest table first."""
        linked_columns = _child_columns(known)
        referenced = {link.parent: link.parent_columns for link in known}
        key_by_table = {}
        for table in sorted(self._columns, key=self._database.row_count):
            key = referenced.get(table) or self._unreferenced_key(table, linked_columns)
            if len(key) == 1:
                key_by_table[table] = key[0]
        return key_by_table

    def _unreferenced_key(
        self, table: str, linked_columns: set[tuple[str, str]]
    ) -> tuple[str, ...]:
        """Return the first unique column that is stated as the key or named like one, if any."""
        for column in self._candidates.possible_keys(table):
            if (table, column) in linked_columns:
                continue
            is_plausible = self._stated_keys[table] or key_names.is_key_like(column)
            if is_plausible and self._checks.is_unique(table, (column,)):
                return (column,)
        return ()


def _child_columns(links: Iterable[Link]) -> set[tuple[str, str]]:
    """Return the (table, column) pairs from which these links start."""
    return {(link.table, column) for link in links for column in link.columns}


def _without_parts_of_composites(links: list[Link]) -> list[Link]:
    """Drop the links from single parts of a composite link, whose parent leads on to theirs."""
    parts = _child_columns(link for link in links if len(link.columns) > 1)
    return [
        link
        for link in links
        if len(link.columns) > 1 or (link.table, link.columns[0]) not in parts
    ]


def _tables_within(links: list[Link], start: str, hops: int) -> set[str]:
    reached = {start}
    for _ in range(hops):
        touching = [link for link in links if link.table in reached or link.parent in reached]
        for link in touching:
            reached.update((link.table, link.parent))
    return reached
