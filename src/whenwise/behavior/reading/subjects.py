"""Work out who does each bout, and to whom, from the words in a label file."""

from __future__ import annotations

import re
import string
from dataclasses import dataclass

from whenwise.behavior.dataset import SELF
from whenwise.behavior.formats.mabe import animal_name
from whenwise.behavior.formats.scoring import Mark
from whenwise.behavior.reading.names import IGNORE, Names, how_to_map, name_key
from whenwise.core.errors import InputError, listing

NOBODY = ""
"""The agent and target of a bout between two animals, when the labels name no actor."""

OTHER = "other"

_DONE_ALONE = re.compile(
    r"self.*|(auto)?groom(ing)?|((un)?supported|wall)?rear(ing|s)?|(dig|run)(ging|ning)?"
    r"|(walk|rest|sleep|eat|drink|feed|climb|jump|stand|scratch)(ing)?"
    r"|freez(e|ing)|immobil(e|ity)|locomotion"
)


@dataclass(frozen=True)
class Cast:
    """The animals of one video, and the user's word on what the labels call them.

    Attributes:
        absent: Animals that were scored but have no track; they are ignored.
    """

    animals: tuple[str, ...]
    names: Names
    absent: tuple[str, ...] = ()

    def find(self, subject: str) -> str | None:
        """Give the animal that a name means, SELF, IGNORE, or None."""
        meant = self.names.look_up("subject", subject) or self.names.look_up("track", subject)
        if meant == IGNORE:
            return IGNORE
        name = meant or subject
        if name in self.animals:
            return name
        if animal_name(name) in self.absent:
            return IGNORE
        keys = (name_key(name), name_key(animal_name(name)))
        found = [animal for animal in (*self.animals, SELF) if name_key(animal) in keys]
        return found[0] if len(found) == 1 else None

    def could_be_only_animal(self, subject: str) -> bool:
        """Whether the one track, merely numbered, may be a subject: `rat` may be `track_0`.

        It is not so for `mouse2` and `mouse1`, nor for a track with a name of its own.
        """
        track = self.animals[0]
        stems = [name_key(name).rstrip(string.digits) for name in (track, animal_name(subject))]
        same_series = stems[0] == stems[1] and subject[-1].isdecimal()
        return len(self.animals) == 1 and track[-1].isdecimal() and not same_series

    def require(self, subject: str) -> str:
        """Like `find`, for a name that has to mean something."""
        found = self.find(subject)
        if found is None:
            raise InputError(
                f"The labels name {subject}, but the tracks are {listing(self.animals)}",
                f"Say which it is: {how_to_map('subject', subject, 'TRACK')}",
            )
        return found

    def action(self, mark: Mark) -> str:
        """Name a bout's act. Modifiers split an act only where the mapping says so."""
        spellings = [*(f"{mark.action}:{modifier}" for modifier in mark.modifiers), mark.action]
        meanings = (self.names.look_up("act", spelling) for spelling in spellings)
        return next(filter(None, meanings), mark.action)

    def unused_modifiers(self, mark: Mark) -> list[str]:
        """List the modifiers that name neither an animal nor an act of their own."""
        spelt = {f"{mark.action}:{modifier}": modifier for modifier in mark.modifiers}
        return [
            spelling
            for spelling, modifier in spelt.items()
            if not self.find(modifier) and not self.names.look_up("act", spelling)
        ]

    def stated_target(self, mark: Mark) -> str | None:
        """The target that a bout names in its own column or in a modifier."""
        if mark.target:
            return SELF if mark.target == mark.subject else self.require(mark.target)
        return next(filter(None, map(self.find, mark.modifiers)), None)

    def implied_target(self, agent: str, action: str) -> tuple[str, str | None]:
        """Choose a target where the labels name none, with a note if it is a guess."""
        others = [animal for animal in self.animals if animal != agent]
        meant = self.names.look_up("target", action)
        if meant and name_key(meant) == OTHER:
            if len(others) != 1:
                raise InputError(
                    f"{action} is aimed at the other animal, but there are {len(others)} others",
                    "Name the target in the labels, as a modifier or in a target column",
                )
            return others[0], None
        if meant or not others:
            return (self.require(meant) if meant else SELF), None
        if len(others) == 1 and not _DONE_ALONE.fullmatch(name_key(action)):
            return others[0], (
                f"{action} names no target, and is taken as aimed at the other animal. "
                f"If it is done alone, {how_to_map('target', action, SELF)}."
            )
        remedy = how_to_map("target", action, OTHER if len(others) == 1 else "TRACK")
        return SELF, f"{action} names no target, and is taken as done alone. If not, {remedy}."

    def roles(self, mark: Mark, action: str) -> tuple[str, str, str | None]:
        """Give a bout's agent and target, with a note if the target is a guess."""
        target, note = self.stated_target(mark), None
        agent = self.require(mark.subject) if mark.subject else self._unnamed_agent(action, target)
        if agent == SELF:
            raise InputError(f"A bout of {action} has {SELF} as its agent", "Name the animal")
        if agent in (NOBODY, IGNORE):
            return agent, agent, None
        if target is None:
            target, note = self.implied_target(agent, action)
        return agent, SELF if target == agent else target, note

    def _unnamed_agent(self, action: str, target: str | None) -> str:
        meant = self.names.look_up("subject", "No focal subject")
        candidates = [animal for animal in self.animals if animal != target] or self.animals
        if meant or len(candidates) == 1:
            return self.require("No focal subject") if meant else candidates[0]
        if len(self.animals) > 2:
            raise InputError(
                f"A bout of {action} names no subject, and there are {len(self.animals)} animals",
                f"Name the subject in the labels, or "
                f"{how_to_map('subject', 'No focal subject', 'TRACK')}",
            )
        return NOBODY
