"""Write a video as each tracker and scoring tool would."""

import json
import pickle
from functools import partial

import h5py
import numpy as np
import pytest

from whenwise.behavior.dataset import SELF, HeldPoses, Video
from whenwise.behavior.formats.writing import write_deeplabcut
from whenwise.behavior.reading.study import ReadOptions, read_videos

DLC = "DLC_resnet50_testJan1shuffle1_5000"


def walkers(animals=("a", "b"), parts=("nose", "tail_base"), n_frames=300, name="v"):
    """A video of animals that wander, with no point missing."""
    steps = np.random.default_rng(0).normal(0, 2, (n_frames, len(animals), 1, 2))
    start = 300 + 200 * np.arange(len(animals))[:, None, None] + 20 * np.arange(len(parts))[:, None]
    poses = (start + steps.cumsum(axis=0)).astype(np.float32)
    return Video(name, 30.0, tuple(animals), tuple(parts), n_frames, HeldPoses(poses))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def pose_file(path, **looks):
    write_deeplabcut(walkers(**looks), path)
    return path


def read(inputs, labels=None, fps=30, **options):
    return read_videos(inputs, labels, ReadOptions(fps=fps, **options))


def flat(video, confidence=0.9):
    poses = video.raw_poses()
    scores = np.full((*poses.shape[:3], 1), confidence)
    return np.concatenate([poses, scores], axis=-1).reshape(video.n_frames, -1)


def columns(video, by_prefix=False):
    return [
        (DLC, f"{animal}_{part}", axis) if by_prefix else (DLC, animal, part, axis)
        for animal in video.animals
        for part in video.parts
        for axis in ("x", "y", "likelihood")
    ]


def single_csv(path, parts, values):
    """The table of a project without individuals, which Lightning Pose also writes."""
    names = [(DLC, part, axis) for part in parts for axis in ("x", "y", "likelihood")]
    header = zip(("scorer", "bodyparts", "coords"), *names, strict=True)
    rows = [(frame, *row) for frame, row in enumerate(np.asarray(values).tolist())]
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in [*header, *rows]))


def prefixed_csv(video, path):
    single_csv(path, [name[1] for name in columns(video, by_prefix=True)[::3]], flat(video))


def table_h5(video, path, key="df_with_missing", protocol=0, names=None):
    values = flat(video)
    rows = np.zeros(len(values), [("index", "i8"), ("values_block_0", "f8", values.shape[1:])])
    rows["index"], rows["values_block_0"] = np.arange(len(values)), values
    with h5py.File(path, "w") as file:
        file.create_group(key).attrs["pandas_type"] = np.bytes_("frame_table")
        stored = np.bytes_(pickle.dumps(names or columns(video), protocol))
        file[key].create_dataset("table", data=rows).attrs["values_block_0_kind"] = stored


def fixed_h5(video, path, key="tracks"):
    with h5py.File(path, "w") as file:
        group = file.create_group(key)
        group.attrs.update(pandas_type=np.bytes_("frame"), block0_items_nlevels=4)
        group["axis1"], group["block0_values"] = np.arange(video.n_frames), flat(video)
        for level, names in enumerate(zip(*columns(video), strict=True)):
            distinct, codes = np.unique(np.array(names, "S"), return_inverse=True)
            group[f"block0_items_level{level}"] = distinct
            group[f"block0_items_label{level}"] = codes


def analysis_h5(video, path):
    with h5py.File(path, "w") as file:
        file["tracks"] = video.raw_poses().transpose(1, 3, 2, 0)
        file["node_names"] = np.array(video.parts, "S")
        file["track_names"] = np.array(video.animals, "S")


def sleap_labels(video, first_frame=0, tracked=True):
    sleap = pytest.importorskip("sleap_io")
    skeleton = sleap.Skeleton(list(video.parts))
    movie = sleap.Video(f"/films/{video.video_id}.mp4", open_backend=False)
    tracks = [sleap.Track(name) if tracked else None for name in video.animals]
    instance = partial(
        sleap.PredictedInstance.from_numpy, skeleton=skeleton, point_scores=[0.9] * len(video.parts)
    )
    return sleap.Labels(
        [
            sleap.LabeledFrame(
                movie, frame, [instance(xy, track=t) for xy, t in zip(row, tracks, strict=True)]
            )
            for frame, row in enumerate(video.raw_poses(), start=first_frame)
        ]
    )


def slp(video, path):
    sleap_labels(video).save(str(path), verbose=False)


def nwb(video, path, timestamps=None):
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"] = "2.9.0"
        for a, animal in enumerate(video.animals):
            container = file.create_group(f"processing/behavior/track={animal}")
            container.attrs["neurodata_type"] = "PoseEstimation"
            for p, part in enumerate(video.parts):
                series = container.create_group(part)
                series.attrs["neurodata_type"] = "PoseEstimationSeries"
                series["data"] = video.raw_poses()[:, a, p]
                if timestamps is None:
                    series.create_dataset("starting_time", data=0.0).attrs["rate"] = video.fps
                else:
                    series["timestamps"] = timestamps


POSE_WRITERS = {
    f"{DLC}_el_filtered.csv": write_deeplabcut,
    ".csv": prefixed_csv,
    f"{DLC}.h5": table_h5,
    f"{DLC}_el.h5": fixed_h5,
    ".analysis.h5": analysis_h5,
    ".mp4.predictions.slp": slp,
    ".nwb": nwb,
}


