"""The fields of JSON objects, structs and maps, each of which becomes a column of text.

A field is named by its column and its JSON path, as in `details.address.city`, `items[*].sku` or
`vector[0]`. So its name is all that a model needs in order to read it again.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from relnet.errors import find_name
from relnet.schema import names, values
from relnet.sources.database import Database
from relnet.sources.sql import literal, quote

# The fields are those of this many distinct values, chosen by their hash.
SAMPLED_DOCUMENTS = 10_000
# A column gives at most this many fields.
MAX_FIELDS = 2000
# Of more fields than this, the rare ones are data, such as product codes, and no names.
MANY_FIELDS = 100
# A field is rare if a smaller share of the sampled values has it.
RARE_SHARE = 0.01
# A column holds JSON if this share of its distinct values are valid objects or lists.
MIN_VALID_SHARE = 0.5

ObjectKind = Literal["object", "wide_object"]

_ANY_POSITION = "[*]"


class Unpacked(NamedTuple):
    """The fields of one column. A wide object has further keys, which are too rare to be read."""

    kind: ObjectKind
    fields: list[str]


class _Path(NamedTuple):
    """What the sampled values hold at one path, in which [*] stands for any place in a list."""

    path: str
    n_values: int
    n_lists: int
    n_objects: int
    length: int
    has_fractions: bool
    has_dates: bool


def unpack(database: Database, table: str, columns: list[str]) -> dict[str, Unpacked]:
    """Add the fields of these loaded columns to their table, and return them by their column."""
    unpacked = {}
    for column in _may_hold_documents(database, table, columns):
        paths, is_complete = _common_paths(_sample_paths(database, table, column))
        if paths:
            fields = [column + path for path in paths]
            unpacked[column] = Unpacked("object" if is_complete else "wide_object", fields)
    _add_fields(database, table, {column: entry.fields for column, entry in unpacked.items()})
    return unpacked


def restore_fields(database: Database, table: str, wanted: Iterable[str]) -> None:
    """Add the wanted fields to a loaded table. Where a value lacks a key, its field is NULL."""
    stored = database.tables[table].types
    fields: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(wanted):
        if column := column_of_field(name, stored):
            fields[column].append(name)
    documents = _may_hold_documents(database, table, list(fields))
    # A column of other values is not the one that the fields came from.
    for column in fields.keys() - documents:
        is_filled = f"NOT {values.is_missing(f'{quote(column)}::VARCHAR')}"
        if database.rows(f"SELECT 1 FROM {quote(table)} WHERE {is_filled} LIMIT 1"):
            del fields[column]
    _add_fields(database, table, fields)


def column_of_field(name: str, columns: Iterable[str]) -> str | None:
    """Return the column of which a name could be a field, unless it names a column itself."""
    starts = [name[: mark.start()] for mark in re.finditer(r"[.\[]", name)]
    if not starts or find_name(name, columns):
        return None
    return next(filter(None, (find_name(start, columns) for start in reversed(starts))), None)


def _may_hold_documents(database: Database, table: str, columns: list[str]) -> list[str]:
    """Return the columns in which some value starts as an object or a list does."""
    types = {column: database.stored_type(table, column) for column in columns}
    texts = [column for column in columns if types[column] == "VARCHAR"]
    starts = [f"bool_or(left(ltrim({quote(column)}), 1) IN ('{{', '['))" for column in texts]
    has_start = dict(zip(texts, database.aggregates(table, starts), strict=True))
    return [name for name in columns if values.is_nested(types[name]) or has_start.get(name)]


def _sample_paths(database: Database, table: str, column: str) -> list[_Path]:
    """Describe every path in a sample of a column's values, or none if it does not hold JSON."""
    document = values.as_json("v", database.stored_type(table, column))
    rows = database.rows(
        rf"""WITH sample AS MATERIALIZED (
                 SELECT {document} AS document
                 FROM (FROM (SELECT DISTINCT {quote(column)} AS v FROM {quote(table)})
                       WHERE v IS NOT NULL ORDER BY hash(v) LIMIT {SAMPLED_DOCUMENTS}))
             SELECT regexp_replace(fullkey[2:], '("(?:[^"\\]|\\.)*")|(\[)\d+(\])', '\1\2\3', 'g'),
                    count(*), count_if(type = 'ARRAY'), count_if(type = 'OBJECT'),
                    coalesce(max(TRY_CAST(key AS INTEGER))::BIGINT + 1, 0),
                    bool_or(type = 'DOUBLE'),
                    bool_or(regexp_matches(coalesce(atom::VARCHAR, ''), ?))
                    OR avg(regexp_matches(coalesce(atom::VARCHAR, ''), ?)::INTEGER) > 0.5
             FROM sample, json_tree(document)
             WHERE type != 'NULL'
               AND (SELECT count_if(json_type(document) IN ('OBJECT', 'ARRAY')) / count(*)
                    FROM sample) >= {MIN_VALID_SHARE}
             GROUP BY 1 ORDER BY 1""",
        [f'^"{values.DATE_START}', f'^"?{values.DATE_LIKE}'],
    )
    return [_Path(path.replace("[]", _ANY_POSITION), *counts) for path, *counts in rows]


