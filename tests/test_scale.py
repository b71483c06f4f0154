"""Scratch files, skew, checkpoints, and several devices or processes."""

import io
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from databases import CHURN, blocks, job_of, probabilities, sql

import relnet
from relnet import RelnetError
from relnet.features import running, store
from relnet.model import snapshot
from relnet.sources import database
from relnet.training import checkpoint
from relnet.training.defaults import TINY_REFIT_SHARE
from relnet.training.loop import TrainLoop

WIDE = "SELECT i AS id, i % 2 AS y, random() AS a, 'c' || i AS b FROM range(3000000) t(i)"


def start(*arguments, environment=()):
    command = [sys.executable, "-m", "relnet", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | dict(environment), **pipes)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def test_small_chunks_and_mapped_arrays_change_nothing(monkeypatch):
    file = Path(__file__).parent / "models/format1/store.sqlite"
    model = relnet.load(file.with_name("store.relnet"))
    whole = model.predict(file)
    for module, name, value in [
        (store, "MEMORY_SHARE", 0),
        (store, "SMALLEST_FILE", 0),
        (database, "CHUNK_ROWS", 500),
        (running, "CHUNK_CELLS", 100),
        (snapshot, "CHUNK_EXAMPLES", 30),
    ]:
        monkeypatch.setattr(module, name, value)
    opened = model.open(file)
    assert not opened.data.arrays.tables["orders"].numbers.flags.owndata
    chunked = opened.predict()
    assert chunked["probability"].num_chunks > 1
    np.testing.assert_allclose(probabilities(chunked), probabilities(whole), atol=1e-6)


def test_a_duckdb_table_reads_alike_in_place_and_with_gaps_in_its_row_numbers():
    sql("t.duckdb", "CREATE TABLE dense AS SELECT 2 * i AS x FROM range(500) t(i)")
    sql("t.duckdb", "CREATE TABLE gappy AS SELECT i AS x FROM range(1000) t(i)")
    sql("t.duckdb", "DELETE FROM gappy WHERE x % 2 = 1")
    sql("t.duckdb", "CREATE TABLE own AS SELECT x, 499 - x // 2 AS RowId FROM dense")
    with database.open_database(Path("t.duckdb")) as opened:
        for table in ("dense", "gappy", "own"):
            opened.load(table, ["x"])
            assert opened.by_row(table, ["x"])[0].to_pylist() == list(range(0, 1000, 2))
        copied = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'memory' ORDER BY 1"
        assert opened.rows(copied) == [("gappy",), ("own",)]


def test_a_write_of_many_chunks_is_one_transaction(shop):
    database.write_table(shop, "scores", pa.table({"id": [1]}))
    last_is_too_large = pa.chunked_array([range(200_000), [2**64 - 1]], pa.uint64())
    with pytest.raises(RelnetError):
        database.write_table(shop, "scores", pa.table({"id": last_is_too_large}))
    assert sql(shop, "SELECT * FROM scores") == [(1,)]