def timed(video):
    """The bouts with times as BORIS keeps them: to the millisecond."""
    return [
        (agent, target, action, f"{start / video.fps:.3f}", f"{stop / video.fps:.3f}")
        for agent, target, action, start, stop in video.bouts.iter_rows()
    ]


def presses(video):
    events = [
        (time, agent, action, "" if target == SELF else target, status)
        for agent, target, action, *times in timed(video)
        for time, status in zip(times, ("START", "STOP"), strict=True)
    ]
    return sorted(events, key=lambda event: float(event[0]))


def old_tabular(video):
    media = f"C:\\films\\{video.video_id}.avi"
    return (
        f"Observation id,first\n,\nMedia file(s),\n,\nPlayer #1,{media}\n,\nTime offset (s),0\n,\n"
        "Time,Media file path,Total length,FPS,Subject,Behavior,Modifier 1,Comment,Status\n"
    ) + "".join(
        f"{time},{media},{video.duration_s},{video.fps},{who},{what},{whom},,{status}\n"
        for time, who, what, whom, status in presses(video)
    )


def new_tabular(video):
    return (
        "Observation id\tSource\tTime offset (s)\tMedia duration (s)\tFPS\tSubject\tBehavior\t"
        "Modifier #1\tBehavior type\tTime\tMedia file name\n"
    ) + "".join(
        f"first\tplayer #1:/films/{video.video_id}.mp4\t0\t{video.duration_s}\t{video.fps}\t{who}\t"
        f"{what}\t{whom}\t{status}\t{time}\t/films/{video.video_id}.mp4\n"
        for time, who, what, whom, status in presses(video)
    )


def old_aggregated(video):
    return (
        "Observation id,Media file,Total length,FPS,cage,Subject,Behavior,Modifiers,Behavior type,"
        "Start (s),Stop (s)\n"
    ) + "".join(
        f"first,{video.video_id}.mp4,{video.duration_s},NA,7,{who},{what},{whom},STATE,{a},{b}\n"
        for who, whom, what, a, b in timed(video)
    )


def new_aggregated(video):
    return (
        "Observation id,Source,Time offset (s),Media duration (s),FPS (frame/s),Subject,Behavior,"
        "Modifier #1,Behavior type,Start (s),Stop (s),Media file name\n"
    ) + "".join(
        f"first,player #1:{video.video_id}.mp4|player #2:side.mp4,100,{video.duration_s}|9,"
        f"{video.fps}|15,{who},{what},{whom},STATE,{float(a) + 100:.3f},{float(b) + 100:.3f},NA\n"
        for who, whom, what, a, b in timed(video)
    )


def project(observations, points=()):
    ethogram = {str(i): {"code": code, "type": "Point event"} for i, code in enumerate(points)}
    return json.dumps({"behaviors_conf": ethogram, "observations": observations})


def boris_project(video):
    events = [[float(time), *what, ""] for time, *what, _ in presses(video)]
    return project({"first": {"file": {"1": [f"{video.video_id}.mp4"]}, "events": events}})


def bento(video, seconds=False):
    text = (
        f"Bento annotation file\nMovie file(s):  D:\\my films\\{video.video_id}.seq \n\n"
        f"Stimulus name: \nAnnotation start frame: 1\nAnnotation stop frame: {video.n_frames}\n"
        f"Annotation framerate: {video.fps:f}\n\nList of channels:\n\nList of annotations:\n\n"
    )
    scale = video.fps if seconds else 1
    for (agent,), own in video.bouts.group_by("agent_id"):
        text += f"{agent}----------\n"
        for (action,), bouts in own.group_by("action"):
            text += f">{action}\nStart\t Stop\t Duration \n"
            for *_, start, stop in bouts.iter_rows():
                text += f"{(start + 1) / scale:.12g}\t{stop / scale:.12g}\t1\n"
            text += "\n"
    return text


def caltech(video):
    text = "Caltech Behavior Annotator - Annotation File\n\nConfiguration file:\nother o\n\n"
    for agent in video.animals:
        text += f"{agent}:  start    end     type\n-----------------------------\n"
        done = 0
        for *_, action, start, stop in video.bouts.filter(agent_id=agent).iter_rows():
            text += f"  {done + 1}  {start}  other\n" * (start > done)
            text += f"  {start + 1}  {stop}  {action}\n"
            done = stop
        text += f"  {done + 1}  {video.n_frames}  other\n\n"
    return text


def seconds_table(video):
    rows = "".join(f"{video.video_id}.mp4,{','.join(bout)}\n" for bout in timed(video))
    return f"Video,Subject,Target,Behaviour,Start (s),End (s)\n{rows}"


LABEL_WRITERS = {
    "old tabular.csv": old_tabular,
    "new tabular.tsv": new_tabular,
    "old aggregated.csv": old_aggregated,
    "new aggregated.csv": new_aggregated,
    "study.boris": boris_project,
    "frames.annot": bento,
    "seconds.annot": partial(bento, seconds=True),
    "VIDEO_annot.txt": caltech,
    "VIDEO_labels.csv": lambda video: video.bouts.write_csv(),
    "seconds.csv": seconds_table,
}
