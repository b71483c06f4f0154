"""Tell whether something exists for only one class, as a cancellation does for those who left."""

from dataclasses import dataclass

import numpy as np
import scipy  # It imports each of its parts only on first use.

from relnet.array_types import Ints
from relnet.leaks.sample import Sample

# The class must hold this share of the examples that have the thing.
FEWEST_IN_CLASS = 0.9
# The other classes may have the thing this often, as a share of how often the class has it.
MOST_RELATIVE_RATE = 0.03
# A class with more than this share of all examples is the usual outcome.
USUAL_OUTCOME = 2 / 3
MOST_CHANCE = 1e-6


@dataclass(frozen=True)
class Trace:
    """A kind of thing that an outcome leaves behind, and the share of a class that must have it."""

    wording: str  # This follows the name of a table or a column, and comes before a class.
    fewest_of_class: float
    # Honest traits often rule a rare outcome out, so the usual outcome needs a larger share.
    fewest_of_usual_class: float = np.inf


ROWS = Trace("has rows only for", 0.15, 0.5)
FILLED = Trace("is filled in only for", 0.15, 0.5)
# A default such as 0 or 'none' often stands in for NULL.
NOT_DEFAULT = Trace("differs from its commonest value only for", 0.15)
# With only two values, that may well be an honest condition which suffices for the label.
FLAGGED = Trace(NOT_DEFAULT.wording, 0.7)
TAGGED = Trace("has a tag that occurs only for", FLAGGED.fewest_of_class)


def only_class(sample: Sample, trace: Trace, example_ids: Ints, n_independent: int) -> int | None:
    """Return the one class that the examples with a trace belong to, if there is such a class.

    Examples that share a row are no separate evidence, so only `n_independent` of them count.
    """
    if sample.class_ids is None or len(example_ids) == 0:
        return None
    totals = np.bincount(sample.class_ids, sample.weights)
    class_ids = sample.class_ids[example_ids]
    having = np.bincount(class_ids, sample.weights[example_ids])
    class_id = int(having.argmax())
    in_class, in_others = having[class_id], having.sum() - having[class_id]
    n_in_class, n_in_others = totals[class_id], totals.sum() - totals[class_id]

    rate = in_class / n_in_class
    is_usual = n_in_class > USUAL_OUTCOME * totals.sum()
    if (
        rate < (trace.fewest_of_usual_class if is_usual else trace.fewest_of_class)
        or in_class < FEWEST_IN_CLASS * having.sum()
        or in_others > MOST_RELATIVE_RATE * rate * n_in_others
    ):
        return None
    n_agreeing = round(n_independent * np.mean(class_ids == class_id))
    share_of_sample = np.mean(sample.class_ids == class_id)
    chance = scipy.special.bdtrc(n_agreeing - 1, n_independent, share_of_sample)
    return class_id if chance <= MOST_CHANCE else None
