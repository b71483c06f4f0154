"""The tasks that every tool is measured on, with their folds and their metrics."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score
from sklearn.model_selection import StratifiedKFold

SEEDS = 3


@dataclass(frozen=True)
class Spec:
    database: str
    target: str
    label: str
    metric: str
    folds: int = 0  # without them, the target has a column `split`
    positive: tuple[str, ...] = ("1",)

    def score(self, answers: Any, predictions: Any) -> float:
        """Of one fold, from values or from probabilities of the positive class."""
        if self.metric == "accuracy":
            return float(accuracy_score(answers, predictions > 0.5))
        metric = roc_auc_score if self.metric == "AUROC" else mean_absolute_error
        return float(metric(answers, predictions))

    def answers(self, labels: Any) -> Any:
        labels = np.asarray(labels)
        return labels if self.metric == "MAE" else np.isin(labels.astype(str), self.positive)

    def copy_with_folds(self, source: Path, copy: Path) -> None:
        """Stratified folds, in a column `fold` that every tool follows."""
        shutil.copyfile(source, copy)
        with closing(sqlite3.connect(copy)) as database, database:
            query = f"SELECT rowid, {self.label} FROM {self.target} ORDER BY rowid"
            rowids, labels = zip(*database.execute(query), strict=True)
            splitter = StratifiedKFold(self.folds, shuffle=True, random_state=0)
            database.execute(f"ALTER TABLE {self.target} ADD fold INTEGER")
            for fold, (_, test) in enumerate(splitter.split(rowids, self.answers(labels))):
                update = f"UPDATE {self.target} SET fold = {fold} WHERE rowid = ?"
                database.executemany(update, np.array(rowids)[test, None].tolist())


SMALL = {
    "musk1": Spec("musk1", "molecule", "is_musk", "accuracy", 10),
    "musk2": Spec("musk2", "molecule", "is_musk", "accuracy", 10),
    "mutagenesis": Spec("mutagenesis", "molecule", "mutagenic", "AUROC", 10, ("yes",)),
    "financial": Spec("financial", "loan", "status", "AUROC", 5, ("B", "D")),
    "f1-dnf": Spec("f1", "driver_dnf", "did_not_finish", "AUROC"),
    "f1-top3": Spec("f1", "driver_top3", "qualifying", "AUROC"),
    "f1-position": Spec("f1", "driver_position", "position", "MAE"),
}
STORES = {"store1m": 25_000, "store10m": 250_000}  # customers
TASKS = SMALL | {name: Spec(name, "customer", "churned", "AUROC") for name in STORES}
