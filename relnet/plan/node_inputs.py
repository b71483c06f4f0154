"""Choose the inputs of each node, from its table's columns and from the sets below it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from relnet.inputs.base import Exists, Input, Statistic, Visibility
from relnet.inputs.categories import Category, Identity
from relnet.inputs.dates import Age, Calendar, Date
from relnet.inputs.lists import ListedNumber, Tags
from relnet.inputs.numbers import Number
from relnet.inputs.sets import LaterRows, SetAge, SetSize, Summary
from relnet.inputs.words import WORD_COLUMN, Words, words_link
from relnet.plan.rules import PlanRules
from relnet.plan.tree import Edge, Node, Plan, TablePlan
from relnet.schema.columns import SET_KINDS, Column
from relnet.schema.schema import Schema
from relnet.settings import as_list

LARGEST_VOCABULARY = 20_000
# A table with more numbers than this gets no summaries, which would be seven inputs for each.
MOST_SUMMARISED_NUMBERS = 32
# Each summary is a statistic, and the number of latest rows that it covers, or None for all.
SUMMARIES: tuple[tuple[Statistic, int | None], ...] = (
    ("sum", None),
    ("min", None),
    ("max", None),
    ("mean", None),
    ("mean", 1),
    ("mean", 4),
    ("mean", 16),
)


def with_inputs(schema: Schema, plan: Plan, rules: PlanRules) -> Plan:
    """Give every node its inputs, and hang a set below each column of texts or lists."""
    tables = dict(plan.tables)
    if rules.reads_text:
        for name, table in plan.tables.items():
            for text in table.of_kind(*SET_KINDS):
                word = _entry_column(schema, name, text)
                tables[words_link(name, text.name).table] = TablePlan((), (word,), (), True)
    plan = replace(plan, tables=tables)
    root = _InputChooser(schema, plan, rules).choose(plan.root, is_inside_set=False)
    return replace(plan, root=root)


def _entry_column(schema: Schema, table: str, text: Column) -> Column:
    """Describe the one column of the table that is made from a column of texts or lists."""
    if text.kind == "numbers":
        return Column(WORD_COLUMN, "number", has_missing=True)
    return Column(WORD_COLUMN, "category", distinct=_words("", table, text).count(schema.database))


def _words(path: str, table: str, text: Column) -> Words:
    """Return the input for the words or the tags of a column, as yet without a vocabulary."""
    entries = words_link(table, text.name).table
    if text.kind == "tags":
        return Tags(path, entries, WORD_COLUMN, 0, "one_hot", table, text.name, text.format)
    return Words(path, entries, WORD_COLUMN, 0, "one_hot", table, text.name)


class _InputChooser:
    def __init__(self, schema: Schema, plan: Plan, rules: PlanRules) -> None:
        self._schema = schema
        self._plan = plan
        self._rules = rules

    def choose(self, node: Node, is_inside_set: bool) -> Node:
        table = self._plan.tables[node.table]
        children = [self.choose(child, is_inside_set or child.is_set) for child in node.children]
        if self._rules.reads_text:
            children += [self._words_node(node, text) for text in table.of_kind(*SET_KINDS)]

        may_be_absent = node.edge is None or node.edge.cardinality != "S1"
        inputs: list[Input] = [Exists(node.path, node.table, "", may_be_absent)]
        for column in table.of_kind("number"):
            inputs.append(
                Number(node.path, node.table, column.name, column.has_missing, column.origin)
            )
        for column in table.of_kind("date"):
            inputs += self._date_inputs(node, column)
        if node.is_ordered:
            inputs.append(LaterRows(node.path, node.table, "", has_missing=False))
        for child in children:
            if child.is_set:
                # Only the sets that are nearest to the target are summarised.
                inputs += self._set_inputs(child, may_summarise=not is_inside_set)
        for column in table.of_kind("category", "identity"):
            input_class = Identity if column.kind == "identity" else Category
            inputs.append(input_class(node.path, node.table, column.name, *self._encoding(column)))
        return replace(node, children=tuple(children), inputs=tuple(inputs))

    def _date_inputs(self, node: Node, column: Column) -> list[Input]:
        is_timed = self._plan.is_timed
        dates_the_row = node.edge is not None and node.edge.is_dated_by(column)
        known_in_advance = as_list(self._schema.stated[node.table].known_in_advance)
        is_cutoff = self._is_cutoff(node, column)

        visibility: Visibility
        if not is_timed or dates_the_row or column.name in known_in_advance:
            visibility = "always"
        elif is_cutoff:
            visibility = "up_to_cutoff"
        else:
            visibility = "before_cutoff"

        has_missing = column.has_missing or (is_timed and not dates_the_row)
        # The age of the cutoff itself would always be 0.
        input_class = Age if is_timed and not is_cutoff else Date
        parts: tuple[Literal["month", "weekday", "hour"], ...] = ("month", "weekday")
        if column.has_hours:
            parts += ("hour",)
        return [
            input_class(node.path, node.table, column.name, has_missing, visibility),
            Calendar(node.path, node.table, column.name, False, visibility, parts),
        ]

    def _is_cutoff(self, node: Node, column: Column) -> bool:
        cutoff = self._plan.cutoff
        if cutoff is None or column.name != cutoff.column.name or node.hops != len(cutoff.links):
            return False
        if node.edge is None:
            return True
        return node.edge.upward and node.edge.link == cutoff.links[-1]

    def _set_inputs(self, child: Node, may_summarise: bool) -> Iterator[Input]:
        yield SetSize(child.path, child.table, "", has_missing=False)
        if not child.is_ordered:
            return
        if self._plan.is_timed:
            yield SetAge(child.path, child.table, "", has_missing=False, end="first")
            yield SetAge(child.path, child.table, "", has_missing=False, end="last")
        numbers = self._plan.tables[child.table].of_kind("number")
        if may_summarise and self._rules.has_summaries and len(numbers) <= MOST_SUMMARISED_NUMBERS:
            for column in numbers:
                for statistic, latest_rows in SUMMARIES:
                    yield Summary(
                        child.path,
                        child.table,
                        column.name,
                        has_missing=False,
                        statistic=statistic,
                        latest_rows=latest_rows,
                        origin=column.origin,
                    )

    def _words_node(self, owner: Node, text: Column) -> Node:
        edge = Edge(words_link(owner.table, text.name), upward=False, cardinality="Sn")
        path = f"{owner.path}/{edge.table}"
        (word,) = self._plan.tables[edge.table].columns
        entry: Input
        if text.kind == "numbers":
            entry = ListedNumber(path, edge.table, word.name, True, 0.0, owner.table, text.name)
        else:
            size, encoding = self._encoding(word)
            words = _words(path, owner.table, text)
            entry = replace(words, vocabulary_size=size, encoding=encoding)
        inputs = (Exists(path, edge.table, "", may_be_absent=True), entry)
        return Node(path, edge.table, edge, hops=owner.hops + 1, inputs=inputs)

    def _encoding(self, column: Column) -> tuple[int, Literal["one_hot", "embedding"]]:
        n_values = column.distinct + 1 if column.has_missing else column.distinct
        size = min(n_values, LARGEST_VOCABULARY)
        return size, "one_hot" if size <= self._rules.max_one_hot_values else "embedding"
