"""Lay sets end to end in parallel lanes, for a recurrence that resets between them.

Padding every set to the longest would cost some 25 times as much on skewed data.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.batching.gather import Array, Batch
from relnet.plan.tree import Node

# Each lane is given at least this many of a batch's rows, however short the sets are.
FEWEST_ROWS_PER_LANE = 4


class Lanes(NamedTuple):
    """The order in which a recurrence reads the rows of one batch.

    Attributes:
        rows: [time, lanes]. The position in the batch of the row that is read at each step.
        resets: [time, lanes]. True on the first row of a set, and where a lane is idle.
        lasts: [owners]. Where each set's last row lies, in the flattened [time, lanes].
    """

    rows: Array
    resets: Array
    lasts: Array


def with_lanes(
    node: Node, batch: Batch, longest: dict[str, int], rng: np.random.Generator | None
) -> Batch:
    """Return the batch with lanes for each of its sets. `longest` bounds their sizes, by path.

    An ordered set keeps its order. Any other is shuffled if `rng` is given, and otherwise is read
    in an order that its values decide.
    """
    children = [
        with_lanes(child_node, child_batch, longest, rng)
        for child_node, child_batch in zip(node.children, batch.children, strict=True)
    ]
    batch = batch._replace(children=tuple(children))
    if not node.is_set:
        return batch

    sort_keys: Array
    if node.is_ordered:
        # The sort is stable, so equal keys leave the rows as they are.
        sort_keys = np.zeros(batch.segment_ids.shape)
    elif rng is not None:
        sort_keys = rng.random(batch.segment_ids.shape)
    else:
        sort_keys = _row_hashes(batch)
    order = np.lexsort((sort_keys, batch.segment_ids), axis=-1)
    return batch._replace(lanes=_lay_out(batch, order, longest[node.path]))


def _lay_out(batch: Batch, order: NDArray[np.intp], longest: int) -> Lanes:
    """Give each lane an equal run of the rows, and with it the sets that start in that run.

    A lane's last set may run over, so every lane has room for one more set of the longest size.
    """
    n_batches, capacity = batch.segment_ids.shape
    rows_per_lane = max(FEWEST_ROWS_PER_LANE, longest // 2)
    n_steps = rows_per_lane + longest - 1
    n_lanes = math.ceil(capacity / rows_per_lane)

    # These arrays have an entry for each set: [batches, owners].
    set_starts = np.cumsum(batch.n_sampled, axis=1) - batch.n_sampled
    set_lanes = np.minimum(set_starts // rows_per_lane, n_lanes - 1)
    is_first_in_lane = np.diff(set_lanes, axis=1, prepend=-1) > 0
    lane_starts = np.maximum.accumulate(np.where(is_first_in_lane, set_starts, 0), axis=1)
    first_steps = set_starts - lane_starts
    last_steps = first_steps + batch.n_sampled - 1
    lasts = np.where(batch.n_sampled > 0, last_steps * n_lanes + set_lanes, 0)

    # These arrays have an entry for each row that is present, in all batches.
    batch_ids, positions = np.nonzero(batch.present)
    segment_ids = batch.segment_ids[batch_ids, positions]
    ranks_in_set = positions - set_starts[batch_ids, segment_ids]
    steps = first_steps[batch_ids, segment_ids] + ranks_in_set
    lanes = set_lanes[batch_ids, segment_ids]

    rows = np.zeros((n_batches, n_steps, n_lanes), np.int32)
    rows[batch_ids, steps, lanes] = order[batch_ids, positions]
    resets = np.ones(rows.shape, bool)
    resets[batch_ids, steps, lanes] = ranks_in_set == 0
    return Lanes(rows, resets, lasts.astype(np.int32))


def _row_hashes(batch: Batch) -> NDArray[np.uint64]:
    """Hash each row's inputs and everything below it, with sets taken as unordered."""
    # NaN has many bit patterns, and infinity has one.
    number_bits = np.nan_to_num(batch.numbers, nan=np.inf).view(np.uint32)
    category_bits = batch.category_ids.view(np.uint32)
    input_bits = np.concatenate([number_bits, category_bits], axis=1).mT.astype(np.uint64)
    # The upper half says which input a value belongs to, so that swapping two changes the hash.
    input_tags = np.arange(input_bits.shape[-1], dtype=np.uint64) << 32
    hashes = _mix(input_bits + input_tags).sum(axis=-1)
    for child in batch.children:
        child_hashes = _row_hashes(child)
        if child.segment_ids is not None:
            child_hashes = _sum_by_set(child_hashes, child.n_sampled)
        hashes = _mix(hashes) + child_hashes
    return _mix(hashes + batch.present.astype(np.uint64))


def _sum_by_set(values: NDArray[np.uint64], n_sampled: Array) -> NDArray[np.uint64]:
    """Sum [batches, rows] into [batches, owners], for sets that lie end to end."""
    running_sums = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
    ends = np.cumsum(n_sampled, axis=1)
    sums_at_ends = np.take_along_axis(running_sums, ends, axis=1)
    sums_at_starts = np.take_along_axis(running_sums, ends - n_sampled, axis=1)
    return sums_at_ends - sums_at_starts


def _mix(values: Array) -> Array:
    """Scramble the bits of 64-bit integers, with the finaliser of SplitMix64."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
