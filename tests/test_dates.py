"""Dates as people store them. One that is not read would take the cutoff with it."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from businesses import BAD_LOAN, CHURN_FORECAST, START, TODAY, as_sqlite, days, history, loans
from databases import job_of

import relnet
from relnet import RelnetError
from relnet.features.arrays import read_arrays
from relnet.features.examples import examples_to_score
from relnet.features.loading import load_for_plan
from relnet.schema.columns import column_sql, judge_column, judge_columns, state_column
from relnet.schema.span import data_span
from relnet.schema.times import TimeSource
from relnet.sources.database import open_database

MOMENTS = pd.Series(START + days(np.random.default_rng(0).uniform(0, 700, 300))).dt.floor("min")
SECONDS = (MOMENTS - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
DAYS = MOMENTS.dt.floor("D")


@contextmanager
def loaded(**columns):
    with open_database({"t": pd.DataFrame(columns)}) as database:
        database.load("t", columns)
        yield database


def timestamps(database, column):
    (read,) = database.by_row("t", [f"make_timestamp({column_sql(database, 't', column)})"])
    return read.to_pandas().tolist()


def read(values, name="x", kind=None):
    """The dates that relnet reads in a column, or None if it takes them for something else."""
    with loaded(**{name: values}) as database:
        if kind:
            return timestamps(database, state_column(database, "t", name, kind))
        column = judge_column(database, "t", name, trusted=False)
        return timestamps(database, column) if column.kind == "date" else None


def spelt(pattern, hours_ahead=0):
    return (MOMENTS + pd.Timedelta(hours=hours_ahead)).dt.strftime(pattern)


@pytest.mark.parametrize(
    ("pattern", "hours_ahead"),
    [
        ("%m/%d/%Y, %I:%M %p", 0),
        ("%-d/%-m/%y %-I:%M%P", 0),
        ("%Y-%m-%d %I:%M:%S %p", 0),
        ("%Y-%m-%d %H:%M:%S EST", -5),
        ("%Y-%m-%d %H:%M:%S,000", 0),
        ("%Y-%m-%d %H:%M:%S Asia/Tokyo", 9),
        ("%Y-%m-%dT%H:%M+09:00[Asia/Tokyo]", 9),
        ("%A, %B %-dth, %Y at %-I:%M %p", 0),
        ("%a, %d %b %Y %H:%M:%S -0700", -7),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)", 1),
        ("%a %b %e %H:%M:%S PDT %Y", -7),
        ("[%d/%b/%Y:%H:%M:%S +0530]", 5.5),
        ("%d-%b-%y %I.%M.%S.000000000 %p", 0),
        ("%d%b%Y:%H:%M:%S", 0),
        ("%Y%m%dT%H%M", 0),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y:%m:%d %H:%M:%S", 0),
        ("%H:%M %d.%m.%Y", 0),
    ],
)
def test_no_part_of_a_written_date_is_dropped(pattern, hours_ahead):
    assert read(spelt(pattern, hours_ahead)) == MOMENTS.tolist()


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        (spelt("%d-%b-%y").str.upper(), "x", DAYS),
        (spelt("%d%m%Y"), "paid_at", DAYS),
        (spelt("%m%d%Y").astype(int), "paid_at", DAYS),
        (spelt("%Y%m%d%H%M").astype(int), "paid_at", MOMENTS),
        ("/Date(" + SECONDS.astype(str) + "000+0100)/", "x", MOMENTS),
        ((SECONDS * 1000).astype(str).where(DAYS < "2023-06", spelt("%FT%T+00:00")), "x", MOMENTS),
        (spelt("%Y-%m"), "x", DAYS + pd.offsets.MonthEnd(0)),
        (spelt("%b %Y"), "x", DAYS + pd.offsets.MonthEnd(0)),
        (spelt("%Y%m").astype(int), "period", DAYS + pd.offsets.MonthEnd(0)),
        (MOMENTS.dt.to_period("Q").astype(str), "x", DAYS + pd.offsets.QuarterEnd(0)),
        (spelt("%G-W%V"), "x", DAYS + days(6 - DAYS.dt.day_of_week)),
    ],
)
def test_digits_are_read_and_a_period_is_known_at_its_end(values, name, expected):
    assert read(values, name) == expected.tolist()


@pytest.mark.parametrize(
    "values",
    [
        spelt("%F %T IST"),
        spelt("%F %T").where(MOMENTS.index % 25 > 0, spelt("%F %T CST")),
        spelt("%d/%m/%Y").where(MOMENTS.index % 2 > 0, spelt("%m/%d/%Y")),
        spelt("%F %T Mars/Olympus"),
        spelt("INV-%Y-%m%d"),
        spelt("%-m.%-d.%y"),
        spelt("%Y.%m"),
        spelt("%H:%M"),
        (SECONDS + 62_135_596_800) * 10**7,
        (SECONDS + 11_644_473_600) * 10**7,
    ],
)
def test_what_would_take_a_guess_is_not_read(values):
    assert read(values, "paid_at") is None


def test_a_stated_kind_reads_what_relnet_will_not_guess():
    assert read(spelt("%F %T IST", 5.5), kind="date-%Y-%m-%d %H:%M:%S IST @+05:30") == list(MOMENTS)
    assert read((SECONDS + 62_135_596_800) * 10**7, kind="date-ticks") == pytest.approx(
        list(MOMENTS), abs=pd.Timedelta("1ms")
    )
    with pytest.raises(RelnetError, match=r"day first or year first.*date-ymd"):
        read(spelt("%y/%m/%d"))
    assert read(spelt("%y/%m/%d"), kind="date-ymd") == list(DAYS)
    with pytest.raises(RelnetError, match=r"format of t\.x is not valid"):
        read(spelt("%F"), kind="date-%Q")


def test_one_row_outside_the_sample_is_read_whole_and_settles_the_order():
    early = pd.Series(pd.date_range("2023-01-01", "2023-01-12", freq="3min"))
    expected = [*early, pd.Timestamp("2023-01-13 16:00")]
    assert read([*early.dt.strftime("%m/%d/%Y %H:%M"), "01/13/2023 16:00"]) == expected
    assert read([*early.dt.strftime("%F %T"), "2023-01-13 04:00:00 PM"]) == expected


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"SoldYear": "%Y", "SoldMonth": "%B", "SoldDayOfMonth": "%d"}, DAYS),
        ({"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}, MOMENTS),
        ({"a": "%Y", "b": "%-m", "c": "%-d"}, DAYS),
        ({"year": "%Y", "month": "%-m", "day": "%u"}, DAYS + pd.offsets.MonthEnd(0)),
        ({"year": "%Y", "month": "%-m", "sold": "%F"}, DAYS),
    ],
)
def test_year_month_and_day_form_one_date(parts, expected):
    with loaded(**{name: spelt(pattern) for name, pattern in parts.items()}) as database:
        judged = judge_columns(database, "t", list(parts), {}).values()
        (date,) = [column for column in judged if column.kind == "date"]
        assert timestamps(database, date) == expected.tolist()


def visible_events(job):
    """How many events each loan sees. Four of its six come before its decision."""
    (index,) = job.arrays.edges.values()
    times = np.sort(index.timestamps[:-1].reshape(-1, 6))
    return set((times[job.examples.rows] < job.examples.cutoffs[:, None]).sum(axis=1))


def in_parts(rows, name):
    date = rows.pop(name).dt
    return rows.assign(year=date.year, month=date.month, day=date.day)


def in_days(rows, name, new_name):
    return rows.assign(**{new_name: (rows[name] - START).dt.days}).drop(columns=name)


def test_a_month_hides_its_rows_until_its_end_and_is_a_cutoff_at_its_start():
    loan, event = loans(60, soonest=1, latest=10)
    months = loan.decided_at.dt.strftime("%Y-%m")
    path = as_sqlite(loan=loan, event=event.assign(paid_at=event.paid_at.dt.strftime("%Y-%m")))
    assert visible_events(job_of(path, **BAD_LOAN)) == {4}
    path = as_sqlite(loan=loan.assign(decided_at=months), event=event)
    job = job_of(path, **BAD_LOAN, where="decided_at > '2022-01'")
    assert job.examples.cutoffs.astype("M8[us]").tolist() == pd.to_datetime(months).tolist()


@pytest.mark.parametrize("counts_days", [False, True])
def test_parts_and_counts_give_the_same_cutoffs_when_scoring(counts_days):
    loan, event = loans(60)
    if counts_days:
        loan, event = in_days(loan, "decided_at", "day"), in_days(event, "paid_at", "paid_day")
    else:
        loan, event = in_parts(loan, "decided_at"), in_parts(event, "paid_at")
    path = as_sqlite(loan=loan, event=event)
    job = job_of(path, **BAD_LOAN, time="day" if counts_days else None, where="day > 0")
    assert visible_events(job) == {4}
    with open_database(path) as database:
        plan = load_for_plan(database, job.arrays.plan, whole_target=False)
        assert examples_to_score(database, plan, None, None).cutoffs.tolist() == list(
            job.examples.cutoffs
        )
        assert read_arrays(database, plan).tables["event"].dates
        at = "30" if counts_days else "Jan 30th, 1970 7:00 PM EST"
        (cutoff,) = set(examples_to_score(database, plan, None, at).cutoffs)
        assert cutoff.astype("M8[us]") == np.datetime64("1970-01-31")


def test_it_is_asked_which_column_counts_from_the_same_start():
    loan, event = loans(60)
    loan = in_days(loan, "decided_at", "day")
    with pytest.raises(RelnetError, match=r"event\.paid_at does not"):
        job_of(as_sqlite(loan=loan, event=event), **BAD_LOAN, time="day")
    path = as_sqlite(loan=loan, event=in_days(event, "paid_at", "t"))
    with pytest.raises(RelnetError, match=r"not clear.* in event: t\."):
        job_of(path, **BAD_LOAN, time="day")
    job = job_of(path, **BAD_LOAN, time="day", tables={"event": {"time": "t"}})
    assert visible_events(job) == {4}


def seconds_of(dates):
    return (dates - pd.Timestamp(0)) // pd.Timedelta(seconds=1)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("x", lambda dates: dates.dt.strftime("%-d janv. %Y")),
        ("x", seconds_of),
        ("year", lambda dates: dates.dt.year),
        ("paid_at", lambda dates: (seconds_of(dates) + 62_135_596_800) * 10**7),
        ("paid_at", lambda dates: seconds_of(dates) - 978_307_200),
        ("paid_at", lambda dates: pd.to_datetime(seconds_of(dates), unit="ms")),
    ],
)
def test_dates_that_cannot_be_read_stop_a_fit(name, spell):
    loan, event = loans(60)
    event[name] = spell(event.pop("paid_at"))
    with pytest.raises(RelnetError, match=rf'(?s)event\.{name} .*such as.*time = "none".*ignore'):
        job_of(as_sqlite(loan=loan, event=event), **BAD_LOAN)


def test_unread_dates_stop_only_a_fit_that_needs_them():
    loan, event = loans(60)
    unread = event.assign(paid_at=event.paid_at.dt.strftime("%F %T IST"))
    path = as_sqlite(loan=loan, event=unread)
    job_of(path, **BAD_LOAN, tables={"event": {"time": "none"}})
    job_of(path, **BAD_LOAN, ignore="event")
    job_of(as_sqlite(loan=loan, event=event.assign(local=unread.paid_at)), **BAD_LOAN)
    job_of(as_sqlite(loan=loan.drop(columns="decided_at"), event=unread), **BAD_LOAN)
    loan["decided_at"] = loan.decided_at.dt.strftime("%F %T IST")
    with pytest.raises(RelnetError, match=r"(?s)loan\.decided_at looks like dates.*time='none'"):
        job_of(as_sqlite(loan=loan, event=unread), **BAD_LOAN)


def test_bare_numbers_on_both_sides_stop_a_fit_only_if_they_could_be_dates():
    loan, event = loans(60)
    loan["x"], event["x"] = seconds_of(loan.pop("decided_at")), seconds_of(event.pop("paid_at"))
    with pytest.raises(RelnetError, match=r"loan\.x has numbers that could be dates"):
        job_of(as_sqlite(loan=loan, event=event), **BAD_LOAN)
    job_of(as_sqlite(loan=loan, event=event.assign(x=event.amount * 450)), **BAD_LOAN)


def test_a_forecast_names_the_dates_that_it_cannot_read():
    customer, orders, _ = history(50)
    orders = orders.assign(placed=orders.placed.dt.strftime("%F %T CST"))
    for customers in (customer, customer.drop(columns="signup_date")):
        with pytest.raises(RelnetError, match=r"orders\.placed looks like dates"):
            job_of(as_sqlite(customer=customers, orders=orders), **CHURN_FORECAST)


YEAR_OF_ORDERS = np.linspace(-360, -0.5, 5000)


@pytest.mark.parametrize(
    ("real", "mistyped"),
    [
        ([], [120]),
        ([], [4, 30, 31, -420, -7300]),
        (np.arange(0.5, 7), []),
        (np.cumsum(np.linspace(1, 6, 15)), []),
        (np.full(14, 90.5), []),
    ],
)
def test_mistyped_dates_move_no_end_of_the_data_and_a_real_tail_does(real, mistyped):
    dates = TODAY + days([*YEAR_OF_ORDERS, *real])
    with loaded(x=[*dates, *(TODAY + days(mistyped))]) as database:
        source = TimeSource("t", judge_column(database, "t", "x", trusted=False))
        span = np.array(data_span(database, "t", (source,)), "M8[us]")
    assert pd.to_datetime(span - [0, 1]).floor("D").tolist() == list(dates[[0, -1]].floor("D"))


@pytest.mark.slow
def test_a_date_in_parts_survives_the_model_file():
    loan, event = loans(100)
    loan = in_parts(loan, "decided_at").drop(columns="day")
    path = as_sqlite(loan=loan, event=in_parts(event, "paid_at"))
    model = relnet.fit(path, **BAD_LOAN, model="model.relnet", time_budget=1)
    assert relnet.load().predict(path).equals(model.predict(path))
