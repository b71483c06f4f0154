"""The family of Blockeel and Uwents: one table, two self-links, and six concepts to learn."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

FOUNDERS = 400
GENERATIONS = 5
CHILDREN_ODDS = (0.10, 0.20, 0.35, 0.22, 0.13)  # of a couple having 0, 1, 2, ... children


def family_generations(seed: int = 0) -> list[pa.Table]:
    """The rows of `person`, one generation at a time, so that parents come first."""
    rng = np.random.default_rng(seed)
    male = rng.random(FOUNDERS) < 0.5
    parents = np.full((2, FOUNDERS), -1)
    starts = [0, FOUNDERS]
    for _ in range(GENERATIONS - 1):
        adults = rng.permutation(np.arange(starts[-2], starts[-1]))
        men, women = adults[male[adults]], adults[~male[adults]]
        couples = np.stack([men[: len(women)], women[: len(men)]])
        children = rng.choice(np.arange(len(CHILDREN_ODDS)), len(couples.T), p=CHILDREN_ODDS)
        parents = np.hstack([parents, np.repeat(couples, children, axis=1)])
        male = np.append(male, rng.random(children.sum()) < 0.5)
        starts.append(len(male))

    def count_children(having: np.ndarray) -> np.ndarray:
        return np.bincount(parents[:, having & (parents[0] >= 0)].ravel(), minlength=len(male))

    sons, daughters = count_children(male), count_children(~male)
    concepts = {
        "C1": sons >= 1,
        "C2": sons + daughters == 2,
        "C3": sons == 2,
        "C4": (sons == 1) & (daughters == 1),
        "C5": (sons == 1) | (daughters == 2),
        "C6": count_children(sons >= 1) >= 1,
    }
    people = pa.table(
        {
            "id": np.arange(len(male)) + 1,
            "gender": np.where(male, "M", "F"),
            "father": pa.array(parents[0] + 1, mask=parents[0] < 0),
            "mother": pa.array(parents[1] + 1, mask=parents[1] < 0),
            **{name: holds.astype(int) for name, holds in concepts.items()},
        }
    )
    return [people[start:stop] for start, stop in pairwise(starts)]
