"""From a cue to the decoder's audio: the frames to make, the windows that make them in turn, a decode."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls.control import Canvas
from engine.cue import MAX_SECONDS, MIN_LOOP, MIN_SECONDS, Cue, Note
from engine.models.backbone import Backbone, seeded
from engine.palette.adapter import Palette
from engine.palette.contours import contours, is_tune
from engine.prompts import natural_fall
from engine.retiming import Rows
from engine.sampling.anchor import Anchor
from engine.sampling.context import Given
from engine.sampling.readers import Reader
from engine.sampling.recipes import Recipe
from engine.sampling.register import register
from engine.sampling.sampler import position
from engine.sampling.source import Source
from engine.sampling.window import Method, Window, sampled_frames

CONTEXT = 2.0  # seconds that a window sees on each side of what it makes
AHEAD = 0.5  # seconds at the end of a window that the next one makes again
SPILL = 2  # frames before a sound that hold something of it
JOIN = 0.06  # seconds over which one rendering gives way to another


class Batch(NamedTuple):
    audio: Tensor  # [takes, audio channels, samples]
    latent: Tensor  # of that audio
    effort: Tensor | float  # how far guidance moved it
    first: int  # the frame of the take at which both start


class Span(NamedTuple):
    """A window's frames, counted on past both ends of a loop."""

    start: int
    stop: int
    settles: range


