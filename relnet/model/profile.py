"""A few figures about each table, link and column that a model reads.

They describe whole tables, so neither a condition on the target nor a cutoff changes them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.batching.encoders import Encoder, Vocabulary, category_ids_of
from relnet.features.arrays import Arrays
from relnet.features.joins import ChildIndex
from relnet.features.tables import TableArrays, to_numpy
from relnet.plan.tree import Edge, Plan
from relnet.schema.columns import Column
from relnet.schema.times import NEG_INF_TIME, POS_INF_TIME

SAMPLED_ROWS = 10_000
CHUNK_ROWS = 1_000_000
# Sizes are counted by the upper half of their 32 bits, which tells them apart to within 1%.
DROPPED_BITS = 16
N_SIZE_BINS = 2**15
SIZE_LEVELS = (0.001, 0.25, 0.5, 0.75, 0.99)


@dataclass(frozen=True)
class ColumnProfile:
    """What one column holds.

    Attributes:
        filled: The share of the rows in which it is not NULL.
        telling: The share of those values that are not 0, or that are in a vocabulary.
        sizes: For numbers, the quantiles at SIZE_LEVELS of the absolute values other than 0.
    """

    filled: float
    telling: float = 1.0
    sizes: tuple[float, ...] = ()


@dataclass(frozen=True)
class LinkProfile:
    """How much of its two tables a link joins.

    Attributes:
        children: The share of the child rows, of the link's type, that have a parent.
        parents: If the link is followed downward, the share of the parent rows that have a child.
        dated: The share of those child rows that a cutoff can show.
        latest: The time of the latest of them, if they are dated.
    """

    children: float
    parents: float = 1.0
    dated: float = 1.0
    latest: int | None = None


@dataclass(frozen=True)
class Profile:
    """The database that a model learned from.

    Attributes:
        rows: The number of rows, by table.
        columns: The columns that are inputs, by table and name.
        links: The link that leads to each node, by the node's path.
        influence: By path, how far the predictions move without the node's rows.
    """

    rows: dict[str, int]
    columns: dict[str, dict[str, ColumnProfile]]
    links: dict[str, LinkProfile]
    influence: dict[str, float]


def profile_of(
    arrays: Arrays, encoders: dict[str, Encoder], influence: dict[str, float]
) -> Profile:
    """Measure all rows, since a sample of them would depend on the order in which they lie."""
    plan = arrays.plan
    vocabularies = vocabularies_of(plan, encoders)
    columns: dict[str, dict[str, ColumnProfile]] = defaultdict(dict)
    for table, column in input_columns(plan):
        columns[table][column.name] = profile_column(
            arrays.tables[table], column, vocabularies[table, column.name]
        )
    links = {edge: profile_link(arrays, edge) for edge in plan.edges}
    return Profile(
        rows={name: table.n_rows for name, table in arrays.tables.items()},
        columns=dict(columns),
        links={node.path: links[node.edge] for node in plan.nodes if node.edge},
        influence=influence,
    )


def input_columns(plan: Plan) -> list[tuple[str, Column]]:
    """Return each column that the network sees on some path, with its table."""
    seen = {(spec.table, spec.column) for spec in plan.inputs}
    return [
        (name, column)
        for name, table in plan.tables.items()
        for column in table.of_kind("number", "date", "category", "identity")
        if (name, column.name) in seen
    ]


def vocabularies_of(
    plan: Plan, encoders: dict[str, Encoder]
) -> defaultdict[tuple[str, str], Vocabulary]:
    """Return by table and column the values other than NULL that the network knows on any path."""
    known: defaultdict[tuple[str, str], Vocabulary] = defaultdict(list)
    for node in plan.nodes:
        pairs = zip(node.categorical_inputs, encoders[node.path].vocabularies, strict=True)
        for spec, vocabulary in pairs:
            known[spec.table, spec.column] += [value for value in vocabulary if value is not None]
    return known


def sampled_rows(n_rows: int, size: int = SAMPLED_ROWS) -> Ints:
    """Return all row numbers, or a sample of many. A stride could keep in step with the data."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=size))


