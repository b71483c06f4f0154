"""Tables in memory, open connections, snapshots, embeddings and scikit-learn."""

import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from databases import CHURN, probabilities, shop_tables, sql, write_duckdb
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import relnet
from relnet import RelnetError
from relnet.features.keys import KeyIndex


@pytest.fixture
def frames(shop):
    with closing(sqlite3.connect(shop)) as database:
        return {
            t: pd.read_sql(f"SELECT * FROM {t}", database)
            for t in ("customer", "orders", "product")
        }


def test_a_dict_of_any_tables_is_a_database(shop, shop_model, frames):
    mixed = {
        "customer": frames["customer"].set_index("id"),
        "orders": pl.from_pandas(frames["orders"]),
        "product": pa.table(frames["product"]),
    }
    predictions = shop_model.predict(mixed)
    assert pl.from_arrow(predictions).to_pandas().equals(shop_model.predict(shop).to_pandas())
    assert [link.parent for link in relnet.inspect(mixed).links] == ["customer", "product"]
    with pytest.raises(RelnetError, match="only read"):
        relnet.predict(mixed, shop_model, into="scores")
    with pytest.raises(RelnetError, match=r"A DataFrame is not a database.*dict"):
        relnet.inspect(frames["orders"])


def test_an_open_connection_is_read_written_and_left_as_it_was(shop, shop_model):
    with duckdb.connect(write_duckdb("shop.duckdb", shop_tables())) as connection:
        relnet.predict(connection, shop_model, into="scores")
        assert (
            connection.table("scores").to_arrow_table().to_pylist()
            == shop_model.predict(shop).to_pylist()
        )
        connection.execute("BEGIN; INSERT INTO customer (id) VALUES (999)")
        assert len(relnet.predict(connection, shop_model, into="scores")) == 301
        connection.execute("ROLLBACK")
        with pytest.raises(RelnetError, match="did not write it"):
            relnet.predict(connection, shop_model, into="orders")


@pytest.mark.slow
def test_a_snapshot_scores_and_embeds_rows_by_key(shop, shop_model):
    snapshot, everyone = shop_model.open(shop), probabilities(shop_model.predict(shop))
    for keys in ([7, 3, 7], ["7", "3", "7"], pd.DataFrame({"x": 0, "id": [7, 3, 7]})):
        np.testing.assert_allclose(
            probabilities(snapshot.predict(keys)), everyone[[6, 2, 6]], atol=1e-5
        )
    assert len(snapshot.predict([])) == 0
    vectors = np.stack(snapshot.embed()["embedding"].to_numpy())
    nearest = np.linalg.norm(vectors[:, None] - vectors[None], axis=2).argsort()[:, 1]
    assert np.mean((everyone[nearest] > 0.5) == (everyone > 0.5)) > 0.97


def test_composite_keys_in_every_form():
    index = KeyIndex(pa.table({"shop": ["a", "a", "b"], "n": [1, 2, 1]}), "these")
    for keys in (
        [("b", 1), ("a", 2)],
        ["b,1", "a,2"],
        pl.DataFrame({"n": [1, 2], "shop": ["b", "a"]}),
    ):
        assert index.find(keys).tolist() == [2, 1]


@pytest.mark.slow
def test_scikit_learn_estimators(shop):
    keys, y = np.array(sql(shop, "SELECT id, churned FROM customer WHERE churned >= 0")).T
    names = np.array(["stays", "leaves"])[y]
    estimator = clone(relnet.Classifier(shop, **CHURN))
    halves = [(np.arange(0, len(y), 2), np.arange(1, len(y), 2))]
    search = GridSearchCV(estimator, {"depth": [0, 1]}, cv=halves, scoring="roc_auc", refit=False)
    search.fit(keys[:, None], names)
    assert search.best_params_ == {"depth": 1}
    assert search.best_score_ > 0.95
    regressor = relnet.Regressor(shop, **CHURN, depth=1).fit(keys[::2], 10.0 * y[::2])
    assert pickle.loads(pickle.dumps(regressor)).score(keys[1::2], 10.0 * y[1::2]) > 0.6


def test_results_show_as_text_in_a_notebook(shop_model):
    assert "auroc" in repr(shop_model)
    assert "-&gt;" in relnet.inspect(relnet.demo("musk1"))._repr_html_()
