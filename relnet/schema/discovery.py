"""Find the links that a database does not declare.

Small integers contain each other, so values alone prove little: a number needs a matching name
too. Only repeating text is accepted on its values.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from relnet.errors import RelnetError
from relnet.schema import key_names
from relnet.schema.key_names import NameMatch
from relnet.schema.link_candidates import Candidate, LinkCandidates
from relnet.schema.link_checks import MIN_SHARE_WITH_NAME, LinkChecks, ParentRank
from relnet.schema.near_links import check_parent_is_unique, check_spelling
from relnet.schema.typed_links import TypedLinks
from relnet.schema.versions import VersionFinder
from relnet.schema.view_links import ViewLinks
from relnet.settings import TableSetting, as_list
from relnet.sources.catalog import Link
from relnet.sources.database import Database

# The parent must hold this share of a column's values if no name suggests the link.
MIN_SHARE_WITHOUT_NAME = 0.95

log = logging.getLogger("relnet")


class _Rank(NamedTuple):
    """Of several links from the same columns, the one of the greatest rank is kept."""

    match: NameMatch
    parent: ParentRank


class Discovery:
    """The search for undeclared links: names propose them, and values confirm them.

    `columns` holds the columns that may be read, and `stated` the keys and kinds, by table.
    `load` makes a table readable.

    Attributes:
        unconfirmed: The links that names or values suggest, and that the last search did not take.
    """

    def __init__(
        self,
        database: Database,
        columns: dict[str, list[str]],
        stated: dict[str, TableSetting],
        load: Callable[[str], None],
    ) -> None:
        self._database = database
        self._columns = columns
        self._stated_keys = {name: tuple(as_list(table.key)) for name, table in stated.items()}
        self._load = load
        self._candidates = LinkCandidates(database, columns, self._stated_keys)
        self._checks = LinkChecks(database, columns, load)
        self._typed = TypedLinks(database, columns, self._candidates)
        self.versions = VersionFinder(database, columns, stated, load)
        self.unconfirmed: list[Link] = []
        self._faults: dict[Link, RelnetError] = {}

    def links(self, stated: list[Link], start: str | None, label: str, hops: int) -> list[Link]:
        """Add the links of the tables within `hops` of the target `start`, or of all if it is None.

        `label` is the target's column to predict, if there is one.
        """
        linked_columns = _child_columns(stated)
        candidates: list[Candidate] = []
        for table in self._columns:
            candidates.extend(self._candidates.from_table(table, linked_columns))
        named_columns = _child_columns(candidate.link for candidate in candidates)
        typed = list(self._typed.proposals(linked_columns, named_columns))
        versioned = list(self.versions.proposals())
        views = [table for table in self._columns if self._database.tables[table].is_view]
        if start and start not in views:
            proposed = [candidate.link for candidate in candidates] + typed + versioned
            nearby = _tables_within(stated + proposed, start, hops)
            candidates = [candidate for candidate in candidates if candidate.link.table in nearby]
            typed = [link for link in typed if link.table in nearby]
            versioned = [link for link in versioned if link.table in nearby]

        self.unconfirmed = []
        inferred = _without_parts_of_composites(self._best_confirmed(candidates))
        inferred = self._with_types(inferred, typed)
        links = self._with_versions(stated + inferred, versioned, start)
        declares_links = any(table.links for table in self._database.tables.values())
        if not declares_links:
            links += self._links_by_values(links, self._checks.is_repeating_text)
            self.unconfirmed += self._unconfirmed_by_values(links)
        self.unconfirmed += _outranking(candidates, links)

        view_links = ViewLinks(self._database, self._columns, self._checks)
        for view in views:
            if view != start:
                links = view_links.of_input(view, links)
        if start and start in views:
            links = view_links.of_target(start, label, links, stated)
        return links

    def check_unconfirmed(self, link: Link) -> None:
        """Fail if only a fault in the data keeps one of the `unconfirmed` links from holding."""
        if link in self._faults:
            raise self._faults[link]
        self._load(link.table)
        self._load(link.parent)
        check_parent_is_unique(self._database, self._checks, link, self._columns[link.parent])
        if self._checks.is_unique(link.parent, link.parent_columns):
            check_spelling(self._database, link)

    def doubtful(self, links: list[Link]) -> list[Link]:
        """Find columns such as `father` or `ReportsTo`, whose values alone suggest a link."""
        return self._links_by_values(links, self._checks.looks_like_reference)

    def _with_types(self, inferred: list[Link], typed: list[Link]) -> list[Link]:
        """Add the typed links that hold, in place of a plain link into one of their tables.

        A key that links to any other table is an ordinary one, and its type a trait of that table.
        """
        plain_parents = {(link.table, link.columns): link.parent for link in inferred}
        named = {(link.table, link.columns, link.parent) for link in typed}
        confirmed = []
        for link in typed:
            parent = plain_parents.get((link.table, link.columns))
            if parent and (link.table, link.columns, parent) not in named:
                continue
            if self._checks.holds(link, MIN_SHARE_WITH_NAME, may_dangle=True):
                confirmed.append(link)
            else:
                self.unconfirmed.append(link)
        replaced = {(link.table, link.columns) for link in confirmed}
        return [link for link in inferred if (link.table, link.columns) not in replaced] + confirmed

    def _with_versions(
        self, links: list[Link], proposed: list[Link], target: str | None
    ) -> list[Link]:
        """Let the stated and the proposed links lead to a version, where their parent has any."""
        stated = [link for link in links if link.declared and self._is_readable(link)]
        plain = list(links)
        for link in stated + proposed:
            rivals = [
                other
                for other in links
                if other.table == link.table and not set(other.columns).isdisjoint(link.columns)
            ]
            if not link.declared and not _may_replace(link, rivals, plain):
                continue
            if link.parent == target and not key_names.is_key_of(link.parent_columns[0], target):
                # Subscriptions that share a customer's id with orders are not the orders' parents.
                continue
            if not link.declared and not self._checks.finds_parents(link, MIN_SHARE_WITH_NAME):
                continue
            others = [other for other in plain if other not in rivals and other in links]
            try:
                by_version = self.versions.by_version(link, others, target)
            except RelnetError as error:
                # It stops only a task that reaches the link.
                self._faults[link] = error
                self.unconfirmed.append(link)
                links = [other for other in links if other not in rivals]
            else:
                if by_version:
                    links = [other for other in links if other not in rivals] + [by_version]
        return links

    def _is_readable(self, link: Link) -> bool:
        return link.table in self._columns and link.parent in self._columns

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

    def _unconfirmed_by_values(self, links: list[Link]) -> Iterator[Link]:
        """Pair each unlinked column of repeating text with the keys that it might refer to."""
        linked_columns = _child_columns(links)
        keys = [
            (parent, key)
            for parent in self._columns
            for key in self._candidates.possible_keys(parent)
            if key_names.is_key_of(key, parent) and (parent, key) not in linked_columns
        ]
        for table, columns in self._columns.items():
            for column in columns:
                if (table, column) in linked_columns or key_names.is_key_of(column, table):
                    continue
                for parent, key in keys:
                    link = Link(table, (column,), parent, (key,), declared=False)
                    if parent != table and self._checks.may_be_misspelled_key(link):
                        yield link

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


def _may_replace(link: Link, rivals: list[Link], links: list[Link]) -> bool:
    """Tell whether a link to a version is likelier than the `rivals` from the same column.

    Small numbers in `sale.product_id` also fit `product.id`, which only numbers the versions.
    """
    if (link.parent, link.parent_columns[0]) in _child_columns(links):
        return False
    is_same_key = key_names.terms(link.columns[0]) == key_names.terms(link.parent_columns[0])
    return all(
        is_same_key
        and not rival.declared
        and rival.parent == link.parent
        and rival.parent_columns != link.parent_columns
        for rival in rivals
    )


def _outranking(candidates: list[Candidate], links: list[Link]) -> list[Link]:
    """Return the plainly named candidates whose columns have no link of as good a name."""
    matches = {candidate.link: candidate.match for candidate in candidates}
    single_matches = {link: match for link, match in matches.items() if len(link.columns) == 1}
    best = {
        (link.table, column): single_matches.get(link, NameMatch.NAMES_PARENT)
        for link in links
        for column in link.columns
    }
    return [
        link
        for link, match in matches.items()
        if match >= NameMatch.PARTIAL
        and match > best.get((link.table, link.columns[0]), NameMatch.NONE)
        # A column that refers to another table is no key that was meant to be unique.
        and (link.parent, link.parent_columns[-1]) not in best
    ]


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
