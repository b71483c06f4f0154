"""Time a command as a whole process, and watch its memory."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    gigabytes: float  # the peak of resident memory, with that of child processes


def measure(command: list[object], cache: Path, until_first_line: bool = False) -> Measured:
    """`cache` is the user's cache folder. A peer's later lines, of more seeds, are not timed."""
    environment, started = os.environ | {"XDG_CACHE_HOME": str(cache)}, time.perf_counter()
    peak, finished = 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not finished.wait(0.1):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=environment,
        ) as process,
    ):
        assert process.stdout is not None
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        output = process.stdout.readline() if until_first_line else process.communicate()[0]
        seconds = time.perf_counter() - started
        finished.set()
        output += process.stdout.read() if until_first_line else ""
        if process.wait():
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read()[-2000:]}")
    return Measured(output, seconds, peak / 1e9)
