"""The networks, their two stages of training, and their place in the blend."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.behavior.trained import reopened, score_on, with_poses
from whenwise.behavior.method import committee
from whenwise.behavior.method.body import choose_body
from whenwise.behavior.method.examples import make_examples
from whenwise.behavior.method.fitting import fit_classifier
from whenwise.behavior.method.members import Lesson
from whenwise.behavior.method.networks import Network, masked_loss
from whenwise.behavior.method.presets import PLANS, NetworkRecipe
from whenwise.behavior.method.scenes import Layout
from whenwise.behavior.method.tracks import make_tracks
from whenwise.behavior.simulate import Lab, simulate, simulate_video
from whenwise.behavior.skeleton import mirror_order

LAB = Lab("lab", actions=("rear",), n_animals=4)
SMALL = NetworkRecipe("small", "lstm", width=16)


def lesson_of(videos):
    body = choose_body(videos)
    examples = [
        example
        for index, video in enumerate(videos)
        for example in make_examples(video, index, make_tracks(video, body), body)
    ]
    actions = tuple(sorted({action for example in examples for action in example.labels}))
    return Lesson(examples, [one.usable for one in examples], Layout(body, 1, (), actions), seed=0)


def agreement(member, example, action="rear"):
    row = member.predict(example.scene, "cpu")[member.layout.actions.index(action)]
    return np.corrcoef(row, example.labels[action])[0, 1]


@pytest.fixture(scope="module")
def fitted():
    return fit_classifier(simulate([LAB], videos_per_lab=2, seconds=150), folds=2)


def test_the_default_blend_has_three_members_that_each_learn(fitted):
    assert [member.name for member in fitted.members] == ["trees", "cnn", "lstm"]
    assert min(member.score for member in fitted.members) > 0.5
    assert sum(member.weight for member in fitted.members) == pytest.approx(1)


def test_a_reopened_blend_sees_the_same_in_a_mirror_at_another_scale(fitted):
    video = simulate_video(LAB, "new", seconds=120)
    mirrored = with_poses(video, video.raw_poses()[:, :, mirror_order(video.parts)] * [-2, 2])
    seen, again = fitted.classifier.predict(video), reopened(fitted.classifier).predict(mirrored)
    assert score_on(fitted.classifier, [video]) > 0.6
    for act, row in seen.probabilities.items():
        np.testing.assert_allclose(again.probabilities[act], row, atol=0.02)


def test_masked_frames_and_acts_have_no_say_in_the_loss():
    logits = torch.zeros(1, 2, 4, requires_grad=True)
    mask = torch.tensor([[[1.0, 1, 0, 0], [0, 0, 0, 0]]])
    loss = masked_loss(logits, torch.ones(1, 2, 4), mask)
    loss.backward()
    assert loss.item() == pytest.approx(np.log(2))
    assert torch.equal(logits.grad != 0, mask != 0)


@pytest.mark.parametrize("recipe", PLANS["best"].networks, ids=lambda recipe: recipe.name)
def test_only_arena_variants_see_the_arena(recipe):
    layout = lesson_of(simulate([LAB], videos_per_lab=1, seconds=5)).layout
    features, details = torch.randn(2, len(layout.features), 50), torch.zeros(2, 0)
    network = Network(recipe, layout).eval()
    network.start(features, details, torch.tensor([0.1]))
    moved = features.clone()
    moved[:, [name.startswith("arena.") for name in layout.features]] += 1
    assert torch.equal(network(features, details), network(moved, details)) != recipe.arena


def test_the_second_stage_gives_each_lab_its_own_meaning_of_an_act():
    own = simulate([Lab("own", actions=("rear",))], videos_per_lab=1, seconds=150)
    others = simulate([Lab("other", actions=("selfgroom",))], videos_per_lab=1, seconds=150)
    renamed = [
        replace(
            video,
            bouts=video.bouts.with_columns(video.bouts["action"].replace("selfgroom", "rear")),
            scored_acts=own[0].scored_acts,
        )
        for video in others
    ]
    lesson = lesson_of([*own, *renamed])
    tuned = committee.fit_committee(lesson, SMALL, None, "cpu")
    pooled = replace(tuned, voters=({committee.POOLED: tuned.voters[0][committee.POOLED]},))
    assert set(tuned.voters[0]) == {committee.POOLED, "own", "other"}
    gains = [agreement(tuned, one) - agreement(pooled, one) for one in lesson.examples]
    assert np.mean(gains) > 0.02


def test_a_new_network_takes_over_an_earlier_one_by_name(fitted):
    earlier = fitted.classifier.specialists[0].members["cnn"]
    video = simulate_video(LAB, "new", seconds=200)
    body = choose_body([replace(video, parts=("hip_left", "tail_base"))], earlier.layout.body)
    layout = Layout(body, 1, (), ("dig", "rear"))
    network = Network(earlier.recipe, layout)
    network.inherit(earlier.network(0))
    weights = {committee.POOLED: committee.learner.weights_to_bytes(network)}
    heir = committee.Committee(earlier.recipe, layout, (weights,))
    example = make_examples(video, 0, make_tracks(video, body), body)[0]
    assert agreement(heir, example) > 0.6


def test_a_large_study_stops_on_frames_that_it_does_not_learn_from(monkeypatch):
    monkeypatch.setattr(committee, "_STOPPING_NEEDS", 10)
    lesson = lesson_of(simulate([LAB], videos_per_lab=1, seconds=420))
    learning, stopping = committee._samplers(lesson)
    assert stopping.allowed[0].any()
    assert not (learning.allowed[0] & stopping.allowed[0]).any()
    assert agreement(committee.fit_committee(lesson, SMALL, None, "cpu"), lesson.examples[0]) > 0.6
