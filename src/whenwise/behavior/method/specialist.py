"""The part of a model that finds either the self acts or the pair acts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from whenwise.behavior.dataset import SELF, Act, Video
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.decode import Decoded, Decoder, decode, reverse
from whenwise.behavior.method.examples import has_animals
from whenwise.behavior.method.members import Member, Saved, load_member
from whenwise.behavior.method.scenes import Layout, Scene, make_scene, tracked_frames
from whenwise.behavior.method.tracks import Tracks


@dataclass(frozen=True, eq=False)
class Specialist:
    """Members by name, their weights in the blend, and the rules that turn it into bouts."""

    layout: Layout
    members: Mapping[str, Member]
    weights: Mapping[str, float]
    decoder: Decoder

    def acts_for(self, video: Video, lab_is_known: bool) -> list[Act]:
        """List what may be reported: the video's own list, or else what its lab scores."""
        alone = self.layout.roles == 1
        if video.scored_acts is None:
            pairs = [(animal, SELF) for animal in video.animals]
            everyone = pairs if alone else list(permutations(video.animals, 2))
            actions = self.decoder.labs.get(video.lab, {}) if lab_is_known else self.decoder.pooled
            acts = {Act(*names, action) for names in everyone for action in actions}
        else:
            listed = (Act(*act) for act in video.scored_acts if act[2] in self.layout.actions)
            acts = {act for act in listed if (act.target == SELF) == alone}
        acts = {act for act in acts if has_animals(video, act)}
        return sorted(act for act in acts if not self._is_repeat(video, act, acts))

    def names_no_actor(self, video: Video, act: Act) -> bool:
        """Say whether a pair act is reported once, with no regard to who does it."""
        return act.target != SELF and (self._learned_undirected(video, act) or not video.directed)

    def predict(self, video: Video, tracks: Tracks, acts: list[Act], device: str) -> Decoded:
        """Blend the members for each scene, and decode."""
        unordered = [act for act in acts if self.names_no_actor(video, act)]
        answers: dict[Act, Floats] = {}
        tracked = {}
        for names in sorted({act[:2] for act in [*acts, *map(reverse, unordered)]}):
            scene = make_scene(video, tracks, *names)
            rows = zip(self.layout.actions, self._blend(scene, device), strict=True)
            answers |= {Act(*names, action): row for action, row in rows}
            tracked[names] = tracked_frames(scene, self.layout.body)
        raw = {act: answers[act] for act in acts}
        for act in unordered:
            # An act that was learned with an actor shows in only one of the two orders.
            join = np.mean if self._learned_undirected(video, act) else np.max
            raw[act] = join([answers[act], answers[reverse(act)]], axis=0)
        return decode(video, raw, tracked, self.decoder.rules(video.lab))

    def _blend(self, scene: Scene, device: str) -> Floats:
        blend = np.zeros((len(self.layout.actions), len(scene)), dtype=np.float32)
        for name, member in self.members.items():
            blend += self.weights[name] * member.predict(scene, device)
        return blend

    def _learned_undirected(self, video: Video, act: Act) -> bool:
        return self.decoder.rules(video.lab)[act.action].direction == "undirected"

    def _is_repeat(self, video: Video, act: Act, acts: set[Act]) -> bool:
        """Say whether an act without an actor is also listed with the earlier animal first."""
        if not self.names_no_actor(video, act) or reverse(act) not in acts:
            return False
        return video.animals.index(act.agent) > video.animals.index(act.target)

    def to_files(self) -> Saved:
        """Give the specialist as plain data and native files."""
        kind = "self" if self.layout.roles == 1 else "pair"
        saved = {name: member.to_files(f"{kind}_{name}") for name, member in self.members.items()}
        content = {
            "layout": self.layout.to_plain(),
            "members": {name: plain for name, (plain, _) in saved.items()},
            "weights": dict(self.weights),
            "decoder": self.decoder.to_plain(),
        }
        return content, {name: data for _, files in saved.values() for name, data in files.items()}

    @classmethod
    def from_files(cls, content: Mapping[str, Any], files: Mapping[str, bytes]) -> Specialist:
        """Undo `to_files`."""
        layout = Layout.from_plain(content["layout"])
        members = {
            name: load_member(one, files, layout) for name, one in content["members"].items()
        }
        return cls(layout, members, content["weights"], Decoder.from_plain(content["decoder"]))
