"""Keep compiled programs between runs: compiling is most of a small fit."""

import os
from contextlib import suppress

import jax
from platformdirs import user_cache_path

CACHE_BYTES = 512 * 1024**2


def use_compile_cache() -> None:
    """In the user's cache folder, unless JAX already has a cache or the folder is read-only."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with suppress(OSError):
        folder = user_cache_path("relnet", ensure_exists=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
