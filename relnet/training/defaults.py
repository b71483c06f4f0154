"""The one set of defaults. They follow from the network and the size of the job, nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from relnet.batching.walk import Visit
from relnet.network.design import Design
from relnet.plan.numbers import number_inputs
from relnet.plan.tree import Plan
from relnet.settings import RECURRENT, Settings

TRAINING_ALLOWANCE, RECURRENT_ALLOWANCE, SCORING_ALLOWANCE = 1024, 64, 65_536
LARGE_JOB_ROWS = 500_000  # in one pass over the training examples
MEMBERS, MEMBERS_WHEN_LONG, MEMBERS_WHEN_LARGE = 5, 3, 2
SET_WIDTH, HEAD_WIDTH, EMBEDDING_WIDTH = 16, 64, 8
FEW_EXAMPLES, TINY_EXAMPLES = 5000, 1000
RAMPS, MOST_RAMPED_NUMBERS, MOST_RAMPED_WHEN_FEW = 4, 32, 128
FINE_RAMPS, EXAMPLES_PER_FINE_NUMBER = 8, 200
LATEST_ROWS = (1024, 512, 256, 128, 64, 32, 16)
MEAN_FED_ROWS = 16
SET_GAIN = 2.5

BATCH_FACTOR = 2.0  # times the square root of the number of examples
STEPS_PER_CALL = 16
ROUND_SHARE, ROUND_FACTOR = 0.75, 128  # of the examples, and at most times their square root
ROUNDS, PATIENCE, SURE_ROUNDS = 80, 6, 4
PLATEAU_CALLS = 40  # a rare kind of row can take that long to be noticed
FINISHING, FINISHED_EXAMPLES = 0.25, 20_000  # with more, a member holds out too few to matter
LEARNING_RATE, RATE_AMONG_MANY = 0.01, 0.006  # the most, for many examples of many numbers
RATE_WITH_TEXT = 0.004  # any faster, and rare words memorise the labels
FULL_RATE_EXAMPLES = 400  # fewer examples get a lower rate, by the square root
WEIGHT_DECAY = 0.01
TINY_PATIENCE, TINY_FINISHING, TINY_DECAY = 4, 1.0, 0.4
GROUP_LASSO, LASSO_POWER = 0.012, -0.3  # times that power of the number of examples
RIDGE = 0.007  # times a layer's inputs, over the number of examples
LASSO_REACH = 0.4
CROWDED_INPUTS, CROWDED_PENALTY = 700, 8
WARM_UP, MANY_NUMBERS, MANY_VALUES = 250, 50, 500
AVERAGED_ROUNDS = 2.0

EVOLVED_WIDTH, EVOLVED_STARTS, EVOLVED_RATE, EVOLVED_ROUNDS = 8, 2, 0.04, 180
RECURRENT_WARM_UP, RECURRENT_PATIENCE, RECURRENT_ROUNDS = 400, 16, 120
RECURRENT_FULL_RATE = 1000
PAPERS_LASSO, PAPERS_REACH = 0.03, 1000.0  # the first is over the square root of the examples
MINN_WIDTH, MINN_DROPOUT, MINN_RATE_FACTOR = 128, 0.5, 2
BPMIP_WIDTH, BPMIP_RATE, BPMIP_EPOCHS = 100, 0.01, 500  # the paper's width and rate
BPMIP_ROUNDS = 50


@dataclass(frozen=True)
class Recipe:
    trainer: str
    starts: int
    keeps_best_start: bool  # as the papers do, instead of averaging them all
    batch_size: int
    steps_per_call: int  # of the compiled program
    calls_per_round: int  # between validations
    rounds: int
    patience: int
    sure_rounds: int  # of negligible error, after which there is nothing left to learn
    finishing: float  # further rounds on all examples, as a share of those up to the best
    learning_rate: float
    group_lasso: float
    lasso_reach: float  # the length of weights beyond which the penalty flattens
    ridge: float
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
        if visit.segments and visit.node.is_ordered and visit.cutoffs is not None:
            sizes = visit.segments.sizes[visit.segments.sizes > 0]
            cheap = (
                n for n in LATEST_ROWS if np.minimum(sizes, n).sum() <= MEAN_FED_ROWS * len(sizes)
            )
            latest[visit.node.path] = next(cheap, LATEST_ROWS[-1])
    return latest


def choose_recipe(plan: Plan, settings: Settings, examples: int, rows_per_example: float) -> Recipe:
    vocabularies = [c.distinct for table in plan.tables.values() for c in table.of_kind("category")]
    numbers = sum(len(number_inputs(plan, node)) for node in plan.root.descend())
    is_narrow, is_long = numbers < MANY_NUMBERS, examples >= FEW_EXAMPLES
    highest_rate = RATE_AMONG_MANY if is_long and not is_narrow else LEARNING_RATE
    if any(table.is_words for table in plan.tables.values()):
        highest_rate = RATE_WITH_TEXT
    batch_size = int(np.clip(2 ** np.round(np.log2(BATCH_FACTOR * examples**0.5)), 16, 512))
    per_round = min(ROUND_SHARE * examples, ROUND_FACTOR * examples**0.5)
    calls_per_round = max(1, round(per_round / batch_size / STEPS_PER_CALL))
    members = MEMBERS_WHEN_LONG if is_long and settings.network == "auto" else MEMBERS
    recipe = Recipe(
        trainer=settings.trainer or "gradient",
        starts=MEMBERS_WHEN_LARGE if examples * rows_per_example > LARGE_JOB_ROWS else members,
        keeps_best_start=settings.network not in ("auto", "minn"),
        batch_size=batch_size,
        steps_per_call=STEPS_PER_CALL,
        calls_per_round=calls_per_round,
        rounds=ROUNDS,
        patience=max(PATIENCE, PLATEAU_CALLS // calls_per_round * (is_long and is_narrow)),
        finishing=FINISHING if examples <= FINISHED_EXAMPLES else 0,
        learning_rate=min(LEARNING_RATE * (examples / FULL_RATE_EXAMPLES) ** 0.5, highest_rate),
        group_lasso=GROUP_LASSO * examples**LASSO_POWER,
        lasso_reach=LASSO_REACH,
        ridge=RIDGE / examples,
        # The penalty would switch a path off before its rare rows or values have had their say.
        # But among many numbers, noise would be learned first.
        warm_up=WARM_UP if is_narrow or max(vocabularies, default=0) > MANY_VALUES else 1,
        sure_rounds=SURE_ROUNDS,
        weight_decay=WEIGHT_DECAY,
        dropout=0,
        averaging=1 - 1 / (AVERAGED_ROUNDS * STEPS_PER_CALL * calls_per_round),
    )
    if settings.network == "auto" and examples < TINY_EXAMPLES:
        # A round is already an epoch or more, and each held-out example is worth learning well.
        return replace(
            recipe, patience=TINY_PATIENCE, finishing=TINY_FINISHING, weight_decay=TINY_DECAY
        )
    if settings.network == "auto":
        return recipe
    penalty = PAPERS_LASSO / examples**0.5
    recipe = replace(recipe, group_lasso=penalty, lasso_reach=PAPERS_REACH, ridge=0)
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
            rounds=RECURRENT_ROUNDS,
            patience=RECURRENT_PATIENCE,
            sure_rounds=4 * SURE_ROUNDS,
            warm_up=RECURRENT_WARM_UP,
            group_lasso=3 * penalty,
            lasso_reach=LASSO_REACH,
            learning_rate=LEARNING_RATE * min(1, examples / RECURRENT_FULL_RATE) ** 0.5,
        )
    if settings.network == "minn":
        rate = MINN_RATE_FACTOR * recipe.learning_rate
        return replace(recipe, dropout=MINN_DROPOUT, learning_rate=rate, group_lasso=penalty / 3)
    return replace(
        recipe,
        starts=EVOLVED_STARTS,
        learning_rate=EVOLVED_RATE,
        rounds=EVOLVED_ROUNDS,
        patience=2 * RECURRENT_PATIENCE,
    )


def choose_design(
    plan: Plan, settings: Settings, examples: int, outputs: int, latest: dict[str, int]
) -> Design:
    network = settings.network
    is_auto, is_long = network == "auto", examples >= FEW_EXAMPLES
    numbers = {node.path: len(number_inputs(plan, node)) for node in plan.root.descend()}
    is_fine = examples >= max(FEW_EXAMPLES, EXAMPLES_PER_FINE_NUMBER * sum(numbers.values()))
    ramps = (FINE_RAMPS if is_fine else RAMPS) if is_auto else 0
    most_ramped = MOST_RAMPED_NUMBERS if is_long else MOST_RAMPED_WHEN_FEW
    widths = {"bpmip": BPMIP_WIDTH, "minn": MINN_WIDTH}
    design = Design(
        network=network,
        cell=settings.cell or ("elman" if network in RECURRENT else None),
        outputs=outputs,
        has_shortcut=is_auto and not is_long,
        set_width=widths.get(network, SET_WIDTH),
        head_width=HEAD_WIDTH if is_auto else SET_WIDTH,
        embedding_width=0 if network == "bpmip" else EMBEDDING_WIDTH,
        ramps={path: ramps * (count <= most_ramped) for path, count in numbers.items()},
        max_rows=SCORING_ALLOWANCE,
        latest=latest,
        # Averages over many rows differ little between examples, and are slow to be heard.
        # But from few examples, louder sets only memorise sooner.
        set_gain=SET_GAIN if is_auto and is_long else 1.0,
    )
    if settings.trainer == "evolution":
        return replace(design, set_width=EVOLVED_WIDTH, head_width=2 * EVOLVED_WIDTH)
    return design
