"""How a network is trained. A round is some calls of the compiled program, and then validation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainConfig:
    """The schedule and the penalties of one fit."""

    n_members: int
    batch_size: int
    steps_per_call: int
    calls_per_round: int
    max_rounds: int
    patience: int  # Training stops after this many rounds without a gain.
    solved_rounds: int  # It also stops after this many rounds of negligible error.
    refit_share: float  # Members then train on all examples, for this share of the best round.
    learning_rate: float
    weight_decay: float
    group_lasso: float
    lasso_knee: float  # Beyond this norm of an input's weights, the penalty flattens.
    ridge: float
    warm_up_steps: int  # The penalties take this long to reach their full strength.
    ema_decay: float  # This is for the moving average of the weights.
    dropout: float = 0.0
    keeps_best_member: bool = False  # The papers keep one of their starts, instead of all.
