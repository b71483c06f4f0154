"""The one set of defaults. They follow from the size of the job, and from nothing else."""

from dataclasses import dataclass

import numpy as np

from relnet.errors import RelnetError
from relnet.network.design import Design
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Plan
from relnet.settings import Settings

TRAINING_ALLOWANCE = 1024
SCORING_ALLOWANCE = 65_536
LARGE_JOB_ROWS = 200_000  # set rows in one pass over the training examples
MEMBERS, MEMBERS_WHEN_LARGE = 5, 2
SET_WIDTH, HEAD_WIDTH, EMBEDDING_WIDTH = 16, 64, 8
RAMPS, MOST_RAMPED_NUMBERS = 4, 32

BATCH_FACTOR = 2.0  # times the square root of the number of examples
STEPS_PER_CALL = 16
ROUNDS, PATIENCE = 60, 8
LEARNING_RATE = 0.01
FULL_RATE_EXAMPLES = 1000  # fewer examples get a lower rate, by the square root
WEIGHT_DECAY, DROPOUT = 0.01, 0.1
GROUP_LASSO = 0.03  # over the square root of the number of examples
AVERAGED_ROUNDS = 2.0


@dataclass(frozen=True)
class Recipe:
    batch_size: int
    steps_per_call: int  # of the compiled program
    calls_per_round: int  # between validations
    rounds: int
    patience: int
    learning_rate: float
    group_lasso: float
    weight_decay: float
    dropout: float
    averaging: float  # decay of the moving average of the weights


def choose_design(plan: Plan, settings: Settings, outputs: int, rows_per_pass: float) -> Design:
    if settings.network not in ("option1", "option2") and (settings.cell or settings.trainer):
        raise RelnetError("--cell and --trainer go with --network option1 or option2. Add one.")
    is_large = rows_per_pass > LARGE_JOB_ROWS
    numbers = {node.path: len(number_inputs(plan, node)) for node in plan.root.descend()}
    return Design(
        network=settings.network,
        cell=settings.cell or ("elman" if settings.network != "auto" else None),
        members=MEMBERS_WHEN_LARGE if is_large else MEMBERS,
        outputs=outputs,
        set_width=SET_WIDTH,
        head_width=HEAD_WIDTH,
        embedding_width=EMBEDDING_WIDTH,
        ramps={
            path: RAMPS if count <= MOST_RAMPED_NUMBERS else 0 for path, count in numbers.items()
        },
        allowance=SCORING_ALLOWANCE,
    )


def choose_recipe(examples: int) -> Recipe:
    batch_size = int(np.clip(2 ** np.round(np.log2(BATCH_FACTOR * examples**0.5)), 16, 512))
    calls_per_round = max(1, round(examples / batch_size / STEPS_PER_CALL * 0.75))
    return Recipe(
        batch_size=batch_size,
        steps_per_call=STEPS_PER_CALL,
        calls_per_round=calls_per_round,
        rounds=ROUNDS,
        patience=PATIENCE,
        learning_rate=LEARNING_RATE * min(1, examples / FULL_RATE_EXAMPLES) ** 0.5,
        group_lasso=GROUP_LASSO / examples**0.5,
        weight_decay=WEIGHT_DECAY,
        dropout=DROPOUT,
        averaging=1 - 1 / (AVERAGED_ROUNDS * STEPS_PER_CALL * calls_per_round),
    )
