"""Rows and their values in the database's own terms, many at once."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.batching.gather import Batch
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.plan.fields import Field

LONGEST_VALUE = 60


def by_path(visit: Visit, run: Batch) -> dict[str, Batch]:
    found = {visit.node.path: run}
    for child, below in zip(visit.children, run.children, strict=True):
        found |= by_path(child, below)
    return found


def relative(path: str, start: str) -> str:
    """A path from the node at `start` on."""
    return path.removeprefix(start).removeprefix("/")


def field_name(field: Field, start: str) -> str:
    """As seen from the node at `start`."""
    path = relative(field.path, start)
    name = ".".join(filter(None, (path, field.column)))
    if field.kind in ("number", "date", "category", "identity"):
        return name
    return {
        "exists": f"has {path}",
        "rows since": "later rows",
        "age of first": f"days since first {path}",
        "age of last": f"days since last {path}",
    }.get(field.kind, f"{field.kind} of {name}".replace("mean of latest 1 of", "latest"))


def numbers_of(arrays: Arrays, field: Field, raw: Floats) -> Floats:
    """A batch's numbers in their own units again, with ages in days."""
    if field.kind in ("count", "rows since"):
        return np.expm1(raw).round()
    if field.kind.startswith("age"):
        return (np.sinh(raw) / 24).round(1)
    (column,) = (c for c in arrays.plan.tables[field.table].columns if c.name == field.column)
    return raw + np.float64(column.origin) if column.origin and field.kind != "sum" else raw


def spelled(arrays: Arrays, field: Field, codes: Ints) -> pa.Array:
    spellings = pa.concat_arrays(
        [arrays.tables[field.table].spellings[field.place], pa.nulls(1, "utf8")]
    )
    return pc.utf8_slice_codeunits(spellings.take(codes), 0, LONGEST_VALUE).fill_null("NULL")


def values_of(arrays: Arrays, field: Field, rows: Ints, numbers: Floats) -> pa.Array:
    """`numbers` are those rows' numbers in the batch, where what a cutoff hides is NaN."""
    table = arrays.tables[field.table]
    if field.kind == "exists":
        return pa.array(np.where(rows >= 0, "yes", "no"))
    if field.kind in ("category", "identity"):
        return spelled(arrays, field, table.codes[rows, field.place])
    raw = numbers[:, field.place]
    if field.kind != "date":
        found = numbers_of(arrays, field, raw)
        text = pa.array(found if field.kind == "number" else rounded(found), from_pandas=True)
        return text.cast(pa.string()).fill_null("NULL")
    dates = [column.name for column in arrays.plan.tables[field.table].of_kind("date")]
    moments = table.dates[dates.index(field.column)][rows] // 10**6
    text = pa.array(moments, pa.timestamp("s"), mask=np.isnan(raw)).cast(pa.string())
    return pc.replace_substring_regex(text, "( 00:00)?:00$", "").fill_null("NULL")


def joined(*parts: Any, separator: str = "") -> pa.Array:
    """Leaves out the parts that are NULL."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="skip")


def rounded(numbers: Floats, digits: int = 4) -> NDArray[np.float64]:
    magnitude = np.floor(np.log10(np.abs(np.nan_to_num(numbers)) + 1e-30, dtype=np.float64))
    scale = 10 ** np.clip(digits - 1 - magnitude, 0, 20)
    return np.round(numbers * scale) / scale
