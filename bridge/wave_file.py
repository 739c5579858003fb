"""Audio as the bytes of a float WAV, with the chunks that tell a DAW its place, tempo and loop."""

from __future__ import annotations

import io
import struct
from itertools import pairwise

import numpy as np
import soundfile

from bridge.options import BPM_RANGE
from engine.cue import Cue

BEXT = struct.Struct("<256x32s50xQH254x")  # EBU Tech 3285: originator, time reference, version
ACID = struct.Struct("<IHH4xIHHf")  # flags, root note, a constant, beats, the meter's two numbers, tempo
SMPL = struct.Struct("<8xII12xI4x8xII8x")  # sample period in ns, root note, loops; a loop's first and last
ONE_SHOT, STRETCH = 1, 4
MIDDLE_C = 60
BLOCK = 2**18  # samples written in one call, for which Python's lock is held
STEADY = 1e-3  # seconds by which the beats of one tempo may differ


def as_wav(audio: np.ndarray, rate: int, cue: Cue | None = None, position: float | None = None) -> bytes:
    """In memory, as libsndfile would not say why a write to disk failed. A take's `cue` makes it a BWF."""
    buffer = io.BytesIO()
    with soundfile.SoundFile(buffer, "w", rate, audio[0].size, "FLOAT", format="WAV") as file:
        for start in range(0, len(audio), BLOCK):
            file.write(audio[start : start + BLOCK])
    if cue is None:
        return buffer.getvalue()
    chunks = {b"bext": BEXT.pack(b"cuelatch", round(max(position or 0, 0) * rate), 1)}
    if tempo := _tempo(cue):
        flags, beats = STRETCH if cue.loop else ONE_SHOT, round(len(audio) / rate * tempo / 60)
        chunks[b"acid"] = ACID.pack(flags, MIDDLE_C, 0x8000, beats, 4, 4, tempo)
    if cue.loop:
        chunks[b"smpl"] = SMPL.pack(round(1e9 / rate), MIDDLE_C, 1, 0, len(audio) - 1)
    ours = b"".join(struct.pack("<4sI", name, len(body)) + body for name, body in chunks.items())
    rest = buffer.getbuffer()[12:]
    samples = rest[:1024].tobytes().index(b"PEAK")  # some readers want the format first
    size = struct.pack("<I", 4 + len(ours) + len(rest))
    return b"".join([b"RIFF", size, b"WAVE", rest[:samples], ours, rest[samples:]])


def _tempo(cue: Cue) -> float | None:
    """None unless it is steady. A loop must have followed it, as a DAW will stretch the loop by it."""
    paces = [later - time for time, later in pairwise(cue.beats)]
    if not paces or max(paces) - min(paces) > STEADY or (cue.loop and "grid" not in cue.follow):
        return None
    tempo = round(60 * len(paces) / sum(paces), 3)
    return tempo if BPM_RANGE[0] <= tempo <= BPM_RANGE[1] else None
