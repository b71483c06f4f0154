"""What a forecast asks: which rows its aggregate runs over, and for how long."""

import re
from collections import deque

from relnet.errors import RelnetError, find_name
from relnet.plan.paths import step_name
from relnet.plan.tree import Forecast
from relnet.schema import values
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import Settings
from relnet.sources.catalog import Link

LONGEST_PATH = 5
UNITS = {"h": values.DAY // 24, "d": values.DAY, "w": 7 * values.DAY}

Steps = tuple[tuple[Link, bool], ...]  # each link, and whether it is followed upward


def plan_forecast(
    schema: Schema, times: Times, links: list[Link], settings: Settings
) -> tuple[Forecast, str]:
    """The forecast, and the name of the path to its rows."""
    if not (settings.forecast and settings.over and settings.horizon) or settings.label:
        raise RelnetError(
            "A forecast takes --forecast, --over and --horizon, and no --class. For example: "
            '--forecast "count(*) = 0" --over orders --horizon 30d'
        )
    if settings.time:
        raise RelnetError("A forecast makes its own cutoffs. Drop --time.")
    horizon = re.fullmatch(
        r"\s*0*([1-9]\d{0,4})\s*(h|d|w)(?:ours?|ays?|eeks?)?\s*", settings.horizon.lower()
    )
    if not horizon:
        raise RelnetError(
            f"Cannot read --horizon {settings.horizon}. Give hours, days or weeks: 12h, 30d, 4w."
        )
    target = schema.database.table(str(settings.target)).name
    name, steps = _path_to(schema, links, target, settings.over)
    link, upward = steps[-1]
    table = link.parent if upward else link.table
    if not (time_sources := times.time_sources(table)):
        raise RelnetError(
            f"The rows of {table} have no date, nor do they belong to dated rows. Choose another "
            f'--over, or name its date in the TOML: [tables."{table}"] time = "COLUMN".'
        )
    length = int(horizon[1]) * UNITS[horizon[2]]
    return Forecast(
        settings.forecast, table, steps, time_sources, length, times.reliable(target)
    ), name


def _path_to(schema: Schema, links: list[Link], target: str, over: str) -> tuple[str, Steps]:
    """`over` is a path, or a table: then the path with the fewest hops upward, then in all."""
    is_path = "/" in over and not find_name(over, schema.database.tables)
    table = None if is_path else schema.database.table(over).name
    found: dict[str, Steps] = {}
    waiting: deque[tuple[str, list[str], Steps]] = deque([(target, [target], ())])
    while waiting:
        name, tables, steps = waiting.popleft()
        if steps and (tables[-1] == table or name.casefold() == over.casefold()):
            found[name] = steps
            continue
        for link in links if len(steps) < LONGEST_PATH else ():
            for upward, here, there in (
                (False, link.parent, link.table),
                (True, link.table, link.parent),
            ):
                longer = f"{name}/{step_name(links, link, upward)}"
                leads_on = (
                    over.casefold().startswith(longer.casefold())
                    if is_path
                    else there not in tables[1:]
                )
                if (
                    here == tables[-1]
                    and leads_on
                    and (is_path or there != target or table == target)
                ):
                    waiting.append((longer, [*tables, there], (*steps, (link, upward))))
    costs = {
        n: (sum(up for _, up in s), len(s)) for n, s in found.items() if not all(up for _, up in s)
    }
    best = [name for name, cost in costs.items() if cost == min(costs.values())]
    if not best:
        raise RelnetError(
            f"No to-many path leads from {target} to {over}. See the links with relnet inspect, "
            "and state missing ones in the TOML."
        )
    if len(best) > 1:
        choices = " or ".join(f"--over '{name}'" for name in best)
        raise RelnetError(f"{target} is linked to {over} in several ways. Choose one: {choices}.")
    return best[0], found[best[0]]
