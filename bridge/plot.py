"""A picture of a take: what each lane asked for against what the meters heard, over a spectrogram."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import librosa
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from engine.cue import Cue
from engine.meters import Reading
from engine.meters.reading import Contour
from engine.meters.sound import RATE, Sound
from engine.meters.timbre import band_centres

ASKED, HEARD = "#0072b2", "#d55e00"  # told apart with any colour blindness
FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)
COLUMNS = 1200  # of the spectrogram, at most, however long the take
RANGE_DB = 70
FULL_RANGE = (24.0, 132.0)  # MIDI pitch: 33 Hz to 17 kHz
CONTOURS = {"loudness_db": "loudness, dBFS", "pitch_st": "pitch", "centroid_st": "centroid, Hz"}
TICKS_HZ = {100: "100", 300: "300", 1000: "1k", 3000: "3k", 10000: "10k"}


def draw(path: Path | str, cue: Cue, audio: np.ndarray, rate: int, readings: Sequence[Reading]) -> None:
    """Write a PNG with the panels of each reading, or else a bare spectrogram."""
    mono = Sound(audio, rate, cue.seconds).mono
    timed = [one for reading in readings for one in _painters(mono, reading)] or [
        partial(_whole_range, mono=mono)
    ]
    painters = timed + [partial(_shapes, reading=reading) for reading in readings if reading.lane == "timbre"]
    count = len(painters)
    figure = Figure(figsize=(12, 1.2 + 2.6 * count), dpi=110, layout="constrained")
    fonts = sorted(set(FONTS) & set(get_font_names()), key=FONTS.index)
    title = textwrap.fill(" ".join(cue.prompt.split()), 100, max_lines=2, placeholder="…")
    figure.suptitle(title, parse_math=False, fontfamily=fonts, fontsize=14)
    panels = figure.subplots(count, squeeze=False)[:, 0]
    for axes, paint in zip(panels, painters, strict=True):
        paint(axes)
    for axes in panels[: len(timed)]:
        axes.set_xlim(-0.005 * cue.seconds, cue.seconds)  # time 0 clears the frame
    panels[len(timed) - 1].set_xlabel("seconds")
    with warnings.catch_warnings():
        # A letter that no installed font has is drawn as a box; the PNG's title keeps it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(path, format="png", metadata={"Title": cue.prompt})


def _painters(mono: np.ndarray, reading: Reading) -> Iterator[Callable[[Axes], None]]:
    """One for each of the reading's panels that run over time."""
    for n, name in enumerate(name for name in CONTOURS if name in reading.contours):
        yield partial(_contour, mono=mono, reading=reading, name=name, titled=not n)
    if reading.lane not in ("sketch", "brightness", "timbre"):
        yield partial(_panel, mono=mono, reading=reading)
    if reading.chords:
        yield partial(_chords, reading=reading)


def _whole_range(axes: Axes, mono: np.ndarray) -> None:
    _spectrogram(axes, mono, *FULL_RANGE, fft=1024)
    axes.set_yticks(librosa.hz_to_midi(list(TICKS_HZ)), TICKS_HZ.values())
    axes.set_ylabel("Hz")


def _panel(axes: Axes, mono: np.ndarray, reading: Reading) -> None:
    if reading.lane == "notes":
        assert reading.times is not None
        _pitches(axes, mono, reading.times, Contour(reading.asked, reading.heard))
    else:
        _whole_range(axes, mono)
    axes.set_title(reading.summary, loc="left", fontsize=10)
    if reading.times is None:
        _events(axes, reading)
    elif reading.lane != "notes":
        axes = _levels(axes, reading)
    _legend(axes)


def _contour(axes: Axes, mono: np.ndarray, reading: Reading, name: str, titled: bool) -> None:
    assert reading.times is not None
    contour = reading.contours[name]
    if name == "pitch_st":
        _pitches(axes, mono, reading.times, contour)
    else:
        if name == "centroid_st":
            _whole_range(axes, mono)
        _curves(axes, reading.times, *contour)
    axes.set_ylabel(CONTOURS[name])
    axes.set_title(reading.summary if titled else "", loc="left", fontsize=10)
    _legend(axes)


