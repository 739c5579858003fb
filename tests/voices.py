"""A recording whose every sample tells where in the file it lies."""

import numpy as np
import soundfile

RATE, SECONDS = 48_000, 8


def write_voice(path, channel=0, channels=1):
    audio = np.zeros((SECONDS * RATE, channels))
    audio[:, channel] = np.arange(len(audio)) / len(audio)
    soundfile.write(path, audio, RATE, "FLOAT")
    return path


def source_span(cue):
    """The seconds of that file at which a cue's source starts and stops, leaving out any tail."""
    audio = cue.source.audio[: round(cue.seconds * cue.source.rate)].max(axis=1)
    return audio[0] * SECONDS, audio[-1] * SECONDS


def heard_span(cue):
    """The seconds of that file at which a cue's sketch starts and stops."""
    assert "sketch" in cue.follow
    audio = cue.sketch.audio
    times = np.arange(len(audio)) / cue.sketch.rate
    inner = slice(len(audio) // 10, -len(audio) // 10)  # resampling rings at the edges
    return tuple(np.polyval(np.polyfit(times[inner], audio[inner] * SECONDS, 1), [0, cue.seconds]))