@pytest.mark.parametrize("limit", ["lots", "1MB"])
def test_a_useless_memory_limit(shop, limit):
    with pytest.raises(RelnetError, match="Give 500MB or more"):
        relnet.inspect(shop, memory_limit=limit)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_scratch_files_go_on_ctrl_c_and_a_full_disk_is_explained():
    sql("t.duckdb", f"CREATE TABLE t AS {WIDE}")
    sql("t.duckdb", "DELETE FROM t WHERE id = 1")  # with a gap it is copied, and the copy spills
    (scratch := Path("scratch").resolve()).mkdir()
    command, environment = ("inspect", "--memory-limit", "500MB"), {"TMPDIR": str(scratch)}
    for stop in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_IGN:  # as under nohup, and relnet inherits it
            continue
        interrupted = start(*command, environment=environment)
        while interrupted.poll() is None and not any(scratch.glob("*/*")):
            time.sleep(0.005)
        interrupted.send_signal(stop)
        assert interrupted.communicate()[1].strip() == "Aborted!"

    full = start(*command, environment=environment)
    resource.prlimit(full.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert (
        "too full for relnet's scratch files. Free some space, or set TMPDIR"
        in full.communicate()[1]
    )
    assert not any(scratch.iterdir())


@pytest.mark.slow
def test_a_fit_resumes_to_the_same_model(shop, shop_model, monkeypatch, caplog):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "TIME_SHARE", np.inf)
    rounds, train_round = [], TrainLoop.train_round

    def interrupted_once(*arguments):
        rounds.append(None)
        if len(rounds) == 5:
            raise KeyboardInterrupt
        return train_round(*arguments)

    monkeypatch.setattr(TrainLoop, "train_round", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        relnet.fit(shop, **CHURN, model="m.relnet")
    assert relnet.fit(shop, **CHURN, model="m.relnet").id == shop_model.id
    curve = shop_model.summary.curve
    assert len(rounds) == 1 + len(curve) + np.ceil((np.argmin(curve) + 1) * TINY_REFIT_SHARE)
    assert sorted(path.name for path in Path().iterdir()) == ["m.relnet", "shop.db"]


def test_a_checkpoint_of_other_data_is_not_used(shop):
    digests = [job_of(shop, **CHURN).digest(), job_of(shop, **CHURN, seed=1).digest()]
    for change in (
        "UPDATE orders SET fee = 9 WHERE id = 5",
        "UPDATE customer SET churned = 1 - churned WHERE id = 5",
    ):
        sql(shop, change)
        digests.append(job_of(shop, **CHURN).digest())
    assert len(set(digests)) == 4
    with Path("m.checkpoint").open("wb") as file:
        np.savez(file, np.ones(3), digest=digests[0])
    found = [checkpoint.Checkpoint(Path("m"), digest.strip).load() for digest in digests[:2]]
    np.testing.assert_equal(found, [[np.ones(3)], None])


def test_a_spent_time_budget_stops_after_one_round(shop):
    assert len(relnet.fit(shop, **CHURN, time_budget=0.001).summary.curve) == 1


@pytest.mark.slow
def test_two_processes_fit_and_predict_like_one(run):
    (example,) = blocks("docs/scaling.md", "sh")
    demo, *fits = example.replace("127.0.0.1:7771", free_address()).splitlines()
    run(*demo.split()[1:])
    processes = [start(*line.split()[1:-1], "--json") for line in fits]
    (first, notices), (second, _) = (process.communicate(timeout=200) for process in processes)
    assert [process.returncode for process in processes] == [0, 0], notices
    assert second == ""
    alone = relnet.fit("musk1.db").metrics["auroc"]
    assert json.loads(first)["metrics"]["auroc"] == pytest.approx(alone, abs=0.05)
    written = np.ravel(sql("musk1.db", "SELECT probability FROM scores ORDER BY id"))
    np.testing.assert_allclose(written, probabilities(relnet.predict("musk1.db")), atol=1e-5)


@pytest.mark.slow
def test_several_devices_predict_like_one():
    file = Path(__file__).parent / "models/format1/store.relnet"
    command = "predict", file.with_name("store.sqlite"), "--model", file
    printed, _ = start(*command, environment={"JAX_NUM_CPU_DEVICES": "3"}).communicate()
    found, expected = (
        pd.read_csv(text) for text in (io.StringIO(printed), file.with_suffix(".csv"))
    )
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=1e-4)


@pytest.mark.slow
def test_processes_listen_on_loopback_alone_and_the_death_of_one_ends_the_job(shop):
    fit = "fit", "--target", "customer", "--class", "churned", "--depth", 0, "--time-budget", 500
    cluster = "--coordinator", free_address(), "--processes", 2
    first, second = (start(*fit, *cluster, "--process-id", i) for i in (0, 1))
    assert any("Training on 2 devices" in line for line in first.stderr)
    listeners = [
        connection.laddr.ip
        for process in (first, second)
        for connection in psutil.Process(process.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    second.kill()
    second.communicate()
    assert {address.removeprefix("::ffff:") for address in listeners} == {"127.0.0.1"}
    assert "Another process of this job has stopped" in first.communicate(timeout=100)[1]
    assert first.returncode == 1
