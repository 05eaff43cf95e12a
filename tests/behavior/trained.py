"""Helpers for the tests that train a classifier."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

from whenwise.behavior.dataset import HeldPoses
from whenwise.behavior.method.classifier import Classifier
from whenwise.behavior.metrics import competition_score


def bouts_in(classifier, videos):
    tables = [classifier.predict(v).bouts.with_columns(video_id=pl.lit(v.video_id)) for v in videos]
    return pl.concat(tables)


def score_on(classifier, videos):
    return competition_score(videos, bouts_in(classifier, videos))


def with_poses(video, poses, **changes):
    source = HeldPoses(poses.astype(np.float32))
    return replace(video, source=source, n_frames=len(poses), **changes)


def reopened(classifier):
    content, files = classifier.to_files()
    return Classifier.from_files(json.loads(json.dumps(content)), files)
