"""What a column holds, judged by its values and its name rather than by its declared type."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from relnet.errors import RelnetError
from relnet.schema import names, values
from relnet.schema.date_formats import GUESSED_UNITS, detect_dates, likely_units
from relnet.schema.date_parts import DateParts, joined_sql, parts_by_name, parts_by_values
from relnet.schema.fields import ObjectKind
from relnet.schema.formats import detect_numbers, holds_truth_values, is_truth_word
from relnet.schema.lists import LIST, detect_lists, detect_separator, separators_in
from relnet.schema.profile import (
    NumberProfile,
    TextProfile,
    count_distinct,
    profile_numbers,
    profile_text,
)
from relnet.schema.spellings import DAY_COUNT, as_timestamp, period_of
from relnet.sources.database import Database
from relnet.sources.sql import quote

InputKind = Literal["number", "category", "date", "text", "tags", "numbers", "identity"]
ColumnKind = (
    InputKind | Literal["identifier", "split", "constant", "unsupported", "part"] | ObjectKind
)

# Each cell of these kinds becomes a set: of its words, its tags or its numbers.
SET_KINDS = ("text", "tags", "numbers")

# These are the values by which a split column assigns its rows.
TRAIN = ("train", "training")
VALIDATION = ("val", "valid", "validation", "dev")
TEST = ("test", "testing", "holdout")

# A column identifies its rows if this share of its values is distinct.
IDENTIFIER_SHARE = 0.9
# This share is enough if the column is called a name or an address.
NAME_IDENTIFIER_SHARE = 0.5
# In fewer rows than this, distinct numbers are no sign of a numbering.
MIN_NUMBERED_ROWS = 20
# Free text has more distinct values than this.
MIN_DISTINCT_TEXTS = 20
# Values with this many words on average are prose, and not names.
MIN_MEAN_WORDS = 3.5
# More than this many are enough if the column's name suggests prose.
MIN_MEAN_WORDS_IF_NAMED = 1.5
# Numbers get an origin if their range is less than this share of their size.
NARROW_RANGE = 1e-3

_WORD_START = re.compile(r"(?<!\S)[^\W\d]")


@dataclass(frozen=True)
class Column:
    """A column's kind and format, and the facts about its values that shape its inputs."""

    name: str
    kind: ColumnKind
    format: str = "plain"
    has_missing: bool = False
    distinct: int = 0  # It is counted only for categories.
    has_hours: bool = False  # It tells whether any date has a time of day.
    spans_days: bool = False  # It tells whether any two dates lie a day or more apart.
    origin: float = 0.0  # It is subtracted from numbers whose differences float32 would lose.
    spellings: tuple[str, ...] = ("iso",)  # These are the ways in which its dates are written.
    parts: tuple[str, ...] = ()  # A date in several columns is named after the last of them.
    at_start: bool = False  # It tells whether a period reads as its first day, and not its last.

    @property
    def is_period(self) -> bool:
        """Whether any of its dates is a week, a month, a quarter or a year."""
        return any(map(period_of, self.spellings))

    @property
    def is_plain_date(self) -> bool:
        """Whether each stored value is a day or a moment by itself, unlike a month or a count."""
        return self.kind == "date" and not (
            self.parts or self.is_period or self.format == DAY_COUNT
        )


def column_sql(database: Database, table: str, column: Column, alias: str = "") -> str:
    """Return SQL for a number as a DOUBLE, a date as microseconds, or else a category's text."""
    prefix = f"{alias}." if alias else ""
    value = prefix + quote(column.name)
    type_ = database.stored_type(table, column.name)
    if column.parts:
        value, type_ = joined_sql(database, table, column.parts, prefix), "VARCHAR"
    if column.kind == "number":
        return values.as_number(value, type_, column.format)
    if column.kind == "date":
        return as_timestamp(value, type_, column.spellings, column.at_start)
    return values.as_category(value, type_, column.format)


def judge_columns(
    database: Database,
    table: str,
    columns: list[str],
    stated: dict[str, str],
    trusted: tuple[str, ...] = (),
) -> dict[str, Column]:
    """Decide what each of these loaded columns holds, and measure its numbers and dates.

    `stated` holds the kinds from the TOML. The `trusted` columns are never identifiers. Where no
    column can date the rows, those that hold a year, a month and a day become one date.
    """
    judged = {}
    for name in columns:
        if name in stated:
            judged[name] = state_column(database, table, name, stated[name])
        else:
            judged[name] = judge_column(database, table, name, name in trusted)

    measured = [column for column in judged.values() if column.kind in ("number", "date")]
    numbers = [_number_or_days_sql(database, table, column) for column in measured]
    number_profiles = {}
    for column, profile in zip(measured, profile_numbers(database, table, numbers), strict=True):
        if column.kind == "date":
            judged[column.name] = _refine_date(database, table, column, profile)
        else:
            is_trusted = column.name in stated or column.name in trusted
            judged[column.name] = _refine_number(database, table, column, profile, is_trusted)
            number_profiles[column.name] = profile

    dates = [column for column in judged.values() if column.parts]
    if not any(map(_can_date_rows, judged.values())):
        unstated = [name for name in columns if name not in stated and judged[name].kind != "date"]
        profiles = {name: number_profiles[name] for name in unstated if name in number_profiles}
        named = list(parts_by_name(database, table, unstated))
        for parts in named or parts_by_values(database, table, profiles):
            dates.append(_joined_date(database, table, parts))
    for date in dates:
        judged |= {name: Column(name, "part") for name in date.parts} | {date.name: date}
    return judged


