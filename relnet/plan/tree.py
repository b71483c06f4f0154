"""The plan: plain data, frozen into the model file. Batches and networks have the same tree."""

from collections.abc import Iterator
from dataclasses import dataclass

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
    time_sources: tuple[TimeSource, ...] = ()  # a row is as late as the latest of them

    @property
    def table(self) -> str:
        return self.link.parent if self.upward else self.link.table

    @property
    def is_ordered(self) -> bool:
        """Rows that are dated only by the owner that they share have no order among them."""
        return any(clock.links[:1] != (self.link,) for clock in self.time_sources)

    def is_dated_by(self, column: Column) -> bool:
        return any(
            not clock.links and clock.column.name == column.name for clock in self.time_sources
        )


@dataclass(frozen=True)
class Node:
    """A table, reached by one path from the target."""

    path: str
    table: str
    edge: Edge | None = None
    children: tuple["Node", ...] = ()
    hops: int = 0
    is_summarised: bool = False  # its owner also gets exact summaries of the set

    @property
    def is_set(self) -> bool:
        return self.edge is not None and self.edge.cardinality == "Sn"

    @property
    def is_ordered(self) -> bool:
        return self.is_set and self.edge is not None and self.edge.is_ordered

    def descend(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.descend()


@dataclass(frozen=True)
class TablePlan:
    key: tuple[str, ...]
    columns: tuple[Column, ...]  # the inputs, the same on every path
    references: tuple[str, ...]  # the columns of its planned links
    known_in_advance: tuple[str, ...] = ()  # dates that no cutoff hides
    is_words: bool = False  # not in the database, but made from a text column

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def categories(self) -> list[Column]:
        return self.of_kind("category", "identity")


@dataclass(frozen=True)
class Forecast:
    expression: str
    table: str
    steps: tuple[tuple[Link, bool], ...]  # from the target to `table`; True is upward
    time_sources: tuple[TimeSource, ...]  # of `table`
    horizon: int  # microseconds
    beginning: TimeSource | None  # the target's own date


@dataclass(frozen=True)
class Plan:
    root: Node
    tables: dict[str, TablePlan]
    cutoff: TimeSource | None = None
    forecast: Forecast | None = None
    timing: str = ""  # what was chosen about time, and why
    undated_tables: tuple[str, ...] = ()  # if there are cutoffs: those with no time column

    @property
    def is_timed(self) -> bool:
        return bool(self.cutoff or self.forecast)

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(node.edge for node in self.root.descend() if node.edge))

    @property
    def target(self) -> str:
        return self.root.table

    @property
    def sets(self) -> list[Node]:
        return [node for node in self.root.descend() if node.is_set]


@dataclass(frozen=True)
class LeftOut:
    what: str  # "table", "column" or "path"
    name: str
    reason: str
