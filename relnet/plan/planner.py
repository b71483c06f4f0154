"""From a schema and a task to a plan, with what was left out of it and why."""

from dataclasses import replace

from relnet.errors import RelnetError
from relnet.plan.bags import MULTI_INSTANCE, as_bags
from relnet.plan.cutoff import choose_cutoff
from relnet.plan.forecast import plan_forecast
from relnet.plan.inputs import plan_table
from relnet.plan.paths import HOPS, PathFinder
from relnet.plan.text import with_words
from relnet.plan.tree import LeftOut, Node, Plan, TablePlan
from relnet.plan.visibility import with_time_sources
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Link
from relnet.sources.ownership import holds_predictions

EVOLVED_NODES = 10
SUMMARISED_NUMBERS = 32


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

    # A link that --ignore cuts still dates its rows.
    dating = [link for link in schema.links if not _is_cut(link, barred, set())]
    times = Times(
        schema, [k for k in dating if not holds_predictions(schema.database.tables[k.parent])]
    )
    wanted, forecast = as_list(settings.paths), None
    if settings.forecast or settings.over or settings.horizon:
        forecast, path = plan_forecast(schema, times, links, settings)
        for link, _ in forecast.steps:
            schema.counts(link)
        if not any(
            schema.exclusion(t) for link, _ in forecast.steps for t in (link.table, link.parent)
        ):
            wanted = [*wanted, path] if settings.depth is None else wanted
    finder = PathFinder(schema, links, exclusion, settings.depth, wanted)
    root, left_out = finder.grow(target.name), finder.left_out
    if settings.trainer == "evolution" and settings.depth is None:
        root, too_deep = _top_levels(root)
        left_out += too_deep

    if forecast:
        cutoff, timing = None, f"a forecast over {path}, {settings.horizon} ahead"
    else:
        cutoff, timing = choose_cutoff(schema, times, root, settings.time)
    root = with_time_sources(times, root, bool(cutoff or forecast), cutoff.links if cutoff else ())
    tables, unused = {}, []
    for table in dict.fromkeys(node.table for node in root.descend()):
        tables[table], columns = plan_table(
            schema, root, table, hidden if table == target.name else {}
        )
        unused += columns
    root = _without_dead_ends(root, tables)
    if settings.network == "auto":
        root = _with_summaries(root, tables)
    used = {node.table for node in root.descend()}
    for table in sorted(schema.database.tables.keys() - used):
        reason = excluded.get(table) or schema.exclusion(table) or "no planned path reaches it"
        unused.append(LeftOut("table", table, "has no inputs" if table in tables else reason))
    tables = {name: table for name, table in tables.items() if name in used}
    undated = [name for name in tables if (cutoff or forecast) and not times.column(name)]
    if settings.network not in MULTI_INSTANCE:
        root, tables = with_words(schema.database, root, tables)
    plan = Plan(root, tables, cutoff, forecast, timing, tuple(undated))
    if settings.network in MULTI_INSTANCE:
        plan, unread = as_bags(plan, settings.network)
        unused += unread
    return plan, unused + left_out


def _with_summaries(node: Node, tables: dict[str, TablePlan]) -> Node:
    """The ordered sets nearest the target get them, unless their tables are very wide."""
    if node.is_set:
        numbers = len(tables[node.table].of_kind("number"))
        return replace(node, is_summarised=node.is_ordered and 0 < numbers <= SUMMARISED_NUMBERS)
    return replace(node, children=tuple(_with_summaries(child, tables) for child in node.children))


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
