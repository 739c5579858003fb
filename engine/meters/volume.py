"""Volume: mean squared dB error of the smoothed RMS level."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, signal

from engine.cue import UNITY_DBFS, Cue
from engine.curves import lane_at
from engine.meters.reading import Reading
from engine.meters.sound import RATE, Sound

FRAME = 8193
HOP = 2048
FLOOR_DB = -60.0
SMOOTHING = 21  # frames
HIT_SECONDS = 0.5  # how long a hit counts as sounding


def read(cue: Cue, sound: Sound) -> Reading:
    heard = smooth(frame_levels(sound))
    times = np.arange(len(heard)) * HOP / RATE
    asked = np.maximum(lane_at(cue.volume, times) + UNITY_DBFS, FLOOR_DB)
    asked[_reached_by_rests(cue, times)] = np.nan
    errors = (heard - asked)[~np.isnan(asked)]
    scores = {"scored_share": len(errors) / len(times)}
    summary = "volume: not scored, since rests reach every frame"
    if len(errors):
        scores["error_db2"] = float(np.mean(errors**2))
        summary = f"volume: error {scores['error_db2']:.2f} dB²"
        if len(errors) < len(times):
            summary += f" over the {scores['scored_share']:.0%} of the take that is clear of rests"
        if cue.follow.keys() & {"hits", "grid"}:
            summary += " (gaps between strokes count as error)"
    return Reading("volume", scores, summary, asked, heard, times)


def frame_levels(sound: Sound, frame: int = FRAME, hop: int = HOP, floor: float = FLOOR_DB) -> np.ndarray:
    """Floored RMS dBFS of centred frames. A frame that overhangs an end averages the samples it has."""
    energy = np.zeros(len(sound.channels) + 1)
    np.cumsum(np.square(sound.channels).mean(axis=1), dtype=np.float64, out=energy[1:])
    starts = np.arange(0, len(sound.channels), hop) - frame // 2
    first, last = np.clip((starts, starts + frame), 0, len(sound.channels))
    return 10 * np.log10(np.maximum((energy[last] - energy[first]) / (last - first), 10 ** (floor / 10)))


def smooth(frames: np.ndarray) -> np.ndarray:
    """Savitzky-Golay of order 2; a take shorter than the window is fitted whole."""
    window = min(SMOOTHING, len(frames))
    return signal.savgol_filter(frames, window - 1 + window % 2, 2) if window >= 3 else frames


def _reached_by_rests(cue: Cue, times: np.ndarray) -> np.ndarray:
    """Frames whose smoothed level depends on a real rest: a gap that a whole RMS frame fits in."""
    touched = np.zeros(len(times), bool)
    spans = [(note.start, note.end) for note in cue.notes if "notes" in cue.follow]
    spans += [(hit, hit + HIT_SECONDS) for hit in cue.hits if "hits" in cue.follow]
    if not spans:
        return touched
    frame, rest_from = FRAME / RATE, 0.0
    for start, end in sorted([*spans, (cue.seconds, np.inf)]):
        if start - rest_from > frame:
            touched[slice(*np.searchsorted(times, (rest_from - frame / 2, start + frame / 2)))] = True
        rest_from = max(rest_from, end)
    reached = ndimage.maximum_filter1d(touched, SMOOTHING)
    # At each end, half a window of frames comes from one fit to the whole window.
    reached[: SMOOTHING // 2] = touched[:SMOOTHING].any()
    reached[-(SMOOTHING // 2) :] = touched[-SMOOTHING:].any()
    return reached
