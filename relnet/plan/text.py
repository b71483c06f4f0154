"""Hang a set of words below every node whose table has free text."""

from dataclasses import replace

from relnet.plan.tree import Edge, Node, TablePlan
from relnet.schema.words import split_words, words_link
from relnet.sources.database import Database


def with_words(
    database: Database, root: Node, tables: dict[str, TablePlan]
) -> tuple[Node, dict[str, TablePlan]]:
    def grow(node: Node) -> Node:
        children = list(map(grow, node.children))
        for column in tables[node.table].of_kind("text"):
            edge = Edge(words_link(node.table, column.name), upward=False, cardinality="Sn")
            children.append(Node(f"{node.path}/{edge.table}", edge.table, edge, hops=node.hops + 1))
        return replace(node, children=tuple(children))

    words = {
        words_link(name, column.name).table: TablePlan(
            (), (split_words(database, name, column.name),), (), is_words=True
        )
        for name, table in tables.items()
        for column in table.of_kind("text")
    }
    return grow(root), tables | words
