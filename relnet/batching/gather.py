"""Turn the row numbers of a walk into a batch: the tree of arrays that a network reads."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.features.encoders import Encoder, category_ids_of
from relnet.plan.numbers import reads_as_age
from relnet.schema.times import NEG_INF_TIME, POS_INF_TIME
from relnet.schema.values import DAY

Array = Any  # NumPy's on the host, JAX's inside a compiled program

_DAYS = np.arange(146_097)
_MONTHS = (_DAYS.astype("M8[D]").astype("M8[M]").astype(int) % 12).astype(np.int8)
_WEEKDAYS = ((_DAYS + 3) % 7).astype(np.int8)


class Batch(NamedTuple):
    """One node's rows. The host holds several batches at once, along an extra first axis."""

    present: Array  # [rows]: False for padding, and where an S01 link leads nowhere
    numbers: Array  # [numbers, rows]: raw, in the order of `number_inputs`
    slots: Array  # [categories, rows]: places in the vocabularies
    children: tuple["Batch", ...]
    segment_ids: Array = None  # for a set, as in `Segments`
    n_sampled: Array = None
    sizes: Array = None
    lanes: Any = None


class Gatherer:
    def __init__(self, arrays: Arrays, encoders: dict[str, Encoder]) -> None:
        self._arrays = arrays
        self._slots = {
            node.path: list(
                map(
                    category_ids_of,
                    arrays.tables[node.table].values,
                    encoders[node.path].vocabularies,
                )
            )
            for node in arrays.plan.root.descend()
        }

    def gather(self, visit: Visit) -> Batch:
        codes = self._arrays.tables[visit.node.table].codes.take(visit.rows, axis=0).mT
        slots = np.empty(codes.shape, np.int32)
        for position, slot_of_code in enumerate(self._slots[visit.node.path]):
            slots[:, position] = slot_of_code.take(codes[:, position])
        children = tuple(map(self.gather, visit.children))
        batch = Batch(visit.rows >= 0, raw_numbers(self._arrays, visit).mT, slots, children)
        if sets := visit.segments:
            # The latest rows of a set are no sample of it, so their sum is not scaled up.
            sizes = sets.n_sampled if visit.node.is_ordered else sets.sizes
            return batch._replace(
                segment_ids=sets.segment_ids, n_sampled=sets.n_sampled, sizes=sizes
            )
        return batch


def raw_numbers(arrays: Arrays, visit: Visit) -> NDArray[np.float32]:
    """[batches, rows, numbers], in the order of `number_inputs`; NaN where missing or hidden."""
    stored, (batches, rows) = arrays.tables[visit.node.table].numbers, visit.rows.shape
    derived = [*_date_parts(arrays, visit), *_set_parts(arrays, visit)]
    blocks = [part.mT if part.ndim == 3 else part[:, None] for part in derived]
    ends = np.cumsum([stored.shape[1], *(block.shape[1] for block in blocks)])
    numbers = np.empty((batches, ends[-1], rows), np.float32)  # in memory as a batch holds them
    for batch, own in zip(numbers, visit.rows, strict=True):  # one at a time fits in the cache
        batch[: ends[0]] = stored.take(own, axis=0).T
    for block, end in zip(blocks, ends[1:], strict=True):
        numbers[:, end - block.shape[1] : end] = block
    return numbers.mT


def _date_parts(arrays: Arrays, visit: Visit) -> Iterator[Array]:
    node, cutoffs, table = visit.node, visit.cutoffs, arrays.plan.tables[visit.node.table]
    for column, date in zip(table.of_kind("date"), arrays.tables[node.table].dates, strict=True):
        moments, is_age = date.take(visit.rows), reads_as_age(arrays.plan, node, column)
        is_hidden = moments == POS_INF_TIME
        is_checked = column.name in table.known_in_advance or (
            node.edge and node.edge.is_dated_by(column)
        )
        if cutoffs is not None and not is_checked:
            day_ends = np.where(moments % DAY, moments, moments + DAY - 1)
            is_hidden = day_ends >= cutoffs if is_age else moments > cutoffs
        known = np.where(is_hidden, np.float32("nan"), np.float32(0))
        yield (_age(cutoffs, moments) if is_age else moments / DAY) + known
        yield from (part + known for part in _calendar(moments)[: 2 + column.has_hours])


def _set_parts(arrays: Arrays, visit: Visit) -> Iterator[Array]:
    if visit.segments and visit.segments.n_later is not None:
        yield np.log1p(visit.segments.n_later, dtype=np.float32)
    for child in visit.children:
        sets, edge = child.segments, child.node.edge
        if not (sets and edge):
            continue
        yield np.log1p(sets.sizes, dtype=np.float32)
        if child.node.is_ordered and (moments := arrays.edges[edge].timestamps) is not None:
            for places in (sets.starts, sets.ends - 1):
                found = moments.take(places)
                yield np.where(
                    (sets.sizes > 0) & (found != NEG_INF_TIME), _age(visit.cutoffs, found), np.nan
                )
        if child.node.is_summarised:
            yield arrays.running[edge].summaries(sets.starts, sets.ends)


def _calendar(moments: Array) -> list[Array]:
    """Month, weekday and hour. The calendar repeats after 400 years, so a table holds it all."""
    hours = moments // (DAY // 24)
    days = hours // 24
    in_cycle = days - days // len(_MONTHS) * len(_MONTHS)
    return [_MONTHS.take(in_cycle), _WEEKDAYS.take(in_cycle), (hours - 24 * days).astype(np.int8)]


def _age(cutoffs: Array, moments: Array) -> Array:
    """Logarithmic from an hour up, and negative for a date that is known in advance."""
    return np.arcsinh((cutoffs - moments).astype(np.float32) / (DAY // 24))
