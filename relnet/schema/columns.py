"""What a column holds, judged by its values and its name rather than by its declared type."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from relnet.errors import RelnetError
from relnet.schema import names, values
from relnet.schema.formats import find_spelling, spellings_for
from relnet.schema.profile import (
    NumberProfile,
    TextProfile,
    count_distinct,
    profile_numbers,
    profile_text,
)
from relnet.sources.catalog import Table
from relnet.sources.database import Database
from relnet.sources.sql import quote

InputKind = Literal["number", "category", "date", "text", "identity"]
Kind = InputKind | Literal["identifier", "split", "constant", "unsupported"]

TRAIN, VALIDATION, TEST = (
    ("train", "training"),
    ("val", "valid", "validation", "dev"),
    ("test", "testing", "holdout"),
)
NEAR_UNIQUE = 0.9  # share of distinct values from which a column names its rows
JUDGED_FROM_ROWS = 20  # in fewer rows, distinct numbers are no sign of a numbering
WORDS_IN_TEXT = 3.5  # mean words from which values are prose, not names
_WORD = re.compile(r"(?<!\S)[^\W\d]")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    format: str = "plain"
    has_missing: bool = False
    distinct: int = 0  # for categories
    has_hours: bool = False  # for dates
    spans_days: bool = False
    origin: float = 0.0  # subtracted from numbers whose differences float32 would lose


def column_sql(database: Database, table: str, column: Column, alias: str = "") -> str:
    """A number as DOUBLE, a date as microseconds, and anything else as a category's text."""
    convert = {"number": values.as_number, "date": values.as_timestamp}.get(
        column.kind, values.as_category
    )
    value = (f"{alias}." if alias else "") + quote(column.name)
    return convert(value, database.stored_type(table, column.name), column.format)


def judge_columns(
    database: Database,
    table: str,
    columns: list[str],
    stated: dict[str, str],
    trusted: tuple[str, ...] = (),
) -> dict[str, Column]:
    """`stated` holds the kinds from the TOML. `trusted` columns are never identifiers."""
    judged = {}
    for name in columns:
        if name in stated:
            judged[name] = state_column(database, table, name, stated[name])
        else:
            judged[name] = judge_column(database, table, name, name in trusted)
    measured = [column for column in judged.values() if column.kind in ("number", "date")]
    in_days = {"number": "", "date": f" / {values.DAY}"}
    numbers = [column_sql(database, table, column) + in_days[column.kind] for column in measured]
    profiles = profile_numbers(database, table, numbers)
    for column, profile in zip(measured, profiles, strict=True):
        is_trusted = column.name in stated or column.name in trusted
        judged[column.name] = _refine(database, table, column, profile, is_trusted)
    return judged


def state_column(database: Database, table: str, name: str, stated: str) -> Column:
    kind, _, spelling = stated.partition("-")
    if kind == "number":
        return redetect_format(database, table, Column(name, "number", spelling or "plain"))
    if kind == "date":
        return redetect_format(database, table, Column(name, "date", spelling or "iso"))
    profile = profile_text(database, table, name)
    return _category(database, table, name, profile) if kind == "category" else Column(name, "text")


def redetect_format(database: Database, table: str, column: Column) -> Column:
    """A column of known kind, with the spelling that it has in this database."""
    if column.kind not in ("number", "date"):
        return column
    type_ = database.stored_type(table, column.name)
    native = values.is_quantity(type_) if column.kind == "number" else values.is_temporal(type_)
    if native or not (profile := profile_text(database, table, column.name)).filled:
        return column
    spellings = spellings_for(column.kind)
    spelling = find_spelling(database, table, column.name, profile, spellings, column.format)
    if spelling is None:
        raise RelnetError(
            f"{table}.{column.name} should hold {column.kind}s, but has values such as "
            f"'{min(profile.sample, key=lambda v: v[:1].isdigit())[:40]}'. Correct or empty them."
        )
    return replace(column, format=spelling)


def suggests_date(table: Table, name: str) -> bool:
    return names.names_a_date(name) or bool(re.search("DATE|TIME", table.types.get(name, "")))


