"""The model file: a zip of one JSON document and NumPy arrays. It holds no pickle and no code."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from relnet import limits
from relnet.errors import RelnetError, suggest
from relnet.features.encoders import Encoder, Scales, Vocabulary
from relnet.features.labels import Label
from relnet.model.held_out import HeldOut
from relnet.model.summary import Summary
from relnet.network.design import Design
from relnet.plan.tree import Plan
from relnet.sources.output_files import check_destination, replacing
from relnet.training.objectives import Classification, Regression
from relnet.training.scoring import Fitted

FORMAT = 1
DOCUMENT = "model.json"
_HELD_OUT = ("examples", "labels", "predictions")


@dataclass(frozen=True)
class Contents:
    plan: Plan
    design: Design
    label: Label
    fitted: Fitted
    trained_on: NDArray[np.uint64]  # sorted fingerprints of the training rows' keys
    summary: Summary
    held_out: HeldOut
    trained_until: int | None  # the end of a forecast's last training window


@dataclass(frozen=True)
class _Document:
    format: int
    plan: Plan
    design: Design
    label: Label
    objective: dict[str, Any]
    vocabularies: dict[str, list[Vocabulary]]  # by node; scales/<its position>/<field>.npy
    weights: list[str]  # weights/<position>.npy, with the members, then any spares, stacked
    members: int
    summary: Summary
    trained_until: int | None


def check_model_destination(path: Path) -> None:
    check_destination(path, "--model")
    if path.is_file() and path.stat().st_size and path.suffix != ".relnet":
        with path.open("rb") as file:
            if DOCUMENT.encode() not in file.read(64):
                raise RelnetError(f"{path} exists and is not a model. Give --model another name.")


def members_of(contents: Contents) -> dict[str, bytes]:
    """The same model always gives the same bytes."""
    fitted = contents.fitted
    document = _Document(
        FORMAT,
        contents.plan,
        contents.design,
        contents.label,
        msgspec.to_builtins(fitted.objective),
        {path: encoder.vocabularies for path, encoder in fitted.encoders.items()},
        list(fitted.members[0]),
        len(fitted.members),
        contents.summary,
        contents.trained_until,
    )
    arrays: dict[str, NDArray[Any]] = {"trained_on": contents.trained_on}
    arrays |= {f"held_out/{name}": getattr(contents.held_out, name) for name in _HELD_OUT}
    networks = fitted.members + contents.held_out.spares
    for i, name in enumerate(document.weights):
        arrays[f"weights/{i}"] = np.stack([member[name] for member in networks])
    for i, encoder in enumerate(fitted.encoders.values()):
        arrays |= {
            f"scales/{i}/{field}": array for field, array in encoder.scales._asdict().items()
        }
    members = {DOCUMENT: msgspec.json.encode(document)}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def write_model(contents: Contents, path: Path) -> None:
    check_model_destination(path)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in members_of(contents).items():
            method = zipfile.ZIP_DEFLATED if name == DOCUMENT else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method)


def read_model(path: Path) -> Contents:
    if not path.is_file():
        hint = suggest(str(path), map(str, path.parent.glob("*.relnet")))
        raise RelnetError(f"There is no model at {path}. {hint or 'Run relnet fit first.'}")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_limit(size, limits.MODEL_BYTES, f"Bytes in {path}", "Fit a new model.")
            return _read_archive(archive, path)
    except (
        zipfile.BadZipFile,
        zlib.error,
        msgspec.DecodeError,
        KeyError,
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise RelnetError(
            f"{path} is damaged, or is not a relnet model ({error}). "
            "Copy it again, or run relnet fit."
        ) from error


def _read_archive(archive: zipfile.ZipFile, path: Path) -> Contents:
    def array(name: str) -> NDArray[Any]:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

    stored = msgspec.json.decode(archive.read(DOCUMENT), type=dict)
    if stored["format"] != FORMAT:
        raise RelnetError(
            f"{path} has format {stored['format']}, and this relnet reads format {FORMAT}. "
            "Upgrade relnet, or fit a new model."
        )
    document = msgspec.convert(stored, _Document)
    encoders = {
        node: Encoder(
            Scales(*(array(f"scales/{i}/{field}") for field in Scales._fields)), vocabularies
        )
        for i, (node, vocabularies) in enumerate(document.vocabularies.items())
    }
    stacks = [array(f"weights/{i}") for i in range(len(document.weights))]
    members = [dict(zip(document.weights, own, strict=True)) for own in zip(*stacks, strict=True)]
    kind: Any = Regression if document.label.kind == "regression" else Classification
    fitted = Fitted(
        encoders, members[: document.members], msgspec.convert(document.objective, kind)
    )
    held_out = {name: array(f"held_out/{name}") for name in _HELD_OUT}
    return Contents(
        document.plan,
        document.design,
        document.label,
        fitted,
        array("trained_on"),
        document.summary,
        HeldOut(spares=members[document.members :], **held_out),
        document.trained_until,
    )
