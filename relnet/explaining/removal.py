"""Rewrite a walk as it would be without some of its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Ints, Mask
from relnet.batching.walk import Segments, Visit


def without(visit: Visit, gone: dict[str, Mask]) -> Visit:
    """Return the walk without the rows that `gone` marks, by path.

    What hangs below those rows goes too, and the rest of a set closes up. Every array keeps its
    shape. Exact summaries change only for a set that loses all its rows.
    """
    is_kept = np.ones(visit.rows.shape, bool)
    order = np.broadcast_to(np.arange(visit.rows.shape[1]), visit.rows.shape)
    return _remove_rows(visit, gone, is_kept, order)


def _remove_rows(
    visit: Visit, gone: dict[str, Mask], is_kept_above: Mask, order_above: Ints
) -> Visit:
    """Remove rows from one visit and from those below it.

    `is_kept_above` marks the rows of the node above that stay, in their old order. `order_above`
    holds the old position of each of that node's rows, in their new order.
    """
    is_gone = gone.get(visit.node.path, np.False_)
    segments = visit.segments
    if segments is None:
        # The rows of a to-one link lie beside those above, and move with them.
        is_kept = is_kept_above & ~is_gone
        order = order_above
    else:
        is_kept = _of_owner(is_kept_above, segments.segment_ids, padding=False) & ~is_gone
        segments, order = _close_up(segments, is_kept, order_above)

    return Visit(
        node=visit.node,
        rows=_take(np.where(is_kept, visit.rows, -1), order),
        example_ids=_take(visit.example_ids, order),
        cutoffs=None if visit.cutoffs is None else _take(visit.cutoffs, order),
        children=tuple(_remove_rows(child, gone, is_kept, order) for child in visit.children),
        segments=segments,
    )


def _close_up(old: Segments, is_kept: Mask, owner_order: Ints) -> tuple[Segments, Ints]:
    """Return the segments of the rows that stay, and the old position of each row in the new order.

    The rows that stay follow their owners, and the others become padding at the end.
    """
    n_owners = owner_order.shape[1]
    new_owner_positions = np.argsort(owner_order)
    segment_ids = _of_owner(new_owner_positions, old.segment_ids, padding=n_owners)
    segment_ids = np.where(is_kept, segment_ids, n_owners)
    order = np.argsort(segment_ids, kind="stable")
    segment_ids = _take(segment_ids, order).astype(np.int32)

    n_sampled = _count_rows(segment_ids, n_owners).astype(old.n_sampled.dtype)
    has_rows = n_sampled > 0
    starts = _take(old.starts, owner_order)
    ends = np.where(has_rows, _take(old.ends, owner_order), starts)
    n_unsampled = _take(old.sizes - old.n_sampled, owner_order)
    sizes = np.where(has_rows, n_unsampled + n_sampled, 0)

    n_later = None
    if old.n_later is not None:
        set_ends = _of_owner(np.cumsum(n_sampled, axis=1), segment_ids, padding=0)
        n_later = np.maximum(set_ends - 1 - np.arange(segment_ids.shape[1]), 0)
    return Segments(segment_ids, n_sampled, starts, ends, sizes, n_later), order


def _count_rows(segment_ids: Ints, n_owners: int) -> Ints:
    """Return the number of rows of each owner, as [batches, owners]."""
    n_batches = len(segment_ids)
    # One count serves all batches, if each has separate bins. Its last bin takes the padding.
    bins_per_batch = n_owners + 1
    bins = segment_ids + bins_per_batch * np.arange(n_batches)[:, None]
    counts = np.bincount(bins.ravel(), minlength=n_batches * bins_per_batch)
    return counts.reshape(n_batches, bins_per_batch)[:, :n_owners]


def _of_owner(by_owner: NDArray[Any], segment_ids: Ints, padding: int) -> NDArray[Any]:
    """Give each row its owner's value, and give `padding` to the rows that have no owner."""
    padded = np.pad(by_owner, ((0, 0), (0, 1)), constant_values=padding)
    return _take(padded, segment_ids)


def _take(values: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """Index each batch of `values` by the same batch of `positions`."""
    return np.take_along_axis(values, positions, axis=1)
