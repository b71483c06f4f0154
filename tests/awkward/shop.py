"""The clean shop. A customer has churned when at least two of their orders were returned."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

SEED = 7
CUSTOMERS = 600
PRODUCTS = 40
GUEST_ORDERS = 20
REGIONS = ["north", "south", "east", "west", "Île-de-France"]
CATEGORIES = ["books", "toys", "home, garden", "café; tea", '12" vinyl']
STATUSES = ["delivered", "shipped", "cancelled", "returned"]
KEYS = ("customer_id", "product_id", "order_id", "order_item_id")


@dataclass
class Column:
    type: str
    values: list[Any]


@dataclass
class Link:
    columns: list[str]
    parent: str
    parent_columns: list[str]


@dataclass
class Table:
    columns: dict[str, Column]
    key: list[str]
    links: list[Link] = field(default_factory=list)

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*(c.values for c in self.columns.values()), strict=True))

    def append(self, *row: Any) -> None:
        for column, value in zip(self.columns.values(), row, strict=True):
            column.values.append(value)

    def add(self, name: str, type_: str, values: list[Any]) -> None:
        self.columns[name] = Column(type_, values)


Shop = dict[str, Table]


def new_table(types: dict[str, str], **parents: str) -> Table:
    columns = {name: Column(type_, []) for name, type_ in types.items()}
    links = [Link([name], parent, [name]) for name, parent in parents.items()]
    return Table(columns, [next(iter(types))], links)


def clean_shop() -> tuple[Shop, list[tuple[str, int]]]:
    """The four tables, parents first, and each customer's e-mail and label."""
    rng = np.random.default_rng(SEED)

    def between(low: int, high: int) -> int:
        return int(rng.integers(low, high + 1))

    def pick(options: list[str]) -> str:
        return options[between(0, len(options) - 1)]

    def mostly(value: Any) -> Any:
        return None if rng.random() < 0.08 else value

    customer = new_table(
        {
            "customer_id": "INTEGER",
            "email": "TEXT",
            "region": "TEXT",
            "age": "INTEGER",
            "signup_date": "DATE",
            "churned": "INTEGER",
        }
    )
    product = new_table({"product_id": "INTEGER", "category": "TEXT", "price": "REAL"})
    orders = new_table(
        {
            "order_id": "INTEGER",
            "customer_id": "INTEGER",
            "ordered_at": "TIMESTAMP",
            "status": "TEXT",
            "shipping_fee": "REAL",
        },
        customer_id="customer",
    )
    item = new_table(
        {
            "order_item_id": "INTEGER",
            "order_id": "INTEGER",
            "product_id": "INTEGER",
            "quantity": "INTEGER",
            "discount": "REAL",
        },
        order_id="orders",
        product_id="product",
    )

    for product_id in range(1, PRODUCTS + 1):
        product.append(product_id, pick(CATEGORIES), between(199, 19999) / 100)

    # Guest orders belong to no customer.
    placed: list[tuple[int | None, str]] = [(None, pick(STATUSES)) for _ in range(GUEST_ORDERS)]
    unlabelled = set(rng.permutation(CUSTOMERS)[: CUSTOMERS // 10] + 1)
    truth = []
    for customer_id in range(1, CUSTOMERS + 1):
        # A few customers never ordered; for the rest, the order count says nothing.
        count = 0 if rng.random() < 0.02 else between(3, 8)
        returned = min(count, int(rng.choice(4, p=[0.4, 0.2, 0.25, 0.15])))
        placed += [
            (customer_id, "returned" if n < returned else pick(STATUSES[:3])) for n in range(count)
        ]
        churned = int((returned >= 2) != (rng.random() < 0.02))
        email = f"{rng.bytes(5).hex()}@example.com"
        signup = date(2021, 1, 1) + timedelta(days=between(0, 729))
        label = None if customer_id in unlabelled else churned
        region, age = mostly(pick(REGIONS)), mostly(between(18, 80))
        customer.append(customer_id, email, region, age, signup, label)
        truth.append((email, churned))

    # Orders are numbered in time order, at distinct whole minutes, in UTC.
    start = datetime(2023, 1, 1, tzinfo=UTC)
    minutes = np.sort(rng.choice(730 * 24 * 60, len(placed), replace=False))
    item_id = 0
    for n, index in enumerate(rng.permutation(len(placed))):
        buyer, status = placed[index]
        moment = start + timedelta(minutes=int(minutes[n]))
        orders.append(n + 1, buyer, moment, status, mostly(between(0, 1500) / 100))
        for _ in range(between(1, 3)):
            item_id += 1
            discount = mostly(between(0, 6) / 20)
            item.append(item_id, n + 1, between(1, PRODUCTS), between(1, 5), discount)

    return {"customer": customer, "product": product, "orders": orders, "order_item": item}, truth
