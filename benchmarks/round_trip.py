"""What the built-in autoencoder keeps of held-out recordings: pitch, level, attacks and the top band.

python benchmarks/round_trip.py CORPUS [--model FOLDER]
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy import signal

from engine.meters import notes, volume
from engine.meters.events import nearest
from engine.meters.sound import Sound
from engine.models.backbone import Backbone
from engine.models.catalogue import load_backbone
from engine.training.data.recordings import Recording, load_recordings, usable_rows

LONGEST = 3.0  # seconds of each recording
TOP_BAND = (12_000, 16_000)


def compare(backbone: Backbone, recording: Recording, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The errors of one recording, placed at a random offset within a latent frame."""
    rate = backbone.rate
    audio = np.pad(
        0.2 * recording.audio[: round(LONGEST * rate)],
        (rate // 10 + int(rng.integers(backbone.hop)), rate // 10),
    )
    audio = np.pad(audio, (0, -len(audio) % backbone.hop))
    back = backbone.decode(
        backbone.encode(torch.from_numpy(audio)[None, None]), [torch.Generator().manual_seed(0)]
    )
    before, after = (Sound(x, rate, len(audio) / rate) for x in (audio, back[0, 0].numpy()))

    levels = [volume.frame_levels(sound) for sound in (before, after)]
    errors = {"level, dB": (levels[1] - levels[0])[levels[0] > levels[0].max() - 20]}
    strong = before.attacks.times[before.attacks.accents > 0.5]
    if recording.row["kind"] in ("drum", "foley") and len(after.attacks.times):
        errors["attack time, ms"] = 1000 * (nearest(strong, after.attacks.times) - strong)
    hertz, powers = signal.welch(np.stack([before.mono, after.mono]), rate, nperseg=1024)
    top = powers[:, (hertz >= TOP_BAND[0]) & (hertz <= TOP_BAND[1])].sum(1)
    if top[0] > 1e-4 * powers[0].sum():
        errors["level from 12 to 16 kHz, dB"] = 10 * np.log10(top[1:] / top[0])
    if recording.row["midi_note"]:
        asked = np.full(len(audio) // notes.HOP, float(recording.row["midi_note"]))
        was, now = (notes.track_pitch(sound.mono, asked) for sound in (before, after))
        loud = volume.frame_levels(before, 2048, notes.HOP)[: len(asked)] > levels[0].max() - 25
        errors["pitch, cents"] = np.nan_to_num(100 * (now - was), nan=np.inf)[
            loud & (np.abs(was - asked) < 0.5)
        ]
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="built-in")
    args = parser.parse_args()
    backbone, rng = load_backbone(args.model, torch.device("cpu")), np.random.default_rng(0)
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    for recording in load_recordings(args.corpus, usable_rows(args.corpus, "test")):
        for name, values in compare(backbone, recording, rng).items():
            found[name].append(np.abs(values))
    print("| Error in | Recordings | Median | Within | Share |\n|---|---|---|---|---|")
    bounds = {"pitch, cents": 50, "level, dB": 1, "attack time, ms": 5, "level from 12 to 16 kHz, dB": 3}
    for name, bound in bounds.items():
        values = np.concatenate(found[name])
        share = np.mean(values <= bound)
        print(f"| {name} | {len(found[name])} | {np.median(values):.2f} | {bound} | {share:.0%} |")


if __name__ == "__main__":
    main()
