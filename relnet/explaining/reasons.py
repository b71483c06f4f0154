"""The linked rows and values that pushed each prediction up or down.

Gradients pick the candidates. Then each is really taken away: a row is removed from its set, or a
value is silenced. One pass tries one candidate of every example at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.walk import Visit
from relnet.explaining.ablation import Ablation, Explainer, Probes
from relnet.explaining.phrases import describe_feature, describe_rows, row_keys
from relnet.features.examples import Examples
from relnet.inputs.base import Exists, RowIndex, round_to_digits

# An effect below this share of an example's largest is no reason.
SMALLEST_SHARE = 0.04
EFFECT_DIGITS = 4

REASONS_SCHEMA = pa.schema(
    {
        "example": pa.int64(),
        "rank": pa.int64(),
        "path": pa.string(),
        "table": pa.string(),
        "key": pa.string(),
        "text": pa.string(),
        "effect": pa.float64(),
    }
)


@dataclass(frozen=True)
class _Source:
    """Where candidates come from: the rows of a set, or one feature beside the target's row."""

    visit: Visit
    example_slots: Ints  # [batches, rows]. This is the slot of the example that each row serves.
    feature: int | None = None


@dataclass(frozen=True)
class _Candidates:
    """Rows or values that may be reasons. Each array has one entry for each."""

    source_ids: Ints
    batch_ids: Ints
    row_ids: Ints  # This is the position in the batch.
    slots: Ints  # This is the example's position in the flattened [batches, slots].
    strengths: Floats  # This is first the size of the gradient, and later the measured effect.

    def take(self, chosen: Ints | Mask) -> Self:
        return type(self)(**{name: array[chosen] for name, array in vars(self).items()})

    @property
    def index(self) -> RowIndex:
        return self.batch_ids, self.row_ids

    def ranks(self) -> Ints:
        """Return each candidate's rank among those of its example, from 0 for the strongest."""
        order = np.lexsort((-np.abs(self.strengths), self.slots))
        sorted_slots = self.slots[order]
        ranks = np.empty(len(order), np.intp)
        ranks[order] = np.arange(len(order)) - np.searchsorted(sorted_slots, sorted_slots)
        return ranks


def find_reasons(
    explainer: Explainer, examples: Examples, max_reasons: int, max_candidates: int
) -> pa.Table:
    """Return each example's reasons, the strongest first. The column `example` counts from 0."""
    return pa.concat_tables(
        _reasons_in_walk(ablation, max_reasons, max_candidates)
        for ablation in explainer.ablations(examples)
    )


def _reasons_in_walk(ablation: Ablation, max_reasons: int, max_candidates: int) -> pa.Table:
    grads = ablation.grads()
    sources = list(_sources(ablation.walk))
    candidates = _all_candidates(sources, grads, n_slots=ablation.walk.rows.shape[1])
    candidates = candidates.take(candidates.ranks() < max_candidates)

    effects = _measure_effects(ablation, sources, candidates)
    effects[_is_owed_to_nested_rows(sources, candidates, effects)] = 0
    effects[np.abs(effects) < ablation.explainer.task.smallest_effect] = 0
    candidates = replace(candidates, strengths=effects)
    largest_effects = np.zeros(ablation.walk.rows.size)
    np.maximum.at(largest_effects, candidates.slots, np.abs(effects))
    is_notable = np.abs(effects) > SMALLEST_SHARE * largest_effects[candidates.slots]
    ranks = candidates.ranks()
    is_reason = is_notable & (ranks < max_reasons)

    tables = [REASONS_SCHEMA.empty_table()]
    for source_id in np.unique(candidates.source_ids[is_reason]):
        chosen = is_reason & (candidates.source_ids == source_id)
        reasons = candidates.take(chosen)
        tables.append(_as_table(ablation, sources[source_id], grads, reasons, ranks[chosen]))
    return pa.concat_tables(tables).sort_by([("example", "ascending"), ("rank", "ascending")])


def _sources(walk: Visit) -> Iterator[_Source]:
    slots = np.broadcast_to(np.arange(walk.rows.shape[1]), walk.rows.shape)
    for visit in walk.joined():
        for position, feature in enumerate(visit.node.features):
            # That the target's row exists is no reason for anything.
            if visit is not walk or not isinstance(feature, Exists):
                yield _Source(visit, slots, position)
    yield from _sets_below(walk, slots)


