import struct

import pytest
from conftest import ROOT, bundle, message
from hypothesis import given
from hypothesis import strategies as st
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from bridge.options import CLIENT_OPTIONS
from bridge.osc import protocol
from bridge.osc.packets import unpack
from engine.errors import CueLatchError


def sample(names):
    """A different value for each argument, so that a swap shows."""
    return [f"text {i}" if name in protocol.TEXT else i + 1 for i, name in enumerate(names)]


@pytest.mark.parametrize("spec", protocol.REQUESTS, ids=lambda spec: spec.name)
@pytest.mark.parametrize("kind", "ihfd")
def test_every_request_is_read_with_any_type_of_number(spec, kind):
    names = spec.fixed + spec.optional
    values = sample(names + spec.row * 2)
    builder = OscMessageBuilder(spec.address)
    for value in values:
        builder.add_arg(value, "s" if isinstance(value, str) else kind)
    read = protocol.check(builder.build())
    assert [*read.fields.values(), *(x for row in read.rows for x in row)] == values
    assert (tuple(read.fields), len(read.rows)) == (names, 2 if spec.row else 0)


@pytest.mark.parametrize("spec", protocol.REPLIES, ids=lambda spec: spec.name)
def test_every_reply_round_trips(spec):
    read = OscMessage(protocol.reply(spec.name, *sample(spec.fixed)))
    assert (read.address, read.params) == (f"/cuelatch/{spec.name}", sample(spec.fixed))


def test_a_take_keeps_its_length_and_seed_exactly():
    values = ["a", "/takes/雨.wav", 599.123456789, 2**40 + 1, 1, 1]
    assert OscMessage(protocol.reply("take", *values)).params == values


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("cue/new", "a", "rain"), "takes id, prompt, seconds, but 2 arguments came"),
        (("cue/new", "a", "rain", 1, 2), "but 4 arguments came"),
        (("cue/new", "a", "rain", "long"), "seconds of /cuelatch/cue/new must be a number, not 'long'"),
        (("cue/new", 7, "rain", 1), "id of /cuelatch/cue/new must be a string, not 7"),
        (("cue/new", "", "rain", 1), "from 1 to 200 characters"),
        (("cue/notes", "a", 0, 1, 60), r"takes id, \(start, end, pitch, velocity\)\.\.\."),
        (("cue/volume", "a", 0, float("nan")), "dB of /cuelatch/cue/volume holds nan"),
        (("cue/hits", "a", True), "must be a number"),
        (("cue/render", "a", 1.5), "must be a whole number"),
        (("cue/pan", "a"), "/cuelatch/cue/pan is not an address of protocol version 1"),
    ],
)
def test_a_faulty_message_names_its_fault(arguments, expected):
    with pytest.raises(CueLatchError, match=expected):
        protocol.check(message(*arguments))


NESTED = bundle(
    message("cue/hits", "a", 1), bundle(message("cue/hits", "b", 2)), message("cue/hits", "c", 3)
).dgram


def test_bundles_unpack_in_order():
    assert [raw.params for raw in unpack(NESTED)] == [["a", 1], ["b", 2], ["c", 3]]


@pytest.mark.parametrize(
    "packet", [b"", b"hello", NESTED[:-4], NESTED[:16] + struct.pack(">i", -4), b"/a\0\0,s\0\0\xff\0\0\0"]
)
def test_a_broken_packet_gives_no_messages_at_all(packet):
    with pytest.raises(CueLatchError, match="could not be read as OSC"):
        unpack(packet)


@given(st.integers(0, len(NESTED) - 1), st.binary(min_size=1, max_size=4))
def test_a_corrupted_packet_is_read_or_refused_in_a_sentence(at, noise):
    try:
        names = [protocol.check(raw).name for raw in unpack(NESTED[:at] + noise + NESTED[at + len(noise) :])]
    except CueLatchError as error:
        assert str(error).endswith(".")
    else:
        assert set(names) == {"cue/hits"}


def test_any_error_fits_a_datagram_on_macos():
    assert len(protocol.reply("error", "𐐀" * protocol.MAX_ID, "𐐀" * 20_000)) <= 9216


def test_the_reference_page_matches_the_tables():
    page = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("osc.md", "remote.md"))
    assert [table for table in protocol.reference() if table not in page] == []
    assert [name for name in CLIENT_OPTIONS if f"`{name}`" not in page] == []
