"""A fitted model, as the Python API hands it out."""

import hashlib
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from relnet.batching.walk import Walker
from relnet.features.arrays import load_for_plan, read_arrays
from relnet.features.examples import examples_to_score, read_keys
from relnet.model.file import Contents, members_of, read_model, write_model
from relnet.model.instances import top_instances, with_instances
from relnet.model.outputs import check_threshold, prediction_table, with_cutoffs
from relnet.model.summary import Summary
from relnet.network.ensemble import Ensemble
from relnet.plan.bags import MULTI_INSTANCE
from relnet.sources.database import open_database
from relnet.sources.locate import Location, find_database
from relnet.training.scoring import Scorer


class Model:
    """Made by `relnet.fit`, or read from a file by `relnet.load`."""

    def __init__(self, contents: Contents, ensemble: Ensemble | None = None) -> None:
        self.contents = contents
        self._ensemble = ensemble or Ensemble(contents.plan, contents.design)

    @property
    def summary(self) -> Summary:
        return self.contents.summary

    @property
    def metrics(self) -> dict[str, float]:
        """Scores on rows that played no part in training the network that predicted them."""
        return self.summary.metrics

    @cached_property
    def id(self) -> str:
        """A digest of everything in the model file."""
        return hashlib.sha256(b"".join(members_of(self.contents).values())).hexdigest()[:12]

    def save(self, path: str | Path) -> None:
        write_model(self.contents, Path(path))

    def predict(
        self,
        database: "str | Location | None" = None,
        *,
        where: str | None = None,
        at: str | date | None = None,
        threshold: float | None = None,
    ) -> pa.Table:
        """Score the target's rows, labelled or not, in any database with the same schema."""
        contents = self.contents
        check_threshold(contents.label, threshold)
        names_instances = contents.design.network in MULTI_INSTANCE
        with open_database(find_database(database)) as opened:
            plan = load_for_plan(opened, contents.plan, whole_target=bool(where))
            examples = examples_to_score(opened, plan, where, str(at) if at else None)
            arrays = read_arrays(opened, plan)
            if names_instances:
                instance_keys = read_keys(opened, plan, plan.root.children[0].table)
        everyone = np.arange(len(examples), dtype=np.int32)
        walker = Walker(arrays, examples, contents.design.allowance, contents.design.latest)
        scorer = Scorer(self._ensemble, walker, everyone)
        predictions = scorer.predict(contents.fitted, everyone)
        in_training = np.isin(examples.fingerprints, contents.trained_on)
        if contents.trained_until is not None and examples.cutoffs is not None:
            in_training &= examples.cutoffs < contents.trained_until
        table = prediction_table(examples.keys, contents.label, predictions, in_training, threshold)
        if (at or plan.forecast) and examples.cutoffs is not None:
            table = with_cutoffs(table, examples.cutoffs)
        if names_instances:
            top = top_instances(scorer, contents.fitted, everyone)
            return with_instances(table, instance_keys, top, str(contents.label.classes[1]))
        return table

    def __str__(self) -> str:
        return str(self.summary)


def load(path: str | Path = "model.relnet") -> Model:
    """Read a model file."""
    return Model(read_model(Path(path)))
