"""Links, their classes, and the paths that the plan takes."""

import json
from pathlib import Path

import numpy as np
import pytest
from databases import inputs_of, paths_of, plan_of, rows, sql, write_sqlite
from hypothesis import given
from hypothesis import strategies as st

import relnet


def school():
    n = np.arange(200)
    return write_sqlite(
        "school.db",
        {
            "room(site, number, seats, PRIMARY KEY (site, number))": rows(n % 2, n // 2, n % 9),
            """student(id INTEGER PRIMARY KEY, mentor REFERENCES student, site, room, y,
                       FOREIGN KEY (site, room) REFERENCES room)""": rows(
                n, np.where(n > 50, n // 4, None), n % 2, n // 4, n % 3 == 0
            ),
            "passport(student_id PRIMARY KEY REFERENCES student, country)": rows(
                n[:90], n[:90] % 4
            ),
            "course(id INTEGER PRIMARY KEY, speaker REFERENCES student, hours)": rows(n, n, n % 5),
            "club(id INTEGER PRIMARY KEY, fee)": rows(n[:50], n[:50] % 5),
            "member(student_id REFERENCES student, club_id REFERENCES club)": rows(n // 2, n % 50),
            "event(club_id REFERENCES club, cost)": rows(n % 50, n % 7),
            "letter(sender REFERENCES student, receiver REFERENCES student)": rows(n // 3, n // 5),
        },
    )


def test_tables_fall_into_the_four_classes():
    assert relnet.inspect(school(), target="student").classes == {
        "room": ["S1"],
        "course": ["S1"],
        "passport": ["S01"],
        "student": ["S01", "Sn"],
        "member": ["Sn"],
        "letter": ["Sn"],
        "club": ["Sn"],
        "event": ["Su"],
    }


@pytest.mark.slow
def test_every_kind_of_link_is_followed_and_learned_from():
    path = school()
    assert paths_of(plan_of(path, target="student", label="y", depth=1)) == {
        "student",
        *(f"student/{step}" for step in ("room", "passport", "course", "member")),
        *(f"student/{step}" for step in ("student(mentor)", "student[mentor]")),
        *(f"student/{step}" for step in ("letter[sender]", "letter[receiver]")),
    }
    ignore = ["letter", "student.mentor", "course"]
    assert "student/member/club/event" in paths_of(plan_of(path, target="student", ignore=ignore))
    sql(
        path,
        "UPDATE student SET y = (SELECT seats > 3 FROM room r "
        "WHERE (r.site, number) = (student.site, room))",
    )
    model = relnet.fit(path, target="student", label="y", depth=1, keep="room")
    assert model.metrics["auroc"] > 0.97


@given(st.lists(st.none() | st.integers(0, 4), min_size=1, max_size=8))
def test_link_classes_match_plain_counting(references):
    tables = {"p(id INTEGER PRIMARY KEY)": rows(range(4)), "c(p REFERENCES p)": rows(references)}
    (link,) = relnet.inspect(write_sqlite("t.db", tables)).links
    sizes = [references.count(parent) for parent in range(4)]
    assert link.upward == ("S1" if sum(sizes) == len(references) else "S01")
    assert link.downward == ("Sn" if max(sizes) > 1 else "S1" if min(sizes) else "S01")


def test_a_hub_is_left_out_until_the_settings_name_it(run):
    n = np.arange(2000)
    tables = {
        "town(id INTEGER PRIMARY KEY, size)": rows(n[:40], n[:40] % 3),
        "shop(id INTEGER PRIMARY KEY, town_id REFERENCES town, y)": rows(
            n[:80], n[:80] % 40, n[:80] % 2
        ),
        "tree(town_id REFERENCES town, height)": rows(n % 40, n % 11),
    }
    write_sqlite("t.db", tables)
    assert "shop/town/tree: a hub" in run("inspect", "--target", "shop").stdout
    Path("t.relnet.toml").write_text('paths = ["shop/town/tree"]')
    assert "Sn  tree" in run("inspect", "--target", "shop").stdout


def test_links_and_kinds_from_the_toml(run):
    n = np.arange(30)
    write_sqlite(
        "t.db", {"a(k, y)": rows(n * 7, n % 2), "b(owner, grade)": rows(n // 2 * 7, n % 3)}
    )
    Path("t.relnet.toml").write_text("""
        target = "A"
        links = [{table = "b", columns = ["owner"], parent = "a", parent_columns = ["k"]}]
        tables.b.kinds.grade = "category"
    """)
    shown = json.loads(run("inspect", "--json").stdout)
    (link,) = shown["links"]
    assert (link["table"], link["columns"], link["parent_columns"]) == ("b", ["owner"], ["k"])
    assert shown["tables"][1]["columns"] == {"grade": "category"}
    assert shown["tables"][0]["key"] == ["k"]


def test_ignore_takes_globs(shop):
    plan = plan_of(shop, target="customer", label="churned", ignore=["prod*", "*.F??"])
    assert inputs_of(plan) == {"customer.region", "customer.age", "orders.status"}
