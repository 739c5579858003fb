"""Between a relay and an engine: proof of the token, and takes as packets."""

from __future__ import annotations

import hmac
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bridge.osc.protocol import read_reply, reply
from bridge.osc.stream import Stream
from bridge.takes import record_path
from engine.errors import CueLatchError
from engine.files import explained, read_limited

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
    for kind, path in (("wav", take), ("record", record_path(take))):
        with explained(f"send {path} from the engine's machine"), path.open("rb") as file:
            while part := file.read(PART):
                yield reply("link/file", cue_id, kind, part)


def _expect(stream: Stream, name: str, otherwise: str = "") -> dict[str, Any]:
    message = read_reply(stream.receive(MAX_GREETING))
    if message.name != name:
        raise CueLatchError(otherwise)
    return message.fields


def _proof(token: bytes, nonce: str) -> str:
    return hmac.new(token, nonce.encode(), "sha256").hexdigest()