def judge_column(database: Database, table: str, name: str, trusted: bool) -> Column:
    """Decide the kind and format of one loaded column, without measuring numbers or dates."""
    type_ = database.stored_type(table, name)
    if values.is_temporal(type_):
        return Column(name, "date", "iso")
    units = likely_units(database.tables[table], name) if table in database.tables else ()
    if values.is_quantity(type_) and not (units and values.is_numeric(type_)):
        return Column(name, "number")
    if not (values.is_quantity(type_) or values.is_textual(type_) or values.is_nested(type_)):
        return Column(name, "unsupported")

    profile = profile_text(database, table, name)
    if not trusted and (lists := detect_lists(database, table, name, profile)):
        return Column(name, lists.kind, lists.format)
    if values.is_nested(type_) and type_ != "JSON":
        return Column(name, "unsupported")
    # Nearly anything is a number, so dates come first.
    if dates := detect_dates(database, table, name, profile, units):
        return Column(name, "date", dates.name, spellings=dates.spellings)
    is_zero_padded = any(re.fullmatch(r"\s*0\d+\s*", text) for text in profile.sample)
    if not is_zero_padded:
        number_format = detect_numbers(database, table, name, profile)
        if number_format:
            return Column(name, "number", number_format)
    return _judge_text(database, table, name, profile, trusted)


def state_column(database: Database, table: str, name: str, stated: str) -> Column:
    """Describe a column whose kind the user has stated, such as "text" or "date-dmy"."""
    kind, _, format_ = stated.partition("-")
    if kind == "number":
        return redetect_format(database, table, Column(name, "number", format_ or "plain"))
    if stated == "date":
        for parts in parts_by_name(database, table, database.tables[table].types):
            if name in parts.columns:
                return _joined_date(database, table, parts)
    if kind == "date":
        return redetect_format(database, table, Column(name, "date", format_ or "iso"))
    if kind == "category":
        return _category(database, table, name, profile_text(database, table, name))
    if kind == "tags":
        profile = profile_text(database, table, name)
        is_list = detect_lists(database, table, name, profile) is not None
        return Column(name, "tags", LIST if is_list else [*separators_in(profile), LIST][0])
    if kind == "numbers":
        return Column(name, "numbers", LIST)
    return Column(name, "text")


def redetect_format(database: Database, table: str, column: Column) -> Column:
    """Return a column of known kind with the format that it has in this database."""
    if column.kind not in ("number", "date"):
        return column
    type_ = database.stored_type(table, column.name)
    is_native = values.is_quantity(type_) if column.kind == "number" else values.is_temporal(type_)
    if is_native or column.parts:
        return column
    profile = profile_text(database, table, column.name)
    if not profile.n_filled:
        return column
    if column.kind == "number":
        if all(map(is_truth_word, profile.sample)):
            return replace(column, format=values.BOOLEAN)
        if format_ := detect_numbers(database, table, column.name, profile, column.format):
            return replace(column, format=format_)
    elif dates := detect_dates(database, table, column.name, profile, GUESSED_UNITS, column.format):
        return replace(column, format=dates.name, spellings=dates.spellings)
    # A value that starts with no digit is the likeliest to be at fault.
    example = min(profile.sample, key=lambda text: text[:1].isdigit())
    fix = "Correct or empty them"
    if column.kind == "date":
        fix += ', or state a kind such as "date-%d/%m/%Y" or "date-ticks" in the TOML of the fit'
    raise RelnetError(
        f"{table}.{column.name} should hold {column.kind}s, but has values such as "
        f"'{example[:40]}'. {fix}."
    )


def _can_date_rows(column: Column) -> bool:
    """Tell whether a column is a date that makes one from year, month and day needless."""
    other_words = names.AUDIT_WORDS | names.BIRTH_WORDS | names.ENDING_WORDS
    is_aside = not other_words.isdisjoint(names.words(column.name))
    return column.kind == "date" and column.spans_days and not is_aside


