"""Choose the moment of each example's prediction, or ask when the data leaves it open."""

import shlex
from collections.abc import Iterator

from relnet.errors import RelnetError, find_name, suggest
from relnet.plan.tree import Edge, Node
from relnet.schema import names
from relnet.schema.columns import state_column
from relnet.schema.links import chain_sql
from relnet.schema.schema import Schema
from relnet.schema.times import MOSTLY_FILLED, POS_INF_TIME, Times, TimeSource, timestamp_sql
from relnet.sources.sql import ROW, quote, quote_all

WITH_HISTORY = 0.1  # share of targets with an earlier linked row, from which a date is a cutoff
SAMPLED_TARGETS = 2000


def choose_cutoff(
    schema: Schema, times: Times, root: Node, wanted: str | None
) -> tuple[TimeSource | None, str]:
    """The cutoff, and the reason for it in words."""
    if wanted and wanted.casefold() == "none":
        return None, "no cutoff, as --time asks"
    if wanted:
        named = _named(schema, times, root.table, wanted)
        return named, f"cutoff {named}, as --time asks"
    dated = list(_first_dated(times, root, ()))
    own = times.column(root.table)
    if own and not dated:  # replies to a post say nothing of when it is judged, but may follow it
        dated = [
            (c.edge,)
            for c in root.children
            if c.edge and c.table == root.table and not c.edge.upward
        ]
    if not dated:
        return None, "no cutoff: no linked rows are dated"
    cutoff = TimeSource(root.table, own) if own else _latest_parent(schema, times, root.table)
    if cutoff is None:
        return None, f"no cutoff: {root.table} has no time column, so all linked rows are seen"

    is_beginning = names.names_a_beginning(cutoff.column.name)
    is_reliable = bool(times.reliable(cutoff.table, MOSTLY_FILLED))
    histories = [
        path
        for path in dated
        if any(edge.cardinality == "Sn" and edge.link.table != edge.link.parent for edge in path)
        # Those who signed up earlier are no history of a new customer's own.
        and not (is_beginning and any(edge.upward for edge in path))
    ]
    if (
        is_reliable
        and _share_with_history(schema, times, root.table, cutoff, histories) >= WITH_HISTORY
    ):
        return cutoff, f"cutoff {cutoff}, found because linked rows precede it"
    if is_beginning:
        return None, f"no cutoff: {cutoff} marks a beginning, so all linked rows are seen"
    tables = ", ".join(dict.fromkeys(path[-1].table for path in dated))
    cause = (
        f"Rows of {tables} hardly ever precede {cutoff}"
        if is_reliable
        else f"{cutoff} is often NULL"
    )
    choices = [column.name for column in times.dates(root.table)] or [str(cutoff)]
    raise RelnetError(
        f"{cause}, so it is not clear when a prediction is made. Choose one:\n"
        + "".join(
            f"  --time {shlex.quote(c)}: at that moment, from earlier rows only\n" for c in choices
        )
        + "  --time none: from all linked rows, whatever their dates"
    )


def _named(schema: Schema, times: Times, target: str, wanted: str) -> TimeSource:
    """A column of the target, or parent.column."""
    if name := find_name(wanted.removeprefix(f"{target}."), schema.database.tables[target].types):
        dates = [column for column in times.dates(target) if column.name == name]
        return TimeSource(
            target, dates[0] if dates else state_column(schema.database, target, name, "date")
        )
    parents = {str(clock): clock for clock in times.inherited(target)}
    if name := find_name(wanted, parents):
        return parents[name]
    choices = [*(column.name for column in times.dates(target)), *parents, "none"]
    raise RelnetError(f"--time: {target} has no date '{wanted}'. {suggest(wanted, choices)}")


def _first_dated(times: Times, node: Node, path: tuple[Edge, ...]) -> Iterator[tuple[Edge, ...]]:
    """The paths to the first dated rows that could follow the target, self-links aside."""
    for child in node.children:
        edge = child.edge
        if edge and edge.link.table != edge.link.parent:
            is_ancestor = all(step.upward for step in (*path, edge))
            if not is_ancestor and (times.reliable if edge.upward else times.column)(child.table):
                yield (*path, edge)
            else:
                yield from _first_dated(times, child, (*path, edge))


def _latest_parent(schema: Schema, times: Times, target: str) -> TimeSource | None:
    """An item takes its order's date, not its product's."""
    database, means = schema.database, {}
    for clock in times.inherited(target):
        joins, moment = timestamp_sql(database, (clock,), "t")
        mean, share = database.row(
            f"""SELECT avg(moment), count(moment) / count(*)
                FROM (SELECT nullif({moment}, {POS_INF_TIME}) AS moment FROM {quote(target)} t {joins})"""
        )
        if mean is not None and share > MOSTLY_FILLED:
            means[clock] = mean
    return max(means, key=lambda clock: means[clock], default=None)


def _share_with_history(
    schema: Schema, times: Times, target: str, cutoff: TimeSource, paths: list[tuple[Edge, ...]]
) -> float:
    database, key = schema.database, schema.key(target)
    joins, moment = timestamp_sql(database, (cutoff,), "t", as_seen=False)
    database.workspace.execute(
        f"""CREATE OR REPLACE TABLE "#sample" AS
            SELECT t.*, {moment} AS "#cutoff" FROM {quote(target)} t {joins}
            ORDER BY hash({quote_all(key, "t") or moment}) LIMIT {SAMPLED_TARGETS}"""
    )
    sampled, found = min(database.row_count(target), SAMPLED_TARGETS), set()
    for path in paths:
        table = path[-1].table
        chain, last = chain_sql(database, [(edge.link, edge.upward) for edge in path], "t")
        _, moment = timestamp_sql(database, times.time_sources(table), last)
        found |= {
            *database.rows(
                f'SELECT DISTINCT t.{ROW} FROM "#sample" t {chain} WHERE {moment} < t."#cutoff"'
            )
        }
        if len(found) >= WITH_HISTORY * sampled:
            break
    return len(found) / max(sampled, 1)
