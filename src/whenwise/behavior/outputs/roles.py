"""Who was watched. A lab that scores only its resident gets no bouts for its intruder.

A model is never taught, and never tested on, what an unwatched animal does. Tracks that are merely
numbered may be either animal in the next video, so only a name such as `intruder` marks a role.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from whenwise.behavior.dataset import Video
from whenwise.behavior.method.classifier import Classifier
from whenwise.behavior.reading.names import name_key
from whenwise.core.errors import listing


def passive_roles(videos: Sequence[Video]) -> list[str]:
    """List each named animal that was present, but never watched, when an action was scored."""
    present, watched = set(), set()
    for video in videos:
        for agent, target, action in video.scored_acts or ():
            named = (name for name in video.animals if not any(map(str.isdecimal, name)))
            present |= {_role(name, action) for name in named}
            watched |= {_role(name, action) for name in (agent, target)[: 1 + (not video.directed)]}
    return sorted(present - watched)


def without_passive(
    video: Video, classifier: Classifier, passive: Collection[str]
) -> tuple[Video, list[str]]:
    """Limit a video that lists no agents to those that were watched in training, with a note."""
    if not video.directed or (video.scored_acts is not None and video.agents_listed):
        return video, []
    known = video.lab in classifier.labs
    acts = {act for one in classifier.specialists for act in one.acts_for(video, known)}
    left_out = {act for act in acts if _role(act.agent, act.action) in passive}
    if not left_out:
        return video, []
    agents, actions = (listing(sorted({act[place] for act in left_out})) for place in (0, 2))
    note = (
        f"Nobody scored {actions} by {agents} in training, so it is not looked for. "
        "To ask for it, write agent,target,action in the behaviors_labeled column of --metadata."
    )
    return replace(video, scored_acts=frozenset(video.scored_acts or acts) - left_out), [note]


def _role(animal: str, action: str) -> str:
    """Hash the pair, since a model folder holds no animal's name."""
    return hashlib.sha256(f"{name_key(animal)},{action}".encode()).hexdigest()[:16]
