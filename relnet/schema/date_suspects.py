"""Columns that seem to hold dates, although they are not read as dates, or not as true ones."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from relnet.schema import names
from relnet.schema.columns import Column
from relnet.schema.date_patterns import looks_like_date
from relnet.schema.profile import profile_text
from relnet.schema.ranges import UsualRange, date_range, number_ranges
from relnet.schema.schema import Schema
from relnet.schema.spellings import DAY_COUNT, NUMERIC_SPELLINGS, SERIAL_DAYS, as_timestamp
from relnet.schema.times import TimeSource
from relnet.schema.values import DAY
from relnet.settings import as_list
from relnet.sources.database import Database

YEAR = 365 * DAY
# Seconds that were taken for milliseconds, or for anything smaller, land this early in 1970.
COLLAPSED_SPAN = 60 * DAY
# Dates from a guessed epoch are doubted if they all lie this far from those of a linked table.
MAX_GAP = 5 * YEAR
# Numbers pass for dates if they reach at most this far back before those of a linked table,
LONGEST_HISTORY = 10 * YEAR
# and at most this far beyond them.
LONGEST_SEQUEL = 3 * YEAR
# A column looks like dates if this share of its sampled values do.
MIN_DATE_LIKE_SHARE = 0.3
# A column that is only named like a date needs this many values, unlike a flag such as `add_on`.
MIN_DISTINCT_DATES = 10
# With no date to compare them with, numbers pass for dates from about 1990 to about 2040.
RECENT_YEARS = (20 * YEAR, 70 * YEAR)

# A name of only these words is that of the year which a row is about, unlike `model_year`.
_YEAR_WORDS = {"year", "yr", "id", "fiscal", "financial", "tax", "calendar", "report", "reporting"}
# Other systems count in these units too, but from 1904, 1960, 1980 or 2001.
_UNITS_OF_MANY_EPOCHS = ("serial", "seconds", "milliseconds", "microseconds", "nanoseconds")


class Suspect(NamedTuple):
    """A column that seems to hold dates, and the words that tell what is wrong with it."""

    table: str
    column: str
    problem: str


def open_columns(schema: Schema, table: str) -> list[Column]:
    """Return the columns that could date a table, and of which the user has stated nothing."""
    stated = schema.stated[table]
    return [
        column
        for column in schema.columns(table).values()
        if column.kind in ("number", "category", "identifier", "text", "tags", "date")
        and column.name not in (*stated.kinds, *as_list(stated.known_in_advance))
        and not schema.is_label(table, column.name)
        and not schema.is_kept(table, column.name)
        and names.BIRTH_WORDS.isdisjoint(names.words(column.name))
    ]


def unread_dates(schema: Schema, table: str, reference: TimeSource | None) -> Iterator[Suspect]:
    """Yield the columns of a table that look like dates by their values, name or type.

    Bare numbers look like dates only beside a `reference`, in whose years they fall.
    """
    columns = open_columns(schema, table)
    for column in columns:
        if column.kind != "date":
            if _seems_to_hold_dates(schema, table, column):
                yield Suspect(table, column.name, "looks like dates, but cannot be read")
        elif not column.spans_days and _is_collapsed(date_range(schema.database, table, column)):
            yield Suspect(table, column.name, "has dates that all lie at the start of 1970")
    if reference and reference.column.format != DAY_COUNT:
        for name in _numbers_near(schema, table, columns, reference):
            yield Suspect(table, name, f"has numbers that could be dates near {reference}")


def possible_dates(schema: Schema, table: str) -> list[TimeSource]:
    """Return the columns of bare numbers that, in some unit, are dates of recent years."""
    ranges = number_ranges(schema.database, table, open_columns(schema, table))
    first, last = RECENT_YEARS
    return [
        TimeSource(table, Column(name, "date", unit, spellings=(unit,)))
        for name, unit, dates in _as_dates(schema.database, ranges)
        # Too many amounts lie where a spreadsheet's days do.
        if unit != "serial" and first <= dates.low and dates.high <= last
    ]


def misplaced_dates(schema: Schema, first: TimeSource, second: TimeSource) -> Iterator[Suspect]:
    """Yield whichever of two time columns lies years from the other, and may be misread."""
    ranges = {
        each: date_range(schema.database, each.table, each.column) for each in (first, second)
    }
    for source, other in ((first, second), (second, first)):
        dates, other_dates = ranges[source], ranges[other]
        if dates is None or other_dates is None or dates.gap_to(other_dates) < MAX_GAP:
            return
        is_guessed = source.column.format in _UNITS_OF_MANY_EPOCHS or _is_collapsed(dates)
        if is_guessed and source.column.name not in schema.stated[source.table].kinds:
            problem = f"reads as dates that all lie years from {other}"
            yield Suspect(source.table, source.column.name, problem)


def _is_collapsed(dates: UsualRange | None) -> bool:
    return dates is not None and dates.low >= -DAY and dates.high < COLLAPSED_SPAN


def _seems_to_hold_dates(schema: Schema, table: str, column: Column) -> bool:
    words = names.words(column.name)
    is_declared = re.match("DATE|TIMESTAMP", schema.database.tables[table].types[column.name])
    is_named = names.plainly_names_a_date(column.name) and words[-2:] != ["to", "date"]
    is_plain = is_declared or is_named or words[-1] in ("timestamp", "datetime")
    if column.kind == "number" and not is_plain:
        return False
    profile = profile_text(schema.database, table, column.name)
    if is_plain and profile.n_distinct >= MIN_DISTINCT_DATES:
        date_like = [text for text in profile.sample if re.search(r"\d", text)]
    else:
        date_like = [text for text in profile.sample if looks_like_date(text)]
    return len(date_like) > max(1, MIN_DATE_LIKE_SHARE * len(profile.sample))


def _numbers_near(
    schema: Schema, table: str, columns: list[Column], reference: TimeSource
) -> list[str]:
    """Name the columns whose numbers, in some unit, are dates in the years of the reference."""
    database = schema.database
    ranges = number_ranges(database, table, columns)
    readings = [(name, dates) for name, _, dates in _as_dates(database, ranges)]
    for name, numbers in ranges.items():
        if _YEAR_WORDS.issuperset(names.words(name)) and numbers.low < numbers.high:
            first, last = numbers.low - 1970, numbers.high + 1 - 1970
            readings.append((name, UsualRange(first * YEAR, last * YEAR, is_whole=True)))
    years = date_range(database, reference.table, reference.column) if readings else None
    if years is None:
        return []
    earliest, latest = years.low - LONGEST_HISTORY, years.high + LONGEST_SEQUEL
    return [
        name
        for name, dates in readings
        if dates.gap_to(years) <= 0 and earliest <= dates.low and dates.high <= latest
    ]


def _as_dates(
    database: Database, ranges: dict[str, UsualRange]
) -> Iterator[tuple[str, str, UsualRange]]:
    """Yield the name of a range of numbers, a unit that reads it, and the dates that it gives."""
    # No unit has dates among small numbers, so most tables need no query.
    large = {name: each for name, each in ranges.items() if SERIAL_DAYS[0] <= each.low < each.high}
    if not large:
        return
    readings = ", ".join(
        f"[{as_timestamp('low', 'DOUBLE', (unit,))}, {as_timestamp('high', 'DOUBLE', (unit,))}]"
        for unit in NUMERIC_SPELLINGS
    )
    lows, highs, _ = zip(*large.values(), strict=True)
    rows = database.rows(
        f"""SELECT name, {readings}
            FROM (SELECT unnest(?) AS name, unnest(?) AS low, unnest(?) AS high)""",
        [list(large), list(lows), list(highs)],
    )
    for name, *by_unit in rows:
        for unit, ends in zip(NUMERIC_SPELLINGS, by_unit, strict=True):
            if None not in ends:
                yield name, unit, UsualRange(min(ends), max(ends), is_whole=True)
