"""The one set of defaults. They follow from the size of the job, and from nothing else."""

from dataclasses import replace

import numpy as np

from relnet.batching.walk import Visit
from relnet.inputs.categories import Category
from relnet.inputs.words import Words
from relnet.network.config import NetworkConfig
from relnet.plan.tree import Plan
from relnet.training.config import TrainConfig

# A job is tiny below the first number of examples, and long from the second.
TINY_EXAMPLES = 1000
LONG_EXAMPLES = 5000
# A job is large when one pass over its training examples has more rows than this.
LARGE_JOB_ROWS = 500_000
# A tree is narrow when all its nodes together have fewer numbers than this.
NARROW_NUMBERS = 50

# An example's sets are sampled down to about this many rows a node.
MAX_TRAINING_ROWS = 1024
MAX_SCORING_ROWS = 65_536
# A dated set feeds its latest rows: the most of these that keep the average set small.
LATEST_ROWS_CHOICES = (1024, 512, 256, 128, 64, 32, 16)
MEAN_LATEST_ROWS = 16

SET_WIDTH = 16
HEAD_WIDTH = 64
EMBEDDING_WIDTH = 8
SET_GAIN_WHEN_LONG = 2.5
N_BINS = 4
N_FINE_BINS = 8
EXAMPLES_PER_FINELY_BINNED_NUMBER = 200
# A node with more numbers than this gets no bins.
MOST_BINNED_NUMBERS = 128
MOST_BINNED_NUMBERS_WHEN_LONG = 32

MEMBERS = 5
MEMBERS_WHEN_LONG = 3
MEMBERS_WHEN_LARGE = 2

# The batch size is this times the square root of the number of examples.
BATCH_FACTOR = 2.0
STEPS_PER_CALL = 16
# A round covers this share of the examples, but at most this times their square root.
ROUND_SHARE = 0.75
ROUND_FACTOR = 128
MAX_ROUNDS = 80
PATIENCE = 6
SOLVED_ROUNDS = 4
# A rare kind of row can take this many calls to be noticed.
PLATEAU_CALLS = 40
REFIT_SHARE = 0.25
# With more examples than this, a member holds out too few for a refit to matter.
MOST_REFITTED_EXAMPLES = 20_000
AVERAGED_ROUNDS = 2.0

LEARNING_RATE = 0.01
LEARNING_RATE_WHEN_LONG_AND_WIDE = 0.006
# At any higher rate, rare words memorise the labels.
LEARNING_RATE_WITH_TEXT = 0.004
# Fewer examples than this get a lower rate, by the square root.
FULL_RATE_EXAMPLES = 400
WEIGHT_DECAY = 0.01

# The group lasso is the first times the number of examples to the power of the second.
GROUP_LASSO = 0.012
GROUP_LASSO_POWER = -0.3
LASSO_KNEE = 0.4
# The ridge penalty is this times a layer's inputs, over the number of examples.
RIDGE = 0.007
WARM_UP_STEPS = 250
MANY_VALUES = 500

TINY_PATIENCE = 4
TINY_REFIT_SHARE = 1.0
TINY_WEIGHT_DECAY = 0.4


def choose_max_latest_rows(sample: Visit) -> dict[str, int]:
    """Return how many of its latest rows each ordered set feeds, where examples have cutoffs."""
    max_latest_rows = {}
    for visit in sample.descend():
        if visit.segments is None or not visit.node.is_ordered or visit.cutoffs is None:
            continue
        sizes = visit.segments.sizes[visit.segments.sizes > 0]
        for n_rows in LATEST_ROWS_CHOICES:
            if np.minimum(sizes, n_rows).sum() <= MEAN_LATEST_ROWS * len(sizes):
                break
        max_latest_rows[visit.node.path] = n_rows
    return max_latest_rows


