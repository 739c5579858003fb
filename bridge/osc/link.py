"""Between a relay and an engine: proof of the token, and recordings and takes as packets."""

from __future__ import annotations

import hmac
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bridge.osc.protocol import read_reply, reply
from bridge.osc.stream import Stream
from bridge.takes import record_path, recording_path
from engine.cue import MAX_SECONDS, RECORDINGS, check_range
from engine.errors import CueLatchError
from engine.files import explained, read_limited
from engine.recording import RATE_RANGE, Recording

MIN_TOKEN = 16  # bytes
MAX_GREETING = 4096  # bytes of a packet from a peer that has proved nothing yet
PART = 256_000  # bytes of a file in one packet


def create_token(path: Path) -> None:
    """Write a random token that only this user can read, unless the file exists."""
    with explained(f"write {path}"), suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w") as file:
            print(secrets.token_urlsafe(32), file=file)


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
    kept = {lane: path for lane in RECORDINGS if (path := recording_path(take, lane)).exists()}
    for kind, path in {"wav": take, "record": record_path(take), **kept}.items():
        with explained(f"send {path} from the engine's machine"), path.open("rb") as file:
            while part := file.read(PART):
                yield reply("link/file", cue_id, kind, part)


def recording_parts(cue_id: str, lane: str, sound: Recording) -> Iterator[bytes]:
    data = sound.audio.tobytes()
    for at in range(0, len(data), PART):
        yield reply(
            "link/recording", cue_id, lane, sound.name, sound.rate, sound.detune, at, data[at : at + PART]
        )


class Arrivals:
    """The recordings of one cue, as `recording_parts` brings them."""

    def __init__(self) -> None:
        self._lanes: dict[str, tuple[Mapping[str, Any], bytearray]] = {}

    def add(self, part: Mapping[str, Any]) -> None:
        lane, size = part["kind"], len(part["bytes"])
        check_range("A recording's sample rate", part["rate"], *RATE_RANGE, " Hz")
        if lane in RECORDINGS and not part["offset"]:
            self._lanes[lane] = part, bytearray()
        if lane not in self._lanes or part["offset"] != len(self._lanes[lane][1]) or size % 4:
            raise CueLatchError("Part of a recording is missing or out of place.")
        first, data = self._lanes[lane]
        if (len(data) + size) / 4 > MAX_SECONDS * first["rate"]:
            raise CueLatchError(f"A recording may last {MAX_SECONDS:g} s.")
        data += part["bytes"]

    def recordings(self) -> dict[str, Recording]:
        return {
            lane: Recording(np.frombuffer(data, "<f4"), first["rate"], first["name"], first["detune"])
            for lane, (first, data) in self._lanes.items()
        }


def _expect(stream: Stream, name: str, otherwise: str = "") -> dict[str, Any]:
    message = read_reply(stream.receive(MAX_GREETING))
    if message.name != name:
        raise CueLatchError(otherwise)
    return message.fields


def _proof(token: bytes, nonce: str) -> str:
    return hmac.new(token, nonce.encode(), "sha256").hexdigest()
