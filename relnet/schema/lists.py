"""Columns that hold several values in each cell: lists, and tags joined by a separator."""

import re
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from relnet.schema import names, values
from relnet.schema.profile import TextProfile
from relnet.sources.database import Database
from relnet.sources.sql import literal, quote

# This is the format of lists. Any other format of tags is their separator.
LIST = "list"
# The pattern at which each separator splits a text. A comma is the weakest sign, so it is last.
SEPARATORS = {"<>": r"^\s*<|>\s*<|>\s*$", "|": r"\|", ";": ";", ",": ","}
# This many distinct values decide whether a column holds tags.
SAMPLED_VALUES = 2000
# A separator must split this share of them.
MIN_SPLIT_SHARE = 0.1
# A column holds lists if this share of its distinct values are lists.
MIN_LIST_SHARE = 0.8
# Parts with more words than this on average are clauses.
MAX_MEAN_WORDS = 3
# This share of the parts must be ones that recur.
MIN_RECURRING_SHARE = 0.5
# This share must be ones that also change their place, as the parts of an address do not.
MIN_MOVING_SHARE = 0.4

# A later export may join the same tags with another sign. Only a comma may be part of a tag.
_SPLITTERS = {"<>": SEPARATORS["<>"], "|": "[|;]", ";": "[|;]"}
_LIST_START = re.compile(r"\s*[\[{]")
# A whole list is in brackets, or in braces as PostgreSQL prints an array.
_LIST_SHAPE = r"(?s)\s*(\[.*\]|\{.*\})\s*"


class ListFormat(NamedTuple):
    """What the entries of a column's cells are, and how they are joined."""

    kind: Literal["tags", "numbers", "constant", "unsupported"]
    format: str = LIST


def entries_sql(value: str, type_: str, format_: str) -> str:
    """Return SQL for the entries of a cell as a list of texts, without the empty ones.

    A list reads as one in every format, since an export may write it in another way.
    """
    listed = _list_sql(value, type_)
    if not values.is_nested(type_) or type_ == "JSON":
        pattern = literal(_SPLITTERS.get(format_, r"[|;,]"))
        listed = f"coalesce({listed}, regexp_split_to_array({value}::VARCHAR, {pattern}))"
    trimmed = f"list_transform({listed}, lambda entry: trim(entry))"
    return f"list_filter({trimmed}, lambda entry: entry != '')"


def detect_lists(
    database: Database, table: str, column: str, profile: TextProfile
) -> ListFormat | None:
    """Return what the entries of a column's lists are, or None unless it holds lists."""
    if not any(map(_LIST_START.match, profile.sample)):
        return None
    type_ = database.stored_type(table, column)
    n_values, n_lists = database.row(
        f"SELECT count(*), count({_list_sql('v', type_)}) FROM {_sample_sql(table, column)}"
    )
    if n_lists < MIN_LIST_SHARE * n_values:
        return ListFormat("unsupported") if values.is_nested(type_) else None
    number = values.as_number("entry", "VARCHAR")
    n_entries, n_numbers, n_fractions, n_unreadable, longest = database.row(
        f"""SELECT count(*), count({number}), count_if({number} % 1 != 0),
                   count_if(regexp_matches(entry, ?)), max(length)
            FROM (SELECT unnest(entries) AS entry, len(entries) AS length
                  FROM (SELECT {entries_sql("v", type_, LIST)} AS entries
                        FROM {_sample_sql(table, column)}))""",
        # The later ones among dates could not be hidden, and nor could objects that hold them.
        [rf"^({values.DATE_LIKE}|[\[{{])"],
    )
    if not n_entries:
        return ListFormat("constant")
    is_quoted = any(re.search("['\"]", text) for text in profile.sample)
    if longest == 1 and not (is_quoted or values.is_nested(type_)):
        # One bare value in brackets is how logs write a date, and how Windows writes an id.
        return None
    if n_unreadable > (1 - MIN_LIST_SHARE) * n_entries:
        return ListFormat("unsupported")
    if n_numbers >= MIN_LIST_SHARE * n_entries:
        if names.plainly_names_a_date(column):
            return ListFormat("unsupported")
        if n_fractions or names.names_a_measure(column):
            return ListFormat("numbers")
    return ListFormat("tags")


