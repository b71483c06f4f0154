"""Learn straight from a relational database.

import relnet
model = relnet.fit(relnet.demo("family"), target="person", label="C3")
model.predict("family.db")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relnet.errors import RelnetError

if TYPE_CHECKING:
    from relnet.model.model import Model, load
    from relnet.verbs.demo import demo
    from relnet.verbs.evaluate import Evaluation, evaluate
    from relnet.verbs.fit import fit
    from relnet.verbs.inspect import Inspection, inspect
    from relnet.verbs.predict import predict

__all__ = [
    "Evaluation",
    "Inspection",
    "Model",
    "RelnetError",
    "demo",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "predict",
]

_HOMES = {
    "Evaluation": "verbs.evaluate",
    "Inspection": "verbs.inspect",
    "Model": "model.model",
    "load": "model.model",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `relnet --help` and `inspect` never wait for JAX."""
    if name not in __all__:
        raise AttributeError(f"module 'relnet' has no attribute '{name}'")
    return getattr(import_module(f"relnet.{_HOMES.get(name, f'verbs.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
