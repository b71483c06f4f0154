"""The plan for a multi-instance network, which reads the instances of one set and nothing else."""

from dataclasses import replace

from relnet.errors import RelnetError, listing
from relnet.plan.tree import LeftOut, Node, Plan

MULTI_INSTANCE = ("bpmip", "minn")


def as_bags(plan: Plan, network: str) -> tuple[Plan, list[LeftOut]]:
    sets = [child for child in plan.root.children if child.is_set]
    if len(sets) != 1:
        found = f"{len(sets)}: {listing(node.path for node in sets)}" if sets else "none"
        fix = "Leave the others out with --ignore, or use" if sets else "Use"
        raise RelnetError(
            f"--network {network} needs exactly one Sn link from {plan.target}, and it has "
            f"{found}. {fix} another --network."
        )
    root = replace(plan.root, children=(_without_sets(sets[0]),))
    tables = {node.table: plan.tables[node.table] for node in root.children[0].descend()}
    reason = f"{network} reads only the instances"
    left_out = [LeftOut("table", t, reason) for t in plan.tables if t not in {*tables, plan.target}]
    if plan.target not in tables:
        own = plan.tables[plan.target]
        left_out += [LeftOut("column", f"{plan.target}.{c.name}", reason) for c in own.columns]
        tables[plan.target] = replace(own, columns=())
    return replace(plan, root=root, tables=tables), left_out


def _without_sets(node: Node) -> Node:
    return replace(node, children=tuple(_without_sets(c) for c in node.children if not c.is_set))
