"""Write a model's scores and explanations as one HTML file."""

from pathlib import Path

from relnet.errors import RelnetError, option
from relnet.model.model import as_model
from relnet.reporting.page import render
from relnet.sources.locate import find_database
from relnet.sources.output_files import check_destination, replacing
from relnet.verbs.options import Options, public_verb


@public_verb
def report(options: Options) -> Path:
    """Write a model's scores and explanations as one HTML file, which works offline.

    Give the database that the model was fitted on.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Path
        The path of the file.

    Examples
    --------
    With the model that the example of `relnet.fit` saves:

    >>> print(relnet.report("musk1.db", "model.relnet", out="musk1.html"))
    musk1.html
    """
    location = find_database(options.database)
    out = Path(options.report_file)
    check_destination(out, option("out"))
    if out.suffix.lower() not in (".html", ".htm"):
        raise RelnetError(
            f"A report is an HTML file, and {out} is not. End {option('out')} in .html."
        )

    model = as_model(options.model)
    database_name = location.resolve().name if isinstance(location, Path) else "the database"
    # The report has a stricter check of its own that this is the database of the fit.
    snapshot = model.open(location, accept_changes=True, memory_limit=options.memory_limit)
    page = render(snapshot, database_name, model.id)
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8")
    return out
