"""Model folders: a JSON manifest beside each library's own files, all of them hashed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from whenwise import __version__
from whenwise.core.errors import InputError
from whenwise.core.export import to_plain
from whenwise.core.files import PathLike, as_paths

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
LIBRARIES = ("numpy", "polars", "lightgbm", "xgboost", "xgboost-cpu", "catboost", "torch", "tabm")


@dataclass(frozen=True)
class SavedModel:
    """A model folder whose every byte has been checked."""

    content: dict[str, Any]
    files: dict[str, bytes]
    inputs: Any
    seed: int


def save_model(
    folder: Path,
    job: str,
    content: Mapping[str, Any],
    files: Mapping[str, bytes],
    seed: int,
    inputs: object,
) -> None:
    """Write a model into a staging folder; `Model.save` wraps this in `output.publish`.

    `content` is the job's own JSON, in which NaN and infinity become null. `inputs` tells a
    reader what the model needs, with units.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    manifest = {
        "format_version": FORMAT_VERSION,
        "job": job,
        "versions": library_versions(),
        "seed": int(seed),
        "inputs": to_plain(inputs),
        "files": {name: _sha256(data) for name, data in files.items()},
        "content": to_plain(content),
    }
    manifest["checksum"] = _checksum(manifest)
    (folder / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def open_model(path: PathLike, job: str) -> SavedModel:
    """Read the model in `path` or in its `model/`, refusing a damaged, altered or newer one."""
    (folder,) = as_paths(path)
    if (folder / "model" / MANIFEST_NAME).is_file():
        folder /= "model"
    manifest = _read_manifest(folder)
    if manifest["job"] != job:
        raise InputError(
            f"This is a {manifest['job']} model", f"Give one that `{job} train` wrote", folder
        )
    files = {name: _read_member(folder, name, digest) for name, digest in manifest["files"].items()}
    return SavedModel(manifest["content"], files, manifest["inputs"], manifest["seed"])


def library_versions() -> dict[str, str]:
    """The versions of whenwise and of the installed libraries that shape a model."""
    versions = {"whenwise": __version__}
    for name in LIBRARIES:
        for found in metadata.distributions(name=name):
            versions.setdefault(name.removesuffix("-cpu"), found.version)
    return versions


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST_NAME).is_file():
        raise InputError(
            f"There is no {MANIFEST_NAME} here, so this is no model",
            "Give the folder that `train` wrote",
            folder,
        )
    try:
        manifest = json.loads((folder / MANIFEST_NAME).read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST_NAME} is damaged") from None
    if newer:
        raise InputError(
            f"This model has format version {manifest['format_version']}, from a newer whenwise; "
            f"this one reads up to version {FORMAT_VERSION}",
            "Upgrade whenwise",
            folder,
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise _damaged(folder, f"{MANIFEST_NAME} has been altered")
    return manifest


def _read_member(folder: Path, name: str, digest: str) -> bytes:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise _damaged(folder, f"{name} is missing")
    data = path.read_bytes()
    if _sha256(data) != digest:
        raise _damaged(folder, f"{name} is damaged or has been altered")
    return data


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The model's {cause}", "Copy the whole folder again from its source, or train anew", folder
    )


def _checksum(manifest: Mapping[str, Any]) -> str:
    return _sha256(json.dumps(manifest, sort_keys=True).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
