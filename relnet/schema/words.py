"""Free text as a table of hashed words, which the rest of relnet treats like any linked set."""

from relnet.schema import values
from relnet.schema.columns import Column
from relnet.schema.profile import count_distinct
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

BUCKETS = 2**22
# Scripts that put no spaces between words are read a character at a time.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{So}]|[^\PL\p{Han}\p{Hiragana}\p{Katakana}]+|\pN+"


def words_link(table: str, column: str) -> Link:
    return Link(f"{table}.{column}", ("owner",), table, (ROW.strip('"'),))


def split_words(database: Database, table: str, column: str) -> Column:
    """Make the table of `words_link`, with each row's distinct words, and describe its column."""
    name, text = words_link(table, column).table, f"{quote(column)}::VARCHAR"
    words = f"list_distinct(regexp_extract_all(strip_accents(lower({text})), '{_WORD}'))"
    database.create_table(
        name,
        f"""(SELECT owner, (md5_number_lower(token) % {BUCKETS})::INTEGER AS word, token
             FROM (SELECT {ROW} AS owner, unnest({words}) AS token FROM {quote(table)}
                   WHERE NOT {values.is_missing(text)}))""",
    )
    return Column("word", "category", distinct=count_distinct(database, name, ("word",)))
