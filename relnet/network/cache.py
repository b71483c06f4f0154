"""Keep compiled programs between runs: compiling is most of a small fit."""

import os
from contextlib import suppress

import jax
from platformdirs import user_cache_path

MAX_CACHE_BYTES = 512 * 1024**2
# A program that compiles faster than this is not worth a file.
MIN_COMPILE_SECONDS = 0.1


def use_compile_cache() -> None:
    """Have JAX keep compiled programs in the user's cache folder.

    Nothing changes if JAX already has a cache, or if that folder cannot be written to.
    """
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with suppress(OSError):
        folder = user_cache_path("relnet", ensure_exists=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", MAX_CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", MIN_COMPILE_SECONDS)
