"""Learn straight from a relational database.

import relnet
model = relnet.fit(relnet.demo("family"), target="person", label="C3")
model.predict("family.db")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relnet.errors import RelnetError

if TYPE_CHECKING:
    from relnet.model.explanation import Explanation
    from relnet.model.model import Model, load
    from relnet.model.snapshot import Snapshot
    from relnet.verbs.demo import demo
    from relnet.verbs.estimators import Classifier, Regressor
    from relnet.verbs.evaluate import Evaluation, evaluate
    from relnet.verbs.explain import explain
    from relnet.verbs.fit import fit
    from relnet.verbs.inspect import Inspection, inspect
    from relnet.verbs.predict import predict
    from relnet.verbs.report import report

__all__ = [
    "Classifier",
    "Evaluation",
    "Explanation",
    "Inspection",
    "Model",
    "Regressor",
    "RelnetError",
    "Snapshot",
    "demo",
    "evaluate",
    "explain",
    "fit",
    "inspect",
    "load",
    "predict",
    "report",
]

_HOMES = {
    "Classifier": "verbs.estimators",
    "Evaluation": "verbs.evaluate",
    "Explanation": "model.explanation",
    "Inspection": "verbs.inspect",
    "Model": "model.model",
    "Regressor": "verbs.estimators",
    "Snapshot": "model.snapshot",
    "load": "model.model",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `relnet --help` and `inspect` never wait for JAX."""
    if name not in __all__:
        raise AttributeError(f"module 'relnet' has no attribute '{name}'")
    return getattr(import_module(f"relnet.{_HOMES.get(name, f'verbs.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
