"""Give each edge the time_sources that decide which of its rows an example may see, and in what order."""

from dataclasses import replace

from relnet.plan.tree import Edge, Node
from relnet.schema.times import Times, TimeSource
from relnet.sources.catalog import Link


def with_time_sources(
    times: Times, node: Node, timed: bool, to_cutoff: tuple[Link, ...] = ()
) -> Node:
    """`to_cutoff` is what is left of the way up to the row whose date is the cutoff."""
    children = []
    for child in node.children:
        edge = child.edge
        assert edge is not None
        leads_to_cutoff = edge.upward and to_cutoff[:1] == (edge.link,)
        time_sources = () if leads_to_cutoff else _time_sources(times, node, edge, timed)
        # A cutoff can hide the one row that the data always has.
        may_hide = timed and time_sources and edge.cardinality == "S1"
        edge = replace(
            edge, time_sources=time_sources, cardinality="S01" if may_hide else edge.cardinality
        )
        children.append(
            with_time_sources(
                times, replace(child, edge=edge), timed, to_cutoff[1:] if leads_to_cutoff else ()
            )
        )
    return replace(node, children=tuple(children))


def _time_sources(times: Times, above: Node, edge: Edge, timed: bool) -> tuple[TimeSource, ...]:
    if not timed:
        column = times.column(edge.table) if edge.cardinality == "Sn" else None
        return (TimeSource(edge.table, column),) if column else ()
    if edge.upward:
        # A parent that every row has was there from the start. An optional one may have been
        # filled in later, as a refund is on an order.
        clock = times.reliable(edge.table) if edge.cardinality == "S01" else None
        return (clock,) if clock else ()
    # The target's row, and a row reached downward, have passed the cutoff already.
    is_checked = above.edge is None or not above.edge.upward
    return times.time_sources(edge.table, apart_from=edge.link if is_checked else None)
