"""The numbers that describe a node's row, in the order in which a batch holds them."""

from typing import NamedTuple

from relnet.plan.tree import Node, Plan


class NumberInput(NamedTuple):
    table: str
    column: str
    part: str  # "value", a part of a date, or "count" for the size of a linked set
    has_missing: bool


def number_inputs(plan: Plan, node: Node) -> list[NumberInput]:
    table = plan.tables[node.table]
    inputs = [
        NumberInput(node.table, c.name, "value", c.has_missing) for c in table.of_kind("number")
    ]
    for column in table.of_kind("date"):
        inputs.append(NumberInput(node.table, column.name, "date", column.has_missing))
        parts = ("month", "weekday", "hour")[: 2 + column.has_hours]
        inputs += [NumberInput(node.table, column.name, part, False) for part in parts]
    sets = [child for child in node.children if child.is_set]
    return inputs + [NumberInput(child.table, "", "count", False) for child in sets]
