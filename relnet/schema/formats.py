"""How the numbers or dates in a column are written, judged from a sample of its values."""

import logging
import re

from relnet.errors import RelnetError
from relnet.schema import values
from relnet.schema.profile import TextProfile, read_sample
from relnet.sources.database import Database

READABLE_SHARE = 0.95
STRAY_VALUES = 2  # such as "unknown" among numbers, however often it occurs

# Spellings that can read the same text in two ways, and the kinds that settle it in the TOML.
RIVALS = {
    "dmy": ("mdy", "day first or month first", '"date-dmy" or "date-mdy"'),
    "point": ("comma", "thousands or a decimal comma", '"number-point" or "number-comma"'),
}

log = logging.getLogger("relnet")


def find_spelling(
    database: Database,
    table: str,
    column: str,
    profile: TextProfile,
    spellings: tuple[str, ...],
    known: str = "",
) -> str | None:
    """The spelling that reads most of the column, if one reads nearly all. `known` wins a tie."""
    sample = list(profile.sample)
    if sum(bool(re.search(r"\d", value)) for value in sample) * 2 <= len(sample):
        return None
    readings = read_sample(database, sample, spellings)
    read = {name: sum(value is not None for value in found) for name, found in readings.items()}
    best = max(spellings, key=lambda name: (read[name], name == known))
    unread = [text for text, value in zip(sample, readings[best], strict=True) if value is None]
    few_strays = len(unread) <= STRAY_VALUES and read[best] >= 5 * STRAY_VALUES
    unread_rows = sum(profile.sample[text] for text in unread)
    if not few_strays and unread_rows > (1 - READABLE_SHARE) * sum(profile.sample.values()):
        return None
    if best in RIVALS and best != known:
        rival, question, answers = RIVALS[best]
        if read.get(rival) == read[best] and readings[rival] != readings[best]:
            pairs = zip(sample, readings[best], readings[rival], strict=True)
            example = next(text for text, one, other in pairs if one != other)
            raise RelnetError(
                f"{table}.{column} is ambiguous: '{example}' could be {question}. In the TOML, "
                f'under [tables."{table}".kinds], set "{column}" to {answers}.'
            )
    if unread and table in database.tables:
        log.warning(
            "%s.%s has values such as %r, which read as missing.", table, column, unread[0][:40]
        )
    return best


def spellings_for(kind: str) -> tuple[str, ...]:
    if kind == "number":
        return values.NUMBER_SPELLINGS
    return (*values.TEXT_DATE_SPELLINGS, *values.NUMERIC_DATE_SPELLINGS)
