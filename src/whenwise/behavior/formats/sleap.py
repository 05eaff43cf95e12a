"""SLEAP's analysis HDF5 export, and its `.slp` files through sleap-io."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from whenwise.behavior.formats.hdf import as_text, read_array, read_texts
from whenwise.behavior.formats.points import Points, blank_values, check_size, every_point
from whenwise.core.errors import InputError, counted

PROJECT_TABLES = ("frames", "instances", "points", "pred_points")

_WANTED_AXES = ("frame", "track", "node", "xy")
_MATLAB_AXES = ("track", "xy", "node", "frame")
_UNTRANSPOSED_AXES = ("frame", "node", "xy", "track")


def is_analysis(file: h5py.File) -> bool:
    """Tell an analysis file from DeepLabCut's, whose `tracks` is a group."""
    return isinstance(file.get("tracks"), h5py.Dataset) and "node_names" in file


def read_analysis(file: h5py.File) -> Points:
    """Read an analysis file in any of its axis orders, with or without point scores."""
    axes = _stored_axes(file)
    size = dict(zip(axes, file["tracks"].shape, strict=True))
    values = blank_values(size["frame"], size["track"] * size["node"])
    by_track = values.reshape(size["frame"], size["track"], size["node"], 3)
    by_track[..., :2] = read_array(file["tracks"]).transpose([axes.index(a) for a in _WANTED_AXES])
    if "point_scores" in file:
        axes = tuple(axis for axis in axes if axis != "xy")
        scores = read_array(file["point_scores"])
        by_track[..., 2] = scores.transpose([axes.index(axis) for axis in _WANTED_AXES[:3]])
    tracks = read_texts(file["track_names"]) if "track_names" in file else []
    parts = read_texts(file["node_names"])
    if len(parts) != size["node"] or max(len(tracks), 1) != size["track"]:
        raise InputError("Its names do not fit its tracks", "Export the analysis file again")
    media = read_texts(file["video_path"])[0] if "video_path" in file else None
    return Points(every_point(tracks or [""], parts), values, media=media)


def _stored_axes(file: h5py.File) -> tuple[str, ...]:
    if "dims" in file["tracks"].attrs:
        return tuple(json.loads(as_text(file["tracks"].attrs["dims"])))
    return _MATLAB_AXES if file.attrs.get("transpose", True) else _UNTRANSPOSED_AXES


def read_project(path: Path) -> Points:
    """Read the predictions for one video. Corrections by hand replace the predicted points."""
    try:
        import sleap_io
    except ImportError as error:
        raise InputError(
            "Reading .slp files needs sleap-io",
            "Run `pip install sleap-io`, or export an analysis HDF5 file from SLEAP",
        ) from error
    labels = sleap_io.load_slp(path, open_videos=False)
    frames = [frame for frame in labels.labeled_frames if frame.instances]
    check_size(len(frames), 1)
    if len({id(frame.video) for frame in frames}) > 1:
        raise InputError(
            "The file holds poses of several videos", "Export one analysis HDF5 file for each"
        )
    tracks, parts = _track_names(frames), frames[0].instances[0].skeleton.node_names
    values = blank_values(max(int(f.frame_idx) for f in frames) + 1, len(tracks) * len(parts))
    untracked = _place_instances(frames, tracks, values.reshape(len(values), len(tracks), -1, 3))
    notes = (f"{counted(untracked, 'instance')} without a track left out.",) if untracked else ()
    media = frames[0].video.filename
    named = media if isinstance(media, str) else None  # a list stands for a folder of images
    return Points(every_point(tracks, parts), values, media=named, notes=notes)


def _track_names(frames: list[Any]) -> list[str]:
    names = {one.track.name for frame in frames for one in frame.instances if one.track}
    if names:
        return sorted(names)
    if any(len(frame.user_instances or frame.predicted_instances) > 1 for frame in frames):
        raise InputError(
            "It shows several animals but has no tracks that say which is which",
            "Run SLEAP's tracker on it",
        )
    return [""]


def _place_instances(frames: list[Any], tracks: list[str], values: Any) -> int:
    """Fill [frames, tracks, parts, 3], and count the instances that belong to no track."""
    index = {name: position for position, name in enumerate(tracks)}
    untracked = 0
    for frame in frames:
        predicted = frame.predicted_instances
        for order, instance in enumerate([*predicted, *frame.user_instances]):
            track = index.get(instance.track.name if instance.track else "")
            if track is None:
                untracked += 1
                continue
            slot = values[frame.frame_idx, track]
            slot[:, :2] = instance.numpy()
            slot[:, 2] = instance.points["score"] if order < len(predicted) else np.nan
    return untracked
