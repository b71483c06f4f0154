"""A table's columns as arrays, indexed by row number.

Every array has one more row than its table. That last row, number -1, stands for a row that does
not exist, so that padding and missing links need no special case in a gather.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Ints
from relnet.features.store import Store, smallest_integer
from relnet.plan.tree import TablePlan
from relnet.schema import values
from relnet.schema.columns import Column, column_sql
from relnet.schema.times import POS_INF_TIME
from relnet.sources.database import Database
from relnet.sources.sql import quote


@dataclass(frozen=True)
class CategoryArrays:
    """One column of categories. NULL is a value too."""

    codes: Ints  # These are positions in `values`, or just past their end for the row -1.
    values: pa.Array
    spellings: pa.Array  # For each value, this has one way in which the database spells it.


@dataclass(frozen=True)
class TableArrays:
    """The columns that a plan reads from one table, by name."""

    numbers: NDArray[np.float32]  # This is [rows, columns], less their origins, and NaN for NULL.
    number_positions: dict[str, int]
    categories: dict[str, CategoryArrays]
    dates: dict[str, NDArray[np.int64]]

    @property
    def n_rows(self) -> int:
        return len(self.numbers) - 1


@dataclass(frozen=True)
class _Dictionary:
    """The distinct stored values of a category, and the cleaned value that each stands for."""

    stored_sql: str
    stored: pa.ChunkedArray
    cleaned: pa.DictionaryArray


def read_table(database: Database, store: Store, name: str, table: TablePlan) -> TableArrays:
    """Read the planned columns of a loaded table."""
    numbers = table.of_kind("number")
    dates = table.of_kind("date")
    return TableArrays(
        numbers=_read_numbers(database, store, name, numbers),
        number_positions={column.name: position for position, column in enumerate(numbers)},
        categories=_read_categories(database, store, name, table),
        dates={column.name: _read_date(database, store, name, column) for column in dates},
    )


def key_text(database: Database, table: str, key: tuple[str, ...], alias: str) -> str:
    """Return SQL for one text that names a row, however its key is stored."""
    parts = (
        values.as_key(f"{alias}.{quote(column)}", database.stored_type(table, column))
        for column in key
    )
    return f"concat_ws('|', {', '.join(parts)})"


def to_numpy(column: pa.ChunkedArray | pa.Array) -> NDArray[Any]:
    """Convert an Arrow column, with a copy where one is needed."""
    return column.to_numpy(zero_copy_only=False)


def _read_numbers(
    database: Database, store: Store, name: str, columns: list[Column]
) -> NDArray[np.float32]:
    numbers = store.full((database.row_count(name) + 1, len(columns)), np.nan, np.float32)
    shifted = [
        f"coalesce({column_sql(database, name, column)} - {column.origin!r}, 'nan'::DOUBLE)::FLOAT"
        for column in columns
    ]
    for rows, chunk in store.filling(database.in_chunks(name, shifted)):
        numbers[rows] = np.array([to_numpy(column) for column in chunk.columns]).T
    return numbers


def _read_categories(
    database: Database, store: Store, name: str, table: TablePlan
) -> dict[str, CategoryArrays]:
    """Clean up only the distinct stored values, and look the rows up among them."""
    columns = table.of_kind("category", "identity")
    dictionaries = [_read_dictionary(database, name, table, column) for column in columns]
    categories = []
    for dictionary in dictionaries:
        cleaned_values = dictionary.cleaned.dictionary
        n_values = len(cleaned_values)
        codes = store.full((database.row_count(name) + 1,), n_values, smallest_integer(n_values))
        _, first_spellings = np.unique(to_numpy(dictionary.cleaned.indices), return_index=True)
        spellings = dictionary.stored.take(first_spellings).combine_chunks()
        categories.append(CategoryArrays(codes, cleaned_values, spellings))

    stored_sql = [dictionary.stored_sql for dictionary in dictionaries]
    for rows, chunk in store.filling(database.in_chunks(name, stored_sql)):
        for stored, dictionary, category in zip(
            chunk.columns, dictionaries, categories, strict=True
        ):
            positions = pc.index_in(stored, dictionary.stored)
            category.codes[rows] = to_numpy(dictionary.cleaned.indices.take(positions))
    return {column.name: arrays for column, arrays in zip(columns, categories, strict=True)}


def _read_dictionary(
    database: Database, name: str, table: TablePlan, column: Column
) -> _Dictionary:
    if column.kind == "identity":
        stored_sql = key_text(database, name, table.key, quote(name))
        cleaned_sql = stored_sql
        distinct_rows = quote(name)
    else:
        stored_sql = f"{quote(column.name)}::VARCHAR"
        cleaned_sql = column_sql(database, name, column)
        distinct_rows = f"(SELECT DISTINCT {quote(column.name)} FROM {quote(name)})"
    pairs = database.arrow(f"SELECT {stored_sql}, {cleaned_sql} FROM {distinct_rows} ORDER BY ALL")
    cleaned = pc.dictionary_encode(pairs.column(1), null_encoding="encode").combine_chunks()
    return _Dictionary(stored_sql, pairs.column(0), cleaned)


def _read_date(database: Database, store: Store, name: str, column: Column) -> NDArray[np.int64]:
    timestamps = store.full((database.row_count(name) + 1,), POS_INF_TIME, np.int64)
    timestamp = f"coalesce({column_sql(database, name, column)}, {POS_INF_TIME})"
    for rows, chunk in store.filling(database.in_chunks(name, [timestamp])):
        timestamps[rows] = to_numpy(chunk.column(0))
    return timestamps
