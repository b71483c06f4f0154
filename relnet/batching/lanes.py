"""Lay sets end to end in parallel lanes, for a recurrence that resets between them.

Padding every set to the longest would cost some 25 times as much on skewed data.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.batching.gather import Array, Batch
from relnet.plan.tree import Node

SHORTEST_SHARE = 4


class Lanes(NamedTuple):
    rows: Array  # [time, lanes]: positions in the batch
    resets: Array  # [time, lanes]: True on the first row of a set
    lasts: Array  # [segment_ids]: where each set's last row lies, in the flattened [time, lanes]


def with_lanes(
    node: Node, batch: Batch, longest: dict[str, int], rng: np.random.Generator | None
) -> Batch:
    """An undated set is shuffled if given `rng`, else fed in an order that its values decide."""
    children = zip(node.children, batch.children, strict=True)
    batch = batch._replace(children=tuple(with_lanes(n, b, longest, rng) for n, b in children))
    if not node.is_set:
        return batch
    if node.is_ordered:
        ranks = np.zeros(batch.segment_ids.shape)
    else:
        ranks = rng.random(batch.segment_ids.shape) if rng else _signatures(batch)
    order = np.lexsort((ranks, batch.segment_ids), axis=-1)
    return batch._replace(lanes=_lay_out(batch, order, longest[node.path]))


def _lay_out(batch: Batch, order: NDArray[np.intp], longest: int) -> Lanes:
    """A lane takes the sets that start within its share of the rows, so it may run over by one."""
    batches, capacity = batch.segment_ids.shape
    share = max(SHORTEST_SHARE, longest // 2)
    length, lanes = share + longest - 1, -(-capacity // share)
    firsts = np.cumsum(batch.n_sampled, axis=1) - batch.n_sampled
    lane = np.minimum(firsts // share, lanes - 1)
    opens = np.diff(lane, axis=1, prepend=-1) > 0
    begins = firsts - np.maximum.accumulate(np.where(opens, firsts, 0), axis=1)

    step, position = np.nonzero(batch.present)
    owner = batch.segment_ids[step, position]
    within = position - firsts[step, owner]
    place = step, begins[step, owner] + within, lane[step, owner]
    rows = np.zeros((batches, length, lanes), np.int32)
    resets = np.ones(rows.shape, bool)
    rows[place], resets[place] = order[step, position], within == 0
    lasts = np.where(batch.n_sampled > 0, (begins + batch.n_sampled - 1) * lanes + lane, 0)
    return Lanes(rows, resets, lasts.astype(np.int32))


def _signatures(batch: Batch) -> NDArray[np.uint64]:
    """A hash of each row's inputs and of everything below it, with sets taken as unordered."""
    numbers = np.nan_to_num(batch.numbers, nan=np.inf).view(np.uint32)
    parts = np.concatenate([numbers, batch.slots.view(np.uint32)], axis=1).mT.astype(np.uint64)
    signature = _mix(parts + (np.arange(parts.shape[-1], dtype=np.uint64) << 32)).sum(axis=-1)
    for child in batch.children:
        below = _signatures(child)
        if child.segment_ids is not None:
            totals = np.pad(np.cumsum(below, axis=1), ((0, 0), (1, 0)))
            ends = np.cumsum(child.n_sampled, axis=1)
            below = np.take_along_axis(totals, ends, 1) - np.take_along_axis(
                totals, ends - child.n_sampled, 1
            )
        signature = _mix(signature) + below
    return _mix(signature + batch.present)


def _mix(values: Array) -> Array:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
