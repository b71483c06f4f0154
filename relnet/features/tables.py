"""A table's inputs as arrays, indexed by row number.

Every array has one more row than its table. That last row, number -1, stands for a row that does
not exist, so that padding and missing links need no special case in a gather.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.features.store import Store, smallest_integer
from relnet.plan.tree import TablePlan
from relnet.schema import values
from relnet.schema.columns import Column, column_sql
from relnet.schema.times import POS_INF_TIME
from relnet.sources.database import Database
from relnet.sources.sql import quote


@dataclass(frozen=True)
class TableArrays:
    numbers: NDArray[np.float32]  # [rows, numbers], NaN where missing
    codes: NDArray[Any]  # [rows, categories]: positions in `values`, or just past their end
    values: list[pa.Array]  # of each category; NULL is a value too
    spellings: list[pa.Array]  # beside `values`: one way in which each is stored
    dates: list[NDArray[np.int64]]


def read_table(database: Database, store: Store, name: str, table: TablePlan) -> TableArrays:
    return TableArrays(
        _read_numbers(database, store, name, table.of_kind("number")),
        *_read_categories(database, store, name, table),
        [_read_date(database, store, name, column) for column in table.of_kind("date")],
    )


def key_text(database: Database, table: str, key: tuple[str, ...], alias: str) -> str:
    """SQL for one text that names a row, however its key is stored."""
    parts = (
        values.as_key(f"{alias}.{quote(column)}", database.stored_type(table, column))
        for column in key
    )
    return f"concat_ws('|', {', '.join(parts)})"


def to_numpy(column: pa.ChunkedArray | pa.Array) -> NDArray[Any]:
    return column.to_numpy(zero_copy_only=False)


def _read_numbers(
    database: Database, store: Store, name: str, columns: list[Column]
) -> NDArray[np.float32]:
    numbers = store.full((database.row_count(name) + 1, len(columns)), np.nan, np.float32)
    shifted = [
        f"coalesce({column_sql(database, name, c)} - {c.origin!r}, 'nan'::DOUBLE)::FLOAT"
        for c in columns
    ]
    for rows, chunk in store.filling(database.in_chunks(name, shifted)):
        numbers[rows] = np.array([to_numpy(column) for column in chunk.columns]).T
    return numbers


def _read_categories(
    database: Database, store: Store, name: str, table: TablePlan
) -> tuple[NDArray[Any], list[pa.Array], list[pa.Array]]:
    """Only the distinct stored values are cleaned up, and the rows are looked up among them."""
    stored, spellings = [], []
    for column in table.categories:
        if column.kind == "identity":
            raw = clean = key_text(database, name, table.key, quote(name))
            distinct = quote(name)
        else:
            raw, clean = f"{quote(column.name)}::VARCHAR", column_sql(database, name, column)
            distinct = f"(SELECT DISTINCT {quote(column.name)} FROM {quote(name)})"
        found = database.arrow(f"SELECT {raw}, {clean} FROM {distinct} ORDER BY ALL")
        encoded = pc.dictionary_encode(found.column(1), null_encoding="encode").combine_chunks()
        stored.append(raw)
        spellings.append((found.column(0), encoded))
    most = max((len(encoded.dictionary) for _, encoded in spellings), default=0)
    codes = store.full((database.row_count(name) + 1, len(stored)), 0, smallest_integer(most))
    codes[-1] = [len(encoded.dictionary) for _, encoded in spellings]
    for rows, chunk in store.filling(database.in_chunks(name, stored)):
        for i, (raws, encoded) in enumerate(spellings):
            codes[rows, i] = to_numpy(encoded.indices.take(pc.index_in(chunk.column(i), raws)))
    shown = [
        raws.take(np.unique(to_numpy(encoded.indices), return_index=True)[1]).combine_chunks()
        for raws, encoded in spellings
    ]
    return codes, [encoded.dictionary for _, encoded in spellings], shown


def _read_date(database: Database, store: Store, name: str, column: Column) -> NDArray[np.int64]:
    moments = store.full((database.row_count(name) + 1,), POS_INF_TIME, np.int64)
    moment = f"coalesce({column_sql(database, name, column)}, {POS_INF_TIME})"
    for rows, chunk in store.filling(database.in_chunks(name, [moment])):
        moments[rows] = to_numpy(chunk.column(0))
    return moments
