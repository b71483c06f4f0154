"""Links that would hold but for a fault in the data. To go on without them would hide it."""

from relnet.errors import RelnetError, option
from relnet.schema import key_names, values
from relnet.schema.link_checks import MIN_SHARE_WITH_NAME, LinkChecks
from relnet.schema.links import key_pairs
from relnet.schema.profile import count_distinct
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote, quote_all

# A table's key was meant to be unique if one row, or at most this share of them, repeats another.
MAX_SHARE_REPEATED = 0.05
# The bound is this for a column that is not named as the key of its table.
MAX_SHARE_REPEATED_UNNAMED = 0.01
# A link may lose this share of its rows to misspelled keys, as it may to missing parents.
MAX_SHARE_MISSPELLED = 0.01

# Each SQL template takes away one way in which two spellings of a key can differ.
_RESPELLINGS = {
    "blanks": r"regexp_replace({}, '[\s\x{{a0}}]', '', 'g')",
    "leading zeros": r"regexp_replace({}, '^0+(.)', '\1')",
    "letter case": "lower({})",
    "hyphens or braces": "translate({}, '-{{}}', '')",
}


def check_parent_is_unique(
    database: Database, checks: LinkChecks, link: Link, columns: list[str]
) -> None:
    """Fail if a link would hold but for a few repeated keys, or for rows that were loaded twice.

    `columns` holds the parent's columns that are loaded.
    """
    parent, key = link.parent, link.parent_columns
    n_keys = count_distinct(database, parent, key)
    n_repeated = checks.n_filled(parent, key) - n_keys
    if not n_repeated:
        return
    is_named = key_names.is_key_of(key[0], parent)
    max_share = MAX_SHARE_REPEATED if is_named else MAX_SHARE_REPEATED_UNNAMED
    # Lines that share an `order_id` may be called orders, but an `id` is never meant to repeat.
    is_id = len(key) == 1 and key_names.terms(key[0]) == ("id",)
    if not is_id and n_repeated > max(1, max_share * n_keys):
        (n_different_rows,) = database.row(
            f"SELECT count(DISTINCT hash({quote_all(columns)})) FROM {quote(parent)}"
        )
        if not is_named or n_different_rows > n_keys:
            return
    if not checks.finds_parents(link, MIN_SHARE_WITH_NAME):
        return
    parent_keys = ", ".join(pair.parent for pair in key_pairs(database, link))
    (example,) = database.row(
        f"""SELECT concat_ws(', ', {parent_keys}) AS "#key" FROM {quote(parent)} parent
            GROUP BY 1 HAVING "#key" != '' ORDER BY count(*) DESC, 1 LIMIT 1"""
    )
    raise RelnetError(
        f"The link {link} nearly holds, but {parent}.{'+'.join(key)} has duplicate values, such "
        f"as {example} ({n_repeated:,} of {database.row_count(parent):,} rows repeat another). "
        f"Keep one row for each key, or {_cut(link)}."
    )


def check_spelling(database: Database, link: Link) -> None:
    """Fail if rows miss their parents only because the two tables spell the key differently."""
    types = [database.stored_type(link.table, column) for column in link.columns]
    types += [database.stored_type(link.parent, column) for column in link.parent_columns]
    if not any(map(values.is_textual, types)):
        return
    pairs = key_pairs(database, link)
    child_key = " || '|' || ".join(f"({pair.child})::VARCHAR" for pair in pairs)
    parent_key = " || '|' || ".join(f"({pair.parent})::VARCHAR" for pair in pairs)
    child_plain = " || '|' || ".join(_plain_sql(pair.child) for pair in pairs)
    parent_plain = " || '|' || ".join(_plain_sql(pair.parent) for pair in pairs)
    child_columns = quote_all([*link.columns, *link.deciding_columns])
    # Parents that only their spelling tells apart show that it matters, and mend nothing.
    n_rows, n_exact, n_mended, example = database.row(
        f"""WITH children AS (
                SELECT {child_key} AS spelled, {child_plain} AS plain, "#n" AS n
                FROM (SELECT {child_columns}, count(*) AS "#n"
                      FROM {quote(link.table)} GROUP BY ALL) child
            ), parents AS (
                SELECT {parent_plain} AS plain, list(DISTINCT {parent_key}) AS spellings
                FROM {quote(link.parent)} parent GROUP BY 1
            ), joined AS (
                SELECT *, list_contains(spellings, spelled) AS is_exact,
                       NOT is_exact AND len(spellings) = 1 AS is_mended
                FROM children LEFT JOIN parents USING (plain)
                WHERE NOT {values.is_missing("spelled")}
            )
            SELECT sum(n), coalesce(sum(n) FILTER (is_exact), 0), sum(n) FILTER (is_mended),
                   min([spelled, spellings[1]]) FILTER (is_mended)
            FROM joined"""
    )
    if not n_mended or n_mended <= MAX_SHARE_MISSPELLED * n_rows:
        return
    if n_exact + n_mended < MIN_SHARE_WITH_NAME * n_rows:
        return
    raise RelnetError(
        f"The link {link} nearly holds, but {n_mended:,} of {n_rows:,} rows miss their parent, "
        f"because the keys differ in {_difference(database, example)}: '{example[0]}' in "
        f"{link.table}, and '{example[1]}' in {link.parent}. Write the keys alike in both tables, "
        f"or {_cut(link)}."
    )


def _plain_sql(key: str) -> str:
    sql = f"({key})::VARCHAR"
    for template in _RESPELLINGS.values():
        sql = template.format(sql)
    return sql


def _difference(database: Database, spellings: list[str]) -> str:
    """Name the way in which two spellings of one key differ."""
    for name, template in _RESPELLINGS.items():
        query = f"SELECT {template.format('$1')} = {template.format('$2')}"
        if database.row(query, spellings)[0]:
            return name
    return "spelling"


def _cut(link: Link) -> str:
    return f"go on without the link with {option('ignore', f'{link.table}.{link.columns[0]}')}"
