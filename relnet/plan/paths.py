"""Which paths from the target the network follows.

Unbounded, three hops give hundreds of paths on real schemas. The rules here keep the useful ones
(grandchildren; order, item, product; paper, citation, paper, word) within a few dozen.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from relnet import limits
from relnet.errors import RelnetError, option, suggest
from relnet.plan.tree import Edge, LeftOut, Node
from relnet.schema.schema import Schema
from relnet.sources.catalog import Link

# These four bounds apply unless the user gives a depth.
HOPS = 4
MAX_TO_MANY_HOPS = 2
MAX_VISITS_PER_TABLE = 2
MAX_NODES = 40

# A lookup table has at most this many rows, and paths end there.
MAX_LOOKUP_ROWS = 32
# Each of its rows is referred to at least this often, on average.
MIN_LOOKUP_USES = 10
# A hub is a shared set whose mean size exceeds this many rows.
MIN_HUB_ROWS = 32
# Its mean size also exceeds this share of its table.
MIN_HUB_SHARE = 0.01


class Step(NamedTuple):
    """A link, followed upward to its parent or downward to its child."""

    link: Link
    upward: bool

    @property
    def table(self) -> str:
        """Return the table at which the step arrives."""
        return self.link.parent if self.upward else self.link.table


@dataclass
class _Path:
    """A path from the target, with the paths that are one step longer."""

    name: str
    tables: list[str]
    edges: list[Edge]
    children: list["_Path"] = field(default_factory=list)

    def to_node(self) -> Node:
        return Node(
            path=self.name,
            table=self.tables[-1],
            edge=self.edges[-1] if self.edges else None,
            children=tuple(child.to_node() for child in self.children),
            hops=len(self.edges),
        )


def step_name(links: list[Link], link: Link, upward: bool) -> str:
    """Name a step by the table that it reaches, and by its columns too if that is ambiguous.

    For a self-link, or where two tables have several links, the name is parent(column) upward and
    child[column] downward.
    """
    table = Step(link, upward).table
    ends = {link.table, link.parent}
    parallel_links = [other for other in links if {other.table, other.parent} == ends]
    if link.table != link.parent and len(parallel_links) == 1:
        return table
    columns = "+".join(link.columns)
    return f"{table}({columns})" if upward else f"{table}[{columns}]"


class PathFinder:
    """Grows the tree of paths, and records in `left_out` the paths that it does not follow.

    `exclusion` returns the reason why a table is no input, if there is one. The `wanted` paths
    are followed whatever the bounds say.
    """

    def __init__(
        self,
        schema: Schema,
        links: list[Link],
        exclusion: Callable[[str], str | None],
        depth: int | None,
        wanted: list[str],
    ) -> None:
        self._schema = schema
        self._links = links
        self._exclusion = exclusion
        self._depth = depth
        self._wanted = wanted
        self.left_out: list[LeftOut] = []

    def grow(self, target: str) -> Node:
        """Return the tree of paths from the target.

        It grows breadth first, so that the nearest tables are the last to lose their place.
        """
        root = _Path(name=target, tables=[target], edges=[])
        path_names = [root.name]
        queue = deque([root])
        fix = f"Lower {option('depth')}, or leave tables out with {option('ignore')}."
        while queue:
            path = queue.popleft()
            self._check_near_links(path, n_nodes=len(path_names))
            for step in self._next_steps(path):
                child = self._follow(path, step, n_nodes=len(path_names))
                if child is None:
                    continue
                path.children.append(child)
                queue.append(child)
                path_names.append(child.name)
                limits.check_limit(len(path_names), limits.NODES, f"Paths from {target}", fix)
        self._check_wanted(path_names)
        return root.to_node()

    def _check_near_links(self, path: _Path, n_nodes: int) -> None:
        """Fail if the path would go on along a link, but for a fault in the data."""
        table = path.tables[-1]
        for link in self._schema.unconfirmed_links(table):
            step = Step(link, upward=link.table == table)
            if not self._why_too_far(path, step, n_nodes) and not self._exclusion(step.table):
                self._schema.check_link(link)

    def _next_steps(self, path: _Path) -> list[Step]:
        """Return every way on, except one that leads straight back to the same row."""
        table = path.tables[-1]
        steps = [Step(link, upward=True) for link in self._links if link.table == table]
        steps += [Step(link, upward=False) for link in self._links if link.parent == table]
        if path.edges:
            last = path.edges[-1]
            has_siblings = last.upward and self._schema.counts(last.link).downward == "Sn"
            if not has_siblings:
                steps.remove(Step(last.link, upward=not last.upward))
            if last.link.of_type and not last.upward:
                # A row of one type names no row in the tables of the others.
                steps = [s for s in steps if not (s.upward and s.link.columns == last.link.columns)]
        return steps

    def _follow(self, path: _Path, step: Step, n_nodes: int) -> _Path | None:
        """Return the path that is one step longer, or None if it is left out."""
        name = f"{path.name}/{step_name(self._links, step.link, step.upward)}"
        is_wanted = any(f"{wanted}/".startswith(f"{name}/") for wanted in self._wanted)
        reason = None if is_wanted else self._why_too_far(path, step, n_nodes)
        if reason:
            self._leave_out(name, reason)
            return None
        if self._exclusion(step.table):
            return None

        self._schema.check_link(step.link)
        counts = self._schema.counts(step.link)
        cardinality = counts.upward if step.upward else counts.downward
        if not counts.linked_children:
            reason = "no rows are linked"
        elif cardinality == "Sn" and not is_wanted:
            reason = self._why_not_this_set(path, step.link)
        if reason:
            self._leave_out(name, reason)
            return None
        edge = Edge(link=step.link, upward=step.upward, cardinality=cardinality)
        return _Path(name=name, tables=[*path.tables, step.table], edges=[*path.edges, edge])

    def _leave_out(self, path_name: str, reason: str) -> None:
        self.left_out.append(LeftOut(what="path", name=path_name, reason=reason))

    def _why_too_far(self, path: _Path, step: Step, n_nodes: int) -> str | None:
        """Apply the rules that need no look at the next table, so that it need not be read."""
        max_hops = HOPS if self._depth is None else self._depth
        if len(path.edges) >= max_hops:
            return "too many hops"
        if path.tables[1:].count(step.table) >= (self._depth or MAX_VISITS_PER_TABLE):
            return "visits a table too often"
        if not path.edges:
            return None
        if _climbs_back(path, step):
            return "climbs back to a table on the path"
        if self._ends_at_lookup_table(path):
            return "beyond a small lookup table"
        if n_nodes >= MAX_NODES and self._depth is None:
            return f"the tree already has {MAX_NODES} nodes"
        return None

    def _ends_at_lookup_table(self, path: _Path) -> bool:
        last = path.edges[-1]
        if not last.upward:
            return False
        counts = self._schema.counts(last.link)
        uses_per_row = counts.linked_children / counts.parent_rows
        return counts.parent_rows <= MAX_LOOKUP_ROWS and uses_per_row >= MIN_LOOKUP_USES

    def _why_not_this_set(self, path: _Path, link: Link) -> str | None:
        """Apply the rules for a to-many step down `link`."""
        set_positions = [i for i, edge in enumerate(path.edges) if edge.cardinality == "Sn"]
        if len(set_positions) >= (self._depth or MAX_TO_MANY_HOPS):
            return "too many to-many hops"
        since_last_set = path.edges[set_positions[-1] + 1 :] if set_positions else path.edges
        n_climbs = len([edge for edge in since_last_set if edge.upward])
        if n_climbs == 0:
            return None

        # The path has climbed to a row that others share, and now turns back down from it.
        if set_positions:
            last_set = path.edges[set_positions[-1]]
            crosses_junction = self._schema.is_junction(last_set.table) and n_climbs == 1
            if not crosses_junction or link.table in path.tables:
                return "turns back down, other than across a junction into a new table"
        counts = self._schema.counts(link)
        if counts.mean_set > max(MIN_HUB_ROWS, MIN_HUB_SHARE * counts.child_rows):
            return "a hub: a large set that many rows share"
        is_sibling = path.edges[-1].link == link and link.table == path.tables[0]
        if is_sibling and self._schema.split_column(link.table):
            return "the task's other examples"
        return None

    def _check_wanted(self, path_names: list[str]) -> None:
        """Fail if a path that the user has asked for is not in the tree."""
        for wanted in self._wanted:
            if wanted not in path_names:
                known = path_names + [path.name for path in self.left_out]
                hint = suggest(wanted, [name for name in known if name != wanted])
                raise RelnetError(f"The path '{wanted}' under `paths` cannot be followed. {hint}")


def _climbs_back(path: _Path, step: Step) -> bool:
    """Tell whether a step climbs to a table on the path, other than by a self-link or a twin.

    Twins are links between the same two tables, such as a citation's citing and cited paper.
    """
    link = step.link
    last_link = path.edges[-1].link
    is_self_link = link.table == link.parent
    is_twin = link.table == last_link.table and link.parent == last_link.parent
    return step.upward and step.table in path.tables and not is_self_link and not is_twin
