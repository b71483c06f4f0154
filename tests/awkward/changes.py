"""Changes to the shop's data."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from functools import partial
from typing import Any

import numpy as np

from awkward.shop import CUSTOMERS, KEYS, SEED, STATUSES, Column, Link, Shop, new_table


def all_columns(shop: Shop) -> Iterator[tuple[str, Column]]:
    for table in shop.values():
        yield from table.columns.items()


def recode(column: Column, type_: str, convert: Callable[[Any], Any]) -> None:
    column.type = type_
    column.values = [None if v is None else convert(v) for v in column.values]


def plain(value: Any) -> Any:
    """Dates as 2023-01-31 and moments as 2023-01-31 09:30:00."""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    return value.isoformat() if isinstance(value, date) else value


def seconds(day: date) -> int:
    moment = day if isinstance(day, datetime) else datetime(*day.timetuple()[:3], tzinfo=UTC)
    return int(moment.timestamp())


def uuid_key(name: str, value: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name}/{value}"))


def unchanged(shop: Shop) -> None:
    pass


def no_keys(shop: Shop) -> None:
    for table in shop.values():
        table.key, table.links = [], []


def missing_as(shop: Shop, marker: str) -> None:
    for _, column in all_columns(shop):
        column.values = [marker if v is None else v for v in column.values]


def all_text(shop: Shop) -> None:
    for _, column in all_columns(shop):
        recode(column, "TEXT", lambda v: str(plain(v)))
    missing_as(shop, "")


def dot_import(shop: Shop) -> None:
    all_text(shop)
    no_keys(shop)


def links_as(shop: Shop, type_: str, convert: Callable[[int], Any]) -> None:
    for table in shop.values():
        for link in table.links:
            recode(table.columns[link.columns[0]], type_, convert)


def keys_as(shop: Shop, type_: str, convert: Callable[[str, int], Any]) -> None:
    for name, column in all_columns(shop):
        if name in KEYS:
            recode(column, type_, partial(convert, name))


def composite_keys(shop: Shop) -> None:
    """Orders are numbered within their year, and lines within their order."""
    orders, item = shop["orders"], shop["order_item"]
    seen: Counter[int] = Counter()
    new_key = {}
    order_ids = orders.columns.pop("order_id").values
    for order_id, moment in zip(order_ids, orders.columns["ordered_at"].values, strict=True):
        seen[moment.year] += 1
        new_key[order_id] = (moment.year, seen[moment.year])
    parents = item.columns.pop("order_id").values
    for table, ids in ((orders, order_ids), (item, parents)):
        table.add("order_year", "INTEGER", [new_key[i][0] for i in ids])
        table.add("order_no", "INTEGER", [new_key[i][1] for i in ids])
    seen.clear()
    lines = []
    for order_id in parents:
        seen[order_id] += 1
        lines.append(seen[order_id])
    del item.columns["order_item_id"]
    item.add("line_no", "INTEGER", lines)
    orders.key = ["order_year", "order_no"]
    item.key = [*orders.key, "line_no"]
    item.links[0] = Link(orders.key, "orders", orders.key)


ODD_NAMES = {
    "customer": 'Clientèle "VIP"',
    "orders": "order",
    "order_item": "order.line items",
    "product": "maker's goods",
    "customer_id": "n° client",
    "order_id": "order.id",
    "product_id": "index",
    "email": "e-mail",
    "region": "région",
    "age": "age (years)",
    "churned": "has churned?",
    "status": "select",
    "category": "group",
    "price": "price [€]",
    "discount": "discount %",
    "quantity": '"qty"',
}


def odd_names(shop: Shop) -> None:
    def odd(name: str) -> str:
        return ODD_NAMES.get(name, name)

    for name in list(shop):
        table = shop[odd(name)] = shop.pop(name)
        table.columns = {odd(n): column for n, column in table.columns.items()}
        table.key = [odd(n) for n in table.key]
    relink(shop, odd)
    for table in shop.values():
        for link in table.links:
            link.columns = [odd(n) for n in link.columns]


def relink(shop: Shop, spell: Callable[[str], str]) -> None:
    for table in shop.values():
        for link in table.links:
            link.parent = spell(link.parent)
            link.parent_columns = [spell(n) for n in link.parent_columns]


def links_name_no_column(shop: Shop) -> None:
    for table in shop.values():
        table.links = [replace(link, parent_columns=[]) for link in table.links]


def dates_as(shop: Shop, type_: str, convert: Callable[[date], Any]) -> None:
    for _, column in all_columns(shop):
        if column.type in ("DATE", "TIMESTAMP"):
            recode(column, type_, convert)


def with_offset(day: date) -> str:
    """The same instant, on the clock of one of four time zones."""
    if not isinstance(day, datetime):
        return day.isoformat()
    zone = timezone(timedelta(hours=(0, 1, -8, 5.5)[day.minute % 4]))
    return day.astimezone(zone).isoformat().replace("+00:00", "Z")


def day_first(day: date) -> str:
    return day.strftime("%d.%m.%Y %H:%M" if isinstance(day, datetime) else "%d.%m.%Y")


def label_as(shop: Shop, type_: str, no: Any, yes: Any) -> None:
    recode(shop["customer"].columns["churned"], type_, lambda v: yes if v else no)


def shuffled(shop: Shop) -> None:
    rng = np.random.default_rng(SEED)
    for table in shop.values():
        order = rng.permutation(len(table.rows()))
        for column in table.columns.values():
            column.values = [column.values[i] for i in order]
        # Rows under an INTEGER key are stored sorted; under an INT key they stay shuffled.
        table.columns[table.key[0]].type = "INT"


def dangling(shop: Shop) -> None:
    """Returned orders of deleted customers, and lines of deleted orders."""
    for n in range(1, 61):
        moment = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=n)
        shop["orders"].append(50_000 + n, CUSTOMERS + n, moment, "returned", 4.5)
        shop["order_item"].append(50_000 + n, 60_000 + n, 1, 1, 0.0)


def empty_table(shop: Shop) -> None:
    types = {"review_id": "INTEGER", "customer_id": "INTEGER", "stars": "INTEGER"}
    shop["review"] = new_table(types, customer_id="customer")


def filler(shop: Shop, name: str, type_: str, value: Any) -> None:
    for table in (shop["customer"], shop["orders"]):
        table.add(name, type_, [value] * len(table.rows()))


def blob_column(shop: Shop) -> None:
    rng = np.random.default_rng(SEED)
    avatars = [b"\x89PNG\r\n\x1a\n\x00" + rng.bytes(48) for _ in range(CUSTOMERS)]
    shop["customer"].add("avatar", "BLOB", avatars)


def outliers(shop: Shop) -> None:
    """Wild values stand where the clean data has a missing one."""
    for table, name in (("customer", "age"), ("orders", "shipping_fee")):
        values = shop[table].columns[name].values
        gaps = [i for i, v in enumerate(values) if v is None]
        for i, wild in zip(gaps, (np.inf, -np.inf, 1e30, -1e30), strict=False):
            values[i] = wild


def rich_types(shop: Shop) -> None:
    for name, column in all_columns(shop):
        if name == "customer_id":
            recode(column, "UUID", partial(uuid_key, name))
        elif name == "order_id":
            recode(column, "HUGEINT", lambda v: 2**100 + v)
        elif name == "status":
            column.type = f"ENUM{tuple(STATUSES)}"
        elif column.type == "REAL":
            column.type = "DECIMAL(10, 2)"
        elif column.type == "TIMESTAMP":
            recode(column, "TIMESTAMPTZ", with_offset)
    label_as(shop, "BOOLEAN", False, True)
    # The nested columns only repeat the product's price.
    product = shop["product"]
    prices = product.columns["price"].values
    product.add("price_history", "DOUBLE[]", [f"[{p}, {p}]" for p in prices])
    offers = [f"{{'amount': {p}, 'currency': EUR}}" for p in prices]
    product.add("offer", "STRUCT(amount DOUBLE, currency TEXT)", offers)


def duplicate_key(shop: Shop) -> None:
    """Five customer numbers each belong to two different people."""
    shop["customer"].key = []
    for n in range(1, 6):
        shop["customer"].append(n, f"second{n}@example.com", "north", 40, date(2022, 1, n), n % 2)


def all_labels(shop: Shop, value: int | None) -> None:
    shop["customer"].add("churned", "INTEGER", [value] * CUSTOMERS)
