"""From a schema and a task to a plan, with what was left out of it and why."""

from dataclasses import replace

from relnet.errors import RelnetError, option
from relnet.plan.cutoff import choose_cutoff
from relnet.plan.forecast import plan_forecast
from relnet.plan.node_inputs import with_inputs
from relnet.plan.paths import PathFinder
from relnet.plan.period_cutoff import with_cutoff_at_start
from relnet.plan.rules import PlanRules
from relnet.plan.tables import plan_table
from relnet.plan.tree import Forecast, LeftOut, Node, Plan, TablePlan
from relnet.plan.unread_dates import check_dates_are_read
from relnet.plan.visibility import with_time_sources
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Link
from relnet.sources.ownership import holds_predictions

# A column, as its table's name and its own.
ColumnName = tuple[str, str]


def make_plan(
    schema: Schema, settings: Settings, rules: PlanRules, split: str | None = None
) -> tuple[Plan, list[LeftOut]]:
    """Plan a task. `split` names a column of the target that holds the folds."""
    return _Planner(schema, settings, rules, split).plan()


class _Planner:
    def __init__(
        self, schema: Schema, settings: Settings, rules: PlanRules, split: str | None
    ) -> None:
        assert settings.target is not None
        self._schema = schema
        self._settings = settings
        self._rules = rules
        target = schema.database.table(settings.target)
        self._target = target.name
        if reason := schema.exclusion(target.name):
            raise RelnetError(
                f"{target.name} cannot be the target ({reason}). "
                f"Change {option('target')} or {option('ignore')}."
            )
        roles = {
            settings.group: "groups the folds",
            split: "train/test split",
            settings.label: "the label",
        }
        self._hidden = {target.column(name): role for name, role in roles.items() if name}
        self._excluded: dict[str, str] = {}

        # A group column that is a link stays one: the linked rows are inputs, not the column.
        barred = {(target.name, target.column(name)) for name in (settings.label, split) if name}
        unbarred_links = [link for link in schema.links if not _uses_any(link, barred)]
        self._links = [link for link in unbarred_links if not self._is_ignored(link)]
        # A link that is ignored still dates its rows.
        tables = schema.database.tables
        dating = [link for link in unbarred_links if not holds_predictions(tables[link.parent])]
        self._times = Times(schema, dating)

    def plan(self) -> tuple[Plan, list[LeftOut]]:
        settings = self._settings
        forecast = None
        wanted_paths = as_list(settings.paths)
        if settings.forecast or settings.over or settings.horizon:
            forecast, forecast_path = plan_forecast(
                self._schema, self._times, self._links, settings
            )
            if self._can_follow(forecast) and settings.depth is None:
                wanted_paths.append(forecast_path)
        root, unused_paths = self._grow_tree(wanted_paths)

        if forecast:
            cutoff = None
            timing = f"a forecast over {forecast_path}, {settings.horizon} ahead"
        else:
            cutoff, timing = choose_cutoff(self._schema, self._times, root, settings.time)
        check_dates_are_read(self._schema, self._times, settings, root, cutoff, forecast)
        is_timed = cutoff is not None or forecast is not None
        root = with_time_sources(self._times, root, is_timed, cutoff.links if cutoff else ())

        root, tables, unused = self._choose_columns(root)
        undated = [name for name in tables if is_timed and not self._times.column(name)]
        plan, unread = self._rules.restrict(
            Plan(root, tables, cutoff, forecast, timing, tuple(undated))
        )
        plan = with_cutoff_at_start(self._times, plan)
        return with_inputs(self._schema, plan, self._rules), unused + unread + unused_paths

    def _is_ignored(self, link: Link) -> bool:
        return any((link.table, name) in self._schema.ignored_columns for name in link.columns)

    def _can_follow(self, forecast: Forecast) -> bool:
        """Say whether the rows that a forecast aggregates may also be inputs."""
        tables = set()
        for link, _ in forecast.steps:
            self._schema.counts(link)  # This reads both tables, and checks the link.
            tables |= {link.table, link.parent}
        return not any(self._schema.exclusion(table) for table in tables)

    def _grow_tree(self, wanted_paths: list[str]) -> tuple[Node, list[LeftOut]]:
        depth = self._settings.depth
        finder = PathFinder(self._schema, self._links, self._exclusion, depth, wanted_paths)
        root = finder.grow(self._target)
        if depth is not None:
            return root, finder.left_out
        root, too_deep = self._rules.limit_depth(root)
        return root, finder.left_out + too_deep

    def _exclusion(self, table: str) -> str | None:
        reason = self._schema.exclusion(table)
        if not reason and table != self._target and self._schema.split_column(table):
            reason = "has a train/test column, so it holds another task's labels"
        if reason:
            self._excluded[table] = reason
        return reason

    def _choose_columns(self, root: Node) -> tuple[Node, dict[str, TablePlan], list[LeftOut]]:
        """Return the tree without its dead ends, its tables, and what they leave out."""
        tables = {}
        left_out = []
        for name in dict.fromkeys(node.table for node in root.descend()):
            hidden = self._hidden if name == self._target else {}
            tables[name], unused_columns = plan_table(self._schema, root, name, hidden)
            left_out += unused_columns

        root = _without_dead_ends(root, tables)
        used = {node.table for node in root.descend()}
        for name in sorted(self._schema.database.tables.keys() - used):
            if name in tables:
                reason = "has no inputs"
            else:
                exclusion = self._excluded.get(name) or self._schema.exclusion(name)
                reason = exclusion or "no planned path reaches it"
            left_out.append(LeftOut("table", name, reason))
        return root, {name: table for name, table in tables.items() if name in used}, left_out


def _uses_any(link: Link, columns: set[ColumnName]) -> bool:
    used = {(link.table, column) for column in link.columns}
    used |= {(link.parent, column) for column in link.parent_columns}
    return not used.isdisjoint(columns)


def _without_dead_ends(node: Node, tables: dict[str, TablePlan]) -> Node:
    """Drop each S1 row that has no inputs and leads nowhere. It tells nothing even by existing."""
    children = []
    for child in node.children:
        child = _without_dead_ends(child, tables)
        is_always_there = child.edge is not None and child.edge.cardinality == "S1"
        if child.children or tables[child.table].columns or not is_always_there:
            children.append(child)
    return replace(node, children=tuple(children))
