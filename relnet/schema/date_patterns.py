"""The strptime pattern of one written date.

dateutil recognises the date, and a pattern is accepted only if it gives every number and word
the meaning that dateutil gave it. DuckDB then reads the rows by that pattern.
"""

import re
from datetime import datetime
from typing import Literal, NamedTuple

from dateutil import parser

# This is the order of day, month and year, where a text leaves it open.
Order = Literal["dmy", "mdy", "ymd"]

# These abbreviations stand for one offset only. Others, such as IST, CST and BST, have several.
# dateutil knows none but UTC's, and DuckDB would guess.
# fmt: off
ZONE_OFFSETS = {
    "Z": "+00:00", "UT": "+00:00", "UTC": "+00:00", "GMT": "+00:00", "WET": "+00:00",
    "WEST": "+01:00", "CET": "+01:00", "CEST": "+02:00", "EET": "+02:00", "EEST": "+03:00",
    "WAT": "+01:00", "CAT": "+02:00", "SAST": "+02:00", "EAT": "+03:00", "MSK": "+03:00",
    "PKT": "+05:00", "WIB": "+07:00", "HKT": "+08:00", "SGT": "+08:00", "JST": "+09:00",
    "KST": "+09:00", "AWST": "+08:00", "ACST": "+09:30", "ACDT": "+10:30", "AEST": "+10:00",
    "AEDT": "+11:00", "NZST": "+12:00", "NZDT": "+13:00", "BRT": "-03:00", "EST": "-05:00",
    "EDT": "-04:00", "MST": "-07:00", "MDT": "-06:00", "PST": "-08:00", "PDT": "-07:00",
    "AKST": "-09:00", "AKDT": "-08:00", "HST": "-10:00",
}
# fmt: on
# A longer text is prose, even if it starts with a date.
MAX_DATE_LENGTH = 80

_WORDS = parser.parserinfo()
_CLOCK = re.compile(
    r"""(?P<digits>
          (?<![\d+]) \d\d?:\d\d (:\d\d ([.,]\d{1,9} | :\d{3})? )? (?!:?\d)  # 16:52:10.5
        | (?<=\d[\s-]) \d\d\.\d\d\.\d\d (\.\d{1,9})? (?!\d)                 # 16.52.10
        | (?<=\d{8}[T\s_-]) \d{4} (\d\d (\.\d{1,9})? )? (?!\d)              # 20230131T1652
        | (?<=\dT) \d\d (?![\d:]) | (?<=\s) \d\d? (?=\s?[ap]m\b)            # T16, 4 PM
        ) (?P<half_day> \s* [ap]m\b )?""",
    re.VERBOSE | re.IGNORECASE,
)
_ZONE = re.compile(
    r"""(?P<before> \s* (GMT|UTC)? \s? ) [-+]\d\d (:?\d\d)? (?!\d)
        (?P<remark> \s? \([^()%]+\) | \[[\w/+-]+\] | \s[A-Z]{3,5}\b )?
      | (?P<space> \s*\[? ) ( (?P<place> [A-Z][A-Za-z]+/[A-Z][\w/+-]+ ) | (?P<code> [A-Z]+\b ) )""",
    re.VERBOSE,
)
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
# dateutil does not know quarters or ISO weeks.
_QUARTER = re.compile(r"[12]\d{3}[-/ ]?Q[1-4]|(Q[1-4]|[1-4]Q)[-/ ]?[12]\d{3}")
_WEEK = re.compile(r"[12]\d{3}([- ]?W)\d\d?(-[1-7])?")

_YEAR = r"(1[89]|2[01])\d\d"
_DATE_LIKE = re.compile(
    rf"""\W* ([^\W\d]+,?\s+)? (
          {_YEAR} \D{{1,2}} \d\d? \D{{1,2}} \d\d? (?!\d)
        | {_YEAR} [01]\d [0-3]\d [T\s] \d\d
        | \d\d? [-/.\s] \d\d? [-/.\s] {_YEAR} (?!\d)
        | \d\d? (?P<mark>[-/]) \d\d? (?P=mark) \d\d (\s|,|$)
        | \d\d? \D{{3,18}} {_YEAR} (?!\d)
        | [^\W\d]{{3,10}} \.?\s \d\d? \D{{1,4}} {_YEAR} (?!\d)
        | (\d\d?\W?)? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) \W+ \d
        | {_YEAR} [-/M年] [01]?\d 月? $ | [01]?\d / {_YEAR} $ | Date\( )""",
    re.VERBOSE | re.IGNORECASE,
)


class _Piece(NamedTuple):
    """The pattern of a part of a text, and the position at which that part ends."""

    pattern: str
    end: int
    clock_offset: str = ""


def looks_like_date(text: str) -> bool:
    """Tell whether a person would take a text for a date, whether or not it can be read."""
    return len(text) <= MAX_DATE_LENGTH and bool(_DATE_LIKE.match(text))


