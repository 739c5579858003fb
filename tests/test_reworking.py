"""Loops, long cues and changed takes of the built-in model, measured on the audio."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.changes.ears import abruptness, colour_gap, distance, level, likeness
from engine.cue import Cue, Note
from engine.meters import measure
from engine.recording import Recording
from engine.retiming import Rows, value_at
from engine.sampling.takes import Plan
from engine.splice import splice

RATE = 44100
LINE = tuple(Note(0.5 * n, 0.5 * n + 0.45, pitch) for n, pitch in enumerate((62, 65, 69, 67)))


@pytest.fixture
def render(cuelatch, renderer, monkeypatch, tmp_path):
    """The samples that a command writes under `name`."""
    monkeypatch.setattr("engine.render.Renderer", lambda *_: renderer)
    monkeypatch.setattr("bridge.takes.score_take", lambda path, plot: [])
    monkeypatch.chdir(tmp_path)

    def run(name, *words):
        result = cuelatch("render", *words, "-o", f"{name}.wav")
        assert result.code == 0, result.err
        return soundfile.read(f"{name}.wav", dtype="float32", always_2d=True)[0]

    return run


def score(cue, audio, lane, name):
    return next(one for one in measure(replace(cue, follow={lane: 1}), audio, cue.rate)).scores[name]


def play(renderer, cue):
    return renderer.render(cue).takes[0].audio


def test_a_loop_of_a_held_sound_has_no_seam(render):
    loop = render("a", "rain", "--loop", "--seconds", 2.03, "--volume", -6, "--seed", 1)
    twice = np.tile(loop, (2, 1))
    moments = np.arange(0.2, 1.8, 0.05)
    assert len(loop) == round(2.03 * RATE)
    assert abruptness(twice, 2.03, moments) < 1
    for samples in (40, 2000):
        assert level(twice[len(loop) - samples : len(loop) + samples]) == pytest.approx(level(loop), abs=6)
    assert abs(loop[0] - loop[-1]) < np.quantile(np.abs(np.diff(loop, axis=0)), 0.99)


def test_a_loop_that_is_no_whole_number_of_frames_is_in_tune_and_rings_into_its_start(either):
    seconds = 21.5 * 2048 / RATE  # half a frame off, which is 40 cents
    asked = Cue("piano", seconds, notes=(Note(0.5, seconds, 69),), follow={"notes": 1}, loop=True, rate=48000)
    audio = play(either, asked)
    assert len(audio) == round(seconds * 48000)
    assert score(asked, audio, "notes", "tuning_cents") < 15
    assert level(audio[:960]) > level(audio[-960:]) - 10


@pytest.mark.parametrize("loop", [False, True])
def test_a_cue_of_many_windows_keeps_its_time(either, monkeypatch, loop):
    monkeypatch.setattr(either.backbone, "max_frames", 80)
    hits = tuple(0.1 + 0.47 * n for n in range(17) if not 5 < n < 15)  # one window has none
    asked = Cue("snare drum", 8.0, hits=hits, follow={"hits": 1}, loop=loop)
    seen, denoise = [], either.backbone.denoise
    monkeypatch.setattr(
        either.backbone, "denoise", lambda z, *rest: seen.append(z.shape[1]) or denoise(z, *rest)
    )
    audio = play(either, asked)
    assert max(seen) == 80
    assert score(asked, audio, "hits", "onset_f") > 0.85
    assert level(audio[4 * RATE : 6 * RATE]) < level(audio[: 2 * RATE]) - 20


def test_a_long_cue_comes_back_from_a_silence_with_the_same_sound(renderer, monkeypatch):
    monkeypatch.setattr(renderer.backbone, "max_frames", 100)
    lane = ((3, 0), (3, -60), (7, -60), (7, 0))
    takes = renderer.render(Cue("rain", 10.0, volume=lane, follow={"volume": 1}, takes=3)).takes
    starts, ends = (
        [take.audio[part] for take in takes] for part in (slice(2 * RATE), slice(-2 * RATE, None))
    )
    within = np.mean([colour_gap(*pair) for pair in zip(starts, ends, strict=True)])
    assert within < 0.5 * np.mean([colour_gap(starts[n - 1], ends[n]) for n in range(3)])


def test_a_take_that_fills_the_window_does_not_end_in_the_decoders_edge(renderer, monkeypatch):
    monkeypatch.setattr(renderer.backbone, "max_frames", 64)
    seconds, decode, seen = 64 * 2048 / RATE, renderer.backbone.decode, []
    monkeypatch.setattr(renderer.backbone, "decode", lambda z, g: seen.append(z.shape[1]) or decode(z, g))
    audio = play(renderer, Cue("bass", seconds, notes=(Note(0, 4, 40),), follow={"notes": 1}, raw=True))
    assert seen == [64 + renderer.backbone.margin]
    assert level(audio[-2048:]) < level(audio[-8192:-2048]) + 3


def test_a_long_latent_is_decoded_in_pieces_with_no_dip_between_them(renderer, monkeypatch):
    monkeypatch.setattr("engine.models.builtin.backbone.PIECE", 20)
    monkeypatch.setattr(renderer.backbone, "max_frames", 40)
    tone = 0.1 * torch.sin(torch.arange(100 * 2048) * (2 * torch.pi * 331 / RATE))
    audio = renderer.backbone.decode(renderer.backbone.encode(tone[None, None]), [torch.Generator()])
    levels = [level(part.numpy()) for part in audio[0, 0, 8000:-8000].split(800)]
    assert np.ptp(levels) < 3


def test_a_take_comes_again_identical_and_with_another_prompt_as_the_same_performance(render):
    first = render("a", "drum kit", "--seconds", 2, "--takes", 1, "--seed", 3)
    np.testing.assert_array_equal(render("b", "--from", "a.wav"), first)
    other = render("d", "drum kit", "--seconds", 2, "--seed", 4)
    assert likeness(first, render("c", "rock drums", "--from", "a.wav")) > likeness(first, other) + 0.2


def test_a_variation_moves_further_as_its_amount_grows(render):
    first = render("a", "drum kit", "--seconds", 2, "--seed", 3)
    amounts = (0, 0.2, 0.6, 1)
    gaps = [distance(first, render(f"v{x}", "--from", "a.wav", "--vary", x, "--seed", 9)) for x in amounts]
    assert 0 == gaps[0] < gaps[1] < gaps[2] < gaps[3]


@pytest.mark.parametrize("words", [("--tail", 0.3, "--rate", 48000, "--channels", 2), ("--loop",)])
@pytest.mark.parametrize(("start", "end"), [(0.6, 1.3), (0, 0.5), (1.5, 9)])
def test_redoing_a_part_changes_nothing_else_and_has_smooth_edges(render, words, start, end):
    first = render("a", "rain", "--seconds", 2, "--volume", -6, "--seed", 1, *words)
    second = render("b", "--from", "a.wav", "--redo", f"{start}-{end}", "--seed", 2)
    rate = soundfile.info("b.wav").samplerate
    changed = np.flatnonzero((first != second).any(1)) / rate
    assert start <= changed[0] < start + 0.01
    assert min(end, len(first) / rate) - 0.01 < changed[-1] < end
    steps = [level(second[at : at + 2000]) for at in range(1000, 2 * rate - 3000, 1000)]
    assert (
        np.ptp(steps)
        < np.ptp([level(first[at : at + 2000]) for at in range(1000, 2 * rate - 3000, 1000)]) + 3
    )


@pytest.mark.parametrize(("restyle", "amounts"), [(False, (0.35, 0.44)), (True, (0.6, 1.0))])
def test_every_amount_gives_its_own_variation(renderer, restyle, amounts):
    source = Recording(play(renderer, Cue("rain", 1.0)), RATE)
    less, more = (play(renderer, Cue("fire", 1.0, source=source, vary=x, restyle=restyle)) for x in amounts)
    assert not np.array_equal(less, more)


def test_the_shortest_loop_renders(renderer):
    assert len(play(renderer, Cue("rain", 0.25, loop=True))) == RATE // 4


def test_a_plan_is_freed_without_the_garbage_collector(renderer):
    gc.collect()
    gc.disable()
    try:
        play(renderer, Cue("rain", 0.5))
        assert not any(type(one) is Plan for one in gc.get_objects())
    finally:
        gc.enable()


def test_a_redone_part_follows_a_mended_note(either):
    old = Cue("clarinet", 2.0, notes=LINE, follow={"notes": 1})
    notes = tuple(replace(note, pitch=note.pitch + 3 * (note.start == 1)) for note in LINE)
    new = replace(old, notes=notes, source=Recording(play(either, old), RATE), redo=(1.0, 1.5), seed=1)
    assert score(new, play(either, new), "notes", "pitch_accuracy") > 0.92


def test_an_extension_keeps_the_original_and_carries_on(render):
    first = render("a", "rain", "--seconds", 2, "--seed", 1)
    longer, kept = render("b", "--from", "a.wav", "--seconds", 5, "--seed", 2), round(1.9 * RATE)
    assert len(longer) == 5 * RATE
    np.testing.assert_array_equal(longer[:kept], first[:kept])
    assert level(longer[4 * RATE :]) == pytest.approx(level(first), abs=4)
    assert abruptness(longer, 1.95, np.arange(0.2, 4.8, 0.05)) < 1
    assert colour_gap(first, longer[2 * RATE :]) < 3


def test_a_faint_stereo_recording_is_extended_at_its_own_level_and_width(render):
    left, right = (render(f"r{seed}", "rain", "--seconds", 2, "--seed", seed) for seed in (1, 2))
    soundfile.write("room.wav", np.hstack([left, 0.5 * right]) * 10 ** (-65 / 20) / left.std(), RATE, "FLOAT")
    old, new = np.split(render("a", "rain", "--from", "room.wav", "--seconds", 4, "--seed", 1), 2)
    assert [level(side) for side in new.T] == pytest.approx([level(side) for side in old.T], abs=5)
    assert abs(np.corrcoef(new.T)[0, 1]) < 0.3


def test_a_redo_that_starts_on_a_hit_can_take_it_out_or_put_it_in(render):
    first = render("a", "snare drum", "--hits", "0.4,1.1", "--seconds", 2.5, "--seed", 1)
    without = render("b", "--from", "a.wav", "--redo", "1.1-1.6", "--hits", 0.4, "--seed", 1)
    added = render("c", "--from", "a.wav", "--redo", "2-2.5", "--hits", "0.4,1.1,2", "--seed", 1)

    def hit(audio, time):
        return level(audio[round(time * RATE) :][: RATE // 20])

    assert hit(without, 1.105) < hit(first, 1.105) - 20
    assert hit(added, 2) > hit(first, 1.1) - 8


def test_hits_with_no_volume_lane_are_not_driven_far_over_the_usual_level(render):
    audio = render("a", "footsteps on gravel", "--hits", "0.4,1.1,1.7", "--seed", 1)
    assert max(level(audio[at : at + 2205]) for at in range(0, len(audio), 2205)) == pytest.approx(
        -12, abs=0.1
    )


def test_a_note_that_fills_a_loop_is_held_round_it(renderer):
    audio = play(renderer, Cue("organ", 2.0, notes=(Note(0, 2, 60),), follow={"notes": 1}, loop=True))
    assert min(level(audio[:1000]), level(audio[-1000:])) > level(audio) - 3


def test_a_restyled_recording_keeps_its_timing_and_takes_the_prompts_sound(render):
    from engine.evaluation.judge import Judge

    hits, times = (0.2, 0.9, 1.4, 2.3), np.arange(3 * RATE) / RATE
    thuds = sum(np.exp(-25 * (times - hit)) * (times >= hit) for hit in hits)
    soundfile.write("taps.wav", 0.4 * thuds * np.random.default_rng(0).uniform(-1, 1, len(times)), RATE)
    audio = render("a", "dog barking", "--from", "taps.wav", "--vary", 0.8, "--seed", 1)
    assert score(Cue("dog", 3.0, hits=hits), audio, "hits", "miss_ms") < 20
    assert Judge.load().hear(audio, RATE).name == "dog"


@given(st.floats(80, 4000), st.floats(0, 2 * np.pi))
def test_a_splice_holds_the_level_of_a_tone_whatever_its_phases(hertz, turn):
    angles = 2 * torch.pi * hertz * torch.arange(2646)[None] / RATE
    sine, cosine = (splice(wave(angles), wave(angles + turn)) for wave in (torch.sin, torch.cos))
    assert 0.7 < sine.hypot(cosine).min() <= sine.hypot(cosine).max() < 1.3
    assert sine[0, [0, -1]].tolist() == pytest.approx([0, float((angles + turn).sin()[0, -1])], abs=0.2)


@given(st.floats(60, 400), st.floats(0, 2 * np.pi))
def test_a_splice_of_a_low_tone_does_not_click(hertz, turn):
    angles = 2 * torch.pi * hertz * torch.arange(8000, dtype=torch.float64)[None] / RATE
    before, after = angles.sin(), (angles + turn).sin()
    parts = before[:, :2000], splice(before[:, 2000:4646], after[:, 2000:4646]), after[:, 4646:]
    assert torch.cat(parts, 1).diff(n=4).abs().max() < 1e-4


TIMES = st.lists(st.integers(0, 399).map(lambda n: n / 100), min_size=1, max_size=12, unique=True).map(sorted)


@given(TIMES, st.integers(-900, 900), st.integers(1, 1500))
def test_lanes_that_come_round_hold_at_each_time_what_they_did_a_period_before(times, first, length):
    start, seconds = first / 100 + 0.003, length / 100
    rows = Rows(volume=tuple((time, 7 * time % 5) for time in times), hits=tuple(times))
    excerpt = rows.excerpt(start, seconds, period=4)
    rounds = [time + 4 * turn - start for turn in range(-3, 7) for time in times]
    assert excerpt.hits == pytest.approx([time for time in rounds if 0 <= time < seconds])
    for time in np.linspace(0, seconds, 7):
        assert value_at(excerpt.volume, time) == pytest.approx(
            value_at(rows.volume, (start + time) % 4), abs=1e-5
        )
