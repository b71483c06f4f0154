"""A forecast's examples: each target row at many past cutoffs, labelled by what came next.

A window runs from a cutoff for the length of the horizon. An event is a row of the table that the
forecast aggregates. All times are in microseconds.
"""

from typing import NamedTuple

from relnet.errors import RelnetError, option
from relnet.features.expression import blamed_on, one_expression, typed_rows, with_zero_sums
from relnet.plan.tree import Forecast, Plan
from relnet.schema.links import chain_sql
from relnet.schema.schema import Schema
from relnet.schema.span import Span, data_span
from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.schema.values import DAY
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

# Windows overlap where that is what it takes to get about this many cutoffs.
FEWEST_CUTOFFS = 8
MOST_CUTOFFS = 400
# Older cutoffs are dropped to stay within this, unless the fewest cutoffs already give more.
MOST_EXAMPLES = 500_000
HOUR = DAY // 24


class _Cutoffs(NamedTuple):
    """Evenly spaced cutoffs, `stride` apart. `last` is the latest whose window has closed."""

    first: int
    last: int
    stride: int


def end_of_data(database: Database, forecast: Forecast) -> int:
    """Return the time at which the events end, rounded up to the unit of the training cutoffs."""
    unit = _cutoff_unit(forecast)
    return _ceil_div(_event_span(database, forecast).end, unit) * unit


def label_windows(schema: Schema, plan: Plan, chosen: str) -> str:
    """Return SQL that repeats each row of the table `chosen` with each `cutoff` and its `label`.

    `last_label` is the same aggregate over the horizon before the cutoff. `chosen` must have the
    column `target_row`. The SQL reads scratch tables that are made here.
    """
    database = schema.database
    forecast = plan.forecast
    assert forecast is not None
    cutoffs = _choose_cutoffs(database, forecast, database.row_count(chosen))
    _create_events(database, plan.target, forecast)
    horizon = forecast.horizon
    earlier = _Cutoffs(cutoffs.first - horizon, cutoffs.last - horizon, cutoffs.stride)
    if horizon % cutoffs.stride == 0:
        # Each window before a cutoff is the window after another, so one table holds both.
        last_outcomes = "#outcomes"
        labelled = cutoffs._replace(first=earlier.first)
    else:
        last_outcomes = "#last outcomes"
        labelled = cutoffs
        _create_outcomes(schema, forecast, earlier, last_outcomes)
    if_empty = _create_outcomes(schema, forecast, labelled, "#outcomes")
    # A window in which nothing at all was recorded is a gap in the data, and gives no examples.
    return f"""(
        SELECT chosen.* EXCLUDE ({ROW}), cutoff,
               if(coming."#target" IS NULL, ({if_empty}), coming.label) AS label,
               if(past."#target" IS NULL, ({if_empty}), past.label) AS last_label
        FROM {quote(chosen)} chosen
        JOIN ({_beginnings_sql(database, plan, forecast)}) USING (target_row)
        JOIN (SELECT DISTINCT "#cutoff" AS cutoff FROM "#outcomes"
              WHERE "#cutoff" >= {cutoffs.first}) ON beginning < cutoff
        LEFT JOIN "#outcomes" coming ON coming."#target" = target_row AND coming."#cutoff" = cutoff
        LEFT JOIN {quote(last_outcomes)} past
            ON past."#target" = target_row AND past."#cutoff" = cutoff - {horizon}
        ORDER BY chosen.{ROW}, cutoff)"""


def _create_events(database: Database, target: str, forecast: Forecast) -> None:
    """Create the table "#events", which pairs each target row with its events and their times."""
    path_joins, alias = chain_sql(database, forecast.steps, "t")
    time_joins, timestamp = timestamp_sql(database, forecast.time_sources, alias, as_seen=False)
    # A path that goes through a parent can reach the same event twice.
    distinct = "DISTINCT" if _has_upward_step(forecast) else ""
    database.create_table(
        "#events",
        f"""(SELECT {distinct} t.{ROW} AS target_row, {alias}.{ROW} AS event,
                    {timestamp} AS row_time
             FROM {quote(target)} t {path_joins} {time_joins})""",
    )


def _create_outcomes(schema: Schema, forecast: Forecast, cutoffs: _Cutoffs, name: str) -> str:
    """Create the table `name`, with the label of every window that has an event.

    Return a query for the label of a window that has none.
    """
    database = schema.database
    table = forecast.table
    # The aggregate may name any column, including one that is no input.
    database.load(table, database.tables[table].types)
    typed = typed_rows(database, table, list(schema.columns(table).values()), forecast.expression)
    rows = f"{typed} AS {quote(table)}"

    fix = f"Write one SQL aggregate over the columns of {table}, such as count(*) > 0."
    with blamed_on("forecast", fix):
        aggregate = with_zero_sums(database, one_expression(database, forecast.expression))
        empty_window_label = f"SELECT {aggregate} FROM {rows} WHERE false"
        if len(database.rows(empty_window_label)) != 1:
            raise RelnetError(
                f"{option('forecast')} {forecast.expression} is not an aggregate. {fix}"
            )
        database.create_table(
            name,
            f"""(SELECT "#target", "#cutoff", {aggregate} AS label
                 FROM {rows}
                 JOIN ({_event_windows_sql(cutoffs, forecast.horizon)}) ON "#event" = {ROW}
                 GROUP BY "#target", "#cutoff")""",
        )
    return empty_window_label


