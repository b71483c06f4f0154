"""How the papers' networks narrow a plan."""

from dataclasses import replace

from relnet.errors import RelnetError, listing, option
from relnet.plan.paths import HOPS
from relnet.plan.tree import LeftOut, Node, Plan

# Each further weight adds noise to an evolution strategy's estimate of the gradient.
MOST_EVOLVED_NODES = 10


def as_bags(plan: Plan, network: str) -> tuple[Plan, list[LeftOut]]:
    """Keep only the target's one set, whose rows are a multi-instance network's instances."""
    sets = [child for child in plan.root.children if child.is_set]
    if len(sets) != 1:
        if sets:
            count = f"{len(sets)}: {listing(node.path for node in sets)}"
            fix = f"Leave the others out with {option('ignore')}, or use"
        else:
            count = "none"
            fix = "Use"
        raise RelnetError(
            f"{option('network', network)} needs exactly one Sn link from {plan.target}, and it "
            f"has {count}. {fix} another {option('network')}."
        )
    instances = _without_sets(sets[0])
    tables = {node.table: plan.tables[node.table] for node in instances.descend()}
    reason = f"{network} reads only the instances"
    unread = [name for name in plan.tables if name not in tables and name != plan.target]
    left_out = [LeftOut("table", name, reason) for name in unread]
    if plan.target not in tables:
        target = plan.tables[plan.target]
        for column in target.columns:
            left_out.append(LeftOut("column", f"{plan.target}.{column.name}", reason))
        tables[plan.target] = replace(target, columns=())
    return replace(plan, root=replace(plan.root, children=(instances,)), tables=tables), left_out


def top_levels(root: Node) -> tuple[Node, list[LeftOut]]:
    """Keep as many whole levels of the tree as evolution can search, and at least one."""
    for hops in range(HOPS, 0, -1):
        kept = _cut(root, hops)
        kept_paths = {node.path for node in kept.descend()}
        if len(kept_paths) <= MOST_EVOLVED_NODES:
            break
    reason = "too large a tree for evolution, unless a depth is given"
    dropped = [node for node in root.descend() if node.path not in kept_paths]
    return kept, [LeftOut("path", node.path, reason) for node in dropped]


def _without_sets(node: Node) -> Node:
    children = [_without_sets(child) for child in node.children if not child.is_set]
    return replace(node, children=tuple(children))


def _cut(node: Node, hops: int) -> Node:
    if hops == 0:
        return replace(node, children=())
    return replace(node, children=tuple(_cut(child, hops - 1) for child in node.children))
