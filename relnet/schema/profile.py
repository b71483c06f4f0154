"""Statistics on the values of loaded columns. None depends on the order of the rows."""

from dataclasses import dataclass

from relnet.schema import values
from relnet.sources.database import Database
from relnet.sources.sql import quote

SAMPLED_VALUES = 200


@dataclass(frozen=True)
class TextProfile:
    filled: int
    distinct: int
    sample: dict[str, int]  # some of the distinct values, and how often each occurs


@dataclass(frozen=True)
class NumberProfile:
    filled: int
    low: float
    high: float
    whole: bool


def profile_text(database: Database, table: str, column: str) -> TextProfile:
    filled, distinct, sample = database.row(
        f"""SELECT coalesce(sum(n), 0), count(*), min_by((v, n), hash(v), {SAMPLED_VALUES})
            FROM (SELECT {quote(column)}::VARCHAR AS v, count(*) AS n
                  FROM {quote(table)} GROUP BY 1)
            WHERE NOT {values.is_missing("v")}"""
    )
    return TextProfile(filled, distinct, dict(sample or ()))


def profile_numbers(database: Database, table: str, numbers: list[str]) -> list[NumberProfile]:
    """One pass for all of a table's numbers, each given as SQL."""
    if not numbers:
        return []
    named = ", ".join(f"{number} AS c{i}" for i, number in enumerate(numbers))
    row = database.row(
        f"""SELECT count(COLUMNS(*)), min(COLUMNS(*)), max(COLUMNS(*)), max(abs(COLUMNS(*) % 1)) = 0
            FROM (SELECT {named} FROM {quote(table)})"""
    )
    return [NumberProfile(*row[i :: len(numbers)]) for i in range(len(numbers))]


def read_sample(
    database: Database, sample: list[str], spellings: tuple[str, ...]
) -> dict[str, tuple[float | None, ...]]:
    """What the sampled values come to under each spelling."""
    readings = ", ".join(
        (values.as_number if name in values.NUMBER_SPELLINGS else values.as_timestamp)(
            "v", "VARCHAR", name
        )
        for name in spellings
    )
    query = f"SELECT {readings} FROM unnest(?::VARCHAR[]) t(v)"
    rows = database.workspace.execute(query, [sample]).fetchall()
    return dict(zip(spellings, zip(*rows, strict=True), strict=True))


def count_distinct(database: Database, table: str, columns: tuple[str, ...]) -> int:
    """Distinct combinations, leaving out those with a NULL."""
    filled = " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
    listed = ", ".join(map(quote, columns))
    query = f"SELECT count(*) FROM (SELECT DISTINCT {listed} FROM {quote(table)} WHERE {filled})"
    return database.row(query)[0]
