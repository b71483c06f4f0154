"""Drop the nodes in which no example has a row, such as a set that is empty at every cutoff.

A network never learns the weights of such a node. If rows turned up in it later, they would move
predictions at random.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from relnet.batching.walk import Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.plan.tree import LeftOut, Node

# This many examples, evenly spaced, show nearly all nodes to be in use.
FIRST_EXAMPLES = 200


def without_unreached_nodes(
    arrays: Arrays, examples: Examples, max_rows: int
) -> tuple[Arrays, list[LeftOut]]:
    """Return the arrays with a plan that lacks those nodes, and what that leaves out."""
    unreached = _unreached_paths(Walker(arrays, examples, max_rows))
    if not unreached:
        return arrays, []
    plan = arrays.plan
    root = without_nodes(plan.root, unreached)
    used = {node.table for node in root.descend()}

    reason = "no example has a row in it"
    if plan.is_timed:
        reason += " before its cutoff"
    left_out = []
    for node in plan.nodes:
        if node.path in unreached and not plan.tables[node.table].is_words:
            what, name = ("path", node.path) if node.table in used else ("table", node.table)
            left_out.append(LeftOut(what, name, reason))

    plan = replace(
        plan,
        root=root,
        tables={name: table for name, table in plan.tables.items() if name in used},
        undated_tables=tuple(name for name in plan.undated_tables if name in used),
    )
    arrays = Arrays(
        plan=plan,
        tables={name: arrays.tables[name] for name in plan.tables},
        edges={edge: arrays.edges[edge] for edge in plan.edges},
        running_totals=arrays.running_totals,
    )
    return arrays, list(dict.fromkeys(left_out))


def without_nodes(node: Node, paths: Collection[str]) -> Node:
    """Return a tree without the nodes at some paths, their subtrees and the inputs about them."""
    children = (without_nodes(child, paths) for child in node.children if child.path not in paths)
    inputs = (spec for spec in node.inputs if spec.path not in paths)
    return replace(node, children=tuple(children), inputs=tuple(inputs))


def _unreached_paths(walker: Walker) -> set[str]:
    plan = walker.arrays.plan
    everyone = np.arange(len(walker.examples), dtype=np.int32)
    unreached = {node.path for node in plan.nodes}
    for examples in (everyone[:: 1 + len(everyone) // FIRST_EXAMPLES], everyone):
        settled = {
            node.path
            for node in plan.nodes
            if unreached.isdisjoint(below.path for below in node.descend())
        }
        arrays = replace(walker.arrays, plan=replace(plan, root=without_nodes(plan.root, settled)))
        for walk in replace(walker, arrays=arrays).in_parts(examples):
            unreached -= {visit.node.path for visit in walk.descend() if (visit.rows >= 0).any()}
            if not unreached:
                return unreached
    return unreached
