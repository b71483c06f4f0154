"""Measure how nearly a column is a function of some aggregate, and judge two such measures.

The rows are sorted by the aggregate, and each is predicted by its neighbour. That needs no model,
suits any shape of function, and leaves next to no error for an exact one.
"""

from typing import NamedTuple

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.hindsight.samples import Values

# The earlier state of a set has this share of its rows.
EARLIER_SHARE = 0.8
# A column is blamed when its error at the end is below this share of what a fixed trait would have.
SAFETY_FACTOR = 0.5
STANDARD_ERRORS = 3
MIN_ROWS = 20
# Below the first share a column is an exact function, and above the second it is hardly one.
EXACT = 0.02
LOOSE = 0.5


class Misfit(NamedTuple):
    """The share of a column's variance that the best of some aggregates leaves unexplained."""

    share: float
    standard_error: float
    best: int  # This is the position of that aggregate.


NO_FIT = Misfit(1.0, 0.0, 0)
TOO_FEW_ROWS = Misfit(1.0, np.inf, 0)


def sort_orders(aggregates: Floats) -> Ints:
    """Return the order of the rows by each of [aggregates, rows]. Ties come in random order."""
    shuffle = np.random.default_rng(0).permutation(aggregates.shape[1])
    return shuffle[np.argsort(np.nan_to_num(aggregates[:, shuffle], nan=np.inf), axis=1)]


def orders_within_bins(aggregates: Floats, first: int) -> Ints:
    """Return orders by two aggregates: by narrow bins of the `first`, and in them by each one."""
    n_rows = aggregates.shape[1]
    bins = np.floor(ranks(aggregates[first]) * np.sqrt(n_rows) / 2).astype(np.int16)
    orders = sort_orders(aggregates)
    return np.take_along_axis(orders, np.argsort(bins[orders], axis=1, kind="stable"), axis=1)


def misfit(values: Values, orders: Ints) -> Misfit:
    """Compare the values of neighbours in each order with those of any two rows."""
    n_rows = len(values.array)
    if n_rows < MIN_ROWS or not len(orders):
        return TOO_FEW_ROWS
    positions = ranks(values.array).astype(np.float32)
    steps = np.diff(positions[orders], axis=1)
    if values.kind == "category":
        shares = np.unique(positions, return_counts=True)[1] / n_rows
        errors = (steps != 0).astype(np.float32)
        chance_error = 1 - (shares**2).sum()
    else:
        errors = steps * steps
        chance_error = 2 * positions.var()
    if chance_error < 1e-9:
        return NO_FIT
    mean_errors = errors.mean(axis=1)
    best = int(mean_errors.argmin())
    standard_error = errors[best].std() / np.sqrt(n_rows)
    return Misfit(mean_errors[best] / chance_error, standard_error / chance_error, best)


def fits_only_the_end(at_end: Misfit, earlier: Misfit) -> bool:
    """Tell whether the last rows of the data explain more than they could of a fixed trait.

    More rows tell more of a trait, too. The error of a number falls in proportion to their count,
    and that of a category can fall exponentially. A value that was computed from them has none.
    """
    # A flag on each set's last row is hardly ever set earlier, so that error is known only roughly.
    if at_end.share < EXACT and earlier.share > LOOSE:
        return earlier != TOO_FEW_ROWS
    as_number = EARLIER_SHARE * earlier.share
    as_category = earlier.share ** (1 / EARLIER_SHARE)
    bound = SAFETY_FACTOR * min(as_number, as_category)
    bound_error = earlier.standard_error * bound / max(earlier.share, 1e-12)
    return bound - at_end.share > STANDARD_ERRORS * np.hypot(bound_error, at_end.standard_error)


def ranks(array: Floats) -> Floats:
    """Return ranks from 0 to 1. Equal values share theirs, and NULL is the highest value."""
    _, value_ids, counts = np.unique(array, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(array))[value_ids]
