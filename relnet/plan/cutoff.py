"""Choose the time of each example's prediction, or ask when the data leaves it open."""

from collections.abc import Iterator

from relnet.errors import RelnetError, find_name, option, suggest
from relnet.plan.tree import Edge, Node
from relnet.schema import names
from relnet.schema.columns import state_column
from relnet.schema.links import chain_sql
from relnet.schema.schema import Schema
from relnet.schema.times import MOSTLY_FILLED, POS_INF_TIME, Times, TimeSource, timestamp_sql
from relnet.sources.sql import ROW, literal, quote, quote_all

# A date is a cutoff if at least this share of the target's rows have an earlier linked row.
MIN_SHARE_WITH_HISTORY = 0.1
# That share is measured on this many rows.
SAMPLED_TARGETS = 2000

# A path is given by its edges, starting from the target.
_Path = tuple[Edge, ...]


def choose_cutoff(
    schema: Schema, times: Times, root: Node, wanted: str | None
) -> tuple[TimeSource | None, str]:
    """Return the cutoff, if there is one, and the reason for the choice in words.

    `wanted` is the user's `time` option. The reason is stored in the model, so it names no flag.
    """
    if not wanted:
        return _infer_cutoff(schema, times, root)
    if wanted.casefold() == "none":
        return None, "no cutoff, as asked"
    cutoff = _resolve_cutoff(schema, times, root.table, wanted)
    return cutoff, f"cutoff {cutoff}, as asked"


def _resolve_cutoff(schema: Schema, times: Times, target: str, wanted: str) -> TimeSource:
    """Return the date that `wanted` names, which is a column of the target or parent.column."""
    target_columns = schema.database.tables[target].types
    if name := find_name(wanted.removeprefix(f"{target}."), target_columns):
        for column in times.dates(target):
            if column.name == name:
                return TimeSource(target, column)
        return TimeSource(target, state_column(schema.database, target, name, "date"))

    inherited = {
        str(date): date
        for source in times.inherited(target)
        for date in (TimeSource(source.table, source.column, source.links), times.start(source))
    }
    if name := find_name(wanted, inherited):
        return inherited[name]
    choices = [*(column.name for column in times.dates(target)), *inherited, "none"]
    hint = suggest(wanted, choices)
    raise RelnetError(f"{option('time')}: {target} has no date '{wanted}'. {hint}")


def _infer_cutoff(schema: Schema, times: Times, root: Node) -> tuple[TimeSource | None, str]:
    """Take the target's date as the cutoff if linked rows precede it, and ask if it is unclear."""
    target = root.table
    dated_paths = list(_paths_to_dated_rows(times, root, ()))
    time_column = times.column(target)
    if time_column and not dated_paths:
        # Replies to a post say nothing of when it is judged, but may follow it.
        dated_paths = _paths_down_self_links(root)
    if not dated_paths:
        return _cutoff_without_history(times, target)

    if time_column:
        cutoff: TimeSource | None = TimeSource(target, time_column)
    else:
        cutoff = _latest_inherited_date(schema, times, target)
    if cutoff is None:
        return None, f"no cutoff: {target} has no time column, so all linked rows are seen"
    # What is predicted of a period is predicted before it.
    cutoff = times.start(cutoff)

    is_beginning = names.names_a_beginning(cutoff.column.name)
    if times.filled_share(cutoff.table, cutoff.column) > MOSTLY_FILLED:
        histories = [path for path in dated_paths if _is_history(path, is_beginning)]
        if _is_preceded_by_history(schema, times, target, cutoff, histories):
            return cutoff, f"cutoff {cutoff}, found because linked rows precede it"
        dated_tables = dict.fromkeys(path[-1].table for path in dated_paths)
        doubt = f"Rows of {', '.join(dated_tables)} hardly ever precede {cutoff}"
    else:
        doubt = f"{cutoff} is often NULL"
    if is_beginning:
        return None, f"no cutoff: {cutoff} marks a beginning, so all linked rows are seen"
    choices = [column.name for column in times.dates(target)] or [str(cutoff)]
    raise RelnetError(_question(doubt, choices))


def _cutoff_without_history(times: Times, target: str) -> tuple[TimeSource | None, str]:
    """Take the date of an event, such as a flight, as its cutoff although no linked row is dated.

    New events come later than the known ones, so the model must be tested on later ones too. And
    the row's other dates, such as an arrival, may not have come when it is predicted.
    """
    time_source = times.reliable(target, MOSTLY_FILLED)
    if time_source is None or names.names_a_beginning(time_source.column.name):
        return None, "no cutoff: no linked rows are dated"
    cutoff = times.start(time_source)
    return cutoff, f"cutoff {cutoff}, found because it dates the rows of {target}"


