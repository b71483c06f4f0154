"""FastDFS (DuckDB engine, default primitives, depth 3) + LightGBM.

FastDFS counts the hop from the task rows to the entity, so its depth 3 is Featuretools' 2.
"""

import fastdfs

from benchmarks.peers.gbm import lightgbm_on
from benchmarks.peers.tasks import THREADS, FitPredict, Task, main


def prepare(task: Task) -> FitPredict:
    tables = task.tables
    rdb = fastdfs.create_rdb(
        tables={name: t.df for name, t in tables.items()},
        primary_keys={name: t.pk for name, t in tables.items()},
        foreign_keys=[
            (name, column, parent, tables[parent].pk)
            for name, t in tables.items()
            for column, parent in t.fks.items()
        ],
        time_columns={name: t.time for name, t in tables.items() if t.time},
        type_hints={
            name: {c: "category" for c in t.features if t.df[c].dtype == object}
            for name, t in tables.items()
        },
    )
    x = fastdfs.compute_dfs_features(
        rdb,
        task.rows.astype({"key": str}),
        key_mappings={"key": f"{task.entity}.{tables[task.entity].pk}"},
        cutoff_time_column="cutoff" if task.temporal else None,
        config=fastdfs.DFSConfig(
            max_depth=3, include_cutoff_time=True, engine_path=":memory:", dfs2sql_threads=THREADS
        ),
    )
    assert (x["key"].to_numpy() == task.rows["key"].astype(str).to_numpy()).all()
    return lightgbm_on(task, x.drop(columns="key"))


if __name__ == "__main__":
    main(prepare)
