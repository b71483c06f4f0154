"""Learn straight from a relational database.

`inspect` shows how a database is read, `evaluate` scores a task, and `fit` learns it. `predict`,
`explain` and `report` use the model. A mistake raises `RelnetError`, and notices go to the logger
"relnet".

    import relnet

    database = relnet.demo("family")
    model = relnet.fit(database, target="person", label="C3")
    predictions = model.predict(database)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Each name is imported on first use, so that the command line's help and `inspect` never wait for
# JAX. Type checkers and editors cannot follow that, so they get plain imports.
if TYPE_CHECKING:
    from relnet.errors import RelnetError as RelnetError
    from relnet.explaining.explanation import Explanation as Explanation
    from relnet.model.model import Model as Model
    from relnet.model.model import load as load
    from relnet.model.snapshot import Snapshot as Snapshot
    from relnet.verbs.demo import demo as demo
    from relnet.verbs.estimators import Classifier as Classifier
    from relnet.verbs.estimators import Regressor as Regressor
    from relnet.verbs.evaluate import Evaluation as Evaluation
    from relnet.verbs.evaluate import evaluate as evaluate
    from relnet.verbs.explain import explain as explain
    from relnet.verbs.fit import fit as fit
    from relnet.verbs.inspect import inspect as inspect
    from relnet.verbs.inspection import Inspection as Inspection
    from relnet.verbs.predict import predict as predict
    from relnet.verbs.report import report as report
else:
    _MODULE_BY_NAME = {
        "Classifier": "relnet.verbs.estimators",
        "Evaluation": "relnet.verbs.evaluate",
        "Explanation": "relnet.explaining.explanation",
        "Inspection": "relnet.verbs.inspection",
        "Model": "relnet.model.model",
        "Regressor": "relnet.verbs.estimators",
        "RelnetError": "relnet.errors",
        "Snapshot": "relnet.model.snapshot",
        "demo": "relnet.verbs.demo",
        "evaluate": "relnet.verbs.evaluate",
        "explain": "relnet.verbs.explain",
        "fit": "relnet.verbs.fit",
        "inspect": "relnet.verbs.inspect",
        "load": "relnet.model.model",
        "predict": "relnet.verbs.predict",
        "report": "relnet.verbs.report",
    }

    __all__ = list(_MODULE_BY_NAME)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'relnet' has no attribute '{name}'")
        return getattr(import_module(_MODULE_BY_NAME[name]), name)

    def __dir__() -> list[str]:
        return __all__