def _joined_date(database: Database, table: str, parts: DateParts) -> Column:
    column = Column(
        parts.columns[-1], "date", "parts", spellings=parts.spellings, parts=parts.columns
    )
    (days,) = profile_numbers(database, table, [_number_or_days_sql(database, table, column)])
    return _refine_date(database, table, column, days)


def _judge_text(
    database: Database, table: str, name: str, profile: TextProfile, trusted: bool
) -> Column:
    """Decide the kind of a column that holds neither numbers nor dates."""
    if _is_split(profile):
        return Column(name, "split")
    category = _category(database, table, name, profile)
    if trusted or category.kind == "constant":
        return category
    if names.names_a_person(name):
        return Column(name, "identifier")
    if separator := detect_separator(database, table, name, profile):
        return Column(name, "tags", separator)
    is_name_or_address = not {"name", "address"}.isdisjoint(names.words(name))
    if not is_name_or_address and _is_free_text(name, profile):
        return Column(name, "text")
    identifier_share = NAME_IDENTIFIER_SHARE if is_name_or_address else IDENTIFIER_SHARE
    if profile.n_distinct >= max(2, identifier_share * profile.n_filled):
        return Column(name, "identifier")
    return category


def _is_split(profile: TextProfile) -> bool:
    folded = {text.strip().lower() for text in profile.sample}
    has_only_split_values = folded <= {*TRAIN, *VALIDATION, *TEST}
    return len(folded) > 1 and has_only_split_values and not folded.isdisjoint(TRAIN)


def _is_free_text(name: str, profile: TextProfile) -> bool:
    # Long values that repeat a lot are still categories.
    max_categories = max(MIN_DISTINCT_TEXTS, min(profile.n_filled / 5, 200))
    if profile.n_distinct <= max_categories:
        return False
    n_words = sum(len(_WORD_START.findall(text)) for text in profile.sample)
    mean_words = n_words / len(profile.sample)
    if names.names_prose(name):
        return mean_words > MIN_MEAN_WORDS_IF_NAMED
    return mean_words >= MIN_MEAN_WORDS


def _category(database: Database, table: str, name: str, profile: TextProfile) -> Column:
    """Describe a column as a category, or as a constant if it is the same in every row."""
    has_missing = profile.n_filled < database.row_count(table)
    if profile.n_distinct == 0 or (profile.n_distinct == 1 and not has_missing):
        return Column(name, "constant")
    is_in_capitals = all(re.fullmatch("[A-Z]{2,5}", text) for text in profile.sample)
    format_ = "codes" if profile.n_distinct > 1 and is_in_capitals else "plain"
    if holds_truth_values(profile):
        format_ = values.BOOLEAN
    return Column(name, "category", format_, has_missing=has_missing, distinct=profile.n_distinct)


def _number_or_days_sql(database: Database, table: str, column: Column) -> str:
    """Measure a date in days, so that it is a whole number unless it has a time of day."""
    sql = column_sql(database, table, column)
    return f"{sql} / {values.DAY}" if column.kind == "date" else sql


def _refine_date(database: Database, table: str, column: Column, days: NumberProfile) -> Column:
    if not days.n_filled:
        return Column(column.name, "constant")
    return replace(
        column,
        has_missing=days.n_filled < database.row_count(table),
        has_hours=not days.is_whole,
        spans_days=days.high - days.low >= 1,
    )


def _refine_number(
    database: Database, table: str, column: Column, profile: NumberProfile, trusted: bool
) -> Column:
    """Complete a column of numbers, which may turn out a constant, an identifier or a code."""
    has_missing = profile.n_filled < database.row_count(table)
    if not profile.n_filled or (profile.low == profile.high and not has_missing):
        return Column(column.name, "constant")
    is_code = names.names_a_code(column.name)
    if profile.is_whole and not trusted and (is_code or _may_number_rows(column.name, profile)):
        n_distinct = count_distinct(database, table, (column.name,))
        if n_distinct >= IDENTIFIER_SHARE * profile.n_filled:
            return Column(column.name, "identifier")
        if is_code:
            format_ = values.BOOLEAN if (profile.low, profile.high) == (0, 1) else "plain"
            return Column(column.name, "category", format_, has_missing, n_distinct)
    is_narrow = profile.high - profile.low < NARROW_RANGE * abs(profile.low)
    return replace(column, has_missing=has_missing, origin=profile.low if is_narrow else 0.0)


def _may_number_rows(name: str, profile: NumberProfile) -> bool:
    """Tell whether integers are named like a numbering, or have about one value for each row."""
    if profile.n_filled < MIN_NUMBERED_ROWS:
        return False
    n_possible_values = profile.high - profile.low + 1
    fills_its_range = profile.n_filled <= n_possible_values <= 1.1 * profile.n_filled
    return fills_its_range or names.names_a_numbering(name)
