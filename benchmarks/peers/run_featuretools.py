"""Featuretools deep feature synthesis (default primitives, depth 2, exact cutoffs) + LightGBM."""

import featuretools as ft
import pandas as pd

from benchmarks.peers.gbm import lightgbm_on
from benchmarks.peers.tasks import FitPredict, Task, main


def prepare(task: Task) -> FitPredict:
    es = ft.EntitySet(task.name)
    for name, t in task.tables.items():
        types = {c: "Categorical" for c in t.features if t.df[c].dtype == object}
        es.add_dataframe(t.df.copy(), name, index=t.pk, time_index=t.time, logical_types=types)
    for name, t in task.tables.items():
        for column, parent in t.fks.items():
            es.add_relationship(parent, task.tables[parent].pk, name, column)

    if task.temporal:
        cutoffs = task.rows.rename(columns={"key": "instance_id", "cutoff": "time"})
        x, _ = ft.dfs(
            entityset=es,
            target_dataframe_name=task.entity,
            cutoff_time=cutoffs,
        )
        assert (x.index == task.rows["key"]).all()
    else:
        x, _ = ft.dfs(entityset=es, target_dataframe_name=task.entity)
        x = x.loc[task.rows["key"]]
    keys = list(task.tables[task.entity].fks)
    return lightgbm_on(task, pd.DataFrame(x).drop(columns=keys, errors="ignore"))


if __name__ == "__main__":
    main(prepare)
