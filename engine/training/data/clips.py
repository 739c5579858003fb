"""An endless, seeded supply of captioned clips, from recordings and from the soundfont."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from engine.cue import Note
from engine.models.builtin.autoencoder import LATENT_HOP
from engine.models.builtin.spectra import RATE
from engine.training.data import scores, sounds
from engine.training.data.arranging import fade, mix, play_events, play_notes, play_through, repitch
from engine.training.data.general_midi import Events, drum_events, note_events, play_all
from engine.training.data.recordings import Recording
from engine.training.data.siren import siren

CLIP_FRAMES = 176
SAMPLES = CLIP_FRAMES * LATENT_HOP
SECONDS = SAMPLES / RATE
DYNAMICS = {"even": 0.85, "soft": 0.06, "loud": 0.05, "moving": 0.04}  # that a prompt names
RECORDED_SHARE = 0.85  # of an instrument's clips, where it has recordings
UNRECORDED_WEIGHT = 0.55  # of an instrument that only the soundfont plays
STRETCH = 7  # semitones that a recorded note is moved past its set's range, at most
RECORDED_DRUMS = {
    scores.KICK: "^a (hard |heavy |soft |jazz )?kick",
    scores.SNARE: "^a (hard |soft )?snare drum hit",
    scores.HAT: "closed hi-hat|hi-hat cymbal, (closed|pedal)|^a hi-hat hit",
    scores.OPEN_HAT: "open hi-hat|hi-hat cymbal, open",
    scores.TOM: "tom drum",
    scores.CRASH: "crash cymbal",
    scores.RIDE: "ride cymbal hit",
}
# Categories are drawn by how much is recorded, which slights short sounds that are much asked for.
FAVOURED = {
    "footsteps": 3,
    "impact metal": 1.5,
    "impact wood": 2,
    "whoosh": 2,
    "gunshot": 2,
    "door": 2,
    "dog": 1.5,
}
REVVING = {"engine", "chainsaw", "wind", "airplane"}

T = TypeVar("T")


@dataclass
class Clip:
    name: str  # of the sound, as users are shown it
    wording: str  # the words for it, before any frame is put around them
    prompt: str
    audio: np.ndarray | Events
    dynamics: str = "even"
    force: float = 0.0  # dB by which it was played harder than usual
    darkening: float = 0.08  # dB an octave that it loses for each dB of level
    sung: bool = False
    # What was played, where that is known exactly.
    notes: Sequence[Note] = ()
    hits: Sequence[float] = ()
    beats: Sequence[float] = ()


def _pick(rng: Generator, items: Sequence[T], weights: Sequence[float] | None = None) -> T:
    return items[rng.choice(len(items), p=None if weights is None else np.divide(weights, sum(weights)))]


def _sample_sets(recordings: Sequence[Recording], pattern: str) -> list[list[Recording]]:
    """An instrument's notes, grouped by who recorded them and how they were played."""
    sets = defaultdict(list)
    for recording in recordings:
        row = recording.row
        if row["midi_note"] and re.search(pattern, row["caption"]):
            sets[Path(row["file"]).parent, re.sub(r", note \S+?(?=,|$)", "", row["caption"])].append(
                recording
            )
    enough = min(max(map(len, sets.values()), default=0), 4)
    return [notes for notes in sets.values() if len(notes) >= enough]


def _force(notes: Sequence[Recording]) -> float:
    caption = notes[0].row["caption"]
    return -8.0 if "soft" in caption else 2.0 if "loud" in caption else 0.0


