"""Read what is to be predicted: the kind of task, the classes, and each example's label."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet import limits
from relnet.errors import RelnetError, listing, option, suggest
from relnet.features.tables import to_numpy
from relnet.schema import values
from relnet.schema.columns import Column, column_sql, judge_columns
from relnet.settings import LabelValue, Settings, TaskKind, as_list
from relnet.sources.database import Database
from relnet.sources.sql import quote
from relnet.tasks.kinds import TASK_KINDS
from relnet.tasks.task import Task

# A label with more distinct integers than this is taken for a quantity.
MOST_INTEGER_CLASSES = 10
# Numbers mixed with words, such as 0, 1, 2 and '3+', are classes up to this many values.
MOST_MIXED_CLASSES = 2 * MOST_INTEGER_CLASSES
# Nothing can be learned or validated on fewer labelled rows than this.
FEWEST_LABELS = 10
# This many of the labels that cannot be read are named.
NAMED_UNREAD_LABELS = 3
# A class with one of these names is the positive one, unless the user says otherwise.
POSITIVE_NAMES = ("1", "yes", "y", "t", "positive", "pos")


class _LabelColumn(NamedTuple):
    """Where a label is stored, and how it is read.

    Attributes:
        name: What messages call the label.
        table: The workspace table that holds it.
        column: Its column in that table.
        text_sql: SQL for a text that is the same for all the ways of writing one value.
        number_sql: SQL for its value as a number, or None if it does not hold numbers.
        is_plain_number: Whether it holds numbers with no special format, such as a currency.
    """

    name: str
    table: str
    column: str
    text_sql: str
    number_sql: str | None = None
    is_plain_number: bool = False


class _Value(NamedTuple):
    """One distinct value of a label: its text, one way in which it is stored, and its count."""

    text: str
    stored: Any
    n_rows: int


class _ValueCounts(NamedTuple):
    """A label's distinct values in order, up to the limit on classes, and counts over them all."""

    values: list[_Value]
    n_distinct: int
    n_labelled: int


def read_label(
    database: Database, table: str, column: str, name: str, settings: Settings, is_code: bool
) -> tuple[Task, NDArray[np.float64]]:
    """Return the task of predicting `table.column`, and the label of each row.

    A row's label is its number or the position of its class, and NaN where it is missing. `name`
    is what messages call the label. `is_code` says that its numbers name things, as ids do.
    """
    source = _judge_label(database, table, column, name, settings)
    counts = _count_values(database, source)
    _check_learnable(name, counts, settings)
    is_quantity = source.number_sql is not None and not is_code
    kind = _choose_kind(counts, is_quantity, settings)

    classes: tuple[LabelValue, ...] = ()
    if kind == "regression":
        labels = _read_numbers(database, source)
    else:
        _check_class_count(source, counts, kind)
        if kind == "binary":
            positive = _positive_texts(database, name, counts.values, settings)
            classes, class_ids = _binary_classes(source, counts.values, positive)
        else:
            classes = tuple(_as_stored(source, value) for value in counts.values)
            class_ids = list(range(len(classes)))
        labels = _read_class_ids(database, source, counts.values, class_ids)
    return TASK_KINDS[kind](name, classes), labels


def describe_unread_labels(
    database: Database, table: str, column: str, name: str, labels: NDArray[np.float64]
) -> str | None:
    """Count and name the values of a label that are neither empty nor among the `labels`."""
    if not np.isnan(labels).any():
        return None
    (texts,) = database.by_row(table, [f"nullif(trim({quote(column)}::VARCHAR), '')"])
    unread = texts.filter(np.isnan(labels)).drop_null()
    if len(unread) == 0:
        return None
    counts = pa.Table.from_struct_array(pc.value_counts(unread))
    commonest = counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"]
    examples = ", ".join(repr(text[:40]) for text in commonest[:NAMED_UNREAD_LABELS].to_pylist())
    rows = "1 row" if len(unread) == 1 else f"{len(unread):,} rows"
    return f"{rows} with {name} such as {examples}"


