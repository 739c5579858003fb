"""`train`, for seconds, on a corpus of a few made-up recordings."""

import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.controls import CONTROLS
from engine.cue import Note
from engine.devices import pick_device
from engine.models import crepe
from engine.models.builtin.files import TRANSFORMER
from engine.models.weights import read_weights
from engine.training.data import scores, sounds
from engine.training.data.arranging import play_notes
from engine.training.data.recordings import load_recordings, usable_rows
from engine.training.loop import fit
from engine.training.muon import Muon

RATE = 44100


@pytest.fixture
def corpus(tmp_path):
    times = np.arange(3 * RATE) / RATE
    noise = 0.1 * np.random.default_rng(0).standard_normal(len(times))
    tone = 0.2 * np.sin(2 * np.pi * 220 * times)
    step = noise[:9000] * np.exp(-30 * times[:9000])
    rows = [
        ("rain falling", "rain", "ambience", "", "train", "CC0", "kept", noise),
        ("a footstep", "footsteps", "foley", "", "train", "CC-BY", "kept too", step),
        ("a voice singing ah, sustained", "singing voice", "instrument", 57, "train", "CC0", "kept", tone),
        ("wind blowing", "wind", "ambience", "", "train", "CC-BY-NC", "not for sale", noise),
        ("a dog barking", "dog", "animal", "", "test", "CC0", "held out", noise),
    ]  # fmt: skip
    with (tmp_path / "corpus.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["file", "source", "caption", "category", "kind", "midi_note", "split", "licence", "author"]
        )
        for number, (*labels, audio) in enumerate(rows):
            soundfile.write(tmp_path / f"{number}.wav", audio, RATE)
            table.writerow([f"{number}.wav", "here", *labels])
    return tmp_path


@pytest.mark.skipif(not shutil.which("fluidsynth"), reason="needs fluidsynth")
def test_train_makes_a_model_that_renders_and_leaves_out_what_it_must(cuelatch, corpus, tmp_path, hurried):
    model = tmp_path / "model"
    brief = ("--autoencoder-minutes", 0.001, "--transformer-minutes", 0.001, "--head-steps", 1, "--cues", 2)
    trained = cuelatch(
        "train",
        model,
        "--corpus",
        corpus,
        "--clips",
        12,
        "--width",
        128,
        "--audio-minutes",
        0.1,
        "--lanes",
        "volume",
        *brief,
    )
    assert trained.code == 0, trained.err
    assert (
        model / "credits.csv"
    ).read_text() == "author,source,licence\nkept,here,CC0\nkept too,here,CC-BY\n"
    known = set(read_weights(model / TRANSFORMER)[1]["wordings"].values())
    assert known & {"rain", "footsteps"}
    assert not known & {"wind", "dog barking"}

    made = cuelatch(
        "render", "rain", "--model", model, "--seconds", 1, "--volume", -6, "-o", tmp_path, "--json"
    )
    assert made.code == 0, made.err
    audio, _ = soundfile.read(json.loads(made.out)["takes"][0]["path"])
    assert len(audio) == RATE
    assert audio.std() > 0


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(2, 2)


def test_training_carries_on_from_its_checkpoint(tmp_path):
    def train(minutes):
        model, losses = Line().to(pick_device()), []

        def loss(rows):
            losses.append(sum((p - 1).square().sum() for p in model.parameters()))
            return losses[-1]

        fit(
            "line",
            model,
            lambda: (torch.zeros(1),),
            loss,
            minutes=minutes,
            learning_rate=0.5,
            folder=tmp_path,
            report=print,
        )
        return losses[0].item(), sum((p - 1).square().sum() for p in model.parameters()).item()

    (start, reached), (resumed, _) = train(0.005), train(0.01)
    assert reached < start
    assert resumed == pytest.approx(reached)


