"""The mark on tables that relnet wrote.

The mark is a comment on the table itself, so it goes when the table goes: a user's later table
of the same name is never mistaken for ours. It holds a digest of the column names, so a table
to which the user has added a column is no longer replaced either.
"""

import hashlib
import re
from collections.abc import Iterable

from relnet.errors import RelnetError, find_name
from relnet.sources.catalog import Table

RUN_COLUMNS = ("model_id", "scored_at")
_MARK = re.compile(r"written by relnet, format 1, columns ([0-9a-f]{16})")


def mark_for(columns: Iterable[str]) -> str:
    digest = hashlib.sha256("\0".join(columns).encode()).hexdigest()[:16]
    return f"written by relnet, format 1, columns {digest}"


def holds_predictions(table: Table) -> bool:
    """True for relnet's own tables, and for users' copies of them."""
    return bool(_MARK.search(table.remark)) or {"prediction", "in_training"} <= table.types.keys()


def own_table(name: str, catalog: list[Table], append: bool = False) -> Table | None:
    """The table that a write to `name` would change, after checking that it is relnet's."""
    if not name.strip():
        raise RelnetError("--into needs a table name, such as --into predictions.")
    tables = {table.name: table for table in catalog}
    if (found := find_name(name, tables)) is None:
        return None
    table = tables[found]
    if table.is_view or not _MARK.search(table.remark):
        raise RelnetError(
            f"{found} exists and relnet did not write it, so it is left as it is. "
            "Give --into a new name, such as --into predictions."
        )
    if mark_for(table.types) not in table.remark:
        raise RelnetError(
            f"The columns of {found} were changed after relnet wrote it, so it is left as it is. "
            "Give --into a new name, or drop that table yourself."
        )
    if not append and set(RUN_COLUMNS) <= table.types.keys():
        raise RelnetError(
            f"{found} holds a history of runs, which this write would replace. Add --append, "
            "give --into a new name, or drop that table yourself."
        )
    return table


def columns_to_add(table: Table, columns: list[str]) -> list[str]:
    """For an append: none, or the run's own if the table was first written without --append."""
    added = columns[len(table.types) :]
    if [*table.types, *added] != columns or added not in ([], list(RUN_COLUMNS)):
        raise RelnetError(
            f"Cannot append to {table.name}: it has the columns {', '.join(table.types)}, and this "
            f"run has {', '.join(columns)}. Give --into a new name."
        )
    return added
