"""The one LightGBM recipe behind every feature-building peer; not tuned per peer or task.

It stops early on validation loss. (Stopping on validation AUROC kept a single tree on f1.)
"""

from __future__ import annotations

import lightgbm as lgb
import numpy as np
import pandas as pd

from benchmarks.peers.tasks import THREADS, FitPredict, Fold, Task


def _encode(column: pd.Series) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column - pd.Timestamp(0)).dt.days.astype(float)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    return column.astype(str).astype("category")


def lightgbm_on(task: Task, features: pd.DataFrame) -> FitPredict:
    """``features`` has one row per task row, in the same order."""
    assert len(features) == len(task.rows)
    columns = {f"c{i}": _encode(c).array for i, (_, c) in enumerate(features.items())}
    x = pd.DataFrame(columns or {"constant": np.zeros(len(features))})

    def fit_predict(fold: Fold, seed: int) -> np.ndarray:
        params = {
            "objective": "l1" if task.regression else "binary",
            "learning_rate": 0.03,
            "num_leaves": 31,
            "min_data_in_leaf": int(np.clip(len(fold.train) // 20, 5, 20)),
            "feature_fraction": 0.3 if x.shape[1] > 20 else 1.0,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "num_threads": THREADS if len(fold.train) > 5000 else 1,
            "seed": seed,
            "verbose": -1,
        }
        if fold.val is None and len(fold.train) < 5000:  # too few rows to stop early on
            model = lgb.train(params, lgb.Dataset(x.iloc[fold.train], task.y[fold.train]), 300)
        else:
            train, val = (lgb.Dataset(x.iloc[i], task.y[i]) for i in task.with_val(fold))
            stop = lgb.early_stopping(100, verbose=False)
            model = lgb.train(params, train, 2000, valid_sets=[val], callbacks=[stop])
        return np.asarray(model.predict(x.iloc[fold.test]))

    return fit_predict
