"""Find the parent that a label belongs to, as a diagnosis belongs to the patient of six visits.

A network recognises such a parent by its traits, and recalls its label. That is worth nothing on
the next parent, so no split may divide a parent's rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.features.examples import Examples
from relnet.features.joins import join_upward
from relnet.features.labels import FEWEST_LABELS
from relnet.features.store import Store
from relnet.features.tables import to_numpy
from relnet.plan.tree import Node, Plan
from relnet.schema.names import names_a_code
from relnet.schema.profile import count_distinct
from relnet.schema.schema import Schema
from relnet.sources.database import CHUNK_CELLS, Database
from relnet.sources.sql import quote, quote_all
from relnet.tasks.task import Task

# Agreement is 0 where a parent's rows are as alike as any others, and 1 where they are the same.
MIN_AGREEMENT = 0.6
# Numbers also repeat by chance, so it takes more to believe that one names a parent.
MIN_NUMBER_AGREEMENT = 0.75
# Fewer parents than this are a lookup table, which new rows will use again.
FEWEST_PARENTS = 30
# So are parents that do not outnumber the rows of a typical one by this factor.
PARENTS_PER_SIBLING = 3
# A value that more than this share of the rows hold is a default, and names no parent.
MAX_PARENT_SHARE = 0.2
# If a smaller share of the rows than this have a sibling, there is little to recall.
MIN_SIBLING_SHARE = 0.2
# A grandparent must agree by this much more than parents that were merged at random would.
MIN_GRANDPARENT_GAIN = 0.15
# A number is a quantity if neighbouring values have this share of the agreement of equal ones.
MIN_NEIGHBOUR_SHARE = 0.5
SAMPLED_EXAMPLES = 200_000

# A row's key is a hash of the values that name its parent, or this if it has none.
NO_PARENT = 0
Keys = NDArray[np.uint64]


class _Candidate(NamedTuple):
    """Columns of the target or of an ancestor, whose repeated values may name a parent."""

    table: str
    columns: tuple[str, ...]
    may_be_quantity: bool = False
    may_be_category: bool = False

    @property
    def key_sql(self) -> str:
        columns = quote_all(self.columns)
        return f"if({quote(self.columns[0])} IS NULL, {NO_PARENT}::UBIGINT, hash({columns}))"


class _Parent(NamedTuple):
    """A candidate whose rows share their label. `rows` has each example's row of its table."""

    candidate: _Candidate
    rows: Ints
    agreement: float
    n_parents: int


def grouped_by_parent(schema: Schema, plan: Plan, examples: Examples, task: Task) -> Examples:
    """Return the examples in groups if their label belongs to a parent, or else as they are."""
    parents = list(_parents_with_a_label(schema, plan, examples, task))
    if not parents:
        return examples
    chosen, *others = sorted(parents, key=lambda parent: -parent.agreement)
    for other in others:
        by_chance = chosen.agreement * other.n_parents / chosen.n_parents
        if other.agreement > by_chance + MIN_GRANDPARENT_GAIN:
            chosen = other

    candidate = chosen.candidate
    (keys,) = _read_keys(schema.database, [candidate], chosen.rows)
    _, group_ids = np.unique(keys, return_inverse=True)
    groups = np.where(keys == NO_PARENT, len(keys) + np.arange(len(keys)), group_ids)
    name = f"{candidate.table}.{'+'.join(candidate.columns)}"
    return replace(examples, groups=groups, label_parent=name)


def _parents_with_a_label(
    schema: Schema, plan: Plan, examples: Examples, task: Task
) -> Iterator[_Parent]:
    labels = examples.labels
    assert labels is not None
    database = schema.database
    for table, rows in _ancestors(database, plan.root, examples.rows):
        candidates = [
            candidate
            for candidate in _candidates(schema, table, is_target=table == plan.target)
            if f"{table}.{candidate.columns[0]}" != task.name
        ]
        for candidate, keys in zip(candidates, _read_keys(database, candidates, rows), strict=True):
            sample, count = _sample_small_parents(keys)
            if count == 0 or n_off_the_mode(labels[sample]) < FEWEST_LABELS:
                continue
            indicators = task.as_indicators(labels[sample])
            agreement = _agreement(keys[sample], indicators)
            if agreement < (MIN_NUMBER_AGREEMENT if candidate.may_be_quantity else MIN_AGREEMENT):
                continue
            neighbours = _neighbour_agreement(database, candidate, rows[sample], indicators)
            if neighbours >= MIN_NEIGHBOUR_SHARE * agreement:
                continue
            if not candidate.may_be_category or _has_traits(schema, candidate, task):
                yield _Parent(candidate, rows, agreement, count)


def _has_traits(schema: Schema, candidate: _Candidate, task: Task) -> bool:
    """Tell whether another column is the same in all rows of each value, as a parent's traits are.

    Without any, the column is an ordinary category, such as a model number that new rows reuse.
    """
    table = candidate.table
    n_values = count_distinct(schema.database, table, candidate.columns)
    for column in schema.columns(table).values():
        is_other = column.name not in candidate.columns and f"{table}.{column.name}" != task.name
        if is_other and column.kind in ("number", "category", "date"):
            n_pairs = count_distinct(schema.database, table, (*candidate.columns, column.name))
            if n_values / 2 < n_pairs <= n_values:
                return True
    return False


