"""getML community: FastProp + XGBoost with default settings and getML's own time-aware joins.

The engine is a server on local ports 1708-1711. This driver starts its own and stops it.
"""

import atexit
import tempfile

import getml
import numpy as np
import pandas as pd

from benchmarks.peers.snowflake import Node, snowflake
from benchmarks.peers.tasks import THREADS, FitPredict, Fold, Task, main


def upload(name: str, df: pd.DataFrame) -> getml.DataFrame:
    df = df.copy()
    roles: dict[str, list[str]] = {}
    for c in df:
        if c.startswith("k_"):
            role, df[c] = (
                "join_key",
                df[c].astype("Int64" if df[c].dtype == float else str).astype(str),
            )
        elif c in ("time", "target"):
            role = "time_stamp" if c == "time" else "target"
        elif pd.api.types.is_datetime64_any_dtype(df[c]):
            role, df[c] = "numerical", (df[c] - pd.Timestamp(0)).dt.days.astype(float)
        else:
            role = "categorical" if df[c].dtype == object else "numerical"
        roles.setdefault(role, []).append(c)
    return getml.DataFrame.from_pandas(df, name, roles=roles)


def prepare(task: Task) -> FitPredict:
    if getml.engine.is_monitor_alive():
        raise SystemExit("another getML engine is running; this driver needs its own")
    home = tempfile.TemporaryDirectory()
    atexit.register(home.cleanup)
    getml.engine.launch(
        allow_push_notifications=False, launch_browser=False, home_directory=home.name
    )
    atexit.register(getml.engine.shutdown)
    getml.set_project("peers")

    root = snowflake(task)
    root.df["target"] = task.y.astype(float)
    model = getml.data.DataModel(upload("root", root.df).to_placeholder("root"))
    peripheral = {}

    def attach(above: getml.data.Placeholder, node: Node) -> None:
        peripheral[node.name] = upload(node.name, node.df)
        model.add(peripheral[node.name].to_placeholder(node.name))
        stamps = "time" if "time" in node.df else None
        above.join(model[node.name], on=node.on, time_stamps=stamps)
        for child in node.children:
            attach(model[node.name], child)

    for node in root.children:
        attach(model.population, node)

    def fit_predict(fold: Fold, seed: int) -> np.ndarray:
        rows = {"train": fold.train, "validation": fold.val, "test": fold.test}
        parts = {k: upload(k, root.df.iloc[v]) for k, v in rows.items() if v is not None}
        data = getml.data.Container(**parts, peripheral=peripheral)
        xgboost = (
            getml.predictors.XGBoostRegressor
            if task.regression
            else getml.predictors.XGBoostClassifier
        )
        pipe = getml.Pipeline(
            data_model=model,
            feature_learners=[getml.feature_learning.FastProp(num_threads=THREADS)],
            predictors=[xgboost(n_jobs=THREADS)],
            loss_function="SquareLoss" if task.regression else "CrossEntropyLoss",
            include_categorical=True,
        )
        pipe.fit(
            data.train, validation_table=None if fold.val is None else data.validation, check=False
        )
        return pipe.predict(data.test)[:, 0]

    return fit_predict


if __name__ == "__main__":
    main(prepare, seeds=1)
