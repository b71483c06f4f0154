"""Free text as an input. Its words become a table, which is then read like any linked set."""

from dataclasses import dataclass

from relnet.inputs.base import CategoricalInput
from relnet.schema import values
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, literal, quote

WORD_COLUMN = "word"
BUCKETS = 2**22
# Scripts that put no spaces between words are read a character at a time.
WORD_PATTERN = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{So}]|[^\PL\p{Han}\p{Hiragana}\p{Katakana}]+|\pN+"
)
# This many different texts hold all the words that are common enough to be learned.
COUNTED_TEXTS = 50_000


@dataclass(frozen=True)
class Words(CategoricalInput):
    """One word of a text, in lower case and without accents, as its MD5 hash modulo `buckets`."""

    kind = "words"
    # Larger initial vectors of a text's many words would add up to a fingerprint of each example.
    embedding_std = 0.03

    text_table: str
    text_column: str
    pattern: str = WORD_PATTERN
    buckets: int = BUCKETS

    @property
    def source(self) -> str:
        return self.table

    def create_tables(self, database: Database) -> None:
        """Make a table with one row for each distinct word of each text."""
        text = f"{quote(self.text_column)}::VARCHAR"
        database.create_table(
            self.table,
            f"""(SELECT owner, (md5_number_lower(token) % {self.buckets})::INTEGER AS {WORD_COLUMN},
                        token
                 FROM (SELECT {ROW} AS owner, unnest({_tokens(text, self.pattern)}) AS token
                       FROM {quote(self.text_table)} WHERE NOT {values.is_missing(text)}))""",
        )


def words_link(table: str, column: str) -> Link:
    """Return the link from the table of a text column's words to the rows that hold the texts."""
    return Link(f"{table}.{column}", ("owner",), table, (ROW.strip('"'),))


def count_words(database: Database, table: str, column: str) -> int:
    """Count the different words in a text column."""
    (count,) = database.row(
        f"""SELECT count(DISTINCT token)
            FROM (SELECT unnest({_tokens("text", WORD_PATTERN)}) AS token
                  FROM (FROM (SELECT DISTINCT {quote(column)}::VARCHAR AS text FROM {quote(table)})
                        WHERE NOT {values.is_missing("text")}
                        ORDER BY hash(text) LIMIT {COUNTED_TEXTS}))"""
    )
    return count


def _tokens(text: str, pattern: str) -> str:
    return f"list_distinct(regexp_extract_all(strip_accents(lower({text})), {literal(pattern)}))"
