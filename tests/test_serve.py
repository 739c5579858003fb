"""The bridge over real UDP, around a stand-in renderer."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
from conftest import Client, StandInRenderer, bend, bundle, control, message, note, wait_for

from bridge import jobs
from bridge.jobs import JobQueue
from bridge.osc import tickets
from bridge.osc.service import Service
from bridge.osc.udp import UdpTransport
from bridge.scoring import Scorer
from engine.cue import Cue, Note
from engine.errors import CueLatchError


@pytest.fixture
def bridge(tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.osc.udp.WAKE", 0.01)
    renderer, to_score = StandInRenderer(), []
    queue = JobQueue(renderer, tmp_path / "takes", lambda *work: to_score.append(work))
    with closing(UdpTransport("127.0.0.1", 0)) as transport, closing(queue):
        thread = threading.Thread(target=transport.serve, args=(Service(queue, local=True),))
        thread.start()
        yield SimpleNamespace(
            port=transport.port, renderer=renderer, queue=queue, folder=tmp_path / "takes", to_score=to_score
        )
        transport.stop()
        thread.join()


@pytest.fixture
def client(bridge):
    client = Client(bridge.port)
    with client.socket:
        yield client


def ask(client, name, *messages, prompt="rain"):
    client.send("cue/new", name, prompt, 0.5)
    for address, *arguments in messages:
        client.send(f"cue/{address}", name, *arguments)
    client.send("cue/render", name)


def hold(bridge, client):
    """Start a render that goes on until `bridge.renderer.go` is set."""
    bridge.renderer.go.clear()
    ask(client, "held")
    assert bridge.renderer.started.wait(10)
    client.drain()


def test_a_cue_gives_progress_notices_and_takes(bridge, client):
    bridge.renderer.notices = ["The top voice was followed."]
    ask(client, "a", ("set", "seed", 7.0), ("set", "takes", 2), ("set", "tail", 0.25), prompt='Rain, "雨"')
    paths = [str(bridge.folder / f"rain-雨-seed{seed}.wav") for seed in (7, 8)]
    assert client.until("take") + client.until("take") == [
        ("progress", "a", 0),
        ("progress", "a", 0.5),
        ("progress", "a", 1),
        ("notice", "a", "The top voice was followed."),
        ("take", "a", paths[0], 0.75, 7, 1, 2),
        ("take", "a", paths[1], 0.75, 8, 2, 2),
    ]
    assert soundfile.info(paths[1]).frames == 33075
    saved = json.loads(Path(paths[1]).with_suffix(".json").read_bytes())
    assert (saved["cue"]["prompt"], saved["seed"], saved["scores"]) == ('Rain, "雨"', 8, None)


def test_lanes_and_options_reach_the_renderer(bridge, client):
    ask(
        client,
        "a",
        ("volume", 0.5, 0),
        ("volume", 0, -30),
        ("notes", 0.25, 2, 62, 90, -1, 0.25, 60, 90),
        ("beats", 0, 0.25, 0.5),
        ("hits", 0.125),
        ("set", "seed", 3),
        ("set", "raw", True),
        ("set", "recipe", "paper"),
        ("set", "plot", 1),
    )
    path = Path(client.outcome()[2])
    follow = {"volume": 1, "notes": 1, "hits": 1, "grid": 1}
    notes = (Note(0, 0.25, 60, 90), Note(0.25, 0.5, 62, 90))
    expected = Cue("rain", 0.5, 3, ((0, -30), (0.5, 0)), notes, (0.125,), (0, 0.25), follow)
    assert bridge.renderer.cues == [replace(expected, raw=True, recipe="paper")]
    wait_for(lambda: bridge.to_score == [(path, True)])


@pytest.mark.parametrize(
    ("messages", "follow"),
    [
        ([], {}),
        ([("notes", 0, 0.25, 60, 90, 0.25, 0.5, 62, 90)], {"notes": 1}),
        ([("notes", 0, 0.25, 60, 90, 0.25, 0.5, 62, 40)], {"volume": 1, "notes": 1}),
        ([("midi", 0, 0xB0, 11, 30, 0.25, 0xB0, 11, 127)], {"volume": 1}),
        (
            [("midi", 0, 0xB0, 11, 30, 0.25, 0xB0, 11, 127), ("notes", 0, 0.5, 60, 90)],
            {"volume": 1, "notes": 1},
        ),
        ([("midi", 0, 0x99, 36, 100)], {"hits": 1}),
        ([("set", "bpm", 240)], {"grid": 1}),
        ([("beats", 0), ("hits", 0.25), ("set", "follow", "hits=2")], {"hits": 2}),
    ],
)
def test_which_lanes_steer(bridge, client, messages, follow):
    ask(client, "a", *messages)
    assert client.outcome()[0] == "take"
    assert bridge.renderer.cues[0].follow == follow


def test_raw_events_read_like_the_same_file(bridge, client, midi, lanes):
    events = (
        control(0, 64, 127)
        + note(0, 0.25, 60, 70)
        + bend(0.25, 4096)
        + note(0.5, 1, 64)
        + control(0.75, 11, 60)
    )
    ask(client, "a", ("midi", *(x for at, event in events for x in (at / 2, *event.bytes()))))
    client.outcome()
    cue, read = bridge.renderer.cues[0], lanes("--midi", midi(events))
    assert [[n.start, n.end, n.pitch, n.velocity] for n in cue.notes] == read["notes"]
    assert json.loads(json.dumps([cue.volume, [n.bend for n in cue.notes]])) == [
        read["volume"],
        read["bends"],
    ]
    assert cue.notes[0] == Note(0, 0.25, 60, 70, ((0, 0), (0.125, 1)))


def test_a_whole_cue_in_one_large_bundle(bridge, client):
    points = [x for i in range(880) for x in (i / 2048, -i / 16)]  # over 8,192 bytes, under macOS's limit
    new, render = message("cue/new", "a", "rain", 0.5), message("cue/render", "a", 1)
    packet = bundle(new, message("cue/volume", "a", *points), render).dgram
    assert client.socket.send(packet) > 8192
    assert client.outcome()[0] == "take"
    assert [x for point in bridge.renderer.cues[0].volume for x in point] == points


def test_the_count_reveals_a_lost_message_and_resending_mends_it(bridge, client):
    client.send("cue/new", "a", "rain", 0.5)
    client.send("cue/hits", "a", 0.125)
    client.send("cue/hits", "a", 0.125)
    client.send("cue/render", "a", 2)
    assert client.drain() == [("error", "a", "The cue should have 2 messages but 1 arrived; send it again.")]
    client.send("cue/new", "a", "rain", 0.5)
    client.send("cue/hits", "a", 0.25)
    client.send("cue/render", "a", 2)
    assert client.outcome()[0] == "take"
    assert [cue.hits for cue in bridge.renderer.cues] == [(0.125, 0.25)]


def test_a_part_that_comes_late_stops_a_render_that_gave_no_count(bridge, client):
    hold(bridge, client)
    client.send("cue/hits", "held", 0.25)
    assert "came after its render" in client.outcome()[2]
    bridge.renderer.go.set()
    ask(client, "next")
    assert client.until("take")[-1][1] == "next"
    assert len(list(bridge.folder.glob("*.wav"))) == 1


def test_an_option_that_is_set_in_two_ways_gives_no_take(bridge, client):
    ask(client, "a", ("set", "seed", 1), ("set", "seed", 2), ("set", "seed", 1))
    assert "seed option was set twice" in client.outcome()[2]
    ask(client, "b", ("set", "seed", 1), ("set", "seed", 1.0))
    assert client.until("take")[-1][1] == "b"
    assert len(bridge.renderer.cues) == 1


def test_repeating_a_cue_repeats_its_take(bridge, client):
    ask(client, "a", ("hits", 0.25))
    take = client.outcome()
    ask(client, "a", ("hits", 0.25))
    client.send("cue/status", "a")
    client.send("cue/cancel", "a")
    assert client.drain() == [take] * 3
    assert len(bridge.renderer.cues) == 1


def test_a_changed_cue_under_an_old_id_is_never_given_the_old_take(client):
    ask(client, "a", ("hits", 0.25))
    client.outcome()
    ask(client, "a", ("hits", 0.375))
    refusal = ("error", "a", "Send the cue 'a' again under a new id: Part of it came after its render.")
    assert client.drain() == [refusal, refusal]


def test_an_id_opens_afresh_for_another_prompt_unless_it_is_rendering(bridge, client):
    hold(bridge, client)
    client.send("cue/new", "held", "wind", 0.5)
    assert "is rendering" in client.receive()[2]
    bridge.renderer.go.set()
    assert "rain-seed" in client.outcome()[2]
    ask(client, "held", prompt="wind")
    assert "wind-seed" in client.outcome()[2]


def test_ping_and_status_are_answered_during_a_render(bridge, client):
    hold(bridge, client)
    ask(client, "next")
    client.send("cue/status", "held")
    client.send("cue/render", "next")
    client.send("ping")
    *replies, pong = client.until("pong")
    assert replies == [("progress", "next", 0), ("progress", "held", 0.5), ("progress", "next", 0)]
    assert pong[2:] == (1, "stand-in", "cpu")


def test_cancelling_a_waiting_and_a_running_cue(bridge, client):
    hold(bridge, client)
    ask(client, "waiting")
    for name in ("waiting", "held"):
        client.send("cue/cancel", name)
        assert client.outcome() == ("error", name, "The render was cancelled.")
    assert list(bridge.folder.iterdir()) == []
    bridge.renderer.go.set()
    ask(client, "later", prompt="wind")
    assert client.outcome()[:2] == ("take", "later")
    assert [cue.prompt for cue in bridge.renderer.cues] == ["rain", "wind"]


def test_each_client_gets_its_own_takes_in_order(bridge, client):
    hold(bridge, client)
    other = Client(bridge.port)
    with other.socket:
        ask(other, "theirs")
        other.drain()
        ask(client, "mine")
        bridge.renderer.go.set()
        assert [client.outcome()[1], other.outcome()[1], client.outcome()[1]] == ["held", "theirs", "mine"]
        assert other.drain() == []


def test_a_full_queue_refuses_and_the_cue_can_be_tried_again(bridge, client, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WAITING", 1)
    hold(bridge, client)
    ask(client, "fits")
    ask(client, "extra")
    assert "waiting already" in client.outcome()[2]
    bridge.renderer.go.set()
    assert [client.outcome()[1], client.outcome()[1]] == ["held", "fits"]
    client.send("cue/render", "extra")
    assert client.outcome()[:2] == ("take", "extra")


def test_old_cues_are_forgotten_but_not_one_that_is_rendering(bridge, client, monkeypatch):
    monkeypatch.setattr(tickets, "MAX_CUES", 3)
    hold(bridge, client)
    for name in "abc":
        client.send("cue/new", name, "rain", 0.5)
    for name in ("held", "a", "b"):
        client.send("cue/status", name)
    held, forgotten, still_open = client.drain()
    assert held == ("progress", "held", 0.5)
    assert "has no cue 'a'" in forgotten[2]
    assert "is not queued" in still_open[2]


@pytest.mark.parametrize(
    ("faulty", "expected"),
    [
        (("volume", 0, float("nan")), "holds nan"),
        (("volume", 0, 90), "to 24 dB, not 90"),
        (("notes", 0, 1, 60), "takes id, (start, end, pitch, velocity)..."),
        (("notes", 0.25, 0.125, 60, 90), "must end after it starts"),
        (("notes", 5, 6, 60, 90), "The selection is empty"),
        (("midi", 0, 144, 200, 90), "data byte must be from 0 to 127"),
        (("pan", 0, 1), "is not an address"),
        (("set", "seed", "lucky"), "takes a whole number"),
        (("set", "output", "elsewhere.wav"), "no option 'output'"),
        (("set", "follow", "notes"), "notes lane cannot be followed"),
        (("set", "seed", "9" * 9000 + "!"), "takes a whole number"),
    ],
)
def test_a_faulty_cue_gets_a_sentence_and_no_take(bridge, client, faulty, expected):
    ask(client, "bad", faulty)
    replies = [client.outcome(), *client.drain()]
    assert all(reply[:2] == ("error", "bad") and expected in reply[2] for reply in replies)
    ask(client, "good")
    assert client.outcome()[:2] == ("take", "good")
    assert len(bridge.renderer.cues) == 1


def test_messages_that_belong_to_no_cue(client):
    client.socket.send(b"hello")
    client.send("cue/render", "lost")
    client.send("cue/new", "long", "rain", 601)
    client.send("error", "echo", "A reply is never answered.")
    assert client.drain() == [
        ("error", "", "A packet could not be read as OSC with UTF-8 strings."),
        ("error", "lost", "The bridge has no cue 'lost'; send it, starting with /cuelatch/cue/new."),
        ("error", "long", "The length of a take must be from 0.01 to 600 s, not 601."),
    ]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (CueLatchError("Prepare the model."), "Prepare the model."),
        (RuntimeError("out of memory"), "(out of memory)"),
    ],
)
def test_a_failed_render_does_not_stop_the_next(bridge, client, fault, expected):
    bridge.renderer.fault = fault
    ask(client, "a")
    assert expected in client.outcome()[2]
    bridge.renderer.fault = None
    ask(client, "b")
    assert client.outcome()[:2] == ("take", "b")


def test_closing_tells_every_client_that_waits(bridge, client):
    hold(bridge, client)
    ask(client, "next")
    client.drain()
    bridge.queue.close()
    assert sorted(client.drain()) == [("error", "held", jobs.STOPPED), ("error", "next", jobs.STOPPED)]


def test_a_port_in_use_is_named(bridge, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda number, handler: None)
    assert f"Port {bridge.port} is in use" in refusal("serve", "--port", bridge.port, "--takes-dir", tmp_path)


@pytest.mark.skipif(not shutil.which("oscsend"), reason="needs liblo's oscsend")
def test_a_cue_from_oscsend(bridge, client):
    for line in (
        "new ssf a cello 0.5",
        "notes sddii a 0 0.5 57 100",
        "volume sfhdi a 0 -30 0.5 0",
        "set ssT a raw",
        "set ssh a seed 5000000000",
        "render si a 4",
    ):
        subprocess.run(
            ["oscsend", "127.0.0.1", str(bridge.port), *f"/cuelatch/cue/{line}".split()], check=True
        )
    client.send("cue/status", "a")
    assert client.outcome() == (
        "take",
        "a",
        str(bridge.folder / "cello-seed5000000000.wav"),
        0.5,
        5000000000,
        1,
        1,
    )
    (cue,) = bridge.renderer.cues
    assert (cue.notes, cue.volume, cue.raw) == ((Note(0, 0.5, 57, 100),), ((0, -30), (0.5, 0)), True)


def test_scores_join_the_record_afterwards(client):
    ask(client, "a", ("volume", 0, -30))
    path = Path(client.outcome()[2])
    with closing(Scorer()) as scorer:
        scorer.submit(path.with_name("deleted.wav"), False)
        scorer.submit(path, False)
        wait_for(lambda: json.loads(path.with_suffix(".json").read_bytes())["scores"])
    assert list(json.loads(path.with_suffix(".json").read_bytes())["scores"]) == ["volume"]


def crash_or_sign(path, plot):
    if path.name == "crash":
        os._exit(1)
    path.write_text(str(os.getpid()))


def test_scoring_has_a_process_of_its_own_and_outlives_a_crash(tmp_path):
    signed = tmp_path / "signed"
    with closing(Scorer(crash_or_sign)) as scorer:
        scorer.submit(tmp_path / "crash", False)
        scorer.submit(signed, False)
        wait_for(lambda: signed.exists() and signed.read_text())
    assert int(signed.read_text()) != os.getpid()