def pattern_of(text: str, order: Order) -> str | None:
    """Return the pattern that reads all of a text as a date, or None if there is none."""
    text = text.strip().replace("a.m.", "am").replace("p.m.", "pm")
    if len(text) > MAX_DATE_LENGTH or "%" in text:
        return None
    if _QUARTER.fullmatch(text):
        return re.sub(r"\d{4}$|^\d{4}", "%Y", text)
    if week := _WEEK.fullmatch(text):
        return f"%G{week[1]}%V{'-%u' if week[2] else ''}"

    # In 2023:01:31 16:52:10 or 16:52:10 -05:00, the longest match is the clock.
    clock = max(_CLOCK.finditer(text), key=lambda match: len(match[0]), default=None)
    if clock is None:
        return _date_pattern(text, order)
    zone = _zone_pattern(text, clock.end())
    # A line break, which no date holds, keeps the clock's place.
    date = _date_pattern(f"{text[: clock.start()]}\n{text[zone.end :]}", order)
    if date is None or "%d" not in date or date.count("\n") != 1:
        return None
    return date.replace("\n", _clock_pattern(clock) + zone.pattern) + zone.clock_offset


def _clock_pattern(clock: re.Match[str]) -> str:
    whole, fraction = clock["digits"], ""
    if with_fraction := re.fullmatch(r"(\d\d?\D?\d\d\D?\d\d)(\D)(\d+)", whole):
        whole, mark, digits = with_fraction.groups()
        fraction = mark + ("%f" if len(digits) <= 6 else "%n")
    fields = iter(("%I" if clock["half_day"] else "%H", "%M", "%S"))
    pattern = re.sub(r"\d\d?", lambda _: next(fields), whole) + fraction
    return pattern + (clock["half_day"][:-2] + "%p" if clock["half_day"] else "")


def _zone_pattern(text: str, start: int) -> _Piece:
    """Read the zone that follows a clock. An unknown one stays, and so makes the date fail."""
    zone = _ZONE.match(text, start)
    if zone is None or (zone["code"] and zone["code"] not in ZONE_OFFSETS):
        return _Piece("", start)
    if zone["code"]:
        return _Piece(zone[0], zone.end(), f" @{ZONE_OFFSETS[zone['code']]}")
    if zone["place"]:
        return _Piece(f"{zone['space']}%Z", zone.end())
    # A name beside an offset only says the same again.
    return _Piece(f"{zone['before']}%z{zone['remark'] or ''}", zone.end())


def _date_pattern(text: str, order: Order) -> str | None:
    """Return the pattern of a day or a month that has no clock."""
    tokens = _TOKEN.findall(text)
    if len(tokens) > 1 and re.fullmatch(r"\d{8}", tokens[0]) and "\n" in tokens:
        tokens[:1] = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    pieces = [_word_pattern(token) if token.isalpha() else token for token in tokens]
    numbers = [token for token in tokens if token.isdigit()]
    months = [token for token in tokens if _WORDS.month(token)]
    if None in pieces or len(months) > 1 or not all(map(str.isascii, numbers)):
        return None
    fields = _fields(numbers, bool(months), order)
    if fields is None:
        return None
    # This tells a date from a version number such as 1.10.12.
    has_short_number = min(map(len, numbers)) == 1
    if "%y" in fields and has_short_number and not months and "/" not in text:
        return None

    spaced = " ".join(token for token in tokens if token.isdigit() or token in months)
    if not _is_recognised(spaced, dict(zip(fields, map(int, numbers), strict=True))):
        return None
    remaining = iter(fields)
    return "".join(next(remaining) if piece.isdigit() else piece for piece in filter(None, pieces))


def _word_pattern(word: str) -> str | None:
    """Return the pattern of a word, or None if it would be dropped without being understood."""
    if _WORDS.month(word):
        return "%b" + word[3:] if word.lower() == "sept" or len(word) == 3 else "%B"
    if _WORDS.weekday(word) is not None:
        return "%a" if len(word) == 3 else "%A"
    return word if _WORDS.jump(word) or word in ("年", "月", "日", "M") else None


def _fields(numbers: list[str], has_month_name: bool, order: Order) -> list[str] | None:
    """Propose what each number of a date stands for."""
    widths = [len(number) for number in numbers]
    n_fields = len(numbers) + has_month_name
    if n_fields not in (2, 3):
        return None
    layout: str = "ymd" if widths[0] == 4 else order
    if n_fields == 2:
        layout = "ym" if widths[0] == 4 else "my"
    if has_month_name:
        layout = layout.replace("m", "")
    year_width = widths[layout.index("y")]
    if year_width != 4 and (year_width != 2 or n_fields == 2):
        return None
    if sum(width > 2 for width in widths) > (year_width == 4):
        return None
    return ["%Y" if field == "y" and year_width == 4 else f"%{field}" for field in layout]


def _is_recognised(text: str, numbers: dict[str, int]) -> bool:
    """Tell whether dateutil reads a date in which these fields have these numbers."""
    fields = "".join(numbers)
    is_year_first = fields.startswith(("%Y", "%y"))
    try:
        date = parser.parse(
            text,
            default=datetime(2000, 1, 1),
            dayfirst=fields.startswith("%d"),
            yearfirst=is_year_first,
        )
    except (ValueError, OverflowError):
        return False
    recognised = {"%Y": date.year, "%y": date.year % 100, "%m": date.month, "%d": date.day}
    return date.year >= 1000 and numbers.items() <= recognised.items()
