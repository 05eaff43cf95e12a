"""A trained model: from a video's poses to its bouts."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from whenwise.behavior.dataset import Act, HeldPoses, Video
from whenwise.behavior.method.body import Body, Floats, usual_place
from whenwise.behavior.method.decode import in_order
from whenwise.behavior.method.members import Saved
from whenwise.behavior.method.novelty import Familiar, profile_of
from whenwise.behavior.method.presets import TREES
from whenwise.behavior.method.scenes import Flags
from whenwise.behavior.method.specialist import Specialist
from whenwise.behavior.method.tracks import Tracks, make_tracks
from whenwise.core.errors import InputError, listing

_DIGEST_FRAMES = 1000


@dataclass(frozen=True, eq=False)
class Detected:
    """What a model found in one video. Arrays have a value for each row of the poses.

    Attributes:
        bouts: In `FOUND_SCHEMA`, on the video's own frame numbers.
        probabilities: For each act that was looked for; 0 where its animals are not `tracked`.
        tracked: By agent and target.
        directed: False when none of its pair acts names an actor.
        missing_parts: The parts that the model was trained with and that this video lacks.
        distance: How far the poses lie from the training data; `far` says if that is too far.
        trained_on: Whether these very poses were among the scored ones in training.
    """

    bouts: pl.DataFrame
    probabilities: dict[Act, Floats]
    tracked: dict[tuple[str, str], Flags]
    thresholds: dict[str, float]
    directed: bool
    missing_parts: tuple[str, ...]
    distance: float
    far: bool
    trained_on: bool
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Specialists for self and pair acts, and what they remember of their training data.

    Attributes:
        skeletons: The parts that each training lab tracked.
        digests: The `digest` of each scored video.
    """

    specialists: Sequence[Specialist]
    familiar: Familiar
    skeletons: Mapping[str, Sequence[str]]
    digests: Sequence[str]

    @property
    def body(self) -> Body:
        """The parts that the specialists read, and their places."""
        return self.specialists[0].layout.body

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts that the model reads."""
        return self.body.parts

    @property
    def acts(self) -> tuple[str, ...]:
        """The actions that the model knows."""
        return tuple(sorted({act for one in self.specialists for act in one.layout.actions}))

    @property
    def labs(self) -> tuple[str, ...]:
        """The labs that the model was trained on."""
        return tuple(self.skeletons)

    @property
    def has_networks(self) -> bool:
        """Whether predicting needs PyTorch."""
        return any(name != TREES for one in self.specialists for name in one.members)

    def predict(self, video: Video, device: str = "cpu") -> Detected:
        """Find the bouts of one video."""
        self._require_parts(video)
        video = replace(video, source=HeldPoses(video.raw_poses()))
        tracks = make_tracks(video, self.body)
        asked = {one: one.acts_for(video, video.lab in self.labs) for one in self.specialists}
        found = [one.predict(video, tracks, acts, device) for one, acts in asked.items()]
        pair_acts = [(one, act) for one in asked if one.layout.roles == 2 for act in asked[one]]
        rules = [one.decoder.rules(video.lab) for one in self.specialists]
        missing = self._missing_parts(video, tracks)
        distance = self.familiar.distance(profile_of(tracks, self.body))
        far = distance > self.familiar.limit
        return Detected(
            bouts=in_order([each.bouts for each in found]),
            probabilities={act: row for each in found for act, row in each.probabilities.items()},
            tracked={names: row for each in found for names, row in each.tracked.items()},
            thresholds={action: rule.threshold for own in rules for action, rule in own.items()},
            directed=not pair_acts or not all(one.names_no_actor(video, a) for one, a in pair_acts),
            missing_parts=missing,
            distance=distance,
            far=far,
            trained_on=digest(video) in self.digests,
            notes=self._notes(video, missing, far, any(asked.values())),
        )

    def _require_parts(self, video: Video) -> None:
        """Refuse a skeleton that shares neither a part nor a body axis with the model's."""
        skeletons = (video.parts, self.parts)
        on_axis = min(sum(usual_place(part) is not None for part in parts) for parts in skeletons)
        if on_axis < 2 and not set(video.parts) & set(self.parts):
            raise InputError(
                f"It tracks {listing(video.parts)}, but the model reads {listing(self.parts)}",
                "Say which part is which with --names, or train a model on this skeleton",
            )

    def _missing_parts(self, video: Video, tracks: Tracks) -> tuple[str, ...]:
        """Compare the video with its own lab's skeleton, or else with the one most like it."""
        seen = zip(self.parts, map(np.any, tracks.seen.swapaxes(0, 1)), strict=True)
        found = {part for part, shown in seen if shown and part in video.parts}
        labs = [video.lab] if video.lab in self.labs else self.labs
        return min(
            (tuple(p for p in self.skeletons[lab] if p not in found) for lab in labs), key=len
        )

    def _notes(self, video: Video, missing: Sequence[str], far: bool, asked: bool) -> list[str]:
        unknown = sorted({act[2] for act in video.scored_acts or ()} - set(self.acts))
        notes = {
            f"Not tracked, though the model was trained with them: {listing(missing)}.": missing,
            f"The model does not know {listing(unknown)}.": unknown,
            "None of the model's acts applies to the animals.": not asked,
            "The poses lie far from the training data, so check the bouts; the frame rate, the "
            "camera's view or the names of the parts may differ.": far,
            "The lab is new to the model, so the settings of all labs together are used; "
            "`train --from` adapts them.": len(self.labs) > 1 and video.lab not in self.labs,
        }
        return [note for note, applies in notes.items() if applies]

    def to_files(self) -> Saved:
        """Give the model as plain data and native files."""
        saved = [specialist.to_files() for specialist in self.specialists]
        content = {
            "specialists": [plain for plain, _ in saved],
            "familiar": asdict(self.familiar),
            "skeletons": dict(self.skeletons),
            "digests": list(self.digests),
        }
        return content, {name: data for _, files in saved for name, data in files.items()}

    @classmethod
    def from_files(cls, content: Mapping[str, Any], files: Mapping[str, bytes]) -> Classifier:
        """Undo `to_files`."""
        specialists = [Specialist.from_files(saved, files) for saved in content["specialists"]]
        familiar = Familiar(**content["familiar"])
        return cls(specialists, familiar, content["skeletons"], content["digests"])


def digest(video: Video) -> str:
    """Hash how many coordinates rise from frame to frame: no name, unit or order changes that."""
    sample = video.raw_poses()[:: max(video.n_frames // _DIGEST_FRAMES, 1)]
    rising = (np.diff(sample, axis=0) > 0).sum(axis=(1, 2, 3), dtype="<i4")
    return hashlib.sha256(rising.tobytes()).hexdigest()[:16]