def n_off_the_mode(labels: Floats) -> int:
    """Count the labels that differ from the commonest one."""
    return len(labels) - int(np.unique(labels, return_counts=True)[1].max(initial=0))


def _ancestors(database: Database, node: Node, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Yield a node's table and each table above it, with every example's row there, or -1."""
    yield node.table, rows
    for child in node.children:
        if child.edge is not None and child.edge.upward:
            undated = replace(child.edge, time_sources=())
            parent_rows = join_upward(database, Store(database.memory), undated).rows
            yield from _ancestors(database, child, parent_rows[rows])


def _candidates(schema: Schema, table: str, is_target: bool) -> list[_Candidate]:
    """Return a table's links, and then its other columns that may repeat an identifier."""
    judged = schema.columns(table)
    candidates = [_Candidate(table, link.columns) for link in schema.links if link.table == table]
    for column in judged.values():
        has_many_values = column.kind == "category" and column.distinct >= FEWEST_PARENTS
        if has_many_values or column.kind in ("identifier", "number"):
            is_input = (table, column.name) not in schema.ignored_columns
            may_be_category = has_many_values and is_input and not names_a_code(column.name)
            candidates.append(
                _Candidate(table, (column.name,), column.kind == "number", may_be_category)
            )
    if is_target:
        # To ignore an identifier does not hide the traits by which its parent is recognised.
        unread = [name for name in schema.attributes(table) if name not in judged]
        candidates += [_Candidate(table, (name,), not names_a_code(name)) for name in unread]
    return candidates


def _read_keys(database: Database, candidates: list[_Candidate], rows: Ints) -> Iterator[Keys]:
    """Yield the keys of some rows for each of one table's candidates, a few at a time."""
    if not candidates:
        return
    table = candidates[0].table
    n_at_once = max(1, CHUNK_CELLS // max(database.row_count(table), 1))
    for start in range(0, len(candidates), n_at_once):
        expressions = [candidate.key_sql for candidate in candidates[start : start + n_at_once]]
        for keys in database.by_row(table, expressions):
            yield np.append(to_numpy(keys), np.uint64(NO_PARENT))[rows]


def _sample_small_parents(keys: Keys) -> tuple[Ints, int]:
    """Return a sample of the examples that have siblings, and an estimate of the parents' number.

    The number is 0 unless the parents are many and small, so that new rows will bring new ones.
    """
    nothing = np.zeros(0, np.intp), 0
    stride = -(-len(keys) // SAMPLED_EXAMPLES)
    _, spread_sizes = np.unique(keys[::stride][keys[::stride] != NO_PARENT], return_counts=True)
    if len(spread_sizes) < FEWEST_PARENTS:
        return nothing
    if stride * spread_sizes.max() > MAX_PARENT_SHARE * len(keys):
        return nothing

    # A sample by key has all the rows of each parent that it has.
    sample = np.flatnonzero((keys % np.uint64(stride) == 0) & (keys != NO_PARENT))
    _, parent_ids, sizes = np.unique(keys[sample], return_inverse=True, return_counts=True)
    with_siblings = sample[sizes[parent_ids] > 1]
    count = stride * len(sizes)
    if stride * len(with_siblings) < MIN_SIBLING_SHARE * len(keys):
        return nothing
    if count < PARENTS_PER_SIBLING * np.median(sizes):
        return nothing
    return with_siblings, count


def _agreement(keys: Keys, indicators: Floats) -> float:
    """Return the intraclass correlation: 1 less the variance within parents over all variance."""
    _, parent_ids, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(parent_ids, column) / sizes for column in indicators.T], axis=1)
    within = np.square(indicators - means[parent_ids]).sum() / (len(keys) - len(sizes))
    return float(1 - within / indicators.var(axis=0, ddof=1).sum())


def _neighbour_agreement(
    database: Database, candidate: _Candidate, rows: Ints, indicators: Floats
) -> float:
    """Return how well near values agree on the label. Those of a price may, and ids do not."""
    if not candidate.may_be_quantity:
        return 0.0
    # This drops the signs of a currency, and keeps the order of dates.
    digits = f"regexp_replace({quote(candidate.columns[0])}::VARCHAR, '[^0-9.-]|\\b-', '', 'g')"
    (numbers,) = database.by_row(candidate.table, [f"coalesce(TRY_CAST({digits} AS DOUBLE), 0)"])
    _, firsts = np.unique(to_numpy(numbers)[rows], return_index=True)
    in_order = indicators[firsts]
    variance = in_order.var(axis=0).sum()
    if variance == 0:
        return 0.0
    return float(1 - np.square(np.diff(in_order, axis=0)).sum(axis=1).mean() / (2 * variance))
