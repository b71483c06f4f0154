"""Objects, lists, tags, negative amounts and truth values are read as what they are."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from databases import inputs_of, job_of, plan_of, rows, write_sqlite

import relnet
from relnet.errors import RelnetError
from relnet.inference.reading import read_for_scoring
from relnet.schema.columns import column_sql, judge_columns
from relnet.sources.database import open_database

TASK = {"target": "t", "label": "y"}
N = 120
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 2, N)
AMOUNTS = RNG.normal(0, 900, N).round(2)
WORDS = [a + b for a in ("sea", "sun", "art", "car") for b in (" club", "fair", "-news")]
TAGS = [RNG.choice(WORDS, RNG.integers(1, 5), replace=False).tolist() for _ in range(N)]
DETAILS = [
    {"amount": amount, "gift": i % 3 == 0, "to": {"post.town": "ab"[i % 2] * 3}, "tags": TAGS[i]}
    for i, amount in enumerate(AMOUNTS.tolist())
]


def store(form, cells, labels=LABELS):
    """Writes the table t, whose column v holds the cells."""
    frame = pd.DataFrame({"id": range(len(cells)), "v": cells, "y": labels})
    if form == "sqlite":
        texts = [json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in cells]
        return write_sqlite(
            "t.db", {"t(id INTEGER PRIMARY KEY, v, y)": rows(frame.id, texts, labels)}
        )
    Path(form).mkdir(exist_ok=True)
    if form == "csv":
        frame.to_csv("csv/t.csv", index=False)
    elif form == "parquet":
        frame.to_parquet("parquet/t.parquet")
    else:
        with duckdb.connect(f"{form}/t.duckdb") as database:
            database.execute("CREATE TABLE t AS SELECT id, to_json(v) AS v, y FROM frame")
        return Path(form, "t.duckdb")
    return Path(form)


def scoring_arrays(path, plan):
    options = {"where": None, "at": None, "with_keys": True, "memory_limit": None}
    return read_for_scoring(path, plan, **options).arrays


def contents(arrays):
    return {
        name: (
            np.nan_to_num(table.numbers, nan=-1).tolist(),
            [
                sorted(c.values.take(c.codes[:-1]).to_pylist(), key=str)
                for c in table.categories.values()
            ],
        )
        for name, table in arrays.tables.items()
    }


def judge(**cells):
    """Returns each column's kind and format."""
    with open_database({"t": pd.DataFrame(cells)}) as database:
        database.load("t", cells)
        judged = judge_columns(database, "t", list(cells), {})
    return {name: (column.kind, column.format) for name, column in judged.items()}


@pytest.mark.slow
def test_objects_become_the_same_columns_in_every_storage():
    job = job_of(store("sqlite", DETAILS), **TASK)
    expected = {"t.v.amount", "t.v.gift", 't.v.to."post.town"', "t.v.tags.word"}
    assert inputs_of(job.arrays.plan) == expected
    assert np.allclose(job.arrays.tables["t"].numbers[:-1, 0], AMOUNTS)
    for form in ("csv", "parquet", "json"):
        path = store(form, DETAILS)
        assert inputs_of(plan_of(path, **TASK)) == expected
        assert contents(scoring_arrays(path, job.arrays.plan)) == contents(job.arrays)


def test_a_key_that_new_data_lacks_is_missing():
    plan = plan_of(store("sqlite", DETAILS), **TASK)
    arrays = scoring_arrays(store("parquet", [{"gift": True}] * N), plan)
    assert np.isnan(arrays.tables["t"].numbers).all()
    with pytest.raises(RelnetError, match="which the model needs"):
        scoring_arrays(store("csv", ["other"] * N), plan)


@pytest.mark.slow
def test_fields_are_checked_and_named_like_other_columns():
    cells = [{"a": a, "b": {"copy": int(y)}} for a, y in zip(AMOUNTS, LABELS, strict=True)]
    path = store("sqlite", cells)
    with pytest.raises(RelnetError, match=r"t\.v\.b\.copy"):
        job_of(path, **TASK)
    assert inputs_of(plan_of(path, ignore="t.v.b.copy", **TASK)) == {"t.v.a"}
    assert inputs_of(plan_of(path, ignore="t.v", **TASK)) == set()
    assert inputs_of(plan_of(path, target="t", label="v.b.copy")) == {"t.v.a", "t.y"}


def test_a_field_can_be_a_link():
    events = pd.DataFrame({"body": [{"t": {"id": i % N}, "n": i % 7} for i in range(3 * N)]})
    tables = {"t": pd.DataFrame({"id": range(N), "y": LABELS}), "event": events}
    job = job_of(tables, **TASK)
    assert [str(edge.link) for edge in job.arrays.plan.edges] == ["event.body.t.id -> t.id"]
    assert contents(scoring_arrays(tables, job.arrays.plan)) == contents(job.arrays)


