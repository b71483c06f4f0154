"""Show what a model's predictions rest on."""

from relnet.explaining.explanation import Explanation
from relnet.model.model import as_model
from relnet.sources.locate import find_database
from relnet.verbs.options import Options, public_verb


@public_verb
def explain(options: Options) -> Explanation:
    """Show which columns, paths and kinds of rows matter, or what moved the prediction of `row`.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Explanation
        It prints as text, and `to_table()` gives it as an Arrow table.

    Examples
    --------
    With the model that the example of `relnet.fit` saves:

    >>> explanation = relnet.explain("musk1.db", "model.relnet", row=12)
    >>> reasons = explanation.to_table()
    """
    location = find_database(options.database)
    model = as_model(options.model)
    return model.explain(
        location, row=options.row, at=options.at, memory_limit=options.memory_limit
    )
