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

    def tokens_sql(self, value: str, type_: str) -> str:
        """Return SQL for the list of the distinct words in a value."""
        text = f"strip_accents(lower({value}::VARCHAR))"
        return f"list_distinct(regexp_extract_all({text}, {literal(self.pattern)}))"

    def count(self, database: Database) -> int:
        """Count the different words in the column."""
        tokens = self.tokens_sql("text", database.stored_type(self.text_table, self.text_column))
        texts = f"SELECT DISTINCT {quote(self.text_column)} AS text FROM {quote(self.text_table)}"
        (count,) = database.row(
            f"""SELECT count(DISTINCT token)
                FROM (SELECT unnest({tokens}) AS token
                      FROM (FROM ({texts}) WHERE NOT {values.is_missing("text::VARCHAR")}
                            ORDER BY hash(text::VARCHAR) LIMIT {COUNTED_TEXTS}))"""
        )
        return count

    def create_tables(self, database: Database) -> None:
        """Make a table with one row for each distinct word of each text."""
        text = f"{quote(self.text_column)}::VARCHAR"
        type_ = database.stored_type(self.text_table, self.text_column)
        tokens = self.tokens_sql(quote(self.text_column), type_)
        database.create_table(
            self.table,
            f"""(SELECT owner, (md5_number_lower(token) % {self.buckets})::INTEGER AS {WORD_COLUMN},
                        token
                 FROM (SELECT {ROW} AS owner, unnest({tokens}) AS token
                       FROM {quote(self.text_table)} WHERE NOT {values.is_missing(text)}))""",
        )


def words_link(table: str, column: str) -> Link:
    """Return the link from the table of a text column's words to the rows that hold the texts."""
    return Link(f"{table}.{column}", ("owner",), table, (ROW.strip('"'),))