def _judge_label(
    database: Database, table: str, column: str, name: str, settings: Settings
) -> _LabelColumn:
    """Decide whether the label is read as numbers or as text."""
    judged = judge_columns(database, table, [column], {}, trusted=(column,))[column]
    if judged.is_plain_date or judged.kind == "unsupported":
        raise RelnetError(
            f"{name} holds neither classes nor numbers. Choose another {option('label')}."
        )
    text_sql = column_sql(database, table, Column(column, "category", judged.format))
    as_text = _LabelColumn(name, table, column, text_sql)
    if judged.kind != "number":
        return as_text

    number_sql = column_sql(database, table, judged)
    n_unreadable, n_distinct = database.row(
        f"""SELECT count(word) FILTER (unread), count(DISTINCT word)
            FROM (SELECT {text_sql} AS word, {number_sql} IS NULL AS unread FROM {quote(table)})"""
    )
    if n_unreadable and n_distinct <= MOST_MIXED_CLASSES and settings.task != "regression":
        return as_text
    return as_text._replace(
        text_sql=values.as_key(f"({number_sql})", "DOUBLE"),
        number_sql=number_sql,
        is_plain_number=judged.format == "plain",
    )


def _count_values(database: Database, source: _LabelColumn) -> _ValueCounts:
    labelled = f"""(SELECT {source.text_sql} AS class, {quote(source.column)} AS stored
                    FROM {quote(source.table)}) WHERE class IS NOT NULL"""
    n_labelled, n_distinct = database.row(f"SELECT count(*), count(DISTINCT class) FROM {labelled}")
    rows = database.rows(
        f"""SELECT class, min(stored), count(*) FROM {labelled} GROUP BY class
            ORDER BY TRY_CAST(class AS DOUBLE), class LIMIT {limits.CLASSES}"""
    )
    return _ValueCounts([_Value(*row) for row in rows], n_distinct, n_labelled)


def _check_learnable(name: str, counts: _ValueCounts, settings: Settings) -> None:
    rows = f"every row that {option('where')} keeps" if settings.where else "every row"
    if counts.n_distinct == 0:
        raise RelnetError(
            f"{name} is NULL in {rows}. Fill in known labels, or choose another {option('label')}."
        )
    if counts.n_distinct == 1:
        raise RelnetError(
            f"{name} has only one class: it is {counts.values[0].stored} in {rows} that has a "
            "label. Label some rows of another class too; NULL means unknown, not 'no'."
        )
    if counts.n_labelled < FEWEST_LABELS:
        raise RelnetError(
            f"{name} has only {counts.n_labelled} labels. Label at least {FEWEST_LABELS} rows."
        )


def _choose_kind(counts: _ValueCounts, is_quantity: bool, settings: Settings) -> TaskKind:
    """Return the kind of task that the user states, or else the one that the values suggest."""
    if as_list(settings.positive):
        if settings.task and settings.task != "binary":
            raise RelnetError(
                f"{option('positive')} makes a binary task, not {settings.task}. "
                f"Drop it, or drop {option('task')}."
            )
        return "binary"
    if settings.task:
        return settings.task
    if counts.n_distinct == 2:
        return "binary"
    are_few = counts.n_distinct <= MOST_INTEGER_CLASSES
    are_integers = all("." not in value.text for value in counts.values)
    are_repeated = counts.n_distinct <= counts.n_labelled / 2
    if not is_quantity or (are_few and are_integers and are_repeated):
        return "multiclass"
    return "regression"


def _read_numbers(database: Database, source: _LabelColumn) -> NDArray[np.float64]:
    if source.number_sql is None:
        raise RelnetError(
            f"{source.name} does not hold numbers. Drop {option('task', 'regression')}."
        )
    (numbers,) = database.by_row(source.table, [source.number_sql])
    return to_numpy(numbers)