def profile_column(
    table: TableArrays, column: Column, vocabulary: Vocabulary, rows: Ints | None = None
) -> ColumnProfile:
    """Measure a column in some rows, or in all."""
    n_rows = max(table.n_rows if rows is None else len(rows), 1)
    if column.kind == "date":
        chunks = _chunks(table.dates[column.name], rows)
        return ColumnProfile(sum(int((chunk != POS_INF_TIME).sum()) for chunk in chunks) / n_rows)
    if column.kind == "number":
        stored = table.numbers[:, table.number_positions[column.name]]
        return _profile_numbers(_chunks(stored, rows), column.origin, n_rows)

    category = table.categories[column.name]
    counts = np.zeros(len(category.values), np.int64)
    for codes in _chunks(category.codes, rows):
        counts += np.bincount(codes, minlength=len(counts))
    values = category.values.filter(pa.array(counts > 0))
    counts = counts[counts > 0]
    n_filled = int(counts[to_numpy(pc.is_valid(values))].sum())
    n_known = int(counts[category_ids_of(values, vocabulary)[:-1] > 0].sum())
    return ColumnProfile(n_filled / n_rows, n_known / max(n_filled, 1))


def profile_link(arrays: Arrays, edge: Edge, samples_times: bool = False) -> LinkProfile:
    """Measure a link from its index, with the times of all its rows or of a sample."""
    index = arrays.edges[edge]
    n_rows = arrays.tables[edge.link.table].n_rows
    n_children = max(n_rows if index.n_of_type is None else index.n_of_type, 1)
    if not isinstance(index, ChildIndex):
        return LinkProfile(int(np.count_nonzero(index.rows >= 0)) / n_children)
    n_pairs = len(index.rows) - 1
    n_parents = max(arrays.tables[edge.link.parent].n_rows, 1)
    parents = int(np.count_nonzero(index.ends > index.starts)) / n_parents
    if index.timestamps is None or not n_pairs:
        return LinkProfile(n_pairs / n_children, parents)
    timestamps = index.timestamps[sampled_rows(n_pairs)] if samples_times else index.timestamps[:-1]
    is_dated = timestamps != POS_INF_TIME
    return LinkProfile(
        children=n_pairs / n_children,
        parents=parents,
        dated=int(np.count_nonzero(is_dated)) / len(timestamps),
        latest=int(timestamps.max(where=is_dated, initial=NEG_INF_TIME)),
    )


def _chunks(values: NDArray[Any], rows: Ints | None) -> Iterator[NDArray[Any]]:
    if rows is not None:
        yield values[rows]
        return
    # The last entry stands for a row that does not exist.
    for start in range(0, len(values) - 1, CHUNK_ROWS):
        yield values[:-1][start : start + CHUNK_ROWS]


def _profile_numbers(chunks: Iterator[Floats], origin: float, n_rows: int) -> ColumnProfile:
    counts = np.zeros(N_SIZE_BINS, np.int64)
    for chunk in chunks:
        sizes = np.abs(chunk + np.float32(origin))
        bins = sizes[np.isfinite(sizes)].view(np.uint32) >> DROPPED_BITS
        counts += np.bincount(bins, minlength=N_SIZE_BINS)
    n_filled = int(counts.sum())
    n_nonzero = n_filled - int(counts[0])
    if not n_nonzero:
        return ColumnProfile(n_filled / n_rows, 0.0)
    bins = 1 + np.searchsorted(np.cumsum(counts[1:]), np.multiply(SIZE_LEVELS, n_nonzero))
    sizes = (bins.astype(np.uint32) << DROPPED_BITS).view(np.float32)
    return ColumnProfile(n_filled / n_rows, n_nonzero / n_filled, tuple(sizes.tolist()))
