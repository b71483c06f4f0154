"""Links through bytes, types, versions and views, and links that nearly hold."""

import uuid
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import inputs_of, paths_of, plan_of, sql, write_duckdb, write_sqlite

import relnet
from relnet.errors import RelnetError
from relnet.features.arrays import read_arrays
from relnet.features.joins import join_upward
from relnet.features.keys import KeyIndex
from relnet.features.loading import load_for_plan
from relnet.features.store import Store
from relnet.model.storage import format2
from relnet.sources.catalog import Link
from relnet.sources.database import open_database

IDS = np.arange(1, 61)
OWNERS = np.repeat(IDS, 3)
GOOD = {"target": "customer", "label": "good"}
RETURNED = {"target": "sale", "label": "returned"}
START = pd.Timestamp("2022-01-01")


def folder(ending=".parquet", **tables):
    Path("data").mkdir()
    for name, table in tables.items():
        write = table.to_csv if ending == ".csv" else table.to_parquet
        write(f"data/{name}{ending}", index=False)
    return "data"


def customers(ids=IDS):
    return pd.DataFrame({"id": ids, "age": IDS % 7 + 20, "good": IDS % 2})


def orders(owners=OWNERS):
    return pd.DataFrame({"customer_id": owners, "amount": np.arange(len(owners)) % 11 / 2})


def parent_rows(database, plan, path):
    """The parent of each row along a node's link, as a saved model finds it."""
    (edge,) = [node.edge for node in plan.nodes if node.path == path]
    stored = msgspec.convert(msgspec.to_builtins(edge.link), format2.Link)
    assert msgspec.convert(msgspec.to_builtins(stored), Link) == edge.link
    with open_database(Path(database)) as opened:
        read_arrays(opened, load_for_plan(opened, plan, whole_target=False))
        return join_upward(opened, Store(opened.memory), edge).rows[:-1].tolist()


def as_bytes(ids):
    return [uuid.uuid5(uuid.NAMESPACE_DNS, str(i)).bytes for i in ids]


@pytest.mark.parametrize("spell", [bytes, lambda key: str(uuid.UUID(bytes=key))])
def test_binary_keys_link_to_bytes_and_to_text(spell):
    children = orders([spell(key) for key in as_bytes(OWNERS)]).assign(scan=b"\x89PNG")
    data = folder(customer=customers(as_bytes(IDS)), orders=children)
    plan = plan_of(data, **GOOD)
    assert parent_rows(data, plan, "customer/orders") == list(OWNERS - 1)
    assert "orders.scan" not in inputs_of(plan)


@pytest.mark.parametrize(
    ("parent", "child", "cause"),
    [
        ("{:06d}", "{}", "leading zeros"),
        ("{:02d}", "{}", "leading zeros"),  # Most of these keys still match.
        ("AB{}", "ab{}", "letter case"),
        ("A{}", "A{}\t", "blanks"),
    ],
)
def test_keys_that_are_spelled_differently_stop_the_task(parent, child, cause):
    data = folder(
        customer=customers(list(map(parent.format, IDS))),
        orders=orders(list(map(child.format, OWNERS))),
    )
    with pytest.raises(RelnetError, match=rf"orders\.customer_id.*{cause}"):
        plan_of(data, **GOOD)
    assert paths_of(plan_of(data, **GOOD, ignore="orders.customer_id")) == {"customer"}


@pytest.mark.parametrize("child", ["{}.0", "  {} "])
def test_padding_and_a_decimal_point_need_no_question(child):
    data = folder(customer=customers(), orders=orders(list(map(child.format, OWNERS))))
    assert "customer/orders" in paths_of(plan_of(data, **GOOD))


@pytest.mark.parametrize("n_repeated", [1, 60])
def test_a_duplicated_parent_stops_only_a_task_that_reaches_it(n_repeated):
    data = folder(
        customer=pd.concat([customers(), customers()[:n_repeated]]),
        orders=orders(),
        staff=customers(),
    )
    with pytest.raises(RelnetError, match=r"customer\.id has duplicate values, such as 1 "):
        plan_of(data, **GOOD)
    with pytest.raises(RelnetError, match="duplicate values"):
        plan_of(data, target="customer", forecast="count(*)", over="orders", horizon="7d")
    plan_of(data, target="staff", label="good")
    plan_of(data, **GOOD, depth=0)


