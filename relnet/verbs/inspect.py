"""Show how relnet reads a database, without training anything."""

import logging
from dataclasses import replace
from pathlib import Path

from relnet.errors import RelnetError
from relnet.features.training_examples import labelled_examples
from relnet.model.architectures import architecture_for
from relnet.model.summary import TaskSummary
from relnet.plan.classes import table_classes
from relnet.plan.planner import left_unread, make_plan
from relnet.plan.tables import ROW_NUMBERS
from relnet.plan.tree import LeftOut, Node, Plan
from relnet.schema.columns import SET_KINDS
from relnet.schema.schema import Schema
from relnet.settings import Settings, config_beside
from relnet.sources.catalog import Link
from relnet.sources.database import open_database
from relnet.sources.locate import Location
from relnet.verbs.config_draft import write_config
from relnet.verbs.inspection import Inspection, LinkView, NodeView, TableView
from relnet.verbs.job import locate
from relnet.verbs.options import Options, public_verb

log = logging.getLogger("relnet")


@public_verb
def inspect(options: Options) -> Inspection:
    """Show a database's tables and links, and with `target` the tree that the network will have.

    It takes the settings that `relnet.fit` takes, and trains nothing.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Inspection
        What relnet found, and what it left out. It prints as text.

    Examples
    --------
    With the database that `relnet.demo("musk1")` writes:

    >>> inspection = relnet.inspect("musk1.db", target="molecule", label="is_musk")
    >>> inspection.task.kind
    'binary'
    """
    location, settings = locate(options.database, options.task_keywords)
    with open_database(location, options.memory_limit) as database:
        schema = Schema(database, settings)
        doubtful_links = schema.doubtful_links()
        # A fault stops the task only if its plan meets it.
        faults = _faults(schema) if settings.target else {}
        if options.write_config:
            file = _config_file(location, options.write_config)
            write_config(schema, settings, doubtful_links, file, skipped=set(faults))
            log.info("Wrote %s.", file)
        inspection = _inspect_schema(schema, doubtful_links, faults)
        if settings.target:
            inspection = _with_plan(inspection, schema, settings)
        left_out = [
            replace(item, reason=f"{item.reason}. {faults[item.name]}")
            if item.what == "table" and item.name in faults
            else item
            for item in inspection.left_out
        ]
        return replace(inspection, left_out=left_out)


def _faults(schema: Schema) -> dict[str, str]:
    """Return why a table cannot be read, for each table that cannot."""
    faults = {}
    for name in schema.database.tables:
        try:
            if not schema.exclusion(name):
                schema.columns(name)
        except RelnetError as error:
            faults[name] = str(error)
    return faults


def _config_file(location: Location, wanted: bool | str | Path) -> Path:
    if not isinstance(wanted, bool):
        return Path(wanted)
    if isinstance(location, Path):
        return config_beside(location)
    return Path("relnet.toml")


def _inspect_schema(
    schema: Schema, doubtful_links: list[Link], faults: dict[str, str]
) -> Inspection:
    """Return what can be told without a target: the tables and their links."""
    tables = []
    left_out = []
    for name in schema.database.tables:
        reason = schema.exclusion(name)
        if reason:
            left_out.append(LeftOut("table", name, reason))
        elif name not in faults:
            tables.append(_table_view(schema, name))

    left_out += [
        LeftOut("column", f"{table}.{column}", ROW_NUMBERS)
        for table, column in sorted(schema.row_numbers)
    ]
    in_use = {table.name for table in tables}
    links = [
        _link_view(schema, link)
        for link in schema.links
        if link.table in in_use and link.parent in in_use
    ]
    return Inspection(
        tables,
        links,
        classes={},
        tree=None,
        task=None,
        left_out=left_out + left_unread(schema.database),
        doubtful_links=tuple(doubtful_links),
    )


def _with_plan(inspection: Inspection, schema: Schema, settings: Settings) -> Inspection:
    """Add what follows from the target, and from the label if there is one."""
    plan, left_out = make_plan(schema, settings, architecture_for(settings))
    summary = None
    if settings.label or settings.forecast:
        examples, task = labelled_examples(schema, plan, settings, None)
        summary = TaskSummary.of(schema, plan, task, examples, left_out)
        left_out = list(summary.left_out)
    return replace(
        inspection,
        classes=table_classes(schema, plan.target, schema.links),
        tree=_node_view(plan, plan.root),
        task=summary,
        left_out=left_out,
        cutoff=str(plan.cutoff) if plan.cutoff else None,
        time=summary.time if summary else plan.timing,
        undated_tables=plan.undated_tables,
    )


def _table_view(schema: Schema, name: str) -> TableView:
    kinds: dict[str, str] = {column.name: column.kind for column in schema.columns(name).values()}
    return TableView(name, schema.database.row_count(name), schema.key(name), kinds)


def _link_view(schema: Schema, link: Link) -> LinkView:
    counts = schema.counts(link)
    return LinkView(**vars(link), upward=counts.upward, downward=counts.downward)


def _node_view(plan: Plan, node: Node) -> NodeView:
    column_names = set(node.column_names)
    # A column of texts or lists is an input through the set below the node.
    inputs = [
        "(which row)" if column.kind == "identity" else column.name
        for column in plan.tables[node.table].columns
        if column.name in column_names or column.kind in SET_KINDS
    ]
    children = [_node_view(plan, child) for child in node.children]
    if node.edge is None:
        return NodeView(node.path, node.table, None, [], inputs, children)
    dated_by = [str(time_source) for time_source in node.edge.time_sources]
    return NodeView(node.path, node.table, node.edge.cardinality, dated_by, inputs, children)
