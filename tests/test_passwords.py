"""A URL's password is used to connect, and appears nowhere. No test here connects."""

import copy
import pickle
from pathlib import Path

import pytest
import sqlalchemy
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_html_repr

import relnet
from relnet.sources.locate import find_database

URL = "postgresql://me:s3cret@127.0.0.1/shop"
MALFORMED = [
    "postgresql://me:s3cret/shop",
    "postgresql://me:s3@cret@127.0.0.1/shop",
    "postgresql:me:s3cret@127.0.0.1/shop",
    "postgresql//me:s3cret@127.0.0.1/shop",
    "postgresql:///me:s3cret@127.0.0.1/shop",
    "mysql+pymysql:/me:s3cret@127.0.0.1/shop",
    "me:s3cret@127.0.0.1/shop",
    "postgresql://127.0.0.1/shop&password=s3cret",
    "postgresql://127.0.0.1/shop?user=me;password=s3cret",
    "postgresql://127.0.0.1:port/shop?password=s3cret",
    "jdbc:postgresql://127.0.0.1/shop?password=s3cret",
    "Server=127.0.0.1;Uid=me;Pwd=s3cret",
]
IN_A_PARAMETER = "postgresql://me@127.0.0.1/shop?sslmode=require&password=s3cret"


@pytest.mark.parametrize("url", MALFORMED)
def test_the_error_for_a_malformed_url_shows_none_of_it(url):
    with pytest.raises(relnet.RelnetError, match="Cannot read the database URL") as error:
        find_database(url)
    assert "cret" not in str(error.value)


def test_a_path_that_looks_like_a_url_is_a_path(shop):
    assert find_database(str(Path(shop).rename("at 10:30 me@home.db"))).is_file()


@pytest.mark.parametrize(
    "url", [URL, IN_A_PARAMETER, sqlalchemy.make_url(IN_A_PARAMETER), *MALFORMED[:2]]
)
def test_an_estimator_neither_shows_nor_pickles_a_password(url):
    given = relnet.Classifier(url, target="t", label="y")
    for estimator in (given, relnet.Regressor().set_params(database=url)):
        search = GridSearchCV(estimator, {"depth": [1]})
        assert "cret" not in f"{search!r} {estimator.get_params()} {estimator_html_repr(search)}"
        assert b"cret" not in pickle.dumps(search)
        assert "cret" in clone(estimator).database
        assert "cret" in copy.deepcopy(estimator).database


def test_an_unpickled_estimator_finds_its_password_in_the_environment(monkeypatch):
    pickled = pickle.dumps(relnet.Classifier(URL))
    monkeypatch.setenv("RELNET_DB", URL.replace("shop", "other"))
    assert pickle.loads(pickled).database == "postgresql://me@127.0.0.1/shop"
    monkeypatch.setenv("RELNET_DB", URL)
    assert pickle.loads(pickled).database == URL
