"""A relay's part in a cue with recordings: it reads them here, since the engine opens no file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pythonosc.osc_message import OscMessage

from bridge.options import CHANGE_OPTIONS, SOUND_OPTIONS, client_setting
from bridge.osc import link, protocol
from bridge.readers.sounds import FILES, read_client_files
from engine.cue import check_seconds
from engine.errors import CueLatchError

NAMES = {"tail", *(option.name for option in SOUND_OPTIONS + CHANGE_OPTIONS)}
WATCHED = {f"{protocol.PREFIX}cue/{name}" for name in ("new", "set", "render")}


class Uploads:
    """Is shown the `WATCHED` messages of one id as they go by."""

    def __init__(self) -> None:
        self._header: tuple[str, float] | None = None
        self._options: dict[str, Any] = {}
        self._sent = False

    def before(self, raw: OscMessage) -> Iterator[bytes] | None:
        """The packets that must reach the engine ahead of this message. Drawing the first reads the files."""
        try:
            message = protocol.check(raw)
            if message.name != "cue/render":
                self._note(message.fields)
                return None
        except CueLatchError:  # the engine will say what is wrong with it
            return None
        if self._sent or not self._header or self._options.keys().isdisjoint(FILES):
            return None
        self._sent = True
        return _read_and_pack(message.fields["id"], dict(self._options), self._header[1])

    def _note(self, fields: dict[str, Any]) -> None:
        if "prompt" in fields:
            if fields["seconds"]:
                check_seconds(fields["seconds"])
            header = fields["prompt"], fields["seconds"]
            if self._header not in (None, header):  # the id now names another cue
                self._options, self._sent = {}, False
            self._header = header
        elif fields["name"] in NAMES:
            key, setting = client_setting(fields["name"], fields["setting"])
            if key not in self._options:  # the engine ignores a repeat, and refuses another setting
                self._options[key], self._sent = setting, False


def _read_and_pack(cue_id: str, options: dict[str, Any], seconds: float) -> Iterator[bytes]:
    yield from link.upload(cue_id, *read_client_files(options, seconds))