def test_a_link_by_values_alone_can_nearly_hold():
    buyers = orders([f"key{i}" for i in OWNERS]).rename(columns={"customer_id": "buyer"})
    data = folder(customer=customers([f"KEY{i}" for i in IDS]), orders=buyers)
    with pytest.raises(RelnetError, match=r"orders\.buyer.*letter case"):
        plan_of(data, **GOOD)


def test_an_id_that_repeats_across_tenants_is_part_of_a_composite_link():
    parents = pd.concat([customers().assign(tenant_id=tenant) for tenant in (1, 2)])
    data = folder(customer=parents, orders=orders().assign(tenant_id=OWNERS % 2 + 1))
    assert "customer/orders" in paths_of(plan_of(data, **GOOD))


def test_two_sets_of_an_absent_parent_are_no_near_link():
    data = folder(visit=orders().assign(good=OWNERS % 2), orders=orders())
    assert paths_of(plan_of(data, target="visit", label="good")) == {"visit"}


def test_a_parent_without_a_key_does_not_cut_the_link():
    data = folder(customer=pd.concat([customers(), pd.DataFrame({"age": [1]})]), orders=orders())
    assert "customer/orders" in paths_of(plan_of(data, **GOOD))


def payments(id_column, type_column, types):
    rows = orders(np.tile(OWNERS, 2)).rename(columns={"customer_id": id_column})
    return rows.assign(**{type_column: np.repeat(types, len(OWNERS))})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id_column", "type_column", "types"),
    [
        ("payable_id", "payable_type", ["Customer", "Shop::Person"]),
        ("customer_id", "customer_type", ["App\\Models\\Customer", "ShopPerson"]),
        ("record_id", "table_name", ["customer", "shop_people"]),
        ("object_id", "content_type_id", [8, 7]),
    ],
)
def test_a_key_with_a_type_is_one_link_for_each_type(id_column, type_column, types):
    models = pd.DataFrame({"id": [7, 8], "app_label": "shop", "model": ["person", "customer"]})
    data = folder(
        customer=customers(),
        shop_people=customers().assign(joined=START + pd.to_timedelta(IDS, "D")),
        payment=payments(id_column, type_column, types),
        django_content_type=models,
    )
    plan = plan_of(data, **GOOD)
    assert parent_rows(data, plan, "customer/payment") == [*OWNERS - 1, *[-1] * len(OWNERS)]
    assert "customer/payment/shop_people" not in paths_of(plan)
    relnet.inspect(data, write_config=True)
    parents = {link.parent for link in relnet.inspect(data).links if link.of_type}
    assert parents == {"customer", "shop_people"}


def test_a_type_that_describes_the_parent_leaves_the_link_whole():
    rows = payments("customer_id", "customer_type", ["vendor", "private"])
    data = folder(customer=customers(), vendor=customers(), payment=rows)
    assert [str(link) for link in relnet.inspect(data).links] == [
        "payment.customer_id -> customer.id"
    ]


def versions(names=("valid_from", "valid_to"), last_day=100, no_end=None):
    """Each product has three versions of 100 days, and sale i belongs to version i."""
    start = START + pd.to_timedelta(np.tile([0, 100, 200], len(IDS)), "D")
    is_current = start == start.max()
    end = (start + pd.Timedelta(days=last_day)).strftime("%Y-%m-%d")
    product = pd.DataFrame({"product_id": OWNERS, "grade": np.arange(len(OWNERS)) % 13 / 4})
    product[names[0]] = start.strftime("%Y-%m-%d")
    product[names[1]] = np.where(is_current, no_end, end)
    product["flag"] = is_current
    numbers = np.arange(len(OWNERS))
    sold_at = start + pd.to_timedelta(numbers % 100 + 0.5, "D")
    sale = pd.DataFrame({"id": numbers, "product_id": OWNERS, "sold_at": sold_at})
    return product, sale.assign(returned=numbers % 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [{}, {"names": ("StartDate", "EndDate"), "last_day": 99, "no_end": "9999-12-31"}],
)
def test_a_row_links_to_the_version_in_force(shape):
    product, sale = versions(**shape)
    data = folder(".csv", product=product.assign(id=sale.id + 1), sale=sale)
    plan = plan_of(data, **RETURNED)
    assert parent_rows(data, plan, "sale/product") == list(sale.id)
    start, end = shape.get("names", ("valid_from", "valid_to"))
    assert "product.grade" in inputs_of(plan)
    assert inputs_of(plan).isdisjoint({f"product.{end}", "product.flag"})
    assert list(map(str, plan.root.children[0].edge.time_sources)) == [f"product.{start}"]


