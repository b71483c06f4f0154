"""The variants: 39 ordinary ones, and 7 broken ones with their cause."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from awkward.changes import (
    all_labels,
    all_text,
    blob_column,
    composite_keys,
    dangling,
    dates_as,
    day_first,
    dot_import,
    duplicate_key,
    empty_table,
    filler,
    keys_as,
    label_as,
    links_as,
    links_name_no_column,
    missing_as,
    no_keys,
    odd_names,
    outliers,
    relink,
    rich_types,
    seconds,
    shuffled,
    unchanged,
    uuid_key,
    with_offset,
)
from awkward.shop import Shop
from awkward.storage import (
    SEARCH_INDEX,
    cut_short,
    to_csv,
    to_duckdb,
    to_nothing,
    to_parquet,
    to_sqlite,
    to_web_page,
)


@dataclass(frozen=True)
class Variant:
    path: str
    differs: str
    change: Callable[[Shop], None] = unchanged
    write: Callable[[Shop, Path], None] = to_sqlite
    adds_data: bool = False
    declares_keys: bool = True
    schema: str | None = None
    positive: Any = 1
    cause: str | None = None


VARIANTS = [
    Variant("clean.sqlite", "nothing: this is the reference"),
    Variant("clean_duckdb.duckdb", "a DuckDB file", write=to_duckdb),
    Variant("no_keys.sqlite", "no declared keys, as pandas writes", no_keys, declares_keys=False),
    Variant("all_text.sqlite", "every column TEXT, '' for missing", all_text, positive="1"),
    Variant(
        "dot_import.sqlite",
        "every column TEXT, '' for missing and no keys, as sqlite3 .import writes",
        dot_import,
        declares_keys=False,
        positive="1",
    ),
    Variant("missing_na.sqlite", "'NA' for missing", partial(missing_as, marker="NA")),
    Variant("missing_backslash.sqlite", r"'\N' for missing", partial(missing_as, marker=r"\N")),
    Variant("fk_real.sqlite", "foreign keys as REAL 1.0", lambda s: links_as(s, "REAL", float)),
    Variant("fk_text.sqlite", "foreign keys as TEXT '1'", lambda s: links_as(s, "TEXT", str)),
    Variant("fk_no_column.sqlite", "foreign keys name no parent column", links_name_no_column),
    Variant(
        "fk_case.sqlite", "foreign keys name parents in capitals", lambda s: relink(s, str.upper)
    ),
    Variant("uuid_keys.sqlite", "UUID keys", lambda s: keys_as(s, "TEXT", uuid_key)),
    Variant(
        "big_keys.sqlite",
        "64-bit keys above 2^53, which collide as floats",
        lambda s: keys_as(s, "INTEGER", lambda _, v: 2**62 + v),
    ),
    Variant("composite_keys.sqlite", "keys of two and three columns", composite_keys),
    Variant("odd_names.sqlite", "names with spaces, quotes, dots, keywords, accents", odd_names),
    Variant(
        "dates_iso.sqlite",
        "dates as ISO text in TEXT columns",
        lambda s: dates_as(s, "TEXT", lambda d: d.isoformat().removesuffix("+00:00")),
    ),
    Variant("dates_zones.sqlite", "mixed UTC offsets", lambda s: dates_as(s, "TEXT", with_offset)),
    Variant(
        "dates_unix.sqlite", "dates as Unix seconds", lambda s: dates_as(s, "INTEGER", seconds)
    ),
    Variant(
        "dates_millis.sqlite",
        "dates as Unix milliseconds",
        lambda s: dates_as(s, "INTEGER", lambda d: seconds(d) * 1000),
    ),
    Variant(
        "dates_julian.sqlite",
        "dates as Julian days",
        lambda s: dates_as(s, "REAL", lambda d: seconds(d) / 86400 + 2440587.5),
    ),
    Variant("dates_dmy.sqlite", "dates as dd.mm.yyyy", lambda s: dates_as(s, "TEXT", day_first)),
    Variant(
        "label_yes_no.sqlite",
        "labels as yes/no",
        lambda s: label_as(s, "TEXT", "no", "yes"),
        positive="yes",
    ),
    Variant(
        "label_t_f.sqlite",
        "labels as t/f in a BOOLEAN column",
        lambda s: label_as(s, "BOOLEAN", "f", "t"),
        positive="t",
    ),
    Variant("shuffled.sqlite", "rows stored in random order", shuffled),
    Variant("dangling.sqlite", "120 more rows whose parent is gone", dangling, adds_data=True),
    Variant("empty_table.sqlite", "an empty child table", empty_table),
    Variant("null_column.sqlite", "all-NULL columns", lambda s: filler(s, "note", "TEXT", None)),
    Variant("constant.sqlite", "constant columns", lambda s: filler(s, "tax_rate", "REAL", 0.19)),
    Variant("blob_column.sqlite", "a BLOB column", blob_column),
    Variant("fts.sqlite", "a full-text index", write=partial(to_sqlite, extra=SEARCH_INDEX)),
    Variant("outliers.sqlite", "Inf and 1e30 in eight cells", outliers, adds_data=True),
    Variant(
        "rich_types.duckdb",
        "DECIMAL, ENUM, UUID, TIMESTAMPTZ, HUGEINT, BOOLEAN, LIST and STRUCT columns",
        rich_types,
        to_duckdb,
        adds_data=True,
        positive=True,
    ),
    Variant(
        "other_schema.duckdb",
        "tables in a schema other than main",
        write=partial(to_duckdb, schema="sales"),
        schema="sales",
    ),
    Variant("csv", "a folder of CSV files", write=to_csv, declares_keys=False),
    Variant(
        "csv_semicolon",
        "a folder of CSV files with semicolons and decimal commas",
        write=partial(to_csv, delimiter=";", point=","),
        declares_keys=False,
    ),
    Variant("parquet", "a folder of Parquet files", write=to_parquet, declares_keys=False),
    Variant("sqlite_named.db", "a SQLite file named .db"),
    Variant("duckdb_named.db", "a DuckDB file named .db", write=to_duckdb),
    Variant("shop #1 (Zoë's 100%).sqlite", "a file name with spaces, #, % and a quote"),
    Variant(
        "duplicate_key.sqlite",
        "five customer numbers occur twice",
        duplicate_key,
        cause="customer.customer_id is referenced by orders but holds duplicate values",
    ),
    Variant(
        "one_class.sqlite",
        "every label is 0",
        partial(all_labels, value=0),
        cause="customer.churned has only one class",
    ),
    Variant(
        "no_labels.sqlite",
        "every label is NULL",
        partial(all_labels, value=None),
        cause="customer.churned is NULL in every row",
    ),
    Variant(
        "cut_sqlite.sqlite",
        "the first half of a SQLite file",
        write=partial(cut_short, to_sqlite),
        cause="the file is truncated or damaged",
    ),
    Variant(
        "cut_duckdb.duckdb",
        "the first half of a DuckDB file",
        write=partial(cut_short, to_duckdb),
        cause="the file is truncated or damaged",
    ),
    Variant("web_page.db", "an HTML page", write=to_web_page, cause="the file is not a database"),
    Variant("zero_bytes.db", "a file of no bytes", write=to_nothing, cause="the file is empty"),
]