class Clips(Dataset):
    """Item n is the nth batch of clips. The same recordings and n give the same batch."""

    def __init__(self, recordings: Sequence[Recording], batches: range, batch_size: int) -> None:
        self.batches, self.batch_size = batches, batch_size
        self.sets = {
            one: _sample_sets(recordings, one.recorded) if one.recorded else [] for one in sounds.INSTRUMENTS
        }
        self.drums = {
            key: [r for r in recordings if re.search(pattern, r.row["caption"])]
            for key, pattern in RECORDED_DRUMS.items()
        }
        self.categories: dict[str, list[Recording]] = defaultdict(list)
        for recording in recordings:
            if recording.row["category"] in sounds.RECORDED and not recording.row["midi_note"]:
                self.categories[recording.row["category"]].append(recording)
        self.weights = [
            min(sum(take.seconds + 1 for take in takes), 200) ** 0.6 * FAVOURED.get(name, 1)
            for name, takes in self.categories.items()
        ]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> list[Clip]:
        rng = np.random.default_rng(self.batches[index])
        makers = (self._instrument, self._groove, self._percussion, self._recorded, self._siren)
        clips = []
        for _ in range(self.batch_size):
            dynamics = _pick(rng, list(DYNAMICS), list(DYNAMICS.values()))
            clip = _pick(rng, makers, (0.5, 0.06, 0.015, 0.418, 0.007))(rng, dynamics)
            clip.dynamics = dynamics
            clip.prompt = _pick(rng, sounds.DYNAMICS_FRAMES[dynamics]).format(clip.prompt)
            clips.append(clip)
        scored = [(clip, clip.audio) for clip in clips if isinstance(clip.audio, list)]
        for (clip, _), audio in zip(scored, play_all([events for _, events in scored], SAMPLES), strict=True):
            clip.audio = audio
        return clips

    def _instrument(self, rng: Generator, dynamics: str) -> Clip:
        playable = [one for one in sounds.INSTRUMENTS if one.programs or self.sets[one]]
        instrument = _pick(
            rng, playable, [one.weight * (1 if self.sets[one] else UNRECORDED_WEIGHT) for one in playable]
        )
        sets, takes, compass = self.sets[instrument], None, (instrument.low, instrument.high)
        force = {"soft": -8.0, "loud": 3.0}.get(dynamics, rng.uniform(-5, 3))
        if sets and (not instrument.programs or rng.random() < RECORDED_SHARE):
            takes = _pick(
                rng, sets, [np.exp(-abs(_force(one) - force) / 3) * len(one) ** 0.5 for one in sets]
            )
            force, pitches = _force(takes), [round(take.pitch) for take in takes]
            low = max(compass[0], min(pitches) - STRETCH)
            compass = low, max(min(compass[1], max(pitches) + STRETCH), low + 12)
        grid, short = scores.beats(rng, SECONDS), rng.random() < 0.1
        paces = ("figured", "free", "pulse", "run", "long")
        pace = _pick(rng, paces, (5, 2, 1.5, 1, 2.2 if instrument.sustains else 0.7))
        texture = _pick(rng, ("line", "chords", "both", "pedal"), instrument.textures)
        starts = scores.rhythm(rng, SECONDS, "pulse" if texture == "chords" and pace == "run" else pace, grid)
        middle = sum(compass) // 2
        own = (middle - 3, compass[1]) if texture == "both" else compass
        notes = scores.line(rng, own, starts, SECONDS, short, texture == "chords")
        is_sung = texture == "line" and instrument.sustains and pace != "run" and rng.random() < 0.17
        if texture == "both":
            under = (min(max(compass[0], middle - 24), middle - 8), middle)
            changes = starts[:: rng.choice((1, 2, 3, 4, 6))]
            notes += scores.line(rng, under, changes, SECONDS, False, rng.random() < 0.6)
        elif texture == "pedal":
            notes = scores.pedalled(rng, notes)
        elif is_sung:
            notes = scores.sung(rng, notes)
        audio: np.ndarray | Events
        if takes:
            audio = play_notes(rng, notes, takes, instrument.sustains, SAMPLES)
        else:
            audio = note_events(notes, _pick(rng, instrument.programs), force)
        frames: Sequence[str] = sounds.PHRASE_FRAMES
        if texture == "chords" and rng.random() < 0.6:
            frames = sounds.CHORD_FRAMES
        elif rng.random() < 0.45:
            paced = {"long": sounds.LONG_FRAMES, "pulse": sounds.PULSE_FRAMES, "run": sounds.FAST_FRAMES}
            frames = sounds.SHORT_FRAMES if short else paced.get(pace, frames)
        clip = _captioned(rng, instrument.names, frames, audio)
        clip.notes, clip.beats = notes, () if pace in scores.OFF_GRID else grid.tolist()
        clip.force, clip.darkening, clip.sung = force, instrument.darkening, is_sung
        return clip

    def _groove(self, rng: Generator, dynamics: str) -> Clip:
        words, kits = _pick(rng, sounds.KITS, (5, 2, 2, 0.7))
        grid = scores.beats(rng, SECONDS) if rng.random() < 0.85 else None
        hits = scores.groove(rng, SECONDS, grid)
        audio: np.ndarray | Events
        if kits or not all(self.drums.values()):
            audio = drum_events(hits, _pick(rng, kits or (0,)))
        else:
            kit = {}
            for key, takes in self.drums.items():
                take, metal = _pick(rng, takes), key not in (scores.KICK, scores.SNARE, scores.TOM)
                sound = repitch(take.audio[take.start(0.1) :], rng.normal(0, 1))
                kit[key] = fade(sound, 0.0005, 0.02) * rng.uniform(0.6, 1) * (0.4 if metal else 1)
            audio = mix(((time, kit[key] * (force / 127) ** 2) for time, key, force in hits), SAMPLES)
        clip = _captioned(rng, words.split(", "), sounds.SOUND_FRAMES + sounds.PULSE_FRAMES, audio)
        clip.hits, clip.beats = [time for time, _, _ in hits], () if grid is None else grid.tolist()
        return clip

    def _percussion(self, rng: Generator, dynamics: str) -> Clip:
        words, keys = _pick(rng, sounds.PERCUSSION)
        pace, grid = _pick(rng, ("figured", "pulse", "free")), scores.beats(rng, SECONDS)
        times = scores.rhythm(rng, SECONDS, pace, grid).tolist()
        audio = drum_events([(time, _pick(rng, keys), int(rng.integers(70, 120))) for time in times], 0)
        clip = _captioned(rng, words.split(", "), sounds.SOUND_FRAMES + sounds.PULSE_FRAMES, audio)
        clip.hits, clip.beats = times, () if pace in scores.OFF_GRID else grid.tolist()
        return clip

    def _siren(self, rng: Generator, dynamics: str) -> Clip:
        return _captioned(rng, sounds.RECORDED["siren"].split(", "), sounds.SOUND_FRAMES, siren(rng, SAMPLES))

    def _recorded(self, rng: Generator, dynamics: str) -> Clip:
        category = _pick(rng, list(self.categories), self.weights)
        takes, names = self.categories[category], sounds.RECORDED[category].split(", ")
        take, other = (_pick(rng, takes, [min(take.seconds, 5) ** 0.5 for take in takes]) for _ in range(2))
        caption, is_bed = take.row["caption"], names[0] in sounds.SUSTAINED
        eventful = (
            np.median(take.level) < -18 and len(take.attacks) and take.row["kind"] not in ("ambience", "loop")
        )
        frames: Sequence[str] = sounds.SOUND_FRAMES
        beats: list[float] = []
        if take.seconds > (0.9 if is_bed else 2) and not (
            eventful and rng.random() < (0.9 if take.row["kind"] == "drum" else 0.55)
        ):
            wander = 2.5 if category in REVVING and rng.random() < 0.5 else 0.4
            audio = play_through(rng, take, SAMPLES, 2.5 if is_bed else 6, wander)
            if is_bed and category != "siren" and other.seconds > 0.9 and rng.random() < 0.4:
                audio += rng.uniform(0.2, 0.7) * play_through(rng, other, SAMPLES, 2.5, 0.4)
        else:
            odds = (4, 3, 1.5 * (take.seconds < 0.6), 0.7 + take.seconds / 2)
            pace, grid = _pick(rng, ("pulse", "free", "figured", "long"), odds), scores.beats(rng, SECONDS)
            times = scores.rhythm(rng, SECONDS, pace, grid)
            if rng.random() < 0.8:  # mostly, an event is heard out before the next
                times = _apart(times, min(0.8 * np.sum(take.level > -20) / 100, 1.5) + 0.12)
            alike = [one for one in takes if one.row["caption"] == caption] if take.seconds <= 2 else [take]
            audio = play_events(rng, times, alike, SAMPLES)
            if pace not in scores.OFF_GRID and np.isin(grid, times).mean() > 0.6:
                beats = grid.tolist()
                frames = sounds.PULSE_FRAMES if rng.random() < 0.3 else frames
        clip = _captioned(rng, names, frames, audio, _rewordings(caption) if rng.random() < 0.5 else None)
        clip.beats = beats
        return clip


def _apart(times: np.ndarray, least: float) -> np.ndarray:
    kept = [times[0]]
    for time in times:
        if time - kept[-1] >= least:
            kept.append(time)
    return np.array(kept)


def _captioned(
    rng: Generator,
    names: list[str],
    frames: Sequence[str],
    audio: np.ndarray | Events,
    wordings: list[str] | None = None,
) -> Clip:
    wording = _pick(rng, wordings or [names[0], *names])
    return Clip(names[0], wording, _pick(rng, frames).format(wording), audio)


def _rewordings(caption: str) -> list[str]:
    bare = re.sub("^an? ", "", caption)
    walks = [
        bare.replace("footstep", word)
        for word in ("footsteps", "footsteps", "walking")
        if re.search(r"footstep\b", bare)
    ]
    return [
        caption,
        bare,
        *walks,
        *(["hand claps", "clapping"] if "clap" in bare and "thunder" not in bare else []),
    ]
