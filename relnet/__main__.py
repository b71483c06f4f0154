"""The `relnet` program."""

import atexit
import gc
import os
import signal
import sys

from relnet.cli.commands import main


def run() -> None:
    # Importing and tracing JAX makes millions of long-lived objects. Left at its defaults, the
    # collector spends a second going over them, and again at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stop in signal.Signals:  # so that scratch files go; `nohup` has one of them ignored
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    # Results alone go to stdout, whatever native libraries such as Gloo print.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)
    main(prog_name="relnet")


if __name__ == "__main__":
    run()
