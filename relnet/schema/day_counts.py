"""Time that is counted in days from a start, as in a trial, and the columns that count alike."""

import msgspec

from relnet.errors import find_name
from relnet.schema import names, values
from relnet.schema.date_parts import parts_by_name
from relnet.schema.profile import profile_text
from relnet.schema.spellings import DAY_COUNT, MAX_DAY_COUNT, SERIAL_DAYS
from relnet.settings import Settings, TableSetting
from relnet.sources.database import Database
from relnet.sources.sql import quote

_UNITS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")
_STATED_KIND = f"date-{DAY_COUNT}"


def names_a_unit(name: str) -> bool:
    """Tell whether a name such as `visit_day` or `weeks_in` mentions a unit of time."""
    return any(word.removesuffix("s") in _UNITS for word in names.words(name))


def unit_of(name: str) -> str:
    """Return the unit that the name of a count gives, which is a day unless it says otherwise."""
    words = [word.removesuffix("s") for word in names.words(name)]
    return next((word for word in words if word in _UNITS), "day")


def with_day_counts(
    database: Database, settings: Settings, stated: dict[str, TableSetting]
) -> dict[str, TableSetting]:
    """Return the settings of the tables, with the counts that follow from a stated time column.

    Such a column of small numbers is a count. So are its namesakes in other tables, and for
    `start_day` also every `visit_day`. A table is dated by its namesake, or by its only count.
    """
    time_columns = [
        (table, setting.time)
        for table, setting in stated.items()
        if setting.time not in (None, "none")
    ]
    counts = [
        (table, column)
        for table, column in [*_cutoff_column(database, settings), *time_columns]
        if column and _is_count(database, table, column, stated[table])
    ]
    if not counts:
        return stated
    count_names = [column for _, column in counts]
    updated = {}
    for table, setting in stated.items():
        asked = [column for owner, column in counts if owner == table]
        alike = [
            column
            for column in database.tables[table].types
            if _is_named_alike(column, count_names)
            and (column in asked or _is_count(database, table, column, setting))
        ]
        namesakes = [column for column in alike if find_name(column, count_names)]
        matches = asked[:1] or namesakes or alike
        updated[table] = msgspec.structs.replace(
            setting,
            kinds=setting.kinds | dict.fromkeys(alike, _STATED_KIND),
            time=setting.time or (matches[0] if len(matches) == 1 else None),
        )
    return updated


def _cutoff_column(database: Database, settings: Settings) -> list[tuple[str, str]]:
    """Return the table and the column that the option `time` names, if they exist."""
    if not (settings.target and settings.time):
        return []
    target = database.table(settings.target)
    if column := find_name(settings.time, target.types):
        return [(target.name, column)]
    table_name, _, column_name = settings.time.rpartition(".")
    table = find_name(table_name, database.tables)
    column = find_name(column_name, database.tables[table].types) if table else None
    return [(table, column)] if table and column else []


def _is_named_alike(column: str, count_names: list[str]) -> bool:
    if find_name(column, count_names):
        return True
    words = names.words(column)
    # A name such as `doses_per_day` is that of a rate.
    is_moment = words[-1] in _UNITS and {"per", "a", "of"}.isdisjoint(words)
    return is_moment and any(words[-1] == names.words(name)[-1] for name in count_names)


def _is_count(database: Database, table: str, column: str, setting: TableSetting) -> bool:
    """Tell whether a column holds small numbers that are neither dates nor a part of one."""
    if setting.kinds.get(column, "date") != "date":
        return setting.kinds[column] == _STATED_KIND
    if values.is_temporal(database.tables[table].types[column]):
        return False
    database.load(table, [column])
    type_ = database.stored_type(table, column)
    if not (values.is_numeric(type_) or values.is_textual(type_)):
        return False
    number = values.as_number(quote(column), type_)
    n_counts, n_serial = database.row(
        f"""SELECT count(*), count_if({number} BETWEEN ? AND ?) FROM {quote(table)}
            WHERE abs({number}) <= {MAX_DAY_COUNT}""",
        SERIAL_DAYS,
    )
    if not n_counts or n_serial > n_counts / 2:
        return False
    if n_counts <= profile_text(database, table, column).n_filled / 2:
        return False
    dates = parts_by_name(database, table, database.tables[table].types)
    return not any(column in parts.columns for parts in dates)
