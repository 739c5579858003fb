"""A real bridge under load and at its limits. The renderer is a stand-in."""

import json
import socket
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from clients import MailClient, TcpClient, UdpClient, bridge_process, client_of, framed, packed, whole
from conftest import message, wait_for

from ableton_scripts import osc
from bridge import jobs
from bridge.osc import mailbox, packets, service, tcp, tickets, transport
from engine import recording

KINDS = [UdpClient, TcpClient, MailClient]


def ramp(points, level=0.0):
    return [x for i in range(points) for x in (i / points / 20, level)]


def test_a_thousand_cues_from_eight_clients_each_get_their_own_answer_in_flat_memory(tmp_path):
    def send(kind, seeds):
        with client_of(bridge, kind) as client:
            for seed in seeds:
                level = seed / -100 if seed % 25 else seed + 100  # some are too loud
                name, _, text, *_ = client.render(("volume", *ramp(200, level)), ("set", "seed", seed))
                if seed % 25:
                    made = json.loads(Path(text).with_suffix(".json").read_bytes())["cue"]
                    assert (made["seed"], made["volume"][-1][1]) == (seed, level)
                else:
                    assert (name, text.endswith(f"not {level}.")) == ("error", True)

    def memory_after(seeds):
        kinds = [UdpClient] * 3 + [TcpClient] * 4 + [MailClient]
        with ThreadPoolExecutor(8) as pool, UdpClient(bridge.port) as pinger:
            clients = [pool.submit(send, kind, seeds[i::8]) for i, kind in enumerate(kinds)]
            wait_for(lambda: pinger.drain() == [] and all(client.done() for client in clients), 300)
        for client in clients:
            client.result()
        return psutil.Process(bridge.process.pid).memory_info().rss

    with bridge_process(tmp_path) as bridge:
        early, late = memory_after(range(200)), memory_after(range(200, 1000))
    assert late - early < 8_000_000  # the lanes alone would be 18 MB
    assert len(list(bridge.takes.glob("*.wav"))) == 960


@pytest.fixture
def stall(monkeypatch):
    """Holds up calls of a function, those that `when` picks, until `go` is set."""

    def hold(owner, name, when=lambda *_: True):
        usual = getattr(owner, name)

        def held(*arguments):
            if when(*arguments):
                hold.reached.set()
                hold.go.wait(60)
            return usual(*arguments)

        monkeypatch.setattr(owner, name, held)

    hold.reached, hold.go = threading.Event(), threading.Event()
    yield hold
    hold.go.set()


@pytest.fixture
def sketch(tmp_path):
    soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(8000) / 5), 8000)
    return "set", "sketch", str(tmp_path / "hum.wav")


@pytest.mark.parametrize("kind", KINDS)
def test_ping_status_and_cancel_are_answered_while_a_recording_is_read(serve, stall, sketch, kind):
    bridge = serve()
    stall(recording, "read_recording")
    with client_of(bridge, kind) as client:
        client.post(whole("a", sketch))
        assert client.receive() == ("progress", "a", 0)
        assert stall.reached.wait(30)
        assert client.drain() == []
        client.send("cue/status", "a")
        assert client.receive() == ("progress", "a", 0)
        client.send("cue/cancel", "a")
        assert client.receive() == ("error", "a", jobs.CANCELLED)
        stall.go.set()
        assert client.render()[0] == "take"
    assert [cue.sketch for cue in bridge.renderer.cues] == [None]


@pytest.mark.parametrize("kind", KINDS)
def test_a_relay_answers_and_forwards_other_cues_while_it_reads_a_recording(
    serve, stall, sketch, tmp_path, kind
):
    engine = serve("--token-file", tmp_path / "token")
    relay = serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    stall(recording, "read_recording")
    with client_of(relay, kind) as client:
        client.post(whole("a", sketch))
        assert client.receive() == ("progress", "a", 0)
        assert stall.reached.wait(30)
        assert client.drain() == []
        assert client.render()[0] == "take"
        client.send("cue/status", "a")
        assert client.receive() == ("progress", "a", 0)
        stall.go.set()
        assert client.outcome()[:2] == ("take", "a")
    assert [bool(cue.sketch) for cue in engine.renderer.cues] == [False, True]


@pytest.mark.parametrize("kind", [TcpClient, MailClient])
def test_a_large_cue_holds_up_nobody_else(serve, stall, kind):
    bridge = serve()
    stall(service.protocol, "check", lambda raw, *_: raw.size > packets.LARGE)
    with client_of(bridge, kind) as sender:
        sender.post(whole("large", ("volume", *ramp(5000))))
        assert stall.reached.wait(30)
        for other in KINDS:
            with client_of(bridge, other) as client:
                assert client.render()[0] == "take"
                assert client.drain() == []
        stall.go.set()
        assert sender.outcome()[:2] == ("take", "large")


def test_recordings_are_read_only_so_far_ahead(serve, stall, sketch, monkeypatch):
    monkeypatch.setattr(jobs, "READ_AHEAD", 1)
    reads = []
    stall(recording, "read_recording", lambda *_: reads.append(len(bridge.renderer.cues)))
    bridge = serve()
    bridge.renderer.go.clear()
    with TcpClient(bridge.port) as client:
        for name in "abcde":
            client.post(whole(name, sketch))
        client.drain()
        wait_for(lambda: len(reads) >= 2)
        bridge.renderer.go.set()
        assert [client.outcome()[:2] for _ in range(5)] == [("take", name) for name in "abcde"]
    assert all(rendered >= read - 1 for read, rendered in enumerate(reads))


