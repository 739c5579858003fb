"""Render DOCS/gallery.md and DOCS/demonstrations.md, with their takes and plots in DOCS/gallery/.

python benchmarks/gallery.py [--docs FOLDER] [--only NAME,NAME] [--model MODEL]
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from random import Random

import numpy as np
import soundfile
from PIL import Image

from bridge.cli import render
from bridge.options import add_model_options, some_of
from bridge.plot import draw
from bridge.selection import read_request
from engine.cue import RECORDINGS
from engine.evaluation.performances import RATE, bark, burst, curve, in_a_room, noise, shaped, voice
from engine.meters import measure
from engine.render import Renderer

ROOT = Path(__file__).parents[1]
PLOT_WIDTH, PLOT_COLOURS = 880, 64
SEED = 1
# What follows `cuelatch render`, run from the repository's root.
TAKES = {
    "cello": '"bowed cello" --midi examples/line.mid --volume 0:-24,4:0,8:-12',
    "saxophone": '"tenor saxophone" --midi examples/line.mid',
    "piano": '"grand piano" --midi examples/line.mid',
    "drums": '"a funky drum groove" --bpm 104 --seconds 8',
    "footsteps": '"footsteps on gravel" --hits 0.4,1.1,1.8,2.4,2.9,3.3,3.7,4.1,5.6,6.4 --seconds 8',
    "dog": '"a dog barking" --hits 0.5,1,3,3.4,3.8,6 --seconds 8',
    "rain": '"heavy rain" --volume 0:-30,5:0,8:-20',
    "helicopter": '"a helicopter flying past" --volume 0:-30,4:0,8:-30',
}
DEMONSTRATIONS = {
    "barks": '"a dog barking" --sketch docs/gallery/barks.ogg',
    "siren": '"a siren with a rising pitch" --sketch docs/gallery/sine.ogg',
    "cymbal": '"a cymbal crash that fades out" --sketch docs/gallery/noise.ogg',
    "texture": '"footsteps on gravel" --sketch docs/gallery/steps.ogg --timbre docs/gallery/crackle.ogg',
}
PAGES = {
    "gallery": (TAKES, ""),
    "demonstrations": (
        DEMONSTRATIONS,
        "The Audio Palette paper's four demonstrations, from synthetic sketches: barks that swell and fall, "
        "a rising sine as a siren, darkening noise as a cymbal, and footsteps with a brittle texture.\n\n",
    ),
}
INTRODUCTION = f"""# {{title}}

{{opening}}Raw takes of the {{model}} model, each with seed {SEED}, so none is the best of several. In a \
plot, blue is what a lane asked for and orange is what [the meters](meters.md) heard. The audio is \
compressed, and lowered where it would clip. `python benchmarks/gallery.py` makes this page again.
"""


def recordings() -> dict[str, np.ndarray]:
    """The demonstrations' sketches and timbre, by file name."""
    rng = Random(SEED)
    barks = [(0.3 + 0.6 * n, bark(rng, 62) * 10 ** (-abs(n - 4) / 4)) for n in range(9)]
    siren = shaped(voice(curve(4.5, 69, 86), 0.0), 0.05, 0)
    cymbal = shaped(noise(rng, np.exp2(curve(3.5, *np.log2((8000, 1500))))), 0.002, 0, -16, -28)
    steps = [(0.3 + 0.55 * n + rng.uniform(0, 0.06), burst(rng, 55)) for n in range(9)]
    crackle = [(rng.uniform(0, 2), burst(rng, 76)[: RATE // 50] * rng.random()) for _ in range(150)]
    return {
        "barks.ogg": in_a_room(rng, barks, 6),
        "sine.ogg": in_a_room(rng, [(0.25, siren)], 5),
        "noise.ogg": in_a_room(rng, [(0.25, cymbal)], 4),
        "steps.ogg": in_a_room(rng, steps, 5.5),
        "crackle.ogg": in_a_room(rng, crackle, 2),
    }


def add_take(renderer: Renderer, name: str, words: str, folder: Path) -> str:
    """Write the take and its plot, and return its part of the page."""
    command = f"{words} --seed {SEED} --raw"
    parser = argparse.ArgumentParser()
    render.add_arguments(parser)
    args = parser.parse_args(shlex.split(command))
    args.midi = args.midi and ROOT / args.midi
    links = [f"[Listen](gallery/{name}.mp3)"]
    for lane in RECORDINGS:
        if given := getattr(args, lane):
            soundfile.write(folder / given.name, recordings()[given.name], RATE)
            setattr(args, lane, folder / given.name)
            links.append(f"[the {lane}](gallery/{given.name})")
    cue = read_request(args.prompt, args).cue
    audio = renderer.render(cue).takes[0].audio
    soundfile.write(folder / f"{name}.mp3", audio / max(1, np.abs(audio).max() / 0.9), cue.rate)

    readings, plot = measure(cue, audio, cue.rate), folder / f"{name}.png"
    draw(plot, cue, audio, cue.rate, readings)
    with Image.open(plot) as full:
        small = full.convert("RGB").resize((PLOT_WIDTH, full.height * PLOT_WIDTH // full.width))
    small.quantize(PLOT_COLOURS, Image.Quantize.FASTOCTREE).save(plot, optimize=True)
    scores = "".join(f"- {reading.summary}\n" for reading in readings)
    return (
        f"## {name.capitalize()}\n\n```sh\ncuelatch render {command}\n```\n\n{', '.join(links)}\n\n"
        f"{scores}\n![The lanes and the take of {cue.prompt}](gallery/{name}.png)\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, default=ROOT / "docs")
    parser.add_argument("--only", type=some_of([*TAKES, *DEMONSTRATIONS]), default="all")
    add_model_options(parser)
    args = parser.parse_args()
    folder = args.docs / "gallery"
    folder.mkdir(parents=True, exist_ok=True)
    renderer = Renderer(args.model, args.device, args.adapter)
    for page, (takes, opening) in PAGES.items():
        if parts := [add_take(renderer, name, takes[name], folder) for name in args.only if name in takes]:
            introduction = INTRODUCTION.format(title=page.capitalize(), opening=opening, model=renderer.model)
            (args.docs / f"{page}.md").write_text("\n".join([introduction, *parts]), encoding="utf-8")
    print(f"{folder}: {sum(path.stat().st_size for path in folder.iterdir()) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
