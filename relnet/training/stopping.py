"""Early stopping, calibration and an honest score, all from the members' held-out examples."""

import numpy as np

from relnet.array_types import Floats
from relnet.tasks.task import Task
from relnet.training.folds import Holdout

# A round gains when it lowers the least error so far by this share.
MIN_GAIN = 0.002
# Below this share of the trivial prediction's error, there is nothing left to learn.
NEGLIGIBLE_ERROR = 0.005


class EarlyStopping:
    """Keeps the round with the least calibrated error.

    For the score, each member's examples are predicted at the round, and with the calibration,
    that the other members' examples choose. So no example helps to choose its own prediction.
    """

    def __init__(self, task: Task, holdout: Holdout, labels: Floats) -> None:
        self._uncalibrated = task
        self._labels = labels[holdout.examples]
        n_members = len(holdout.by_member)
        member_ids = np.repeat(np.arange(n_members), list(map(len, holdout.by_member)))
        self._member_masks = [member_ids == member for member in range(n_members)]

        no_outputs: Floats = np.zeros((len(self._labels), task.n_outputs))
        self._trivial_error = task.errors(no_outputs, self._labels).mean()
        # For each member, these are the least error of the others, and all outputs of that round.
        self._others_least_error = np.full(n_members, np.inf)
        self._others_best_outputs = [no_outputs] * n_members
        self.best_outputs = no_outputs
        self.task = task
        self.curve: list[float] = []

    @property
    def best_round(self) -> int:
        """The round with the least error so far, counted from 1."""
        return int(np.nanargmin(self.curve)) + 1

    def record(self, outputs: Floats) -> None:
        """Take a round's outputs, each from the member that holds the example out."""
        calibrated = self._uncalibrated.calibrated(outputs, self._labels)
        errors = calibrated.errors(outputs, self._labels)
        for member, is_held_by_member in enumerate(self._member_masks):
            others_error = errors[~is_held_by_member].mean()
            if others_error < self._others_least_error[member]:
                self._others_least_error[member] = others_error
                self._others_best_outputs[member] = outputs
        self.curve.append(float(errors.mean()))
        if self.best_round == len(self.curve):
            self.task = calibrated
            self.best_outputs = outputs

    def should_stop(self, patience: int, solved_rounds: int) -> bool:
        """Say whether nothing is left to learn, or the last rounds gained next to nothing."""
        if max(self.curve[-solved_rounds:]) < NEGLIGIBLE_ERROR * self._trivial_error:
            return True
        if len(self.curve) <= patience:
            return False
        return min(self.curve[-patience:]) > (1 - MIN_GAIN) * min(self.curve[:-patience])

    def held_out_predictions(self) -> Floats:
        """Predict each member's examples as the other members' examples choose."""
        predictions = []
        for mask, outputs in zip(self._member_masks, self._others_best_outputs, strict=True):
            calibrated = self._uncalibrated.calibrated(outputs[~mask], self._labels[~mask])
            predictions.append(calibrated.predict(outputs[None, mask]))
        return np.vstack(predictions)

    def as_arrays(self) -> list[Floats]:
        """Return the arguments of `restore`, for a checkpoint."""
        others_best_outputs = np.stack(self._others_best_outputs)
        curve = np.array(self.curve)
        return [curve, self._others_least_error, others_best_outputs, self.best_outputs]

    def restore(
        self,
        curve: Floats,
        others_least_error: Floats,
        others_best_outputs: Floats,
        best_outputs: Floats,
    ) -> None:
        """Go on from a checkpoint."""
        self.curve = curve.tolist()
        self._others_least_error = others_least_error.astype(float)
        self._others_best_outputs = list(others_best_outputs)
        self.best_outputs = best_outputs
        self.task = self._uncalibrated.calibrated(best_outputs, self._labels)
