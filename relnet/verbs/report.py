"""Write a model's scores and explanations as one HTML file."""

from pathlib import Path

from relnet.errors import RelnetError
from relnet.model.model import Model, as_model
from relnet.reporting.page import render
from relnet.sources.locate import DatabaseLike, find_database
from relnet.sources.output_files import check_destination, replacing


def report(
    database: DatabaseLike = None,
    model: Model | str | Path = "model.relnet",
    *,
    out: str | Path = "report.html",
    memory_limit: str | None = None,
) -> Path:
    """Give the database that the model was fitted on. Returns the path of the file."""
    location, out = find_database(database), Path(out)
    check_destination(out, "--out")
    if out.suffix.lower() not in (".html", ".htm"):
        raise RelnetError(f"A report is an HTML file, and {out} is not. End --out in .html.")
    fitted = as_model(model)
    name = location.resolve().name if isinstance(location, Path) else "the database"
    page = render(fitted.open(location, memory_limit=memory_limit), name, fitted.id)
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8")
    return out
