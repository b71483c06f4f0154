"""Write a synthetic online store of any size, for benchmarks of speed and memory.

Usage: python -m benchmarks.make_store OUTPUT CUSTOMERS [--seed N]

OUTPUT ending in .sqlite is a SQLite file with declared keys; any other name is a DuckDB file
with none, as CREATE TABLE AS leaves it. A customer brings about 40 rows in all. Orders per
customer are heavy-tailed, as in real shops.

The task is `customer.churned`, as of `customer.scored_on`, with `customer.split` for train and
test. The label depends on counts over selected orders and items before that date. Later orders
give the label away, so a model that sees them beats the printed ceiling, which no honest one can.
"""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb

BUILD = """
CREATE TEMP MACRO uniform(id, salt) AS
    (hash(id::BIGINT * 64 + salt + {seed} * 1000000000000) % 1000003 + 0.5) / 1000003;
CREATE TEMP MACRO pick(options, u) AS options[1 + floor(u * len(options))::INT];

CREATE TABLE product AS
SELECT i AS product_id,
       pick(['books', 'toys', 'garden', 'audio', 'shoes', 'food', 'tools', 'beauty'],
            uniform(i, 1)) AS category,
       round(exp(1 + 4 * uniform(i, 2)), 2) AS price
FROM range(1, 5001) t(i);

CREATE TEMP TABLE person AS
SELECT i AS customer_id,
       pick(['north', 'south', 'east', 'west'], uniform(i, 3)) AS region,
       18 + floor(60 * uniform(i, 4))::INT AS age,
       DATE '2025-01-01' + floor(360 * uniform(i, 5))::INT AS scored_on,
       least(5000, floor(6 * (uniform(i, 6) ** -0.6 - 0.85)))::INT AS order_count
FROM range(1, {customers} + 1) t(i);

CREATE TEMP MACRO order_details(id) AS {{
    'channel': pick(['web', 'app', 'phone'], uniform(id, 8)),
    'delivery_days': 1 + floor(9 * uniform(id, 9))::INT,
    'shipping_fee': round(8 * uniform(id, 10), 2)
}};

CREATE TABLE orders AS
SELECT order_id, customer_id,
       scored_on::TIMESTAMP - to_minutes(1 + floor(540000 * uniform(order_id, 7))::BIGINT)
           AS ordered_at,
       unnest(order_details(order_id))
FROM (SELECT customer_id * 8192 + unnest(range(order_count)) AS order_id, * FROM person);

CREATE TABLE order_item AS
SELECT order_item_id, order_id,
       1 + floor(5000 * uniform(order_item_id, 12) ** 2)::BIGINT AS product_id,
       1 + floor(4 * uniform(order_item_id, 13))::INT AS quantity,
       round(0.5 * uniform(order_item_id, 14), 2) AS discount
FROM (SELECT order_id * 8 + unnest(range(1 + floor(5 * uniform(order_id, 11))::INT))
                 AS order_item_id, order_id
      FROM orders);

CREATE TEMP TABLE risk AS
WITH late AS (
    SELECT customer_id, count(*) AS n FROM orders JOIN person USING (customer_id)
    WHERE channel = 'app' AND delivery_days >= 6 AND ordered_at >= scored_on - 180 GROUP BY 1
), bargains AS (
    SELECT customer_id, count(*) AS n
    FROM order_item JOIN orders USING (order_id) JOIN product USING (product_id)
    WHERE category = 'toys' AND discount >= 0.35 GROUP BY 1
)
SELECT customer_id,
       1 / (1 + exp(1 - 2.2 * least(coalesce(late.n, 0), 2)
                      + 1.6 * least(coalesce(bargains.n, 0), 3) - (age - 48) / 40)) AS p
FROM person LEFT JOIN late USING (customer_id) LEFT JOIN bargains USING (customer_id);

CREATE TABLE customer AS
SELECT customer_id, region, age, scored_on,
       CASE WHEN uniform(customer_id, 15) < 0.7 THEN 'train' ELSE 'test' END AS split,
       (uniform(customer_id, 16) < p)::INT AS churned
FROM person JOIN risk USING (customer_id);

INSERT INTO orders
SELECT order_id, customer_id,
       scored_on::TIMESTAMP + to_minutes(1 + floor(86400 * uniform(order_id, 7))::BIGINT),
       unnest(order_details(order_id))
FROM (SELECT customer_id * 8192 + 8191 AS order_id, * FROM customer WHERE churned = 0);
"""

CEILING = """
SELECT (sum(place) FILTER (churned = 1) - sum(churned) * (sum(churned) + 1) / 2)
       / (sum(churned) * sum(1 - churned))
FROM (SELECT churned, rank() OVER (ORDER BY p) + (count(*) OVER (PARTITION BY p) - 1) / 2 AS place
      FROM customer JOIN risk USING (customer_id) WHERE split = 'test')
"""

SQLITE_COLUMNS = {
    "product": "product_id INTEGER PRIMARY KEY, category TEXT, price REAL",
    "customer": "customer_id INTEGER PRIMARY KEY, region TEXT, age INTEGER, scored_on DATE, "
    "split TEXT, churned INTEGER",
    "orders": "order_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, "
    "ordered_at TIMESTAMP, channel TEXT, delivery_days INTEGER, shipping_fee REAL",
    "order_item": "order_item_id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders, "
    "product_id INTEGER REFERENCES product, quantity INTEGER, discount REAL",
}


def copy_to_sqlite(store: duckdb.DuckDBPyConnection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as target, target:
        for table, columns in SQLITE_COLUMNS.items():
            target.execute(f"CREATE TABLE {table} ({columns})")
            # Column affinity turns the text back into numbers.
            result = store.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {table} ORDER BY {table}")
            while rows := result.fetchmany(100_000):
                marks = ", ".join("?" * len(rows[0]))
                target.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


def write_store(output: Path, customers: int, seed: int = 0) -> tuple[int, float]:
    """Returns the number of rows, and the best possible AUROC on the test split."""
    as_sqlite = output.suffix == ".sqlite"
    with duckdb.connect(":memory:" if as_sqlite else output) as store:
        store.execute("SET enable_progress_bar = false")
        store.execute(BUILD.format(customers=customers, seed=seed))
        if as_sqlite:
            copy_to_sqlite(store, output)
        counts = (store.execute(f"SELECT count(*) FROM {t}").fetchall() for t in SQLITE_COLUMNS)
        return sum(count[0][0] for count in counts), store.execute(CEILING).fetchall()[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a synthetic online store.")
    parser.add_argument("output", type=Path)
    parser.add_argument("customers", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists")
    rows, ceiling = write_store(args.output, args.customers, args.seed)
    print(f"{rows} rows; ceiling on the test split: AUROC {ceiling:.4f}")


if __name__ == "__main__":
    main()
