"""The rows that some examples reach, flat by node: what encoders and leak checks learn from."""

from itertools import repeat

from relnet.array_types import Ints
from relnet.batching.gather import raw_numbers
from relnet.batching.packing import Packer
from relnet.batching.walk import Visit, Walker
from relnet.features.encoders import Encoder, fit_scales, fit_vocabulary, vocabulary_size

SAMPLED_ROWS, SAMPLED_INPUTS = 1_000_000, 30_000_000
SCALED_ROWS = 10_000  # for each node


def sample_walk(walker: Walker, examples: Ints, most: int) -> Visit:
    """One walk over at most `most` of the examples, evenly spaced."""
    return walker.walk(examples[None, :: -(-len(examples) // max(most, 1))])


def fit_encoders(
    walker: Walker, training: Ints, packer: Packer, ramps: dict[str, int]
) -> dict[str, Encoder]:
    arrays, encoders = walker.arrays, {}
    rows = min(SAMPLED_ROWS, SAMPLED_INPUTS / packer.inputs_per_row)
    for visit in sample_walk(walker, training, int(rows / packer.rows_per_example)).descend():
        node, present = visit.node, visit.rows >= 0
        numbers = raw_numbers(arrays, visit)[present]
        scales = fit_scales(numbers[:: 1 + len(numbers) // SCALED_ROWS], ramps[node.path])
        table, example_ids = arrays.tables[node.table], visit.example_ids[present]
        codes = table.codes.take(visit.rows[present], axis=0).T
        sizes = map(vocabulary_size, arrays.plan.tables[node.table].categories)
        vocabularies = list(map(fit_vocabulary, table.values, codes, repeat(example_ids), sizes))
        encoders[node.path] = Encoder(scales, vocabularies)
    return encoders