def test_a_tag_that_repeats_the_label_is_a_leak():
    cells = [
        "|".join([*tags, "won" if y else "lost"]) for tags, y in zip(TAGS, LABELS, strict=True)
    ]
    with pytest.raises(RelnetError, match=r"t\.v"):
        job_of(store("csv", cells), **TASK)


def test_a_date_in_an_object_dates_its_row():
    days = (np.datetime64("2024-01-01") + np.arange(N)).astype(str).tolist()
    events = [(i, i, json.dumps({"created_at": day, "n": i % 7})) for i, day in enumerate(days)]
    tables = {
        "t(id INTEGER PRIMARY KEY, decided_at, y)": rows(range(N), days, LABELS),
        "event(id INTEGER PRIMARY KEY, t_id REFERENCES t, body)": [
            (i + N * copy, owner // 2, body) for copy in (0, 1) for i, owner, body in events
        ],
    }
    (edge,) = plan_of(write_sqlite("t.db", tables), time="decided_at", **TASK).edges
    assert [str(source) for source in edge.time_sources] == ["event.body.created_at"]


@pytest.mark.slow
def test_lists_of_numbers_and_of_objects_are_read_unless_they_are_dated():
    cells = [
        {
            "prices": AMOUNTS[i : i + 1 + i % 3].tolist(),
            "place": [AMOUNTS[i], i / 7],
            "items": [{"sku": tag} for tag in TAGS[i]],
            "log": [{"day": f"2024-01-{1 + i % 28:02}", "what": tag} for tag in TAGS[i]],
            "*": i % 5,
            "": i % 4,
        }
        for i in range(N)
    ]
    path = store("sqlite", cells)
    job = job_of(path, **TASK)
    assert inputs_of(job.arrays.plan) >= {
        "t.v.prices.word",
        "t.v.place[1]",
        "t.v.items[*].sku.word",
    }
    assert not any("log" in name for name in inputs_of(job.arrays.plan))
    assert "t.v.log" in [item.name for item in job.task_summary.left_out]
    assert job.arrays.tables["t.v.prices"].n_rows == sum(len(cell["prices"]) for cell in cells)
    assert contents(scoring_arrays(path, job.arrays.plan)) == contents(job.arrays)


@pytest.mark.slow
def test_tags_are_the_same_set_as_a_list_and_joined():
    job = job_of(store("csv", ["|".join(tags) for tags in TAGS]), **TASK)
    assert job.arrays.tables["t.v"].n_rows == sum(map(len, TAGS))
    for form in ("sqlite", "csv", "parquet"):
        assert contents(scoring_arrays(store(form, TAGS), job.arrays.plan)) == contents(job.arrays)


@pytest.mark.slow
def test_tags_are_told_from_prose_and_addresses():
    towns = RNG.choice(["Leeds, UK", "York, UK", "Lyon, France", "Bonn, Germany"], N)
    tagged = judge(
        a=["; ".join(tags) for tags in TAGS],
        b=[",".join(sorted(tags)) for tags in TAGS],
        c=["<" + "><".join(tags) + ">" for tags in TAGS],
        d=[",".join(str(WORDS.index(tag)) for tag in tags) for tags in TAGS],
        e=RNG.choice(["red", "blue", "blue,red"], N),
        f=TAGS,
        g=[str(np.array(tags)) for tags in TAGS],
        h=["{" + ",".join(tags) + "}" for tags in TAGS],
    )
    assert [format_ for _, format_ in tagged.values()] == [";", ",", "<>", ",", ",", *["list"] * 3]
    others = judge(
        a=towns,
        b=[f"{'Flat 2, ' * (i % 2)}{i % 40} High Street, {town}" for i, town in enumerate(towns)],
        c=[f"we liked the {tags[0]} a lot, but the {tags[-1]} was far too loud" for tags in TAGS],
        d=[f"{RNG.choice(WORDS[:6])}, {RNG.choice(WORDS[6:])}" for _ in range(N)],
        e=[f"{{{i % 9}A-77F}}" for i in range(N)],
        f=[f"[{tags[0]}] and more" for tags in TAGS],
        g=[f"{amount:,.2f}" for amount in AMOUNTS],
        h=RNG.choice(["[0, 10]", "[10, 20)", "(20, 30]"], N),
    )
    assert {kind for kind, _ in others.values()} <= {"category", "text", "identifier", "number"}


@pytest.mark.parametrize("negative", ["({:.2f})", "(${:,.2f})", "{:.2f}-", "\u2212{:.2f}"])
def test_accounting_negatives_are_numbers_however_rare(negative):
    amounts = np.append(np.arange(3000) / 4, [-1200.5, -12.5])
    cells = [negative.format(-amount) if amount < 0 else f"{amount:.2f}" for amount in amounts]
    with open_database({"t": pd.DataFrame({"v": cells})}) as database:
        database.load("t", ["v"])
        column = judge_columns(database, "t", ["v"], {})["v"]
        (numbers,) = database.by_row("t", [column_sql(database, "t", column)])
    assert numbers.to_pylist() == amounts.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("words", [("False", "True"), ("f", "t"), ("no", "Yes")])
def test_truth_values_read_alike_as_words_and_as_digits(words):
    flags = (AMOUNTS > 0).astype(int)
    digits = store("sqlite", flags.tolist())
    spelled = store("csv", np.take(words, flags), np.take(words, LABELS))
    for fitted, other in ((digits, spelled), (spelled, digits)):
        job = job_of(fitted, positive=words[1], **TASK)
        assert job.examples.labels.tolist() == LABELS.tolist()
        assert contents(scoring_arrays(other, job.arrays.plan)) == contents(job.arrays)


def test_letters_that_are_codes_are_no_truth_values():
    judged = judge(a=["F", "M"] * 2, b=["F", None] * 2, c=["N", "T"] * 2, d=["t", "T"] * 2)
    assert set(judged.values()) == {("category", "plain")}


@pytest.mark.slow
def test_a_wide_table_is_judged_as_a_narrow_one_is():
    judged = judge(
        **{f"c{i}": ["1.5", "2"] * 2 if i % 9 == 0 else [i, 0] * 2 for i in range(1, 300)}
    )
    assert set(judged.values()) == {("number", "plain")}


def test_labels_that_cannot_be_read_are_counted_and_named():
    labels = ["pending"] * 3 + ["?", ""] + AMOUNTS[5:].astype(str).tolist()
    inspection = relnet.inspect(store("csv", LABELS, labels), **TASK)
    assert "4 rows with t.y such as 'pending', '?': the label cannot be read" in str(inspection)


@pytest.mark.slow
def test_a_fault_in_a_table_that_is_not_reached_stops_nothing():
    path = store("csv", AMOUNTS)
    Path("csv/rates.csv").write_text("day,rate\n01/02/2024,1\n03/04/2024,2\n")
    Path("csv/old.csv").write_bytes(b"a,b\n" + b"1,x\n" * 600_000 + b"2,caf\xe9\n")
    assert inputs_of(job_of(path, **TASK).arrays.plan) == {"t.v"}
    inspection = relnet.inspect(path, write_config="draft.toml", **TASK)
    reasons = {item.name: item.reason for item in inspection.left_out}
    assert "ambiguous" in reasons["rates"]
    with pytest.raises(RelnetError, match="ambiguous"):
        relnet.inspect(path, target="rates")


@pytest.mark.parametrize(
    "cell",
    [
        lambda days: [1_700_000_000 + 86_400 * day for day in days],
        lambda days: ";".join(str(20240101 + day) for day in days),
        lambda days: [{"t": 1_700_000_000_000 + day, "n": day} for day in days],
        lambda days: {f"2024-{1 + day:02}": day for day in days},
    ],
)
def test_several_dates_in_one_cell_are_no_input_however_they_are_spelled(cell):
    rng = np.random.default_rng(0)
    cells = [{"n": i % 9, "w": cell(rng.permutation(12)[:3].tolist())} for i in range(N)]
    plan = plan_of(store("sqlite", cells), **TASK)
    assert inputs_of(plan) == {"t.v.n"}
    assert len(plan.nodes) == 1


def test_a_field_links_beside_declared_keys():
    tables = {
        "customer(id INTEGER PRIMARY KEY, y)": rows(range(N), LABELS),
        "visit(customer_id REFERENCES customer, x)": rows(np.arange(N) // 2, AMOUNTS),
        "event(id INTEGER PRIMARY KEY, payload TEXT)": [
            (i, json.dumps({"customer_id": i // 2, "n": i % 7})) for i in range(2 * N)
        ],
    }
    plan = plan_of(write_sqlite("t.db", tables), target="customer", label="y")
    assert "event.payload.n" in inputs_of(plan)


def test_tags_are_split_at_another_separator_in_new_data():
    plan = plan_of(store("csv", [";".join(tags) for tags in TAGS]), **TASK)
    before = contents(scoring_arrays(Path("csv"), plan))
    assert contents(scoring_arrays(store("csv", ["|".join(t) for t in TAGS]), plan)) == before


def test_only_a_file_that_the_model_needs_must_be_sound_for_scoring():
    plan = plan_of(path := store("parquet", AMOUNTS), **TASK)
    (path / "other.parquet").write_text("cut off")
    assert scoring_arrays(path, plan).tables["t"].n_rows == N
    (path / "t.parquet").write_text("cut off")
    with pytest.raises(RelnetError, match=r"Cannot read .*t\.parquet"):
        scoring_arrays(path, plan)