def _common_paths(sampled: list[_Path]) -> tuple[list[str], bool]:
    """Return the paths that become columns, and whether those are all that could."""
    by_path = {entry.path: entry for entry in sampled}
    # No cutoff could hide the later entries of a list, so dated ones are never unpacked.
    dated_lists = tuple(
        entry.path.partition(_ANY_POSITION)[0] + _ANY_POSITION
        for entry in sampled
        if _ANY_POSITION in entry.path and _is_dated(entry)
    )
    counts: dict[str, int] = {}
    for entry in sampled:
        entries = by_path.get(entry.path + _ANY_POSITION)
        if entry.path.startswith(dated_lists) or entry.path.endswith(_ANY_POSITION):
            continue
        # Nor could it hide the values under keys that are dates.
        if re.search(rf'\."?{values.DATE_LIKE}', entry.path):
            continue
        if entries and entries.path not in dated_lists:
            if entries.n_objects:
                continue
            if _is_vector(entry, entries):
                counts |= {f"{entry.path}[{i}]": entry.n_lists for i in range(entries.length)}
                continue
        if entry.path and entry.n_objects < entry.n_values:
            counts[entry.path] = entry.n_values

    # A JSON path cannot name a key that is empty, or that is a wildcard.
    named = [path for path in counts if '.""' not in path and '."*"' not in path]
    common = sorted(named, key=lambda path: -counts[path])
    if len(common) > MANY_FIELDS:
        common = [path for path in common if counts[path] >= RARE_SHARE * by_path[""].n_values]
    # SQL cannot tell names apart by their letter case, so the commonest spelling is the one read.
    chosen = set({path.casefold(): path for path in reversed(common[:MAX_FIELDS])}.values())
    return [path for path in counts if path in chosen], len(chosen) == len(counts)


def _is_dated(entry: _Path) -> bool:
    return entry.has_dates or names.plainly_names_a_date(entry.path.rpartition(".")[2] or "[]")


def _is_vector(lists: _Path, entries: _Path) -> bool:
    """Tell whether lists of measurements all have one length, so that each place has a meaning."""
    has_one_length = entries.n_values == lists.n_lists * entries.length
    return entries.has_fractions and has_one_length and _ANY_POSITION not in lists.path


def _add_fields(database: Database, table: str, fields: dict[str, list[str]]) -> None:
    """Add fields to a table, given by their column. A stored column keeps its name."""
    taken = {name.casefold() for name in database.tables[table].types}
    steps = {}
    expressions: dict[str, str] = {}
    for column, field_names in fields.items():
        document, texts = quote(f"#json {column}"), quote(f"#fields {column}")
        paths = {
            name: literal("$" + name[len(column) :])
            for name in field_names
            if name.casefold() not in taken
        }
        steps[document] = values.as_json(quote(column), database.stored_type(table, column))
        single = [name for name, path in paths.items() if _ANY_POSITION not in path]
        if single:
            # One call for all paths parses each value only once.
            listed = ", ".join(paths[name] for name in single)
            steps[texts] = f"json_extract_string({document}, [{listed}])"
        lists = {name: f"to_json(json_extract({document}, {paths[name]}))" for name in paths}
        singles = {name: f"{texts}[{i}]" for i, name in enumerate(single, start=1)}
        expressions |= {name: f"{sql}::VARCHAR" for name, sql in (lists | singles).items()}
    if expressions:
        database.add_columns(table, expressions, steps)
