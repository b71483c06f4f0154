"""Keys as users read them in results, and as they give them to name rows."""

from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.errors import RelnetError, listing
from relnet.features.store import spooled
from relnet.features.tables import to_numpy
from relnet.plan.tree import Plan
from relnet.schema import values
from relnet.sources.catalog import ROWID
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

# The rows of a table that has no key are named by their numbers, in a column of this name.
KEYLESS_NAME = "row"


def key_columns(database: Database, plan: Plan, table: str) -> tuple[str, ...]:
    """Return the columns that name a table's rows: its key, or else its rowid, or else none."""
    if plan.tables[table].key:
        return plan.tables[table].key
    if database.table(table).has_rowid:
        return (ROWID,)
    return ()


def portable_key_sql(database: Database, table: str, column: str) -> str:
    """Return SQL for a key column as it is stored, or as text if Arrow or SQLite lack its type."""
    stored_type = database.stored_type(table, column)
    if stored_type.endswith("HUGEINT") or values.is_textual(stored_type):
        return f"{quote(column)}::VARCHAR"
    return quote(column)


def read_keys(database: Database, plan: Plan, table: str) -> pa.Table:
    """Return the values that name each row of a table to the user, in row number order."""
    key = ("token",) if plan.tables[table].is_words else key_columns(database, plan, table)
    expressions = [portable_key_sql(database, table, column) for column in key]
    chunks = database.in_chunks(table, expressions or [ROW])
    return spooled(chunk.rename_columns(key or [KEYLESS_NAME]) for _, chunk in chunks)


def key_texts(keys: pa.Table) -> pa.Array:
    """Return each key as one string, with the parts of a composite key joined by commas."""
    parts = [_as_text(column) for column in keys.columns]
    return pc.binary_join_element_wise(*parts, ",", null_handling="replace")


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    if column.type == pa.binary():
        return pa.array(map(bytes.hex, column.to_pylist()), pa.string())
    return column.combine_chunks().cast(pa.string())


class KeyIndex:
    """An index that finds the positions of rows from their keys."""

    def __init__(self, keys: pa.Table, description: str) -> None:
        """Index the keys. `description` tells the reader of an error which rows they name."""
        self._names = keys.column_names
        self._description = description
        self._is_binary = keys.schema.types == [pa.binary()]
        is_plain = keys.num_columns == 1 and not self._is_binary
        self._known = keys.column(0) if is_plain else key_texts(keys)

    def find(self, keys: Any) -> NDArray[np.intp]:
        """Return the position of each key, or fail if one is unknown.

        `keys` is a sequence of keys, a sequence of tuples, or a table that has the key's columns.
        """
        fix = f"Give values of {','.join(self._names)}."
        table = self._as_table(keys)
        try:
            is_plain = table.num_columns == 1 and not self._is_binary
            wanted = table.column(0) if is_plain else key_texts(table)
            if self._is_binary:
                # Bytes may be given as hexadecimal digits, or as a UUID.
                wanted = pc.replace_substring(pc.utf8_lower(wanted), "-", "")
            wanted = wanted.cast(self._known.type)
        except pa.ArrowException as error:
            raise RelnetError(
                f"These are not keys of {self._description}: {error}. {fix}"
            ) from error

        # Only the few wanted keys are hashed into a table, not the many known ones.
        matches = np.flatnonzero(to_numpy(pc.is_in(self._known, wanted)))
        match_ids = to_numpy(pc.index_in(wanted, self._known.take(matches)).fill_null(-1))
        is_unknown = match_ids < 0
        if is_unknown.any():
            unknown = listing(str(key) for key in wanted.filter(is_unknown).to_pylist())
            raise RelnetError(f"There is no key {unknown} among {self._description}. {fix}")
        return matches[match_ids]

    def _as_table(self, keys: Any) -> pa.Table:
        """Return the given keys as a table with one column for each part of the key."""
        if hasattr(keys, "columns"):
            table = pa.table(keys)
            if set(self._names) <= set(table.column_names):
                return table.select(self._names)
            # This drops the index of a pandas frame, which Arrow appends as further columns.
            return table.select(range(len(keys.columns)))
        # NumPy cannot infer the width of an empty array.
        width = -1 if len(keys) else 1
        columns = np.asarray(keys, object).reshape(len(keys), width).T
        return pa.table({str(position): _as_array(part) for position, part in enumerate(columns)})


def _as_array(keys: NDArray[Any]) -> pa.Array:
    is_uuid = len(keys) > 0 and isinstance(keys[0], UUID)
    return pa.array((keys.astype(str) if is_uuid else keys).tolist())
