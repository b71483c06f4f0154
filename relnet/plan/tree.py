"""The plan: plain data, frozen into the model file. Batches and networks have the same tree."""

from collections.abc import Iterator
from dataclasses import dataclass

from relnet.schema.columns import Column
from relnet.schema.links import Cardinality
from relnet.sources.catalog import Link


@dataclass(frozen=True)
class Edge:
    """A link, followed upward to the row that it names, or downward to the rows that name one."""

    link: Link
    upward: bool
    cardinality: Cardinality

    @property
    def table(self) -> str:
        return self.link.parent if self.upward else self.link.table


@dataclass(frozen=True)
class Node:
    """A table, reached by one path from the target."""

    path: str
    table: str
    edge: Edge | None = None
    children: tuple["Node", ...] = ()

    @property
    def is_set(self) -> bool:
        return self.edge is not None and self.edge.cardinality == "Sn"

    def descend(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.descend()


@dataclass(frozen=True)
class TablePlan:
    key: tuple[str, ...]
    columns: tuple[Column, ...]  # the inputs, the same on every path
    references: tuple[str, ...]  # the columns of its planned links

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def categories(self) -> list[Column]:
        return self.of_kind("category", "identity")


@dataclass(frozen=True)
class Plan:
    root: Node
    tables: dict[str, TablePlan]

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
