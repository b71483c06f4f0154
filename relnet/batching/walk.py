"""Follow the plan from some examples, and collect the row numbers of every node.

The result is ragged: the rows of all the sets of a node lie end to end, each with its segment id.
That is the position of the set's owner, which is the row in the node above that the set hangs from.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Ints
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.features.joins import ChildIndex, ParentIndex
from relnet.plan.tree import Node

# The number of rows in one batch, by the path of the root and of each set.
Capacities = dict[str, int]

# A set within a set may keep this many rows, however many other sets share the example's budget.
FEWEST_SAMPLED = 8
# `Walker.in_parts` starts with this many examples, to learn how many rows each one reaches.
FIRST_PART_SIZE = 64
# One part has at most this many times the examples of the part before it.
MOST_PART_GROWTH = 8


@dataclass(frozen=True)
class Segments:
    """How the rows of a node divide into sets, one for each row of the node above.

    Attributes:
        segment_ids: [batches, rows]. The position of each row's owner. Padding belongs to an
            extra owner after the last.
        n_sampled: [batches, owners]. How many of each set's rows are in the batch.
        starts: [batches, owners]. Where each set's visible rows start in the `ChildIndex`.
        ends: [batches, owners]. Where they end.
        sizes: [batches, owners]. How many visible rows each set has.
        n_later: [batches, rows]. In an ordered set, how many visible rows follow each row.
    """

    segment_ids: Ints
    n_sampled: Ints
    starts: Ints
    ends: Ints
    sizes: Ints
    n_later: Ints | None


@dataclass(frozen=True)
class Visit:
    """The rows that a walk reaches at one node, and the visits to the nodes below it.

    Attributes:
        node: The node of the plan.
        rows: [batches, rows]. Row numbers in the node's table, or -1 for no row.
        example_ids: [batches, rows]. The example that each row belongs to.
        cutoffs: [batches, rows]. The cutoff of that example, if examples have cutoffs.
        children: One visit for each child of the node.
        segments: How the rows divide into sets, if the node is a set.
    """

    node: Node
    rows: Ints
    example_ids: Ints
    cutoffs: Ints | None
    children: tuple["Visit", ...]
    segments: Segments | None = None

    def descend(self) -> Iterator["Visit"]:
        """Yield this visit and all those below it, each before its children."""
        yield self
        for child in self.children:
            yield from child.descend()

    def joined(self) -> Iterator["Visit"]:
        """Yield this visit and those that to-one links lead to, whose rows lie side by side."""
        yield self
        for child in self.children:
            if child.segments is None:
                yield from child.joined()


@dataclass(frozen=True)
class Walker:
    """A source of walks from given examples through the linked tables.

    Attributes:
        arrays: The plan, and the index of each of its links.
        examples: All the examples that a walk may start from.
        max_rows: An example's larger sets are thinned to about this many rows for each node.
        max_latest_rows: By path, the most rows that an ordered set keeps.
    """

    arrays: Arrays
    examples: Examples
    max_rows: int
    max_latest_rows: dict[str, int] = field(default_factory=dict)

    def walk(
        self,
        examples: Ints,
        capacities: Capacities | None = None,
        rng: np.random.Generator | None = None,
    ) -> Visit:
        """Return the visit to the root for `examples`, which is [batches, slots] and -1 if empty.

        Each set is padded to its capacity. Without capacities there must be one batch, which gets
        no padding. With `rng`, the sample of a large unordered set differs from walk to walk.
        """
        target_rows = self.examples.rows
        cutoffs = self.examples.cutoffs
        if len(target_rows) == 0:
            # Every slot is empty, but `take` still needs something to take.
            target_rows = np.zeros(1, np.int32)
            if cutoffs is not None:
                cutoffs = np.zeros(1, np.int64)
        rows = np.where(examples >= 0, target_rows.take(examples), np.int32(-1))
        budgets = np.full_like(rows, self.max_rows)
        traversal = _Traversal(self, cutoffs, capacities, rng)
        return traversal.visit(self.arrays.plan.root, rows, examples, budgets)

    def in_parts(self, examples: Ints, rows_per_part: int = 1_000_000) -> Iterator[Visit]:
        """Yield unpadded walks over consecutive runs of the examples, each of bounded size."""
        start = 0
        n_examples = FIRST_PART_SIZE
        while start < len(examples):
            root = self.walk(examples[None, start : start + n_examples])
            yield root
            start += n_examples
            n_rows = sum(visit.rows.size for visit in root.descend())
            n_fitting = n_examples * rows_per_part // n_rows
            n_examples = max(1, min(MOST_PART_GROWTH * n_examples, n_fitting))


@dataclass(frozen=True)
class _Traversal:
    """One walk down the tree.

    Its methods pass on `budgets`, [batches, rows]: how many rows a set below each row may keep.
    """

    walker: Walker
    cutoffs_by_example: Ints | None
    capacities: Capacities | None
    rng: np.random.Generator | None

    def visit(
        self,
        node: Node,
        rows: Ints,
        example_ids: Ints,
        budgets: Ints,
        segments: Segments | None = None,
    ) -> Visit:
        """Return the visit to these rows of a node, after following all the links below it."""
        # The rows are converted once, or every `take` would convert them again.
        rows = rows.astype(np.intp)
        cutoffs = None
        if self.cutoffs_by_example is not None:
            cutoffs = self.cutoffs_by_example.take(example_ids)
        visit = Visit(node, rows, example_ids, cutoffs, (), segments)
        children = [self._follow(child, visit, budgets) for child in node.children]
        return replace(visit, children=tuple(children))

    def _follow(self, node: Node, above: Visit, budgets: Ints) -> Visit:
        """Follow the link that leads from the rows of `above` to `node`."""
        assert node.edge is not None
        index = self.walker.arrays.edges[node.edge]
        if isinstance(index, ParentIndex):
            return self.visit(node, _visible_parents(index, above), above.example_ids, budgets)

        starts = index.starts.take(above.rows)
        ends = index.ends.take(above.rows)
        if index.timestamps is not None and above.cutoffs is not None:
            ends = _visible_ends(index.timestamps, starts, ends, above.cutoffs)
        if node.is_set:
            return self._visit_sets(node, above, index, starts, ends, budgets)
        only_children = index.rows.take(np.where(ends > starts, starts, -1))
        return self.visit(node, only_children, above.example_ids, budgets)

    def _visit_sets(
        self, node: Node, above: Visit, index: ChildIndex, starts: Ints, ends: Ints, budgets: Ints
    ) -> Visit:
        """Visit the latest rows of each ordered set, or an even sample of each unordered one."""
        sizes = ends - starts
        max_rows = self.walker.max_latest_rows.get(node.path, self.walker.max_rows)
        n_sampled = np.minimum(sizes, np.minimum(budgets, max_rows))
        capacity = self.capacities[node.path] if self.capacities else int(n_sampled.sum())
        layout = _Layout(n_sampled, capacity)
        has_inner_sets = _has_inner_sets(node)

        if node.is_ordered:
            positions = _consecutive_positions(index, ends - n_sampled, layout)
            n_later = np.maximum(layout.repeat(ends, padding=0) - 1 - positions, 0)
        else:
            # Another sample would bring other sets below it, for which no room was measured.
            rng = None if has_inner_sets else self.rng
            positions = _sampled_positions(index, starts, sizes, layout, rng)
            n_later = None

        # The rows of a set share their owner's budget. With no sets below, nothing reads it.
        if has_inner_sets:
            budget_per_row = np.maximum(budgets // np.maximum(n_sampled, 1), FEWEST_SAMPLED)
            budgets = layout.repeat(budget_per_row, padding=0)

        segments = Segments(layout.segment_ids(), n_sampled, starts, ends, sizes, n_later)
        # Padding points past the end, and so is clipped to the -1 with which the rows end.
        rows = index.rows.take(positions, mode="clip")
        example_ids = layout.repeat(above.example_ids, padding=-1)
        return self.visit(node, rows, example_ids, budgets, segments)


class _Layout:
    """The places of sets that lie end to end in batches, each batch padded to one capacity."""

    def __init__(self, n_sampled: Ints, capacity: int) -> None:
        self.n_sampled = n_sampled
        self.capacity = capacity
        n_padding = capacity - n_sampled.sum(axis=1, keepdims=True)
        repeats = np.hstack([n_sampled, n_padding]).ravel()
        # Each row gets the position of its owner in the flattened [batches, owners + 1].
        flat_owners = np.repeat(np.arange(len(repeats)), repeats)
        self._flat_owners = flat_owners.reshape(len(n_sampled), capacity)

    def repeat(self, by_owner: NDArray[Any], padding: int) -> NDArray[Any]:
        """Turn [batches, owners] into [batches, rows], by giving each row its owner's value."""
        padding_column = np.full((len(by_owner), 1), padding, by_owner.dtype)
        return np.hstack([by_owner, padding_column]).take(self._flat_owners, mode="clip")

    def segment_ids(self) -> Ints:
        """Return the position of each row's owner, and the number of owners for padding."""
        n_owners = self.n_sampled.shape[1]
        owners = np.broadcast_to(np.arange(n_owners, dtype=np.int32), self.n_sampled.shape)
        return self.repeat(owners, padding=n_owners)


