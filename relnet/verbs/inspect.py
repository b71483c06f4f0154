"""Show how relnet reads a database, without training anything."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from relnet.errors import listing
from relnet.features.examples import labelled_examples
from relnet.model.summary import TaskSummary
from relnet.model.text import TextRepr, describe_left_out, describe_task, describe_time, field
from relnet.plan.classes import table_classes
from relnet.plan.planner import make_plan
from relnet.plan.tree import LeftOut, Node, Plan
from relnet.schema.links import Cardinality
from relnet.schema.schema import Schema
from relnet.settings import Options, Settings, config_beside
from relnet.sources.catalog import Link
from relnet.sources.database import open_database
from relnet.sources.locate import DatabaseLike
from relnet.verbs import config_draft
from relnet.verbs.job import locate

INPUTS_SHOWN = 6


@dataclass(frozen=True)
class TableView:
    name: str
    rows: int
    key: tuple[str, ...]
    columns: dict[str, str]  # the kind of each column that is not a key


@dataclass(frozen=True, kw_only=True)
class LinkView(Link):
    upward: Cardinality  # from a row of `table` to `parent`
    downward: Cardinality


@dataclass(frozen=True)
class NodeView:
    path: str
    table: str
    cardinality: Cardinality | None
    dated_by: list[str]
    inputs: list[str]
    children: list["NodeView"]


@dataclass(frozen=True, repr=False)
class Inspection(TextRepr):
    """`classes` and `tree` need a target, and `task` a label."""

    tables: list[TableView]
    links: list[LinkView]
    classes: dict[str, list[str]]
    tree: NodeView | None
    task: TaskSummary | None
    left_out: list[LeftOut]
    cutoff: str | None = None
    time: str = ""  # what was chosen about time, in words
    undated_tables: tuple[str, ...] = ()
    doubtful_links: tuple[Link, ...] = ()  # not used until the settings state them

    def __str__(self) -> str:
        tables = [f"{t.name} ({t.rows:,} rows)" for t in self.tables]
        links = [
            f"{link.upward:<4}{link.downward:<4} {link}" + "  (inferred)" * (not link.declared)
            for link in self.links
        ]
        parts = [field("Tables", ", ".join(tables))]
        parts.append(field("Links", "\n".join(["up  down", *links] if links else ["none"])))
        if self.doubtful_links:
            lines = [f"  {config_draft.link_line(link)}" for link in self.doubtful_links]
            advice = field("Doubtful", "Not used. Paste those that are links into the TOML:")
            parts.append("\n".join([advice, "links = [", *lines, "]"]))
        if self.task:
            parts.append(describe_task(self.task))
        if self.tree:
            parts.append(describe_time(self.time, self.undated_tables))
            by_class = {
                name: [table for table, classes in self.classes.items() if name in classes]
                for name in ("S1", "S01", "Sn", "Su")
            }
            lines = [f"{name:<4}{', '.join(tables)}" for name, tables in by_class.items() if tables]
            parts.append(field("Classes", "\n".join(lines) or "no other tables"))
            parts.append("\n".join(_draw(self.tree, "", "")))
            if not self.tree.children:
                parts.append(
                    f"{self.tree.table} has no usable links: only its own columns are inputs."
                )
        parts += describe_left_out(self.left_out, with_paths=True)
        if not self.tree:
            parts.append("Add --target TABLE to see the classes and the network's tree.")
        return "\n\n".join(parts)


def inspect(
    database: DatabaseLike = None,
    *,
    write_config: str | Path | bool = False,
    **options: Unpack[Options],
) -> Inspection:
    """The tables and links; with `target`, also their classes and the tree of the network.

    `write_config` saves what was found as a TOML file to edit: True puts it beside the database.
    """
    location, settings = locate(database, options)
    with open_database(location, options.get("memory_limit")) as opened:
        schema = Schema(opened, settings)
        doubtful = schema.doubtful_links()
        if write_config:
            beside = config_beside(location) if isinstance(location, Path) else Path("relnet.toml")
            file = beside if write_config is True else Path(write_config)
            config_draft.write_config(schema, settings, doubtful, file)
            logging.getLogger("relnet").info("Wrote %s.", file)
        return replace(_inspect(schema, settings), doubtful_links=tuple(doubtful))


def _inspect(schema: Schema, settings: Settings) -> Inspection:
    reasons = {name: schema.exclusion(name) for name in schema.database.tables}
    left_out = [LeftOut("table", name, reason) for name, reason in reasons.items() if reason]
    tables = [_table_view(schema, name) for name, reason in reasons.items() if not reason]
    links = [
        LinkView(
            **vars(link), upward=schema.counts(link).upward, downward=schema.counts(link).downward
        )
        for link in schema.links
        if not reasons[link.table] and not reasons[link.parent]
    ]
    if not settings.target:
        return Inspection(tables, links, {}, None, None, left_out)
    plan, left_out = make_plan(schema, settings)
    task = None
    if settings.label or settings.forecast:
        examples, label = labelled_examples(schema, plan, settings, None)
        task = TaskSummary.of(schema, plan, label, examples, left_out)
    classes = table_classes(schema, plan.target, schema.links)
    tree, cutoff = _node_view(plan, plan.root), str(plan.cutoff) if plan.cutoff else None
    time = task.time if task else plan.timing
    return Inspection(
        tables, links, classes, tree, task, left_out, cutoff, time, plan.undated_tables
    )


def _table_view(schema: Schema, name: str) -> TableView:
    kinds: dict[str, str] = {column.name: column.kind for column in schema.columns(name).values()}
    return TableView(name, schema.database.row_count(name), schema.key(name), kinds)


def _node_view(plan: Plan, node: Node) -> NodeView:
    inputs = [
        "(which row)" if c.kind == "identity" else c.name for c in plan.tables[node.table].columns
    ]
    children = [_node_view(plan, child) for child in node.children]
    cardinality = node.edge.cardinality if node.edge else None
    dated_by = list(map(str, node.edge.time_sources)) if node.edge else []
    return NodeView(node.path, node.table, cardinality, dated_by, inputs, children)


def _draw(node: NodeView, branch: str, trunk: str, above: str = "") -> list[str]:
    step = node.path.removeprefix(f"{above}/")
    more = len(node.inputs) - INPUTS_SHOWN
    inputs = listing(node.inputs[:INPUTS_SHOWN]) + (f" and {more} more" if more > 0 else "")
    inputs += f"  [dated by {', '.join(node.dated_by)}]" if node.dated_by else ""
    cardinality = f"{node.cardinality:<4}" if node.cardinality else ""
    lines = [f"{branch + cardinality + step:<43} {inputs}".rstrip()]
    for child in node.children:
        twig, below = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
        lines += _draw(child, trunk + twig, trunk + below, node.path)
    return lines
