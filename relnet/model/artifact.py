"""Everything that a fitted model consists of."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Mask
from relnet.inference.predictor import Ensemble
from relnet.model.profile import Profile
from relnet.model.summary import Summary
from relnet.network.config import NetworkConfig
from relnet.plan.tree import Plan
from relnet.training.architecture import Architecture
from relnet.training.held_out import HeldOut


@dataclass(frozen=True)
class ModelArtifact:
    """A model as plain data, without any compiled program."""

    plan: Plan
    architecture: Architecture
    config: NetworkConfig
    ensemble: Ensemble
    summary: Summary
    held_out: HeldOut
    trained_on: NDArray[np.uint64]  # These are the sorted fingerprints of the training rows' keys.
    trained_until: int | None  # This is the end of a forecast's last training window.
    profile: Profile | None  # A model of format 1 has none.
    # A model that was read from a file keeps the id that it had, whatever format it is saved in.
    saved_id: str | None = None

    def has_learned_from(self, fingerprints: NDArray[np.uint64]) -> Mask:
        """Tell for each of some target rows whether it was among the training rows."""
        positions = np.searchsorted(self.trained_on, fingerprints)
        return self.trained_on.take(positions, mode="clip") == fingerprints
