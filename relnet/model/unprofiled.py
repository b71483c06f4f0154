"""The changes that show without a profile, which a model of format 1 does not have.

Its plan says that every node had rows and which columns were never NULL, and its encoders give
the size of each number and the values of each category.
"""

from collections.abc import Iterator

import numpy as np

from relnet.array_types import Ints
from relnet.batching.encoders import Encoder, fit_scales
from relnet.features.arrays import Arrays
from relnet.inputs.numbers import Number
from relnet.model.change_texts import (
    emptied_text,
    new_values_text,
    null_text,
    undated_text,
    unit_text,
    unmatched_text,
)
from relnet.model.changes import FEWEST_ROWS, UNIT_FACTOR, Change
from relnet.model.profile import (
    input_columns,
    profile_column,
    profile_link,
    sampled_rows,
    vocabularies_of,
)
from relnet.plan.tree import Edge
from relnet.schema.columns import Column


def changes_without_profile(arrays: Arrays, encoders: dict[str, Encoder]) -> Iterator[Change]:
    """Yield the links and columns that are wholly broken."""
    plan = arrays.plan
    if arrays.tables[plan.target].n_rows < FEWEST_ROWS:
        return
    for node in plan.nodes:
        if node.edge and (text := _broken_link(arrays, node.edge)):
            yield Change(text, node.table, path=node.path)

    vocabularies = vocabularies_of(plan, encoders)
    for table, column in input_columns(plan):
        if plan.tables[table].is_words:
            continue
        rows = sampled_rows(arrays.tables[table].n_rows)
        if len(rows) < FEWEST_ROWS:
            continue
        name = f"{table}.{column.name}"
        vocabulary = vocabularies[table, column.name]
        now = profile_column(arrays.tables[table], column, vocabulary, rows)
        text = None
        if now.filled == 0:
            text = null_text(name, 0, "only some" if column.has_missing else "0%")
        elif column.kind == "number" and len(rows) * now.filled * now.telling >= FEWEST_ROWS:
            text = _other_unit(arrays, encoders, table, column, rows)
        elif column.kind == "category" and vocabulary and now.telling == 0:
            category = arrays.tables[table].categories[column.name]
            text = new_values_text(name, category, vocabulary, 0, "learned others")
        if text:
            yield Change(text, table, column.name)


def _broken_link(arrays: Arrays, edge: Edge) -> str | None:
    start = edge.link.table if edge.upward else edge.link.parent
    if arrays.tables[start].n_rows < FEWEST_ROWS:
        return None
    if arrays.tables[edge.table].n_rows == 0:
        return emptied_text(arrays, edge.table, "some")
    now = profile_link(arrays, edge, samples_times=True)
    if now.children == 0:
        return unmatched_text(edge, 0, "some did")
    return undated_text(edge, 0, "some had") if now.dated == 0 else None


def _other_unit(
    arrays: Arrays, encoders: dict[str, Encoder], table: str, column: Column, rows: Ints
) -> str | None:
    """Scale the column again, and see whether both its size and its spread are far off."""
    stored = arrays.tables[table]
    now = fit_scales(stored.numbers[rows, stored.number_positions[column.name], None], n_bins=0)
    for node in arrays.plan.nodes:
        before = encoders[node.path].scales
        for position, spec in enumerate(node.number_sources):
            if not isinstance(spec, Number) or (spec.table, spec.column) != (table, column.name):
                continue
            inv_stds = np.array([now.inv_std[0], before.inv_std[position]], float)
            if not inv_stds.all():
                continue
            means = np.array([now.mean[0], before.mean[position]], float) + column.origin
            size, old_size = np.hypot(means, 1 / inv_stds)
            factors = np.array([size / old_size, inv_stds[1] / inv_stds[0]])
            if factors.min() >= UNIT_FACTOR or factors.max() <= 1 / UNIT_FACTOR:
                return unit_text(f"{table}.{column.name}", size, old_size)
            return None
    return None
