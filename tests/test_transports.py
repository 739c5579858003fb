"""TCP, the mailbox and the relay, on loopback, around a stand-in renderer."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from clients import TcpClient, cue, framed
from conftest import Client, StandInRenderer, bundle, free_port, message, wait_for
from pythonosc.osc_message import OscMessage

from engine.errors import CueLatchError


@pytest.fixture
def connect():
    clients = []
    yield lambda bridge, kind=TcpClient: clients.append(kind(bridge.port)) or clients[-1]
    for client in clients:
        client.socket.close()


@pytest.fixture(autouse=True)
def keep_signals(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda number, handler: None)


def test_one_cue_is_known_on_all_three_transports(serve, connect):
    bridge = serve()
    tcp, udp = connect(bridge), connect(bridge, Client)
    for byte in framed(cue()):
        tcp.socket.send(bytes([byte]))
    take = ("take", "a", str(bridge.takes / "rain-雨-seed7.wav"), 0.5, 7, 1, 1)
    assert tcp.outcome() == take
    udp.send("cue/status", "a")
    assert udp.outcome() == take
    (bridge.mailbox / "part").write_bytes(message("cue/status", "a").dgram)
    (bridge.mailbox / "part").rename(bridge.mailbox / "me.1.request")
    wait_for((bridge.mailbox / "me.1.1.reply").exists)
    assert OscMessage((bridge.mailbox / "me.1.1.reply").read_bytes()).params == list(take[1:])


@pytest.mark.parametrize(
    "sent",
    [
        b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n" + framed(cue()),
        framed(b"\x21\x12\xa4\x42") + framed(cue()),
        framed(cue())[:-24],
    ],
    ids=["web page", "not OSC", "cut short"],
)
def test_a_connection_that_is_not_whole_osc_opens_no_cue(serve, connect, sent):
    bridge = serve()
    stranger, client = connect(bridge), connect(bridge)
    stranger.socket.sendall(sent)
    stranger.socket.settimeout(5)
    if framed(cue()).startswith(sent):
        stranger.socket.shutdown(socket.SHUT_WR)
    with pytest.raises(ConnectionError):
        stranger.receive()
    client.send("cue/status", "a")
    assert "has no cue" in client.receive()[2]


def test_a_mailbox_is_private_and_has_one_bridge(serve, refusal):
    bridge = serve()
    assert sys.platform == "win32" or bridge.mailbox.stat().st_mode & 0o777 == 0o700
    assert "Another bridge is using the mailbox" in refusal("serve", "--port", 0, "--mailbox", bridge.mailbox)


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_a_mailbox_that_others_can_write_to_is_refused(refusal, tmp_path):
    tmp_path.chmod(0o777)
    assert "Other users can write" in refusal("serve", "--port", 0, "--mailbox", tmp_path)


def test_stale_and_abandoned_mail_is_cleared_and_nothing_else(serve, connect, tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.osc.mailbox.ABANDONED", 0.1)
    (tmp_path / "old.1.request").write_bytes(cue())
    (tmp_path / "notes.txt").touch()
    client = connect(serve("--mailbox", tmp_path))
    (tmp_path / "gone.1.1.reply").touch()
    wait_for(lambda: {path.name for path in tmp_path.iterdir()} == {"notes.txt", "bridge.lock"})
    client.send("cue/status", "a")
    assert "has no cue" in client.receive()[2]


@pytest.mark.parametrize("fault", [None, "Prepare the model."])
def test_a_cue_waits_for_the_model_or_hears_why_it_did_not_load(serve, connect, fault):
    port = free_port()

    class Slow(StandInRenderer):
        def warm_up(self):
            self.port = port
            self.client = connect(self)
            self.client.send("ping")
            self.client.stream.send(cue())
            self.heard = [self.client.receive() for _ in range(3)]
            if fault:
                raise CueLatchError(fault)

    renderer = Slow()
    if fault:
        with pytest.raises(CueLatchError):
            serve("--port", port, renderer=renderer)
        assert renderer.client.outcome() == ("error", "a", fault)
    else:
        serve("--port", port, renderer=renderer)
        assert renderer.client.outcome()[:2] == ("take", "a")
    assert renderer.heard == [("loading", ""), ("progress", "a", 0), ("loading", "a")]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--host", "0.0.0.0"], "needs --token-file"),
        (["--host", ""], "needs --token-file"),
        (["--remote", "127.0.0.1"], "--remote needs --token-file"),
        (["--remote", "127.0.0.1", "--token-file", "t", "--host", "0.0.0.0"], "only its own machine"),
    ],
)
def test_no_port_opens_to_other_machines_without_a_token(refusal, monkeypatch, words, expected):
    monkeypatch.setattr("bridge.server.TcpTransport", lambda *_: pytest.fail("a port was opened"))
    assert expected in refusal("serve", *words)


@pytest.fixture
def token(tmp_path):
    return tmp_path / "token"


@pytest.fixture
def engine(serve, token):
    return serve("--token-file", token)


@pytest.fixture
def relay(serve, engine, token):
    return serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", token)


def test_with_a_token_there_is_no_udp_and_no_plain_tcp(engine, token, connect):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as unclaimed:
        unclaimed.bind(("127.0.0.1", engine.port))
    client = connect(engine)
    client.stream.send(cue())
    assert "needs its token" in client.receive()[2]
    assert engine.renderer.cues == []
    assert sys.platform == "win32" or token.stat().st_mode & 0o777 == 0o600


def test_a_relay_lands_each_take_once_with_its_record(engine, relay, connect):
    (relay.takes / "rain-雨-seed7.wav").write_bytes(b"mine")
    client = connect(relay)
    client.stream.send(cue(seconds=4))
    take = client.outcome()
    assert take == ("take", "a", str(relay.takes / "rain-雨-seed7-2.wav"), 4, 7, 1, 1)
    assert Path(take[2]).read_bytes() == (engine.takes / "rain-雨-seed7.wav").read_bytes()
    assert json.loads(Path(take[2]).with_suffix(".json").read_bytes())["cue"]["prompt"] == 'Rain, "雨"'
    client.send("cue/status", "a")
    assert client.drain() == [take]
    assert len(list(relay.takes.iterdir())) == 3


def test_a_wrong_token_is_named(serve, engine, connect, tmp_path):
    (tmp_path / "wrong").write_text("x" * 20)
    client = connect(serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "wrong"))
    client.stream.send(cue())
    assert "refused the token" in client.outcome()[2]
    assert engine.renderer.cues == []


def test_a_relay_outlives_its_engine_and_never_renders_half_a_cue(serve, engine, relay, token, connect):
    client = connect(relay)
    client.send("cue/new", "half", "rain", 0.5)
    client.drain()
    engine.stop()
    assert "was lost" in client.outcome()[2]
    client.send("cue/hits", "other", 0.25)
    assert "Cannot reach the engine at 127.0.0.1" in client.outcome()[2]
    again = serve("--token-file", token, "--port", engine.port)
    client.stream.send(bundle(message("cue/new", "other", "rain", 0.5), message("cue/render", "other")).dgram)
    assert client.outcome()[:2] == ("error", "other")
    client.stream.send(cue())
    assert client.outcome()[:2] == ("take", "a")
    assert [each.hits for each in again.renderer.cues] == [(0.25,)]


def test_the_relay_command_needs_no_torch(engine, token, connect):
    code = "import sys; sys.modules['torch'] = None; from bridge.cli import main; main()"
    words = ["serve", "--port", "0", "--remote", f"127.0.0.1:{engine.port}", "--token-file", token]
    with subprocess.Popen([sys.executable, "-c", code, *words], stdout=subprocess.PIPE, text=True) as relay:
        try:
            relay.port = int(relay.stdout.readline().split()[2].split(":")[1])
            client = connect(relay)
            client.stream.send(cue(prompt="rain"))
            assert client.outcome()[2] == str(Path(os.environ["CUELATCH_DATA"], "takes", "rain-seed7.wav"))
        finally:
            relay.terminate()
