"""Check a draft of a plan for values that were written after the cutoff."""

import logging

from relnet.errors import RelnetError, listing, option
from relnet.hindsight.audit import Audit, Hindsight
from relnet.hindsight.samples import Source
from relnet.plan.tree import Plan
from relnet.schema.schema import Schema
from relnet.schema.times import Times
from relnet.sources.catalog import Link

log = logging.getLogger("relnet")


def review(
    schema: Schema, times: Times, links: list[Link], draft: Plan, known: Hindsight
) -> Hindsight:
    """Add what the checks find in a draft to what is `known` from earlier drafts."""
    # A total may add up rows that are no input themselves, so the tables around count too.
    links = [link for link in links if _can_be_checked(schema, link, draft)]
    audit = Audit(schema, times, links, draft.target, draft.cutoff)
    latest = audit.run(_suspects(schema, times, draft))
    reasons = latest.reasons | known.reasons
    for edge in draft.edges:
        for time_source in edge.time_sources:
            reason = reasons.get(Source(time_source.table, time_source.column.name))
            # That such a row is visible would say as much as the date that decides it.
            if reason and not edge.upward and not time_source.links:
                reasons[Source(edge.table, None)] = reason
    upward_links = {edge.link for edge in draft.edges if edge.upward and not edge.time_sources}
    return Hindsight(reasons, known.late_links | (latest.late_links & upward_links))


def dating_of(plan: Plan) -> tuple[object, ...]:
    """Return all of a plan that a review depends on: its tables, and the dates of their rows."""
    set_times = {source for edge in plan.edges if not edge.upward for source in edge.time_sources}
    beginning = plan.forecast.beginning if plan.forecast else None
    return set(plan.tables), plan.cutoff, beginning, set_times


def announce(hindsight: Hindsight) -> None:
    """Tell the user what was left out, and how to overrule that."""
    tables = {table for table, column in hindsight.reasons if column is None}
    columns = [f"{table}.{column}" for table, column in hindsight.reasons if table not in tables]
    names = sorted(tables) + columns
    if names:
        log.info(
            "Left out, since their values were written after the cutoff: %s. If one is known "
            "when a prediction is made, keep it, as with %s.",
            listing(names),
            option("keep", names[0]),
        )


def _suspects(schema: Schema, times: Times, draft: Plan) -> set[Source]:
    """Return all that a draft reads, but for what defines the task or the user vouches for."""
    suspects = {Source(name, None) for name in draft.tables if name != draft.target}
    for name, table in draft.tables.items():
        suspects |= {Source(name, column.name) for column in table.columns}
        suspects |= {Source(name, column) for column in table.references}
        if time_column := times.column(name):
            suspects.add(Source(name, time_column.name))

    time_sources = [draft.cutoff] if draft.cutoff else []
    if draft.forecast:
        time_sources += draft.forecast.time_sources
    links = [link for source in time_sources for link in source.links] + _forecast_links(draft)
    suspects -= {Source(source.table, source.column.name) for source in time_sources}
    suspects -= {Source(link.table, column) for link in links for column in link.columns}
    return {source for source in suspects if not schema.is_kept(*source)}


def _can_be_checked(schema: Schema, link: Link, draft: Plan) -> bool:
    ends = {link.table, link.parent}
    if ends <= draft.tables.keys() or link in _forecast_links(draft):
        return True
    if ends.isdisjoint(draft.tables):
        return False
    (other,) = ends - draft.tables.keys()
    # A fault in a table that is no input must not stop the fit.
    try:
        is_excluded = schema.exclusion(other) or schema.split_column(other)
        return not is_excluded and schema.counts(link).linked_children > 0
    except RelnetError:
        return False


def _forecast_links(draft: Plan) -> list[Link]:
    return [link for link, _ in draft.forecast.steps] if draft.forecast else []
