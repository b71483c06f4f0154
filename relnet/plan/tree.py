"""The plan, which is plain data. Batches and networks have the same tree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from relnet.inputs.base import CategoricalInput, Input, NumericInput
from relnet.schema.columns import Column
from relnet.schema.links import Cardinality
from relnet.schema.times import TimeSource
from relnet.sources.catalog import Link


@dataclass(frozen=True)
class Edge:
    """A link, followed upward to the row that it names, or downward to the rows that name one."""

    link: Link
    upward: bool
    cardinality: Cardinality
    time_sources: tuple[TimeSource, ...] = ()  # A row is as late as the latest of them.

    @property
    def table(self) -> str:
        """The table that the edge leads to."""
        return self.link.parent if self.upward else self.link.table

    @property
    def is_ordered(self) -> bool:
        """Rows that are dated only by the owner that they share have no order among them."""
        return any(source.links[:1] != (self.link,) for source in self.time_sources)

    def is_dated_by(self, column: Column) -> bool:
        """Say whether this column of the rows themselves decides when they are visible."""
        return any(
            not source.links and source.column.name == column.name for source in self.time_sources
        )


@dataclass(frozen=True)
class Node:
    """A table that one path from the target reaches, and what the network sees of it there."""

    path: str
    table: str
    edge: Edge | None = None
    children: tuple["Node", ...] = ()
    hops: int = 0
    inputs: tuple[Input, ...] = ()

    @property
    def is_set(self) -> bool:
        return self.edge is not None and self.edge.cardinality == "Sn"

    @property
    def is_ordered(self) -> bool:
        return self.is_set and self.edge is not None and self.edge.is_ordered

    @cached_property
    def numeric_inputs(self) -> list[NumericInput]:
        """The inputs that fill a batch's `numbers`, in that order."""
        return [spec for spec in self.inputs if isinstance(spec, NumericInput)]

    @cached_property
    def number_sources(self) -> list[NumericInput]:
        """For each of a batch's `numbers`, the input that it belongs to."""
        return [spec for spec in self.numeric_inputs for _ in range(spec.width)]

    @cached_property
    def categorical_inputs(self) -> list[CategoricalInput]:
        """The inputs that fill a batch's `category_ids`, in that order."""
        return [spec for spec in self.inputs if isinstance(spec, CategoricalInput)]

    @cached_property
    def features(self) -> list[Input]:
        """The inputs as users know them: one for a date, however many inputs encode it."""
        first_inputs = {}
        for spec in self.inputs:
            if spec.feature not in first_inputs:
                first_inputs[spec.feature] = spec
        return list(first_inputs.values())

    @property
    def column_names(self) -> list[str]:
        """The columns of the node's own table that its inputs read."""
        names = (spec.column for spec in self.inputs if spec.path == self.path and spec.column)
        return list(dict.fromkeys(names))

    def descend(self) -> Iterator["Node"]:
        """Yield this node and all below it, each before its children."""
        yield self
        for child in self.children:
            yield from child.descend()

    def without_children(self) -> "Node":
        """Return the node alone, without the inputs that describe its sets."""
        inputs = tuple(spec for spec in self.inputs if spec.path == self.path)
        return replace(self, children=(), inputs=inputs)


@dataclass(frozen=True)
class TablePlan:
    """What is read of a table. Each node's inputs say which of it is seen on that path."""

    key: tuple[str, ...]
    columns: tuple[Column, ...]
    references: tuple[str, ...]  # These are the columns of its planned links.
    is_words: bool = False  # Such a table is not in the database, but made from a text column.

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]


@dataclass(frozen=True)
class Forecast:
    """A label that is an aggregate over the rows of `table` in the window after each cutoff."""

    expression: str
    table: str
    steps: tuple[tuple[Link, bool], ...]  # They lead from the target to `table`. True is upward.
    time_sources: tuple[TimeSource, ...]  # They date the rows of `table`.
    horizon: int  # This is in microseconds.
    beginning: TimeSource | None  # This is the target's own date.


@dataclass(frozen=True)
class Plan:
    """All that a fit decides about a database before it looks at a label."""

    root: Node
    tables: dict[str, TablePlan]
    cutoff: TimeSource | None = None
    forecast: Forecast | None = None
    timing: str = ""  # This says in words what was chosen about time, and why.
    undated_tables: tuple[str, ...] = ()  # No cutoff can protect these.
    # Whether a target row without a key is known by its values as well as by its number.
    fingerprints_values: bool = True

    @property
    def is_timed(self) -> bool:
        """Whether examples have cutoffs."""
        return self.cutoff is not None or self.forecast is not None

    @property
    def nodes(self) -> list[Node]:
        return list(self.root.descend())

    @property
    def inputs(self) -> list[Input]:
        return [spec for node in self.nodes for spec in node.inputs]

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(node.edge for node in self.nodes if node.edge))

    @property
    def target(self) -> str:
        return self.root.table

    @property
    def sets(self) -> list[Node]:
        return [node for node in self.nodes if node.is_set]


@dataclass(frozen=True)
class LeftOut:
    """A table, a column or a path that is no input, and why."""

    what: str
    name: str
    reason: str
