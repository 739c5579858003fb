"""On the CPU, a stand-in takes the place of the capture. With CUDA, the same tests use real graphs."""

import gc
import weakref
from functools import cache
from importlib import util
from types import SimpleNamespace

import pytest
import torch
from stable_audio_models import write_model
from stable_audio_parity_runs import noise
from torch.fx.experimental.proxy_tensor import make_fx

from engine.cue import Cue, Note
from engine.models import graphs
from engine.models.backbone import Estimate
from engine.models.catalogue import load_backbone
from engine.palette.adapter import Adapter
from engine.render import Renderer

NEEDS_LIBRARY = pytest.mark.skipif(
    not util.find_spec("stable_audio_tools"), reason="needs stable-audio-tools"
)
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
FRAMES = 20

pytestmark = [
    pytest.mark.filterwarnings("ignore:::stable_audio_tools"),
    pytest.mark.filterwarnings("error:A step runs without"),
]


def stand_in(work, device):
    """As a graph does, it repeats the operators on the same memory, and runs none of the Python again."""
    traced = make_fx(work)()
    results = traced()

    def replay():
        for old, new in zip(results, traced(), strict=True):
            old.copy_(new)

    return replay, results


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
def rig(request, monkeypatch):
    """Switches graphs on, and counts captures and replays."""
    rig = SimpleNamespace(device=torch.device(request.param), captures=0, replays=0)
    capture = graphs.capture if request.param == "cuda" else stand_in

    def counted(work, device):
        rig.captures += 1
        replay, results = capture(work, device)

        def counted_replay():
            rig.replays += 1
            replay()

        return counted_replay, results

    monkeypatch.setattr(graphs, "capture", counted)
    monkeypatch.setattr(graphs, "is_on", lambda device: True)
    with torch.no_grad():
        yield rig


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return cache(lambda family: str(write_model(tmp_path_factory.mktemp(family), family)))


class Toy:
    def __init__(self, device):
        self.device, self.table = device, torch.full((1,), 2.0, device=device)

    def predict(self, latent, times, conditioning):
        return latent * self.table + times[:, None, None], latent + conditioning

    def estimate(self, latent, t, output, hidden):
        return Estimate(output, latent, hidden=hidden)

    def denoise(self, latent, t, conditioning):
        return self.estimate(latent, t, *self.predict(latent, latent.new_full((1,), t), conditioning))

    def step(self, frames, conditioning=1.0):
        return graphs.denoiser(self, conditioning)(torch.ones(1, frames, 1, device=self.device), 0.5)


@pytest.mark.parametrize(
    "name", ["built-in", *(pytest.param(name, marks=NEEDS_LIBRARY) for name in ("v", "sa3-medium"))]
)
def test_replays_follow_the_latent_the_time_the_text_and_the_adapter(rig, folders, name):
    model = load_backbone(name if name == "built-in" else folders(name), rig.device)
    adapter = Adapter(model.sockets)
    for seed, parameter in enumerate(adapter.parameters()):
        parameter.data = 0.05 * noise(*parameter.shape, seed=seed)[0]
    adapter.to(rig.device)
    first, second = (noise(FRAMES, adapter.write.out_features, seed=seed).to(rig.device) for seed in (1, 2))
    dog, cat = (model.condition([prompt], 1, FRAMES) for prompt in ("dog", "cat"))
    takes = [(dog,), (cat,), (dog, adapter, first), (dog, adapter, second), (cat, adapter, second)]
    denoisers = [graphs.denoiser(model, *take) for take in takes]
    steps = [(noise(FRAMES, model.channels, seed=n).to(rig.device), t) for n, t in enumerate((0.9, 0.4))]

    replayed = [denoise(*step) for step in steps for denoise in denoisers]  # in turns, and all are kept
    assert (rig.captures, rig.replays) == (2, 10)
    with torch.enable_grad():
        plain = [denoise(*step) for step in steps for denoise in denoisers]
    assert rig.replays == 10
    torch.testing.assert_close(replayed, plain)
    assert len({float(one.clean.sum()) for one in plain}) == 10


def test_takes_are_the_same_with_graphs(rig, monkeypatch):
    renderer = Renderer("built-in", rig.device.type)
    cues = [Cue("flute", 1.0, notes=(Note(0, 1, pitch),), follow={"notes": 1.0}) for pitch in (60, 67)]
    replayed = [renderer.render(cue).takes[0].audio for cue in cues]
    assert (rig.captures, rig.replays) == (2, 16)  # a graph with CFG and one without serve both cues
    monkeypatch.setattr(graphs, "is_on", lambda device: False)
    torch.testing.assert_close(replayed, [renderer.render(cue).takes[0].audio for cue in cues])


def test_only_the_latest_graphs_are_kept_and_none_for_a_large_batch(rig):
    toy = Toy(rig.device)
    for frames in (1, 2, 3, 4, 1, 5, 1, 3, graphs.MOST_FRAMES + 1):
        assert toy.step(frames).clean.unique().tolist() == [2.5]
    assert (rig.captures, rig.replays) == (5, 8)
    toy.step(2)
    assert rig.captures == 6


def test_conditioning_that_is_no_tensor_gets_a_graph_of_its_own(rig):
    toy = Toy(rig.device)
    assert [toy.step(1, number).hidden.item() for number in (1.0, 5.0, 1.0)] == [2, 6, 2]
    assert rig.captures == 2


def test_memory_that_a_graph_reads_lives_as_long_as_it_does(rig, monkeypatch):
    monkeypatch.setattr(graphs, "capture", lambda work, device: (lambda: None, work()))  # which holds nothing
    toy = Toy(rig.device)
    toy.step(1)
    storage, toy.table = weakref.ref(toy.table.untyped_storage()), toy.table.clone()
    gc.collect()
    assert storage() is not None
    for frames in range(2, 2 + graphs.MOST_GRAPHS):
        toy.step(frames)
    gc.collect()
    assert storage() is None


def test_a_model_that_waits_for_the_device_runs_plainly(rig):
    class Waiting(Toy):
        def predict(self, latent, times, conditioning):
            return super().predict(latent, times * float(times[0] > 0), conditioning)

    toy = Waiting(rig.device)
    with pytest.warns(UserWarning, match="waits for the device"):
        assert toy.step(1).clean.item() == 2.5
    assert rig.captures == 0


def test_a_capture_that_fails_is_tried_once(rig, monkeypatch):
    def fail(work, device):
        raise torch.OutOfMemoryError("no room")

    monkeypatch.setattr(graphs, "capture", fail)
    toy = Toy(rig.device)
    with pytest.warns(UserWarning, match="no room") as caught:
        assert [toy.step(1).clean.item() for _ in range(2)] == [2.5, 2.5]
    assert len(caught) == 1


def test_graphs_are_off_unless_asked_for_on_cuda(monkeypatch):
    monkeypatch.delenv(graphs.SWITCH, raising=False)
    assert not graphs.is_on(torch.device("cuda"))
    monkeypatch.setenv(graphs.SWITCH, "1")
    assert graphs.is_on(torch.device("cuda"))
    assert not graphs.is_on(torch.device("cpu"))
