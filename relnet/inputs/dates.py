"""A column of dates as inputs: its age or its place in time, and its parts in the calendar."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relnet.array_types import Floats, Ints
from relnet.inputs.base import NodeRows, NumericInput, RowIndex, Visibility
from relnet.schema.times import POS_INF_TIME
from relnet.schema.values import DAY

HOUR = DAY // 24

# The calendar repeats after 400 years, so one table of that many days holds all of it.
DAYS_IN_400_YEARS = 146_097
_DAYS = np.arange(DAYS_IN_400_YEARS)
_MONTHS = (_DAYS.astype("M8[D]").astype("M8[M]").astype(int) % 12).astype(np.int8)
_WEEKDAYS = ((_DAYS + 3) % 7).astype(np.int8)  # Day 0 was a Thursday, and Monday is 0.


@dataclass(frozen=True)
class _DateInput(NumericInput):
    """All the inputs that come from one date are explained together, as that date."""

    visibility: Visibility

    @property
    def feature(self) -> Hashable:
        return self.path, self.column

    def texts(self, rows: NodeRows, index: RowIndex) -> pa.Array:
        timestamps = self._timestamps(rows)[index]
        seconds = pa.array(timestamps // 10**6, pa.timestamp("s"), mask=timestamps == POS_INF_TIME)
        without_zeros = pc.replace_substring_regex(seconds.cast(pa.string()), "( 00:00)?:00$", "")
        return without_zeros.fill_null("NULL")

    def _timestamps(self, rows: NodeRows) -> Ints:
        return rows.timestamps(self.column, self.visibility)


@dataclass(frozen=True)
class Date(_DateInput):
    """A date's place in time, in days since 1970."""

    kind = "date"

    def gather(self, rows: NodeRows) -> list[Floats]:
        timestamps = self._timestamps(rows)
        return [np.where(timestamps == POS_INF_TIME, np.nan, timestamps / DAY)]

    def format_value(self, value: np.floating[Any]) -> str:
        return str(np.datetime64(int(value), "D"))


@dataclass(frozen=True)
class Age(_DateInput):
    """How long before the cutoff a date lies, on the scale of `log_age`."""

    kind = "age"

    unit: int = HOUR

    def gather(self, rows: NodeRows) -> list[Floats]:
        return [log_age(rows.cutoffs, self._timestamps(rows), self.unit)]

    def values(self, rows: NodeRows) -> Floats:
        return age_in_days(rows.cutoffs, self._timestamps(rows))

    def value_name(self, start: str) -> str:
        return f"days since {self.name(start)}"


@dataclass(frozen=True)
class Calendar(_DateInput):
    """A date's month, weekday or hour in UTC, each counted from 0."""

    kind = "calendar"

    parts: tuple[Literal["month", "weekday", "hour"], ...]

    @property
    def width(self) -> int:
        return len(self.parts)

    def gather(self, rows: NodeRows) -> list[Floats]:
        timestamps = self._timestamps(rows)
        hours = timestamps // HOUR
        days = hours // 24
        # NumPy divides by a constant several times faster than it takes the remainder.
        day_in_cycle = days - days // DAYS_IN_400_YEARS * DAYS_IN_400_YEARS
        by_part = {
            "month": _MONTHS.take(day_in_cycle),
            "weekday": _WEEKDAYS.take(day_in_cycle),
            "hour": (hours - 24 * days).astype(np.int8),
        }
        nan_if_hidden = np.where(timestamps == POS_INF_TIME, np.float32("nan"), np.float32(0))
        return [by_part[part] + nan_if_hidden for part in self.parts]


def log_age(cutoffs: Ints, timestamps: Ints, unit: int) -> Floats:
    """Return asinh(age / unit), which is negative for a date that is known in advance."""
    ages = np.arcsinh((cutoffs - timestamps).astype(np.float32) / unit)
    return np.where(timestamps == POS_INF_TIME, np.float32("nan"), ages)


def age_in_days(cutoffs: Ints, timestamps: Ints) -> Floats:
    """Return the age as users read it, to a tenth of a day."""
    return np.where(timestamps == POS_INF_TIME, np.nan, (cutoffs - timestamps) / DAY).round(1)
