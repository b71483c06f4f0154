"""Statistics on the values of loaded columns. None depends on the order of the rows."""

from dataclasses import dataclass

from relnet.schema import values
from relnet.sources.database import AGGREGATES_PER_QUERY, Database
from relnet.sources.sql import quote, quote_all

SAMPLED_VALUES = 200


@dataclass(frozen=True)
class TextProfile:
    """The values of a column read as text, without those that mark absence."""

    n_filled: int
    n_distinct: int
    sample: dict[str, int]  # It maps some of the distinct values to how often each occurs.


@dataclass(frozen=True)
class NumberProfile:
    """The range of a column's numbers. Only `n_filled` has a meaning if there are none."""

    n_filled: int
    low: float
    high: float
    is_whole: bool


def profile_text(database: Database, table: str, column: str, where: str = "true") -> TextProfile:
    """Count a column's values as text where a condition on it holds, and sample them by hash."""
    n_filled, n_distinct, sample = database.row(
        f"""SELECT coalesce(sum(n), 0), count(*), min_by((v, n), hash(v), {SAMPLED_VALUES})
            FROM (SELECT {quote(column)}::VARCHAR AS v, count(*) AS n
                  FROM {quote(database.narrow(table, column))} WHERE {where} GROUP BY 1)
            WHERE NOT {values.is_missing("v")}"""
    )
    return TextProfile(n_filled, n_distinct, dict(sample or ()))


def profile_numbers(database: Database, table: str, numbers: list[str]) -> list[NumberProfile]:
    """Profile several numbers, each given as SQL, in few passes over their table."""
    return [
        profile
        for start in range(0, len(numbers), AGGREGATES_PER_QUERY)
        for profile in _profile_together(database, table, numbers[start:][:AGGREGATES_PER_QUERY])
    ]


def _profile_together(database: Database, table: str, numbers: list[str]) -> list[NumberProfile]:
    selected = ", ".join(f"{number} AS c{i}" for i, number in enumerate(numbers))
    row = database.row(
        f"""SELECT count(COLUMNS(*)), min(COLUMNS(*)), max(COLUMNS(*)), max(abs(COLUMNS(*) % 1)) = 0
            FROM (SELECT {selected} FROM {quote(table)})"""
    )
    # The row holds the first statistic for every number, then the second, and so on.
    profiles = []
    for i in range(len(numbers)):
        n_filled, low, high, is_whole = row[i :: len(numbers)]
        profiles.append(NumberProfile(n_filled, low, high, is_whole))
    return profiles


def count_distinct(database: Database, table: str, columns: tuple[str, ...]) -> int:
    """Count the distinct combinations of these columns, leaving out those with a NULL."""
    is_filled = " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
    (n_distinct,) = database.row(
        f"""SELECT count(*)
            FROM (SELECT DISTINCT {quote_all(columns)} FROM {quote(table)} WHERE {is_filled})"""
    )
    return n_distinct
