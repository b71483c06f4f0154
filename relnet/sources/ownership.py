"""The mark on tables that relnet wrote, and the rules for what a write may change.

The mark is a comment on the table itself, so it goes when the table goes: a user's later table
of the same name is never mistaken for ours. It holds a digest of the column names, so a table
to which the user has added a column is no longer replaced either.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from relnet.errors import RelnetError, find_name, option
from relnet.sources.catalog import Table

# Appended rows end in these columns, which tell one run from another.
RUN_COLUMNS = ("model_id", "scored_at")

# A table with these columns holds predictions, even if it is a copy that lost the mark.
_PREDICTION_COLUMNS = ("prediction", "in_training")
_MARK_PATTERN = re.compile(r"written by relnet, format 1, columns [0-9a-f]{16}")


@dataclass(frozen=True)
class Create:
    """No table has the name yet. Create one, and give it the mark."""

    mark: str


@dataclass(frozen=True)
class Replace:
    """Put the new rows and columns in the place of the table's, and give it the mark.

    What the user has built on the table stays. A sink that cannot keep it raises `in_use_error`.
    """

    mark: str
    table: Table


@dataclass(frozen=True)
class Append:
    """Keep the table's rows, add the columns that it lacks, and give it the mark.

    An old row makes way for a new one that equals it in all of `forecast_key`, where NULL equals
    NULL. Predictions without a date have no such columns, and every run of them stays.
    """

    mark: str
    table: Table
    added_columns: list[str]
    forecast_key: list[str]


WritePlan: TypeAlias = Create | Replace | Append


def plan_write(name: str, catalog: list[Table], columns: list[str], append: bool) -> WritePlan:
    """Decide how to write rows with these columns to the table `name`, or refuse to.

    A sink reads `catalog` inside the transaction in which it then carries out the plan.
    """
    table = find_writable_table(name, catalog, append)
    mark = _mark_for(columns)
    if table is None:
        return Create(mark)
    if append:
        return Append(mark, table, _columns_to_add(table, columns), _forecast_key(columns))
    return Replace(mark, table)


def find_writable_table(name: str, catalog: list[Table], append: bool) -> Table | None:
    """Return the table that a write to `name` would change, or None if there is none yet.

    It fails if that table is not relnet's, or if the write would erase a history of runs.
    """
    into = option("into")
    example = option("into", "predictions")
    if not name.strip():
        raise RelnetError(f"{into} needs a table name, such as {example}.")
    tables = {table.name: table for table in catalog}
    stored_name = find_name(name, tables)
    if stored_name is None:
        return None
    table = tables[stored_name]
    if table.is_view or not _is_marked(table):
        raise RelnetError(
            f"{table.name} exists and relnet did not write it, so it is left as it is. "
            f"Give {into} a new name, such as {example}."
        )
    if _mark_for(table.types) not in table.comment:
        raise RelnetError(
            f"The columns of {table.name} were changed after relnet wrote it, so it is left as it "
            f"is. Give {into} a new name, or drop that table yourself."
        )
    if not append and _has_columns(table, RUN_COLUMNS):
        raise RelnetError(
            f"{table.name} holds a history of runs, which this write would replace. "
            f"Add {option('append', True)}, give {into} a new name, or drop that table yourself."
        )
    return table


def holds_predictions(table: Table) -> bool:
    """Tell whether this is one of relnet's own tables, or a user's copy of one."""
    return _is_marked(table) or _has_columns(table, _PREDICTION_COLUMNS)


def in_use_error(table: Table, columns: list[str], dependent: str) -> RelnetError:
    """Return the error for new columns that `dependent`, such as an index, cannot survive."""
    return RelnetError(
        f"{table.name} is left as it is, because this run changes its columns or their types "
        f"({', '.join(table.types)} become {', '.join(columns)}), and that would lose or break "
        f"{dependent}. Give {option('into')} a new name, or drop that yourself."
    )


def _forecast_key(columns: list[str]) -> list[str]:
    """Return the columns that name one forecast: the model, the date, and the target's key."""
    # A column of relnet's ends in underscores if the target's key has taken its name.
    positions = {column.rstrip("_"): position for position, column in enumerate(columns)}
    n_key_columns = positions.get("prediction", len(columns))
    model_and_date = [positions.get(name, -1) for name in ("model_id", "as_of")]
    if min(model_and_date) < n_key_columns:
        return []
    return [*(columns[position] for position in model_and_date), *columns[:n_key_columns]]


def _columns_to_add(table: Table, columns: list[str]) -> list[str]:
    """Return what an append must add: the run's columns if the table has none, or else nothing."""
    stored_columns = list(table.types)
    if columns == stored_columns:
        return []
    added_columns = columns[len(stored_columns) :]
    is_run = tuple(column.rstrip("_") for column in added_columns) == RUN_COLUMNS
    if is_run and columns == [*stored_columns, *added_columns]:
        return added_columns
    raise RelnetError(
        f"Cannot append to {table.name}: it has the columns {', '.join(stored_columns)}, and this "
        f"run has {', '.join(columns)}. Give {option('into')} a new name."
    )


def _mark_for(columns: Iterable[str]) -> str:
    digest = hashlib.sha256("\0".join(columns).encode()).hexdigest()[:16]
    return f"written by relnet, format 1, columns {digest}"


def _is_marked(table: Table) -> bool:
    return _MARK_PATTERN.search(table.comment) is not None


def _has_columns(table: Table, columns: Iterable[str]) -> bool:
    return all(column in table.types for column in columns)
