"""The linked rows and values that pushed each prediction up or down.

Gradients pick the candidates. Then each is really taken away: a row is removed from its
set, or a value is silenced. One pass tries one candidate of every example at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relnet.array_types import Ints
from relnet.batching.walk import Visit
from relnet.explaining import wording
from relnet.explaining.trial import Probes, Trial
from relnet.features.keys import key_texts
from relnet.plan.fields import Field

VALUES_SHOWN, SHOWN_SHARE = 3, 0.25  # of a row's values, and of the say of its strongest
SMALLEST_SHARE, SMALLEST_PROBABILITY = 0.04, 1e-5  # the first is of an example's largest effect

COLUMNS = pa.schema(
    {"example": pa.int64(), "rank": pa.int64(), "path": pa.string(), "table": pa.string()}
    | {"key": pa.string(), "text": pa.string(), "effect": pa.float64()}
)


@dataclass(frozen=True)
class _Source:
    """Where candidates come from: the rows of a set, or one field beside the target's row."""

    visit: Visit
    slots: Ints  # [batches, rows]: the slot of the example that each row serves
    field: int | None = None


def find_reasons(trial: Trial, most: int, tried: int) -> pa.Table:
    """Up to `most` for each example, strongest first, in `COLUMNS`."""
    slopes, width = trial.slopes(), trial.walk.rows.shape[1]
    sources = list(_sources(trial))
    found = _candidates(sources, slopes, width, tried)
    effects = np.zeros(len(found))
    for rank in range(found["rank"].max(initial=-1) + 1):
        own = found["rank"] == rank
        effects[own] = _try(trial, sources, found[own]).ravel()[found["example"][own]]
    effects[_is_owed_to_a_nested_row(sources, found, effects)] = 0
    effects[trial.subject.gives_probabilities & (np.abs(effects) < SMALLEST_PROBABILITY)] = 0
    largest = np.zeros(trial.walk.rows.size)
    np.maximum.at(largest, found["example"], np.abs(effects))
    order, found["rank"] = _ranked(found["example"], np.abs(effects))
    kept = (found["rank"] < most) & (np.abs(effects) > SMALLEST_SHARE * largest[found["example"]])
    found, effects = found[order][kept[order]], effects[order][kept[order]]
    tables = [COLUMNS.empty_table()]
    for number in np.unique(found["source"]):
        own, source = found["source"] == number, sources[number]
        columns = _describe(trial, source, slopes, found[own], effects[own])
        examples = trial.walk.example_ids.ravel()[found["example"][own]]
        tables.append(
            pa.table(
                [examples, found["rank"][own], *columns, wording.rounded(effects[own])], COLUMNS
            )
        )
    return pa.concat_tables(tables).sort_by([("example", "ascending"), ("rank", "ascending")])


def _sources(trial: Trial) -> Iterator[_Source]:
    def below(visit: Visit, slots: Ints) -> Iterator[_Source]:
        for child in visit.children:
            own = slots
            if child.segments:
                segment_ids = np.minimum(child.segments.segment_ids, slots.shape[1] - 1)
                yield _Source(child, own := np.take_along_axis(slots, segment_ids, axis=1))
            yield from below(child, own)

    slots = np.broadcast_to(np.arange(trial.walk.rows.shape[1]), trial.walk.rows.shape)
    for visit in trial.walk.joined():
        count = len(trial.subject.fields[visit.node.path].listed)
        yield from (_Source(visit, slots, field) for field in range(visit is trial.walk, count))
    yield from below(trial.walk, slots)


def _candidates(sources: list[_Source], slopes: Probes, width: int, tried: int) -> NDArray[Any]:
    """Records of each example's likeliest reasons. An example is a place in [batches, slots]."""
    names = "source", "batch", "place", "example", "rank"
    parts, sizes = [np.zeros((0, len(names)), np.intp)], [np.zeros(0)]
    for number, source in enumerate(sources):
        visit = source.visit
        if source.field is None:
            size = sum(np.abs(slopes[v.node.path]).sum(axis=-1) for v in visit.joined())
        else:
            size = np.abs(slopes[visit.node.path][..., source.field])
        batch, place = np.nonzero((visit.rows >= 0) & (size > 0))
        example = batch * width + source.slots[batch, place]
        parts.append(np.stack([np.full_like(batch, number), batch, place, example, batch], axis=1))
        sizes.append(np.asarray(size)[batch, place])
    found = np.concatenate(parts).view([(name, np.intp) for name in names])[:, 0]
    _, found["rank"] = _ranked(found["example"], np.concatenate(sizes))
    return found[found["rank"] < tried]


