"""Between a relay and an engine: proof of the token, and recordings and takes as packets."""

from __future__ import annotations

import hmac
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bridge.origin import MAX_RECORD, Origin, check_alone
from bridge.osc.protocol import read_reply, reply
from bridge.osc.stream import Stream
from bridge.readers.sounds import FILES
from bridge.records import parse_record
from bridge.take_files import record_path, recording_path
from engine.cue import MAX_SECONDS, MAX_TAIL, SOUNDS, check_range
from engine.cue import RATE_RANGE as TAKE_RATES
from engine.errors import CueLatchError
from engine.files import explained, place_new, read_limited, scratch_file, write_through
from engine.recording import RATE_RANGE, Recording

MIN_TOKEN = 16  # bytes
MAX_GREETING = 4096  # bytes of a packet from a peer that has proved nothing yet
PART = 256_000  # bytes of a file in one packet
RECORD = "from.record"
KINDS = {*FILES, RECORD, *(f"from.{name}" for name in SOUNDS)}
WHOLE = ("from", "from.source")  # these keep their own rate and channels


def create_token(path: Path) -> None:
    """Write a random token that only this user can read, unless the file exists."""
    if not os.path.lexists(path):
        with scratch_file(path, mode=0o600) as scratch:
            write_through(scratch, f"{secrets.token_urlsafe(32)}\n".encode())
            place_new(scratch, path)


def read_token(path: Path) -> bytes:
    token = read_limited(path, 1_000_000).strip()
    if len(token) < MIN_TOKEN:
        raise CueLatchError(f"The token in {path} must have at least {MIN_TOKEN} characters.")
    return token


def admit(stream: Stream, token: bytes) -> bool:
    """The engine's side of the greeting."""
    nonce = secrets.token_hex(16)
    with suppress(CueLatchError):
        _expect(stream, "link/hello")
        stream.send(reply("link/challenge", nonce))
        if hmac.compare_digest(
            _expect(stream, "link/login")["proof"].encode(), _proof(token, nonce).encode()
        ):
            stream.send(reply("link/welcome"))
            return True
    stream.send(reply("error", "", "This bridge needs its token; connect through cuelatch serve --remote."))
    return False


def log_in(stream: Stream, token: bytes) -> None:
    """The relay's side of the greeting."""
    stream.send(reply("link/hello"))
    nonce = _expect(stream, "link/challenge", "The engine was started without --token-file.")["nonce"]
    stream.send(reply("link/login", _proof(token, nonce)))
    _expect(stream, "link/welcome", "The engine refused the token; copy its token file to this machine.")


def take_files(cue_id: str, take: Path) -> Iterator[bytes]:
    kept = {lane: path for lane in SOUNDS if (path := recording_path(take, lane)).exists()}
    for kind, path in {"wav": take, "record": record_path(take), **kept}.items():
        with explained(f"send {path} from the engine's machine"), path.open("rb") as file:
            while part := file.read(PART):
                yield reply("link/file", cue_id, kind, part)


def upload(cue_id: str, sounds: Mapping[str, Recording], origin: Origin | None) -> Iterator[bytes]:
    def parts(kind: str, data: bytes, name: str = "", *form: float) -> Iterator[bytes]:
        for at in range(0, len(data), PART):
            yield reply("link/recording", cue_id, kind, name, *(form or (0, 0, 0)), at, data[at : at + PART])

    if origin:
        if not origin.sound:
            raise CueLatchError(f"{origin.name} is missing; only a local engine renders from a record alone.")
        sounds = {**sounds, "from": origin.sound, **{f"from.{name}": x for name, x in origin.kept.items()}}
        yield from parts(RECORD, json.dumps(origin.record).encode())
    for kind, sound in sounds.items():
        channels = sound.audio.shape[1] if sound.audio.ndim == 2 else 1
        yield from parts(kind, sound.audio.tobytes(), sound.name, sound.rate, channels, sound.detune)


class Arrivals:
    """The files of one cue, as `upload` brings them."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[Mapping[str, Any], bytearray]] = {}

    def add(self, part: Mapping[str, Any]) -> None:
        kind, size = part["kind"], len(part["bytes"])
        if kind != RECORD:
            whole = kind in WHOLE
            check_range(
                "A recording's sample rate", part["rate"], *(TAKE_RATES if whole else RATE_RANGE), " Hz"
            )
            check_range("A recording's number of channels", part["channels"], 1, 1 + whole)
        if kind in KINDS and not part["offset"]:
            self._kinds[kind] = part, bytearray()
        first, data = self._kinds.get(kind, ({}, bytearray()))
        if not first or part["offset"] != len(data) or (kind != RECORD and size % (4 * first["channels"])):
            raise CueLatchError("Part of a recording is missing or out of place.")
        if kind == RECORD:
            check_range("The size of a record", len(data) + size, 0, MAX_RECORD, " bytes")
        elif (len(data) + size) / (4 * first["channels"] * first["rate"]) > MAX_SECONDS + MAX_TAIL * whole:
            raise CueLatchError(f"A recording may last {MAX_SECONDS:g} s.")
        data += part["bytes"]

    def recordings(self) -> dict[str, Recording]:
        return {kind: self._recording(kind) for kind in FILES if kind in self._kinds}

    def origin(self, options: Mapping[str, Any]) -> Origin | None:
        if not ("from" in options and self._kinds.keys() >= {"from", RECORD}):
            check_alone(options)
            return None
        sound = self._recording("from")
        kept = {name: self._recording(f"from.{name}") for name in SOUNDS if f"from.{name}" in self._kinds}
        record = parse_record(bytes(self._kinds[RECORD][1]), sound.name)
        return Origin(
            sound.name, sound, record, kept, options.get("from_start") or 0.0, options.get("from_seconds")
        )

    def _recording(self, kind: str) -> Recording:
        first, data = self._kinds[kind]
        audio = np.frombuffer(data, "<f4").reshape((-1, first["channels"]) if kind in WHOLE else -1)
        return Recording(audio, first["rate"], first["name"], first["detune"])


def _expect(stream: Stream, name: str, otherwise: str = "") -> dict[str, Any]:
    message = read_reply(stream.receive(MAX_GREETING))
    if message.name != name:
        raise CueLatchError(otherwise)
    return message.fields


def _proof(token: bytes, nonce: str) -> str:
    return hmac.new(token, nonce.encode(), "sha256").hexdigest()
