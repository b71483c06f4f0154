"""The model file: a zip of one JSON document and NumPy arrays. It holds no pickle and no code."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from relnet import limits
from relnet.errors import RelnetError, option, suggest, verb
from relnet.model.artifact import ModelArtifact
from relnet.model.storage import format1, format2
from relnet.model.storage.conversion import UnknownKindError, from_stored, to_stored
from relnet.model.storage.shapes import check_shapes
from relnet.sources.output_files import check_destination, replacing

DOCUMENT = "model.json"
ID_LENGTH = 12

# Each migration takes a file from its format to the next.
MIGRATIONS = {1: format1.migrate}

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    LookupError,
    TypeError,
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
)


def model_id(artifact: ModelArtifact) -> str:
    """Return a digest of all that the model consists of, or the id that it was saved with."""
    return artifact.saved_id or _digest(_encode(artifact, model_id=""))[:ID_LENGTH]


def check_model_destination(path: Path) -> None:
    """Refuse a place where a model cannot be written, or would replace another kind of file."""
    check_destination(path, option("model"))
    if path.is_file() and path.stat().st_size and path.suffix != ".relnet":
        with path.open("rb") as file:
            is_model = DOCUMENT.encode() in file.read(64)
        if not is_model:
            raise RelnetError(
                f"{path} exists and is not a model. Give {option('model')} another name."
            )


def write_model(artifact: ModelArtifact, path: Path) -> None:
    """Write a model in the current format. The same model always gives the same bytes."""
    check_model_destination(path)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in to_entries(artifact).items():
            method = zipfile.ZIP_DEFLATED if name == DOCUMENT else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method)


def read_model(path: Path) -> ModelArtifact:
    """Read a model file of any released format."""
    if not path.is_file():
        hint = suggest(str(path), map(str, path.parent.glob("*.relnet")))
        hint = hint or f"Run {verb('fit')} first."
        raise RelnetError(f"There is no model at {path}. {hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.check_limit(size, limits.MODEL_BYTES, f"Bytes in {path}", "Fit a new model.")
            entries = {name: archive.read(name) for name in archive.namelist()}
        return from_entries(entries, str(path))
    except UnknownKindError as error:
        raise RelnetError(
            f"{path} uses '{error}', which this relnet does not know. Upgrade relnet."
        ) from error
    except _DAMAGE as error:
        raise RelnetError(
            f"{path} is damaged, or is not a relnet model ({error}). "
            f"Copy it again, or run {verb('fit')}."
        ) from error


def to_entries(artifact: ModelArtifact) -> dict[str, bytes]:
    """Return the contents of a model's file, by their names in it."""
    return _encode(artifact, model_id(artifact))


def from_entries(entries: dict[str, bytes], name: str) -> ModelArtifact:
    """Return the model that some contents of any released format hold. Errors call it `name`."""
    artifact = _decode(entries, name)
    check_shapes(artifact)
    return artifact


def _encode(artifact: ModelArtifact, model_id: str) -> dict[str, bytes]:
    document, arrays = to_stored(artifact, model_id)
    entries = {DOCUMENT: msgspec.json.encode(document)}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        entries[f"{name}.npy"] = buffer.getvalue()
    return entries


def _decode(entries: dict[str, bytes], name: str) -> ModelArtifact:
    document = msgspec.json.decode(entries[DOCUMENT], type=dict)
    if document["format"] > format2.FORMAT:
        raise RelnetError(
            f"{name} has format {document['format']}, and this relnet reads formats up to "
            f"{format2.FORMAT}. Upgrade relnet, or fit a new model."
        )
    arrays = {
        entry.removesuffix(".npy"): np.load(io.BytesIO(data), allow_pickle=False)
        for entry, data in entries.items()
        if entry.endswith(".npy")
    }
    while document["format"] < format2.FORMAT:
        document, arrays = MIGRATIONS[document["format"]](document, arrays, _digest(entries))
    return from_stored(msgspec.convert(document, format2.Document), arrays)


def _digest(entries: dict[str, bytes]) -> str:
    return hashlib.sha256(b"".join(entries.values())).hexdigest()
