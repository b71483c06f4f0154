"""The one set of defaults. They follow from the network and the size of the job, nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from relnet.batching.walk import Visit
from relnet.network.design import Design
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Plan
from relnet.settings import RECURRENT, Settings

TRAINING_ALLOWANCE, RECURRENT_ALLOWANCE, SCORING_ALLOWANCE = 1024, 64, 65_536
LARGE_JOB_ROWS = 200_000  # in one pass over the training examples
MEMBERS, MEMBERS_WHEN_LARGE = 5, 2
SET_WIDTH, HEAD_WIDTH, EMBEDDING_WIDTH = 16, 64, 8
RAMPS, MOST_RAMPED_NUMBERS = 4, 32
LATEST_ROWS = (1024, 512, 256, 128, 64, 32)
MEAN_FED_ROWS = 32
GATED_ROWS = 16

BATCH_FACTOR = 2.0  # times the square root of the number of examples
STEPS_PER_CALL = 16
ROUNDS, PATIENCE, SURE_ROUNDS = 60, 8, 4
LEARNING_RATE = 0.01
FULL_RATE_EXAMPLES = 1000  # fewer examples get a lower rate, by the square root
WEIGHT_DECAY, DROPOUT = 0.01, 0.1
GROUP_LASSO = 0.03  # over the square root of the number of examples
WARM_UP, MANY_VALUES = 100, 500
AVERAGED_ROUNDS = 2.0

EVOLVED_WIDTH, EVOLVED_STARTS, EVOLVED_RATE = 8, 2, 0.04
RECURRENT_WARM_UP, RECURRENT_PENALTY = 400, 2
MINN_WIDTH, MINN_DROPOUT, MINN_RATE_FACTOR = 128, 0.5, 2
BPMIP_WIDTH, BPMIP_RATE, BPMIP_EPOCHS = 100, 0.01, 500  # the paper's width and rate
BPMIP_ROUNDS = 50


@dataclass(frozen=True)
class Recipe:
    trainer: str
    starts: int
    batch_size: int
    steps_per_call: int  # of the compiled program
    calls_per_round: int  # between validations
    rounds: int
    patience: int
    sure_rounds: int  # of negligible error, after which there is nothing left to learn
    learning_rate: float
    group_lasso: float
    warm_up: int  # steps until the group lasso has its full strength
    weight_decay: float
    dropout: float
    averaging: float  # decay of the moving average of the weights


def training_allowance(settings: Settings) -> int:
    return RECURRENT_ALLOWANCE if settings.network in RECURRENT else TRAINING_ALLOWANCE


def choose_latest(sample: Visit) -> dict[str, int]:
    """With cutoffs, an ordered set feeds as many of its latest rows as keep the average small."""
    latest = {}
    for visit in sample.descend():
        if visit.sets and visit.node.is_ordered and visit.cutoffs is not None:
            sizes = visit.sets.sizes[visit.sets.sizes > 0]
            cheap = (
                n for n in LATEST_ROWS if np.minimum(sizes, n).sum() <= MEAN_FED_ROWS * len(sizes)
            )
            latest[visit.node.path] = next(cheap, LATEST_ROWS[-1])
    return latest


def choose_recipe(plan: Plan, settings: Settings, examples: int, rows_per_example: float) -> Recipe:
    vocabularies = [c.distinct for table in plan.tables.values() for c in table.of_kind("category")]
    batch_size = int(np.clip(2 ** np.round(np.log2(BATCH_FACTOR * examples**0.5)), 16, 512))
    calls_per_round = max(1, round(0.75 * examples / batch_size / STEPS_PER_CALL))
    recipe = Recipe(
        trainer=settings.trainer or "gradient",
        starts=MEMBERS_WHEN_LARGE if examples * rows_per_example > LARGE_JOB_ROWS else MEMBERS,
        batch_size=batch_size,
        steps_per_call=STEPS_PER_CALL,
        calls_per_round=calls_per_round,
        rounds=ROUNDS,
        patience=PATIENCE,
        learning_rate=LEARNING_RATE * min(1, examples / FULL_RATE_EXAMPLES) ** 0.5,
        group_lasso=GROUP_LASSO / examples**0.5,
        # The penalty would switch a path off before its rare values have had their say.
        warm_up=WARM_UP if max(vocabularies, default=0) > MANY_VALUES else 1,
        sure_rounds=SURE_ROUNDS,
        weight_decay=WEIGHT_DECAY,
        dropout=DROPOUT if settings.network == "auto" else 0,
        averaging=1 - 1 / (AVERAGED_ROUNDS * STEPS_PER_CALL * calls_per_round),
    )
    if settings.network == "bpmip":
        calls = round(BPMIP_EPOCHS * examples / batch_size / STEPS_PER_CALL / BPMIP_ROUNDS) or 1
        return replace(
            recipe,
            trainer="bpmip",
            learning_rate=BPMIP_RATE,
            calls_per_round=calls,
            rounds=BPMIP_ROUNDS,
            patience=BPMIP_ROUNDS // 3,
        )
    if settings.network in RECURRENT and settings.trainer != "evolution":
        # A recurrence can rest on a plateau for long before it learns to count.
        return replace(
            recipe,
            rounds=2 * ROUNDS,
            patience=2 * PATIENCE,
            sure_rounds=4 * SURE_ROUNDS,
            warm_up=RECURRENT_WARM_UP,
            group_lasso=RECURRENT_PENALTY * recipe.group_lasso,
        )
    if settings.network == "minn":
        rate, penalty = MINN_RATE_FACTOR * recipe.learning_rate, recipe.group_lasso / 3
        return replace(recipe, dropout=MINN_DROPOUT, learning_rate=rate, group_lasso=penalty)
    if settings.trainer == "evolution":
        return replace(
            recipe,
            starts=EVOLVED_STARTS,
            learning_rate=EVOLVED_RATE,
            rounds=3 * ROUNDS,
            patience=4 * PATIENCE,
        )
    return recipe


def choose_design(
    plan: Plan, settings: Settings, outputs: int, recipe: Recipe, latest: dict[str, int]
) -> Design:
    network = settings.network
    numbers = {node.path: len(number_inputs(plan, node)) for node in plan.root.descend()}
    ramps = RAMPS if network == "auto" else 0
    design = Design(
        network=network,
        cell=settings.cell or ("elman" if network in RECURRENT else None),
        # The papers test the best of their starts; the others average theirs.
        members=recipe.starts if network in ("auto", "minn") else 1,
        outputs=outputs,
        set_width={"bpmip": BPMIP_WIDTH, "minn": MINN_WIDTH}.get(network, SET_WIDTH),
        head_width=HEAD_WIDTH if network == "auto" else SET_WIDTH,
        embedding_width=0 if network == "bpmip" else EMBEDDING_WIDTH,
        ramps={path: ramps * (count <= MOST_RAMPED_NUMBERS) for path, count in numbers.items()},
        allowance=SCORING_ALLOWANCE,
        latest=latest,
        gated_rows=GATED_ROWS if network == "auto" else 0,
    )
    if settings.trainer == "evolution":
        return replace(design, set_width=EVOLVED_WIDTH, head_width=2 * EVOLVED_WIDTH)
    return design
