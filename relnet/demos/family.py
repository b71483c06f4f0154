"""The family of Blockeel and Uwents: one table, two self-links, and six concepts to learn."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

FOUNDERS = 400
GENERATIONS = 5
# These are the probabilities that a couple has 0, 1, 2, 3 or 4 children.
CHILD_COUNT_PROBABILITIES = (0.10, 0.20, 0.35, 0.22, 0.13)
# A founder has this in place of the row number of a parent.
NO_PARENT = -1


@dataclass(frozen=True)
class _Family:
    """Everyone in the family, a generation after another. Parents are given by row number."""

    is_male: np.ndarray
    fathers: np.ndarray
    mothers: np.ndarray
    # Each generation runs from one of these row numbers to the next.
    generation_bounds: list[int]

    def count_children(self, is_counted: np.ndarray) -> np.ndarray:
        """Count, for each person, the children for whom `is_counted` is true."""
        children = is_counted & (self.fathers != NO_PARENT)
        parents = np.concatenate([self.fathers[children], self.mothers[children]])
        return np.bincount(parents, minlength=len(self.is_male))


def family_generations(seed: int = 0) -> list[pa.Table]:
    """Return the rows of `person`, one generation at a time, so that parents come first."""
    family = _simulate(np.random.default_rng(seed))
    columns = {
        "id": np.arange(len(family.is_male)) + 1,
        "gender": np.where(family.is_male, "M", "F"),
        "father": pa.array(family.fathers + 1, mask=family.fathers == NO_PARENT),
        "mother": pa.array(family.mothers + 1, mask=family.mothers == NO_PARENT),
    }
    for name, holds in _concepts(family).items():
        columns[name] = holds.astype(int)
    people = pa.table(columns)
    return [people[start:stop] for start, stop in pairwise(family.generation_bounds)]


def _simulate(rng: np.random.Generator) -> _Family:
    """Pair off the men and women of each generation at random, and give the couples children."""
    is_male = rng.random(FOUNDERS) < 0.5
    fathers = np.full(FOUNDERS, NO_PARENT)
    mothers = np.full(FOUNDERS, NO_PARENT)
    bounds = [0, FOUNDERS]
    for _ in range(GENERATIONS - 1):
        adults = rng.permutation(np.arange(bounds[-2], bounds[-1]))
        men = adults[is_male[adults]]
        women = adults[~is_male[adults]]
        n_couples = min(len(men), len(women))
        child_counts = rng.choice(
            len(CHILD_COUNT_PROBABILITIES), size=n_couples, p=CHILD_COUNT_PROBABILITIES
        )
        fathers = np.append(fathers, np.repeat(men[:n_couples], child_counts))
        mothers = np.append(mothers, np.repeat(women[:n_couples], child_counts))
        is_male = np.append(is_male, rng.random(child_counts.sum()) < 0.5)
        bounds.append(len(is_male))
    return _Family(is_male, fathers, mothers, bounds)


def _concepts(family: _Family) -> dict[str, np.ndarray]:
    """Return, for each of the six concepts, whether it holds of each person."""
    sons = family.count_children(family.is_male)
    daughters = family.count_children(~family.is_male)
    children_with_a_son = family.count_children(sons >= 1)
    return {
        "C1": sons >= 1,
        "C2": sons + daughters == 2,
        "C3": sons == 2,
        "C4": (sons == 1) & (daughters == 1),
        "C5": (sons == 1) | (daughters == 2),
        "C6": children_with_a_son >= 1,
    }
