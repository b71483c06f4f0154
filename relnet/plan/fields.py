"""A node's inputs as users know them: one field for a column, however many numbers encode it."""

from typing import NamedTuple

from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Node, Plan


class Field(NamedTuple):
    path: str  # of the node that it describes: this one, or a set below it
    table: str
    column: str  # empty for what describes a whole row or set
    kind: str  # number, date, category, identity, "exists", or a part such as "count" or "min"
    place: int  # of its first number in a batch, or of its category


class Fields(NamedTuple):
    listed: list[Field]  # the first says that the row exists
    of_numbers: list[int]  # for each number of a batch, its field
    of_categories: list[int]


def fields_of(plan: Plan, node: Node) -> Fields:
    listed, of_numbers = [Field(node.path, node.table, "", "exists", 0)], []
    kinds = {"value": "number", "age": "date"}
    for place, number in enumerate(number_inputs(plan, node)):
        if number.part not in ("month", "weekday", "hour"):
            kind = kinds.get(number.part, number.part)
            listed.append(Field(number.path, number.table, number.column, kind, place))
        of_numbers.append(len(listed) - 1)
    first = len(listed)
    for place, column in enumerate(plan.tables[node.table].categories):
        listed.append(Field(node.path, node.table, column.name, column.kind, place))
    return Fields(listed, of_numbers, list(range(first, len(listed))))
