"""A walk as it would be without some of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Ints, Mask
from relnet.batching.walk import Visit


def without(visit: Visit, gone: dict[str, Mask]) -> Visit:
    """`gone` marks rows by path. What hangs below them goes too, and the rest of a set closes up.

    Exact summaries change only for a set that loses all its rows.
    """
    order = np.broadcast_to(np.arange(visit.rows.shape[1]), visit.rows.shape)
    return _close_up(visit, gone, np.ones(order.shape, bool), order)


def _close_up(visit: Visit, gone: dict[str, Mask], stays: Mask, order: Ints) -> Visit:
    """`stays` and `order` are those of the node above."""
    sets, leaves = visit.segments, gone.get(visit.node.path, np.False_)
    if sets:
        count, above = order.shape[1], order
        stays = _at(_padded(stays, False), sets.segment_ids) & ~leaves
        segment_ids = np.where(
            stays, _at(_padded(np.argsort(above), count), sets.segment_ids), count
        )
        order = np.argsort(segment_ids, kind="stable")
        segment_ids = _at(segment_ids, order).astype(np.int32)
        flat = (segment_ids + (count + 1) * np.arange(len(segment_ids))[:, None]).ravel()
        fed = np.bincount(flat, minlength=len(segment_ids) * (count + 1)).reshape(
            len(segment_ids), -1
        )
        fed, starts = fed[:, :count].astype(sets.n_sampled.dtype), _at(sets.starts, above)
        later = (
            _at(_padded(np.cumsum(fed, axis=1), 0), segment_ids)
            - 1
            - np.arange(segment_ids.shape[1])
        )
        sets = replace(
            sets,
            segment_ids=segment_ids,
            n_sampled=fed,
            starts=starts,
            ends=np.where(fed > 0, _at(sets.ends, above), starts),
            sizes=np.where(fed > 0, _at(sets.sizes - sets.n_sampled, above) + fed, 0),
            n_later=None if sets.n_later is None else np.maximum(later, 0),
        )
    else:
        stays = stays & ~leaves
    return Visit(
        visit.node,
        _at(np.where(stays, visit.rows, -1), order),
        _at(visit.example_ids, order),
        None if visit.cutoffs is None else _at(visit.cutoffs, order),
        tuple(_close_up(child, gone, stays, order) for child in visit.children),
        sets,
    )


def _at(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    return np.take_along_axis(values, places, axis=1)


def _padded(by_owner: NDArray[Any], padding: int) -> NDArray[Any]:
    return np.pad(by_owner, ((0, 0), (0, 1)), constant_values=padding)
