"""How SQLite's values become Arrow columns of one type each, and how Arrow's are stored."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

# A float64 holds every integer up to this size, and rounds larger ones.
MAX_EXACT_INTEGER = 2**53


class ColumnReading(NamedTuple):
    """The SQL that reads a column, a SQL literal of the same type, and that type in Arrow."""

    expression: str
    example: str
    arrow_type: pa.DataType


def storage_classes_sql(value: str) -> str:
    """Return the SQL aggregate that lists the storage classes of a column, with commas between.

    They are those of `typeof`, less 'null', and 'long' for integers that a float cannot hold.
    """
    is_long = f"""typeof({value}) = 'integer'
                  AND {value} NOT BETWEEN -{MAX_EXACT_INTEGER} AND {MAX_EXACT_INTEGER}"""
    storage_class = f"CASE WHEN {is_long} THEN 'long' ELSE nullif(typeof({value}), 'null') END"
    return f"coalesce(group_concat(DISTINCT {storage_class}), '')"


def choose_reading(value: str, storage_classes: str) -> ColumnReading:
    """Return how to read a column without loss, given the result of `storage_classes_sql`."""
    classes = {name for name in storage_classes.split(",") if name}
    if classes <= {"integer", "long"}:
        return ColumnReading(value, "0", pa.int64())
    if classes <= {"integer", "real"}:
        return ColumnReading(value, "0.0", pa.float64())
    if classes == {"blob"}:
        return ColumnReading(f"CAST({value} AS BLOB)", "x'00'", pa.binary())
    # ADBC would print a late float with 7 digits, and mistake a blob for text.
    exact_text = f"""CASE typeof({value}) WHEN 'real' THEN quote({value})
                     WHEN 'blob' THEN hex({value}) ELSE CAST({value} AS TEXT) END"""
    return ColumnReading(exact_text, "''", pa.string())


def may_hold_rounded_integers(batch: pa.RecordBatch) -> bool:
    """Tell whether a float in the batch is so large that it may be an integer that ADBC rounded."""
    for column in batch.columns:
        if column.type == pa.float64():
            largest = pc.max(pc.abs(column)).as_py()
            if largest is not None and largest >= MAX_EXACT_INTEGER:
                return True
    return False


def declared_type(arrow_type: pa.DataType) -> str:
    """Return the type with which to declare a column that will hold values of this Arrow type."""
    if pa.types.is_integer(arrow_type) or pa.types.is_boolean(arrow_type):
        return "INTEGER"
    if pa.types.is_floating(arrow_type):
        return "REAL"
    if pa.types.is_timestamp(arrow_type):
        return "TIMESTAMP"
    if pa.types.is_binary(arrow_type):
        return "BLOB"
    return "TEXT"


def with_timestamps_as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Write timestamps in the format of SQLite's own datetime(), so that the two compare."""
    for position, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type):
            text = batch.column(position).cast(pa.string())
            without_zero_fraction = pc.replace_substring_regex(text, r"\.0+$", "")
            batch = batch.set_column(position, field.name, without_zero_fraction)
    return batch
