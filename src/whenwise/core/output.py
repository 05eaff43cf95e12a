"""Publish a command's files: all or none, and never over anything that is not ours."""

import json
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from whenwise.core.errors import InputError, Interruption, listing
from whenwise.core.files import RECORD_NAME, PathLike, read_record

WORK_NAME = ".whenwise-work"
# Written last and removed first, so a folder that has one is complete.
_FINAL_NAMES = ("manifest.json", "report.html")


class Output:
    """An output folder. Files are written to `staging`, and appear only on `commit`."""

    def __init__(self, folder: PathLike, overwrite: bool, inputs: Collection[Path] = ()) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.work = self.folder / WORK_NAME
        self.staging = self.work / "staging"
        self._inputs = {path.resolve() for path in inputs}
        self._existed = self.folder.exists()
        self._resumed = self.work.exists()
        if self._existed and not self.folder.is_dir():
            raise InputError("--out is a file", "Name a folder", folder)
        self._earlier, complete = read_record(self.folder)
        if complete and self._earlier and not overwrite:
            raise InputError(
                "This folder already holds results",
                "Choose another --out, or add --overwrite to replace them",
                folder,
            )
        self._refuse_touching_inputs(self._earlier)

    def __enter__(self) -> "Output":
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir(parents=True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Leave nothing half-written. Finished work stays for the next try, unless it is futile."""
        futile = error is None or (
            isinstance(error, InputError) and not isinstance(error, Interruption)
        )
        shutil.rmtree(self.work if futile and not self._resumed else self.staging, True)
        _remove_if_empty(self.work)
        if not self._existed:
            _remove_if_empty(self.folder)

    def refuse_foreign(self, names: Collection[str], late: bool = False) -> None:
        """Stop if any of `names` is taken by a file that whenwise did not write."""
        taken = [name for name in names if name not in self._earlier and self._blocked(name)]
        if taken:
            raise (Interruption if late else InputError)(
                f"This folder holds {listing(taken)}, which whenwise did not write",
                "Move that away or choose another --out",
                self.folder,
            )

    def commit(self) -> None:
        """Replace the earlier results, if any, with the staged files."""
        staged = [path for path in self.staging.rglob("*") if path.is_file()]
        names = sorted((path.relative_to(self.staging).as_posix() for path in staged), key=_order)
        self.refuse_foreign(names, late=True)
        # Should the moves be cut short, this record lets the same command clear up and go on.
        self._write_record(sorted({*self._earlier, *names}), complete=False)
        for name in sorted(self._earlier, key=_order, reverse=True):
            self._remove(name)
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.folder / name)
        self._write_record(names, complete=True)
        shutil.rmtree(self.work, ignore_errors=True)

    def _blocked(self, name: str) -> bool:
        path = self.folder / name
        between = [self.folder / parent for parent in Path(name).parents[:-1]]
        return os.path.lexists(path) or any(p.is_file() or p.is_symlink() for p in between)

    def _refuse_touching_inputs(self, names: Collection[str]) -> None:
        for name in names:
            path = (self.folder / name).resolve()
            inside = self._inputs.intersection([path, *path.parents])
            if inside - set(self.folder.resolve().parents):
                raise InputError(
                    f"Writing here would replace {name}, which is an input of this command",
                    "Choose another --out",
                    self.folder,
                )

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            _remove_if_empty(self.folder / parent)

    def _write_record(self, names: list[str], complete: bool) -> None:
        draft = self.work / RECORD_NAME
        draft.write_text(json.dumps({"complete": complete, "files": names}), encoding="utf-8")
        draft.replace(self.folder / RECORD_NAME)


def publish(folder: PathLike, write: Callable[[Path], object], overwrite: bool = False) -> Path:
    """Fill `folder` with what `write` puts in the empty folder that it is handed."""
    with Output(folder, overwrite) as output:
        write(output.staging)
        output.commit()
    return output.folder


def _order(name: str) -> tuple[int, str]:
    base = name.rpartition("/")[2]
    return (_FINAL_NAMES.index(base) if base in _FINAL_NAMES else -1), name


def _remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