def _has_inner_sets(node: Node) -> bool:
    return any(child.is_set or _has_inner_sets(child) for child in node.children)


def _visible_parents(index: ParentIndex, above: Visit) -> Ints:
    """Return each row's parent, or -1 where it has none before the cutoff."""
    parents = index.rows.take(above.rows)
    if index.timestamps is None or above.cutoffs is None:
        return parents
    return np.where(index.timestamps.take(above.rows) < above.cutoffs, parents, -1)


def _visible_ends(timestamps: Ints, starts: Ints, ends: Ints, cutoffs: Ints) -> Ints:
    """Bisect every set at once for its first row at or after the cutoff."""
    low = starts.flatten()
    high = ends.flatten()
    flat_cutoffs = cutoffs.ravel()
    # A set whose last row is visible needs no search.
    searching = np.flatnonzero((high > low) & (timestamps.take(high - 1) >= flat_cutoffs))
    while len(searching) > 0:
        middle = low[searching] + (high[searching] - low[searching]) // 2
        is_visible = timestamps[middle] < flat_cutoffs[searching]
        low[searching[is_visible]] = middle[is_visible] + 1
        high[searching[~is_visible]] = middle[~is_visible]
        searching = searching[low[searching] < high[searching]]
    return high.reshape(ends.shape)


