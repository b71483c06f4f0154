"""From a schema and a task to a plan, with what was left out of it and why."""

from dataclasses import replace

from relnet.errors import RelnetError
from relnet.plan.bags import MULTI_INSTANCE, as_bags
from relnet.plan.inputs import plan_table
from relnet.plan.paths import HOPS, PathFinder
from relnet.plan.tree import LeftOut, Node, Plan, TablePlan
from relnet.schema.schema import Schema
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Link

EVOLVED_NODES = 10


def make_plan(
    schema: Schema, settings: Settings, split: str | None = None
) -> tuple[Plan, list[LeftOut]]:
    assert settings.target is not None
    target = schema.database.table(settings.target)
    if reason := schema.exclusion(target.name):
        raise RelnetError(
            f"{target.name} cannot be the target ({reason}). Change --target or --ignore."
        )
    roles = {
        settings.group: "groups the folds",
        split: "train/test split",
        settings.label: "the label",
    }
    hidden = {target.column(name): role for name, role in roles.items() if name}
    # A group column that is a link stays one: the linked rows are inputs, not the column.
    barred = {(target.name, target.column(name)) for name in (settings.label, split) if name}
    links = [link for link in schema.links if not _is_cut(link, barred, schema.ignored_columns)]

    excluded: dict[str, str] = {}

    def exclusion(table: str) -> str | None:
        reason = schema.exclusion(table)
        if not reason and table != target.name and schema.split_column(table):
            reason = "has a train/test column, so it holds another task's labels"
        if reason:
            excluded[table] = reason
        return reason

    finder = PathFinder(schema, links, exclusion, settings.depth, as_list(settings.paths))
    root = finder.grow(target.name)
    left_out: list[LeftOut] = []
    if settings.trainer == "evolution" and settings.depth is None:
        root, left_out = _top_levels(root)
    tables = {}
    for table in dict.fromkeys(node.table for node in root.descend()):
        tables[table], columns = plan_table(
            schema, root, table, hidden if table == target.name else {}
        )
        left_out += columns
    for table in sorted(schema.database.tables.keys() - tables.keys()):
        reason = excluded.get(table) or schema.exclusion(table) or "no planned path reaches it"
        left_out.append(LeftOut("table", table, reason))
    root = _without_dead_ends(root, tables)
    used = {node.table for node in root.descend()}
    left_out += [LeftOut("table", t, "has no inputs") for t in tables if t not in used]
    plan = Plan(root, {table: tables[table] for table in tables if table in used})
    if settings.network in MULTI_INSTANCE:
        plan, unread = as_bags(plan, settings.network)
        left_out += unread
    return plan, left_out + finder.left_out


def _is_cut(link: Link, barred: set[tuple[str, str]], ignored: set[tuple[str, str]]) -> bool:
    own = {(link.table, column) for column in link.columns}
    referenced = {(link.parent, column) for column in link.parent_columns}
    return bool(own & (barred | ignored) or referenced & barred)


def _top_levels(root: Node) -> tuple[Node, list[LeftOut]]:
    """As many whole levels as evolution can search: each further weight adds noise."""

    def cut(node: Node, hops: int) -> Node:
        return replace(node, children=tuple(cut(c, hops - 1) for c in node.children if hops))

    small = (cut(root, hops) for hops in range(HOPS, 1, -1))
    kept = next((t for t in small if len(list(t.descend())) <= EVOLVED_NODES), cut(root, 1))
    paths = {node.path for node in kept.descend()}
    reason = "too large a tree for evolution; --depth adds it"
    return kept, [LeftOut("path", n.path, reason) for n in root.descend() if n.path not in paths]


def _without_dead_ends(node: Node, tables: dict[str, TablePlan]) -> Node:
    """An S1 row that has no inputs and leads nowhere tells nothing, not even by existing."""
    children = [_without_dead_ends(child, tables) for child in node.children]
    telling = [
        child
        for child in children
        if child.children
        or tables[child.table].columns
        or (child.edge and child.edge.cardinality != "S1")
    ]
    return replace(node, children=tuple(telling))
