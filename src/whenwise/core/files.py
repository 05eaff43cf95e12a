"""Find the input files, and give their outputs safe and distinct names."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from whenwise.core.errors import InputError, listing

PathLike = str | os.PathLike[str]
Inputs = PathLike | Sequence[PathLike]

# Marks a folder as whenwise's own output, and lists what was written there.
RECORD_NAME = ".whenwise.json"

_UNSAFE_IN_FILE_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME_BYTES = 200


def as_paths(inputs: Inputs) -> list[Path]:
    """One or several existing paths, made absolute so that workers anywhere find them."""
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not given:
        raise InputError("No input was given", "Name a file or a folder")
    paths = [Path(os.path.abspath(Path(path).expanduser())) for path in given]  # noqa: PTH100
    for name, path in zip(given, paths, strict=True):
        if not path.exists():
            raise InputError("There is no such file or folder", "Check the path", name)
    return paths


def list_files(inputs: Inputs, suffixes: Collection[str]) -> list[Path]:
    """The files named, and those with one of `suffixes` (any case) in the folders named."""
    endings = tuple(suffix.lower() for suffix in suffixes)
    found: dict[Path, Path] = {}
    for path in as_paths(inputs):
        files = [path]
        if path.is_dir():
            files = [file for file in walk(path) if file.name.lower().endswith(endings)]
        if not files:
            raise InputError(
                "The folder holds no file that this command reads",
                f"It looks for {listing(sorted(endings), most=20)}",
                path,
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def walk(folder: Path) -> Iterator[Path]:
    """Files below `folder` in name order, without hidden ones, Office locks and our results."""
    seen: set[Path] = set()
    results: set[Path] = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        if here.resolve() in seen:  # a link back to a folder above
            folders.clear()
            continue
        seen.add(here.resolve())
        written, _ = read_record(here)
        if "report.html" in written:
            results.update(here / name for name in written)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files = (here / name for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (file for file in files if file not in results)


def read_record(folder: Path) -> tuple[set[str], bool]:
    """The files that whenwise wrote to `folder` and that still exist, and whether it finished."""
    try:
        record = json.loads((folder / RECORD_NAME).read_bytes())
        paths = {name: folder / name for name in record["files"]}
        complete = bool(record["complete"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set(), False
    home = folder.resolve()
    inside = {name for name, path in paths.items() if path.resolve().is_relative_to(home)}
    return {name for name in inside if paths[name].is_file()}, complete


def unique_names(names: Iterable[str]) -> list[str]:
    """File names that any system takes and that differ even where case is ignored."""
    taken: set[str] = set()
    distinct = []
    for name in names:
        short = name.encode(errors="replace")[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        safe = _UNSAFE_IN_FILE_NAMES.sub("_", short) or "_"
        if _RESERVED_ON_WINDOWS.fullmatch(safe):
            safe = f"_{safe}"
        candidate, copy = safe, 1
        while candidate.casefold() in taken:
            copy += 1
            candidate = f"{safe}_{copy}"
        taken.add(candidate.casefold())
        distinct.append(candidate)
    return distinct
