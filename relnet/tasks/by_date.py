"""Measure within each date.

A forecast's user ranks the rows of one date. Over all dates together, a model would also get
credit for telling a busy week from a quiet one.
"""

from collections.abc import Callable

import numpy as np

from relnet.array_types import Floats, Ints

Metric = Callable[[Floats, Floats], float]


def rows_by_date(dates: Ints) -> list[Ints]:
    """Return the positions of each date's examples, from the earliest date to the latest."""
    order = np.argsort(dates, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(dates[order])) + 1)


def rankable_rows(labels: Floats, dates: Ints | None) -> list[Ints]:
    """Return the examples of each date whose labels differ. Without dates, all count as one."""
    parts = [np.arange(len(labels))] if dates is None else rows_by_date(dates)
    return [rows for rows in parts if np.ptp(labels[rows]) > 0]


def mean_within_dates(metric: Metric, labels: Floats, predictions: Floats, dates: Ints) -> float:
    """Average a metric over the dates that define it, each weighted by its number of examples."""
    parts = rankable_rows(labels, dates)
    if not parts:
        return np.nan
    scores = [metric(labels[rows], predictions[rows]) for rows in parts]
    return float(np.average(scores, weights=list(map(len, parts))))