def _sets_below(visit: Visit, example_slots: Ints) -> Iterator[_Source]:
    for child in visit.children:
        child_slots = example_slots
        if child.segments:
            # Padding belongs to an extra segment, which has no slot.
            segment_ids = np.minimum(child.segments.segment_ids, example_slots.shape[1] - 1)
            child_slots = np.take_along_axis(example_slots, segment_ids, axis=1)
            yield _Source(child, child_slots)
        yield from _sets_below(child, child_slots)


def _all_candidates(sources: list[_Source], grads: Probes, n_slots: int) -> _Candidates:
    """Return every row and value that has a gradient."""
    no_ids = np.zeros(0, np.intp)
    parts = [(no_ids, no_ids, no_ids, no_ids, np.zeros(0))]
    for source_id, source in enumerate(sources):
        visit = source.visit
        if source.feature is None:
            sizes = np.sum([np.abs(grads[v.node.path]).sum(axis=-1) for v in visit.joined()], 0)
        else:
            sizes = np.abs(grads[visit.node.path][..., source.feature])
        batch_ids, row_ids = np.nonzero((visit.rows >= 0) & (sizes > 0))
        slots = batch_ids * n_slots + source.example_slots[batch_ids, row_ids]
        source_ids = np.full_like(batch_ids, source_id)
        parts.append((source_ids, batch_ids, row_ids, slots, sizes[batch_ids, row_ids]))
    return _Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _measure_effects(ablation: Ablation, sources: list[_Source], candidates: _Candidates) -> Floats:
    """Take away the first candidate of every example, then the second of each, and so on."""
    ranks = candidates.ranks()
    effects = np.zeros(len(ranks))
    for rank in np.unique(ranks):
        tried = candidates.take(ranks == rank)
        removed = {}
        probes = ablation.blank_probes()
        for source_id in np.unique(tried.source_ids):
            source = sources[source_id]
            path = source.visit.node.path
            batch_ids, row_ids = tried.take(tried.source_ids == source_id).index
            if source.feature is None:
                removed[path] = np.zeros(source.visit.rows.shape, bool)
                removed[path][batch_ids, row_ids] = True
            else:
                probes[path][batch_ids, row_ids, source.feature] = -1
        effects[ranks == rank] = ablation.effects(removed, probes).ravel()[tried.slots]
    return effects


def _is_owed_to_nested_rows(
    sources: list[_Source], candidates: _Candidates, effects: Floats
) -> Mask:
    """Mark the rows that matter for rows below them, as an order may for one of its items."""
    set_ids = {s.visit.node.path: i for i, s in enumerate(sources) if s.feature is None}
    is_owed = np.zeros(len(effects), bool)
    for outer_id in set_ids.values():
        outer = sources[outer_id].visit
        nested_effects = np.zeros(outer.rows.shape)
        for inner in (child for visit in outer.joined() for child in visit.children):
            if inner.segments:
                is_inner = candidates.source_ids == set_ids[inner.node.path]
                batch_ids, row_ids = candidates.take(is_inner).index
                owner_ids = inner.segments.segment_ids[batch_ids, row_ids]
                np.add.at(nested_effects, (batch_ids, owner_ids), effects[is_inner])
        is_outer = candidates.source_ids == outer_id
        agreeing = nested_effects[candidates.take(is_outer).index] * np.sign(effects[is_outer])
        is_owed[is_outer] = agreeing > np.abs(effects[is_outer]) / 2
    return is_owed


def _as_table(
    ablation: Ablation, source: _Source, grads: Probes, reasons: _Candidates, ranks: Ints
) -> pa.Table:
    node = source.visit.node
    if source.feature is None:
        texts = describe_rows(ablation, source.visit, reasons.index, grads, reasons.strengths)
    else:
        feature = node.features[source.feature]
        texts = describe_feature(ablation, node, feature, reasons.index, ablation.walk.node.path)
    columns = {
        "example": ablation.walk.example_ids.ravel()[reasons.slots],
        "rank": ranks,
        "path": pa.repeat(node.path, len(ranks)),
        "table": pa.repeat(node.table, len(ranks)),
        "key": row_keys(ablation, source.visit, reasons.index),
        "text": texts,
        "effect": round_to_digits(reasons.strengths, EFFECT_DIGITS),
    }
    return pa.table(columns, REASONS_SCHEMA)
