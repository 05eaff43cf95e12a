"""Find the pose files and label files among the paths that a user gives."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from whenwise.behavior.formats import mabe
from whenwise.behavior.formats.dispatch import LABEL_SUFFIXES, POSE_SUFFIXES, content_of
from whenwise.behavior.reading.journal import Journal
from whenwise.behavior.reading.matching import video_name, without_extensions
from whenwise.behavior.reading.metadata import Facts, read_metadata
from whenwise.core.errors import Failure, InputError, counted, listing
from whenwise.core.files import Inputs, as_paths, list_files
from whenwise.core.options import Notation

_TABLES = (".csv", ".tsv", ".txt", ".parquet")
_BY_PRODUCT = re.compile(
    r"^(CollectedData_|machinelabels)"  # DeepLabCut's training frames
    r"|(shuffle.*_skeleton|_pixel_error|_temporal_norm|_pca_\w+view_error)\.(csv|h5)$"
)
_QUICKEST_FIRST = (".parquet", ".h5", ".hdf5", ".nwb", ".csv", ".gz", ".slp")


@dataclass(frozen=True)
class PoseFile:
    """A pose file, with the facts and the annotation file that a MABe layout has for it."""

    path: Path
    video_id: str
    facts: Facts = field(default_factory=Facts)
    annotation: Path | None = None


@dataclass
class Search:
    """Looks through a command's paths, and gathers what it could not use and what it left out."""

    notation: Notation
    side_tables: frozenset[Path]
    journal: Journal
    used: set[Path] = field(default_factory=set)
    passed_over: list[Path] = field(default_factory=list)
    _tables: dict[Path, dict[str, Facts]] = field(default_factory=dict)

    def pose_files(self, inputs: Inputs, split: str) -> list[PoseFile]:
        """List one file for each video. Of a MABe folder with both splits, take `split`."""
        found: dict[Path, PoseFile] = {}
        for path in as_paths(inputs):
            if layouts := mabe.layouts_at(path):
                files = self._listed_videos(self._choose(layouts, split))
            else:
                files = [self._pose_file(file) for file in self._pose_paths(path)]
            found |= {file.path.resolve(): file for file in files}
        return _with_distinct_ids(self._one_per_video(list(found.values())))

    def label_files(self, labels: Inputs) -> tuple[list[Path], dict[str, Facts]]:
        """List the label files, with the facts on their videos where they are in a MABe layout."""
        files: list[Path] = []
        for path in as_paths(labels):
            if layouts := mabe.layouts_at(path):
                files += self._annotations(layouts, path)
            else:
                files += self._files(path, LABEL_SUFFIXES, ("poses", "other"))
        if not files:
            raise InputError("It holds no label file", "Check the path given to --labels", labels)
        layouts_by_file = {file: mabe.layout_around(file) for file in files}
        return list(layouts_by_file), {
            file.stem: self._facts(layout, file)
            for file, layout in layouts_by_file.items()
            if layout
        }

    def _choose(self, layouts: list[mabe.Layout], split: str) -> mabe.Layout:
        chosen = next((layout for layout in layouts if layout.split == split), layouts[0])
        if split == "test" and len(layouts) > 1:
            self.journal.notes.append(
                f"The folder has both splits, and {chosen.table.name} is used. "
                "For the other, give its table as the input."
            )
        return chosen

    def _table(self, layout: mabe.Layout) -> dict[str, Facts]:
        if layout.table not in self._tables:
            exists = layout.table.exists()
            self._tables[layout.table] = (
                read_metadata(layout.table, self.notation)[0] if exists else {}
            )
        return self._tables[layout.table]

    def _facts(self, layout: mabe.Layout, file: Path) -> Facts:
        in_lab_folder = file.parent.parent.parent == layout.root
        by_folder = Facts(lab=file.parent.name if in_lab_folder else None)
        return by_folder.updated(self._table(layout).get(file.stem, Facts()))

    def _listed_videos(self, layout: mabe.Layout) -> list[PoseFile]:
        listed, files = self._table(layout), layout.files("tracking")
        stems = {file.stem for file in files}
        for video_id, facts in listed.items():
            if video_id not in stems:
                expected = layout.folder("tracking") / (facts.lab or "") / f"{video_id}.parquet"
                reason = f"{layout.table.name} lists this video, but it has no tracking file."
                self.journal.failures.append(
                    Failure(str(expected), f"{reason} Add it, or delete the row.")
                )
        if listed and (unlisted := stems - listed.keys()):
            self.journal.notes.append(
                f"Not listed in {layout.table.name}, and left out: "
                f"{counted(len(unlisted), 'tracking file')}."
            )
        order = {video_id: position for position, video_id in enumerate(listed)}
        files = sorted(files, key=lambda file: order.get(file.stem, 0))
        return [
            self._in_layout(layout, file) for file in files if not listed or file.stem in listed
        ]

    def _in_layout(self, layout: mabe.Layout, file: Path) -> PoseFile:
        annotation = layout.folder("annotation") / file.relative_to(layout.folder("tracking"))
        facts = self._facts(layout, file)
        self.used |= {layout.table.resolve(), annotation.resolve()}
        return PoseFile(file, file.stem, facts, annotation if annotation.exists() else None)

    def _annotations(self, layouts: list[mabe.Layout], path: Path) -> list[Path]:
        return [
            file
            for layout in layouts
            for file in layout.files("annotation")
            if path.is_dir() or file.stem in self._table(layout)
        ]

    def _pose_paths(self, path: Path) -> list[Path]:
        poses = self._files(path, POSE_SUFFIXES, ("labels", "other"))
        if not poses:
            raise InputError(
                f"The folder holds no poses, only {listing(self._unused_files())}",
                "Give the folder with the tracker's output",
                path,
            )
        return poses

    def _files(self, path: Path, suffixes: Sequence[str], unwanted: Sequence[str]) -> list[Path]:
        """List a folder without its tables of other kinds. A file that is named is always taken."""
        wanted = []
        for file in list_files(path, suffixes):
            if path.is_dir() and (file.resolve() in self.side_tables or _content(file) in unwanted):
                self.passed_over.append(file)
            else:
                wanted.append(file)
        self.used.update(file.resolve() for file in wanted)
        return wanted

    def note_unused(self) -> None:
        """Name the files that were passed over and never found a use."""
        if unused := self._unused_files():
            self.journal.notes.append(
                f"Not used: {listing(unused, most=4)}. Labels go in --labels, "
                "and a table of videos in --metadata."
            )

    def _unused_files(self) -> list[str]:
        used = self.used | self.side_tables
        unused = (file for file in self.passed_over if file.resolve() not in used)
        return list(dict.fromkeys(file.name for file in unused))

    def _pose_file(self, path: Path) -> PoseFile:
        layout = mabe.layout_around(path)
        if layout and path.is_relative_to(layout.folder("tracking")) and path.suffix == ".parquet":
            return self._in_layout(layout, path)
        return PoseFile(path, video_name(path.name))

    def _one_per_video(self, files: list[PoseFile]) -> list[PoseFile]:
        """Trackers leave several copies of one result: HDF5 and CSV, raw and filtered."""
        copies: dict[tuple[Path, str], list[PoseFile]] = defaultdict(list)
        for file in files:
            copies[file.path.parent, file.video_id].append(file)
        chosen, doubled = [], []
        for group in copies.values():
            best = min(group, key=_preference)
            if len({_tracking_run(file) for file in group} - {best.video_id}) > 1:
                reason = (
                    f"{best.video_id} was tracked more than once, in "
                    f"{listing(file.path.name for file in group)}. Give only the file to use."
                )
                self.journal.failures.append(Failure(str(best.path), reason))
            else:
                chosen.append(best)
                doubled += [best.path.name] * (len(group) > 1)
        if doubled:
            self.journal.notes.append(
                f"Of several pose files for one video, these are used: {listing(doubled, most=3)}."
            )
        return chosen


def _content(file: Path) -> str:
    if _BY_PRODUCT.search(file.name):
        return "other"
    try:
        return content_of(file) if file.suffix.lower() in _TABLES else ""
    except OSError:  # it is reported when it is read
        return ""


def _preference(file: PoseFile) -> tuple[bool, int]:
    suffix = file.path.suffix.lower()
    rank = _QUICKEST_FIRST.index(suffix) if suffix in _QUICKEST_FIRST else len(_QUICKEST_FIRST)
    return "_filtered" not in file.path.name, rank


def _tracking_run(file: PoseFile) -> str:
    return without_extensions(file.path.name).removesuffix("_filtered")


def _with_distinct_ids(files: Sequence[PoseFile]) -> list[PoseFile]:
    """Videos of one name in different folders take on their folders' names until they differ."""
    distinct = list(files)
    for depth in range(max((len(file.path.parents) for file in files), default=0)):
        uses = Counter(file.video_id for file in distinct)
        distinct = [
            replace(file, video_id=f"{file.path.parents[depth].name}_{file.video_id}")
            if uses[file.video_id] > 1 and depth < len(file.path.parents)
            else file
            for file in distinct
        ]
    return distinct
