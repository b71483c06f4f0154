"""Files and folders as people save them. Each gives what the clean one gives, or is named."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import inputs_of, plan_of

import relnet
from relnet.errors import RelnetError
from relnet.sources.database import check_into, open_database
from relnet.sources.locate import find_database
from relnet.sources.output_files import check_export, export

TASK = {"target": "customer", "label": "good"}
RNG = np.random.default_rng(0)
CUSTOMER = pd.DataFrame({"id": range(1, 41), "age": RNG.integers(18, 40, 40), "good": [0, 1] * 20})
ORDERS = pd.DataFrame(
    {"id": range(1, 121), "customer_id": [*range(1, 41)] * 3, "amount": RNG.random(120).round(3)}
)
SCORES = pa.table({"id": [1], "prediction": [1], "in_training": [True]})


def save(name, content, **options):
    """Write text or a frame to a file in the folder `data`, in the format of its ending."""
    path = Path("data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, newline="")
    elif path.suffix == ".jsonl":
        content.to_json(path, orient="records", lines=True)
    else:
        write = {".csv": content.to_csv, ".parquet": content.to_parquet, ".xlsx": content.to_excel}
        write[path.suffix](path, **{"index": False} | options)
    return path


def read(source="data"):
    """Return the rows of each table, and what was not read."""
    with open_database(find_database(source)) as database:
        tables = {}
        for name, table in database.tables.items():
            database.load(name, table.types)
            tables[name] = database.arrow(f'SELECT * EXCLUDE ("#row") FROM "{name}"').to_pylist()
        return tables, database.unread


def links_of(plan):
    return {str(edge.link) for edge in plan.edges}


@pytest.mark.parametrize("ending", [".parquet", ".csv", ".jsonl"])
def test_partitions_become_columns_and_parts_may_differ(ending):
    save(f"run=7/t/zip=01/day=2024-01-02/a{ending}", pd.DataFrame({"k": [1], "v": [2]}))
    later = pd.DataFrame({"note": ["x"], "v": [0.5], "k": [2]})
    save(f"run=7/t/zip=__HIVE_DEFAULT_PARTITION__/day=2024-01-03/b{ending}", later)
    save("run=7/t/_SUCCESS", "")
    save(f"run=7/t/_temporary/c{ending}", later)
    for source in ("data/run=7", "data/run=7/t"):
        tables, unread = read(source)
        rows = sorted((float(r.pop("k")), float(r.pop("v")), r) for r in tables["t"])
        assert rows == [
            (1, 2, {"note": None, "zip": "01", "day": "2024-01-02"}),
            (2, 0.5, {"note": "x", "zip": None, "day": "2024-01-03"}),
        ]
        assert [Path(name).name for name in unread] == ["_temporary"]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/a"])
def test_a_table_with_a_log_is_never_read_as_plain_parts(log):
    save("orders/data/part-0.parquet", ORDERS)
    save(f"orders/{log}", "{}")
    for source in ("data", "data/orders"):
        with pytest.raises(RelnetError, match="deleted and outdated rows"):
            read(source)


@pytest.mark.slow
def test_all_that_is_not_read_is_named():
    save("customer.csv", CUSTOMER)
    save("orders/a.csv", ORDERS[:50])
    save("orders/b.csv", ORDERS[50:], sep=";")
    export(SCORES, Path("data/orders/scores.csv"))
    export(SCORES, Path("data/customer.parquet"))
    save("customer.xlsx", CUSTOMER)
    save("old/customer.csv", CUSTOMER)
    save("raw/x.csv", CUSTOMER)
    save("raw/y.csv", ORDERS)
    save("about.json", '{"title": "shop"}')
    save("returns.avro", "x")
    tables, unread = read()
    assert {name: len(rows) for name, rows in tables.items()} == {"customer": 40, "orders": 120}
    assert set(unread) == {
        *("orders/scores.csv", "customer.parquet", "customer.xlsx, sheet Sheet1"),
        *("old", "raw", "about.json", "returns.avro"),
    }
    printed = " ".join(str(relnet.inspect("data", **TASK)).split())
    assert all(name in printed for name in unread)
    with pytest.raises(RelnetError, match="not parts of one table"):
        relnet.inspect("data", target="raw")


@pytest.mark.slow
def test_each_sheet_is_a_table():
    orders = pd.DataFrame({"id": [1, 2, "Total"], "code": ["007", 8, None], "v": [1e-12, 2, 2]})
    with pd.ExcelWriter("shop.xlsx") as book:
        CUSTOMER.to_excel(book, sheet_name="customer", index=False)
        orders.to_excel(book, sheet_name="orders", index=False, startrow=3, startcol=1)
        book.sheets["orders"].write_row(1, 1, ["Exported", "today"])
        book.book.add_worksheet("notes").write(0, 0, "Ask Ann.")
        book.book.add_worksheet("lists").hide()
    tables, unread = read("shop.xlsx")
    assert tables == {
        "customer": CUSTOMER.to_dict("records"),
        "orders": [{"id": "1", "code": "007", "v": 1e-12}, {"id": "2", "code": "8", "v": 2}],
    }
    assert len(unread) == 4
    save("orders.xlsx", ORDERS, sheet_name="Export")
    assert list(read()[0]) == ["orders"]


def test_json_lines_keep_late_fields_and_unclear_dates():
    save("t.jsonl", '{"a": 1, "d": "01-02-2024"}\n' * 21_000 + '{"a": "x", "late": 2}\n')
    save("u.json", '[{"a": 1}, {"a": 2}]')
    tables, _ = read()
    assert tables["t"][0] == {"a": "1", "d": "01-02-2024", "late": None}
    assert tables["t"][-1] == {"a": "x", "d": None, "late": 2}
    assert tables["u"] == [{"a": 1}, {"a": 2}]


def test_a_single_file_is_read_and_never_written():
    path = save("customer.csv", CUSTOMER)
    assert inputs_of(plan_of(path, **TASK)) == {"customer.age"}
    with pytest.raises(RelnetError, match="only read"):
        check_into(path, "scores")
    for source in (path, path.parent):
        with pytest.raises(RelnetError, match="part of the database"):
            check_export(path, source)
        export(SCORES, Path("data/scores.csv"))
        check_export(Path("data/scores.csv"), source)


@pytest.mark.parametrize("name", [None, "Unnamed: 0", "X", "index", "parquet", "sqlite"])
def test_saved_row_numbers_are_no_key_and_no_input(name):
    source = "data"
    for table, rows in {"customer": CUSTOMER, "orders": ORDERS[ORDERS.id % 7 > 0]}.items():
        rows = rows.sample(frac=1, random_state=0)
        if name == "sqlite":
            with closing(sqlite3.connect(source := "data.db")) as database:
                rows.to_sql(table, database)
        elif name == "parquet":
            save(f"{table}.parquet", rows, index=True)
        else:
            save(f"{table}.csv", rows.rename_axis(name), index=True)
    plan = plan_of(source, **TASK)
    assert links_of(plan) == {"orders.customer_id -> customer.id"}
    assert inputs_of(plan) == {"customer.age", "orders.amount"}
    assert plan.tables["customer"].key == ("id",)


@pytest.mark.parametrize(
    ("file", "index", "key"),
    [("customer.csv", None, "column0"), ("customer.parquet", "id", "id")],
)
def test_a_key_saved_as_the_index_links(file, index, key):
    rows = CUSTOMER.drop(columns="id").set_axis(pd.RangeIndex(1, 41, name=index))
    save(file, rows, index=None if index else True)
    save("orders.csv", ORDERS, index=True)
    assert links_of(plan_of("data", **TASK)) == {f"orders.customer_id -> customer.{key}"}


def test_row_numbers_do_not_stand_in_for_a_lost_key_and_a_measure_stays():
    save("customer.csv", CUSTOMER.drop(columns="id"), index=True)
    save("orders.csv", ORDERS)
    assert links_of(plan_of("data", **TASK)) == set()
    save("customer.csv", CUSTOMER.rename(columns={"age": "X"})[["X", "id", "good"]])
    assert "customer.X" in inputs_of(plan_of("data", **TASK))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("id,v\n1,5\n2,6\n3,7\nTotal,\n", 3),
        ("id,name,v\n1,a,5\n2,b,6\n3,c,7\n,Grand total:,\n", 3),
        ("name,v\nTOTAL,18\na,5\nb,6\nc,7\n", 3),
        ("name,v\nShell,5\nEsso,6\nBP,7\nTotal,8\n", 4),
        ("id,cover\n1,part\n2,part\n3,total\n", 3),
    ],
)
def test_a_row_of_totals_is_left_out_and_a_firm_called_total_is_not(text, kept):
    tables, unread = read(save("t.csv", text))
    assert len(tables["t"]) == kept
    assert len(unread) == text.count("\n") - 1 - kept


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("a,b\n" + "1,x\n" * 30_000 + '2,"y,\n""z"""\n', {"a": "2", "b": 'y,\n"z"'}),
        ("a,b\n1,'tis\n2,x\n3,boys'\n", {"a": "3", "b": "boys'"}),
        ('a\tb\n1\t5" disk\n2\t"x" y\n', {"a": "2", "b": '"x" y'}),
        ('"a","b"\n"1",5,6\n"2",7,8\n"3",9,0\n', {"column0": "3", "a": "9", "b": "0"}),
    ],
    ids=["line break far down", "apostrophes", "no quoting", "R's write.table"],
)
def test_quotes_are_read_wherever_they_stand(text, last):
    assert read(save("t.csv", text))[0]["t"][-1] == last