def _check_class_count(source: _LabelColumn, counts: _ValueCounts, kind: TaskKind) -> None:
    if source.number_sql is None:
        fix = f"Choose a {option('label')} with fewer values."
    else:
        fix = f"Use {option('task', 'regression')}."
    limits.check_limit(counts.n_distinct, limits.CLASSES, f"Classes in {source.name}", fix)
    if kind == "multiclass" and counts.n_distinct > counts.n_labelled / 2:
        raise RelnetError(
            f"{source.name} has {counts.n_distinct} classes in {counts.n_labelled} rows: "
            f"too few each. {fix}"
        )


def _read_class_ids(
    database: Database, source: _LabelColumn, distinct: list[_Value], class_ids: list[int]
) -> NDArray[np.float64]:
    """Return the class of each row, given the class of each distinct value."""
    (texts,) = database.by_row(source.table, [source.text_sql])
    distinct_texts = pa.array([value.text for value in distinct])
    value_ids = to_numpy(pc.index_in(texts, distinct_texts).fill_null(-1))
    # A missing label has the id -1, which picks the NaN at the end.
    return np.array([*class_ids, np.nan])[value_ids]


def _binary_classes(
    source: _LabelColumn, distinct: list[_Value], positive_texts: set[str]
) -> tuple[tuple[LabelValue, ...], list[int]]:
    """Return the negative and the positive class, and which of the two each value belongs to."""
    negatives = [value for value in distinct if value.text not in positive_texts]
    positives = [value for value in distinct if value.text in positive_texts]
    classes = (_merged_class(source, negatives), _merged_class(source, positives))
    class_ids = [1 if value.text in positive_texts else 0 for value in distinct]
    return classes, class_ids


def _positive_texts(
    database: Database, name: str, distinct: list[_Value], settings: Settings
) -> set[str]:
    """Return the texts of the values that count as positive."""
    stated = [str(value) for value in as_list(settings.positive)]
    if not stated:
        return {_guess_positive(name, distinct).text}

    stored_by_text = {value.text: str(value.stored) for value in distinct}
    is_boolean = stored_by_text.keys() == {"0", "1"}
    format_ = values.BOOLEAN if is_boolean else "codes"
    positive_texts = set()
    for entry in stated:
        # Commas separate classes, unless they are part of one class's name.
        is_one_class = _as_class_text(database, entry, format_) in stored_by_text
        parts = [entry] if is_one_class else entry.split(",")
        for part in parts:
            text = _as_class_text(database, part, format_)
            if text not in stored_by_text:
                hint = suggest(part, stored_by_text.values())
                raise RelnetError(f"{option('positive')}: {name} is never '{part}'. {hint}")
            positive_texts.add(text)
    if len(positive_texts) == len(distinct):
        raise RelnetError(
            f"{option('positive')} names every class of {name}. Leave at least one out."
        )
    return positive_texts


def _guess_positive(name: str, distinct: list[_Value]) -> _Value:
    """Return the one of two values that means yes, or else the rarer, or else the second."""
    if len(distinct) > 2:
        raise RelnetError(
            f"{name} has the classes {listing(str(value.stored) for value in distinct)}. "
            f"Say with {option('positive')} which of them count as positive."
        )
    for value in distinct:
        if value.text.lower() in POSITIVE_NAMES:
            return value
    first, second = distinct
    return first if first.n_rows < second.n_rows else second


def _as_class_text(database: Database, typed: str, format_: str) -> str:
    """Clean up a class that the user typed in the same way as the stored ones."""
    query = f"SELECT {values.as_category('v', 'VARCHAR', format_)} FROM (SELECT ? AS v)"
    (text,) = database.row(query, [typed])
    return text


def _as_stored(source: _LabelColumn, value: _Value) -> LabelValue:
    """Return a value as predictions show it: as a boolean or a number if it is one."""
    if isinstance(value.stored, bool | int | float):
        return value.stored
    if source.is_plain_number:
        return float(value.text) if "." in value.text else int(value.text)
    return str(value.stored).strip()


def _merged_class(source: _LabelColumn, members: list[_Value]) -> LabelValue:
    """Return the name of a class: its only value, or all its values joined by commas."""
    stored = [_as_stored(source, value) for value in members]
    if len(stored) == 1:
        return stored[0]
    return ",".join(str(value) for value in stored)
