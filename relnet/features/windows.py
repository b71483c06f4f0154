"""A forecast's examples: each target row at many past cutoffs, labelled by what came next."""

import time

import numpy as np

from relnet.errors import RelnetError
from relnet.features.expression import blamed_on, one_expression, typed_rows, with_zero_sums
from relnet.plan.tree import Forecast, Plan
from relnet.schema.links import chain_sql
from relnet.schema.schema import Schema
from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.schema.values import DAY
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

FEWEST_CUTOFFS, MOST_CUTOFFS = 8, 400
MOST_EXAMPLES = 500_000  # unless the fewest cutoffs already give more
HOUR, YEAR_2200 = DAY // 24, 84_006 * DAY


def data_span(
    database: Database, table: str, time_sources: tuple[TimeSource, ...]
) -> tuple[int, int] | None:
    """The first moment of a table's rows, and the one just after its last."""
    joins, moment = timestamp_sql(database, time_sources, "t")
    now = int(time.time() * 1e6)
    # A few rows far out, or dated after today, are typing errors and plans: not where data ends.
    first, last = database.row(
        f"""WITH dated AS (FROM (SELECT {moment} AS moment FROM {quote(table)} t {joins})
                           WHERE moment < {POS_INF_TIME}),
                 past AS (FROM dated WHERE moment < {now + DAY}
                          OR moment < {YEAR_2200} AND (SELECT median(moment) FROM dated) > {now}),
                 bulk AS (SELECT quantile_disc(moment, [0.01, 0.99]) AS ends FROM past)
            SELECT min(moment), max(moment) FILTER (moment <= ends[2] + (ends[2] - ends[1]) // 2)
            FROM past, bulk"""
    )
    return None if first is None else (first, last + 1)


def end_of_data(database: Database, forecast: Forecast) -> int:
    """Rounded up to the day or the hour, as the cutoffs of the examples were."""
    span, unit = _span(database, forecast), _unit(forecast)
    return -(-span[1] // unit) * unit


def label_windows(schema: Schema, plan: Plan, chosen: str) -> str:
    """SQL for the rows of `chosen` (which has target_row), each with a cutoff and a label."""
    database, forecast = schema.database, plan.forecast
    assert forecast is not None
    last, stride, count = _cutoffs(database, forecast, database.row_count(chosen))
    chain, over = chain_sql(database, forecast.steps, "t")
    joins, moment = timestamp_sql(database, forecast.time_sources, over, as_seen=False)
    reaches_twice = "DISTINCT" if any(upward for _, upward in forecast.steps) else ""
    database.create_table(
        "#events",
        f"""(SELECT {reaches_twice} t.{ROW} AS target_row, {over}.{ROW} AS event, {moment} AS moment
             FROM {quote(plan.target)} t {chain} {joins})""",
    )
    schema.database.load(forecast.table, database.tables[forecast.table].types)
    rows = typed_rows(
        database, forecast.table, list(schema.columns(forecast.table).values()), forecast.expression
    )
    rows += f" AS {quote(forecast.table)}"
    fix = f"Write one SQL aggregate over the columns of {forecast.table}, such as count(*) > 0."
    with blamed_on("--forecast", fix):
        aggregate = with_zero_sums(database, one_expression(forecast.expression))
        of_no_rows = f"SELECT {aggregate} FROM {rows} WHERE false"
        if len(database.rows(of_no_rows)) != 1:
            raise RelnetError(f"--forecast {forecast.expression} is not an aggregate. {fix}")
        database.create_table(
            "#outcomes",
            f"""(SELECT "#target", "#cutoff", {aggregate} AS label
                 FROM {rows} JOIN (
                     SELECT event AS "#event", target_row AS "#target",
                            moment - ((moment - {last}) % {stride} + {stride}) % {stride}
                                - back * {stride} AS "#cutoff"
                     FROM "#events", range({-(-forecast.horizon // stride)}) t(back)
                     WHERE moment < "#cutoff" + {forecast.horizon} AND moment < {POS_INF_TIME}
                       AND "#cutoff" BETWEEN {last - (count - 1) * stride} AND {last}
                 ) ON "#event" = {ROW} GROUP BY "#target", "#cutoff")""",
        )
    # A window in which nothing at all was recorded is a gap in the data, and gives no examples.
    return f"""(
        SELECT chosen.* EXCLUDE ({ROW}), cutoff,
               CASE WHEN "#target" IS NULL THEN ({of_no_rows}) ELSE label END AS label
        FROM {quote(chosen)} chosen
        JOIN ({_beginnings(database, plan, forecast)}) USING (target_row)
        JOIN (SELECT DISTINCT "#cutoff" AS cutoff FROM "#outcomes") ON beginning < cutoff
        LEFT JOIN "#outcomes" ON "#target" = target_row AND "#cutoff" = cutoff
        ORDER BY chosen.{ROW}, cutoff)"""


def _beginnings(database: Database, plan: Plan, forecast: Forecast) -> str:
    """A target row exists from its own date, or from the first dated row that is linked to it."""
    # A parent's rows may be older than the target row itself.
    are_its_own = not (forecast.beginning and any(upward for _, upward in forecast.steps))
    signs = [f'SELECT target_row, moment FROM "#events" WHERE {are_its_own}']
    edges = [child.edge for child in plan.root.children if child.edge and not child.edge.upward]
    others = [e for e in edges if e.is_ordered and ((e.link, False),) != forecast.steps]
    for steps, time_sources in [(((e.link, False),), e.time_sources) for e in others] + [
        ((), (c,)) for c in [forecast.beginning] if c
    ]:
        chain, last = chain_sql(database, steps, "t")
        joins, moment = timestamp_sql(database, time_sources, last, as_seen=False)
        signs.append(f"SELECT t.{ROW}, {moment} FROM {quote(plan.target)} t {chain} {joins}")
    return (
        f"SELECT target_row, min(moment) AS beginning FROM ({' UNION ALL '.join(signs)}) GROUP BY 1"
    )


def _cutoffs(database: Database, forecast: Forecast, targets: int) -> tuple[int, int, int]:
    """The last cutoff whose window has closed, the time between two cutoffs, and their number."""
    (first, end), unit = _span(database, forecast), _unit(forecast)
    last = end // unit * unit - forecast.horizon
    if last - first <= forecast.horizon:
        raise RelnetError(
            f"{forecast.table} covers {(end - first) / DAY:,.0f} days, and the horizon is "
            f"{forecast.horizon / DAY:,g}. Learning and validating take a history of more than "
            "two horizons. Shorten --horizon."
        )
    # Windows overlap only where the history is too short for enough separate ones.
    parts = -(-FEWEST_CUTOFFS * forecast.horizon // (last - first))
    stride = -(-forecast.horizon // parts // unit) * unit
    most = np.clip(MOST_EXAMPLES // max(targets, 1), FEWEST_CUTOFFS, MOST_CUTOFFS)
    return last, stride, min(int(most), (last - first - 1) // stride + 1)


def _span(database: Database, forecast: Forecast) -> tuple[int, int]:
    if not (span := data_span(database, forecast.table, forecast.time_sources)):
        raise RelnetError(
            f"{forecast.table} has no dated rows to forecast from. Check the database."
        )
    return span


def _unit(forecast: Forecast) -> int:
    return HOUR if forecast.horizon % DAY else DAY