def default_network_config(
    plan: Plan, n_examples: int, n_outputs: int, max_latest_rows: dict[str, int]
) -> NetworkConfig:
    """Size the default network."""
    is_long = n_examples >= LONG_EXAMPLES
    is_finely_binned = n_examples >= EXAMPLES_PER_FINELY_BINNED_NUMBER * _count_numbers(plan)
    n_bins = N_FINE_BINS if is_long and is_finely_binned else N_BINS
    most_binned = MOST_BINNED_NUMBERS_WHEN_LONG if is_long else MOST_BINNED_NUMBERS
    return NetworkConfig(
        n_outputs=n_outputs,
        set_width=SET_WIDTH,
        head_width=HEAD_WIDTH,
        embedding_width=EMBEDDING_WIDTH,
        n_bins={
            node.path: n_bins if len(node.number_sources) <= most_binned else 0
            for node in plan.nodes
        },
        max_rows=MAX_SCORING_ROWS,
        max_latest_rows=max_latest_rows,
        has_shortcut=not is_long,
        # Averages over many rows differ little between examples, and are slow to be heard.
        # But from few examples, louder sets only memorise sooner.
        set_gain=SET_GAIN_WHEN_LONG if is_long else 1.0,
    )


def default_train_config(plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
    """Return the schedule of the default network."""
    config = base_train_config(plan, n_examples, rows_per_example)
    if n_examples >= LONG_EXAMPLES:
        return replace(config, n_members=min(config.n_members, MEMBERS_WHEN_LONG))
    if n_examples < TINY_EXAMPLES:
        # A round is already an epoch or more, and each held-out example is worth learning well.
        return replace(
            config,
            patience=TINY_PATIENCE,
            refit_share=TINY_REFIT_SHARE,
            weight_decay=TINY_WEIGHT_DECAY,
        )
    return config


def base_train_config(plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
    """Return the schedule that every architecture starts from."""
    is_long = n_examples >= LONG_EXAMPLES
    is_large = n_examples * rows_per_example > LARGE_JOB_ROWS
    is_narrow = _count_numbers(plan) < NARROW_NUMBERS

    batch_size = int(np.clip(2 ** np.round(np.log2(BATCH_FACTOR * n_examples**0.5)), 16, 512))
    examples_per_round = min(ROUND_SHARE * n_examples, ROUND_FACTOR * n_examples**0.5)
    calls_per_round = max(1, round(examples_per_round / batch_size / STEPS_PER_CALL))
    patience = PATIENCE
    if is_long and is_narrow:
        patience = max(PATIENCE, PLATEAU_CALLS // calls_per_round)

    if any(isinstance(spec, Words) for spec in plan.inputs):
        max_learning_rate = LEARNING_RATE_WITH_TEXT
    elif is_long and not is_narrow:
        max_learning_rate = LEARNING_RATE_WHEN_LONG_AND_WIDE
    else:
        max_learning_rate = LEARNING_RATE
    learning_rate = LEARNING_RATE * (n_examples / FULL_RATE_EXAMPLES) ** 0.5

    # The penalty would switch a path off before its rare rows or values have had their say.
    # But among many numbers, noise would be learned first.
    has_rare_values = any(
        isinstance(spec, Category | Words) and spec.vocabulary_size > MANY_VALUES
        for spec in plan.inputs
    )
    return TrainConfig(
        n_members=MEMBERS_WHEN_LARGE if is_large else MEMBERS,
        batch_size=batch_size,
        steps_per_call=STEPS_PER_CALL,
        calls_per_round=calls_per_round,
        max_rounds=MAX_ROUNDS,
        patience=patience,
        solved_rounds=SOLVED_ROUNDS,
        refit_share=REFIT_SHARE if n_examples <= MOST_REFITTED_EXAMPLES else 0,
        learning_rate=min(learning_rate, max_learning_rate),
        weight_decay=WEIGHT_DECAY,
        group_lasso=GROUP_LASSO * n_examples**GROUP_LASSO_POWER,
        lasso_knee=LASSO_KNEE,
        ridge=RIDGE / n_examples,
        warm_up_steps=WARM_UP_STEPS if is_narrow or has_rare_values else 1,
        ema_decay=1 - 1 / (AVERAGED_ROUNDS * STEPS_PER_CALL * calls_per_round),
    )


def _count_numbers(plan: Plan) -> int:
    return sum(len(node.number_sources) for node in plan.nodes)