def test_the_teachers_read_a_known_signal():
    times = torch.arange(96 * 2048) / RATE
    audio = (
        0.1 * sum(torch.sin(2 * torch.pi * 220 * k * times) / k for k in range(1, 6)) * (times % 0.5 < 0.3)
    )
    with torch.no_grad():
        notes, chords, hits, grid, volume = (
            CONTROLS[lane].teach(audio[None, None].to(pick_device()), RATE, 2048)[0].cpu()
            for lane in ("notes", "chords", "hits", "grid", "volume")
        )
    assert volume[3, 0] * 10 - 30 == pytest.approx(-21.4, abs=0.2)
    assert CONTROLS["notes"].LOWEST_PITCH + notes[3, :360].argmax() / 5 == pytest.approx(57, abs=0.15)
    assert notes[8].max() < 0.01
    assert (chords[3] > 0.5).nonzero().flatten().tolist() == [9]
    for curve, slack in ((hits.flatten(), 0.005), (grid.flatten(), 0.035)):
        step = len(times) / len(curve) / RATE
        for start in (1.0, 2.0, 3.0):
            first = round((start - 0.2) / step)
            peak = first + curve[first : round((start + 0.2) / step)].argmax()
            assert (peak + 0.5) * step == pytest.approx(start, abs=slack)


@pytest.mark.parametrize("background", [0, 1e-4, 1e-2])
def test_the_onset_teacher_hears_nothing_before_a_sound_starts(background):
    audio = background * torch.randn(1, 1, 32 * 2048, generator=torch.Generator().manual_seed(0))
    audio[..., RATE:] += 0.3 * torch.sin(torch.arange(32 * 2048 - RATE) / 5)
    onset = CONTROLS["hits"].teach(audio, RATE, 2048).flatten()
    assert onset[4 : round(0.98 * RATE / 256)].max() < 0.2 < 0.5 < onset.max()


def test_our_pass_through_crepe_gives_what_torchcrepe_does():
    weights = crepe.load(torch.device("cpu"))
    model = pytest.importorskip("torchcrepe", exc_type=(ImportError, OSError)).Crepe("tiny").eval()
    model.load_state_dict(weights)
    windows = torch.randn(4, 1024, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(crepe.forward(weights, windows), model(windows), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["notes", "chords", "hits", "volume", "brightness", "timbre"])
@pytest.mark.parametrize(("rate", "hop"), [(44100, 2048), (44100, 4096), (8000, 256)])
def test_a_teacher_passes_finite_gradients_at_any_rate_and_through_silence(name, rate, hop):
    audio = 0.1 * torch.randn(1, 2, 16 * hop, generator=torch.Generator().manual_seed(0))
    audio[..., : 8 * hop] = 0
    taught = CONTROLS[name].teach(audio.requires_grad_(), rate, hop)
    (gradient,) = torch.autograd.grad(taught.sum(), audio)
    assert taught.shape == (1, 16, CONTROLS[name].SIZE)
    assert gradient.isfinite().all()
    assert gradient.any()


@given(
    st.integers(0, 2**31),
    st.sampled_from(sounds.INSTRUMENTS),
    st.sampled_from(["pulse", "long", "free", "figured", "run"]),
    st.booleans(),
)
def test_training_lines_stay_in_the_instruments_range_and_the_clip(seed, instrument, pace, chords):
    rng = np.random.default_rng(seed)
    starts = scores.rhythm(rng, 8.0, pace, scores.beats(rng, 8.0))
    line = scores.line(rng, (instrument.low, instrument.high), starts, 8.0, False, chords)
    assert line
    assert all(instrument.low - 1.5 < note.pitch < instrument.high + 1.5 for note in line)  # some are detuned
    assert {note.start for note in line} <= set(starts[starts < 8])


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    starts = [torch.randn(shape) for shape in ((8, 24), (8, 24), (24, 8))]
    ours, theirs = ([torch.nn.Parameter(one.clone()) for one in starts] for _ in range(2))
    optimisers = Muon(ours), torch.optim.Muon(theirs, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    for one, other, start in zip(ours, theirs, starts, strict=True):
        assert (one - other).norm() < 0.05 * (other - start).norm()


def test_a_recorded_note_is_retuned_to_the_pitch_that_it_is_played_at(corpus):
    times = np.arange(RATE) / RATE
    soundfile.write(corpus / "2.wav", 0.2 * np.sin(2 * np.pi * 220 * 2 ** (0.3 / 12) * times), RATE)
    (sharp,) = (one for one in load_recordings(corpus, usable_rows(corpus, "train")) if one.row["midi_note"])
    audio = play_notes(np.random.default_rng(0), [Note(0, 0.8, 57)], [sharp], True, RATE)
    assert np.abs(np.fft.rfft(audio, 16 * RATE)).argmax() / 16 == pytest.approx(220, abs=0.2)
