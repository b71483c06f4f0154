"""How the dates in a column are written: learned from a sample, and checked on every row."""

import re
from collections import Counter
from typing import NamedTuple, get_args

import duckdb

from relnet.errors import RelnetError
from relnet.schema import names, values
from relnet.schema.date_patterns import Order, looks_like_date, pattern_of
from relnet.schema.formats import (
    MAX_STRAY_VALUES,
    ambiguity_error,
    is_negligible,
    mostly_has_digits,
    warn_of_strays,
)
from relnet.schema.profile import TextProfile, profile_text
from relnet.schema.spellings import DAY_COUNT, NUMERIC_SPELLINGS, TEXT_SPELLINGS, as_timestamp
from relnet.sources.catalog import Table
from relnet.sources.database import Database
from relnet.sources.sql import first_line, quote

# A column is searched this many times for spellings that the sample has missed.
MAX_ROUNDS = 4
# A column that needs more spellings than this is no column of dates.
MAX_SPELLINGS = 64
# If more than this share of the rows hold dates that cannot be read, they are no typing errors.
MAX_MISTYPED_SHARE = 0.001
# These units read the same numbers as nanoseconds do, so they are used only when stated.
RIVALS_OF_NANOSECONDS = ("ticks", "filetime")
GUESSED_UNITS = tuple(unit for unit in NUMERIC_SPELLINGS if unit not in RIVALS_OF_NANOSECONDS)

_MONTH_WORDS = {"month", "period", "yearmonth", "yyyymm", "ym"}
_NUMBER = re.compile(r"\s*[-+]?[\d.]\d*[.,]?\d*([eE][-+]?\d+)?\s*")
# Each order leaves out the compact spelling of the other.
_BARRED_UNITS = {"dmy": ("mmddyyyy",), "mdy": ("ddmmyyyy",), "ymd": ("ddmmyyyy", "mmddyyyy")}


class DateFormat(NamedTuple):
    """The spellings of a column, and the name of the choice that settles any doubt among them.

    That name is an order such as "dmy", or else the commonest named spelling, or a stated pattern.
    """

    name: str
    spellings: tuple[str, ...]


class _Reading(NamedTuple):
    format: DateFormat
    unread: TextProfile


def suggests_date(table: Table, name: str) -> bool:
    """Tell whether a column's name or declared type suggests that it holds dates."""
    return names.names_a_date(name) or bool(re.search("DATE|TIME", table.types.get(name, "")))


def likely_units(table: Table, name: str) -> tuple[str, ...]:
    """Return the ways in which a number may be a date, as far as its column suggests any."""
    if not suggests_date(table, name):
        return () if _MONTH_WORDS.isdisjoint(names.words(name)) else ("yyyymm",)
    if names.plainly_names_a_date(name):
        return GUESSED_UNITS
    # In `lap_time`, unlike `sold_on`, 45000 is no spreadsheet's day.
    return tuple(unit for unit in GUESSED_UNITS if unit != "serial")


def detect_dates(
    database: Database,
    table: str,
    column: str,
    profile: TextProfile,
    units: tuple[str, ...],
    preferred: str | None = None,
) -> DateFormat | None:
    """Return how a column spells its dates, or None unless nearly all of its values can be read.

    Numbers are tried as `units`. `preferred` is the format of a column that is known to hold
    dates, and wins a tie. Any other tie between two orders is an error, which asks the user.
    """
    if not mostly_has_digits(profile):
        return None
    reading = _Detector(database, table, column, profile, units, preferred or "").best_reading()
    if reading is None or not is_negligible(reading.unread, profile):
        return None
    if preferred is None and _is_half_read(reading.unread, profile):
        return None
    warn_of_strays(database, table, column, reading.unread)
    return reading.format


