"""The range in which most values of a column lie, by which columns of two tables are compared."""

from typing import NamedTuple

from relnet.schema.columns import Column, column_sql
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

# A range is measured on about this many rows.
SAMPLED_ROWS = 10_000


class UsualRange(NamedTuple):
    """The values between which nine tenths of a column lie, and whether all are whole numbers."""

    low: float
    high: float
    is_whole: bool

    def gap_to(self, other: "UsualRange") -> float:
        """Return the distance between two ranges, which is negative if they overlap."""
        return max(self.low - other.high, other.low - self.high)


def date_range(database: Database, table: str, column: Column) -> UsualRange | None:
    """Return the usual range of a date in microseconds, or None if no sampled row has one."""
    timestamp = column_sql(database, table, column)
    return _ranges(database, table, {column.name: timestamp}).get(column.name)


def number_ranges(database: Database, table: str, columns: list[Column]) -> dict[str, UsualRange]:
    """Return the usual ranges of the columns that hold numbers, be they quantities or codes."""
    numbers = {
        column.name: f"TRY_CAST({quote(column.name)} AS DOUBLE)"
        for column in columns
        if column.kind in ("number", "identifier", "category")
    }
    return _ranges(database, table, numbers)


def _ranges(database: Database, table: str, numbers: dict[str, str]) -> dict[str, UsualRange]:
    if not numbers:
        return {}
    step = max(1, database.row_count(table) // SAMPLED_ROWS)
    statistics = [
        f"(quantile_disc({number}, [0.05, 0.95]), bool_and({number} % 1 = 0))"
        for number in numbers.values()
    ]
    row = database.row(
        f"SELECT {', '.join(statistics)} FROM {quote(table)} WHERE hash({ROW}) % {step} = 0"
    )
    return {
        name: UsualRange(ends[0], ends[1], is_whole)
        for name, (ends, is_whole) in zip(numbers, row, strict=True)
        if ends
    }
