"""The entries of a list as inputs. Like the words of a text, they become a table of their own."""

from dataclasses import dataclass

from relnet.inputs.numbers import Number
from relnet.inputs.words import WORD_COLUMN, Words
from relnet.schema import values
from relnet.schema.lists import LIST, entries_sql
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class Tags(Words):
    """One tag of a cell, whole and in lower case, as its MD5 hash modulo `buckets`."""

    kind = "tags"

    pattern: str = LIST  # This is the separator of the tags.

    def tokens_sql(self, value: str, type_: str) -> str:
        tag = f"lower({values.as_key(values.normalised('tag'), 'VARCHAR')})"
        entries = entries_sql(value, type_, self.pattern)
        return f"list_distinct(list_transform({entries}, lambda tag: {tag}))"


@dataclass(frozen=True)
class ListedNumber(Number):
    """One number of a list."""

    kind = "listed_number"

    text_table: str
    text_column: str

    @property
    def source(self) -> str:
        return self.table

    def create_tables(self, database: Database) -> None:
        """Make a table with one row for each entry of each list."""
        type_ = database.stored_type(self.text_table, self.text_column)
        entries = entries_sql(quote(self.text_column), type_, LIST)
        database.create_table(
            self.table,
            f"""(SELECT owner, {values.as_number("token", "VARCHAR")} AS {WORD_COLUMN}, token
                 FROM (SELECT {ROW} AS owner, unnest({entries}) AS token
                       FROM {quote(self.text_table)}))""",
        )
