"""Finding and opening sound devices and MIDI ports, with their faults put into a sentence."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import mido

from engine.errors import CueLatchError

VIRTUAL = "virtual"
OWN_PORT = "cuelatch"
MAX_LATENCY = 1.0  # s
CLOSING = 1.0  # s
LAST_CALLBACK = 0.05  # s
STALLED = 2.0  # s without a block of sound, after which a device is gone


def portaudio() -> Any:
    """The sounddevice module, which loads and starts PortAudio as it is imported."""
    try:
        import sounddevice
    except Exception as error:  # OSError, or its own PortAudioError, which cannot be imported either
        raise CueLatchError(
            f"Sound devices cannot be reached ({error}); on Linux, install the package libportaudio2."
        ) from error
    return sounddevice


def sound_devices(kind: str) -> dict[int, str]:
    """The names of the devices of a kind, input or output, by PortAudio's number."""
    library = portaudio()
    return {
        device["index"]: f"{device['name']}, {library.query_hostapis(device['hostapi'])['name']}"
        for device in library.query_devices()
        if device[f"max_{kind}_channels"]
    }


def sound_device(kind: str, wanted: str | None) -> dict[str, Any]:
    names, what = sound_devices(kind), f"sound {kind}"
    if wanted is None and names:
        usual = portaudio().default.device[kind]
        wanted = str(usual if usual in names else min(names))
    # Windows lists each device once for each of its sound systems.
    usual_system = portaudio().query_hostapis(portaudio().default.hostapi)["devices"] if names else ()
    return dict(portaudio().query_devices(pick(what, names, wanted or "", usual_system)))


def open_stream(kind: str, device: Mapping[str, Any], channels: int, callback: Callable[..., None]) -> Any:
    """At the device's own rate, so that a DAW which shares it is left alone. Not yet started."""
    library = portaudio()
    with stream_faults(device["name"]):
        stream = library.InputStream if kind == "input" else library.OutputStream
        return stream(
            device["default_samplerate"], 0, device["index"], channels, "float32", "high", callback=callback
        )


@contextmanager
def stream_faults(name: str) -> Iterator[None]:
    try:
        with _hushed():
            yield
    except portaudio().PortAudioError as error:
        raise CueLatchError(f"Cannot open {name!r}, which another program may hold: {error}.") from error


def latency(stream: Any) -> float:
    """PortAudio gives about a day for a JACK port that declares none."""
    return float(stream.latency) if 0 <= stream.latency < MAX_LATENCY else 0.0


def close_stream(stream: Any) -> None:
    """PortAudio may wait for ever on a device that is gone, here and again when it is shut down at exit."""
    closing = threading.Thread(target=stream.close, daemon=True)
    with _hushed():
        closing.start()
        closing.join(CLOSING)
    if closing.is_alive():
        atexit.unregister(portaudio()._exit_handler)


def midi_ports() -> dict[int, str]:
    with _midi_faults("list the MIDI ports"):
        return dict(enumerate(mido.get_input_names(), 1))


def midi_port(wanted: str) -> str:
    return VIRTUAL if wanted.lower() == VIRTUAL else (ports := midi_ports())[pick("MIDI port", ports, wanted)]


def open_midi(name: str, callback: Callable[[mido.Message], None]) -> Any:
    with _midi_faults(f"open the MIDI port {name!r}"):
        return mido.open_input(OWN_PORT if name == VIRTUAL else name, name == VIRTUAL, callback)


# RtMidi holds Python's lock while it makes or ends a client, and may then wait for a callback that needs that
# lock. So these two go past mido, to the client that an open port has already.


def is_present(port: Any) -> bool:
    if not hasattr(port, "_rt"):
        return True
    if port.api == "WINDOWS_MM":  # a name ends in its place in the list, which moves as others come and go
        return any(name.rpartition(" ")[0] == port.name.rpartition(" ")[0] for name in port._rt.get_ports())
    return port.name in port._rt.get_ports()


def close_midi(port: Any) -> None:
    if hasattr(port, "_rt"):
        port._rt.ignore_types()  # a DAW's clock and timecode never pause
        time.sleep(LAST_CALLBACK)
    port.close()


def pick(what: str, names: Mapping[int, str], wanted: str, preferred: Container[int] = ()) -> int:
    """By number, by name, or by a part of one name. Of several, the only one that is `preferred`."""
    if not names:
        raise CueLatchError(f"There is no {what} on this machine; connect one, and check with --list.")
    text = wanted.strip().casefold()
    matches = (
        [number for number in names if str(number) == text]
        or [
            number
            for number, name in names.items()
            if text in (name.casefold(), name.casefold().rpartition(", ")[0])
        ]
        or [number for number, name in names.items() if text in name.casefold() and not text.isdigit()]
    )
    if len(best := [number for number in matches if number in preferred] or matches) == 1:
        return best[0]
    choices = "; ".join(f"{number} ({names[number]})" for number in matches or names)
    raise CueLatchError(
        f"{'More than one' if matches else 'No'} {what} matches {wanted!r}; choose from {choices}."
    )


def listing() -> Iterator[str]:
    for kind, option in (("input", "--input"), ("output", "--speaker")):
        yield from _section(f"Sound {kind}s ({option})", partial(_described, kind))
    yield from _section("MIDI ports (--midi-input, --sync)", midi_ports)


def _described(kind: str) -> dict[int, str]:
    library, lines = portaudio(), {}
    for number, name in sound_devices(kind).items():
        device = library.query_devices(number)
        usual = ", the default" if number == library.default.device[kind] else ""
        lines[number] = (
            f"{name}: {device[f'max_{kind}_channels']} ch, {device['default_samplerate']:g} Hz{usual}"
        )
    return lines


def _section(title: str, find: Callable[[], Mapping[int, str]]) -> Iterator[str]:
    yield title
    try:
        yield from [f"  {number:2}  {name}" for number, name in find().items()] or ["  none"]
    except CueLatchError as error:
        yield f"  {error}"


@contextmanager
def _midi_faults(action: str) -> Iterator[None]:
    try:
        with _hushed():
            yield
    except ImportError as error:
        raise CueLatchError(f"Cannot {action} ({error}); run pip install python-rtmidi.") from error
    except Exception as error:  # rtmidi's errors share no other base, and it may not be importable
        raise CueLatchError(f"Cannot {action}: {str(error).strip().rstrip('.')}.") from error


@contextmanager
def _hushed() -> Iterator[None]:
    """ALSA and JACK print their faults themselves, at length, besides returning them."""
    sys.stderr.flush()
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