def _is_half_read(unread: TextProfile, profile: TextProfile) -> bool:
    """Tell whether the values that were not read include more dates than typing errors explain."""
    counts = [count for text, count in unread.sample.items() if looks_like_date(text)]
    if len(counts) <= MAX_STRAY_VALUES:
        return False
    n_rows = unread.n_filled * sum(counts) / sum(unread.sample.values())
    return n_rows > max(MAX_MISTYPED_SHARE * profile.n_filled, 5 * MAX_STRAY_VALUES)


class _Detector:
    def __init__(
        self,
        database: Database,
        table: str,
        column: str,
        profile: TextProfile,
        units: tuple[str, ...],
        preferred: str,
    ) -> None:
        self._database = database
        self._table = table
        self._column = column
        self._profile = profile
        self._preferred = preferred
        self._units = units
        if preferred in NUMERIC_SPELLINGS:
            self._units = tuple(dict.fromkeys((preferred, *units)))

    def best_reading(self) -> _Reading | None:
        """Return the reading that leaves the fewest rows unread."""
        if stated := self._stated_reading():
            return stated
        first = self._learn("dmy")
        if first and first.format.name != "dmy":
            return None if self._has_doubtful_unit(first.format) else first
        readings = [reading for reading in (first, self._learn("mdy")) if reading]
        if year_first := self._year_first_rival(readings):
            readings.append(year_first)
        if not readings:
            return None

        fewest = min(reading.unread.n_filled for reading in readings)
        best, *rivals = (reading for reading in readings if reading.unread.n_filled == fewest)
        for reading in (best, *rivals):
            if reading.format.name == self._preferred:
                return reading
        for rival in rivals:
            self._check_alike(best.format, rival.format)
        return best

    def _stated_reading(self) -> _Reading | None:
        """Read by a stated pattern or as a count of days. No other spelling is mixed with those."""
        stated = self._preferred
        if "%" not in stated and stated != DAY_COUNT:
            return None
        spellings = (stated,) if stated == DAY_COUNT else (stated, "iso")
        try:
            is_used = self._read_by((stated,), list(self._profile.sample))[stated]
        except (duckdb.InvalidInputException, duckdb.BinderException) as error:
            raise RelnetError(
                f"The format of {self._table}.{self._column} is not valid: {first_line(error)}. "
                "Correct it in the TOML."
            ) from error
        if not is_used and stated != DAY_COUNT:
            return None
        return _Reading(DateFormat(stated, spellings), self._unread(spellings))

    def _learn(self, order: Order) -> _Reading | None:
        """Find spellings for the sample, and then for whatever those leave unread in the column."""
        spellings, n_unread = self._propose(list(self._profile.sample), order, ())
        if not spellings or n_unread > max(len(self._profile.sample) / 2, MAX_STRAY_VALUES):
            return None
        unread = self._unread(spellings)
        for _ in range(MAX_ROUNDS):
            extended, _ = self._propose(list(unread.sample), order, spellings)
            if extended == spellings:
                break
            spellings = extended
            unread = self._unread(spellings)
        named = [spelling for spelling in spellings if spelling in NUMERIC_SPELLINGS] or ["iso"]
        name = order if any(map(_depends_on_order, spellings)) else named[0]
        return _Reading(DateFormat(name, spellings), unread)

    def _propose(
        self, texts: list[str], order: Order, known: tuple[str, ...]
    ) -> tuple[tuple[str, ...], int]:
        """Add spellings for these texts to the known ones, and count the texts that none fits."""
        words = [text for text in texts if not _NUMBER.fullmatch(text)]
        units = self._units
        if not units and (known or any(map(looks_like_date, words))):
            # Beside written dates, a number is a date whatever its column is called.
            units = GUESSED_UNITS
        named: tuple[str, ...] = TEXT_SPELLINGS if words else ()
        if len(words) < len(texts):
            named += tuple(unit for unit in units if unit not in _BARRED_UNITS[order])

        spellings = list(known)
        unread = set(texts)
        read = self._read_by(named, texts)
        while any(unread & texts_read for texts_read in read.values()):
            best = max(read, key=lambda name: len(read[name] & unread))
            spellings.append(best)
            unread -= read[best]
        patterns = Counter(pattern_of(text, order) for text in words if text in unread)
        spellings += [pattern for pattern, _ in patterns.most_common() if pattern]
        n_unread = patterns[None] + len(unread.difference(words))
        return tuple(dict.fromkeys(spellings))[:MAX_SPELLINGS], n_unread

    def _read_by(self, spellings: tuple[str, ...], texts: list[str]) -> dict[str, set[str]]:
        """Return the texts that each spelling can read."""
        if not spellings:
            return {}
        lists = [
            f"list(v) FILTER ({as_timestamp('v', 'VARCHAR', (spelling,))} IS NOT NULL)"
            for spelling in spellings
        ]
        query = f"SELECT {', '.join(lists)} FROM unnest(?::VARCHAR[]) t(v)"
        row = self._database.row(query, [texts])
        return {spelling: set(read or ()) for spelling, read in zip(spellings, row, strict=True)}

    def _timestamp(self, spellings: tuple[str, ...]) -> str:
        type_ = self._database.stored_type(self._table, self._column)
        return as_timestamp(quote(self._column), type_, spellings)

    def _unread(self, spellings: tuple[str, ...]) -> TextProfile:
        is_unread = f"{self._timestamp(spellings)} IS NULL"
        return profile_text(self._database, self._table, self._column, is_unread)

    def _has_doubtful_unit(self, format_: DateFormat) -> bool:
        """Tell whether what reads as nanoseconds around 1990 or 1974 may be Microsoft's ticks."""
        if "nanoseconds" not in format_.spellings or self._preferred == "nanoseconds":
            return False
        read = self._read_by(("nanoseconds", *RIVALS_OF_NANOSECONDS), list(self._profile.sample))
        rivals = [rival for rival in RIVALS_OF_NANOSECONDS if rival != self._preferred]
        return any(len(read[rival]) >= 0.9 * len(read["nanoseconds"]) for rival in rivals)

    def _year_first_rival(self, readings: list[_Reading]) -> _Reading | None:
        """Read 23/01/31 with its year first, if that is stated or brings the dates far closer.

        Nearly any such text can be read both ways, but days that are taken for years span decades.
        """
        if self._preferred == "ymd":
            return self._learn("ymd")
        spellings = [spelling for reading in readings for spelling in reading.format.spellings]
        if readings and not any("%y" in spelling and "%m" in spelling for spelling in spellings):
            return None
        rival = self._learn("ymd")
        if rival and all(2 * self._days(rival) < self._days(reading) for reading in readings):
            return rival
        return None

    def _days(self, reading: _Reading) -> float:
        timestamp = self._timestamp(reading.format.spellings)
        query = f"SELECT max({timestamp}) - min({timestamp}) FROM {quote(self._table)}"
        return (self._database.row(query)[0] or 0) / values.DAY

    def _check_alike(self, best: DateFormat, rival: DateFormat) -> None:
        """Fail if two orders, which read equally many rows, give one of them different dates."""
        if best.spellings == rival.spellings:
            return
        (example,) = self._database.row(
            f"""SELECT min({quote(self._column)}::VARCHAR) FROM {quote(self._table)}
                WHERE {self._timestamp(best.spellings)}
                      IS DISTINCT FROM {self._timestamp(rival.spellings)}"""
        )
        if example is not None:
            firsts = dict(zip(get_args(Order), ("day", "month", "year"), strict=True))
            raise ambiguity_error(
                f"{firsts[best.name]} first or {firsts[rival.name]} first",
                f'"date-{best.name}" or "date-{rival.name}"',
                self._table,
                self._column,
                example,
            )


def _depends_on_order(spelling: str) -> bool:
    """Tell whether a spelling leaves open which of its numbers are the day, month and year."""
    if spelling in ("ddmmyyyy", "mmddyyyy"):
        return True
    return "%d" in spelling and ("%y" in spelling or bool(re.search("%m.*%Y", spelling)))
