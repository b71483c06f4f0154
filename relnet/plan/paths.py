"""Which paths from the target the network follows.

Unbounded, three hops give hundreds of paths on real schemas. The rules here keep the useful ones
(grandchildren; order, item, product; paper, citation, paper, word) within a few dozen.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from relnet import limits
from relnet.errors import RelnetError, suggest
from relnet.plan.tree import Edge, LeftOut, Node
from relnet.schema.schema import Schema
from relnet.sources.catalog import Link

HOPS = 4
TO_MANY_HOPS = 2
VISITS_PER_TABLE = 2
NODES = 40
LOOKUP_ROWS, LOOKUP_USES = 32, 10
HUB_ROWS, HUB_SHARE = 32, 0.01


@dataclass
class _Path:
    name: str
    tables: list[str]
    edges: list[Edge]
    longer: list["_Path"] = field(default_factory=list)

    def node(self) -> Node:
        edge = self.edges[-1] if self.edges else None
        return Node(
            self.name, self.tables[-1], edge, tuple(p.node() for p in self.longer), len(self.edges)
        )


def step_name(links: list[Link], link: Link, upward: bool) -> str:
    """Where two tables have several links: parent(column) upward, child[column] downward."""
    table, ends = link.parent if upward else link.table, {link.table, link.parent}
    if len(ends) == 2 and sum({other.table, other.parent} == ends for other in links) == 1:
        return table
    columns = "+".join(link.columns)
    return f"{table}({columns})" if upward else f"{table}[{columns}]"


class PathFinder:
    def __init__(
        self,
        schema: Schema,
        links: list[Link],
        exclusion: Callable[[str], str | None],
        depth: int | None,
        wanted: list[str],
    ) -> None:
        self._schema, self._links, self._exclusion = schema, links, exclusion
        self._depth, self._wanted = depth, wanted
        self.left_out: list[LeftOut] = []

    def grow(self, target: str) -> Node:
        """Breadth first, so that the nearest tables are the last to lose their place."""
        paths = [_Path(target, [target], [])]
        for path in paths:
            for link, upward in self._steps(path):
                table = link.parent if upward else link.table
                name = f"{path.name}/{step_name(self._links, link, upward)}"
                is_wanted = any(f"{wanted}/".startswith(f"{name}/") for wanted in self._wanted)
                reason = None if is_wanted else self._too_far(path, link, upward, len(paths))
                if reason is None:
                    if self._exclusion(table):
                        continue
                    counts = self._schema.counts(link)
                    edge = Edge(link, upward, counts.upward if upward else counts.downward)
                    if not counts.linked_children:
                        reason = "no rows are linked"
                    elif edge.cardinality == "Sn" and not is_wanted:
                        reason = self._unwanted_set(path, link)
                if reason:
                    self.left_out.append(LeftOut("path", name, reason))
                    continue
                path.longer.append(_Path(name, [*path.tables, table], [*path.edges, edge]))
                paths.append(path.longer[-1])
                fix = "Lower --depth, or leave tables out with --ignore."
                limits.check_limit(len(paths), limits.NODES, f"Paths from {target}", fix)
        self._check_wanted([path.name for path in paths])
        return paths[0].node()

    def _steps(self, path: _Path) -> list[tuple[Link, bool]]:
        """Every way on, except those that lead straight back to the same row."""
        here = path.tables[-1]
        steps = [(link, True) for link in self._links if link.table == here]
        steps += [(link, False) for link in self._links if link.parent == here]
        if path.edges:
            last = path.edges[-1]
            if not last.upward or self._schema.counts(last.link).downward != "Sn":
                steps.remove((last.link, not last.upward))
        return steps

    def _too_far(self, path: _Path, link: Link, upward: bool, nodes: int) -> str | None:
        """The rules that need no look at the next table, so that it need not be read."""
        table = link.parent if upward else link.table
        if len(path.edges) >= (HOPS if self._depth is None else self._depth):
            return "too many hops"
        if path.tables[1:].count(table) >= (self._depth or VISITS_PER_TABLE):
            return "visits a table too often"
        if not path.edges:
            return None
        last = path.edges[-1]
        twins = (last.link.table, last.link.parent) == (link.table, link.parent)
        if upward and table in path.tables and link.table != link.parent and not twins:
            return "climbs back to a table on the path"
        if last.upward:
            counts = self._schema.counts(last.link)
            uses = counts.linked_children / counts.parent_rows
            if counts.parent_rows <= LOOKUP_ROWS and uses >= LOOKUP_USES:
                return "beyond a small lookup table"
        if nodes >= NODES and self._depth is None:
            return f"the tree already has {NODES} nodes"
        return None

    def _unwanted_set(self, path: _Path, link: Link) -> str | None:
        sets = [i for i, edge in enumerate(path.edges) if edge.cardinality == "Sn"]
        if len(sets) >= (self._depth or TO_MANY_HOPS):
            return "too many to-many hops"
        since_set = path.edges[sets[-1] + 1 :] if sets else path.edges
        if not any(edge.upward for edge in since_set):
            return None
        if sets:
            junction = path.edges[sets[-1]].table
            climbs = sum(edge.upward for edge in since_set)
            if not self._schema.is_junction(junction) or climbs > 1 or link.table in path.tables:
                return "turns back down, other than across a junction into a new table"
        counts = self._schema.counts(link)
        if counts.mean_set > max(HUB_ROWS, HUB_SHARE * counts.child_rows):
            return "a hub: a large set that many rows share"
        is_sibling = path.edges[-1].link == link and link.table == path.tables[0]
        if is_sibling and self._schema.split_column(link.table):
            return "the task's other examples"
        return None

    def _check_wanted(self, found: list[str]) -> None:
        for wanted in self._wanted:
            if wanted not in found:
                known = found + [path.name for path in self.left_out]
                hint = suggest(wanted, [name for name in known if name != wanted])
                raise RelnetError(f"The path '{wanted}' under `paths` cannot be followed. {hint}")
