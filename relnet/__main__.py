"""The `relnet` program."""

import atexit
import gc

from relnet.cli.commands import main


def run() -> None:
    # Importing and tracing JAX makes millions of long-lived objects. Left at its defaults, the
    # collector spends a second going over them, and again at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="relnet")


if __name__ == "__main__":
    run()
