"""A walk as it would be without some of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.batching.walk import Ints, Visit

Mask = NDArray[np.bool_]


def without(visit: Visit, gone: dict[str, Mask]) -> Visit:
    """`gone` marks rows by path. What hangs below them goes too, and the rest of a set closes up.

    Exact summaries change only for a set that loses all its rows.
    """
    order = np.broadcast_to(np.arange(visit.rows.shape[1]), visit.rows.shape)
    return _close_up(visit, gone, np.ones(order.shape, bool), order)


def _close_up(visit: Visit, gone: dict[str, Mask], stays: Mask, order: Ints) -> Visit:
    """`stays` and `order` are those of the node above."""
    sets, leaves = visit.sets, gone.get(visit.node.path, np.False_)
    if sets:
        count, above = order.shape[1], order
        stays = _at(_padded(stays, False), sets.owners) & ~leaves
        owners = np.where(stays, _at(_padded(np.argsort(above), count), sets.owners), count)
        order = np.argsort(owners, kind="stable")
        owners = _at(owners, order).astype(np.int32)
        flat = (owners + (count + 1) * np.arange(len(owners))[:, None]).ravel()
        fed = np.bincount(flat, minlength=len(owners) * (count + 1)).reshape(len(owners), -1)
        fed, starts = fed[:, :count].astype(sets.fed.dtype), _at(sets.starts, above)
        later = _at(_padded(np.cumsum(fed, axis=1), 0), owners) - 1 - np.arange(owners.shape[1])
        sets = replace(
            sets,
            owners=owners,
            fed=fed,
            starts=starts,
            ends=np.where(fed > 0, _at(sets.ends, above), starts),
            sizes=np.where(fed > 0, _at(sets.sizes - sets.fed, above) + fed, 0),
            later=None if sets.later is None else np.maximum(later, 0),
        )
    else:
        stays = stays & ~leaves
    return Visit(
        visit.node,
        _at(np.where(stays, visit.rows, -1), order),
        _at(visit.examples, order),
        None if visit.cutoffs is None else _at(visit.cutoffs, order),
        tuple(_close_up(child, gone, stays, order) for child in visit.children),
        sets,
    )


def _at(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    return np.take_along_axis(values, places, axis=1)


def _padded(by_owner: NDArray[Any], padding: int) -> NDArray[Any]:
    return np.pad(by_owner, ((0, 0), (0, 1)), constant_values=padding)