def _question(doubt: str, dates: list[str]) -> str:
    lines = [f"{doubt}, so it is not clear when a prediction is made. Choose one:"]
    for date in dates:
        lines.append(f"  {option('time', date)}: at that time, from earlier rows only")
    lines.append(f"  {option('time', 'none')}: from all linked rows, whatever their dates")
    return "\n".join(lines)


def _is_self_link(edge: Edge) -> bool:
    return edge.link.table == edge.link.parent


def _paths_to_dated_rows(times: Times, node: Node, path: _Path) -> Iterator[_Path]:
    """Yield the paths to the first dated rows that could follow the target, self-links aside."""
    for child in node.children:
        edge = child.edge
        if edge is None or _is_self_link(edge):
            continue
        child_path = (*path, edge)
        is_ancestor = all(step.upward for step in child_path)
        if not is_ancestor and _reaches_dated_rows(times, edge):
            yield child_path
        else:
            yield from _paths_to_dated_rows(times, child, child_path)


def _reaches_dated_rows(times: Times, edge: Edge) -> bool:
    if edge.upward:
        return times.reliable(edge.table) is not None
    return bool(times.column(edge.table) or times.audit_stamp(edge.link))


def _paths_down_self_links(root: Node) -> list[_Path]:
    edges = [child.edge for child in root.children if child.edge]
    return [(edge,) for edge in edges if _is_self_link(edge) and not edge.upward]


def _is_history(path: _Path, cutoff_is_beginning: bool) -> bool:
    """Tell whether a path leads to a set of rows that could be the past of the target's row."""
    # Those who signed up earlier are no history of a new customer's own.
    if cutoff_is_beginning and any(edge.upward for edge in path):
        return False
    return any(edge.cardinality == "Sn" and not _is_self_link(edge) for edge in path)


def _latest_inherited_date(schema: Schema, times: Times, target: str) -> TimeSource | None:
    """Return the parent's date that is latest on average, among those that most rows have.

    An item takes its order's date, not its product's.
    """
    mean_timestamps = {}
    for time_source in times.inherited(target):
        joins, timestamp = timestamp_sql(schema.database, (time_source,), "t")
        mean_timestamp, filled_share = schema.database.row(
            f"""SELECT avg(ts), count(ts) / count(*)
                FROM (SELECT nullif({timestamp}, {POS_INF_TIME}) AS ts
                      FROM {quote(target)} t {joins})"""
        )
        if mean_timestamp is not None and filled_share > MOSTLY_FILLED:
            mean_timestamps[time_source] = mean_timestamp
    return max(mean_timestamps, key=lambda source: mean_timestamps[source], default=None)


def _is_preceded_by_history(
    schema: Schema, times: Times, target: str, cutoff: TimeSource, paths: list[_Path]
) -> bool:
    """Tell whether enough sampled rows of the target have a linked row before their cutoff."""
    if not paths:
        return False
    database = schema.database
    # Only the row numbers are drawn here, or the query for each path would sort the target anew.
    sampled_rows = _sample_rows(schema, target, cutoff)
    cutoff_joins, cutoff_timestamp = timestamp_sql(database, (cutoff,), "t", as_seen=False)
    sample = f"""SELECT t.*, {cutoff_timestamp} AS "#cutoff" FROM {quote(target)} t {cutoff_joins}
                 WHERE t.{ROW} IN (SELECT unnest({literal(str(sampled_rows))}::INTEGER[]))"""
    rows_with_history = set()
    for path in paths:
        joins, last_alias = chain_sql(database, [(edge.link, edge.upward) for edge in path], "t")
        last = path[-1]
        time_sources = times.time_sources(last.table, apart_from=None if last.upward else last.link)
        time_joins, timestamp = timestamp_sql(database, time_sources, last_alias)
        query = f"""SELECT DISTINCT t.{ROW} FROM ({sample}) t {joins} {time_joins}
                    WHERE {timestamp} < t."#cutoff" """
        rows_with_history.update(database.rows(query))
        if len(rows_with_history) / len(sampled_rows) >= MIN_SHARE_WITH_HISTORY:
            return True
    return False


def _sample_rows(schema: Schema, target: str, cutoff: TimeSource) -> list[int]:
    """Sample the target's row numbers by the hash of its key, or of its cutoff if it has none."""
    joins, timestamp = timestamp_sql(schema.database, (cutoff,), "t", as_seen=False)
    hashed = quote_all(schema.key(target), "t") or timestamp
    rows = schema.database.rows(
        f"""SELECT t.{ROW} FROM {quote(target)} t {joins}
            ORDER BY hash({hashed}) LIMIT {SAMPLED_TARGETS}"""
    )
    return [row for (row,) in rows]
