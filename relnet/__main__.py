"""The `relnet` program."""

import atexit
import gc
import os
import signal
import sys

from relnet.cli.commands import main


def run() -> None:
    """Set up the process, and run the command line."""
    _calm_garbage_collector()
    _clean_up_when_stopped()
    _keep_stdout_for_results()
    main(prog_name="relnet")


def _calm_garbage_collector() -> None:
    # Importing and tracing JAX makes millions of long-lived objects. Left at its defaults, the
    # collector spends a second going over them, and again at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _clean_up_when_stopped() -> None:
    """Treat a request to stop like Ctrl-C, so that scratch files are removed."""
    for stop_signal in signal.Signals:
        # Windows has no SIGHUP, and under `nohup` it must stay ignored.
        is_stop_request = stop_signal.name in ("SIGTERM", "SIGHUP")
        if is_stop_request and signal.getsignal(stop_signal) == signal.SIG_DFL:
            signal.signal(stop_signal, signal.default_int_handler)


def _keep_stdout_for_results() -> None:
    """Send whatever native libraries such as Gloo print to stderr."""
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)


if __name__ == "__main__":
    run()