def judge_column(database: Database, table: str, name: str, trusted: bool) -> Column:
    type_ = database.stored_type(table, name)
    if values.is_temporal(type_):
        return Column(name, "date", "iso")
    may_be_date = table in database.tables and suggests_date(database.tables[table], name)
    is_number = values.is_quantity(type_)
    if is_number and not (may_be_date and values.is_numeric(type_)):
        return Column(name, "number")
    if not (is_number or values.is_textual(type_)):
        return Column(name, "unsupported")

    profile = profile_text(database, table, name)
    # Nearly anything is a number, so dates come first.
    dates = spellings_for("date") if may_be_date else values.TEXT_DATE_SPELLINGS
    if not names.plainly_names_a_date(name):
        dates = tuple(spelling for spelling in dates if spelling != "serial")
    if spelling := find_spelling(database, table, name, profile, dates):
        return Column(name, "date", spelling)
    zero_padded = any(re.fullmatch(r"\s*0\d+\s*", value) for value in profile.sample)
    if not zero_padded and (
        spelling := find_spelling(database, table, name, profile, values.NUMBER_SPELLINGS)
    ):
        return Column(name, "number", spelling)
    return _judge_text(database, table, name, profile, trusted)


def _judge_text(
    database: Database, table: str, name: str, profile: TextProfile, trusted: bool
) -> Column:
    folded = {value.strip().lower() for value in profile.sample}
    if len(folded) > 1 and folded <= {*TRAIN, *VALIDATION, *TEST} and folded & {*TRAIN}:
        return Column(name, "split")
    category = _category(database, table, name, profile)
    if trusted or category.kind == "constant":
        return category
    mean_words = sum(len(_WORD.findall(value)) for value in profile.sample) / len(profile.sample)
    names_rows = names.names_a_person(name) or {"name", "address"} & {*names.words(name)}
    varied = profile.distinct > max(JUDGED_FROM_ROWS, min(profile.filled / 5, 200))
    is_prose = names.names_prose(name) and mean_words > 1.5
    if varied and not names_rows and (mean_words >= WORDS_IN_TEXT or is_prose):
        return Column(name, "text")
    unique_from = 0.5 if names_rows else NEAR_UNIQUE
    if names.names_a_person(name) or profile.distinct >= max(2, unique_from * profile.filled):
        return Column(name, "identifier")
    return category


def _category(database: Database, table: str, name: str, profile: TextProfile) -> Column:
    has_missing = profile.filled < database.row_count(table)
    if profile.distinct + has_missing < 2:
        return Column(name, "constant")
    codes = profile.distinct > 1 and all(re.fullmatch("[A-Z]{2,5}", v) for v in profile.sample)
    return Column(name, "category", "codes" if codes else "plain", has_missing, profile.distinct)


def _refine(
    database: Database, table: str, column: Column, profile: NumberProfile, trusted: bool
) -> Column:
    has_missing = profile.filled < database.row_count(table)
    if not profile.filled or (
        profile.low == profile.high and not has_missing and column.kind == "number"
    ):
        return Column(column.name, "constant")
    column = replace(column, has_missing=has_missing)
    if column.kind == "date":
        return replace(
            column, has_hours=not profile.whole, spans_days=profile.high - profile.low >= 1
        )
    span = profile.high - profile.low
    if profile.whole and not trusted:
        is_code = names.names_a_code(column.name)
        counts_rows = JUDGED_FROM_ROWS <= profile.filled <= span + 1 <= 1.1 * profile.filled
        numbered = names.names_a_numbering(column.name) and profile.filled >= JUDGED_FROM_ROWS
        if is_code or counts_rows or numbered:
            distinct = count_distinct(database, table, (column.name,))
            if distinct >= NEAR_UNIQUE * profile.filled:
                return Column(column.name, "identifier")
            if is_code:
                return Column(column.name, "category", "plain", has_missing, distinct)
    return replace(column, origin=profile.low if span < 1e-3 * abs(profile.low) else 0.0)
