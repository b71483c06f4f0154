"""Stop at copies and consequences of the label that no cutoff vouches for.

The data cannot say whether such an input is known when a prediction is made, so the user must.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.rows import VisitRows
from relnet.batching.unreached import without_nodes
from relnet.batching.walk import Visit, Walker
from relnet.errors import RelnetError, options
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.inputs.base import Input
from relnet.inputs.categories import Identity
from relnet.inputs.dates import Date
from relnet.inputs.lists import ListedNumber, Tags
from relnet.inputs.numbers import Number
from relnet.inputs.words import Words
from relnet.leaks.aggregates import find_aggregates
from relnet.leaks.consequences import FILLED, FLAGGED, NOT_DEFAULT, ROWS, TAGGED, Trace, only_class
from relnet.leaks.copies import is_copy
from relnet.leaks.sample import draw_sample
from relnet.plan.tree import Node, Plan
from relnet.tasks.task import Task

SAMPLED_SET_ROWS = 32
# This many of a column's commonest tags are checked.
CHECKED_TAGS = 200

# This tells whether the user vouches for a table's column, or with None for the whole table.
IsKept = Callable[[str, str | None], bool]


class Source(NamedTuple):
    """A column, or a whole table, that `ignore` can remove."""

    table: str
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class Giveaway:
    """A copy or a consequence of the label."""

    source: Source
    evidence: str
    nodes: tuple[Node, ...] = ()  # These give the label away by their link, and not by a column.

    def is_kept(self, is_kept: IsKept) -> bool:
        """Tell whether the user vouches for it. A link goes by its column or by its table."""
        sources = [self.source]
        for node in self.nodes:
            assert node.edge is not None
            sources += [Source(node.table), Source(node.edge.link.table, node.edge.link.columns[0])]
        return any(is_kept(*source) for source in sources)


def source_of(spec: Input) -> Source:
    """Return the column or the table that an input comes from."""
    if isinstance(spec, Words | ListedNumber):
        return Source(spec.text_table, spec.text_column)
    return Source(spec.table, None if isinstance(spec, Identity) else spec.column or None)


def source_of_link(node: Node) -> Source:
    """Return what brings a node's rows: a foreign key, a text, or else the node's own table."""
    assert node.edge is not None
    if node.edge.upward:
        return Source(node.edge.link.table, node.edge.link.columns[0])
    words = [spec for spec in node.inputs if isinstance(spec, Words | ListedNumber)]
    return source_of(words[0]) if words else Source(node.table)


def find_giveaways(arrays: Arrays, examples: Examples, task: Task) -> list[Giveaway]:
    """Return the copies and consequences of the label, the nearest to the target first."""
    arrays = replace(arrays, plan=_unguarded(arrays.plan))
    giveaways = _Search(arrays, examples, task).run()
    if not arrays.plan.forecast:
        for spec, parent in find_aggregates(arrays, examples, task):
            evidence = f"sums or averages the label by {parent}, the predicted row included"
            giveaways.setdefault(source_of(spec), Giveaway(source_of(spec), evidence))
    return list(giveaways.values())


def refuse_giveaways(giveaways: list[Giveaway], task: Task, is_kept: IsKept) -> None:
    """Raise an error that names all the giveaways for which the user has not vouched."""
    refused = [giveaway for giveaway in giveaways if not giveaway.is_kept(is_kept)]
    if not refused:
        return
    names = [str(giveaway.source) for giveaway in refused]
    evidence = "".join(f"  {giveaway.source} {giveaway.evidence}.\n" for giveaway in refused)
    raise RelnetError(
        f"The label {task.name} is given away by inputs that no cutoff vouches for:\n{evidence}"
        f"Leave out what is written only once the label is known: {options('ignore', names)}\n"
        f"Vouch for what is known when a prediction is made: {options('keep', names)}"
    )


def _unguarded(plan: Plan) -> Plan:
    """Return the plan without the rows that a cutoff guards. An owner's date guards nothing."""
    if not plan.is_timed:
        return plan
    guarded = {node.path for node in plan.nodes if node.edge and node.edge.is_ordered}
    return replace(plan, root=without_nodes(plan.root, guarded))


class _Place(NamedTuple):
    """A visit, and for each example the row that it shares with those that must see the same."""

    visit: Visit
    shared_rows: Ints
    is_in_set: bool


class _Sighting(NamedTuple):
    """The examples that have a trace on one path, and how many of them are independent."""

    example_ids: Ints
    n_independent: int
    nodes: tuple[Node, ...]


