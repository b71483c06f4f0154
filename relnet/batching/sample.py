"""The rows that some examples reach, flat by node: what encoders and leak checks learn from."""

from relnet.batching.gather import raw_numbers
from relnet.batching.walk import Ints, Visit, Walker
from relnet.features.encoders import Encoder, fit_scales, fit_vocabulary, vocabulary_size

SAMPLED_ROWS = 1_000_000
SCALED_ROWS = 10_000  # for each node


def sample_walk(walker: Walker, examples: Ints, most: int) -> Visit:
    """One walk over at most `most` of the examples, evenly spaced."""
    return walker.walk(examples[None, :: -(-len(examples) // max(most, 1))])


def fit_encoders(
    walker: Walker, training: Ints, rows_per_example: float, ramps: dict[str, int]
) -> dict[str, Encoder]:
    arrays, encoders = walker.arrays, {}
    for visit in sample_walk(walker, training, int(SAMPLED_ROWS / rows_per_example)).descend():
        node, present = visit.node, visit.rows >= 0
        numbers = raw_numbers(arrays, visit)[present]
        scales = fit_scales(numbers[:: 1 + len(numbers) // SCALED_ROWS], ramps[node.path])
        columns = zip(
            arrays.plan.tables[node.table].categories,
            arrays.tables[node.table].categories,
            strict=True,
        )
        vocabularies = [
            fit_vocabulary(
                category, visit.rows[present], visit.examples[present], vocabulary_size(column)
            )
            for column, category in columns
        ]
        encoders[node.path] = Encoder(scales, vocabularies)
    return encoders
