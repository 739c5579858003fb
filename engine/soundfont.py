"""MIDI events to audio, through fluidsynth and a General MIDI soundfont."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import mido
import numpy as np

from engine.errors import CueLatchError

RATE = 44100
DRUM_CHANNEL = 9
DEBIAN_FONT = "/usr/share/sounds/sf3/FluidR3Mono_GM.sf3"

TICKS_PER_SECOND = 10_000
LEAD_IN = 441  # samples before time 0, so that the first events are no later than the rest
DELAY = 121  # samples from an event to its sound, on average: fluidsynth works in blocks of 64
SETTINGS = {
    "synth.reverb.active": 0,
    "synth.chorus.active": 0,
    "synth.lock-memory": 0,
    "synth.dynamic-sample-loading": 1,  # unpack only the presets in use
    "synth.midi-channels": 256,
    "player.reset-synth": 0,
}

Event = tuple[float, mido.Message]


def play(events: Iterable[Event], seconds: float) -> np.ndarray:
    """Dry mono float32 at `RATE`, exactly `seconds` long. Events at the same time keep their order."""
    program = shutil.which("fluidsynth")
    font = Path(os.environ.get("CUELATCH_SOUNDFONT", DEBIAN_FONT)).absolute()
    if program is None:
        raise CueLatchError("fluidsynth was not found; install it (Debian: apt install fluidsynth).")
    if not font.is_file():
        raise CueLatchError(
            f"There is no soundfont at {font}; install Debian's fluidr3mono-gm-soundfont, "
            "or point CUELATCH_SOUNDFONT at a General MIDI soundfont."
        )
    ordered = sorted((event for event in events if event[0] < seconds), key=lambda event: event[0])
    length = round(seconds * RATE)
    with tempfile.TemporaryDirectory() as folder:
        song, commands, sound = (Path(folder, name) for name in ("song.mid", "commands", "sound.raw"))
        _midi_file(ordered, seconds).save(song)
        commands.write_text(_hold_presets(ordered), "utf-8")
        options = [word for name, value in SETTINGS.items() for word in ("-o", f"{name}={value}")]
        output = ["-r", str(RATE), "-T", "raw", "-O", "float", "-E", "cpu", "-F", str(sound)]
        done = subprocess.run(
            [program, "-niq", *options, *output, "-f", str(commands), str(font), str(song)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode or "fluidsynth: error" in done.stderr:
            raise CueLatchError(f"fluidsynth could not play {font}: {' '.join(done.stderr.split())[:300]}")
        stereo = np.fromfile(sound, np.float32, count=2 * length, offset=8 * (LEAD_IN + DELAY))
    return (stereo[0::2] + stereo[1::2]) / 2


def _midi_file(events: list[Event], seconds: float) -> mido.MidiFile:
    # The player waits for held notes, so all are cut once the last wanted sample is out.
    cuts = [(seconds + 0.02, mido.Message("control_change", channel=n, control=120)) for n in range(16)]
    track = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=1_000_000)])
    last = 0
    for time, message in events + cuts:
        tick = round((max(time, 0.0) + LEAD_IN / RATE) * TICKS_PER_SECOND)
        track.append(message.copy(skip_checks=True, time=tick - last))
        last = tick
    return mido.MidiFile(type=0, ticks_per_beat=TICKS_PER_SECOND, tracks=[track])


def _hold_presets(events: list[Event]) -> str:
    """Commands that park each preset on a spare channel: one that no channel holds is unloaded."""
    changes = (message for _, message in events if message.type == "program_change")
    presets = sorted({(128 if change.channel == DRUM_CHANNEL else 0, change.program) for change in changes})
    return "".join(f"select {16 + n} 1 {bank} {program}\n" for n, (bank, program) in enumerate(presets))
