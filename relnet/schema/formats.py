"""How the numbers in a column are written, and how many values a format may fail to read."""

import logging
import re

from relnet.errors import RelnetError
from relnet.schema import values
from relnet.schema.profile import TextProfile, profile_text
from relnet.sources.database import Database
from relnet.sources.sql import quote

# A format fits a column if it parses this share of the sampled rows.
MIN_PARSED_SHARE = 0.95
# It also fits if it fails on only this many distinct values, such as "unknown" among numbers,
# however often they occur.
MAX_STRAY_VALUES = 2
# Values count as strays only beside at least this many distinct values that parse.
MIN_VALUES_BESIDE_STRAYS = 5 * MAX_STRAY_VALUES

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")

log = logging.getLogger("relnet")


def detect_numbers(
    database: Database, table: str, column: str, profile: TextProfile, preferred: str = ""
) -> str | None:
    """Return the format that parses most of a sample, or None unless it parses nearly all.

    The `preferred` format wins a tie. Any other tie between two formats that give different
    values is an error, which asks the user to choose.
    """
    if not mostly_has_digits(profile):
        return None
    parsed = _parse_sample(database, list(profile.sample), preferred)
    best = _best_format(parsed, preferred)
    strays = {text: count for text, count in profile.sample.items() if text not in parsed[best]}
    unread = TextProfile(sum(strays.values()), len(strays), strays)
    sampled = TextProfile(sum(profile.sample.values()), len(profile.sample), profile.sample)
    if not is_negligible(unread, sampled):
        return None
    if best == "plain" and profile.n_distinct > len(profile.sample):
        # The sample may have missed the few amounts that are negative or have thousands.
        is_unread = f"TRY_CAST({quote(column)} AS DOUBLE) IS NULL"
        missed = profile_text(database, table, column, is_unread).sample
        if missed:
            parsed = _parse_sample(database, list(profile.sample | missed), preferred)
            best = _best_format(parsed, preferred)
            strays = {text: count for text, count in missed.items() if text not in parsed[best]}
            unread = TextProfile(sum(strays.values()), len(strays), strays)
    if best == "point" != preferred and len(parsed["comma"]) == len(parsed[best]):
        for text, number in parsed[best].items():
            if number != parsed["comma"].get(text):
                kinds = '"number-point" or "number-comma"'
                raise ambiguity_error("thousands or a decimal comma", kinds, table, column, text)
    warn_of_strays(database, table, column, unread)
    return best


def holds_truth_values(profile: TextProfile) -> bool:
    """Tell whether all of a column's values are ways to write true and false.

    A single letter counts only beside its opposite: F and N are codes for many other things.
    """
    texts = {text.strip().lower() for text in profile.sample}
    words = {
        word
        for pair in values.TRUTH_WORDS
        for word in pair
        if not word.isalpha() or len(word) > 1 or texts.issuperset(pair)
    }
    return bool(texts) and texts <= words


def is_truth_word(text: str) -> bool:
    """Tell whether a text is a way to write true or false."""
    return any(text.strip().lower() in pair for pair in values.TRUTH_WORDS)


def mostly_has_digits(profile: TextProfile) -> bool:
    """Tell whether a column is worth trying as numbers or as dates."""
    with_digits = [text for text in profile.sample if re.search(r"\d", text)]
    return len(with_digits) > len(profile.sample) / 2


def is_negligible(unread: TextProfile, profile: TextProfile) -> bool:
    """Tell whether the values that were not read are a few strays, or fill only a few rows."""
    n_rows = unread.n_filled
    has_enough_values = profile.n_distinct - unread.n_distinct >= MIN_VALUES_BESIDE_STRAYS
    # Among very many values, some rare ones are no reason to doubt two common strays.
    has_many_values = profile.n_distinct > len(profile.sample)
    if has_enough_values and (unread.n_distinct <= MAX_STRAY_VALUES or has_many_values):
        n_rows -= sum(sorted(unread.sample.values())[-MAX_STRAY_VALUES:])
    return n_rows <= (1 - MIN_PARSED_SHARE) * profile.n_filled


def warn_of_strays(database: Database, table: str, column: str, unread: TextProfile) -> None:
    """Say that some values of a user's column read as missing, if any do."""
    if unread.sample and table in database.tables:
        example = next(iter(unread.sample))[:40]
        log.warning("%s.%s has values such as %r, which read as missing.", table, column, example)


def ambiguity_error(readings: str, kinds: str, table: str, column: str, text: str) -> RelnetError:
    """Return the error that asks which of two readings holds, with the kinds that settle it."""
    return RelnetError(
        f"{table}.{column} is ambiguous: '{text}' could be {readings}. In the "
        f'TOML, under [tables."{table}".kinds], set "{column}" to {kinds}.'
    )


def _best_format(parsed: dict[str, dict[str, float]], preferred: str) -> str:
    return max(parsed, key=lambda format_: (len(parsed[format_]), format_ == preferred))


def _parse_sample(
    database: Database, sample: list[str], preferred: str
) -> dict[str, dict[str, float]]:
    """Return, for each format, the numbers of the texts that it parses."""
    formats = values.NUMBER_FORMATS
    if preferred in ("", "plain") and all(map(_PLAIN_NUMBER.fullmatch, sample)):
        # No other format could read more, and a query for each column is slow on a wide table.
        return {"plain": {text: float(text) for text in sample}}
    numbers = [values.as_number("v", "VARCHAR", format_) for format_ in formats]
    rows = database.rows(f"SELECT v, {', '.join(numbers)} FROM unnest(?::VARCHAR[]) t(v)", [sample])
    return {
        format_: {row[0]: row[i] for row in rows if row[i] is not None}
        for i, format_ in enumerate(formats, start=1)
    }