@pytest.mark.parametrize("rows_before", [0, 3, 30_000])
@pytest.mark.parametrize(
    ("line", "cause"), [("  \n", "only spaces"), ("3,z\r\n", "line ends"), ("3,z,9\n", "3")]
)
def test_a_faulty_line_is_read_or_its_cause_is_named(rows_before, line, cause):
    path = save("t.csv", "a,b\n" + "1,x\n" * rows_before + line + "2,y\n" * 3)
    try:
        rows = read(path)[0]["t"]
    except RelnetError as error:
        assert re.search(cause, str(error))
    else:
        assert cause != "3"
        assert [row["a"] for row in rows[rows_before:]] == ["3"] * ("z" in line) + ["2"] * 3


def test_a_repeated_header_is_no_row_and_a_footer_is_named():
    assert len(read(save("t.csv", "a,b\n1,x\n2,y\n" * 2))[0]["t"]) == 4
    with pytest.raises(RelnetError, match="line 5 has 1"):
        read(save("t.csv", "Sales\na,b,c\n1,2,3\n4,5,6\n2 rows\n"))


@pytest.mark.parametrize("line", ["1,30,yes", "C1,2024-01-31,9.5"])
def test_a_first_row_is_not_taken_for_a_header(line):
    with pytest.raises(RelnetError, match="its first line holds values"):
        read(save("customer.csv", f"{line}\n" * 5))


@pytest.mark.parametrize("header", ["0,1,2", "shop,2023,2024", "shop,2024-01-01,2024-02-01"])
def test_columns_may_be_named_by_numbers_or_dates(header):
    with open_database(save("sales.csv", f"{header}\n" + "5,6,7\n" * 5)) as database:
        assert list(database.tables["sales"].types) == header.split(",")
