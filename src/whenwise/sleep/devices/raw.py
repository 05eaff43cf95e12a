"""From raw samples to epochs: survey, calibrate, measure, fill idle sleep, and mark non-wear.

The file is read twice and never held in memory, since calibration must see all of it before any
sample can be corrected.
"""

import numpy as np
from numpy.typing import NDArray

from whenwise.core.errors import counted
from whenwise.sleep.devices.calibration import ACCEPTABLE_ERROR_G, Calibration, calibrate
from whenwise.sleep.devices.idle import HeldSamples, find_idle
from whenwise.sleep.devices.movement import measure_movement
from whenwise.sleep.devices.nonwear import find_nonwear, find_still
from whenwise.sleep.devices.recording import DeviceEpochs, Facts
from whenwise.sleep.devices.samples import RawRecording
from whenwise.sleep.devices.survey import EPOCH_S, Survey, take_survey

CLIPPING_EPOCHS = 15 * 60 // EPOCH_S
MOST_CLIPPED_SHARE = 0.3

Mask = NDArray[np.bool_]


def to_epochs(recording: RawRecording) -> DeviceEpochs:
    """Turn a recording's raw samples into 5 s epochs."""
    survey = take_survey(recording)
    calibration = calibrate(survey)
    anglez, enmo = measure_movement(recording, survey, calibration)
    idle = find_idle(survey)
    held = HeldSamples.through(survey.gaps[idle], survey, calibration)
    anglez, enmo = held.mix("anglez", anglez), held.mix("enmo", enmo)
    posture = np.array([held.mix(*axis) for axis in zip("xyz", survey.mean, strict=True)])
    still = find_still(survey.spread) | ((survey.count == 0) & np.isfinite(anglez))
    clipped = _clipped(survey)
    unworn = find_nonwear(still, posture, survey.extras.get("temperature"), EPOCH_S)
    return DeviceEpochs(
        start=np.datetime64(survey.first_epoch * EPOCH_S, "s"),
        epoch_s=EPOCH_S,
        signals={"anglez": anglez, "enmo": enmo, **survey.extras},
        nonwear=(unworn | clipped) & np.isfinite(anglez),
        utc_offset=recording.utc_offset,
        facts=_facts(recording, survey, calibration, idle, clipped),
        warnings=_warnings(survey, calibration, clipped),
    )


def _clipped(survey: Survey) -> Mask:
    """Mark the quarter hours in which the sensor was stuck at the end of its range."""
    quarter = (survey.first_epoch + np.arange(len(survey))) // CLIPPING_EPOCHS
    quarter -= quarter[0]
    clipped, samples = np.bincount(quarter, survey.clipped), np.bincount(quarter, survey.count)
    return (clipped > MOST_CLIPPED_SHARE * samples)[quarter]


def _facts(
    recording: RawRecording, survey: Survey, calibration: Calibration, idle: Mask, clipped: Mask
) -> Facts:
    gap_min = (survey.gaps["stop"] - survey.gaps["start"]) / 60
    stated = recording.stated_offset
    return {
        "device": recording.device,
        "serial": recording.serial,
        "rate_hz": float(recording.rate_hz),
        "stated_utc_offset_h": None if stated is None else stated / 3600,
        "gaps": int((~idle).sum()),
        "gap_min": round(float(gap_min[~idle].sum()), 2),
        "idle_min": round(float(gap_min[idle].sum()), 2),
        "damaged_blocks": survey.damaged,
        "clipped_samples": int(survey.clipped.sum(dtype=np.float64)),
        "clipped_min": round(float(clipped.sum()) * EPOCH_S / 60, 2),
        "calibration": f"not done: {calibration.reason}" if calibration.reason else "done",
        "calibration_error_before_mg": _milli(calibration.error_before),
        "calibration_error_after_mg": _milli(calibration.error_after),
    }


def _milli(g: float | None) -> float | None:
    return None if g is None else round(g * 1000, 2)


def _warnings(survey: Survey, calibration: Calibration, clipped: Mask) -> tuple[str, ...]:
    warnings = []
    if survey.damaged:
        blocks = counted(survey.damaged, "block")
        warnings.append(f"Left out {blocks} of samples: damaged, cut off or out of order.")
    if clipped.any():
        warnings.append(
            f"The sensor was stuck at the end of its range for {clipped.sum() * EPOCH_S / 60:,.0f} "
            "min, which count as non-wear."
        )
    error = calibration.error_before if calibration.reason else calibration.error_after
    if error is not None and error > ACCEPTABLE_ERROR_G:
        outcome = (
            f"and was not calibrated: {calibration.reason}"
            if calibration.reason
            else "even after calibration"
        )
        warnings.append(f"At rest the sensor is {error * 1000:,.0f} mg away from 1 g, {outcome}.")
    return tuple(warnings)
