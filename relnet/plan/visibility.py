"""Give each edge the time sources that decide which rows an example sees, and in what order."""

from dataclasses import replace

from relnet.plan.tree import Edge, Node
from relnet.schema.times import Times, TimeSource
from relnet.sources.catalog import Link


def with_time_sources(
    times: Times,
    node: Node,
    timed: bool,
    late_links: frozenset[Link],
    to_cutoff: tuple[Link, ...] = (),
) -> Node:
    """Return the tree below `node` with time sources on its edges.

    `timed` tells whether examples have cutoffs. `late_links` may name a row that is later than
    their own. `to_cutoff` holds the links that are left of the
    way up to the row whose date is the cutoff. That cutoff hides no row along this way.
    """
    children = []
    for child in node.children:
        edge = child.edge
        assert edge is not None
        if edge.upward and to_cutoff and edge.link == to_cutoff[0]:
            edge = replace(edge, time_sources=())
            links_left = to_cutoff[1:]
        else:
            edge = (
                _with_cutoff(times, node, edge, late_links) if timed else _with_order(times, edge)
            )
            links_left = ()
        children.append(
            with_time_sources(times, replace(child, edge=edge), timed, late_links, links_left)
        )
    return replace(node, children=tuple(children))


def _with_order(times: Times, edge: Edge) -> Edge:
    """Date an edge for a task without cutoffs, where a date only puts a set's rows in order."""
    column = times.column(edge.table) if edge.cardinality == "Sn" else None
    time_sources = (TimeSource(edge.table, column),) if column else ()
    return replace(edge, time_sources=time_sources)


def _with_cutoff(times: Times, above: Node, edge: Edge, late_links: frozenset[Link]) -> Edge:
    """Date an edge that leaves the node `above`, so that a cutoff can hide its later rows."""
    time_sources: tuple[TimeSource, ...]
    if edge.upward:
        # A parent that every row has was there from the start, unless its date says otherwise.
        # An optional one may have been filled in later, as a refund is on an order.
        may_be_later = edge.cardinality == "S01" or edge.link in late_links or edge.link.versions
        time_source = times.reliable(edge.table) if may_be_later else None
        time_sources = (time_source,) if time_source else ()
    else:
        # The target's row, and a row reached downward, have passed the cutoff already.
        has_passed_cutoff = above.edge is None or not above.edge.upward
        apart_from = edge.link if has_passed_cutoff else None
        time_sources = times.time_sources(edge.table, apart_from, owner=edge.link)
    if time_sources and edge.cardinality == "S1":
        # A cutoff can hide the one row that the data always has.
        return replace(edge, time_sources=time_sources, cardinality="S01")
    return replace(edge, time_sources=time_sources)
