"""NWB files with the ndx-pose extension, read as the HDF5 files that they are."""

from __future__ import annotations

import re

import h5py
import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.formats.hdf import as_text, read_array, read_texts
from whenwise.behavior.formats.points import Point, Points, blank_values, check_size
from whenwise.core.errors import InputError

_UNNAMED = ("PoseEstimation", "untracked")


def read_nwb(file: h5py.File) -> Points:
    """Read every pose series. Each PoseEstimation container is one animal."""
    containers = _pose_containers(file)
    series = {
        Point(_animal_name(container), name): member
        for container in containers
        for name, member in container.items()
        if _kind(member) == "PoseEstimationSeries"
    }
    check_size(max((len(one["data"]) for one in series.values()), default=0), len(series))
    times = [_timestamps(one) for one in series.values()]
    clock = np.unique(np.concatenate(times))
    frames, fps = _frames(clock)
    values = blank_values(int(frames[-1]) + 1, len(series))
    for column, (one, stamps) in enumerate(zip(series.values(), times, strict=True)):
        rows = frames[np.searchsorted(clock, stamps)]
        values[rows, column, :2] = read_array(one["data"])[:, :2]
        if "confidence" in one:
            values[rows, column, 2] = read_array(one["confidence"])
    late = f"Its first timestamp, {clock[0]:g} s, is taken as frame 0 and as the labels' time 0."
    notes = (late,) if fps and abs(clock[0]) * fps > 0.5 else ()
    return Points(tuple(series), values, fps=fps, media=_media(containers[0]), notes=notes)


def _kind(item: h5py.Group | h5py.Dataset | None) -> str:
    return "" if item is None else as_text(item.attrs.get("neurodata_type", ""))


def _pose_containers(file: h5py.File) -> list[h5py.Group]:
    found: list[h5py.Group] = []
    file.visititems(lambda _, item: found.append(item) if _kind(item) == "PoseEstimation" else None)
    if not found:
        raise InputError(
            "The NWB file holds no PoseEstimation", "Give a file with poses saved through ndx-pose"
        )
    if len({_animal_name(container) for container in found}) < len(found):
        raise InputError(
            "The file holds poses of several videos", "Export one NWB file for each video"
        )
    return found


def _animal_name(container: h5py.Group) -> str:
    name = re.sub(r"^(track=|PoseEstimation_)", "", container.name.rpartition("/")[2])
    return "" if name in _UNNAMED else name


def _media(container: h5py.Group) -> str | None:
    videos = read_texts(container["original_videos"]) if "original_videos" in container else []
    return videos[0] if videos else None


def _timestamps(series: h5py.Group) -> NDArray[np.float64]:
    if "timestamps" in series:
        return read_array(series["timestamps"]).astype(np.float64)
    start = series["starting_time"]
    return float(start[()]) + np.arange(len(series["data"])) / float(start.attrs["rate"])


def _frames(clock: NDArray[np.float64]) -> tuple[NDArray[np.int64], float | None]:
    """Number the timestamps by frame, leaving room for dropped frames, and find the rate."""
    if not np.isfinite(clock).all():
        raise InputError("Some of its timestamps are not numbers", "Export the poses again")
    # Converters that never saw the video write frame numbers where the seconds belong.
    if clock[0] >= 0 and np.all(clock == np.floor(clock)):
        check_size(clock[-1] + 1, 1)
        return clock.astype(np.int64), None
    if len(clock) == 1:
        return np.zeros(1, dtype=np.int64), None
    steps = np.diff(clock)
    frames = np.concatenate([[0], np.cumsum(np.maximum(np.rint(steps / np.median(steps)), 1))])
    check_size(frames[-1] + 1, 1)
    return frames.astype(np.int64), round(float(frames[-1] / (clock[-1] - clock[0])), 6)
