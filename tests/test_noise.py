"""Lost, repeated, reordered and corrupted packets, against a real bridge around a stand-in renderer."""

import json
import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from clients import NAMES, MailClient, TcpClient, UdpClient, framed, whole
from conftest import bundle, message
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from ableton_scripts import osc
from bridge.options import CLIENT_OPTIONS
from bridge.osc import protocol
from bridge.osc.packets import unpack
from engine.errors import CueLatchError

one_bridge = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def bridge(serve, caplog):
    """No input may reach the handlers of last resort, which log a traceback."""
    yield serve()
    assert [record.exc_text for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture(params=["direct", "relayed"])
def near(request, serve, tmp_path):
    soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(8000) ** 1.1 / 9), 8000)
    if request.param == "direct":
        return serve()
    engine = serve("--token-file", tmp_path / "token")
    return serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")


def unreliable(packets, chance):
    """A fifth are lost, a fifth repeated, and a fifth come at any other time."""
    kept = [(at, packet) for at, packet in enumerate(packets) if chance.random() > 0.2]
    kept += [each for each in kept if chance.random() < 0.2]
    moved = [(chance.uniform(-1, len(packets)) if chance.random() < 0.2 else at, x) for at, x in kept]
    return [packet for _, packet in sorted(moved)]


@settings(one_bridge, max_examples=30)
@given(st.randoms(use_true_random=True), st.lists(st.integers(-40, 0), min_size=2, max_size=2))
def test_a_bad_network_never_gives_a_wrong_take(near, tmp_path, chance, levels):
    def made(outcome):
        return json.loads(Path(outcome[2]).with_suffix(".json").read_bytes())["cue"]

    with UdpClient(near.port) as client:
        expected, unfinished = {}, {}
        for level in levels:
            parts = [
                ("volume", 0, -30, 0.025, level),
                ("volume", 0.025, -3, 0.05, 0),
                ("notes", 0, 0.05, 60 + level, 90),
                ("set", "seed", -level),
                ("set", "sketch", str(tmp_path / "hum.wav")),
                ("set", "sketch-start", 0.5),
            ]
            name = next(NAMES)
            expected[name] = made(client.render(*parts))
            every = [("new", "rain", 0.05), *parts, ("render", len(parts))]
            unfinished[name] = [osc.message(f"cue/{address}", name, *rest) for address, *rest in every]
        takes = set()
        for _ in range(500):
            for packet in unreliable([each for cue in unfinished.values() for each in cue], chance):
                client.post(packet)
            for reply in client.drain():
                if reply[0] == "take":
                    assert made(reply) == expected[reply[1]]
                    takes.add(reply)
                    unfinished.pop(reply[1], None)
            if not unfinished:
                break
    assert sorted(take[1] for take in takes) == sorted(expected)


TAGGED = st.one_of(
    st.tuples(st.integers(-(2**31), 2**31 - 1), st.just("i")),
    st.tuples(st.integers(-(2**63), 2**63 - 1), st.just("h")),
    st.tuples(st.floats(width=32, allow_nan=False), st.just("f")),
    st.tuples(st.floats(allow_nan=False), st.just("d")),
    st.tuples(st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=9), st.just("s")),
    st.tuples(st.binary(min_size=1, max_size=9), st.just("b")),
    st.sampled_from([(True, "T"), (False, "F"), (None, "N")]),
)


def build(address, tagged):
    builder = OscMessageBuilder(address)
    for value, tag in tagged:
        builder.add_arg(value, tag)
    return builder.build()


MESSAGES = st.builds(build, st.sampled_from(["/a", "/abc", "/cuelatch/cue/hits"]), st.lists(TAGGED))
PACKETS = st.recursive(
    MESSAGES, lambda inner: st.lists(inner, max_size=3).map(lambda x: bundle(*x)), max_leaves=6
)


def flat(content):
    return [content] if isinstance(content, OscMessage) else [x for part in content for x in flat(part)]


@given(PACKETS)
def test_a_packet_is_read_as_python_osc_wrote_it(packet):
    def facts(messages):
        return [(each.address, each.dgram, each.size, repr(each.params)) for each in messages]

    assert facts(unpack(packet.dgram)) == facts(flat(packet))


@st.composite
def corrupted(draw, packets):
    packet = bytearray(draw(packets))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(packet)))
        odd = st.sampled_from([b"\xff\xff\xff\xfc", b"\x7f\xff\xff\xff", bytes(4), b"#bundle\0", b"[", b"b"])
        noise = draw(st.binary(max_size=4) | odd)
        packet[at : at + draw(st.sampled_from([len(noise), 0, 4, len(packet)]))] = noise
    return bytes(packet)


