"""Every score of one take that needs no judge, as one flat mapping."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from statistics import fmean, median

import librosa
import numpy as np

from engine.cue import Cue
from engine.curves import lane_at
from engine.evaluation.sources import Source
from engine.meters import events, measure, volume
from engine.meters.sound import RATE, Sound

Scores = dict[str, float]

SHORT_FRAME, SHORT_HOP = 2205, 441  # 50 ms levels, which show what the volume meter smooths away
NOTE_END = 0.15  # seconds at each end of a note in which its level is read
LONG_NOTE = 1.0
BY_MEDIAN = ("_ms", "_cents", "seconds")  # endings of the names of scores that have long tails


@dataclass(frozen=True)
class Result:
    row: str
    method: str
    scores: Scores
    takes: list[dict[str, float | str]]  # each take's prompt, seed, class heard and scores
    classes: Scores = field(default_factory=dict)  # how often each class was heard when it was asked for
    maker: str = ""  # the model and device


def score(cue: Cue, audio: np.ndarray, rate: int) -> Scores:
    """The meters' scores as `lane.name`, and the extras that the cue's lanes call for.

    Give the cue with its lanes followed, even when the take was made without them.
    """
    readings = measure(cue, audio, rate)
    scores = {f"{one.lane}.{name}": value for one in readings for name, value in one.scores.items()}
    sound = Sound(audio, rate, cue.seconds)
    if "volume" in cue.follow and len({level for _, level in cue.volume}) > 1:
        scores["brightness_r"] = brightness_tracking(cue, sound)
    elif "volume" in cue.follow:
        scores |= note_falls(cue, sound) if "notes" in cue.follow else {"gap_db": gap_depth(sound)}
    if "grid" in cue.follow and find_spec("essentia"):
        scores["blind_beat_f"] = blind_beat_f(cue, sound)
    return scores


def by_kind(scores: Scores, cue: Cue, source: Source) -> Scores:
    """Volume error, beat F and the miss of note starts again, under names that pool only over like sounds."""
    names = {"grid.drums_f" if source.kind == "drums" else "grid.lines_f": "grid.beat_f"}
    names["volume.sustained_db2" if source.sustains else "volume.decaying_db2"] = "volume.error_db2"
    names["notes.held_ms" if source.sustains else "notes.struck_ms"] = "notes.miss_ms"
    if source.sustains and len(dict(cue.volume)) < len(cue.volume):  # a repeated time is a jump
        names["volume.stepped_db2"] = "volume.error_db2"
    elif source.sustains:
        names["volume.drawn_db2"] = "volume.error_db2"
    return {name: scores[original] for name, original in names.items() if original in scores}


def average(takes: Iterable[Mapping[str, float]]) -> Scores:
    """Each score over the takes that have it: the mean, the median for times and tuning, or the peak."""
    columns: dict[str, list[float]] = {}
    for scores in takes:
        for name, value in scores.items():
            columns.setdefault(name, []).append(value)
    return {name: _pooled(name, values) for name, values in columns.items()}


def _pooled(name: str, values: list[float]) -> float:
    if name == "memory_gb":
        return max(values)
    return median(values) if name.endswith(BY_MEDIAN) else fmean(values)


def brightness_tracking(cue: Cue, sound: Sound) -> float:
    """Correlation of the volume lane with the smoothed log spectral centroid, which gain cannot move."""
    (hertz,) = librosa.feature.spectral_centroid(
        y=sound.mono, sr=RATE, n_fft=volume.FRAME - 1, hop_length=volume.HOP, pad_mode="reflect"
    )
    sounding = hertz > 0
    lane = lane_at(cue.volume, np.flatnonzero(sounding) * volume.HOP / RATE)
    octaves = volume.smooth(np.log2(hertz[sounding]))
    return float(np.corrcoef(lane, octaves)[0, 1]) if len(lane) and np.ptp(lane) and np.ptp(octaves) else 0.0


def note_falls(cue: Cue, sound: Sound) -> Scores:
    """Mean fall in dB from the loudest moment of a note's start to the median of its end."""
    levels = _short_levels(sound)

    def between(start: float, end: float) -> np.ndarray:
        return levels[round(start * RATE / SHORT_HOP) : round(end * RATE / SHORT_HOP)]

    falls = []
    for note in cue.notes:
        name = "long_fall_db" if note.end - note.start >= LONG_NOTE else "short_fall_db"
        first, last = between(note.start, note.start + NOTE_END), between(note.end - NOTE_END, note.end)
        if len(first) and len(last):
            falls.append({name: float(first.max() - np.median(last))})
    return average(falls)


def gap_depth(sound: Sound) -> float:
    """dB from the 95th percentile of short levels down to the 20th."""
    return float(np.ptp(np.percentile(_short_levels(sound), (20, 95))))


def blind_beat_f(cue: Cue, sound: Sound) -> float:
    """Beat F by Essentia's multi-feature tracker, which is told nothing."""
    import essentia

    essentia.log.infoActive = False
    from essentia.standard import BeatTrackerMultiFeature

    beats, _ = BeatTrackerMultiFeature()(sound.mono)
    return events.f_measure(events.inside(cue.beats, cue.seconds), events.inside(beats, cue.seconds))


def _short_levels(sound: Sound) -> np.ndarray:
    """Levels relative to the take's peak, so that the meter's floor is the same for loud and quiet takes."""
    peak = max(float(np.abs(sound.channels).max()), 1e-9)
    scaled = Sound(sound.channels / peak, RATE, len(sound.channels) / RATE)
    return volume.frame_levels(scaled, SHORT_FRAME, SHORT_HOP)
