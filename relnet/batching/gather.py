"""Turn the row numbers of a walk into a batch: the tree of arrays that a network reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.features.encoders import Encoder, slots_of
from relnet.features.tables import NEVER
from relnet.schema.values import DAY

Array = Any  # NumPy's on the host, JAX's inside a compiled program


class Batch(NamedTuple):
    """One node's rows. The host holds several batches at once, along an extra first axis."""

    present: Array  # [rows]: False for padding, and where an S01 link leads nowhere
    numbers: Array  # [rows, numbers]: raw, in the order of `number_inputs`
    slots: Array  # [rows, categories]: places in the vocabularies
    children: tuple["Batch", ...]
    owners: Array = None  # for a set, as in `Sets`
    fed: Array = None
    sizes: Array = None
    lanes: Any = None


class Gatherer:
    def __init__(self, arrays: Arrays, encoders: dict[str, Encoder]) -> None:
        self._arrays = arrays
        self._slots = {
            node.path: [
                (category.codes, slots_of(category, vocabulary))
                for category, vocabulary in zip(
                    arrays.tables[node.table].categories,
                    encoders[node.path].vocabularies,
                    strict=True,
                )
            ]
            for node in arrays.plan.root.descend()
        }

    def gather(self, visit: Visit) -> Batch:
        columns = self._slots[visit.node.path]
        slots = np.empty((*visit.rows.shape, len(columns)), np.int32)
        for position, (codes, slot_of_code) in enumerate(columns):
            slots[..., position] = slot_of_code.take(codes.take(visit.rows))
        children = tuple(map(self.gather, visit.children))
        batch = Batch(visit.rows >= 0, raw_numbers(self._arrays, visit), slots, children)
        if sets := visit.sets:
            return batch._replace(owners=sets.owners, fed=sets.fed, sizes=sets.sizes)
        return batch


def raw_numbers(arrays: Arrays, visit: Visit) -> NDArray[np.float32]:
    """[batches, rows, numbers], NaN where missing."""
    table = arrays.tables[visit.node.table]
    stored = table.numbers.take(visit.rows, axis=0)
    derived: list[Array] = []
    for date in table.dates:
        moments = date.moments.take(visit.rows)
        known = np.where(moments == NEVER, np.float32("nan"), np.float32(0))
        derived.append(moments / DAY + known)
        derived += [part.take(visit.rows) + known for part in date.calendar]
    derived += [np.log1p(c.sets.sizes, dtype=np.float32) for c in visit.children if c.sets]
    if not derived:
        return stored
    # Column by column: NumPy concatenates along a short last axis ten times slower.
    numbers = np.empty((*visit.rows.shape, stored.shape[-1] + len(derived)), np.float32)
    numbers[..., : stored.shape[-1]] = stored
    for position, column in enumerate(derived, start=stored.shape[-1]):
        numbers[..., position] = column
    return numbers
