"""Per-database DuckDB aggregates (sql/*.sql, written once, before any score) + LightGBM."""

from pathlib import Path

import duckdb

from benchmarks.peers.gbm import lightgbm_on
from benchmarks.peers.tasks import THREADS, FitPredict, Task, main


def prepare(task: Task) -> FitPredict:
    con = duckdb.connect(config={"threads": THREADS, "autoinstall_known_extensions": False})
    for name, table in task.tables.items():
        con.from_df(table.df).create(f'"{name}"')
    con.from_df(task.rows.assign(row=range(len(task.rows)))).create("task")
    files = Path(__file__).with_name("sql").glob("*.sql")
    query = next(path for path in files if task.name.startswith(path.stem)).read_text()
    return lightgbm_on(task, con.sql(query).df())


if __name__ == "__main__":
    main(prepare)
