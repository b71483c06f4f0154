"""What is to be predicted: the kind of task, the classes, and each example's answer."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet import limits
from relnet.errors import RelnetError, listing, suggest
from relnet.features.tables import to_numpy
from relnet.schema import values
from relnet.schema.columns import Column, column_sql, judge_columns
from relnet.settings import LabelValue, Settings, TaskKind, as_list
from relnet.sources.database import Database
from relnet.sources.sql import quote

MOST_INTEGER_CLASSES = 10
FEWEST_LABELS = 10
YES = ("1", "yes", "y", "t", "positive", "pos")

log = logging.getLogger("relnet")


@dataclass(frozen=True)
class Label:
    name: str
    kind: TaskKind
    classes: tuple[LabelValue, ...] = ()  # as stored; for a binary label (negative, positive)


def read_label(
    database: Database, table: str, column: str, name: str, settings: Settings, is_code: bool
) -> tuple[Label, NDArray[np.float64]]:
    """The label, and by row of `table` its number or class position, NaN where it is missing."""
    judged = judge_columns(database, table, [column], {}, trusted=(column,))[column]
    if judged.kind in ("date", "unsupported"):
        raise RelnetError(f"{name} holds neither classes nor numbers. Choose another --class.")
    is_number = judged.kind == "number"
    text = column_sql(database, table, Column(column, "category", judged.format))
    if is_number:
        number = column_sql(database, table, judged)
        unread, example, spellings = database.row(
            f"""SELECT count(word) FILTER (unread), min(word) FILTER (unread), count(DISTINCT word)
                FROM (SELECT {text} AS word, {number} IS NULL AS unread FROM {quote(table)})"""
        )
        if unread and spellings <= 2 * MOST_INTEGER_CLASSES and settings.task != "regression":
            is_number = False  # 0, 1, 2 and '3+' are classes
        elif unread:
            log.warning(
                "%d labels in %s, such as %r, are no usable numbers.", unread, name, example
            )
    if is_number:
        text = values.as_key(f"({number})", "DOUBLE")
    labelled = f"""(SELECT {text} AS class, {quote(column)} AS stored FROM {quote(table)})
                   WHERE class IS NOT NULL"""
    filled, distinct = database.row(f"SELECT count(*), count(DISTINCT class) FROM {labelled}")
    found = database.rows(
        f"""SELECT class, min(stored), count(*) FROM {labelled} GROUP BY class
            ORDER BY TRY_CAST(class AS DOUBLE), class LIMIT {limits.CLASSES}"""
    )
    _check_learnable(name, found, filled, settings)
    kind = settings.task or _likely_kind(found, distinct, is_number and not is_code, settings)
    if as_list(settings.positive) and kind != "binary":
        raise RelnetError(f"--positive makes a binary task, not {kind}. Drop it, or drop --task.")
    if kind == "regression":
        if not is_number:
            raise RelnetError(f"{name} does not hold numbers. Drop --task regression.")
        (labels,) = database.by_row(table, [number])
        return Label(name, kind), to_numpy(labels)

    fix = "Use --task regression." if is_number else "Choose a --class with fewer values."
    limits.check_limit(distinct, limits.CLASSES, f"Classes in {name}", fix)
    if kind == "multiclass" and distinct > filled / 2:
        raise RelnetError(f"{name} has {distinct} classes in {filled} rows: too few each. {fix}")
    texts = [row[0] for row in found]
    stored = [_as_stored(row[0], row[1], is_number and judged.format == "plain") for row in found]
    positions: NDArray[Any] = np.arange(len(found))
    if kind == "binary":
        positions = np.isin(texts, _positive_classes(database, name, found, settings))
        stored = [
            _either([s for s, p in zip(stored, positions, strict=True) if p == side])
            for side in (0, 1)
        ]
    (codes,) = database.by_row(table, [text])
    places = to_numpy(pc.index_in(codes, pa.array(texts)).fill_null(-1))
    return Label(name, kind, tuple(stored)), np.append(positions, np.nan)[places]


def _check_learnable(
    name: str, found: list[tuple[Any, ...]], filled: int, settings: Settings
) -> None:
    rows = "every row that --where keeps" if settings.where else "every row"
    if not found:
        raise RelnetError(
            f"{name} is NULL in {rows}. Fill in known labels, or choose another --class."
        )
    if len(found) == 1:
        raise RelnetError(
            f"{name} has only one class: it is {found[0][1]} in {rows} that has a label. "
            "Label some rows of another class too; NULL means unknown, not 'no'."
        )
    if filled < FEWEST_LABELS:
        raise RelnetError(f"{name} has only {filled} labels. Label at least {FEWEST_LABELS} rows.")


def _likely_kind(
    found: list[tuple[Any, ...]], distinct: int, is_number: bool, settings: Settings
) -> TaskKind:
    if distinct == 2 or as_list(settings.positive):
        return "binary"
    few_integers = distinct <= MOST_INTEGER_CLASSES and all("." not in row[0] for row in found)
    repeated = distinct <= sum(row[2] for row in found) / 2
    return "regression" if is_number and not (few_integers and repeated) else "multiclass"


def _positive_classes(
    database: Database, name: str, found: list[tuple[Any, ...]], settings: Settings
) -> list[str]:
    stored = {text: str(value) for text, value, _ in found}
    if not (given := [str(value) for value in as_list(settings.positive)]):
        if len(found) > 2:
            raise RelnetError(
                f"{name} has the classes {listing(stored.values())}. "
                "Say with --positive which of them count as positive."
            )
        agreeing = [text for text in stored if text.lower() in YES]
        rarer = min(reversed(found), key=lambda row: row[2])[0]
        return agreeing[:1] or [rarer]

    def as_class(value: str) -> str:
        query = f"SELECT {values.as_category('v', 'VARCHAR', 'codes')} FROM (SELECT ? AS v)"
        return database.workspace.execute(query, [value]).fetchall()[0][0]

    parts = [
        part
        for value in given
        for part in ([value] if as_class(value) in stored else value.split(","))
    ]
    for part in parts:
        if as_class(part) not in stored:
            raise RelnetError(
                f"--positive: {name} is never '{part}'. {suggest(part, stored.values())}"
            )
    positive = sorted(set(map(as_class, parts)))
    if len(positive) == len(found):
        raise RelnetError(f"--positive names every class of {name}. Leave at least one out.")
    return positive


def _as_stored(text: str, value: Any, is_plain_number: bool) -> LabelValue:
    if isinstance(value, bool | int | float):
        return value
    if is_plain_number:
        return float(text) if "." in text else int(text)
    return str(value).strip()


def _either(classes: list[LabelValue]) -> LabelValue:
    return classes[0] if len(classes) == 1 else ",".join(map(str, classes))
