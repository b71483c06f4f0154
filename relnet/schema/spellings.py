"""SQL that reads a date in the ways that its column spells it.

A spelling is a name, such as "iso" or "seconds", or a pattern for DuckDB's strptime. Each reads a
value whole or not at all. A pattern may end in the offset of its clock from UTC, as in " @-05:00".
"""

import re
from typing import Literal

from relnet.schema import values
from relnet.schema.values import DAY
from relnet.sources.sql import literal

Period = Literal["week", "month", "quarter", "year"]

# This is the spelling of days that are counted from a start, which is placed at 1 January 1970.
DAY_COUNT = "days"
# A larger count would pass the year 2200, where placeholders begin.
MAX_DAY_COUNT = 80_000
# Numbers within this range may be a spreadsheet's days.
SERIAL_DAYS = (30_000, 60_000)
TEXT_SPELLINGS = ("iso", "dotnet")

_COMPACT_PATTERNS = {
    "yyyymmdd": "%Y%m%d",
    "yyyymm": "%Y%m",
    "yyyymmddhhmm": "%Y%m%d%H%M",
    "yyyymmddhhmmss": "%Y%m%d%H%M%S",
    "ddmmyyyy": "%d%m%Y",
    "mmddyyyy": "%m%d%Y",
}
# Each unit has its length in microseconds, and its count at the start of 1970.
_UNITS = {
    "seconds": (10**6, 0),
    "milliseconds": (10**3, 0),
    "microseconds": (1, 0),
    "nanoseconds": (10**-3, 0),
    "ticks": (10**-1, 621_355_968_000_000_000),
    "filetime": (10**-1, 116_444_736_000_000_000),
}
NUMERIC_SPELLINGS = (*_COMPACT_PATTERNS, *_UNITS, "julian", "serial")

# This is 1 January 1970, as spreadsheets count days.
_SERIAL_EPOCH = 25569
# This is 1 January 1970, as a Julian day.
_JULIAN_EPOCH = 2440587.5

_ISO_DAY = r"\s*\d{4}[-/]\d\d?[-/]\d\d?"
_ISO_CLOCK = r"[T ]\d\d?:\d\d(:\d\d(\.\d*)?)?"
_CLOCK_OFFSET = re.compile(r" @([-+])(\d\d):(\d\d)$")
# strptime has no field for a quarter, so its number stands in the pattern as it does in the text.
_QUARTER = re.compile("[1-4]")


def as_timestamp(value: str, type_: str, spellings: tuple[str, ...], at_start: bool = False) -> str:
    """Return SQL for a value as microseconds since 1970, by the first spelling that fits it.

    A period such as a month reads as its last day, so that it is known only once it is over.
    With `at_start`, it reads as its first day.
    """
    if values.is_temporal(type_):
        return f"epoch_us(TRY_CAST({value} AS TIMESTAMP))"
    readings = [_read(value, type_, spelling, at_start) for spelling in spellings]
    return f"coalesce({', '.join(readings)})"


def period_of(spelling: str) -> Period | None:
    """Return the period that a spelling names, or None if it names a day or a moment."""
    pattern = _COMPACT_PATTERNS.get(spelling, spelling)
    if "%" not in pattern or re.search("%-?[dejuwcx]", pattern):
        return None
    if re.search("%[VUW]", pattern):
        return "week"
    if re.search("%-?[mbB]", pattern):
        return "month"
    return "quarter" if _QUARTER.search(pattern) else "year"


def _read(value: str, type_: str, spelling: str, at_start: bool) -> str:
    text = f"{value}::VARCHAR"
    if spelling == "iso":
        return _read_iso(text)
    if spelling == "dotnet":
        # The milliseconds are in UTC, and an offset only tells where they were recorded.
        shape = literal(r"^\s*\\?/Date\((-?\d{1,15})([-+]\d{4})?\)\\?/\s*$")
        return f"TRY_CAST(regexp_extract({text}, {shape}, 1) AS BIGINT) * 1000"
    if spelling in _COMPACT_PATTERNS:
        return _read_compact(values.as_number(value, type_), spelling, at_start)
    if spelling in (*NUMERIC_SPELLINGS, DAY_COUNT):
        return _read_count(value, type_, spelling)
    tidy = f"replace(replace(trim({text}), 'a.m.', 'am'), 'p.m.', 'pm')"
    # %Y also takes a year of two digits, which must be left to a pattern with %y.
    return _read_pattern(tidy, spelling, at_start, years=(1000, 9999))


