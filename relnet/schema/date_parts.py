"""Columns such as year, month and day, which together hold one date."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from relnet.schema import names, values
from relnet.schema.formats import MIN_PARSED_SHARE
from relnet.schema.profile import NumberProfile
from relnet.schema.spellings import as_timestamp
from relnet.sources.database import Database
from relnet.sources.sql import quote

_PART_WORDS = {
    "year": ("year", "yr", "yyyy", "y"),
    "month": ("month", "mon", "mo", "mth", "mm", "m"),
    "day": ("day", "dayofmonth", "dom", "dd", "d"),
    "hour": ("hour", "hr", "hh", "h"),
    "minute": ("minute", "min"),
    "second": ("second", "sec"),
    "week": ("week", "wk"),
    "quarter": ("quarter", "qtr"),
}
_PART_OF_WORD = {word: part for part, words in _PART_WORDS.items() for word in words}
_FILLER_WORDS = {"of", "no", "nr", "num", "number", "name", "id"}
_CALENDAR_PARTS = ("year", "month", "day", "hour", "minute", "second")
_DIRECTIVES = ("%d", "%H", "%M", "%S")


class DateParts(NamedTuple):
    """The columns of a date from its year down, and the spellings of their joined values."""

    columns: tuple[str, ...]
    spellings: tuple[str, ...]


def names_a_part(name: str) -> bool:
    """Tell whether a name such as `year` or `sold_month` could be that of a part of a date."""
    return not {"year", "month", "week", "quarter"}.isdisjoint(names.words(name))


def joined_sql(database: Database, table: str, columns: tuple[str, ...], prefix: str = "") -> str:
    """Return SQL for the parts as one text, such as 2023-1-31. It is NULL if any part is."""
    texts = [
        values.as_key(prefix + quote(column), database.stored_type(table, column))
        for column in columns
    ]
    return "(" + " || '-' || ".join(texts) + ")"


def parts_by_name(database: Database, table: str, columns: Iterable[str]) -> Iterator[DateParts]:
    """Yield the dates whose parts are named alike, as `sold_year` and `sold_month` are."""
    groups: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for column in columns:
        words = [word for word in names.words(column) if word not in _FILLER_WORDS]
        # The first such word counts, as in `day_of_month`. A `day_of_week` is no part of a date.
        parts = [_PART_OF_WORD[word] for word in words if word in _PART_OF_WORD]
        if parts and parts[1:] in ([], ["year" if parts[0] != "day" else "month"]):
            stem = tuple(word for word in words if word not in _PART_OF_WORD)
            groups[stem].setdefault(parts[0], column)
    for group in groups.values():
        for candidate in _candidates(group):
            if _share_of_dates(database, table, candidate) >= MIN_PARSED_SHARE:
                yield candidate
                break


def parts_by_values(
    database: Database, table: str, profiles: dict[str, NumberProfile]
) -> Iterator[DateParts]:
    """Yield the date of three columns that range as years, months and days do, under any names."""
    whole = {name: each for name, each in profiles.items() if each.n_filled and each.is_whole}
    years = [name for name, each in whole.items() if each.low >= 1900 and each.high <= 2100]
    months = [name for name, each in whole.items() if (each.low, each.high) == (1, 12)]
    days = [name for name, each in whole.items() if (each.low, each.high) == (1, 31)]
    if len(years) == len(months) == len(days) == 1:
        candidate = DateParts((*years, *months, *days), ("%Y-%m-%d",))
        # Numbers that are no dates would give the 31st of a short month.
        if _share_of_dates(database, table, candidate) == 1:
            yield candidate


def _candidates(group: dict[str, str]) -> Iterator[DateParts]:
    """Yield the ways to join some parts into a date, the most exact first."""
    for n_parts in range(len(_CALENDAR_PARTS), 1, -1):
        parts = _CALENDAR_PARTS[:n_parts]
        if n_parts == 2 and {"year", "week"} <= group.keys() and "month" not in group:
            yield DateParts((group["year"], group["week"]), ("%G-%V", "%G-W%V"))
        if group.keys() >= set(parts):
            rest = "".join(f"-{directive}" for directive in _DIRECTIVES[: n_parts - 2])
            spellings = tuple(f"%Y-{month}{rest}" for month in ("%m", "%b", "%B"))
            yield DateParts(tuple(group[part] for part in parts), spellings)
    if {"year", "quarter"} <= group.keys():
        quarters = tuple(f"%Y-{mark}{number}" for mark in ("", "Q") for number in "1234")
        yield DateParts((group["year"], group["quarter"]), quarters)


def _share_of_dates(database: Database, table: str, parts: DateParts) -> float:
    """Return the share of the rows with a year whose parts form a date."""
    database.load(table, parts.columns)
    timestamp = as_timestamp(joined_sql(database, table, parts.columns), "VARCHAR", parts.spellings)
    year, _, *finer = (
        values.as_number(quote(column), database.stored_type(table, column))
        for column in parts.columns
    )
    # A day that never passes 7 is a weekday.
    is_day_of_month = f"max({finer[0]}) > 7" if finer else "true"
    (share,) = database.row(
        f"""SELECT CASE WHEN {is_day_of_month} THEN count({timestamp}) / count(*) END
            FROM {quote(table)} WHERE {year} IS NOT NULL"""
    )
    return share or 0.0
