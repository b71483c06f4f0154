"""Early stopping, calibration and an honest score, all from the members' held-out examples."""

import numpy as np

from relnet.array_types import Floats
from relnet.training.folds import Holdout
from relnet.training.objectives import Objective

LEAST_GAIN = 0.002
NEGLIGIBLE_ERROR = 0.005  # as a share of the trivial prediction's


class Stopping:
    """Keeps the round with the least calibrated error.

    For the score, each member's examples are predicted at the round, and with the calibration,
    that the other members' examples choose. So no example helps to choose its own prediction.
    """

    def __init__(self, objective: Objective, holdout: Holdout, labels: Floats) -> None:
        self._uncalibrated, self._labels = objective, labels[holdout.examples]
        holders = np.repeat(np.arange(len(holdout.by_member)), list(map(len, holdout.by_member)))
        self._own = [holders == member for member in np.unique(holders)]
        self._least_of_others = np.full(len(self._own), np.inf)
        blank: Floats = np.zeros((len(self._labels), objective.outputs))
        self.best_outputs, self._chosen_by_others = blank, [blank] * len(self._own)
        self._trivial_error = objective.errors(blank, self._labels).mean()
        self.objective = objective
        self.curve: list[float] = []

    def record(self, outputs: Floats) -> bool:
        """Takes each held-out example's outputs from its member. True for the best round so far."""
        calibrated = self._uncalibrated.calibrated(outputs, self._labels)
        errors = calibrated.errors(outputs, self._labels)
        for part, own in enumerate(self._own):
            if (error := errors[~own].mean()) < self._least_of_others[part]:
                self._least_of_others[part], self._chosen_by_others[part] = error, outputs
        self.curve.append(float(errors.mean()))
        if self.best_round == len(self.curve):
            self.objective, self.best_outputs = calibrated, outputs
        return self.best_round == len(self.curve)

    def saved(self) -> list[Floats]:
        chosen = np.stack(self._chosen_by_others)
        return [np.array(self.curve), self._least_of_others, chosen, self.best_outputs]

    def restore(self, curve: Floats, least: Floats, chosen: Floats, best_outputs: Floats) -> None:
        self.curve, self._least_of_others = curve.tolist(), least.astype(float)
        self._chosen_by_others, self.best_outputs = list(chosen), best_outputs
        self.objective = self._uncalibrated.calibrated(best_outputs, self._labels)

    @property
    def best_round(self) -> int:
        return int(np.nanargmin(self.curve)) + 1

    def should_stop(self, patience: int, sure_rounds: int) -> bool:
        """When nothing is left to learn, or the last rounds gained next to nothing."""
        recent, earlier = self.curve[-patience:], self.curve[:-patience]
        stalled = bool(earlier) and min(recent) > (1 - LEAST_GAIN) * min(earlier)
        return stalled or max(self.curve[-sure_rounds:]) < NEGLIGIBLE_ERROR * self._trivial_error

    def held_out_predictions(self) -> Floats:
        predictions = []
        for part, own in enumerate(self._own):
            outputs = self._chosen_by_others[part]
            calibrated = self._uncalibrated.calibrated(outputs[~own], self._labels[~own])
            predictions.append(calibrated.predict(outputs[None, own]))
        return np.vstack(predictions)
