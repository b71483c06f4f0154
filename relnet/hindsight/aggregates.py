"""The aggregates of a set that an application might store with its owner."""

from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.hindsight.samples import SetSample
from relnet.schema.values import DAY

# These bound the number of aggregates, however wide a table is.
MAX_NUMBERS = 16
MAX_MULTIPLIED_NUMBERS = 5
MAX_CATEGORIES = 6
COMMONEST_VALUES = 8
# A category is a filter, as in "paid orders", if its commonest values cover this share of the rows.
FILTER_COVERAGE = 0.8
MAX_FILTERED_NUMBERS = 2
RECENT_DAYS = (7, 30, 60, 90, 180, 365)


class SetAggregates(NamedTuple):
    """Both are [aggregates, owners]. The first total is the number of rows."""

    totals: Floats  # These grow with every further row.
    others: Floats


def aggregate_sets(sets: SetSample, end: float) -> SetAggregates:
    """Aggregate each owner's rows, as a query that runs at the time `end` might."""
    numbers = [values.array for values in sets.columns if values.kind == "number"][:MAX_NUMBERS]
    categories = [values.array for values in sets.columns if values.kind == "category"]
    categories = [np.nan_to_num(array, nan=-1) for array in categories[:MAX_CATEGORIES]]
    filters = [mask for array in categories for mask in _filters(array)]
    filters += [mask for array in numbers for mask in _filters(array)][: 2 * COMMONEST_VALUES]
    amounts = [np.nan_to_num(array) for array in numbers]
    timestamps = sets.timestamps

    plain_terms: list[Floats] = [np.ones(len(timestamps)), *amounts, *filters]
    terms: list[Floats] = [a * b for a, b in combinations(amounts[:MAX_MULTIPLIED_NUMBERS], 2)]
    recent: list[Any] = [timestamps > end - days * DAY for days in RECENT_DAYS]
    terms += recent
    terms += [a * b for a, b in product(amounts[:MAX_FILTERED_NUMBERS], filters + recent)]
    terms += [_is_first_use(sets, array) for array in (timestamps // DAY, *categories)]
    totals = _reduce(np.add, sets, plain_terms + terms, empty=0)

    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        means = totals[1 : len(plain_terms)] / totals[0]
        squares = _reduce(np.add, sets, [array * array for array in amounts], empty=0)
        variances = (squares - totals[0] * means[: len(amounts)] ** 2) / (totals[0] - 1)
        filtered_times = [np.where(mask, timestamps, np.nan) for mask in filters]
        maxima = _reduce(np.fmax, sets, [timestamps, *numbers, *filtered_times], empty=np.nan)
        minima = _reduce(np.fmin, sets, [timestamps, *numbers], empty=np.nan)
        span = maxima[0] - minima[0]
        mean_gap = span / (totals[0] - 1)
    firsts = _at_rows(sets, numbers + categories, sets.starts)
    lasts = _at_rows(sets, numbers + categories, sets.starts + sets.sizes - 1)
    others = [means, variances, maxima, minima, span, mean_gap, firsts, lasts]
    return SetAggregates(totals, np.vstack(others))


def _filters(array: Floats) -> list[Any]:
    """Return a mask for each of a column's commonest values, if it has few."""
    probe = array[:: 1 + len(array) // 500]
    values, counts = np.unique(probe, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:COMMONEST_VALUES]
    if len(values) > 2 * COMMONEST_VALUES or counts[commonest].sum() < FILTER_COVERAGE * len(probe):
        return []
    return [array == value for value in values[commonest]]


def _is_first_use(sets: SetSample, array: Floats) -> Floats:
    """Mark the first row of each set that has each value. Their sum counts different values."""
    keys = array.astype(np.int64) * 1_000_003 + sets.owner_ids
    is_first = np.zeros(len(array))
    is_first[np.unique(keys, return_index=True)[1]] = 1
    return is_first


def _reduce(operation: np.ufunc, sets: SetSample, arrays: list[Floats], empty: float) -> Floats:
    results = np.full((len(arrays), sets.n_owners), empty, float)
    has_rows = sets.sizes > 0
    for result, array in zip(results, arrays, strict=True):
        result[has_rows] = operation.reduceat(array, sets.starts[has_rows], dtype=float)
    return results


def _at_rows(sets: SetSample, arrays: list[Floats], rows: Ints) -> Floats:
    results = np.full((len(arrays), sets.n_owners), np.nan)
    has_rows = sets.sizes > 0
    for result, array in zip(results, arrays, strict=True):
        result[has_rows] = array[rows[has_rows]]
    return results
