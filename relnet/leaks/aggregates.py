"""Find numbers that sum or average the label over a parent's rows, the predicted one included.

An honest rate, such as last year's, misses the rows' mean by about a standard error. A number
that was computed from those rows misses it only by rounding.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.rows import VisitRows
from relnet.batching.unreached import without_nodes
from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.inputs.numbers import Number
from relnet.leaks.sample import MOST_CLASSES
from relnet.plan.tree import Node
from relnet.tasks.task import Task

SAMPLED_PARENTS = 1000
# A number matches if it lies within this many standard errors.
TOLERANCE = 0.25
FEWEST_MATCHING = 0.9
# This many parents must have a sum other than the commonest one.
FEWEST_PARENTS = 10


def find_aggregates(arrays: Arrays, examples: Examples, task: Task) -> Iterator[tuple[Number, str]]:
    """Yield each such number beside the target's row, and the table that it aggregates by."""
    plan = arrays.plan
    root = without_nodes(plan.root, {node.path for node in plan.sets})
    walker = Walker(replace(arrays, plan=replace(plan, root=root)), examples, max_rows=1)
    if not any(isinstance(spec, Number) for spec in walker.arrays.plan.inputs):
        return
    assert examples.labels is not None
    for parent, parent_rows in _parents(arrays, root, examples.rows):
        siblings = _sampled_siblings(parent_rows)
        _, firsts, group_ids = np.unique(
            parent_rows[siblings], return_index=True, return_inverse=True
        )
        if len(firsts) < FEWEST_PARENTS:
            continue
        specs, numbers = _numbers_beside(walker, siblings[firsts])
        for quantity in _quantities(examples.labels[siblings], task):
            for position in np.flatnonzero(_are_aggregates(numbers, quantity, group_ids)):
                yield specs[position], parent.table


def _parents(arrays: Arrays, node: Node, rows: Ints) -> Iterator[tuple[Node, Ints]]:
    """Yield each node that only upward links lead to, and its row for every example."""
    for child in node.children:
        if child.edge and child.edge.upward:
            parent_rows = arrays.edges[child.edge].rows.take(rows)
            yield child, parent_rows
            yield from _parents(arrays, child, parent_rows)


def _sampled_siblings(parent_rows: Ints) -> Ints:
    """Return all the examples of some parents that each have several."""
    shared = np.flatnonzero(np.bincount(parent_rows[parent_rows >= 0]) > 1)
    return np.flatnonzero(np.isin(parent_rows, shared[:: 1 + len(shared) // SAMPLED_PARENTS]))


def _numbers_beside(walker: Walker, examples: Ints) -> tuple[list[Number], Floats]:
    """Return the number columns that some examples reach, and their values as [columns, rows]."""
    specs, numbers = [], []
    for visit in walker.walk(examples[None]).descend():
        rows = VisitRows(walker.arrays, visit)
        for spec in visit.node.inputs:
            if isinstance(spec, Number):
                specs.append(spec)
                numbers.append(spec.values(rows)[0])
    return specs, np.array(numbers, float)


def _quantities(labels: Floats, task: Task) -> Iterator[Floats]:
    """Yield the forms of the label that can be added up."""
    if not task.classes:
        yield labels
        return
    for class_id in range(min(len(task.classes), MOST_CLASSES)):
        yield (labels == class_id).astype(float)
    if all(isinstance(value, int | float) for value in task.classes):
        yield np.array(task.classes, float)[labels.astype(int)]


def _are_aggregates(numbers: Floats, quantity: Floats, group_ids: Ints) -> Mask:
    """Tell for each column whether it is the groups' sum, mean or percentage of a quantity."""
    sizes = np.bincount(group_ids)
    sums = np.bincount(group_ids, quantity)
    squared_deviations = (quantity - (sums / sizes)[group_ids]) ** 2
    variance_within = squared_deviations.sum() / (len(quantity) - len(sizes))
    tolerances = TOLERANCE * np.sqrt(variance_within * sizes)

    is_aggregate = np.zeros(len(numbers), bool)
    for to_sum in (np.ones(len(sizes)), sizes, sizes / 100):
        # Any column of zeros matches most sums of a rare class, so the other sums must match too.
        distinct, counts = np.unique(sums / to_sum, return_counts=True)
        is_uncommon = sums / to_sum != distinct[counts.argmax()]
        if np.count_nonzero(is_uncommon) >= FEWEST_PARENTS:
            matches = np.abs(np.nan_to_num(numbers) * to_sum - sums) < tolerances
            shares = np.minimum(matches.mean(axis=1), matches[:, is_uncommon].mean(axis=1))
            is_aggregate |= shares >= FEWEST_MATCHING
    return is_aggregate