class Plan:
    """All that the takes of one cue have in common.

    A loop is made a whole number of frames long and played at `rate`, so its lanes are stretched to suit.
    """

    def __init__(
        self, backbone: Backbone, read: Reader, recipe: Recipe, cue: Cue, palette: Palette | None = None
    ) -> None:
        self.method, self.cue = Method(backbone, read, recipe, palette), cue
        self.rate = float(backbone.rate)
        needed = (cue.seconds + cue.tail) * backbone.rate / backbone.hop
        frames = max(math.ceil(needed) + backbone.margin, backbone.min_frames)
        self.short = 0  # frames of the decoder's margin that the window has no room for
        if cue.loop:
            frames = max(round(needed), math.ceil(MIN_LOOP * backbone.rate / backbone.hop))
            self.rate = frames * backbone.hop * cue.rate / round(cue.seconds * cue.rate)
        elif needed <= backbone.max_frames:  # a margin alone is not worth a second window
            frames, self.short = min(frames, backbone.max_frames), max(frames - backbone.max_frames, 0)
        self.heard = _stretched(cue, self.rate / backbone.rate) if cue.loop else cue
        fall = backbone.fall(cue.prompt) if cue.follow else 0.0
        canvas = Canvas(
            frames,
            backbone.rate,
            backbone.hop,
            backbone.device,
            natural_fall(cue.prompt) if fall is None else fall,
        )
        with torch.no_grad():
            found = contours(self.heard, canvas, partial(register, backbone, cue.prompt))
        self.canvas = replace(canvas, contours=found)
        first, last = (time * self.rate / backbone.hop for time in cue.redo or (0, math.inf))
        self.free = range(max(math.floor(first) - SPILL, 0), math.ceil(min(last, frames)))
        if cue.redo and not cue.loop and cue.redo[1] >= cue.seconds + cue.tail:
            self.free = range(self.free.start, frames)
        self.source = cue.source and Source(cue, canvas, self.rate, self.free, backbone.audio_channels)
        self.spans = list(self._spans())
        self._latest: dict[Span, Window] = {}  # lru_cache would make a cycle, which holds on to the audio

    def window(self, span: Span) -> Window:
        if span not in self._latest:
            self._latest = {span: self._window(span)}
        return self._latest[span]

    def drops_a_tune(self) -> bool:
        lanes = self.cue.follow.keys() & {"sketch", "notes"}
        return lanes == {"sketch"} and "pitch" not in self.canvas.contours and is_tune(self.cue, self.canvas)

    def _spans(self) -> Iterator[Span]:
        backbone, _, recipe, _ = self.method
        low, high = (-math.inf, math.inf) if self.cue.loop else (0, self.canvas.frames)
        context = min(self.canvas.count(CONTEXT), backbone.max_frames // 4)
        ahead, done = min(self.canvas.count(AHEAD), context), self.free.start
        while done < self.free.stop:
            extends = done == self.free.start and self.free.stop == high  # all its sound comes from before
            start = int(max(done - context * (1 + extends), low))
            wanted = int(min(self.free.stop + context, high)) - start
            fits = wanted <= backbone.max_frames
            stop = int(min(start + sampled_frames(backbone, recipe, min(wanted, backbone.max_frames)), high))
            settles = range(done, self.free.stop if fits else min(stop, self.free.stop) - ahead)
            yield Span(start, stop, settles)
            done = settles.stop

    def _places(self, first: int, stop: int) -> Tensor:
        return torch.arange(first, stop, device=self.canvas.device) % self.canvas.frames

    def _window(self, span: Span) -> Window:
        cue, whole = self.heard, self.canvas
        frame, places = whole.hop / whole.rate, self._places(span.start, span.stop)
        start, length = span.start * frame, len(places) * frame
        contours = {name: contour[:, places] for name, contour in whole.contours.items()}
        canvas = replace(whole, frames=len(places), contours=contours)
        if cue.loop or len(places) < whole.frames:
            rows = Rows.of(cue)
            drones = [n for n in rows.notes if cue.loop and not whole.fall and _spans_all(n, cue.seconds)]
            rows = replace(rows, notes=tuple(note for note in rows.notes if note not in drones))
            rows = rows.excerpt(start, length, cue.seconds if cue.loop else None)
            rows = replace(rows, notes=(*rows.notes, *(replace(n, start=0, end=length) for n in drones)))
            rows = rows.filling(Rows.of(cue))
            seconds = length if cue.loop else min(max(cue.seconds - start, MIN_SECONDS), length)
            cue = replace(cue, **vars(rows), seconds=seconds, takes=1, loop=False, redo=None)
        if self.cue.loop:  # it never ends
            return Window(self.method, cue, canvas, 2 * length, whole.frames)
        return Window(self.method, cue, canvas, (whole.frames - span.start) * frame)

    @torch.no_grad()
    def sample(
        self, seeds: Sequence[int], progress: Callable[[float], None] = lambda fraction: None
    ) -> Batch:
        backbone, whole = self.method.backbone, self.canvas
        generators = seeded(backbone.device, seeds)
        made = torch.zeros(len(seeds), whole.frames, backbone.channels, device=backbone.device)
        settled = torch.zeros(1, whole.frames, 1, dtype=torch.bool, device=backbone.device)
        effort: Tensor | float = 0.0
        anchor = Anchor(backbone, self.method.read, generators) if self._is_anchored() else None
        for number, span in enumerate(self.spans):
            window, places = self.window(span), self._places(span.start, span.stop)
            given = self._given(window, span, made[:, places], settled[:, places])

            def report(fraction: float, done: int = number) -> None:
                progress((done + fraction) / len(self.spans))

            if anchor and given and not number:
                kept = slice(window.canvas.frames)
                anchor.hear(given.latent[:, kept], given.freedom[:, kept].mT == 0, window.cue, window.canvas)
            latent, moved = window.sample(generators, given, anchor, report)
            if anchor and span is not self.spans[-1]:
                anchor.hear(latent, 1.0, window.cue, window.canvas)
            made[:, places[: whole.frames]] = latent[:, : whole.frames]
            settled[:, span.settles.start : span.settles.stop] = True
            effort = effort + moved / len(self.spans)
        reach = backbone.margin + (whole.count(JOIN) + 2) * (self.cue.loop or bool(self.cue.redo))
        first, stop = self.free.start - reach, self.free.stop + reach
        if not self.cue.loop:
            first, stop = max(first, 0), min(stop, whole.frames)
        latent = made[:, self._places(first, stop)]
        padded = F.pad(latent.mT, (0, self.short), "replicate").mT
        decode = partial(backbone.decode, padded, generators)
        return Batch(self.source.restored(decode) if self.source else decode(), latent, effort, first)

    def _is_anchored(self) -> bool:
        """Not where the sound is asked to change, nor under notes, whose pitches a mean would carry."""
        shaped = self.cue.follow.keys() & {"notes", "sketch", "brightness", "timbre"}
        return self.method.recipe.scaled and not (shaped or self.cue.restyle or self.cue.vary)

    def _given(self, window: Window, span: Span, made: Tensor, settled: Tensor) -> Given | None:
        """The source, under what earlier windows have settled."""
        (backbone, *_), cue = self.method, self.cue
        if not cue.source and span is self.spans[0]:
            return None
        rest, places = (0, 0, 0, window.frames - made.shape[1]), self._places(span.start, span.stop)
        latent, freedom = made.new_zeros(1), made.new_ones(1, len(places), 1)
        if cue.source and self.source:
            latent = window.encoded(self.source.at(places))
            varied = position(backbone, window.frames, _noisiness(cue))
            # The margin past a source that fills the take goes with it, or sampling would start from noise.
            fills = cue.source.seconds > cue.seconds + cue.tail - backbone.hop / self.rate
            freedom[:, (places < cue.source.seconds * self.rate / backbone.hop) | fills] = varied
            freedom[:, (places < self.free.start) | (places >= self.free.stop)] = 0
        settled = F.pad(settled, rest)
        freedom = F.pad(freedom, rest, value=float(freedom.max()))
        return Given(torch.where(settled, F.pad(made, rest), latent), freedom * ~settled)


def _spans_all(note: Note, seconds: float) -> bool:
    """On a sound that sustains, such a note is held round a loop and not struck again."""
    return note.start < 1e-3 and note.end > seconds - 1e-3 and not note.bend


def _noisiness(cue: Cue) -> float:
    """A latent keeps its timbre until it is nearly all noise, so most of a restyling's range lies there."""
    return 1.0 if cue.vary is None else 1 - (1 - cue.vary) ** (3.5 if cue.restyle else 1)


def _stretched(cue: Cue, factor: float) -> Cue:
    sketch = cue.sketch and replace(cue.sketch, rate=round(cue.sketch.rate / factor))
    return replace(
        cue,
        **vars(Rows.of(cue).stretched(factor)),
        seconds=min(cue.seconds * factor, MAX_SECONDS),
        takes=1,
        redo=None,
        sketch=sketch,
        timbre=sketch if cue.timbre == cue.sketch else cue.timbre,
    )