def _event_windows_sql(cutoffs: _Cutoffs, horizon: int) -> str:
    """Return SQL that lists each event once for every window that it falls in.

    Its column names start with # so that they cannot clash with those in the user's aggregate.
    """
    stride = cutoffs.stride
    # SQL's remainder is negative before the last cutoff, so it is brought into [0, stride).
    since_latest_cutoff = f"((row_time - {cutoffs.last}) % {stride} + {stride}) % {stride}"
    windows_per_event = _ceil_div(horizon, stride)
    return f"""SELECT event AS "#event", target_row AS "#target",
                      row_time - {since_latest_cutoff} - strides_back * {stride} AS "#cutoff"
               FROM "#events", range({windows_per_event}) t(strides_back)
               WHERE row_time < "#cutoff" + {horizon} AND row_time < {POS_INF_TIME}
                 AND "#cutoff" BETWEEN {cutoffs.first} AND {cutoffs.last}"""


def _beginnings_sql(database: Database, plan: Plan, forecast: Forecast) -> str:
    """Return SQL for the time from which each target row exists.

    That is the earliest of its date and the dates of the rows that are linked to it.
    """
    queries = []
    # Events that are reached through a parent may be older than the target row itself, so they
    # count only if the target has no date.
    if forecast.beginning is None or not _has_upward_step(forecast):
        queries.append('SELECT target_row, row_time FROM "#events"')
    for child in plan.root.children:
        edge = child.edge
        if edge is None or edge.upward or not edge.is_ordered:
            continue
        steps = ((edge.link, False),)
        if steps != forecast.steps:
            queries.append(_row_times_sql(database, plan.target, steps, edge.time_sources))
    if forecast.beginning is not None:
        queries.append(_row_times_sql(database, plan.target, (), (forecast.beginning,)))
    return f"""SELECT target_row, min(row_time) AS beginning
               FROM ({" UNION ALL ".join(queries)}) GROUP BY target_row"""


def _row_times_sql(
    database: Database,
    target: str,
    steps: tuple[tuple[Link, bool], ...],
    time_sources: tuple[TimeSource, ...],
) -> str:
    """Return SQL for the times of the rows that `steps` lead to from each target row."""
    path_joins, alias = chain_sql(database, steps, "t")
    time_joins, timestamp = timestamp_sql(database, time_sources, alias, as_seen=False)
    return f"""SELECT t.{ROW} AS target_row, {timestamp} AS row_time
               FROM {quote(target)} t {path_joins} {time_joins}"""


def _choose_cutoffs(database: Database, forecast: Forecast, n_targets: int) -> _Cutoffs:
    """Space the cutoffs back from the latest one whose window has closed."""
    span = _event_span(database, forecast)
    unit = _cutoff_unit(forecast)
    last = span.end // unit * unit - forecast.horizon
    history = last - span.start
    if history <= forecast.horizon:
        raise RelnetError(
            f"{forecast.table} covers {(span.end - span.start) / DAY:,.0f} days, and the horizon "
            f"is {forecast.horizon / DAY:,g}. Learning and validating take a history of more than "
            f"two horizons. Shorten {option('horizon')}."
        )
    # Windows overlap only where the history is too short for enough separate ones.
    cutoffs_per_horizon = _ceil_div(FEWEST_CUTOFFS * forecast.horizon, history)
    stride = _ceil_div(forecast.horizon, cutoffs_per_horizon * unit) * unit

    n_affordable = max(MOST_EXAMPLES // max(n_targets, 1), FEWEST_CUTOFFS)
    n_cutoffs = min(n_affordable, MOST_CUTOFFS, _ceil_div(history, stride))
    return _Cutoffs(first=last - (n_cutoffs - 1) * stride, last=last, stride=stride)


def _event_span(database: Database, forecast: Forecast) -> Span:
    span = data_span(database, forecast.table, forecast.time_sources)
    if span is None:
        raise RelnetError(
            f"{forecast.table} has no dated rows to forecast from. Check the database."
        )
    return span


def _cutoff_unit(forecast: Forecast) -> int:
    """Return what cutoffs are multiples of: a day if the horizon is whole days, or else an hour."""
    return DAY if forecast.horizon % DAY == 0 else HOUR


def _has_upward_step(forecast: Forecast) -> bool:
    return any(upward for _, upward in forecast.steps)


def _ceil_div(dividend: int, divisor: int) -> int:
    """Divide and round up, in integers, because a float cannot hold every timestamp."""
    return (dividend + divisor - 1) // divisor
