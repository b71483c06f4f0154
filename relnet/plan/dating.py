"""What a plan with cutoffs says about how its tables are dated."""

from relnet.plan.tree import Node
from relnet.schema.times import Times, TimeSource


def describe_time_sources(times: Times, root: Node) -> str:
    """Return a line for each choice of a date that is not obvious, each after a line break."""
    time_sources = _time_sources(root)
    lines = [line for node in root.descend() for line in times.passed_over(node.table)]
    for source in time_sources:
        if source.ends_period:
            lines.append(_describe_period(times, source))
        elif _is_audit_stamp(times, source):
            lines.append(f"{source} is an audit stamp, but dates its rows for want of another date")
    return "".join(f"\n{line}" for line in dict.fromkeys(lines))


def undated_tables(times: Times, root: Node) -> list[str]:
    """Return the tables of a tree that have neither a time column nor an audit stamp in use."""
    dated = {source.table for source in _time_sources(root)}
    tables = dict.fromkeys(node.table for node in root.descend())
    return [name for name in tables if name not in dated and not times.column(name)]


def _time_sources(root: Node) -> list[TimeSource]:
    return [source for node in root.descend() if node.edge for source in node.edge.time_sources]


def _is_audit_stamp(times: Times, source: TimeSource) -> bool:
    return source.column != times.column(source.table)


def _describe_period(times: Times, source: TimeSource) -> str:
    known = f"a row of {source.table} covers a period, and is known at its end"
    if times.start(source).column == source.column:
        return f"{known}: {source} + {source.shift}"
    return f"{known}: {source}"
