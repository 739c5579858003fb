"""Devices as Windows and macOS list them, on stand-ins for PortAudio and RtMidi."""

from types import SimpleNamespace

import mido
import pytest

from bridge.perform import devices
from bridge.perform.keyboard import Keyboard
from bridge.perform.ports import Ports
from bridge.perform.source import Unplugged
from engine.errors import CueLatchError

SYSTEMS = ["MME", "Windows DirectSound", "Windows WASAPI"]
INPUTS = [
    ("Microphone (Scarlett 2i2 USB Au", 0),  # MME cuts names at 31 characters
    ("Microphone (Webcam)", 0),
    ("Microphone (Scarlett 2i2 USB Audio)", 1),
    ("Microphone (Scarlett 2i2 USB Audio)", 2),
]


@pytest.fixture
def windows(monkeypatch):
    rows = [
        {"index": n, "name": name, "hostapi": system, "max_input_channels": 2}
        for n, (name, system) in enumerate(INPUTS)
    ]
    library = SimpleNamespace(
        default=SimpleNamespace(device={"input": 1}, hostapi=0),
        query_devices=lambda n=None: rows if n is None else rows[n],
        query_hostapis=lambda n: {
            "name": SYSTEMS[n],
            "devices": [row["index"] for row in rows if row["hostapi"] == n],
        },
    )
    monkeypatch.setattr(devices, "portaudio", lambda: library)


@pytest.mark.parametrize(("wanted", "number"), [(None, 1), ("scarlett", 0), ("3", 3), ("wasapi", 3)])
def test_a_device_that_every_sound_system_lists_is_one_device(windows, wanted, number):
    assert devices.sound_device("input", wanted)["index"] == number


def test_two_devices_that_match_are_still_a_choice(windows):
    with pytest.raises(CueLatchError, match="More than one sound input"):
        devices.sound_device("input", "microphone")


def plug(monkeypatch, names, api):
    """Gives the callbacks of the ports that get opened."""
    callbacks = []

    def open_input(name, virtual, callback):
        callbacks.append(callback)
        return SimpleNamespace(name=name, api=api, _rt=SimpleNamespace(get_ports=lambda: names))

    monkeypatch.setattr(mido, "get_input_names", lambda: names)
    monkeypatch.setattr(mido, "open_input", open_input)
    monkeypatch.setattr("bridge.perform.ports.ROLL_CALL", -1)
    return callbacks


def test_windows_renumbers_a_port_when_another_is_unplugged(monkeypatch):
    plug(monkeypatch, names := ["Pads 0", "Keystation 49 1"], "WINDOWS_MM")
    (ports := Ports()).listen("keystation", print)
    names[:] = ["Keystation 49 0"]
    ports.check()
    names[:] = ["Pads 0"]
    with pytest.raises(Unplugged):
        ports.check()


def test_on_macos_a_number_is_part_of_the_name(monkeypatch):
    plug(monkeypatch, names := ["IAC Driver Bus 1", "IAC Driver Bus 2"], "MACOSX_CORE")
    (ports := Ports()).listen("bus 2", print)
    names.pop()
    with pytest.raises(Unplugged):
        ports.check()


def test_any_fault_of_rtmidi_gets_a_sentence(monkeypatch):
    rtmidi = pytest.importorskip("rtmidi")

    def fail():
        raise rtmidi.RtMidiError("no client")

    monkeypatch.setattr(mido, "get_input_names", fail)
    with pytest.raises(CueLatchError, match="Cannot list the MIDI ports: no client"):
        devices.midi_ports()


def test_a_bend_range_set_before_a_phrase_holds_in_it(monkeypatch):
    callbacks = plug(monkeypatch, ["keys"], "MACOSX_CORE")
    keyboard = Keyboard(Ports(), "keys", None)

    def send(time, *messages):
        monkeypatch.setattr("bridge.perform.ports.time", SimpleNamespace(perf_counter=lambda: time))
        for message in messages:
            callbacks[0](mido.Message.from_hex(message))

    twelve, closed = ("b0 65 00", "b0 64 00", "b0 06 0c", "b0 26 00"), ("b0 65 7f", "b0 64 7f")
    send(0, *twelve, *closed, "b0 63 01", "b0 62 08", "b0 06 46")
    send(5, "e0 00 60", "90 3c 64")
    list(keyboard.read())
    assert keyboard.cut(4, 6, "a.mid").found.notes[0].bend == ((1, 6),)
