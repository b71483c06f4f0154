"""Share examples out over batches of one fixed shape, so that one compiled program serves all.

A batch closes when the next example would overflow any node. No example is ever cut.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from relnet.array_types import Ints
from relnet.batching.walk import Capacities, Walker
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Node, Plan

SPARE_SLOTS = 1.125  # lets a batch of small examples fill its sets
INPUTS_PER_CATEGORY = 8


class Packer:
    def __init__(self, walker: Walker, examples: Ints) -> None:
        """Measures how many rows each of these examples brings to each set."""
        plan = walker.arrays.plan
        self._paths = [node.path for node in (plan.root, *plan.sets)]
        self._rows = np.zeros((len(walker.examples), len(self._paths)), np.int32)
        self._rows[examples, 0] = 1
        self._examples = examples
        self.longest = dict.fromkeys(self._paths[1:], 1)
        widths = [_inputs(plan, node) for node in (plan.root, *plan.sets)]
        for part in walker.in_parts(examples):
            example_ids = part.example_ids[0]
            sets = [(visit, visit.segments) for visit in part.descend() if visit.segments]
            for column, (visit, found) in enumerate(sets, start=1):
                rows = np.bincount(
                    visit.example_ids[0] - example_ids.min(), minlength=np.ptp(example_ids) + 1
                )
                self._rows[example_ids, column] = rows[example_ids - example_ids.min()]
                path = visit.node.path
                self.longest[path] = max(self.longest[path], int(found.n_sampled.max(initial=0)))
        totals = self._rows.sum(axis=0)
        self.inputs_per_row = max(1.0, float(totals @ widths / max(1, totals.sum())))

    @property
    def rows_per_example(self) -> float:
        return max(1.0, float(self._rows.sum() / max(1, len(self._examples))))

    @property
    def most_rows(self) -> int:
        return int(self._rows.sum(axis=1).max(initial=1))

    def capacities(self, batch_size: int, rounded: bool = False) -> Capacities:
        """Room for `batch_size` typical examples, or for the largest one.

        `rounded` goes up to powers of two, so that similar jobs share a compiled program.
        """
        rows = self._rows[self._examples]
        if batch_size >= len(rows):
            room = rows.sum(axis=0)
        else:
            room = rows.mean(axis=0) * batch_size + rows.std(axis=0) * np.sqrt(batch_size) / 2
            room[0] *= SPARE_SLOTS
        room = np.maximum(np.maximum(room, rows.max(axis=0, initial=0)), 8)
        room = 2 ** np.ceil(np.log2(room)) if rounded else 8 * np.ceil(room / 8)
        return dict(zip(self._paths, map(int, room), strict=True))

    def pack(self, examples: Ints, capacities: Capacities) -> Ints:
        """[batches, slots], in the order given, with -1 in empty slots."""
        room = np.array([capacities[path] for path in self._paths])
        totals = np.cumsum(self._rows.take(examples, axis=0).T.copy(), axis=1)
        batches: list[Ints] = []
        start = 0
        while start < len(examples) or not batches:
            limits = room + (totals[:, start - 1] if start else 0)
            stop = min(
                int(t.searchsorted(limit, "right")) for t, limit in zip(totals, limits, strict=True)
            )
            batches.append(np.full(room[0], -1, np.int32))
            batches[-1][: stop - start] = examples[start:stop]
            start = stop
        return np.stack(batches)

    def shuffled(
        self, examples: Ints, capacities: Capacities, steps: int, seed: int
    ) -> Iterator[Ints]:
        """Endless [steps, slots] runs of batches, a function of the seed alone."""
        needed = (steps + 1) * capacities[self._paths[0]]
        epochs = (np.random.default_rng([seed, epoch]).permutation(examples) for epoch in count())
        waiting = examples[:0]
        while True:
            while len(waiting) < needed:
                waiting = np.concatenate([waiting, next(epochs)])
            batches = self.pack(waiting[:needed], capacities)[:steps]
            waiting = waiting[np.count_nonzero(batches >= 0) :]
            yield batches


def _inputs(plan: Plan, node: Node) -> int:
    """About how many inputs a row has, with those of its to-one links."""
    own = len(number_inputs(plan, node))
    own += INPUTS_PER_CATEGORY * len(plan.tables[node.table].categories)
    return own + sum(_inputs(plan, child) for child in node.children if not child.is_set)