def _read_iso(text: str) -> str:
    """Cast only the text that a cast reads whole: it would ignore a tail such as PM or EST."""
    in_utc = literal(rf"{_ISO_DAY}({_ISO_CLOCK}(Z| UTC|\+00(:?00)?)?)?\s*")
    with_offset = literal(rf"{_ISO_DAY}{_ISO_CLOCK} ?[-+]\d\d(:?\d\d){{0,2}}\s*")
    # A plain cast drops the UTC offset, and the cast that keeps it is ten times slower.
    return f"""CASE WHEN regexp_full_match({text}, {in_utc})
        THEN epoch_us(TRY_CAST({text} AS TIMESTAMP))
        WHEN regexp_full_match({text}, {with_offset})
        THEN epoch_us(TRY_CAST(regexp_replace({text}, ' ([-+])', '\\1') AS TIMESTAMPTZ)) END"""


def _read_pattern(text: str, spelling: str, at_start: bool, years: tuple[int, int]) -> str:
    pattern = _CLOCK_OFFSET.sub("", spelling)
    parsed = f"try_strptime({text}, {literal(pattern)})::TIMESTAMP"
    moment = parsed
    period = period_of(pattern)
    if period == "quarter" and (quarter := _QUARTER.search(pattern)):
        moment += f" + INTERVAL {int(quarter[0]) - 1} quarter"
    if period and not at_start:
        moment += f" + INTERVAL 1 {period} - INTERVAL 1 day"
    if offset := _CLOCK_OFFSET.search(spelling):
        sign, hours, minutes = offset.groups()
        moment += f" - to_minutes({sign}{60 * int(hours) + int(minutes)})"
    first, last = years
    return f"CASE WHEN year({parsed}) BETWEEN {first} AND {last} THEN epoch_us({moment}) END"


def _read_compact(number: str, spelling: str, at_start: bool) -> str:
    """Read digits such as 31012023, which have lost any leading zero if stored as a number."""
    width = len(spelling)
    digits = f"lpad(TRY_CAST({number} AS BIGINT)::VARCHAR, {width}, '0')"
    years = (1900, 2099) if spelling == "yyyymm" else (1800, 2200)
    timestamp = _read_pattern(digits, _COMPACT_PATTERNS[spelling], at_start, years)
    return f"CASE WHEN {number} < 1e{width} AND {number} % 1 = 0 THEN {timestamp} END"


def _read_count(value: str, type_: str, spelling: str) -> str:
    """Read a count of time from an epoch. Only plausible dates count, which tells units apart."""
    number = values.as_number(value, type_)
    if spelling == DAY_COUNT:
        return f"CASE WHEN abs({number}) <= {MAX_DAY_COUNT} THEN ({number} * {DAY})::BIGINT END"
    if spelling == "serial":
        seconds = f"round(({number} - {_SERIAL_EPOCH}) * 86400)::BIGINT"
        first, last = SERIAL_DAYS
        return f"CASE WHEN {number} BETWEEN {first} AND {last} THEN {seconds} * 1000000 END"
    if spelling == "julian":
        milliseconds = f"round(({number} - {_JULIAN_EPOCH}) * 86400000)::BIGINT"
        return f"CASE WHEN {number} BETWEEN 2400000 AND 2500000 THEN {milliseconds} * 1000 END"
    length, epoch = _UNITS[spelling]
    microseconds = f"((TRY_CAST({value} AS DOUBLE) - {epoch}) * {length})"
    return f"CASE WHEN {microseconds} BETWEEN 1e14 AND 4.2e15 THEN {microseconds}::BIGINT END"
