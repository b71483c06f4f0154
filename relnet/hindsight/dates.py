"""Find the dates that a cutoff cannot simply hide, and the columns that repeat a hidden date.

A cutoff hides a later date, so that it reads as NULL. That is what `shipped_at` held at the time.
But `last_order_at` held an earlier date, and its NULL says that another order is still to come.
"""

import numpy as np

from relnet.array_types import Floats, Ints, Mask
from relnet.hindsight.exactness import MIN_ROWS, misfit, sort_orders
from relnet.hindsight.samples import Values
from relnet.schema.values import DAY

N_AGE_BINS = 10
# A date is overwritten if it is hidden this many times as often earlier as at the end, and if that
# makes a difference for this share of the rows.
HIDDEN_RATIO = 2
MIN_HIDDEN_SHARE = 0.01
MIN_EVENTS = 10
# With a smaller share of later values, those are errors in a date that comes before its row.
MIN_LATER_SHARE = 0.05
MAX_GROUPS = 20
# A column repeats a date if it has this share of the exceptions that it would have had earlier.
EXCEPTION_RATIO = 0.25
# A number is the time until a date if it leaves this share of that time's variance unexplained.
DURATION_MISFIT = 0.02
# A date this far beyond the end of the data stands for "never".
NEVER_DAYS = 30 * 365


def is_fixed_term(dates: Floats, starts: Floats) -> bool:
    """Tell whether each date lies the same number of days or months after its row's start."""
    terms = (dates - starts)[~np.isnan(dates - starts)]
    return len(terms) > 0 and bool(np.ptp(terms) <= 4 * DAY)


def is_overwritten(dates: Floats, births: Floats, earlier: float, end: float) -> bool:
    """Tell whether rows of one age lack this date far more often earlier than at the end.

    A date that is written once is as often still to come at the end of the data as before it.
    """
    ages_earlier = earlier - births
    ages_at_end = end - births
    existed = ages_earlier > 0
    exists = ages_at_end > 0
    if not exists.any():
        return False
    # Where new rows stopped coming before the end, the youngest have no counterpart there.
    is_comparable = ages_earlier >= ages_at_end[exists].min()
    if np.count_nonzero(is_comparable) >= 5 * MIN_ROWS:
        existed = is_comparable
    if np.count_nonzero(existed) < MIN_ROWS:
        return False

    edges = np.unique(np.quantile(ages_earlier[existed], np.linspace(0, 1, N_AGE_BINS + 1)[1:-1]))
    bins_earlier = np.searchsorted(edges, ages_earlier[existed])
    bins_at_end = np.searchsorted(edges, ages_at_end[exists])
    hidden_earlier = _means_by_bin(bins_earlier, ~(dates[existed] < earlier), len(edges) + 1)
    hidden_at_end = _means_by_bin(bins_at_end, ~(dates[exists] <= end), len(edges) + 1)
    is_matched = ~np.isnan(hidden_earlier + hidden_at_end)
    weights = np.bincount(bins_earlier, minlength=len(edges) + 1)[is_matched]
    n_earlier = weights @ hidden_earlier[is_matched]
    n_at_end = weights @ hidden_at_end[is_matched]
    n_needed = max(2 * MIN_EVENTS, MIN_HIDDEN_SHARE * weights.sum())
    return bool(n_earlier > HIDDEN_RATIO * n_at_end and n_earlier - n_at_end >= n_needed)


class HiddenDate:
    """A date of some rows that may lie after `seen_from`, the time from which they are seen."""

    def __init__(self, dates: Floats, seen_from: Floats, earlier: float, end: float) -> None:
        self._dates = np.where(dates < end + NEVER_DAYS * DAY, dates, np.nan)
        self._seen_from = seen_from
        self._earlier = earlier
        self._end = end
        self._is_later = self._dates > seen_from
        n_needed = max(MIN_EVENTS, MIN_LATER_SHARE * np.count_nonzero(~np.isnan(self._dates)))
        self.is_ever_hidden = np.count_nonzero(self._is_later) >= n_needed

    def is_told_by(self, values: Values) -> bool:
        """Tell whether a column says that this date has come, or how long it took."""
        # An audit stamp is never NULL, and says that something happened by being later.
        for has_happened in (~np.isnan(self._dates), self._is_later):
            if self._is_flagged_by(_groups(values), has_happened):
                return True
        return values.kind == "number" and self._is_measured_by(values)

    def _is_flagged_by(self, groups: Ints, has_happened: Mask) -> bool:
        # A date far beyond the end of the data is a plan, and so may be the column that implies it.
        if self._count_pending(2 * self._end - self._earlier, self._end) >= MIN_EVENTS:
            return False
        rates = _means_by_bin(groups, has_happened, groups.max() + 1)
        is_flagged = ((rates >= 0.9) & (np.bincount(groups) >= 3))[groups]
        n_happened = int(has_happened.sum())
        coverage = np.count_nonzero(is_flagged & has_happened) / max(n_happened, 1)
        # Where the event is the rule, an early cohort alone would also have had it.
        if coverage < (0.5 if has_happened.mean() < 0.5 else 0.98):
            return False
        n_exceptions = np.count_nonzero(is_flagged & ~has_happened)
        n_by_chance = np.count_nonzero(is_flagged) * (1 - has_happened.mean())
        if n_by_chance < MIN_EVENTS or n_exceptions > 0.1 * n_by_chance:
            return False
        # A kind of row that leads to the event, unlike a flag, is at all times waiting for it.
        had_happened = has_happened & (self._dates < self._earlier)
        was_waiting = is_flagged & (self._seen_from < self._earlier) & ~had_happened
        return bool(n_exceptions <= EXCEPTION_RATIO * (was_waiting.sum() - n_exceptions))

    def _is_measured_by(self, values: Values) -> bool:
        # A due date is as often still to come at the end of the data as before it.
        n_planned = self._count_pending(self._end, self._end)
        if n_planned > EXCEPTION_RATIO * self._count_pending(self._earlier, self._earlier):
            return False
        dates = self._dates[self._is_later]
        starts = self._seen_from[self._is_later]
        durations = np.array([dates - starts, dates // DAY - starts // DAY])
        return misfit(values.take(self._is_later), sort_orders(durations)).share < DURATION_MISFIT

    def _count_pending(self, after: float, seen_by: float) -> int:
        return int(np.count_nonzero((self._dates > after) & (self._seen_from <= seen_by)))


def _groups(values: Values) -> Ints:
    """Group rows by their value, if the column has few, and otherwise by its sign or by NULL."""
    distinct, groups = np.unique(values.array, return_inverse=True)
    if len(distinct) <= MAX_GROUPS:
        return groups
    return np.unique(np.sign(values.array), return_inverse=True)[1]


def _means_by_bin(bins: Ints, mask: Mask, n_bins: int) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.bincount(bins, mask, n_bins) / np.bincount(bins, minlength=n_bins)
