"""The numbers that describe a node's row, in the order in which a batch holds them."""

from functools import partial
from typing import NamedTuple

from relnet.plan.tree import Node, Plan
from relnet.schema.columns import Column

RECENT_ROWS = (1, 4, 16)
SUMMARIES = ("sum", "min", "max", "mean", *(f"mean of latest {rows}" for rows in RECENT_ROWS))


class NumberInput(NamedTuple):
    path: str  # of the node that it describes: this one, or a set below it
    table: str
    column: str  # empty for what describes a set, or a row's place in one
    part: str
    has_missing: bool = False


def number_inputs(plan: Plan, node: Node) -> list[NumberInput]:
    own, table = partial(NumberInput, node.path, node.table), plan.tables[node.table]
    inputs = [own(c.name, "value", c.has_missing) for c in table.of_kind("number")]
    for column in table.of_kind("date"):
        part = "age" if reads_as_age(plan, node, column) else "date"
        may_be_hidden = plan.is_timed and not (node.edge and node.edge.is_dated_by(column))
        inputs.append(own(column.name, part, column.has_missing or may_be_hidden))
        parts = ("month", "weekday", "hour")[: 2 + column.has_hours]
        inputs += [own(column.name, part) for part in parts]
    if node.is_ordered:
        inputs.append(own("", "rows since"))
    for child in node.children:
        below = partial(NumberInput, child.path, child.table)
        if child.is_set:
            inputs.append(below("", "count"))
        if child.is_ordered and plan.is_timed:
            inputs += [below("", f"age of {row}") for row in ("first", "last")]
        if child.is_summarised:
            columns = plan.tables[child.table].of_kind("number")
            inputs += [below(c.name, summary) for c in columns for summary in SUMMARIES]
    return inputs


def reads_as_age(plan: Plan, node: Node, column: Column) -> bool:
    """With a cutoff, every date does but the cutoff itself, whose age would always be 0."""
    cutoff = plan.cutoff
    if cutoff is None:
        return plan.is_timed
    above = node.edge.link if node.edge and node.edge.upward else None
    is_its_row = above == cutoff.links[-1] if cutoff.links else node.edge is None
    is_its_row &= node.hops == len(cutoff.links)
    return not (is_its_row and column.name == cutoff.column.name)
