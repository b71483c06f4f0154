"""The one interface behind which every kind of network stands.

`inspect` plans with an architecture and should start at once, so JAX is imported only in the
methods that build a network or a trainer.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import pyarrow as pa

from relnet.array_types import Floats, Ints
from relnet.network.config import NetworkConfig
from relnet.plan.rules import PlanRules
from relnet.plan.tree import Plan
from relnet.settings import NetworkName, Settings
from relnet.tasks.task import Task
from relnet.training import defaults
from relnet.training.config import TrainConfig

if TYPE_CHECKING:
    from relnet.inference.predictor import Predictor
    from relnet.inference.scorer import Scorer
    from relnet.network.network import Network
    from relnet.training.gradient import GradientTrainer


@dataclass(frozen=True)
class Architecture(PlanRules):
    """This class is the default network, and each of the papers' overrides what it does otherwise.

    An architecture's fields are the constants that its predictions depend on, and the model file
    stores them under their names.
    """

    name: ClassVar[NetworkName] = "auto"
    max_training_rows: ClassVar[int] = defaults.MAX_TRAINING_ROWS
    # Explanations try this many times the usual number of candidates for a reason.
    reason_candidates_factor: ClassVar[int] = 1
    # `extra_columns` names linked rows, so their keys must be read.
    names_linked_rows: ClassVar[bool] = False

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the architecture with the options that the user chose for it."""
        return cls()

    def describe(self) -> str:
        """Return the architecture's name for the summary of a fit."""
        return self.name

    def check_task(self, task: Task) -> None:
        """Refuse a task that the network cannot learn."""

    def fit_task(self, task: Task, labels: Floats) -> Task:
        """Return the uncalibrated task for these training labels."""
        return task.fitted_to(labels)

    def network_config(
        self, plan: Plan, n_examples: int, n_outputs: int, max_latest_rows: dict[str, int]
    ) -> NetworkConfig:
        """Size the network for a job."""
        return defaults.default_network_config(plan, n_examples, n_outputs, max_latest_rows)

    def train_config(self, plan: Plan, n_examples: int, rows_per_example: float) -> TrainConfig:
        """Choose the schedule and the penalties for a job."""
        return defaults.default_train_config(plan, n_examples, rows_per_example)

    def build_network(self, plan: Plan, config: NetworkConfig) -> "Network":
        """Define the network over a plan."""
        from relnet.network.network import Network
        from relnet.network.relational import RelationalLayers

        return Network(plan, config, RelationalLayers())

    def trainer_class(self) -> "type[GradientTrainer]":
        """Return the class that updates the weights."""
        from relnet.training.gradient import GradientTrainer

        return GradientTrainer

    def extra_columns(
        self,
        predictor: "Predictor",
        scorer: "Scorer",
        examples: Ints,
        table: pa.Table,
        keys: dict[str, pa.Table],
    ) -> dict[str, pa.Array]:
        """Return the columns that this network adds to `table`, the examples' predictions."""
        return {}