def test_a_long_lane_arrives_whole_in_one_message_or_in_many(serve):
    bridge, points = serve(), ramp(100_000, -6)
    with TcpClient(bridge.port) as client:
        assert client.render(("volume", *points))[0] == "take"
        assert (
            client.render(*(("volume", *points[at : at + 20]) for at in range(0, 200_000, 20)))[0] == "take"
        )
    assert [[x for point in cue.volume for x in point] for cue in bridge.renderer.cues] == [points] * 2


def nested(depth):
    ping = osc.message("ping")
    sizes = range(len(ping) + 20 * (depth - 1), len(ping) - 1, -20)
    return b"".join(osc.bundle([]) + struct.pack(">I", size) for size in sizes) + ping


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_input_past_each_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    hits = b"/cuelatch/cue/hits\0\0"
    refused = {
        "16 bundles inside one another": lambda: nested(100_000),
        "250,000 messages": lambda: osc.bundle([]) + framed(osc.bundle([])) * 3_000_000,
        "4,000,000 values": lambda: hits + b",s" + b"T" * 60_000_000 + b"\0\0a\0\0\0",
        "16,000 bytes in one string": lambda: osc.message("cue/new", "a", "x" * 60_000_000, 1),
        "500,000 rows": lambda: hits + b",s" + b"i" * 500_004 + b"\0\0b\0\0\0" + bytes(4 * 500_004),
    }
    with bridge_process(tmp_path) as bridge:
        process = psutil.Process(bridge.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 400_000_000,) * 2)
        process.rlimit(psutil.RLIMIT_CPU, (round(sum(process.cpu_times()[:2])) + 15,) * 2)
        with TcpClient(bridge.port) as client:
            for limit, packet in refused.items():
                client.post(packet())
                assert limit in client.outcome()[2]
            client.post(nested(packets.MAX_DEPTH))
            assert client.receive()[0] == "pong"
            client.socket.sendall(struct.pack(">I", 4_000_000_000) + hits)
            assert "64,000,000 bytes" in client.outcome()[2]
        client = MailClient(bridge.mailbox)
        with (tmp_path / "sparse").open("wb") as file:
            file.truncate(4_000_000_000)
        (tmp_path / "sparse").rename(client.mail("request"))
        assert "limit of 64 MB" in client.outcome()[2]
        assert client.render()[0] == "take"


def test_open_cues_share_a_limit_on_memory_and_the_oldest_gives_way(serve, monkeypatch):
    monkeypatch.setattr(tickets, "MAX_HELD", 1_000_000)
    bridge, lane = serve(), ("volume", *ramp(2500))
    bridge.renderer.go.clear()
    with TcpClient(bridge.port) as client:
        for name in "abc":
            client.post(packed(name, ("new", "rain", 0.05), lane))
        for name in "abc":
            client.send("cue/render", name)
        assert "open the longest" in client.outcome()[2]
        client.post(whole("d", lane))
        for _ in ("the lane", "the render"):
            name, cue_id, text = client.outcome()
            assert (name, cue_id, "may hold 1 MB together; send less" in text) == ("error", "d", True)
        bridge.renderer.go.set()
        assert [client.outcome()[:2] for _ in "bc"] == [("take", "b"), ("take", "c")]
        assert [client.render(lane)[0] for _ in range(5)] == ["take"] * 5
    assert {len(cue.volume) for cue in bridge.renderer.cues} == {2500}


def test_connections_are_limited_but_silent_ones_keep_nobody_out(serve, monkeypatch):
    monkeypatch.setattr(tcp, "MAX_CONNECTIONS", 3)
    bridge = serve()
    with ExitStack() as stack:
        silent = [stack.enter_context(TcpClient(bridge.port)) for _ in range(3)]
        busy = stack.enter_context(TcpClient(bridge.port))
        assert [client.drain() for client in (busy, *silent[1:])] == [[]] * 3
        assert silent[0].socket.recv(1) == b""
        with TcpClient(bridge.port) as extra:
            assert extra.receive() == ("error", "", "The bridge has 3 connections already.")
        assert busy.render()[0] == "take"


def test_a_packet_that_stalls_gives_up_its_turn(serve, monkeypatch):
    monkeypatch.setattr(tcp, "BULKY", 1000)
    monkeypatch.setattr(tcp, "MAX_BULKY", 1)
    bridge = serve()
    with monkeypatch.context() as patch:
        patch.setattr("bridge.osc.stream.PATIENCE", 0.1)
        stalled = socket.create_connection(("127.0.0.1", bridge.port), 30)
        stalled.sendall(framed(whole("a", ("volume", *ramp(500))))[:-1])
        with stalled:
            assert stalled.recv(1) == b""
    with TcpClient(bridge.port) as client:
        assert client.render(("volume", *ramp(500)))[0] == "take"


def test_a_mailbox_client_that_reads_nothing_does_not_fill_the_disk(serve, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_UNREAD", 5)
    bridge = serve()
    MailClient(bridge.mailbox).post(osc.bundle([message("ping").dgram] * 100))
    wait_for(lambda: list(bridge.mailbox.glob("*.reply")))
    MailClient(bridge.mailbox).drain()
    assert len(list(bridge.mailbox.glob("*.reply"))) == 5


def test_the_client_that_sent_a_cue_hears_of_it_however_many_others_ask(serve):
    bridge = serve()
    bridge.renderer.go.clear()
    with UdpClient(bridge.port) as first, ExitStack() as stack:
        first.post(whole("a"))
        for _ in range(2 * transport.MAX_LISTENERS):
            last = stack.enter_context(UdpClient(bridge.port))
            last.send("cue/status", "a")
            last.receive()
        bridge.renderer.go.set()
        assert first.outcome()[:2] == last.outcome()[:2] == ("take", "a")
