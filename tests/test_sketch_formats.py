"""One performance reads the same from any common format, rate and number of channels."""

import numpy as np
import pytest
import soundfile
import torch
from pytest import approx

from engine.controls import volume
from engine.gesture import gesture
from engine.palette import signals
from engine.recording import read_recording

RATE, HOP = 32_000, 1280


def hum(rate):
    """Two seconds: a swell that glides up a fifth, between silences. All of it lies under 4 kHz."""
    times = np.arange(2 * rate) / rate
    phase = 2 * np.pi * 220 * (times + times**2 / 8)
    swell = np.sin(np.pi * np.clip((times - 0.3) / 1.4, 0, 1))
    return 0.25 * swell * sum(np.sin(n * phase) / n for n in range(1, 8))


def contours(path):
    """In dB, semitones and semitones."""
    wave = torch.tensor(gesture(read_recording(path), RATE, 0.7))[None, None]
    heard = signals.extract(wave, RATE, HOP, None)
    loudness, pitch, centroid = (signals.part(heard, name)[0] for name in ("loudness", "pitch", "centroid"))
    return volume.from_units(loudness).numpy(), pitch.numpy(), 12 * centroid.numpy()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    soundfile.write(path := tmp_path_factory.mktemp("hum") / "hum.wav", hum(48_000), 48_000, "FLOAT")
    return contours(path)


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate", "gains"),
    [
        ("wav", "PCM_16", 8000, [1]),
        ("wav", "PCM_24", 192_000, [0, 0.1]),
        ("wav", "FLOAT", 48_000, [1, 1, 0.5, 0, -1, 0.3]),
        ("aiff", "PCM_16", 44_100, [1, -1]),
        ("caf", "ALAC_16", 44_100, [1]),
        ("flac", "PCM_24", 96_000, [1, 0.5]),
        ("ogg", "VORBIS", 22_050, [1, 1]),
        ("ogg", "OPUS", 48_000, [1]),
        ("mp3", "MPEG_LAYER_III", 44_100, [1, 1]),
    ],
)
def test_a_sketch_gives_the_same_contours(tmp_path, lanes, reference, suffix, subtype, rate, gains):
    soundfile.write(path := tmp_path / f"hum.{suffix}", np.outer(hum(rate), gains), rate, subtype)
    read = lanes("--sketch", path)
    assert (read["seconds"], read["follow"]) == (2, {"sketch": 1})
    sung = slice(10, 40)
    assert (reference[1][sung] > 55).all()
    for got, wanted, leeway in zip(contours(path), reference, (0.5, 0.15, 0.5), strict=True):
        assert got[sung] == approx(wanted[sung], abs=leeway)
