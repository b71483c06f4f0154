"""Keys as users give and read them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.errors import RelnetError, listing
from relnet.features.tables import to_numpy


def key_texts(keys: pa.Table) -> pa.Array:
    """A composite key's parts are joined by commas."""
    parts = [
        pa.array(map(bytes.hex, part.to_pylist()), pa.string())
        if part.type == pa.binary()
        else part.combine_chunks().cast(pa.string())
        for part in keys.columns
    ]
    return pc.binary_join_element_wise(*parts, ",", null_handling="replace")


class KeyIndex:
    """Finds rows by key."""

    def __init__(self, keys: pa.Table, rows: str) -> None:
        """`rows` says which rows these are, for an error."""
        self._names, self._rows = keys.column_names, rows
        is_plain = keys.num_columns == 1 and keys.column(0).type != pa.binary()
        self._known = keys.column(0) if is_plain else key_texts(keys)

    def find(self, keys: Any) -> NDArray[np.intp]:
        """From a sequence of keys or of tuples, or a table that has the key's columns."""
        wanted = self._as_table(keys)
        try:
            own = wanted.column(0) if wanted.num_columns == 1 else key_texts(wanted)
            own = own.cast(self._known.type)
        except pa.ArrowException as error:
            raise RelnetError(
                f"These are not keys of {self._rows}: {error}. {self._fix}"
            ) from error
        # Only the few wanted keys are hashed into a table, not the many known ones.
        among = np.flatnonzero(to_numpy(pc.is_in(self._known, own)))
        places = to_numpy(pc.index_in(own, self._known.take(among)).fill_null(-1))
        if (places < 0).any():
            missing = listing(map(str, own.filter(places < 0).to_pylist()))
            raise RelnetError(f"There is no key {missing} among {self._rows}. {self._fix}")
        return among[places]

    @property
    def _fix(self) -> str:
        return f"Give values of {','.join(self._names)}."

    def _as_table(self, keys: Any) -> pa.Table:
        if hasattr(keys, "columns"):
            table = pa.table(keys)
            if {*self._names} <= {*table.column_names}:
                return table.select(self._names)
            return table.select(range(len(keys.columns)))
        columns = np.asarray(keys, object).reshape(len(keys), -1 if len(keys) else 1).T
        return pa.table({str(i): column.tolist() for i, column in enumerate(columns)})
