"""Inputs that describe a whole set to its owner, or a row's place in its set."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relnet.array_types import Floats
from relnet.inputs.base import NodeRows, NumericInput, Statistic, relative_path, round_to_digits
from relnet.inputs.dates import HOUR, age_in_days, log_age

SHOWN_DIGITS = 4


@dataclass(frozen=True)
class LaterRows(NumericInput):
    """How many rows of an ordered set come after this one, as log(1 + n)."""

    kind = "later_rows"
    describes_row = False

    def gather(self, rows: NodeRows) -> list[Floats]:
        return [np.log1p(rows.n_later, dtype=np.float32)]

    def values(self, rows: NodeRows) -> Floats:
        return rows.n_later.astype(float)

    def name(self, start: str) -> str:
        return "later rows"


@dataclass(frozen=True)
class SetSize(NumericInput):
    """How many visible rows a set has, as log(1 + n)."""

    kind = "set_size"

    def gather(self, rows: NodeRows) -> list[Floats]:
        return [np.log1p(rows.set_below(self.path).sizes, dtype=np.float32)]

    def values(self, rows: NodeRows) -> Floats:
        return rows.set_below(self.path).sizes.astype(float)

    def name(self, start: str) -> str:
        return f"count of {relative_path(self.path, start)}"


@dataclass(frozen=True)
class SetAge(NumericInput):
    """The age at the cutoff of an ordered set's first or last visible row."""

    kind = "set_age"

    end: Literal["first", "last"]
    unit: int = HOUR

    def gather(self, rows: NodeRows) -> list[Floats]:
        timestamps = rows.set_below(self.path).timestamps(self.end)
        return [log_age(rows.cutoffs, timestamps, self.unit)]

    def values(self, rows: NodeRows) -> Floats:
        return age_in_days(rows.cutoffs, rows.set_below(self.path).timestamps(self.end))

    def name(self, start: str) -> str:
        return f"days since {self.end} {relative_path(self.path, start)}"


@dataclass(frozen=True)
class Summary(NumericInput):
    """An exact statistic of a number over an ordered set's visible rows, or over its latest ones.

    Like `Number`, it is taken of the values less `origin`.
    """

    kind = "summary"
    reads_statistics = True

    statistic: Statistic
    latest_rows: int | None
    origin: float

    def gather(self, rows: NodeRows) -> list[Floats]:
        return [self._statistic(rows, self.statistic)]

    def values(self, rows: NodeRows) -> Floats:
        offset: float | Floats = self.origin
        if self.statistic == "sum":
            # Every value in a sum has had the origin taken off.
            offset = self.origin * self._statistic(rows, "count").astype(float)
        return round_to_digits(self._statistic(rows, self.statistic), SHOWN_DIGITS, offset)

    def name(self, start: str) -> str:
        column = super().name(start)
        if self.latest_rows is None:
            return f"{self.statistic} of {column}"
        if self.latest_rows == 1:
            return f"latest {column}"
        return f"{self.statistic} of latest {self.latest_rows} of {column}"

    def _statistic(self, rows: NodeRows, name: Statistic) -> Floats:
        return rows.set_below(self.path).statistic(name, self.column, self.latest_rows)