def _ranked(groups: Ints, sizes: NDArray[Any]) -> tuple[Ints, Ints]:
    """The order by group and falling size, and each entry's rank within its group."""
    order, ranks = np.lexsort((-sizes, groups)), np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order, ranks


def _try(trial: Trial, sources: list[_Source], found: NDArray[Any]) -> NDArray[Any]:
    gone, silenced = {}, trial.blank_probes()
    for number in np.unique(found["source"]):
        own, source = found[found["source"] == number], sources[number]
        path = source.visit.node.path
        if source.field is None:
            gone[path] = np.zeros(source.slots.shape, bool)
            gone[path][own["batch"], own["place"]] = True
        else:
            silenced[path][own["batch"], own["place"], source.field] = -1
    return trial.effects(gone, silenced)


def _is_owed_to_a_nested_row(
    sources: list[_Source], found: NDArray[Any], effects: NDArray[Any]
) -> NDArray[np.bool_]:
    """An order that matters for one of its items is not named beside that item."""
    numbers = {s.visit.node.path: i for i, s in enumerate(sources) if s.field is None}
    is_owed = np.zeros(len(found), bool)
    for number in numbers.values():
        outer, own = sources[number].visit, found["source"] == number
        nested = np.zeros(outer.rows.shape)
        for inner in (child for visit in outer.joined() for child in visit.children):
            if inner.segments:
                theirs = found["source"] == numbers[inner.node.path]
                batch, place = found["batch"][theirs], found["place"][theirs]
                np.add.at(
                    nested, (batch, inner.segments.segment_ids[batch, place]), effects[theirs]
                )
        shares = nested[found["batch"][own], found["place"][own]] * np.sign(effects[own])
        is_owed[own] = shares > np.abs(effects[own]) / 2
    return is_owed


def _describe(
    trial: Trial, source: _Source, slopes: Probes, found: NDArray[Any], effects: NDArray[Any]
) -> list[pa.Array]:
    """Path, table, key and text."""
    subject, visit, at = trial.subject, source.visit, (found["batch"], found["place"])
    batches, node, root = wording.by_path(trial.walk, trial.run), visit.node, trial.walk.node.path
    keys = key_texts(subject.keys[node.table].take(visit.rows[at]))

    def phrase(owner: Visit, field: Field, start: str, among: Any = slice(None)) -> pa.Array:
        place = at[0][among], at[1][among]
        numbers = batches[owner.node.path].numbers.mT[place]
        values = wording.values_of(subject.arrays, field, owner.rows[place], numbers)
        return wording.joined(f"{wording.field_name(field, start)} = ", values)

    if source.field is not None:
        text = phrase(visit, subject.fields[node.path].listed[source.field], root)
    elif subject.arrays.plan.tables[node.table].is_words:
        text = wording.joined(f"{wording.relative(node.path, root)}: the word ", keys)
    else:
        fields = [(v, f) for v in visit.joined() for f in subject.fields[v.node.path].listed]
        says = np.hstack([slopes[v.node.path][at] for v in visit.joined()])
        says[:, [field.kind in ("exists", "rows since") for _, field in fields]] = 0
        shown = _strongest(says, effects)
        phrases = pa.repeat(pa.scalar(None, pa.string()), len(found))
        for i in np.flatnonzero(shown.any(axis=0)):
            own = wording.joined(
                phrases.filter(shown[:, i]),
                phrase(*fields[i], node.path, shown[:, i]),
                separator=", ",
            )
            phrases = pc.replace_with_mask(phrases, pa.array(shown[:, i]), own)
        named = wording.joined(f"{wording.relative(node.path, root)} ", keys)
        text = wording.joined(named, phrases, separator=": ")
    return [*(pa.repeat(name, len(found)) for name in (node.path, node.table)), keys, text]


def _strongest(says: NDArray[Any], effects: NDArray[Any]) -> NDArray[np.bool_]:
    """[rows, fields]: those that make the row count. They pull the way that the whole row does,
    which past a peak, as with "exactly two", is not the way of its effect."""
    agreeing = says * np.sign(effects)[:, None]
    is_past_peak = agreeing.max(axis=1) < -SHOWN_SHARE * agreeing.min(axis=1)
    agreeing[is_past_peak] *= -1
    least = np.sort(agreeing, axis=1)[:, -min(VALUES_SHOWN, says.shape[1]), None]
    return (agreeing >= least) & (agreeing > SHOWN_SHARE * agreeing.max(axis=1, keepdims=True))
