"""Folds that test dated rows by date."""

import numpy as np

from relnet.features.examples import Examples
from relnet.features.labels import FEWEST_LABELS
from relnet.training.folds import Fold, positions_of, with_groups_apart

# A period is tested only if at least this share of the rows precede it.
MIN_EARLIER_SHARE = 0.1


def dated_folds(examples: Examples, count: int) -> list[Fold]:
    """Cut the later half of the rows into periods, each of which learns from the rows before it.

    Rows of one date stay together, so there may be fewer than `count` folds, or none.
    """
    cutoffs = examples.cutoffs
    assert cutoffs is not None
    n_rows = len(cutoffs)
    in_order = np.sort(cutoffs)
    starts = np.unique(in_order[np.linspace(n_rows / 2, n_rows, count, endpoint=False).astype(int)])
    n_earlier = np.searchsorted(in_order, starts)
    starts = starts[n_earlier >= max(FEWEST_LABELS, MIN_EARLIER_SHARE * n_rows)]

    periods = np.searchsorted(starts, cutoffs, side="right") - 1
    folds = [
        with_groups_apart(examples, Fold(positions_of(periods < k), positions_of(periods == k)), k)
        for k in range(len(starts))
    ]
    return [fold for fold in folds if fold is not None]
