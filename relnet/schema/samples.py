"""Samples of a table's rows, which bound the cost of a test on their values."""

from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote, quote_all

# A sample has about this many rows, or one whole set if that is larger.
SAMPLED_ROWS = 2000
# This column of a sample is the same in the rows of one parent.
OWNER = '"#owner"'


def sampled_rows_sql(database: Database, table: str, n_rows: int = SAMPLED_ROWS) -> str:
    """Return a subquery for at most about `n_rows` of a table's rows, from all over it."""
    stride = database.row_count(table) // n_rows + 1
    return f"(FROM {quote(table)} WHERE hash({ROW}) % {stride} = 0)"


def sampled_sets_sql(link: Link) -> str:
    """Return a subquery for all the rows below some of a link's parents, chosen by hash."""
    is_linked = " AND ".join(f"{quote(column)} IS NOT NULL" for column in link.columns)
    type_columns = link.deciding_columns if link.of_type else ()
    owner = f"hash({quote_all(link.columns + type_columns)})"
    rows = f"FROM {quote(link.table)} WHERE {is_linked}"
    first_rows = f"SELECT {owner} AS {OWNER} {rows} ORDER BY 1 LIMIT {SAMPLED_ROWS}"
    return f"""(SELECT *, {owner} AS {OWNER} {rows}
                AND {owner} <= (SELECT max({OWNER}) FROM ({first_rows})))"""
