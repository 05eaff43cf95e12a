"""A trained model: from a video's poses to its bouts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from whenwise.behavior.body import Body, Floats, usual_place
from whenwise.behavior.dataset import SELF, Act, Video
from whenwise.behavior.decode import FOUND_SCHEMA, Decoder, decode, reverse
from whenwise.behavior.examples import has_animals
from whenwise.behavior.members import Member, Saved, load_member
from whenwise.behavior.novelty import Familiar, profile_of
from whenwise.behavior.scenes import Layout, make_scene, tracked_frames
from whenwise.behavior.tracks import Tracks, make_tracks
from whenwise.core.errors import InputError, listing

KINDS = {1: "self", 2: "pair"}
"""The name of a specialist, by the number of animals that it looks at."""


@dataclass(frozen=True, eq=False)
class Detected:
    """What a model found in one video.

    Attributes:
        bouts: In `FOUND_SCHEMA`, on the video's own frame numbers.
        probabilities: For each row of the poses; 0 where the animals are not tracked.
        missing_parts: The parts that the model was trained with and that this video lacks.
        distance: How far the poses lie from the training data, and `far` whether that is too far.
    """

    bouts: pl.DataFrame
    probabilities: dict[Act, Floats]
    missing_parts: tuple[str, ...]
    distance: float
    far: bool
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Specialist:
    """The blend and the rules for either the self acts or the pair acts."""

    layout: Layout
    members: Mapping[str, Member]
    weights: Mapping[str, float]
    decoder: Decoder

    def acts_for(self, video: Video) -> list[Act]:
        """List what may be reported: the video's own list, or else all that its lab scores."""
        rules = self.decoder.rules(video.lab)
        if video.scored_acts is None:
            targets = [(animal, SELF) for animal in video.animals]
            everyone = targets if self.layout.roles == 1 else list(permutations(video.animals, 2))
            actions = self.decoder.labs.get(video.lab, rules)
            acts = {Act(*names, action) for names in everyone for action in actions}
        else:
            acts = {Act(*act) for act in video.scored_acts if act[2] in rules}
            acts = {act for act in acts if (act.target == SELF) == (self.layout.roles == 1)}
        acts = {act for act in acts if has_animals(video, act)}
        return sorted(act for act in acts if not self._is_repeat(video, act, acts))

    def predict(self, video: Video, tracks: Tracks) -> tuple[pl.DataFrame, dict[Act, Floats]]:
        """Blend the members for each scene, and decode."""
        acts, rules = self.acts_for(video), self.decoder.rules(video.lab)
        unordered = [act for act in acts if self._names_no_actor(video, act)]
        answers, tracked = {}, {}
        for names in sorted({act[:2] for act in [*acts, *map(reverse, unordered)]}):
            scene = make_scene(video, tracks, *names)
            blend = np.zeros((len(self.layout.actions), len(scene)), dtype=np.float32)
            for name, member in self.members.items():
                blend += self.weights[name] * member.predict(scene)
            answers |= {
                Act(*names, a): row for a, row in zip(self.layout.actions, blend, strict=True)
            }
            tracked[names] = tracked_frames(scene, self.layout.body)
        raw = {act: answers[act] for act in acts}
        for act in unordered:
            both = [answers[act], answers[reverse(act)]]
            symmetric = rules[act.action].direction == "undirected"
            raw[act] = np.mean(both, axis=0) if symmetric else np.max(both, axis=0)
        return decode(video, raw, tracked, rules)

    def _names_no_actor(self, video: Video, act: Act) -> bool:
        learned = self.decoder.rules(video.lab)[act.action].direction == "undirected"
        return act.target != SELF and (learned or not video.directed)

    def _is_repeat(self, video: Video, act: Act, acts: set[Act]) -> bool:
        """Say whether an act without an actor is also listed with the earlier animal first."""
        if not self._names_no_actor(video, act) or reverse(act) not in acts:
            return False
        return video.animals.index(act.agent) > video.animals.index(act.target)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Specialists for self and pair acts, and what they remember of their training data.

    Attributes:
        skeletons: The parts that each training lab tracked.
        digests: Hashes of the scored poses, by which later training knows them again.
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

    def predict(self, video: Video) -> Detected:
        """Find the bouts of one video."""
        self._require_parts(video)
        tracks = make_tracks(video, self.body)
        tables, probabilities = [pl.DataFrame(schema=FOUND_SCHEMA)], {}
        for specialist in self.specialists:
            # A lab that scored only the other kind of act has no use for this one.
            unused = video.lab in self.labs and video.lab not in specialist.decoder.labs
            if video.scored_acts is not None or not unused:
                bouts, found = specialist.predict(video, tracks)
                tables.append(bouts)
                probabilities |= found
        bouts = pl.concat(tables).sort("start_frame", "agent_id", "target_id", "action")
        missing = self._missing_parts(video, tracks)
        distance = self.familiar.distance(profile_of(tracks, self.body))
        far = distance > self.familiar.limit
        notes = self._notes(video, missing, far, bool(probabilities))
        return Detected(bouts, probabilities, missing, distance, far, notes)

    def _require_parts(self, video: Video) -> None:
        on_axis = [
            [usual_place(p) is not None for p in parts] for parts in (video.parts, self.parts)
        ]
        if not set(video.parts) & set(self.parts) and min(map(sum, on_axis)) < 2:
            raise InputError(
                f"It tracks {listing(video.parts)}, but the model reads {listing(self.parts)}",
                "Say which part is which with --names, or train a model on this skeleton",
                video.video_id,
            )

    def _missing_parts(self, video: Video, tracks: Tracks) -> tuple[str, ...]:
        """Compare the video with its own lab's skeleton, or else with the one most like it."""
        seen = tracks.seen.any(axis=(0, 2))
        found = {part for part, shown in zip(self.parts, seen, strict=True) if shown}
        found &= set(video.parts)
        skeletons = (
            [self.skeletons[video.lab]] if video.lab in self.labs else self.skeletons.values()
        )
        return min((tuple(p for p in parts if p not in found) for parts in skeletons), key=len)

    def _notes(self, video: Video, missing: Sequence[str], far: bool, asked: bool) -> list[str]:
        unknown = sorted({act[2] for act in video.scored_acts or ()} - set(self.acts))
        notes = {
            f"It lacks {listing(missing)}, which the model was trained with.": missing,
            f"The model does not know {listing(unknown)}.": unknown,
            "None of the model's acts applies to its animals.": not asked,
            "Its poses lie far from the training data, so check its bouts; the frame rate, the "
            "camera's view or the names of the parts may differ.": far,
            "Its lab is new to the model, so the settings of all labs together are used; "
            "`train --from` adapts them.": len(self.labs) > 1 and video.lab not in self.labs,
        }
        return [note for note, applies in notes.items() if applies]

    def to_files(self) -> Saved:
        """Give the model as plain data and native files."""
        specialists, files = [], {}
        for specialist in self.specialists:
            members = {}
            for name, member in specialist.members.items():
                members[name], own = member.to_files(f"{KINDS[specialist.layout.roles]}_{name}")
                files |= own
            layout, decoder = specialist.layout.to_plain(), specialist.decoder.to_plain()
            weights = dict(specialist.weights)
            specialists.append(
                {"layout": layout, "members": members, "weights": weights, "decoder": decoder}
            )
        memory = {"skeletons": dict(self.skeletons), "digests": list(self.digests)}
        return {"specialists": specialists, "familiar": asdict(self.familiar), **memory}, files

    @classmethod
    def from_files(cls, content: Mapping[str, Any], files: Mapping[str, bytes]) -> Classifier:
        """Undo `to_files`."""
        specialists = []
        for saved in content["specialists"]:
            layout = Layout.from_plain(saved["layout"])
            members = {n: load_member(one, files, layout) for n, one in saved["members"].items()}
            decoder = Decoder.from_plain(saved["decoder"])
            specialists.append(Specialist(layout, members, saved["weights"], decoder))
        familiar = Familiar(**content["familiar"])
        return cls(specialists, familiar, content["skeletons"], content["digests"])