def _shapes(axes: Axes, reading: Reading) -> None:
    _curves(axes, band_centres(), reading.asked, reading.heard)
    axes.set(xscale="log", xlabel="Hz", ylabel="mean spectrum, dB")
    axes.set_xticks(list(TICKS_HZ), TICKS_HZ.values())
    axes.set_title(reading.summary, loc="left", fontsize=10)
    _legend(axes)


def _curves(axes: Axes, places: np.ndarray, asked: np.ndarray, heard: np.ndarray) -> None:
    axes.plot(places, asked, color=ASKED, linewidth=5, alpha=0.6, label="asked")
    axes.plot(places, heard, color=HEARD, linewidth=2, label="heard")


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0, borderpad=0.2
    )


def _spectrogram(axes: Axes, mono: np.ndarray, low: float, high: float, fft: int) -> None:
    """On an axis of MIDI pitch, which is logarithmic in frequency."""
    hop = max(32, len(mono) // COLUMNS)
    magnitudes = np.abs(librosa.stft(np.pad(mono, fft // 2), n_fft=fft, hop_length=hop, center=False))
    decibels = librosa.amplitude_to_db(magnitudes, ref=max(magnitudes.max(), 0.1), top_db=None)
    bins = librosa.midi_to_hz(np.linspace(low, high, 400)) * fft / RATE
    image = np.array([np.interp(bins, np.arange(len(column)), column) for column in decibels.T]).T
    extent = (-0.5 * hop / RATE, (image.shape[1] - 0.5) * hop / RATE, low, high)
    axes.imshow(image, "Greys", origin="lower", aspect="auto", extent=extent, vmin=-RANGE_DB, vmax=25)
    axes.set_ylim(low, high)


def _pitches(axes: Axes, mono: np.ndarray, times: np.ndarray, contour: Contour) -> None:
    asked = contour.asked[~np.isnan(contour.asked)]
    low, high = (asked.min() - 14, asked.max() + 14) if len(asked) else FULL_RANGE
    _spectrogram(axes, mono, low, high, fft=4096)
    leaps = np.abs(np.diff(contour.asked, prepend=np.nan)) > 0.75  # not joined up, unlike a bend
    line = np.where(leaps, np.nan, contour.asked)
    axes.plot(times, line, color=ASKED, linewidth=6, alpha=0.6, solid_capstyle="butt", label="asked")
    axes.plot(times, contour.heard, ".", color=HEARD, markersize=2.5, label="heard")
    octaves = np.arange(np.ceil(low / 12) * 12, high, 12)
    axes.set_yticks(octaves, librosa.midi_to_note(octaves))
    axes.set_ylabel("pitch")


def _chords(axes: Axes, reading: Reading) -> None:
    assert reading.times is not None and reading.chords is not None
    for label, classes, colour, width, alpha in (
        ("asked", reading.chords.asked, ASKED, 9, 0.6),
        ("heard", reading.chords.heard, HEARD, 2.5, 1),
    ):
        rows = np.where(classes, np.arange(12), np.nan)
        lines = axes.plot(reading.times, rows, color=colour, lw=width, alpha=alpha, solid_capstyle="butt")
        lines[0].set_label(label)
    axes.set_yticks(range(12), librosa.midi_to_note(np.arange(12), octave=False))
    axes.set(ylabel="pitch class", ylim=(-0.7, 11.7))
    axes.set_title("chords: the tones asked for, and as many of the strongest heard", loc="left", fontsize=10)
    _legend(axes)


def _levels(axes: Axes, reading: Reading) -> Axes:
    assert reading.times is not None
    over = axes.twinx()
    _curves(over, reading.times, reading.asked, reading.heard)
    both = np.concatenate((reading.asked, reading.heard))
    over.set(ylabel="dBFS", ylim=(np.nanmin(both) - 6, np.nanmax(both) + 6))
    return over


def _events(axes: Axes, reading: Reading) -> None:
    """Asked times hang from the top and heard ones rise from below, so that a match makes one line."""
    for label, times, span, colour in (
        ("asked", reading.asked, (0.5, 1), ASKED),
        ("heard", reading.heard, (0, 0.5), HEARD),
    ):
        width = 1.8 if len(times) < 200 else 0.3
        axes.vlines(
            times, span[0], span[1], colour, label=label, lw=width, transform=axes.get_xaxis_transform()
        )