class _Search:
    """Goes out from the target a hop at a time, and no further past a link that is a giveaway."""

    def __init__(self, arrays: Arrays, examples: Examples, task: Task) -> None:
        self._arrays = arrays
        self._task = task
        self._sample = draw_sample(examples, task)
        self._giveaways: dict[Source, Giveaway] = {}
        self._sightings: dict[tuple[Source, Trace], list[_Sighting]] = defaultdict(list)
        self._judged: set[tuple[Source, Trace]] = set()

    def run(self) -> dict[Source, Giveaway]:
        examples = self._sample.examples
        walker = Walker(self._arrays, examples, SAMPLED_SET_ROWS)
        root = walker.walk(np.arange(len(examples), dtype=np.int32)[None])
        places = [_Place(root, examples.rows, is_in_set=False)]
        while places:
            for place in places:
                self._check_columns(place)
            self._judge_sightings()
            below = [
                self._follow(place, child) for place in places for child in place.visit.children
            ]
            self._judge_sightings()
            ends = {node.path for giveaway in self._giveaways.values() for node in giveaway.nodes}
            # The target's other rows have their own labels, and their own consequences.
            places = [
                place
                for place in below
                if place.visit.node.path not in ends and place.visit.node.table != root.node.table
            ]
        return self._giveaways

    def _follow(self, above: _Place, visit: Visit) -> _Place:
        """Check the link that leads to a visit, and return the place at its end."""
        node = visit.node
        assert node.edge is not None
        source = source_of_link(node)
        present = visit.rows[0] >= 0
        # Links among the target's rows tell their roles, unless the example's own key is the link.
        is_own_key = node.edge.upward and not above.is_in_set
        is_role = node.table == self._arrays.plan.target and not is_own_key
        if node.edge.cardinality != "S1" and not is_role:
            trace = FILLED if source.column else ROWS
            self._sight(source, trace, visit.example_ids[0][present], above.shared_rows, (node,))
        if not above.is_in_set:
            self._check_tags(visit, above.shared_rows)
        if not node.edge.upward:
            return _Place(visit, above.shared_rows, above.is_in_set or node.is_set)
        # A key of a lookup table, such as one of statuses, is a category.
        self._check_copy(source, visit, visit.rows[0], present, is_ordered=False, nodes=(node,))
        return _Place(
            visit, above.shared_rows if above.is_in_set else visit.rows[0], above.is_in_set
        )

    def _check_tags(self, visit: Visit, shared_rows: Ints) -> None:
        """Judge each common tag of a row as a column that flags it would be judged."""
        present = visit.rows[0] >= 0
        for spec in visit.node.inputs:
            if not isinstance(spec, Tags):
                continue
            codes = spec.codes(VisitRows(self._arrays, visit))[0][present]
            for code in np.argsort(-np.bincount(codes), kind="stable")[:CHECKED_TAGS]:
                example_ids = np.unique(visit.example_ids[0][present][codes == code])
                n_independent = len(np.unique(shared_rows[example_ids]))
                class_id = only_class(self._sample, TAGGED, example_ids, n_independent)
                if class_id is not None:
                    evidence = f"{TAGGED.wording} the class {self._task.classes[class_id]}"
                    source = source_of(spec)
                    self._giveaways.setdefault(source, Giveaway(source, evidence))

    def _check_columns(self, place: _Place) -> None:
        visit = place.visit
        example_ids = visit.example_ids[0]
        present = visit.rows[0] >= 0
        for spec, values, is_filled in self._columns(visit):
            source = source_of(spec)
            is_filled &= present
            is_ordered = isinstance(spec, Number | Date)
            self._check_copy(source, visit, values, is_filled, is_ordered)
            self._sight(source, FILLED, example_ids[is_filled], place.shared_rows)
            # In a set, an unusual value is how an honest rule such as "any returned order" looks.
            if not place.is_in_set and is_filled.any():
                distinct, counts = np.unique(values[is_filled], return_counts=True)
                differs = is_filled & (values != distinct[counts.argmax()])
                trace = NOT_DEFAULT if len(distinct) > 2 else FLAGGED
                self._sight(source, trace, example_ids[differs], place.shared_rows)

    def _columns(self, visit: Visit) -> Iterator[tuple[Input, Floats, Mask]]:
        """Yield each column's input, its values, and where they are not NULL."""
        rows = VisitRows(self._arrays, visit)
        for spec in visit.node.inputs:
            # Where there is a cutoff, it hides the dates that are not known yet.
            if isinstance(spec, Number) or (isinstance(spec, Date) and visit.cutoffs is None):
                (numbers,) = spec.gather(rows)
                yield spec, numbers[0], ~np.isnan(numbers[0])
        for category in visit.node.categorical_inputs:
            if not isinstance(category, Identity | Words):
                codes = category.codes(rows)[0]
                values = self._arrays.tables[category.table].categories[category.column].values
                yield category, codes, codes != pc.index(values.is_null(), True).as_py()

    def _check_copy(
        self,
        source: Source,
        visit: Visit,
        values: Floats,
        is_filled: Mask,
        is_ordered: bool,
        nodes: tuple[Node, ...] = (),
    ) -> None:
        if is_copy(self._sample, visit.example_ids[0][is_filled], values[is_filled], is_ordered):
            self._giveaways.setdefault(source, Giveaway(source, "is a copy of the label", nodes))

    def _sight(
        self,
        source: Source,
        trace: Trace,
        example_ids: Ints,
        shared_rows: Ints,
        nodes: tuple[Node, ...] = (),
    ) -> None:
        # Only the nearest paths count. Longer ones lead to the rows of other examples.
        if (source, trace) not in self._judged:
            example_ids = np.flatnonzero(np.bincount(example_ids))
            n_independent = len(np.unique(shared_rows[example_ids]))
            self._sightings[source, trace].append(_Sighting(example_ids, n_independent, nodes))

    def _judge_sightings(self) -> None:
        """Judge each trace over all its paths: only men are fathers, yet women have children."""
        for (source, trace), sightings in self._sightings.items():
            example_ids = np.unique(np.concatenate([each.example_ids for each in sightings]))
            n_independent = max(each.n_independent for each in sightings)
            class_id = only_class(self._sample, trace, example_ids, n_independent)
            if class_id is not None:
                evidence = f"{trace.wording} the class {self._task.classes[class_id]}"
                nodes = tuple(node for each in sightings for node in each.nodes)
                self._giveaways.setdefault(source, Giveaway(source, evidence, nodes))
        self._judged.update(self._sightings)
        self._sightings.clear()