def detect_separator(
    database: Database, table: str, column: str, profile: TextProfile
) -> str | None:
    """Return the separator that joins a column's tags, or None if its cells are no tags."""
    separators = separators_in(profile)
    if names.names_prose(column) or "address" in names.words(column):
        separators = [separator for separator in separators if separator != ","]
    if not separators:
        return None
    texts = [text for (text,) in database.rows(f"SELECT v FROM {_sample_sql(table, column)}")]
    separator = separators[0]
    cells = [re.split(SEPARATORS[separator], text.lower()) for text in texts]
    parts = [[part.strip() for part in cell if part.strip()] for cell in cells]
    return separator if _are_tags(parts, separator) else None


def separators_in(profile: TextProfile) -> list[str]:
    """Return the separators that split some of a column's values, the likeliest first."""
    counts = Counter(
        separator
        for separator in SEPARATORS
        for text in profile.sample
        if ("><" if separator == "<>" else separator) in text
    )
    return [name for name in counts if counts[name] >= MIN_SPLIT_SHARE * len(profile.sample)]


def _are_tags(cells: list[list[str]], separator: str) -> bool:
    """Tell whether the parts of distinct cells are short, recur, and have no place of their own."""
    counts = Counter(part for cell in cells for part in cell)
    n_parts = counts.total()
    if sum(len(part.split()) * count for part, count in counts.items()) > MAX_MEAN_WORDS * n_parts:
        return False
    n_dates = sum(count for part, count in counts.items() if re.match(values.DATE_LIKE, part))
    if n_dates > (1 - MIN_LIST_SHARE) * n_parts:
        return False
    if sum(count for count in counts.values() if count > 1) <= MIN_RECURRING_SHARE * n_parts:
        return False
    if separator != "," and len(counts) < len(cells) / 2:
        return True
    from_start, from_end = defaultdict(set), defaultdict(set)
    for cell in cells:
        for place, part in enumerate(cell):
            from_start[part].add(place)
            from_end[part].add(len(cell) - place)
    moving = {part for part in counts if len(from_start[part]) > 1 and len(from_end[part]) > 1}
    # Of a few tags in alphabetical order, the first and the last never move, but each stands alone.
    if counts.keys() == {cell[0] for cell in cells if len(cell) == 1}:
        return True
    return sum(counts[part] for part in moving) >= MIN_MOVING_SHARE * n_parts


def _list_sql(value: str, type_: str) -> str:
    """Return SQL for a cell as a list of texts, or NULL if it is not written as a list."""
    if type_.endswith("]"):
        return f"{value}::VARCHAR[]"
    text = f"trim({value}::VARCHAR)"
    document = values.as_json(value, type_)
    # What is no JSON may be a list as DuckDB, NumPy or PostgreSQL prints it.
    printed = f"""TRY_CAST('[' || replace({text}[2:-2], ''' ''', ''', ''') || ']' AS VARCHAR[])"""
    return f"""CASE WHEN regexp_full_match({text}, {literal(_LIST_SHAPE)}) THEN
        CASE coalesce(json_type({document}), '')
            WHEN 'ARRAY' THEN json_extract_string({document}, '$[*]')
            WHEN 'OBJECT' THEN json_keys({document}) ELSE {printed} END END"""


def _sample_sql(table: str, column: str) -> str:
    return f"""(FROM (SELECT DISTINCT {quote(column)} AS v FROM {quote(table)})
                WHERE NOT {values.is_missing("v::VARCHAR")}
                ORDER BY hash(v) LIMIT {SAMPLED_VALUES})"""
