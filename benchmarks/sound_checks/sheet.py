"""A contact sheet of spectrograms: for each class, takes beside held-out recordings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import librosa
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from engine.evaluation.sources import Source
from engine.meters.sound import RATE

from .material import Material, between

SECONDS, RANGE_DB, TOP_HZ, BANDS = 4.0, 80, 16000, 160
EACH = 2  # takes, and recordings, of a class


def draw_sheet(path: Path, material: Material, shown: Sequence[Source]) -> None:
    figure = Figure(figsize=(16, 1.9 * len(shown)), dpi=100, layout="constrained")
    for source, row in zip(shown, figure.subplots(len(shown), 2 * EACH, squeeze=False), strict=True):
        for n, real in enumerate(material.phrases(source, "test", EACH)):
            _draw(row[n], material.take(source, n), f"take: {source.prompts('test')[n]}")
            _draw(row[EACH + n], real, f"recordings: {source.name}")
    figure.savefig(path)


def _draw(axes: Axes, audio: np.ndarray, title: str) -> None:
    power = librosa.feature.melspectrogram(
        y=between(audio, 0, SECONDS), sr=RATE, n_fft=2048, hop_length=441, n_mels=BANDS, fmax=TOP_HZ
    )
    levels = librosa.power_to_db(power, ref=np.max, amin=1e-20, top_db=RANGE_DB)
    axes.imshow(levels, origin="lower", aspect="auto", cmap="magma", vmin=-RANGE_DB, vmax=0)
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()
