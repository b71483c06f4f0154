"""A name that merely contains a table's name need not refer to that table."""

import numpy as np
import pandas as pd
import pytest
from businesses import as_sqlite

import relnet
from relnet.schema import names


def test_a_code_is_no_link_but_a_role_is():
    rng = np.random.default_rng(0)
    codes = ["PostTypeId", "post_status_id", "post_group_id", "post_flavour_id"]
    roles = ["parent_post_id", "RelatedPostId", "post_id_from", "post_origin_id"]
    columns = {name: rng.integers(1, 6, 200) for name in codes}
    columns |= {name: rng.integers(1, 201, 200) for name in [*roles, "post_category_id"]}
    rows = pd.DataFrame({"Id": np.arange(200) + 1, **columns})
    votes = rows.assign(VoteTypeId=rows.PostTypeId)
    links = relnet.inspect(as_sqlite(Posts=rows, Votes=votes)).links
    assert {(link.table, *link.columns, link.parent) for link in links} == {
        (table, role, "Posts") for table in ("Posts", "Votes") for role in roles
    }


@pytest.mark.parametrize(
    ("name", "words"),
    [("AtomIDs", "atom ids"), ("URLsSeen", "urls seen"), ("HTTPStatus", "http status")],
)
def test_the_plural_of_an_acronym_is_one_word(name, words):
    assert names.words(name) == words.split()


def test_ordinary_words_that_end_in_id_number_nothing():
    assert not any(map(names.names_a_numbering, ["valid", "is_valid", "grid", "paid", "high_bid"]))
    assert all(map(names.names_a_numbering, ["userid", "uid", "grid_id", "line_no"]))
