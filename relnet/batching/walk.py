"""Follow the plan from some examples, and collect the row numbers of every node.

The result is ragged: a set's rows lie end to end, each with the position of its owner.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.features.arrays import Arrays
from relnet.features.joins import Children, Parents
from relnet.plan.tree import Node

Ints = NDArray[np.signedinteger[Any]]
Capacities = dict[str, int]  # rows in one batch, by the path of the root and of each set

FEWEST_FED = 8


@dataclass(frozen=True)
class Sets:
    """Shapes are [batches, rows] and [batches, owners]."""

    owners: Ints  # for each row; padding belongs to an extra owner after the last
    fed: Ints  # for each owner, how many of its rows are in the batch
    sizes: Ints  # and how many it has


@dataclass(frozen=True)
class Visit:
    node: Node
    rows: Ints  # [batches, rows]: row numbers in the node's table, -1 for none
    examples: Ints  # [batches, rows]: the example that each row serves
    children: tuple["Visit", ...]
    sets: Sets | None = None

    def descend(self) -> Iterator["Visit"]:
        yield self
        for child in self.children:
            yield from child.descend()


@dataclass(frozen=True)
class Walker:
    arrays: Arrays
    target_rows: Ints  # by example
    allowance: int  # an example's larger sets are sampled down to about this many rows a node

    def walk(
        self,
        examples: Ints,
        capacities: Capacities | None = None,
        rng: np.random.Generator | None = None,
    ) -> Visit:
        """`examples` is [batches, slots], -1 where empty. Without capacities, one exact batch."""

        def visit(node: Node, rows: Ints, served: Ints, allowed: Ints, sets: Sets | None) -> Visit:
            rows = rows.astype(np.intp)  # once, or every `take` would do it
            children = tuple(follow(child, rows, served, allowed) for child in node.children)
            return Visit(node, rows, served, children, sets)

        def follow(node: Node, rows: Ints, served: Ints, allowed: Ints) -> Visit:
            assert node.edge is not None
            link = self.arrays.edges[node.edge]
            if isinstance(link, Parents):
                return visit(node, link.rows.take(rows), served, allowed, None)
            starts, ends = link.starts.take(rows), link.ends.take(rows)
            if not node.is_set:
                only = link.rows.take(np.where(ends > starts, starts, -1))
                return visit(node, only, served, allowed, None)
            fed = np.minimum(ends - starts, allowed)
            capacity = capacities[node.path] if capacities else int(fed.sum())
            spread = _Spread(fed, capacity)
            is_nested = any(below.is_set for child in node.children for below in child.descend())
            # Another sample would bring other sets below it, for which no room was measured.
            members = _members(link, starts, ends - starts, spread, None if is_nested else rng)
            if is_nested:
                allowed = spread(np.maximum(allowed // np.maximum(fed, 1), FEWEST_FED), 0)
            slots = np.broadcast_to(np.arange(rows.shape[1], dtype=np.int32), rows.shape)
            sets = Sets(spread(slots, rows.shape[1]), fed, ends - starts)
            return visit(node, members, spread(served, -1), allowed, sets)

        rows = np.where(examples >= 0, self.target_rows.take(examples), np.int32(-1))
        return visit(
            self.arrays.plan.root, rows, examples, np.full_like(rows, self.allowance), None
        )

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
        self.fed, self.capacity = fed, capacity
        repeats = np.hstack([fed, capacity - fed.sum(axis=1, keepdims=True)]).ravel()
        self._sources = np.repeat(np.arange(len(repeats)), repeats).reshape(len(fed), capacity)

    def __call__(self, by_owner: NDArray[Any], padding: int) -> NDArray[Any]:
        padded = np.hstack([by_owner, np.full((len(by_owner), 1), padding, by_owner.dtype)])
        return padded.take(self._sources, mode="clip")


def _members(
    link: Children, starts: Ints, sizes: Ints, spread: _Spread, rng: np.random.Generator | None
) -> Ints:
    firsts = np.cumsum(spread.fed, axis=1, dtype=np.int32) - spread.fed
    places = spread(starts - firsts, len(link.rows)) + np.arange(spread.capacity)
    if (sampled := sizes > spread.fed).any():
        # An even stride through each set that is too large, from a random start while training.
        fed = spread.fed[sampled]
        steps = np.arange(fed.sum()) - np.repeat(np.cumsum(fed) - fed, fed)
        offsets = np.repeat(rng.random(len(fed)), fed) if rng else 0.5
        strides = np.repeat(sizes[sampled] / fed, fed)
        places[spread(sampled, False)] += ((steps + offsets) * strides).astype(np.intp) - steps
    return link.rows.take(places, mode="clip")
