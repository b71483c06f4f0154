"""Find the columns that were computed from later rows, as a running total or a status is."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from relnet.array_types import Floats, Ints, Mask
from relnet.hindsight.aggregates import aggregate_sets
from relnet.hindsight.exactness import (
    EARLIER_SHARE,
    MIN_ROWS,
    Misfit,
    fits_only_the_end,
    misfit,
    orders_within_bins,
    sort_orders,
)
from relnet.hindsight.samples import SetSample, Source, Values

# A sum of several totals is fitted only with this many owners for each of them.
OWNERS_PER_TOTAL = 5
# Two aggregates together are tried for a column of up to this many values, once one aggregate alone
# fits it this much better at the end than before.
MAX_SEGMENTS = 125
PROMISING_RATIO = 0.85
# A stored total equals the true one to within a rounding to cents.
ROUNDING = 0.006
# That many owners do not all equal their totals by chance.
MIN_EQUAL_OWNERS = 8
# A column is the same in all of an owner's rows if this share of the later ones repeat the first.
REPEATED_SHARE = 0.98


class _SetState:
    """The sets of a sample as they stood at some time, for the owners that existed then."""

    def __init__(self, sets: SetSample, end: float, exists: Mask, suspects: list[Values]) -> None:
        self._misfits: dict[Values, Misfit] = {}
        self.exists = exists
        self.has_rows = exists & (sets.sizes > 0)
        aggregates = aggregate_sets(sets, end)
        self.totals = aggregates.totals
        totals = aggregates.totals[:, self.has_rows]
        numbers = [values.array[self.has_rows] for values in suspects if values.kind == "number"]
        others = aggregates.others[:, self.has_rows]
        self._aggregates = np.vstack([totals, others, *_linear_fits(totals, numbers)])

    @cached_property
    def _orders(self) -> Ints:
        return sort_orders(self._aggregates)

    @cached_property
    def _order_by_size(self) -> Ints:
        return sort_orders(self.totals[:1, self.exists])

    def misfit(self, values: Values) -> Misfit:
        """Compare the owners that have rows. Of the others, no trait could be told either."""
        if values not in self._misfits:
            self._misfits[values] = misfit(values.take(self.has_rows), self._orders)
        return self._misfits[values]

    def misfit_of_pairs(self, values: Values) -> Misfit:
        """Try the best aggregate with each other one, for a segment by recency and frequency."""
        orders = orders_within_bins(self._aggregates, self.misfit(values).best)
        return min(self.misfit(values), misfit(values.take(self.has_rows), orders))

    def misfit_of_size(self, values: Values) -> Misfit:
        """Compare all owners by their number of rows, for a flag that says whether it is 0."""
        return misfit(values.take(self.exists), self._order_by_size)

    def count_unequal(self, values: Values) -> int:
        """Count the owners whose value is not their total, for the total that fits best."""
        stored = np.nan_to_num(values.array[self.exists])
        differences = np.abs(self.totals[:, self.exists] - stored)
        return int((differences > ROUNDING + 1e-6 * np.abs(stored)).sum(axis=1).min())


def find_totals(
    suspects: list[Values], sets: SetSample, births: Floats, seen_from: Floats, end: float
) -> list[Source]:
    """Return the suspects, one value for each owner, that aggregate rows which a cutoff hides.

    An owner exists from its birth. An example may see it, but not its later rows, from `seen_from`.
    """
    is_visible = sets.timestamps < seen_from[sets.owner_ids]
    if not suspects or np.count_nonzero(~is_visible) < MIN_ROWS:
        return []
    all_owners = np.ones(sets.n_owners, bool)
    at_end = _SetState(sets, end, all_owners, suspects)
    suspects = [values for values in suspects if _may_fit(at_end, values)]
    if not suspects:
        return []
    earlier_time = float(np.quantile(sets.timestamps, EARLIER_SHARE))
    earlier_sets = sets.take(sets.timestamps < earlier_time)
    earlier = _SetState(earlier_sets, earlier_time, ~(births >= earlier_time), suspects)
    blamed = [values for values in suspects if _is_computed(values, at_end, earlier)]
    if not blamed:
        return []
    # A count of the rows before the cutoff is exact at the end too, if few rows came after it.
    visible = _SetState(sets.take(is_visible), end, all_owners, blamed)
    return [values.source for values in blamed if not _fits_as_well(values, visible, at_end)]


def find_later_totals(suspects: list[Values], sets: SetSample, cutoffs: Floats) -> list[Source]:
    """Return the suspects that add up only rows after their cutoff, as `visits_next_month` does."""
    is_later = sets.timestamps >= cutoffs[sets.owner_ids]
    if not suspects or min(is_later.sum(), (~is_later).sum()) < MIN_ROWS:
        return []
    later = sets.take(is_later)
    # With time running backwards to the cutoff, the recent rows are those that follow it first.
    later = replace(later, timestamps=cutoffs[later.owner_ids] - later.timestamps)
    state = _SetState(later, 0, np.ones(sets.n_owners, bool), [])
    return [values.source for values in suspects if _equals_a_total(state, values)]


def split_off_repeated(sets: SetSample) -> tuple[SetSample, list[Values]]:
    """Take out the columns that repeat one value in all of an owner's rows, and return those.

    Such a column describes the owner, as a customer's total does that is copied to each order.
    """
    first_rows = sets.starts[sets.owner_ids]
    is_later_row = sets.timestamps > sets.timestamps[first_rows]
    if np.count_nonzero(is_later_row) < MIN_ROWS:
        return sets, []
    varying = []
    repeated = []
    for values in sets.columns:
        array = np.nan_to_num(values.array, nan=np.inf)
        n_repeats = np.count_nonzero((array == array[first_rows])[is_later_row])
        # A column that is nearly always 0 repeats itself by chance.
        n_by_chance = np.count_nonzero((array == np.roll(array, len(array) // 2))[is_later_row])
        n_later = np.count_nonzero(is_later_row)
        if n_repeats - n_by_chance > REPEATED_SHARE * (n_later - n_by_chance):
            firsts = values.array.take(sets.starts, mode="clip")
            repeated.append(replace(values, array=np.where(sets.sizes > 0, firsts, np.nan)))
        else:
            varying.append(values)
    return replace(sets, columns=varying), repeated


def _may_fit(at_end: _SetState, values: Values) -> bool:
    best = min(at_end.misfit(values), at_end.misfit_of_size(values))
    return best.share < EARLIER_SHARE or _equals_a_total(at_end, values)


def _is_computed(values: Values, at_end: _SetState, earlier: _SetState) -> bool:
    if fits_only_the_end(at_end.misfit_of_size(values), earlier.misfit_of_size(values)):
        return True
    misfit_at_end = at_end.misfit(values)
    misfit_earlier = earlier.misfit(values)
    if fits_only_the_end(misfit_at_end, misfit_earlier):
        return True
    # Large sets keep their ranks without their last rows, but not their exact totals.
    if _equals_a_total(at_end, values):
        return 4 * at_end.count_unequal(values) <= earlier.count_unequal(values)
    is_segment = len(np.unique(values.array)) <= MAX_SEGMENTS
    if is_segment and misfit_at_end.share < PROMISING_RATIO * misfit_earlier.share:
        return fits_only_the_end(at_end.misfit_of_pairs(values), earlier.misfit_of_pairs(values))
    return False


def _equals_a_total(state: _SetState, values: Values) -> bool:
    if values.kind != "number":
        return False
    # In a set of one row, a total cannot be told from a value that was copied to that row.
    is_telling = (state.totals[0] > 1) & (np.nan_to_num(values.array) != 0)
    n_telling = int(is_telling.sum())
    return n_telling >= MIN_EQUAL_OWNERS and 10 * state.count_unequal(values) < n_telling


def _fits_as_well(values: Values, visible: _SetState, at_end: _SetState) -> bool:
    if _equals_a_total(at_end, values):
        return visible.count_unequal(values) <= at_end.count_unequal(values)
    misfit_visible = min(visible.misfit(values), visible.misfit_of_size(values))
    misfit_at_end = min(at_end.misfit(values), at_end.misfit_of_size(values))
    return misfit_visible.share <= misfit_at_end.share


def _linear_fits(totals: Floats, numbers: list[Floats]) -> list[Floats]:
    """Fit each number as a weighted sum of totals, as a score is of up and down votes."""
    if not numbers or totals.shape[1] < OWNERS_PER_TOTAL * len(totals):
        return []
    design = np.vstack(
        [totals / (np.abs(totals).max(axis=1, keepdims=True) + 1e-30), np.ones(totals.shape[1])]
    )
    targets = np.nan_to_num(np.array(numbers))
    weights = np.linalg.lstsq(design @ design.T, design @ targets.T)[0]
    return list(weights.T @ design)
