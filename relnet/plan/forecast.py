"""What a forecast asks: which rows its aggregate runs over, and for how long."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from relnet.errors import RelnetError, find_name, option, verb
from relnet.plan.paths import Step, step_name
from relnet.plan.tree import Forecast
from relnet.plan.unread_dates import check_table_is_read
from relnet.schema import values
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import Settings
from relnet.sources.catalog import Link

# The rows of a forecast lie at most this many links from the target.
MAX_HOPS = 5
MICROSECONDS_PER_UNIT = {"h": values.DAY // 24, "d": values.DAY, "w": 7 * values.DAY}

_HORIZON = re.compile(r"\s*0*(?P<count>[1-9]\d{0,4})\s*(?P<unit>h|d|w)(?:ours?|ays?|eeks?)?\s*")


@dataclass(frozen=True)
class _Route:
    """A way from the target towards the rows that a forecast runs over."""

    name: str
    tables: tuple[str, ...]
    steps: tuple[Step, ...] = ()

    @property
    def cost(self) -> tuple[int, int]:
        """Order routes by their hops upward, and then by all their hops."""
        upward_steps = [step for step in self.steps if step.upward]
        return len(upward_steps), len(self.steps)

    @property
    def goes_down(self) -> bool:
        return any(not step.upward for step in self.steps)


def plan_forecast(
    schema: Schema, times: Times, links: list[Link], settings: Settings
) -> tuple[Forecast, str]:
    """Return the forecast that the settings ask for, and the name of the path to its rows."""
    if not (settings.forecast and settings.over and settings.horizon) or settings.label:
        raise RelnetError(
            f"A forecast takes {option('forecast')}, {option('over')} and {option('horizon')}, "
            f"and no {option('label')}. For example: {option('forecast', 'count(*) = 0')} "
            f"{option('over', 'orders')} {option('horizon', '30d')}"
        )
    if settings.time:
        raise RelnetError(f"A forecast makes its own cutoffs. Drop {option('time')}.")
    horizon = _parse_horizon(settings.horizon)
    target = schema.database.table(str(settings.target)).name
    route = _best_route(schema, links, target, settings.over)
    table = route.tables[-1]
    # Rows further away are told apart by the dated rows that lie between them and the target.
    owner = route.steps[0].link if len(route.steps) == 1 else None
    time_sources = times.time_sources(table, owner=owner)
    if not time_sources:
        check_table_is_read(schema, table)
        raise RelnetError(
            f"The rows of {table} have no date, nor do they belong to dated rows. Choose another "
            f'{option("over")}, or name its date in the TOML: [tables."{table}"] time = "COLUMN".'
        )
    forecast = Forecast(
        expression=settings.forecast,
        table=table,
        steps=tuple((step.link, step.upward) for step in route.steps),
        time_sources=time_sources,
        horizon=horizon,
        beginning=times.reliable(target),
    )
    return forecast, route.name


def _parse_horizon(horizon: str) -> int:
    """Return the microseconds in a horizon such as "30d" or "2 weeks"."""
    match = _HORIZON.fullmatch(horizon.lower())
    if not match:
        raise RelnetError(
            f"Cannot read {option('horizon')} {horizon}. Give hours, days or weeks: 12h, 30d, 4w."
        )
    return int(match["count"]) * MICROSECONDS_PER_UNIT[match["unit"]]


def _best_route(schema: Schema, links: list[Link], target: str, over: str) -> _Route:
    """Return the route that `over` names, or the cheapest one if it names only a table."""
    routes = [route for route in _find_routes(schema, links, target, over) if route.goes_down]
    if not routes:
        raise RelnetError(
            f"No to-many path leads from {target} to {over}. See the links with "
            f"{verb('inspect')}, and state missing ones in the TOML."
        )
    lowest_cost = min(route.cost for route in routes)
    cheapest = [route for route in routes if route.cost == lowest_cost]
    if len(cheapest) > 1:
        choices = " or ".join(f"{option('over')} '{route.name}'" for route in cheapest)
        raise RelnetError(f"{target} is linked to {over} in several ways. Choose one: {choices}.")
    return cheapest[0]


def _find_routes(schema: Schema, links: list[Link], target: str, over: str) -> list[_Route]:
    """Search breadth first for the routes to `over`, which is a table or the name of a path."""
    is_path = "/" in over and not find_name(over, schema.database.tables)
    goal_table = None if is_path else schema.database.table(over).name
    routes_by_name = {}
    queue = deque([_Route(name=target, tables=(target,))])
    while queue:
        route = queue.popleft()
        has_arrived = route.tables[-1] == goal_table or route.name.casefold() == over.casefold()
        if route.steps and has_arrived:
            routes_by_name[route.name] = route
            continue
        if len(route.steps) >= MAX_HOPS:
            continue
        for step in _steps_from(route.tables[-1], links):
            name = f"{route.name}/{step_name(links, step.link, step.upward)}"
            if is_path:
                leads_on = over.casefold().startswith(name.casefold())
            else:
                # A route visits no table twice, but may return to the target if that is its goal.
                leads_on = step.table not in route.tables or step.table == goal_table
            if leads_on:
                queue.append(_Route(name, (*route.tables, step.table), (*route.steps, step)))
    return list(routes_by_name.values())


def _steps_from(table: str, links: list[Link]) -> Iterator[Step]:
    for link in links:
        if link.parent == table:
            yield Step(link, upward=False)
        if link.table == table:
            yield Step(link, upward=True)