def test_versions_may_be_bounded_by_numbers():
    product, sale = versions(no_end="9999-12-31")
    for name in ("valid_from", "valid_to"):
        product[name] = product[name].str.replace("-", "").astype(int)
    data = folder(product=product, sale=sale)
    assert parent_rows(data, plan_of(data, **RETURNED), "sale/product") == list(sale.id)


@pytest.mark.slow
def test_an_item_takes_the_version_of_its_order_s_date():
    product, sale = versions()
    item = pd.DataFrame({"sale_id": np.tile(sale.id, 2), "product_id": np.tile(OWNERS, 2)})
    data = folder(product=product, sale=sale.drop(columns="product_id"), item=item)
    plan = plan_of(data, **RETURNED, time="sold_at")
    assert parent_rows(data, plan, "sale/item/product") == list(item.sale_id)


@pytest.mark.slow
def test_versions_that_nothing_tells_apart_stop_the_task():
    product, sale = versions()
    with pytest.raises(RelnetError, match="sale has no date"):
        plan_of(folder(product=product, sale=sale.drop(columns="sold_at")), **RETURNED)
    sale.to_parquet("data/sale.parquet")
    with pytest.raises(RelnetError, match="one row for each product_id"):
        plan_of("data", target="product", label="grade")
    product.loc[0, "valid_to"] = None
    product.to_parquet("data/product.parquet")
    with pytest.raises(RelnetError, match="overlap"):
        plan_of("data", **RETURNED)


def test_totals_of_periods_are_no_versions():
    totals, sale = versions(("period_start", "period_end"), no_end="2022-10-28")
    assert not relnet.inspect(folder(product_totals=totals, sale=sale)).links


@pytest.mark.parametrize(
    ("write", "file", "key"), [(write_sqlite, "a.db", "id"), (write_duckdb, "a.duckdb", "user_no")]
)
def test_a_view_takes_the_place_of_its_table(write, file, key):
    tables = {
        "town(id INTEGER PRIMARY KEY, size REAL)": [(i, i % 9 / 2) for i in range(1, 61)],
        "person(id INTEGER PRIMARY KEY, home INTEGER REFERENCES town(id), age INT, good INT)": [
            (i, 61 - i, i % 7, i % 2) for i in range(1, 61)
        ],
        "orders(id INTEGER PRIMARY KEY, buyer INTEGER REFERENCES person(id), fee REAL)": [
            (i + 1, i // 3 + 1, i % 11 / 2) for i in range(180)
        ],
    }
    sql(
        write(file, tables),
        f"CREATE VIEW customer AS SELECT id AS {key}, home, good FROM person WHERE age > 0",
        "CREATE VIEW spend AS SELECT buyer, sum(fee) AS fees FROM orders GROUP BY 1",
    )
    plan = plan_of(file, **GOOD, tables={"spend": {}})
    assert paths_of(plan) == {"customer", "customer/orders", "customer/town", "customer/spend"}


def test_a_binary_key_is_found_from_bytes_from_hex_and_from_a_uuid():
    ids = [uuid.UUID(int=2**127 + 171 * i) for i in range(3)]
    index = KeyIndex(pa.table({"id": [key.bytes for key in ids]}), "the rows")
    for spelling in (ids[2].bytes, ids[2].hex.upper(), str(ids[2]), ids[2]):
        assert index.find([spelling]).tolist() == [2]
