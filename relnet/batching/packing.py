"""Share examples out over batches of one fixed shape, so that one compiled program serves all.

A batch closes when the next example would overflow any node. No example is ever cut.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from relnet.array_types import Ints
from relnet.batching.walk import Capacities, Walker
from relnet.plan.tree import Node

# Spare slots for examples let a batch of small examples fill its sets.
SPARE_SLOTS = 1.125
INPUTS_PER_CATEGORY = 8
# Every capacity is a multiple of this, which suits vector instructions.
CAPACITY_STEP = 8


class Packer:
    """Measures how many rows each example brings to each set, and packs batches by that."""

    def __init__(self, walker: Walker, examples: Ints) -> None:
        plan = walker.arrays.plan
        nodes = [plan.root, *plan.sets]
        self._paths = [node.path for node in nodes]
        self._examples = examples
        # This is [all examples, nodes], and stays 0 for the examples that are not packed.
        self._row_counts = np.zeros((len(walker.examples), len(nodes)), np.int32)
        self._row_counts[examples, 0] = 1
        self.longest_sets = {node.path: 1 for node in plan.sets}
        self._measure_sets(walker)

        totals = self._row_counts.sum(axis=0)
        widths = [_count_inputs(node) for node in nodes]
        self.inputs_per_row = max(1.0, float(totals @ widths / max(1, totals.sum())))

    @property
    def rows_per_example(self) -> float:
        return max(1.0, float(self._row_counts.sum() / max(1, len(self._examples))))

    @property
    def rows_of_largest_example(self) -> int:
        return int(self._row_counts.sum(axis=1).max(initial=1))

    def capacities(self, batch_size: int, rounded: bool = False) -> Capacities:
        """Return room for `batch_size` typical examples, or for the largest one.

        `rounded` goes up to powers of two, so that similar jobs share a compiled program.
        """
        row_counts = self._row_counts[self._examples]
        if batch_size >= len(row_counts):
            room = row_counts.sum(axis=0)
        else:
            std_of_batch = row_counts.std(axis=0) * np.sqrt(batch_size)
            room = row_counts.mean(axis=0) * batch_size + std_of_batch / 2
            room[0] *= SPARE_SLOTS
        room = np.maximum(room, row_counts.max(axis=0, initial=CAPACITY_STEP))
        if rounded:
            room = 2 ** np.ceil(np.log2(room))
        else:
            room = CAPACITY_STEP * np.ceil(room / CAPACITY_STEP)
        return dict(zip(self._paths, map(int, room), strict=True))

    def pack(self, examples: Ints, capacities: Capacities) -> Ints:
        """Return [batches, slots] of the examples in the order given, with -1 in empty slots."""
        room = np.array([capacities[path] for path in self._paths])
        rows_so_far = np.cumsum(self._row_counts.take(examples, axis=0).T.copy(), axis=1)
        batches: list[Ints] = []
        start = 0
        while start < len(examples) or not batches:
            limits = room + rows_so_far[:, start - 1] if start else room
            stop = min(
                int(node_rows.searchsorted(limit, "right"))
                for node_rows, limit in zip(rows_so_far, limits, strict=True)
            )
            batch = np.full(room[0], -1, np.int32)
            batch[: stop - start] = examples[start:stop]
            batches.append(batch)
            start = stop
        return np.stack(batches)

    def shuffled(
        self, examples: Ints, capacities: Capacities, steps: int, seed: int
    ) -> Iterator[Ints]:
        """Yield endless [steps, slots] runs of batches, which depend on the seed alone."""
        n_needed = (steps + 1) * capacities[self._paths[0]]
        epochs = (np.random.default_rng([seed, epoch]).permutation(examples) for epoch in count())
        waiting = examples[:0]
        while True:
            while len(waiting) < n_needed:
                waiting = np.concatenate([waiting, next(epochs)])
            batches = self.pack(waiting[:n_needed], capacities)[:steps]
            waiting = waiting[np.count_nonzero(batches >= 0) :]
            yield batches

    def _measure_sets(self, walker: Walker) -> None:
        for walk in walker.in_parts(self._examples):
            example_ids = walk.example_ids[0]
            first_id = example_ids.min()
            set_visits = [visit for visit in walk.descend() if visit.segments]
            for column, visit in enumerate(set_visits, start=1):
                assert visit.segments is not None
                counts = np.bincount(
                    visit.example_ids[0] - first_id, minlength=np.ptp(example_ids) + 1
                )
                self._row_counts[example_ids, column] = counts[example_ids - first_id]
                longest = self.longest_sets[visit.node.path]
                self.longest_sets[visit.node.path] = int(
                    visit.segments.n_sampled.max(initial=longest)
                )


def _count_inputs(node: Node) -> int:
    """Estimate how many inputs a row has, with those of its to-one links."""
    n_inputs = len(node.number_sources) + INPUTS_PER_CATEGORY * len(node.categorical_inputs)
    return n_inputs + sum(_count_inputs(child) for child in node.children if not child.is_set)
