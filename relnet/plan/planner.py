"""From a schema and a task to a plan, with what was left out of it and why."""

from dataclasses import replace

from relnet.errors import RelnetError, find_name, option
from relnet.hindsight.audit import Hindsight
from relnet.hindsight.samples import Source
from relnet.plan.cutoff import choose_cutoff
from relnet.plan.dating import describe_time_sources, undated_tables
from relnet.plan.forecast import plan_forecast
from relnet.plan.node_inputs import with_inputs
from relnet.plan.paths import PathFinder
from relnet.plan.period_cutoff import with_cutoff_at_start
from relnet.plan.review import announce, dating_of, review
from relnet.plan.rules import PlanRules
from relnet.plan.tables import plan_table
from relnet.plan.tree import Forecast, LeftOut, Node, Plan, TablePlan
from relnet.plan.unread_dates import check_dates_are_read
from relnet.plan.visibility import with_time_sources
from relnet.schema.links import columns_of
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.settings import Settings, as_list
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.ownership import holds_predictions

# A column, as its table's name and its own.
ColumnName = tuple[str, str]


def make_plan(
    schema: Schema, settings: Settings, rules: PlanRules, split: str | None = None
) -> tuple[Plan, list[LeftOut]]:
    """Plan a task. `split` names a column of the target that holds the folds."""
    return _Planner(schema, settings, rules, split).plan()


def left_unread(database: Database) -> list[LeftOut]:
    """Return what the source holds and relnet does not read."""
    return [LeftOut("source", name, reason) for name, reason in database.unread.items()]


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
        self._barred: set[ColumnName] = {
            (target.name, target.column(name)) for name in (settings.label, split) if name
        }
        self._hindsight = Hindsight()
        self._choose_links()

    def plan(self) -> tuple[Plan, list[LeftOut]]:
        plan, left_out = self._draft()
        reviewed = None
        # Leaving a value out can change the dates and the tables, which are then checked anew.
        while plan.is_timed and reviewed != dating_of(plan):
            reviewed = dating_of(plan)
            hindsight = review(self._schema, self._times, self._links, plan, self._hindsight)
            if hindsight != self._hindsight:
                has_new_reasons = hindsight.reasons != self._hindsight.reasons
                self._hindsight = hindsight
                if has_new_reasons:
                    self._choose_links()
                plan, left_out = self._draft()
        announce(self._hindsight)
        plan, unread = self._rules.restrict(plan)
        plan = with_cutoff_at_start(self._times, plan)
        left_out += left_unread(self._schema.database)
        left_out = sorted(left_out + unread, key=lambda item: item.what == "path")
        return with_inputs(self._schema, plan, self._rules), left_out

    def _choose_links(self) -> None:
        """Decide which links are followed, and which date their rows."""
        from_future = {(table, column) for table, column in self._hindsight.reasons if column}
        links = [
            link
            for link in self._schema.links
            if not _uses_any(link, self._barred) and not _starts_from(link, from_future)
        ]
        ignored = self._schema.ignored_columns
        self._links = [link for link in links if not _starts_from(link, ignored)]
        # A link that is ignored still dates its rows.
        tables = self._schema.database.tables
        dating = [link for link in links if not holds_predictions(tables[link.parent])]
        self._times = Times(self._schema, dating, barred=frozenset(from_future))

    def _draft(self) -> tuple[Plan, list[LeftOut]]:
        """Plan the tree, the cutoff and the columns, with what is known of the future so far."""
        settings = self._settings
        forecast = None
        wanted_paths = as_list(settings.paths)
        if settings.forecast or settings.over or settings.horizon:
            for link in self._schema.unconfirmed_links(self._target):
                if find_name(settings.over or "", [link.table]):
                    self._schema.check_link(link)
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
        to_cutoff = cutoff.links if cutoff else ()
        root = with_time_sources(self._times, root, is_timed, self._hindsight.late_links, to_cutoff)

        root, tables, unused = self._choose_columns(root)
        plan = Plan(root, tables, cutoff, forecast, timing)
        if is_timed:
            timing += describe_time_sources(self._times, root)
            undated = tuple(undated_tables(self._times, root))
            plan = replace(plan, timing=timing, undated_tables=undated)
        return plan, unused + unused_paths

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
        reason = self._schema.exclusion(table) or self._hindsight.reasons.get(Source(table, None))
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
            hidden = {
                column: reason
                for (table, column), reason in self._hindsight.reasons.items()
                if table == name and column
            }
            if name == self._target:
                hidden |= self._hidden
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
    return not columns.isdisjoint(columns_of(link))


def _starts_from(link: Link, columns: set[ColumnName]) -> bool:
    return any((link.table, column) in columns for column in link.columns)


def _without_dead_ends(node: Node, tables: dict[str, TablePlan]) -> Node:
    """Drop each S1 row that has no inputs and leads nowhere. It tells nothing even by existing."""
    children = []
    for child in node.children:
        child = _without_dead_ends(child, tables)
        is_always_there = child.edge is not None and child.edge.cardinality == "S1"
        if child.children or tables[child.table].columns or not is_always_there:
            children.append(child)
    return replace(node, children=tuple(children))
