"""Follow the plan from some examples, and collect the row numbers of every node.

The result is ragged: a set's rows lie end to end, each with the position of its owner.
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

Capacities = dict[str, int]  # rows in one batch, by the path of the root and of each set

FEWEST_FED = 8


@dataclass(frozen=True)
class Segments:
    """Shapes are [batches, rows] for `segment_ids`, and otherwise [batches, segment_ids]."""

    segment_ids: Ints  # padding belongs to an extra owner after the last
    n_sampled: Ints  # how many of an owner's rows are in the batch
    starts: Ints  # where its visible rows lie in `Children`
    ends: Ints
    sizes: Ints  # how many they are
    n_later: Ints | None  # [batches, rows]: in an ordered set, the visible rows after each one


@dataclass(frozen=True)
class Visit:
    node: Node
    rows: Ints  # [batches, rows]: row numbers in the node's table, -1 for none
    example_ids: Ints  # [batches, rows]: the example that each row serves
    cutoffs: Ints | None  # and that example's cutoff
    children: tuple["Visit", ...]
    segments: Segments | None = None

    def descend(self) -> Iterator["Visit"]:
        yield self
        for child in self.children:
            yield from child.descend()

    def joined(self) -> Iterator["Visit"]:
        """This node and those that to-one links lead to from it, whose rows lie side by side."""
        yield self
        for child in self.children:
            yield from () if child.segments else child.joined()


@dataclass(frozen=True)
class Walker:
    arrays: Arrays
    examples: Examples
    max_rows: int  # an example's larger sets are thinned to about this many rows a node
    max_latest_rows: dict[str, int] = field(
        default_factory=dict
    )  # most rows of an ordered set, by path

    def walk(
        self,
        examples: Ints,
        capacities: Capacities | None = None,
        rng: np.random.Generator | None = None,
    ) -> Visit:
        """`examples` is [batches, slots], -1 where empty. Without capacities, one exact batch."""
        target_rows, moments = self.examples.rows, self.examples.cutoffs
        if not len(target_rows):  # only empty slots, but `take` needs something to take
            target_rows, moments = (
                np.zeros(1, np.int32),
                None if moments is None else np.zeros(1, int),
            )

        def visit(
            node: Node, rows: Ints, example_ids: Ints, allowed: Ints, sets: Segments | None
        ) -> Visit:
            rows = rows.astype(np.intp)  # once, or every `take` would do it
            cutoffs = None if moments is None else moments.take(example_ids)
            here = Visit(node, rows, example_ids, cutoffs, (), sets)
            return replace(here, children=tuple(follow(c, here, allowed) for c in node.children))

        def follow(node: Node, above: Visit, allowed: Ints) -> Visit:
            assert node.edge is not None
            link, rows = self.arrays.edges[node.edge], above.rows
            if isinstance(link, ParentIndex):
                parents = link.rows.take(rows)
                if link.timestamps is not None and above.cutoffs is not None:
                    parents = np.where(link.timestamps.take(rows) < above.cutoffs, parents, -1)
                return visit(node, parents, above.example_ids, allowed, None)
            starts, ends = link.starts.take(rows), link.ends.take(rows)
            if link.timestamps is not None and above.cutoffs is not None:
                ends = _visible_ends(link.timestamps, starts, ends, above.cutoffs)
            if not node.is_set:
                only = link.rows.take(np.where(ends > starts, starts, -1))
                return visit(node, only, above.example_ids, allowed, None)

            fed = np.minimum(
                ends - starts,
                np.minimum(allowed, self.max_latest_rows.get(node.path, self.max_rows)),
            )
            spread = _Spread(fed, capacities[node.path] if capacities else int(fed.sum()))
            is_nested = any(below.is_set for child in node.children for below in child.descend())
            later = None
            if node.is_ordered:
                places = _consecutive(link, ends - fed, spread)
                later = np.maximum(spread(ends, 0) - 1 - places, 0)
            else:
                # Another sample would bring other sets below it, for which no room was measured.
                places = _sampled(link, starts, ends - starts, spread, None if is_nested else rng)
            if is_nested:
                allowed = spread(np.maximum(allowed // np.maximum(fed, 1), FEWEST_FED), 0)
            slots = np.broadcast_to(np.arange(rows.shape[1], dtype=np.int32), rows.shape)
            sets = Segments(spread(slots, rows.shape[1]), fed, starts, ends, ends - starts, later)
            members = link.rows.take(places, mode="clip")
            return visit(node, members, spread(above.example_ids, -1), allowed, sets)

        rows = np.where(examples >= 0, target_rows.take(examples), np.int32(-1))
        return visit(self.arrays.plan.root, rows, examples, np.full_like(rows, self.max_rows), None)

    def in_parts(self, examples: Ints, rows_per_part: int = 1_000_000) -> Iterator[Visit]:
        """Exact walks over consecutive runs of the examples, each of bounded size."""
        start, count = 0, 64
        while start < len(examples):
            visit = self.walk(examples[None, start : start + count])
            yield visit
            start += count
            rows = sum(part.rows.size for part in visit.descend())
            count = max(1, min(8 * count, count * rows_per_part // rows))


class _Spread:
    """Repeats a value of each owner for each of its rows, and fills each batch up with padding."""

    def __init__(self, fed: Ints, capacity: int) -> None:
        self.n_sampled, self.capacity = fed, capacity
        repeats = np.hstack([fed, capacity - fed.sum(axis=1, keepdims=True)]).ravel()
        self._sources = np.repeat(np.arange(len(repeats)), repeats).reshape(len(fed), capacity)

    def __call__(self, by_owner: NDArray[Any], padding: int) -> NDArray[Any]:
        padded = np.hstack([by_owner, np.full((len(by_owner), 1), padding, by_owner.dtype)])
        return padded.take(self._sources, mode="clip")


def _visible_ends(moments: Ints, starts: Ints, ends: Ints, cutoffs: Ints) -> Ints:
    """Bisect every set at once for its first row at or after the cutoff."""
    low, high, limits = starts.flatten(), ends.flatten(), cutoffs.ravel()
    open_ = np.flatnonzero((high > low) & (moments.take(high - 1) >= limits))
    while len(open_):
        middle = low[open_] + (high[open_] - low[open_]) // 2
        is_visible = moments[middle] < limits[open_]
        low[open_[is_visible]] = middle[is_visible] + 1
        high[open_[~is_visible]] = middle[~is_visible]
        open_ = open_[low[open_] < high[open_]]
    return high.reshape(ends.shape)


def _consecutive(link: ChildIndex, starts: Ints, spread: _Spread) -> Ints:
    firsts = np.cumsum(spread.n_sampled, axis=1, dtype=np.int32) - spread.n_sampled
    return spread(starts - firsts, len(link.rows)) + np.arange(spread.capacity)


def _sampled(
    link: ChildIndex, starts: Ints, sizes: Ints, spread: _Spread, rng: np.random.Generator | None
) -> Ints:
    places = _consecutive(link, starts, spread)
    if (sampled := sizes > spread.n_sampled).any():
        # An even stride through each set that is too large, from a random start while training.
        fed = spread.n_sampled[sampled]
        steps = np.arange(fed.sum()) - np.repeat(np.cumsum(fed) - fed, fed)
        offsets = np.repeat(rng.random(len(fed)), fed) if rng else 0.5
        strides = np.repeat(sizes[sampled] / fed, fed)
        places[spread(sampled, False)] += ((steps + offsets) * strides).astype(np.intp) - steps
    return places
