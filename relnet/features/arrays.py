"""Everything that a plan reads from a database, held apart from it."""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.features.examples import Examples
from relnet.features.joins import ChildIndex, ParentIndex, join_downward, join_upward
from relnet.features.running import RunningTotals, running_totals
from relnet.features.store import Store
from relnet.features.tables import TableArrays, read_table
from relnet.plan.tree import Edge, Plan
from relnet.schema.times import POS_INF_TIME
from relnet.sources.database import Database


@dataclass(frozen=True)
class Arrays:
    """The tables and links of a plan. Nothing in them needs the database to stay open."""

    plan: Plan
    tables: dict[str, TableArrays]
    edges: dict[Edge, ParentIndex | ChildIndex]
    running_totals: dict[Edge, RunningTotals]  # Only the sets that are summarised have them.

    def digest(self, examples: Examples, *others: object) -> str:
        """Return a hash that tells these data, with anything else that prints, from any others."""
        checksums = [zlib.crc32(array.ravel().data) for array in self._all_arrays(examples)]
        for table in self.tables.values():
            for category in table.categories.values():
                checksums.append(zlib.crc32(str(category.values.to_pylist()).encode()))
        return hashlib.sha256(repr((checksums, self.plan, others)).encode()).hexdigest()

    def rows_without_date(self) -> dict[str, int]:
        """Count by table the linked rows that no cutoff shows."""
        counts = {}
        for edge, index in self.edges.items():
            if isinstance(index, ChildIndex) and index.timestamps is not None:
                counts[edge.table] = int(np.count_nonzero(index.timestamps[:-1] == POS_INF_TIME))
        return {table: count for table, count in counts.items() if count}

    def _all_arrays(self, examples: Examples) -> Iterator[NDArray[Any]]:
        for table in self.tables.values():
            yield table.numbers
            yield from (category.codes for category in table.categories.values())
            yield from table.dates.values()
        for holder in (*self.edges.values(), examples):
            yield from (part for part in vars(holder).values() if isinstance(part, np.ndarray))


def read_arrays(database: Database, plan: Plan) -> Arrays:
    """Read a plan's tables, which must be loaded, and join them."""
    # Several paths may reach one table, and its derived tables are made only once.
    for spec in {(spec.kind, spec.table, spec.column): spec for spec in plan.inputs}.values():
        spec.create_tables(database)
    store = Store(database.memory)
    tables = {name: read_table(database, store, name, table) for name, table in plan.tables.items()}

    summarised_paths = {spec.path for spec in plan.inputs if spec.reads_statistics}
    summarised_edges = {node.edge for node in plan.sets if node.path in summarised_paths}
    edges: dict[Edge, ParentIndex | ChildIndex] = {}
    totals = {}
    for edge in plan.edges:
        if edge.upward:
            edges[edge] = join_upward(database, store, edge)
            continue
        index = join_downward(database, store, edge, plan.tables[edge.table], plan.is_timed)
        edges[edge] = index
        if edge in summarised_edges:
            totals[edge] = running_totals(store, tables[edge.table].numbers, index)
    return Arrays(plan, tables, edges, totals)
