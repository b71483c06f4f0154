"""What `inspect` returns, and how it is printed."""

from dataclasses import dataclass

from relnet.display import TextRepr, format_section
from relnet.errors import listing, option
from relnet.model.summary import TaskSummary, describe_left_out, describe_task, describe_time
from relnet.plan.tree import LeftOut
from relnet.schema.links import Cardinality
from relnet.sources.catalog import Link
from relnet.verbs.config_draft import link_line

# The drawing of the tree names this many inputs of a node, and counts the rest.
INPUTS_SHOWN = 6

# In the drawing, a node's branch and name are padded to this width.
BRANCH_WIDTH = 43

TABLE_CLASSES = ("S1", "S01", "Sn", "Su")


@dataclass(frozen=True)
class TableView:
    """A table, with the kind of each of its `columns` that is not a key."""

    name: str
    rows: int
    key: tuple[str, ...]
    columns: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class LinkView(Link):
    """A link, with its cardinality `upward` from a row of `table` to `parent`, and back."""

    upward: Cardinality
    downward: Cardinality


@dataclass(frozen=True)
class NodeView:
    """A node of the network's tree: a table, as one path from the target reaches it."""

    path: str
    table: str
    cardinality: Cardinality | None
    dated_by: list[str]
    inputs: list[str]
    children: list["NodeView"]


@dataclass(frozen=True, repr=False)
class Inspection(TextRepr):
    """How relnet reads a database, as `relnet.inspect` returns it. It prints as text.

    Attributes
    ----------
    tables : list of TableView
        Each table in use, with its `name`, `rows`, `key` and the kinds of its `columns`.
    links : list of LinkView
        Each link from a `table` to its `parent`, with its cardinality `upward` and `downward`.
    classes : dict of str to list of str
        By table, how the target reaches it: S1 (exactly one row), S01 (at most one), Sn (many)
        or Su (not directly). It is empty without a target.
    tree : NodeView or None
        The root of the network's tree, with its `inputs` and `children`. It needs a target.
    task : TaskSummary or None
        The kind of label, its classes and the number of examples. It needs a label or a forecast.
    left_out : list of LeftOut
        The tables, paths and columns that are not used, each with the reason.
    cutoff : str or None
        The column, as table.column, with the date at which each example is predicted.
    time : str
        What was chosen about time, in words.
    undated_tables : tuple of str
        The tables without dates, whose later rows no cutoff can hide.
    doubtful_links : tuple of Link
        Possible links, which are not used until the settings state them.

    Examples
    --------
    >>> inspection = relnet.inspect("musk1.db")
    >>> sorted(table.name for table in inspection.tables)
    ['conformation', 'molecule']
    """

    tables: list[TableView]
    links: list[LinkView]
    classes: dict[str, list[str]]
    tree: NodeView | None
    task: TaskSummary | None
    left_out: list[LeftOut]
    cutoff: str | None = None
    time: str = ""
    undated_tables: tuple[str, ...] = ()
    doubtful_links: tuple[Link, ...] = ()

    def __str__(self) -> str:
        sections = [_describe_tables(self.tables), _describe_links(self.links)]
        if self.doubtful_links:
            sections.append(_describe_doubtful_links(self.doubtful_links))
        if self.task:
            sections.append(describe_task(self.task))
        if self.tree:
            sections.append(describe_time(self.time, self.undated_tables))
            sections.append(_describe_classes(self.classes))
            sections.append("\n".join(_draw_tree(self.tree)))
            if not self.tree.children:
                sections.append(
                    f"{self.tree.table} has no usable links: only its own columns are inputs."
                )
        sections += describe_left_out(self.left_out, with_paths=True)
        if not self.tree:
            sections.append(
                f"Add {option('target', 'TABLE')} to see the classes and the network's tree."
            )
        return "\n\n".join(sections)


def _describe_tables(tables: list[TableView]) -> str:
    return format_section(
        "Tables", ", ".join(f"{table.name} ({table.rows:,} rows)" for table in tables)
    )


def _describe_links(links: list[LinkView]) -> str:
    if not links:
        return format_section("Links", "none")
    lines = ["up  down"]
    for link in links:
        remark = "" if link.declared else "  (inferred)"
        lines.append(f"{link.upward:<4}{link.downward:<4} {link}{remark}")
    return format_section("Links", "\n".join(lines))


def _describe_doubtful_links(links: tuple[Link, ...]) -> str:
    advice = format_section("Doubtful", "Not used. Paste those that are links into the TOML:")
    entries = [f"  {link_line(link)}" for link in links]
    return "\n".join([advice, "links = [", *entries, "]"])


def _describe_classes(classes_by_table: dict[str, list[str]]) -> str:
    lines = []
    for table_class in TABLE_CLASSES:
        tables = [table for table, classes in classes_by_table.items() if table_class in classes]
        if tables:
            lines.append(f"{table_class:<4}{', '.join(tables)}")
    return format_section("Classes", "\n".join(lines) or "no other tables")


def _draw_tree(
    node: NodeView, branch: str = "", indent: str = "", parent_path: str = ""
) -> list[str]:
    """Return a line for each node. `branch` starts this node's, and `indent` those below it."""
    cardinality = f"{node.cardinality:<4}" if node.cardinality else ""
    step = node.path.removeprefix(f"{parent_path}/")
    heading = branch + cardinality + step
    lines = [f"{heading:<{BRANCH_WIDTH}} {_describe_inputs(node)}".rstrip()]
    for child in node.children:
        if child is node.children[-1]:
            lines += _draw_tree(child, indent + "└─ ", indent + "   ", node.path)
        else:
            lines += _draw_tree(child, indent + "├─ ", indent + "│  ", node.path)
    return lines


def _describe_inputs(node: NodeView) -> str:
    text = listing(node.inputs[:INPUTS_SHOWN])
    if len(node.inputs) > INPUTS_SHOWN:
        text += f" and {len(node.inputs) - INPUTS_SHOWN} more"
    if node.dated_by:
        text += f"  [dated by {', '.join(node.dated_by)}]"
    return text
