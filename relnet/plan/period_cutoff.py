"""A cutoff that is a period, such as a month, lies at the start of that period."""

from dataclasses import replace

from relnet.plan.tree import Plan
from relnet.schema.times import Times


def with_cutoff_at_start(times: Times, plan: Plan) -> Plan:
    """Return the plan with a cutoff that sees nothing of its own week, month or quarter."""
    cutoff = plan.cutoff
    if cutoff is None or not cutoff.column.is_period:
        return plan
    start = replace(cutoff.column, at_start=True)
    tables = dict(plan.tables)
    # The input moves too, or the cutoff would hide it. That is safe only in a column that dates
    # its rows, since other rows of the table are then seen only after their period.
    if cutoff.table in tables and times.column(cutoff.table) == cutoff.column:
        table = tables[cutoff.table]
        columns = tuple(start if column == cutoff.column else column for column in table.columns)
        tables[cutoff.table] = replace(table, columns=columns)
    return replace(plan, cutoff=replace(cutoff, column=start), tables=tables)
