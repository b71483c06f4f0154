"""Tell what a failed load does to a database from what growth and drift do to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relnet.array_types import Ints
from relnet.batching.encoders import Vocabulary
from relnet.features.arrays import Arrays
from relnet.features.joins import ChildIndex
from relnet.model.change_texts import (
    emptied_text,
    new_values_text,
    null_text,
    percent,
    undated_text,
    unit_text,
    unmatched_text,
)
from relnet.model.profile import (
    ColumnProfile,
    Profile,
    input_columns,
    profile_column,
    profile_link,
    sampled_rows,
)
from relnet.plan.tree import Node
from relnet.schema.columns import Column
from relnet.schema.times import POS_INF_TIME

# Fewer rows than this prove nothing, unless the model learned from hardly more.
FEWEST_ROWS = 20
# A figure has collapsed below the first share of what it was. Rows that the model has never met
# may well have shorter histories and emptier columns, so for them it takes the second.
COLLAPSE = 1 / 5
COLLAPSE_IN_NEW_ROWS = 1 / 20
# While most parents still have children, a table is emptied only below this share of its rows.
THINNING = 1 / 10
# While a parent table keeps its rows, its children keep at least this share of their matches.
KEPT_MATCHES = 2 / 3
# No drift multiplies all quartiles by the first factor. The second is enough, as from kilograms
# to pounds, if they move alike and leave their old range.
UNIT_FACTOR = 5
SMALL_UNIT_FACTOR = 2
# Other rows than the model learned from may be larger or smaller, but hardly by this factor.
LARGE_UNIT_FACTOR = 50
# Among this many rows, those of one day in ten years are enough to judge.
SEARCHED_ROWS = 200_000


@dataclass(frozen=True)
class Change:
    """Something that is broken: a column of `table`, or else the link to the node at `path`."""

    text: str
    table: str
    column: str = ""
    path: str = ""


@dataclass(frozen=True)
class Comparison:
    """A database beside the profile of the one that a model learned from.

    Attributes:
        profile: The figures at the time of the fit.
        arrays: The database now.
        vocabularies: The values that the network knows, by table and column.
        has_same_rows: Whether the rows to score are largely those that the model learned from.
    """

    profile: Profile
    arrays: Arrays
    vocabularies: dict[tuple[str, str], Vocabulary]
    has_same_rows: bool

    def changes(self) -> Iterator[Change]:
        """Yield every broken link and column, whether or not the network uses it."""
        plan = self.arrays.plan
        later_rows = {}
        for node in plan.nodes[1:]:
            if text := self._broken_link(node):
                yield Change(text, node.table, path=node.path)
            if node.table not in later_rows and len(rows := self._later_rows(node)):
                later_rows[node.table] = rows
        samples = {name: sampled_rows(table.n_rows) for name, table in self.arrays.tables.items()}
        for table, column in input_columns(plan):
            text = self._broken_column(table, column, samples[table])
            if not text and table in later_rows:
                text = self._broken_in_later_rows(table, column, later_rows[table])
            if text:
                yield Change(text, table, column.name)

    @property
    def _collapse(self) -> float:
        return COLLAPSE if self.has_same_rows else COLLAPSE_IN_NEW_ROWS

    def _is_enough(self, table: str, share: float, n_rows: int | None = None) -> bool:
        """Tell whether enough rows should be like a share of the old ones to miss them."""
        if n_rows is None:
            n_rows = self.arrays.tables[table].n_rows
        n_before = share * self.profile.rows[table]
        return n_before > 0 and share * n_rows >= min(FEWEST_ROWS, n_before / 2)

    def _growth(self, table: str) -> float:
        return self.arrays.tables[table].n_rows / max(self.profile.rows[table], 1)

    def _broken_link(self, node: Node) -> str | None:
        assert node.edge is not None
        link = node.edge.link
        before = self.profile.links[node.path]
        now = profile_link(self.arrays, node.edge, samples_times=True)
        if node.edge.upward:
            floor = KEPT_MATCHES if self.has_same_rows else COLLAPSE_IN_NEW_ROWS
            if now.children >= floor * before.children:
                return None
            if not self._is_enough(link.table, before.children):
                return None
            if self._growth(link.parent) < COLLAPSE:
                return self._emptied(link.parent)
            return unmatched_text(node.edge, now.children, f"{percent(before.children)} did")

        if not self._is_enough(link.parent, before.parents):
            return None
        growth = self._growth(link.table)
        parent_growth = self._growth(link.parent)
        has_lost_parents = now.parents < self._collapse * before.parents
        floor = COLLAPSE if now.parents < KEPT_MATCHES * before.parents else THINNING
        has_lost_rows = self.has_same_rows and growth < floor * min(parent_growth, 1)
        if has_lost_rows or (has_lost_parents and growth < COLLAPSE):
            return self._emptied(link.table)
        # A database of only some parents may still have all the children.
        has_all_parents = self.has_same_rows and parent_growth >= 1
        has_lost_matches = now.children < KEPT_MATCHES * before.children
        if has_lost_matches and (has_lost_parents or has_all_parents):
            return unmatched_text(node.edge, now.children, f"{percent(before.children)} did")
        if now.dated < COLLAPSE_IN_NEW_ROWS * before.dated:
            return undated_text(node.edge, now.dated, f"{percent(before.dated)} had")
        return None

    def _emptied(self, table: str) -> str:
        return emptied_text(self.arrays, table, f"{self.profile.rows[table]:,}")

    def _broken_column(self, table: str, column: Column, rows: Ints) -> str | None:
        is_words = self.arrays.plan.tables[table].is_words
        name = table if is_words else f"{table}.{column.name}"
        before = self.profile.columns[table][column.name]
        now = self._profile(table, column, rows)
        if not self._is_enough(table, before.filled, len(rows)):
            return None
        # The rows of a few examples resemble each other, however many they are.
        is_varied = self._is_enough(self.arrays.plan.target, 1)
        if now.filled < self._collapse * before.filled and (is_varied or before.filled == 1):
            return null_text(name, now.filled, percent(1 - before.filled))
        if not self._is_enough(table, before.filled * before.telling, len(rows)):
            return None

        has_collapsed = is_varied and now.telling < COLLAPSE_IN_NEW_ROWS * before.telling
        if column.kind == "number" and not has_collapsed:
            return _other_unit(name, before, now, self.has_same_rows)
        # New rows may all have a count of 0, and be linked to parents that are new as well.
        if not has_collapsed or not (column.kind == "category" or self.has_same_rows):
            return None
        if column.kind == "number":
            return (
                f"{name} is 0 in {percent(1 - now.telling)} of its values, and was in "
                f"{percent(1 - before.telling)} at the fit."
            )
        if is_words:
            # The model keeps only their hashes, so it has no examples to show.
            return (
                f"{name} has new words or tags. The model knows {percent(now.telling)} of them, "
                f"and knew {percent(before.telling)} at the fit."
            )
        category = self.arrays.tables[table].categories[column.name]
        vocabulary = self.vocabularies[table, column.name]
        known = f"knew {percent(before.telling)} at the fit"
        return new_values_text(name, category, vocabulary, now.telling, known)

    def _later_rows(self, node: Node) -> Ints:
        """Return a sample of the node's rows that are dated after all those of the fit."""
        assert node.edge is not None
        index = self.arrays.edges[node.edge]
        latest = self.profile.links[node.path].latest
        if latest is None or index.timestamps is None:
            return np.arange(0)
        assert isinstance(index, ChildIndex)
        positions = sampled_rows(len(index.timestamps), SEARCHED_ROWS)
        timestamps = index.timestamps[positions]
        positions = positions[(timestamps > latest) & (timestamps != POS_INF_TIME)]
        return index.rows[positions[sampled_rows(len(positions))]]

    def _broken_in_later_rows(self, table: str, column: Column, rows: Ints) -> str | None:
        """Look at the newest rows alone, since a long history would hide a fault in them."""
        name = f"{table}.{column.name}, in the rows dated after the fit,"
        before = self.profile.columns[table][column.name]
        now = self._profile(table, column, rows)
        # A column that was NULL at times may be one that is filled in later.
        if before.filled == 1 and now.filled == 0 and len(rows) >= FEWEST_ROWS:
            return null_text(name, now.filled, percent(0))
        if len(rows) * now.filled * now.telling < FEWEST_ROWS:
            return None
        return _other_unit(name, before, now, has_same_rows=False)

    def _profile(self, table: str, column: Column, rows: Ints) -> ColumnProfile:
        vocabulary = self.vocabularies[table, column.name]
        return profile_column(self.arrays.tables[table], column, vocabulary, rows)


def _other_unit(
    name: str, before: ColumnProfile, now: ColumnProfile, has_same_rows: bool
) -> str | None:
    if not before.sizes or not now.sizes:
        return None
    old_least, *old_quartiles, old_greatest = before.sizes
    _, *quartiles, _ = now.sizes
    factors = np.divide(quartiles, old_quartiles)
    if quartiles[1] < old_quartiles[1]:
        factors = 1 / factors
    is_in_range = old_least <= quartiles[1] <= old_greatest
    if not has_same_rows and is_in_range and factors.min() < LARGE_UNIT_FACTOR:
        return None
    lower, upper = sorted([quartiles, old_quartiles])
    is_apart = upper[0] - lower[2] > lower[2] - lower[0] > 0
    is_rescaled = is_apart and SMALL_UNIT_FACTOR <= factors.min() > factors.max() / 2
    if factors.min() < UNIT_FACTOR and not is_rescaled:
        return None
    return unit_text(name, quartiles[1], old_quartiles[1])
