"""The papers' networks as architectures: what each reads, how large it is and how it is trained.

Like their base class, they import JAX only in the methods that build a network or a trainer.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import pyarrow as pa

from relnet.array_types import Floats, Ints
from relnet.errors import RelnetError, option
from relnet.network.config import NetworkConfig
from relnet.papers.plans import as_bags, top_levels
from relnet.plan.tree import LeftOut, Node, Plan
from relnet.settings import CellName, Settings, TrainerName
from relnet.tasks.classification import Binary
from relnet.tasks.task import Task
from relnet.training import defaults
from relnet.training.architecture import Architecture
from relnet.training.config import TrainConfig

if TYPE_CHECKING:
    from relnet.inference.predictor import Predictor
    from relnet.inference.scorer import Scorer
    from relnet.network.network import Network
    from relnet.training.gradient import GradientTrainer

# The group lasso is this over the square root of the number of examples.
GROUP_LASSO = 0.03
# No input's weights reach this norm, so the penalty is a plain group lasso.
NO_LASSO_KNEE = 1000.0

RECURRENT_TRAINING_ROWS = 64
RECURRENT_MAX_ROUNDS = 120
# A recurrence can rest on a plateau for long before it learns to count.
RECURRENT_PATIENCE = 16
RECURRENT_WARM_UP_STEPS = 400
RECURRENT_FULL_RATE_EXAMPLES = 1000

EVOLVED_WIDTH = 8
EVOLVED_MEMBERS = 2
EVOLVED_LEARNING_RATE = 0.04
EVOLVED_MAX_ROUNDS = 180

MINN_WIDTH = 128
MINN_DROPOUT = 0.5

# The width and the learning rate are those of the paper.
BPMIP_WIDTH = 100
BPMIP_LEARNING_RATE = 0.01
BPMIP_EPOCHS = 500
BPMIP_ROUNDS = 50


@dataclass(frozen=True)
class _PaperArchitecture(Architecture):
    """The papers' networks have no summaries, no bins, no shortcut and no ridge penalty."""

    has_summaries = False
    set_width: ClassVar[int] = defaults.SET_WIDTH

    def network_config(
        self, plan: Plan, n_examples: int, n_outputs: int, max_latest_rows: dict[str, int]
    ) -> NetworkConfig:
        return NetworkConfig(
            n_outputs=n_outputs,
            set_width=self.set_width,
            head_width=defaults.SET_WIDTH,
            embedding_width=defaults.EMBEDDING_WIDTH,
            n_bins={node.path: 0 for node in plan.nodes},
            max_rows=defaults.MAX_SCORING_ROWS,
            max_latest_rows=max_latest_rows,
        )

    def train_config(self, plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
        return replace(
            defaults.base_train_config(plan, n_examples, rows_per_example),
            group_lasso=GROUP_LASSO / n_examples**0.5,
            lasso_knee=NO_LASSO_KNEE,
            ridge=0,
            keeps_best_member=True,
        )


@dataclass(frozen=True)
class _Recurrent(_PaperArchitecture):
    """The networks of Blockeel and Uwents, which read a set with a recurrence."""

    max_training_rows = RECURRENT_TRAINING_ROWS
    # Gradients say little about the early rows of a recurrence.
    reason_candidates_factor = 4

    cell: CellName = "elman"
    trainer: TrainerName = "gradient"

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.cell or cls.cell, settings.trainer or cls.trainer)

    def describe(self) -> str:
        return f"{self.name} with {self.cell} cells"

    def limit_depth(self, root: Node) -> tuple[Node, list[LeftOut]]:
        if self.trainer == "evolution":
            return top_levels(root)
        return root, []

    def network_config(
        self, plan: Plan, n_examples: int, n_outputs: int, max_latest_rows: dict[str, int]
    ) -> NetworkConfig:
        config = super().network_config(plan, n_examples, n_outputs, max_latest_rows)
        if self.trainer == "evolution":
            return replace(config, set_width=EVOLVED_WIDTH, head_width=2 * EVOLVED_WIDTH)
        return config

    def train_config(self, plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
        config = super().train_config(plan, n_examples, rows_per_example)
        if self.trainer == "evolution":
            return replace(
                config,
                n_members=EVOLVED_MEMBERS,
                learning_rate=EVOLVED_LEARNING_RATE,
                max_rounds=EVOLVED_MAX_ROUNDS,
                patience=2 * RECURRENT_PATIENCE,
            )
        rate_factor = min(1, n_examples / RECURRENT_FULL_RATE_EXAMPLES) ** 0.5
        return replace(
            config,
            max_rounds=RECURRENT_MAX_ROUNDS,
            patience=RECURRENT_PATIENCE,
            solved_rounds=4 * config.solved_rounds,
            warm_up_steps=RECURRENT_WARM_UP_STEPS,
            group_lasso=3 * config.group_lasso,
            lasso_knee=defaults.LASSO_KNEE,
            learning_rate=defaults.LEARNING_RATE * rate_factor,
        )

    def trainer_class(self) -> "type[GradientTrainer]":
        from relnet.papers.evolution import EvolutionTrainer

        return EvolutionTrainer if self.trainer == "evolution" else super().trainer_class()


@dataclass(frozen=True)
class Option1(_Recurrent):
    """A network for each linked table, joined by one perceptron."""

    name = "option1"

    def build_network(self, plan: Plan, config: NetworkConfig) -> "Network":
        from relnet.network.network import Network
        from relnet.papers.recurrent import Option1Layers

        return Network(plan, config, Option1Layers(self.cell))


@dataclass(frozen=True)
class Option2(_Recurrent):
    """One feedforward network over the target's inputs and the outputs of its sets."""

    name = "option2"

    def build_network(self, plan: Plan, config: NetworkConfig) -> "Network":
        from relnet.network.network import Network
        from relnet.papers.recurrent import Option2Layers

        return Network(plan, config, Option2Layers(self.cell))


@dataclass(frozen=True)
class _MultiInstance(_PaperArchitecture):
    """The networks for bags that are positive when at least one of their instances is."""

    reads_text = False
    names_linked_rows = True

    empty_bag_logit: float = -5.0

    def restrict(self, plan: Plan) -> tuple[Plan, list[LeftOut]]:
        return as_bags(plan, self.name)

    def check_task(self, task: Task) -> None:
        if not isinstance(task, Binary):
            raise RelnetError(
                f"{option('network', self.name)} needs a binary label, and {task.name} is "
                f"{task.kind}. Name classes with {option('positive')}, or use another "
                f"{option('network')}."
            )

    def extra_columns(
        self,
        predictor: "Predictor",
        scorer: "Scorer",
        examples: Ints,
        table: pa.Table,
        keys: dict[str, pa.Table],
    ) -> dict[str, pa.Array]:
        from relnet.papers.instances import instance_columns

        return instance_columns(predictor, scorer, examples, table, keys)


@dataclass(frozen=True)
class Bpmip(_MultiInstance):
    """Zhou and Zhang's network, in which a bag is as positive as its highest instance."""

    name = "bpmip"
    set_width = BPMIP_WIDTH
    max_one_hot_values = math.inf

    def fit_task(self, task: Task, labels: Floats) -> Task:
        # The outputs gather close around 0.5, which must stay the threshold.
        even_prior = (math.log(0.5), math.log(0.5))
        return Binary(task.name, task.classes, even_prior, max_inverse_temperature=1000.0)

    def train_config(self, plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
        config = super().train_config(plan, n_examples, rows_per_example)
        n_calls = BPMIP_EPOCHS * n_examples / config.batch_size / config.steps_per_call
        return replace(
            config,
            learning_rate=BPMIP_LEARNING_RATE,
            calls_per_round=max(1, round(n_calls / BPMIP_ROUNDS)),
            max_rounds=BPMIP_ROUNDS,
            patience=BPMIP_ROUNDS // 3,
        )

    def build_network(self, plan: Plan, config: NetworkConfig) -> "Network":
        from relnet.network.network import Network
        from relnet.papers.multi_instance import BpmipLayers

        # It learns from one bag after another, which several devices cannot share.
        return Network(plan, config, BpmipLayers(self.empty_bag_logit), on_one_device=True)

    def trainer_class(self) -> "type[GradientTrainer]":
        from relnet.papers.bpmip import BpmipTrainer

        return BpmipTrainer


@dataclass(frozen=True)
class Minn(_MultiInstance):
    """Ramon and De Raedt's network, in which a bag is a smooth maximum of its instances."""

    name = "minn"
    set_width = MINN_WIDTH

    smoothing: float = 3.0

    def train_config(self, plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
        config = super().train_config(plan, n_examples, rows_per_example)
        return replace(
            config,
            dropout=MINN_DROPOUT,
            learning_rate=2 * config.learning_rate,
            group_lasso=config.group_lasso / 3,
            keeps_best_member=False,
        )

    def build_network(self, plan: Plan, config: NetworkConfig) -> "Network":
        from relnet.network.network import Network
        from relnet.papers.multi_instance import MinnLayers

        return Network(plan, config, MinnLayers(self.empty_bag_logit, self.smoothing))


PAPER_ARCHITECTURES: tuple[type[Architecture], ...] = (Option1, Option2, Bpmip, Minn)
