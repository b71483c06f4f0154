"""However the shop is stored, the network is given the same values."""

import copy
from pathlib import Path

import numpy as np
import pytest
from awkward.changes import ODD_NAMES, odd_names
from awkward.shop import clean_shop
from awkward.variants import VARIANTS
from databases import job_of, numbers_of

import relnet
from relnet.batching.walk import Walker
from relnet.sources.database import open_database

SHOP, _ = clean_shop()


def write(variant, folder):
    variant.change(shop := copy.deepcopy(SHOP))
    variant.write(shop, path := Path(folder, variant.path))
    return path


def encoded(variant, folder):
    """For each input and the label, a checksum of each customer's values, by e-mail address."""
    odd = ODD_NAMES if variant.change is odd_names else {}
    plain = {new: old for old, new in odd.items()}
    target, label, email = (odd.get(name, name) for name in ("customer", "churned", "email"))
    job = job_of(path := write(variant, folder), target=target, label=label)
    with open_database(path) as database:
        database.load(target, [email])
        (emails,) = database.by_row(target, [f'"{email}"'])
    order = np.argsort(emails.take(job.examples.rows).to_pylist())
    arrays, found = job.arrays, {"label": job.examples.labels[order]}
    for visit in Walker(arrays, job.examples, 1000).walk(order[None]).descend():
        table, example_ids = plain.get(visit.node.table, visit.node.table), visit.example_ids[0]
        columns = {}
        numbers = numbers_of(arrays, visit)[0].T
        for spec, values in zip(visit.node.number_sources, numbers, strict=True):
            name = plain.get(spec.table, spec.table), plain.get(spec.column, spec.column)
            # An input may have several numbers, and a column several inputs.
            columns[*name, spec.kind, sum(other[:2] == name for other in columns)] = values
        for spec in visit.node.categorical_inputs:
            # Which rows share a value is all that a category tells.
            codes = arrays.tables[spec.table].categories[spec.column].codes[visit.rows[0]]
            uses = np.bincount(codes)
            columns[table, plain.get(spec.column, spec.column), spec.kind] = uses[codes]
        for name, values in columns.items():
            checksums = np.bincount(example_ids, np.nan_to_num(values, nan=-7.0) ** 2, len(order))
            found[table, *name] = checksums[order]
    return found


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return encoded(VARIANTS[0], tmp_path_factory.mktemp("clean"))


@pytest.mark.slow
@pytest.mark.parametrize("variant", [v for v in VARIANTS[1:] if not v.cause], ids=lambda v: v.path)
def test_an_ordinary_variant_reads_like_the_clean_file(variant, clean):
    found = encoded(variant, ".")
    assert ("orders", "orders", "status", "category") in clean
    if variant.path == "composite_keys.sqlite":  # the parts of such a key are inputs too
        found = {
            k: v for k, v in found.items() if k[2] not in ("order_year", "order_no", "line_no")
        }
    if variant.path == "rich_types.duckdb":  # its list and its struct repeat the price
        for field in ("price_history[0]", "price_history[1]", "offer.amount"):
            price = clean["product", "product", "price", "number", 0]
            np.testing.assert_allclose(found.pop(("product", "product", field, "number", 0)), price)
    assert found.keys() == clean.keys()
    for name, checksums in clean.items():
        np.testing.assert_allclose(found[name], checksums, rtol=1e-5, err_msg=str(name))


@pytest.mark.parametrize("variant", [v for v in VARIANTS if v.cause], ids=lambda v: v.path)
def test_a_broken_variant_gets_its_cause(variant):
    with pytest.raises(relnet.RelnetError, match=variant.cause):
        relnet.fit(write(variant, "."), target="customer", label="churned")
