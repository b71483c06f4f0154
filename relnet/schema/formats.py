"""How the numbers or dates in a column are written, judged from a sample of its values."""

import logging
import re
from typing import NamedTuple

from relnet.errors import RelnetError
from relnet.schema import values
from relnet.schema.profile import TextProfile
from relnet.sources.database import Database

# A format fits a column if it parses this share of the sampled rows.
MIN_PARSED_SHARE = 0.95
# It also fits if it fails on only this many distinct values, such as "unknown" among numbers,
# however often they occur.
MAX_STRAY_VALUES = 2
# Values count as strays only beside at least this many distinct values that parse.
MIN_VALUES_BESIDE_STRAYS = 5 * MAX_STRAY_VALUES

log = logging.getLogger("relnet")

# This maps each sampled text to its value under one format, or to None if it does not parse.
_Parsed = dict[str, float | None]


class _Ambiguity(NamedTuple):
    """A second format that can read the same text, and the kinds that settle it in the TOML."""

    rival_format: str
    readings: str
    stated_kinds: str


_AMBIGUITIES = {
    "dmy": _Ambiguity("mdy", "day first or month first", '"date-dmy" or "date-mdy"'),
    "point": _Ambiguity(
        "comma", "thousands or a decimal comma", '"number-point" or "number-comma"'
    ),
}


def formats_for(kind: str) -> tuple[str, ...]:
    """Return every format of the kind "number", or of the kind "date"."""
    if kind == "number":
        return values.NUMBER_FORMATS
    return (*values.TEXT_DATE_FORMATS, *values.NUMERIC_DATE_FORMATS)


def detect_format(
    database: Database,
    table: str,
    column: str,
    profile: TextProfile,
    formats: tuple[str, ...],
    preferred: str = "",
) -> str | None:
    """Return the format that parses most of a column, or None unless it parses nearly all.

    The `preferred` format wins a tie. Any other tie between two formats that give different
    values is an error, which asks the user to choose.
    """
    sample = list(profile.sample)
    with_digits = [text for text in sample if re.search(r"\d", text)]
    if len(with_digits) <= len(sample) / 2:
        return None

    parsed = _parse_sample(database, sample, formats)
    best = max(formats, key=lambda format_: (_count_parsed(parsed[format_]), format_ == preferred))
    unparsed = [text for text, value in parsed[best].items() if value is None]
    if not _is_negligible(unparsed, profile):
        return None
    if best != preferred:
        _check_unambiguous(table, column, best, parsed)
    if unparsed and table in database.tables:
        log.warning(
            "%s.%s has values such as %r, which read as missing.", table, column, unparsed[0][:40]
        )
    return best


def _parse_sample(
    database: Database, sample: list[str], formats: tuple[str, ...]
) -> dict[str, _Parsed]:
    """Parse the sampled texts under every format, in one query."""
    expressions = []
    for format_ in formats:
        parse = values.as_number if format_ in values.NUMBER_FORMATS else values.as_timestamp
        expressions.append(parse("v", "VARCHAR", format_))
    query = f"SELECT {', '.join(expressions)} FROM unnest(?::VARCHAR[]) t(v)"
    rows = database.rows(query, [sample])
    parsed = {}
    for i, format_ in enumerate(formats):
        parsed[format_] = {text: row[i] for text, row in zip(sample, rows, strict=True)}
    return parsed


def _count_parsed(parsed: _Parsed) -> int:
    return sum(1 for value in parsed.values() if value is not None)


def _is_negligible(unparsed: list[str], profile: TextProfile) -> bool:
    """Tell whether the texts that did not parse are a few strays, or fill only a few rows."""
    n_parsed = len(profile.sample) - len(unparsed)
    if len(unparsed) <= MAX_STRAY_VALUES and n_parsed >= MIN_VALUES_BESIDE_STRAYS:
        return True
    n_unparsed_rows = sum(profile.sample[text] for text in unparsed)
    return n_unparsed_rows <= (1 - MIN_PARSED_SHARE) * sum(profile.sample.values())


def _check_unambiguous(table: str, column: str, best: str, parsed: dict[str, _Parsed]) -> None:
    """Fail if a rival format parses as many texts as the best one, but to other values."""
    ambiguity = _AMBIGUITIES.get(best)
    if ambiguity is None or ambiguity.rival_format not in parsed:
        return
    by_rival = parsed[ambiguity.rival_format]
    if _count_parsed(by_rival) != _count_parsed(parsed[best]):
        return
    for text, value in parsed[best].items():
        if value != by_rival[text]:
            raise RelnetError(
                f"{table}.{column} is ambiguous: '{text}' could be {ambiguity.readings}. In the "
                f'TOML, under [tables."{table}".kinds], set "{column}" to {ambiguity.stated_kinds}.'
            )
