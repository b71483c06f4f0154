"""A table's inputs as arrays, indexed by row number.

Every array has one more row than its table. That last row, number -1, stands for a row that does
not exist, so that padding and missing links need no special case in a gather.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.plan.tree import TablePlan
from relnet.schema import values
from relnet.schema.columns import Column, column_sql
from relnet.schema.times import NEVER
from relnet.sources.database import Database
from relnet.sources.sql import quote


@dataclass(frozen=True)
class Category:
    codes: NDArray[np.int32]  # positions in `values`; len(values) for the absent row
    values: pa.Array  # NULL is a value too


@dataclass(frozen=True)
class Date:
    moments: NDArray[np.int64]
    calendar: list[NDArray[np.uint8]]  # month, weekday and maybe hour


@dataclass(frozen=True)
class TableArrays:
    numbers: NDArray[np.float32]  # [rows, columns], NaN where missing
    categories: list[Category]
    dates: list[Date]


def read_table(database: Database, name: str, table: TablePlan) -> TableArrays:
    select = partial(database.by_row, name)

    def sql(column: Column) -> str:
        if column.kind == "identity":
            return key_text(database, name, table.key, quote(name))
        return column_sql(database, name, column)

    columns = table.of_kind("number")
    numbers = np.full((database.row_count(name) + 1, len(columns)), np.nan, np.float32)
    shifted = [f"coalesce({sql(c)} - {c.origin!r}, 'nan'::DOUBLE)::FLOAT" for c in columns]
    for position, column in enumerate(select(shifted)):
        numbers[:-1, position] = to_numpy(column)
    dates = table.of_kind("date")
    moments = select([f"coalesce({sql(column)}, {NEVER})" for column in dates])
    return TableArrays(
        numbers,
        [_category(column) for column in select([sql(column) for column in table.categories])],
        [_date(to_numpy(m), column.has_hours) for m, column in zip(moments, dates, strict=True)],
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


def _category(column: pa.ChunkedArray) -> Category:
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    codes = np.append(to_numpy(encoded.indices), np.int32(len(encoded.dictionary)))
    return Category(codes, encoded.dictionary)


def _date(moments: NDArray[np.int64], has_hours: bool) -> Date:
    moments = np.append(moments, NEVER)
    days = moments // values.DAY
    parts = [days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12, (days + 3) % 7]
    if has_hours:
        parts.append(moments % values.DAY // (values.DAY // 24))
    return Date(moments, [part.astype(np.uint8) for part in parts])