def _consecutive_positions(index: ChildIndex, starts: Ints, layout: _Layout) -> Ints:
    """Return the positions in `index.rows` of each set's rows, counted up from its start."""
    starts_in_batch = np.cumsum(layout.n_sampled, axis=1, dtype=np.int32) - layout.n_sampled
    shifts = layout.repeat(starts - starts_in_batch, padding=len(index.rows))
    return shifts + np.arange(layout.capacity)


def _sampled_positions(
    index: ChildIndex, starts: Ints, sizes: Ints, layout: _Layout, rng: np.random.Generator | None
) -> Ints:
    """Return the positions in `index.rows` of all of a small set, and a sample of a large one.

    The sample takes even strides through the set. With `rng` it starts at a random point of the
    first stride, and otherwise in the middle of it.
    """
    positions = _consecutive_positions(index, starts, layout)
    is_thinned = sizes > layout.n_sampled
    if not is_thinned.any():
        return positions
    n_sampled = layout.n_sampled[is_thinned]
    ranks = np.arange(n_sampled.sum()) - np.repeat(np.cumsum(n_sampled) - n_sampled, n_sampled)
    phases = 0.5 if rng is None else np.repeat(rng.random(len(n_sampled)), n_sampled)
    strides = np.repeat(sizes[is_thinned] / n_sampled, n_sampled)
    sampled_ranks = ((ranks + phases) * strides).astype(np.intp)
    positions[layout.repeat(is_thinned, padding=False)] += sampled_ranks - ranks
    return positions
