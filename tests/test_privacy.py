"""Who can reach a bridge, and what they can have it write or hand back. The renderer is a stand-in."""

import os
import socket
import ssl
import struct
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from clients import MailClient, TcpClient, UdpClient, bridge_process, framed, whole
from conftest import wait_for

from ableton_scripts import osc
from bridge.osc import link, tcp
from bridge.osc.protocol import read_reply, reply

modes = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
CUE = whole("a")


def test_by_default_only_loopback_is_listened_on(tmp_path):
    with bridge_process(tmp_path) as bridge:
        process = psutil.Process(bridge.process.pid)
        bound = {(each.type, *each.laddr) for each in process.net_connections()}
    assert bound == {(kind, "127.0.0.1", bridge.port) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)}


def http(method, *headers):
    lines = [f"{method} /cuelatch/cue/render HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]
    return "\r\n".join(lines).encode()


def client_hello():
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
            ssl.MemoryBIO(), sent, False, "localhost"
        ).do_handshake()
    return sent.read()


def stun(method):
    """With a cue as its user name, which a page may choose."""
    return struct.pack(">HHI12xHH", method, len(CUE) + 4, 0x2112A442, 6, len(CUE)) + CUE


OPENINGS = {
    "form": http("POST", "Content-Type: text/plain", f"Content-Length: {len(CUE) + 4}"),
    "PUT": http("PUT"),
    "preflight": http("OPTIONS"),
    "WebSocket": http("GET", "Upgrade: websocket", "Connection: Upgrade"),
    "TLS": client_hello(),
    "TURN": stun(3),
    "ICE": struct.pack(">H", len(stun(1))) + stun(1),
}


@pytest.mark.parametrize("opening", OPENINGS)
def test_nothing_that_a_browser_opens_with_lets_a_cue_follow(serve, opening):
    bridge = serve()
    with TcpClient(bridge.port) as page, suppress(ConnectionError):
        page.socket.settimeout(10)
        page.socket.sendall(OPENINGS[opening] + framed(CUE) * 3)
        while page.socket.recv(4096):
            pass
    with UdpClient(bridge.port) as client:
        client.send("cue/status", "a")
        assert "has no cue" in client.receive()[2]


def test_no_datagram_that_a_browser_sends_carries_a_cue(serve):
    quic, dtls = b"\xc3\0\0\0\x01\x08" + bytes(10), b"\x16\xfe\xfd" + bytes(13)
    datagrams = [stun(1), stun(3), quic + CUE, quic + framed(CUE), dtls + framed(CUE)]
    with UdpClient(serve().port) as client:
        for datagram in datagrams:
            client.post(datagram)
        client.send("cue/status", "a")
        *refusals, status = client.drain()
    assert [each[:2] for each in refusals] == [("error", "")] * len(datagrams)
    assert "has no cue" in status[2]


@modes
def test_the_bridges_folders_are_for_their_user_alone(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("CUELATCH_DATA", str(tmp_path / "data"))
    for name in ("data/takes", "mailbox", "shared"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name).chmod(0o755)
    serve("--takes-dir", tmp_path / "data/takes", "--mailbox", tmp_path / "mailbox")
    serve("--takes-dir", tmp_path / "new")
    serve("--takes-dir", tmp_path / "shared")
    found = [(tmp_path / name).stat().st_mode & 0o777 for name in ("data/takes", "mailbox", "new", "shared")]
    assert found == [0o700, 0o700, 0o700, 0o755]


def test_no_prompt_or_id_leads_out_of_the_takes_folder(serve, tmp_path):
    bridge = serve("--takes-dir", tmp_path / "deep" / "takes")
    texts = ["../up", "..\\up", str(tmp_path / "full"), "C:up", "..", "~", "NUL", "a:b", "𐐀" * 190, "\n."]
    with TcpClient(bridge.port) as client:
        for text in texts:
            client.post(whole(text, ("set", "seed", 2.0**62), prompt=text))
            assert client.outcome()[0] == "take"
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert ({path.parent for path in written}, len(written)) == ({bridge.takes}, 2 * len(texts))


@modes
def test_no_take_or_reply_is_written_through_a_link(serve, tmp_path):
    bridge = serve()
    client = MailClient(bridge.mailbox)
    Path(f"{client.stem}.1.1.reply.part").symlink_to(tmp_path / "reply")
    (bridge.takes / "rain-seed1.wav").symlink_to(tmp_path / "take")
    (bridge.takes / "rain-seed1-2.json").symlink_to(tmp_path / "record")
    client.post(whole("a", ("set", "seed", 1)))
    wait_for((bridge.takes / "rain-seed1-3.wav").exists)
    assert list(tmp_path.iterdir()) == []


def test_an_engine_hands_back_only_what_it_rendered(serve, tmp_path):
    (tmp_path / "private.wav").write_bytes(b"private")
    (tmp_path / "private.json").write_bytes(b"private")
    engine = serve("--token-file", tmp_path / "token")
    with TcpClient(engine.port) as client:
        link.log_in(client.stream, link.read_token(tmp_path / "token"))
        forged = reply("take", "a", tmp_path / "private.wav", 1, 1, 1, 1)
        client.post(
            osc.bundle([forged, reply("link/file", "a", "wav", os.fsencode(tmp_path / "private.wav"))])
        )
        assert [each[0] for each in client.drain()] == ["error"]
        for option in ("sketch", "timbre", "from"):
            client.post(whole(option, ("set", option, str(tmp_path / "private.wav"))))
            replies = client.until("take", "error")
            assert {each[0] for each in replies} == {"progress", "error"}
            assert "relay" in replies[-1][2]


@pytest.mark.parametrize(
    "path", ["../../up.wav", "C:\\up\\.profile", "/", "x" * 400 + ".wav", "/takes/NUL.wav"]
)
def test_whatever_an_engine_calls_a_take_it_lands_in_the_takes_folder(serve, tmp_path, monkeypatch, path):
    def renamed(self, packet, usual=tcp._Connection._after_files):
        message = read_reply(packet := usual(self, packet))
        return reply("take", *{**message.fields, "path": path}.values()) if message.name == "take" else packet

    monkeypatch.setattr(tcp._Connection, "_after_files", renamed)
    engine = serve("--token-file", tmp_path / "token")
    relay = serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    with UdpClient(relay.port) as client:
        landed = Path(client.render()[2])
    assert sorted(relay.takes.iterdir()) == [landed.with_suffix(".json"), landed.with_suffix(".wav")]
    assert landed.stem.upper() != "NUL"