@settings(max_examples=300)
@given(corrupted(PACKETS.map(lambda packet: packet.dgram)))
def test_a_corrupted_packet_is_refused_or_read_as_python_osc_reads_it(packet):
    with suppress(CueLatchError):
        for each in unpack(packet):
            assert repr(each.params) == repr(OscMessage(each.dgram).params)


@pytest.mark.parametrize(
    "rest",
    [
        b",sf\0a\0\0\0\x3f\x80",
        b",scf\0\0\0\0a\0\0\0" + struct.pack(">if", 65, 1),
        b",sf\0a\0\0\0" + struct.pack(">ff", 1, 2),
        b",sbf\0\0\0\0a\0\0\0" + struct.pack(">i", -4),
    ],
    ids=["float cut short", "unknown type", "value without a tag", "negative size"],
)
def test_no_value_is_guessed_or_skipped(rest):
    with pytest.raises(CueLatchError):
        unpack(b"/cuelatch/cue/hits\0\0" + rest)


CUE = st.just(whole("a", ("notes", 0, 0.05, 60, 90), ("midi", 0, 0xB0, 7, 90), ("set", "raw", 1)))
NUMBERS = st.sampled_from([0, 0.01, 0.04, 1, 60, 144, 224, -1, 1e-320, 1e300, -1e300, 2.0**63]) | st.floats()
LANES = st.one_of(
    st.lists(NUMBERS, min_size=2 * len(spec.row), max_size=2 * len(spec.row)).map(
        lambda row, spec=spec: (spec.name.removeprefix("cue/"), *row)
    )
    for spec in protocol.REQUESTS
    if spec.row
)
SETTINGS = st.tuples(
    st.just("set"),
    st.sampled_from(list(CLIENT_OPTIONS)),
    NUMBERS | st.sampled_from(["", "nan", "/", "~x", "é"]),
)


@settings(one_bridge, max_examples=200)
@given(st.lists(LANES | SETTINGS, max_size=3), st.text(max_size=5))
def test_a_cue_of_any_values_ends_in_a_take_or_a_sentence(bridge, parts, prompt):
    with UdpClient(bridge.port) as client:
        kind, _, text, *_ = client.render(*parts, prompt=f"{prompt}x")
    assert Path(text).parent == bridge.takes if kind == "take" else "The render failed" not in text


@one_bridge
@given(corrupted(CUE))
def test_the_next_cue_works_after_any_datagram(bridge, packet):
    with UdpClient(bridge.port) as client:
        client.post(packet)
        assert client.render()[0] == "take"


@one_bridge
@given(corrupted(CUE.map(framed)))
def test_any_bytes_on_a_connection_end_with_it(bridge, sent):
    with TcpClient(bridge.port) as client, suppress(ConnectionError):
        client.socket.sendall(sent)
        with suppress(OSError):  # it is closed already
            client.socket.shutdown(socket.SHUT_WR)
        while client.socket.recv(4096):
            pass
    with TcpClient(bridge.port) as client:
        assert client.render()[0] == "take"


@one_bridge
@given(st.lists(st.integers(0, 150), max_size=6))
def test_packets_are_found_wherever_a_connection_cuts_them(bridge, cuts):
    sent = b"".join(framed(message("cue/status", "?" * size).dgram) for size in (1, 4, 30))
    with TcpClient(bridge.port) as client:
        for first, last in zip([0, *sorted(cuts)], [*sorted(cuts), len(sent)], strict=True):
            client.socket.sendall(sent[first:last])
        assert [reply[1] for reply in client.drain()] == ["?", "????", "?" * 30]


@settings(one_bridge, max_examples=30)
@given(corrupted(CUE), st.from_regex(r"[a.é -]{0,3}(\.[0-9]{0,12}){0,2}\.request", fullmatch=True))
def test_the_mailbox_works_after_any_file(bridge, packet, name):
    (bridge.mailbox / name).write_bytes(packet)
    MailClient(bridge.mailbox).post(packet)
    assert MailClient(bridge.mailbox).render()[0] == "take"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_request_that_is_no_file_is_passed_over(bridge, tmp_path):
    (tmp_path / "elsewhere").write_bytes(whole("linked"))
    (bridge.mailbox / "link.1.request").symlink_to(tmp_path / "elsewhere")
    (bridge.mailbox / "folder.1.request").mkdir()
    os.mkfifo(bridge.mailbox / "pipe.1.request")
    assert MailClient(bridge.mailbox).render()[0] == "take"
    assert len(bridge.renderer.cues) == 1
